import json
import subprocess
import sys
from functools import cache
from pathlib import Path

import keras
import numpy as np
import onnx
import onnxruntime
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st
from support import assert_same_answers, awkward_text, loaded, random_model, slow

import ner_app
from ner_app.encoder import onnx_encoder
from ner_app.errors import ModelError, SettingsError
from ner_app.settings import CELL_NAMES
from ner_app.tasks.classification.classifier import Classification
from ner_app.tasks.ner import export as ner_export
from ner_app.tasks.ner.results import Document, Entity

LONG = "Teddy Roosevelt visited Oslo. " * 80 + "the film of Oslo " * 400
BATCHES = [[], [""], ["", "👩 Teddy\r\nRoosevelt didn't. 王は", LONG, " ", "Oslo"]]
CLIENT = """
import json, sys
import tensorflow as tf
answers = []
for path, batches in json.load(sys.stdin):
    model = tf.saved_model.load(path)
    outputs = [model.signatures["serving_default"](text=tf.constant(b, tf.string)) for b in batches]
    answers.append([{name: t.numpy().tolist() for name, t in o.items()} for o in outputs])
assert "ner_app" not in sys.modules
print(json.dumps(answers, default=bytes.decode))
"""


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    more = {"lstm": {"has_subwords": True, "pair_units": 3}}
    models = {c: loaded("ner", folder / c, cell=c, **more.get(c, {})) for c in CELL_NAMES}
    return models | {"classifier": loaded("sentiment", folder / "classifier")}


@pytest.fixture(scope="module")
def exported(models, tmp_path_factory):
    """A model's SavedModel, traced when it is first asked for."""
    folder = tmp_path_factory.mktemp("exports")
    return cache(lambda name: ner_app.export(models[name], folder / name, serving_version=3))


def as_results(model, texts, outputs):
    assert {len(values) for values in outputs.values()} == {len(texts)}
    for row, text in enumerate(texts):
        found = {name: values[row] for name, values in outputs.items()}
        if model.task == "ner":
            columns = (found[name][: found["count"]] for name in ("start", "end", "label", "score"))
            yield Document(
                text, [Entity(a, b, c, "", d) for a, b, c, d in zip(*columns, strict=True)]
            )
        else:
            shares = dict(zip(model.labels, found["probabilities"], strict=True))
            label = found["label"] or None
            assert found["score"] == max(shares.values())
            yield Classification(text, label, found["score"], shares if label else {})


@pytest.mark.slow
def test_saved_models_work_with_tensorflow_alone(models, exported):
    job = json.dumps([(str(exported(name)), BATCHES) for name in models])
    answers = json.loads(
        subprocess.check_output([sys.executable, "-c", CLIENT], input=job.encode())
    )
    for (name, model), batches in zip(models.items(), answers, strict=True):
        assert exported(name).name == "3"
        for texts, outputs in zip(BATCHES, batches, strict=True):
            assert_same_answers(list(as_results(model, texts, outputs)), list(model.pipe(texts)))


OTHER_CELLS = [slow(cell) for cell in CELL_NAMES if cell != "lstm"]


@pytest.mark.parametrize("name", ["lstm", "classifier", *OTHER_CELLS])
def test_saved_models_agree_on_any_text(models, exported, name):
    model = models[name]
    saved = tf.saved_model.load(str(exported(name)))

    @given(st.lists(awkward_text, max_size=5))
    def check(texts):
        outputs = saved.signatures["serving_default"](text=tf.constant(texts, tf.string))
        plain = {name: tensor.numpy().tolist() for name, tensor in outputs.items()}
        plain = json.loads(json.dumps(plain, default=bytes.decode))
        assert_same_answers(list(as_results(model, texts, plain)), list(model.pipe(texts)))

    check()


@pytest.mark.slow
def test_saved_model_cli_calls_it(models, exported):
    command = [
        Path(sys.executable).with_name("saved_model_cli"),
        "run",
        "--dir",
        exported("lstm"),
    ]
    command += ["--tag_set", "serve", "--signature_def", "serving_default"]
    printed = subprocess.check_output([*command, "--input_exprs", 'text=["Teddy visited Oslo"]'])
    count = len(models["lstm"]("Teddy visited Oslo").entities)
    assert f"count:\n[{count}]" in printed.decode()


