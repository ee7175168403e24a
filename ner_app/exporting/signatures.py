"""A SavedModel takes raw strings: it is the Keras network, with a task's text handling around it.

Each task subclasses `Signatures`, or `EncoderSignatures` if it labels text. The functions at the
end serve the tasks that label spans.
"""

import random
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import keras
import numpy as np
import tensorflow as tf

from ner_app.encoder import graph_text
from ner_app.encoder.graph_text import GraphTokens, GraphWords
from ner_app.runtime.keras_network import Tensors
from ner_app.runtime.predictor import Record
from ner_app.store.model import Model
from ner_app.text.languages import letter_balance
from ner_app.text.windows import SENTENCE_MARGIN, SENTENCE_WINDOW, Windows

#: A row holds a SavedModel's outputs for one text.
Row = Mapping[str, np.ndarray]
#: A reader takes the indices of a batch's windows and the network's scores for them. It gives
#: tensors, which are concatenated with those of the other batches.
Reader = Callable[[tf.Tensor, tf.Tensor], Sequence[tf.Tensor]]

#: Every SavedModel is checked on this text, with its emoji, loose accents, line ends and Chinese.
AWKWARD_TEXT = (
    "👩\u200d👩\u200d👧 Café\u0301 prices rose 3.5%\r\n\r\n王小明在上海工作。Zoe\u0308 👍🏽"
)
_ENGLISH_TEXT = (
    'He said, "Teddy Roosevelt didn\'t visit the U.S. in 1906!" Then Dr. Zoë Müller left.'
)
# Sample texts are drawn from this many of the most frequent words of each vocabulary.
_SAMPLED_WORDS = 2000
# One sample text is made of each of these lengths, in words.
_SAMPLE_LENGTHS = (1, 2, 7, 20, 60, 400)

_TEXTS = tf.TensorSpec([None], tf.string, "text")
_WINDOWS_PER_BATCH = 64
_PROBABILITY_TOLERANCE = 1e-4


class Signature(NamedTuple):
    """A function that a SavedModel offers, and the inputs that it takes after the texts."""

    function: Callable[..., Tensors]
    options: Sequence[tf.TensorSpec] = ()


class Signatures(ABC):
    """Defines a task's SavedModel, saves it, and compares its outputs with the predictor's."""

    #: What `serve` takes after the texts.
    other_inputs: Sequence[tf.TensorSpec] = ()

    def __init__(self, model: Model, network: keras.Model) -> None:
        self.model = model
        self.network = network
        # TensorFlow saves whatever `root` holds. If it held the Keras model itself, TensorFlow
        # would also try to save that model's Python parts.
        self.root = tf.Module()
        self.root.weights = [variable.value for variable in network.variables]
        self.root.tables = []

    @abstractmethod
    def serve(self, text: tf.Tensor) -> Tensors:
        """Answer for `[batch]` texts. This is the signature `serving_default`."""

    @abstractmethod
    def sample_texts(self) -> list[str]:
        """Return the texts on which an export is checked."""

    @abstractmethod
    def agrees(self, outputs: Row, result: Any, /) -> bool:
        """Say whether the SavedModel's outputs for a text match the predictor's result."""

    def as_tensors(self, inputs: Sequence[Any]) -> Tensors:
        """Turn what the predictor's `pipe` takes into the arguments of `serve`."""
        return {"text": tf.constant(inputs)}

    def other_signatures(self) -> dict[str, Signature]:
        """Return the signatures that the SavedModel has besides the default one, by name."""
        return {}

    def save(self, path: Path) -> None:
        """Trace every signature, and write the SavedModel's folder."""
        signatures = {"serve": Signature(self.serve, self.other_inputs), **self.other_signatures()}
        traced = {}
        for name, signature in signatures.items():
            inputs = [_TEXTS, *signature.options]
            compiled = tf.function(signature.function, input_signature=inputs, autograph=False)
            setattr(self.root, name, compiled)
            # Tracing makes the function's lookup tables, which must exist before saving begins.
            traced[name] = compiled.get_concrete_function()
        traced["serving_default"] = traced.pop("serve")
        options = tf.saved_model.SaveOptions(experimental_custom_gradients=False)
        tf.saved_model.save(self.root, str(path), traced, options)


