"""8-bit prediction: near float32, and exactly the same in any batch."""

import json
import pickle
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from support import loaded, random_model, run

import ner_app
from ner_app.encoder.onnx_encoder import word_vectors
from ner_app.encoder.onnx_file import ModelGraph
from ner_app.errors import ModelError, NerAppWarning, SettingsError
from ner_app.runtime.sessions import graph_maker, session, whole_network

WORDS = ["Teddy", "Roosevelt", "visited", "Oslo", "the", "film", "was", "BAD", "good", "3.5", "王"]
TEXTS = [" ".join(np.random.default_rng(n).choice(WORDS, 1 + n * n // 9)) for n in range(30)]
WIDE = {"input_units": 64}  # so that the projection is quantised too


def records(results):
    return [result.to_record() for result in results]


def scores(model, texts, int8):
    inputs = model.encode(texts)
    found = session(whole_network(graph_maker(model.model, int8)(), model.head)).run(None, inputs)[
        0
    ]
    return found[inputs["tokens"] >= 0] if found.ndim == 3 else found


@pytest.mark.filterwarnings("ignore::ner_app.errors.NerAppWarning")
@pytest.mark.parametrize(
    ("task", "settings"),
    [
        ("ner", {"layers": 3, **WIDE}),
        ("ner", {"layers": 2, "one_direction": True, "head": "softmax"}),
        ("ner", {"has_subwords": True, "pair_units": 3}),
        ("ner", {"cell": "gru", **WIDE}),
        ("sentiment", {"pooling": "attention"}),
        ("tokens", {}),
        ("multi-label", {}),
        ("sentiment", {"pooling": "last", "dense_layers": 1, "units": 64}),
    ],
    ids=str,
)
def test_scores_are_near_float32_and_the_same_in_any_batch(task, settings, tmp_path):
    model = loaded(task, tmp_path, **settings)
    exact, rounded = scores(model, TEXTS, False), scores(model, TEXTS, True)
    assert 0 < np.abs(rounded - exact).mean() < 0.05 * exact.std()
    quantized = ner_app.load(tmp_path, int8=True)
    together = records(quantized.pipe(TEXTS))
    assert together == records(map(quantized, TEXTS)) != records(model.pipe(TEXTS))
    assert together[::-3] == records(quantized.pipe(TEXTS[::-3]))


def test_a_model_that_learns_no_words_has_room_for_its_frozen_vectors():
    model = random_model("ner")
    weights = {**model.weights, "words/embeddings": model.weights["words/embeddings"][:1]}
    model = replace(model, lexicon=replace(model.lexicon, words=[]), weights=weights)
    words = model.encoder.word_inputs(list(model.lexicon.vectors.words))
    graph = ModelGraph(model.encoder, {})
    vectors = session(graph.finish(word_vectors(graph), "vectors", "words", "width")).run(
        ["vectors"], words
    )[0]
    assert graph_maker(model, int8=True)().bound >= 0.999 * np.abs(vectors).max()


@pytest.mark.parametrize("name", ["en-ner", "en-sentiment"])
def test_a_shipped_model_keeps_int8_through_a_pickle(name):
    model, text = ner_app.load(name, int8=True), "Amina Yusuf loved her week in London."
    copy, plain = (pickle.loads(pickle.dumps(one)) for one in (model, ner_app.load(name)))
    assert (copy.int8, plain.int8) == (True, False)
    assert records(copy.pipe([*TEXTS, text]))[-1] == model(text).to_record()
    assert model(text).to_record() != plain(text).to_record()


def test_a_cell_without_the_operator_says_so(tmp_path):
    loaded("ner", tmp_path, cell="gru")
    with pytest.warns(NerAppWarning, match="no int8 operator for the gru cell"):
        ner_app.load(tmp_path, int8=True)


def test_it_is_refused_where_it_would_do_nothing(tmp_path):
    with pytest.raises(ModelError, match="a language model runs on Keras"):
        ner_app.load(Path(__file__).parents[1] / "store/format-1/lm", int8=True)
    with pytest.raises(SettingsError, match="--format onnx"):
        ner_app.export("en-ner", tmp_path / "out", int8=True)
    with pytest.raises(SettingsError, match="already open in float32"):
        ner_app.evaluate(loaded("ner", tmp_path / "model"), [], int8=True)


def test_the_command_and_the_export_use_it(tmp_path, capsys):
    folder, file = tmp_path / "model", tmp_path / "model.onnx"
    loaded("ner", folder)
    model = ner_app.load(folder, int8=True)
    run("tag", "--int8", "--model", folder, "--format", "jsonl", TEXTS[9])
    record = json.loads(capsys.readouterr().out)
    assert record == model(TEXTS[9]).to_record()

    ner_app.export(folder, file, format="onnx", int8=True)
    onnx.checker.check_model(file)
    assert "DynamicQuantizeLSTM" in {node.op_type for node in onnx.load(file).graph.node}
    inputs = model.encode(TEXTS)
    found, tokens = onnxruntime.InferenceSession(file).run(None, inputs)[0], inputs.pop("tokens")
    expected = model.engine.scorer(model.engine.word_values(inputs))(tokens)
    np.testing.assert_array_equal(found[tokens >= 0], expected[tokens >= 0])