@pytest.mark.parametrize(
    "name", ["rnn", "gru", "lstm", "classifier", slow("simplified-gru"), slow("gru-reset-after")]
)
def test_onnx_uses_native_operators(models, name, tmp_path):
    path = ner_app.export(models[name], tmp_path, format="onnx")
    onnx.checker.check_model(path, full_check=True)
    operators = {node.op_type for node in onnx.load(path).graph.node}
    native = "RNN" if name == "rnn" else "GRU" if "gru" in name else "LSTM"
    assert operators & {"RNN", "GRU", "LSTM", "Loop", "Scan"} == {native}


def test_the_page_and_vocabulary_are_enough_to_use_the_onnx_file(models, tmp_path):
    model = models["classifier"]
    words = ["Teddy", "3.5", "BAD", "Donaudampfschifffahrtsgesellschaft"]
    path = ner_app.export(model, tmp_path / "m.onnx", format="onnx")
    lists = json.loads((tmp_path / "m.onnx.vocabulary.json").read_bytes())

    def rank(name, text):
        folded = "".join(lists["folds"].get(c, c) for c in text)
        return lists[name].index(folded) + 1 if folded in lists[name] else 0

    ends = [word if len(word) <= 16 else word[:8] + word[-8:] for word in words]
    inputs = {
        "tokens": [[0, 1, 2, 3, -1]],
        "word_ids": [rank("words", word) for word in words],
        "vector_ids": [rank("vector_words", word) for word in words],
        "character_ids": [
            [2 * rank("characters", c) + 1 + c.isupper() for c in word] + [0] * (16 - len(word))
            for word in ends
        ],
        "shape_ids": [1 + 4, 8, 1 + 2, 1 + 4],
    }
    assert all(f"`{name}`" in (tmp_path / "m.onnx.md").read_text("utf-8") for name in inputs)
    arrays = {name: np.array(value, np.int32) for name, value in inputs.items()}
    weights = np.exp(
        onnxruntime.InferenceSession(path).run(None, arrays)[0][0] / lists["temperature"]
    )
    expected = list(model(" ".join(words)).probabilities.values())
    np.testing.assert_allclose(weights / weights.sum(), expected, atol=1e-5)


@pytest.mark.parametrize("name", ["gru", slow("classifier")])
def test_the_keras_file_opens(models, name, tmp_path):
    model = models[name]
    opened = keras.models.load_model(ner_app.export(model, tmp_path / "m.keras", format="keras"))
    inputs = model.encode(["Teddy visited Oslo", "a"])
    np.testing.assert_array_equal(opened(inputs), model.keras_model(inputs))


def test_an_export_that_differs_is_not_kept(models, tmp_path, monkeypatch):
    model = models["gru"]
    right = onnx_encoder.cell_weights
    monkeypatch.setattr(onnx_encoder, "cell_weights", lambda *given: [-w for w in right(*given)])
    monkeypatch.setattr(ner_export, "calibrated", lambda chance, _: tf.cast(chance, "float32"))
    for format, out in ("onnx", "m.onnx"), ("savedmodel", "saved"):
        with pytest.raises(ModelError, match="differs from the Keras network"):
            ner_app.export(model, tmp_path / out, format=format)
    assert not list(tmp_path.iterdir())


def test_nothing_is_replaced_unasked(models, exported, tmp_path):
    model = models["lstm"]
    path = exported("lstm")
    with pytest.raises(SettingsError, match="--overwrite"):
        ner_app.export(model, path)
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(SettingsError, match="other than an export"):
        ner_app.export(model, tmp_path, overwrite=True)
    with pytest.raises(SettingsError, match="Unknown format 'tflite'"):
        ner_app.export(model, tmp_path, format="tflite")


@pytest.mark.slow
def test_a_saved_classifier_gives_no_label_to_a_script_that_it_never_learned(tmp_path):
    from dataclasses import replace

    from ner_app.runtime.predictor import runnable

    model = random_model("sentiment")
    classifier = runnable(replace(model, lexicon=replace(model.lexicon, scripts=["LATIN"])))
    saved = tf.saved_model.load(str(ner_app.export(classifier, tmp_path / "saved")))
    texts = ["Ужасный товар", "他住在北京", "a good film, да", "3.5"]
    labels = saved.signatures["serving_default"](text=tf.constant(texts))["label"].numpy()
    with pytest.warns(ner_app.NerAppWarning):
        expected = [result.label or "" for result in classifier.pipe(texts)]
    assert [label.decode() for label in labels] == expected
    assert [bool(label) for label in expected] == [False, False, True, True]