class EncoderSignatures(Signatures):
    """Defines the exports of a task that labels text with an encoder and a head."""

    #: For the page beside an ONNX or `.keras` file, this says what a row of the input is.
    row: str
    #: For the same page, this says how to read the scores.
    output: str

    def decoding_tables(self) -> dict[str, object]:
        """Return the tables that `output` refers to, which go into the vocabulary file."""
        return {}

    def sample_texts(self) -> list[str]:
        """Return awkward texts, and some made of the model's own words, whatever its language."""
        lexicon = self.model.lexicon
        words = [*lexicon.words[:_SAMPLED_WORDS], *lexicon.common_words(_SAMPLED_WORDS), "a"]
        # Every third word can also be drawn with a capital letter.
        capitalised = [word.title() for word in words[::3]]
        rng = random.Random(0)
        texts = [_ENGLISH_TEXT, AWKWARD_TEXT]
        for length in _SAMPLE_LENGTHS:
            texts.append(" ".join(rng.choices(words + capitalised, k=length)))
        return texts

    def is_readable(self, texts: tf.Tensor) -> tf.Tensor:
        """Say of each text whether half or more of its letters are in the model's scripts."""
        # Each range of code points has a weight: positive for letters of the model's scripts, and
        # negative for other letters. A text is readable if its weights sum to 0 or more.
        range_starts, range_weights = letter_balance(self.model.lexicon.scripts)
        code_points = tf.strings.unicode_decode(texts, "UTF-8")
        sorted_starts = tf.constant(range_starts, tf.int32)
        range_indices = tf.searchsorted(sorted_starts, code_points.flat_values, "right") - 1
        character_weights = code_points.with_flat_values(tf.gather(range_weights, range_indices))
        return tf.reduce_sum(character_weights, axis=1) >= 0

    def by_token(
        self, tokens: GraphTokens, summarise: Callable[[tf.Tensor], Sequence[tf.Tensor]]
    ) -> list[tf.Tensor]:
        """Run the network on each sentence, and return tensors with a row for each token.

        `summarise` takes some tokens' scores, `[tokens, labels]`, and gives what is kept of them.
        """
        windows = sentence_windows(tokens)

        def read(batch_windows: tf.Tensor, scores: tf.Tensor) -> list[tf.Tensor]:
            """Return the index and the summaries of each token in the windows' cores.

            The windows of a long sentence overlap. A window's core is the part whose predictions
            are used, and each token is in exactly one core.
            """
            start = tf.gather(windows.start, batch_windows)[:, None]
            core_start = tf.gather(windows.core_start, batch_windows)[:, None]
            core_end = tf.gather(windows.core_end, batch_windows)[:, None]
            token_indices = start + tf.range(tf.shape(scores)[1])
            is_in_core = (core_start <= token_indices) & (token_indices < core_end)
            return [token_indices[is_in_core], *summarise(scores[is_in_core])]

        no_scores = tf.zeros([0, len(self.model.labels)])
        empty_results = [tf.zeros([0], tf.int32), *summarise(no_scores)]
        token_indices, *summaries = self.in_batches(tokens, windows, read, empty_results)
        # The windows were batched by length, so this puts the tokens back in the text's order.
        order = tf.math.invert_permutation(token_indices)
        return [tf.gather(summary, order) for summary in summaries]

    def in_batches(
        self,
        tokens: GraphTokens,
        windows: Windows,
        read: Reader,
        empty_results: Sequence[tf.Tensor],
    ) -> list[tf.Tensor]:
        """Run the network on a few windows at a time, so that a long text needs little memory.

        Args:
            read: It turns each batch's scores into results.
            empty_results: These have the types and shapes of the results, with no rows.

        Returns:
            Each of the results, concatenated over the batches. The shortest windows come first.
        """
        lexicon = self.model.lexicon
        words = GraphWords(tokens, lexicon.tokenizer, self.root)
        feature_ids = {
            feature.name: feature.lookup(lexicon, words) for feature in self.model.encoder.features
        }
        shortest_first = tf.argsort(windows.length, stable=True)
        # This is a division that rounds up.
        batch_count = (tf.size(shortest_first) + _WINDOWS_PER_BATCH - 1) // _WINDOWS_PER_BATCH

        def run_batch(batch: tf.Tensor, arrays: list[tf.TensorArray]) -> tuple[tf.Tensor, list]:
            window_ids = shortest_first[
                batch * _WINDOWS_PER_BATCH : (batch + 1) * _WINDOWS_PER_BATCH
            ]
            starts = tf.gather(windows.start, window_ids)
            ends = starts + tf.gather(windows.length, window_ids)
            word_ids = tf.gather(words.numbers, tf.ragged.range(starts, ends))

            # The network takes the features of each distinct word in the batch once. `tokens`
            # holds indices into those words, padded with -1.
            batch_words, batch_word_ids = tf.unique(word_ids.flat_values)
            inputs = {name: tf.gather(ids, batch_words) for name, ids in feature_ids.items()}
            inputs["tokens"] = word_ids.with_flat_values(batch_word_ids).to_tensor(-1)

            results = read(window_ids, self.network(inputs))
            arrays = [
                array.write(batch, result) for array, result in zip(arrays, results, strict=True)
            ]
            return batch + 1, arrays

        initial_arrays = [_array_of_batches(empty, batch_count) for empty in empty_results]
        _, arrays = tf.while_loop(
            lambda batch, _: batch < batch_count,
            run_batch,
            (0, initial_arrays),
            parallel_iterations=1,
        )
        return [array.concat() for array in arrays]


