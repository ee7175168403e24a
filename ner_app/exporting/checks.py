"""Every export is loaded again and compared with the Keras network before it is kept."""

import warnings
from collections.abc import Callable
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf

from ner_app.encoder.lexicon import WordArrays
from ner_app.errors import ModelError, NerAppWarning
from ner_app.exporting.signatures import Signatures
from ner_app.runtime.keras_network import KerasRuntime
from ner_app.runtime.labeller import Labeller
from ner_app.runtime.predictor import Predictor
from ner_app.runtime.sessions import session

# This is both the absolute and the relative tolerance between an export's scores and Keras's.
_TOLERANCE = 1e-3
# For an int8 export, the mean absolute error may be this fraction of the mean absolute score.
# Quantisation alone causes an error of about 0.01 of it.
_INT8_TOLERANCE = 0.1


def check_saved_model(predictor: Predictor, signatures: Signatures, path: Path) -> None:
    """Raise an error unless the SavedModel's results match the predictor's, run on Keras."""
    texts = ["", *signatures.sample_texts()]
    inputs = [predictor.as_input(text) for text in texts]
    saved_model = tf.saved_model.load(str(path))
    outputs = saved_model.signatures["serving_default"](**signatures.as_tensors(inputs))

    # Keras is the reference, so a predictor on ONNX Runtime is rebuilt to run on Keras.
    if predictor.runtime != "keras":
        predictor = type(predictor)(predictor.model, KerasRuntime(predictor.keras_model))
    # The sample texts are nonsense, so a warning about them would only mislead.
    with warnings.catch_warnings(action="ignore", category=NerAppWarning):
        results = list(predictor.pipe(inputs))

    for row, result in enumerate(results):
        row_outputs = {name: tensor[row].numpy() for name, tensor in outputs.items()}
        if not signatures.agrees(row_outputs, result):
            raise _mismatch_error(f"on the text {texts[row][:60]!r}")


def check_onnx_file(labeller: Labeller, texts: list[str], path: Path) -> None:
    """Raise an error unless the ONNX file scores the texts as the Keras network does."""
    onnx_session = session(str(path))

    def run_onnx(inputs: WordArrays) -> np.ndarray:
        # None asks for all of the graph's outputs, and the scores are the only one.
        return onnx_session.run(None, inputs)[0]

    scores, expected = _exported_and_expected_scores(labeller, texts, run_onnx)
    if labeller.int8:
        _check_close_on_average(scores, expected)
    else:
        _check_close(scores, expected)


def check_keras_file(labeller: Labeller, texts: list[str], path: Path) -> None:
    """Raise an error unless the `.keras` file scores the texts as the Keras network does."""
    # The cell may be a user's own class, which Keras cannot find by itself.
    # `cells` is indexed by layer and then by direction, and all cells are of one class.
    recurrent_stack = labeller.keras_model.get_layer("stack")
    first_layer_cells = recurrent_stack.cells[0]
    cell_class = type(first_layer_cells[0])
    network = keras.models.load_model(path, custom_objects={cell_class.__name__: cell_class})
    scores, expected = _exported_and_expected_scores(labeller, texts, network)
    _check_close(scores, expected)


def _exported_and_expected_scores(
    labeller: Labeller, texts: list[str], run_export: Callable[[WordArrays], np.ndarray]
) -> tuple[np.ndarray, np.ndarray]:
    """Return the export's scores and the Keras network's, without those of padding."""
    inputs = labeller.encode(texts)
    scores = np.asarray(run_export(inputs))
    # A runtime takes its inputs in two steps: the features of the distinct words, and then
    # `tokens`, which is `[batch, time]` indices into those words, padded with -1.
    tokens = inputs.pop("tokens")
    keras_scorer = KerasRuntime(labeller.keras_model).scorer(inputs)
    expected = keras_scorer(tokens)

    # A tagger's scores are `[batch, time, columns]`, and a classifier's are `[batch, columns]`.
    has_time_axis = expected.ndim == 3
    if has_time_axis:
        is_real_token = tokens >= 0
        return scores[is_real_token], expected[is_real_token]
    return scores, expected


def _check_close(scores: np.ndarray, expected: np.ndarray) -> None:
    """Raise an error if any single score is outside the tolerance."""
    if not np.allclose(scores, expected, rtol=_TOLERANCE, atol=_TOLERANCE):
        raise _mismatch_error(f"by up to {np.abs(scores - expected).max():.2g}")


def _check_close_on_average(scores: np.ndarray, expected: np.ndarray) -> None:
    """Raise an error if the mean error is too large. Quantisation may move single scores more."""
    error = np.abs(scores - expected).mean()
    allowed = _TOLERANCE + _INT8_TOLERANCE * np.abs(expected).mean()
    if np.isnan(error) or error > allowed:
        raise _mismatch_error(f"by {error:.2g} on average")


def _mismatch_error(detail: str) -> ModelError:
    return ModelError(
        f"The export differs from the Keras network {detail}, so it was not kept. "
        "Try another --format, and please report this."
    )