def _array_of_batches(empty: tf.Tensor, batch_count: tf.Tensor) -> tf.TensorArray:
    """Make an array for one result of each batch.

    An empty last entry gives the concatenation its shape when there are no words at all.
    """
    shape = [None, *empty.shape[1:]]
    array = tf.TensorArray(empty.dtype, batch_count + 1, infer_shape=False, element_shape=shape)
    return array.write(batch_count, empty)


def are_close(padded: np.ndarray, probabilities: Sequence[float]) -> bool:
    """Say whether a padded row begins with these probabilities, apart from rounding errors."""
    unpadded = padded[: len(probabilities)]
    return np.allclose(unpadded, probabilities, rtol=0, atol=_PROBABILITY_TOLERANCE)


def sentence_windows(tokens: GraphTokens) -> Windows:
    """Return a window for each sentence, or several that overlap for a long one."""
    first_tokens = graph_text.places(tokens.opens_sentence)
    boundaries = tf.concat([first_tokens, tf.shape(tokens.starts)], axis=0)
    lengths = boundaries[1:] - boundaries[:-1]
    return graph_text.cut_windows(lengths, SENTENCE_WINDOW, SENTENCE_MARGIN)


def padded_spans(
    tokens: GraphTokens, first: tf.Tensor, last: tf.Tensor, label: tf.Tensor, score: tf.Tensor
) -> Tensors:
    """Group spans by their text, as a signature's outputs.

    Args:
        first: Each span's first token, `[spans]` in ascending order. The rest are `[spans]` too.

    Returns:
        Each text's `count` of spans, and their `start`, `end`, `label` and `score`, which are each
        `[texts, most spans]`.
    """
    text_ids = tf.gather(tokens.text, first)
    # `origins` holds the offset at which each text starts, and then the end of the last text.
    text_count = tf.size(tokens.origins) - 1
    counts = tf.math.unsorted_segment_sum(tf.ones_like(text_ids), text_ids, text_count)
    text_starts = tf.gather(tokens.origins, text_ids)
    columns = {
        "start": tf.gather(tokens.starts, first) - text_starts,
        "end": tf.gather(tokens.ends, last) - text_starts,
        "label": label,
        "score": score,
    }
    outputs = {"count": counts}
    for name, column in columns.items():
        by_text = tf.RaggedTensor.from_row_lengths(column, counts, validate=False)
        outputs[name] = by_text.to_tensor()
    return outputs


def spans_agree(outputs: Row, spans: Sequence[Record]) -> bool:
    """Say whether one text's row of `padded_spans` holds just these spans, with their scores."""
    if outputs["count"] != len(spans):
        return False
    for index, span in enumerate(spans):
        exported = (outputs["start"][index], outputs["end"][index], outputs["label"][index])
        if exported != (span["start"], span["end"], span["label"].encode()):
            return False
    return are_close(outputs["score"], [span["score"] for span in spans])
