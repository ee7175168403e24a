"""ONNX Runtime against the Keras network, and what callers are promised."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from itertools import count, islice, pairwise

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from support import assert_same_answers, awkward_text, loaded

from ner_app.errors import DataError, SettingsError
from ner_app.runtime.keras_network import KerasRuntime
from ner_app.tasks.ner.tagger import Tagger
from ner_app.text import windows

TEXTS = [
    "Teddy Roosevelt visited Oslo. The film was BAD!",
    "",
    "a",
    "王は good, İß 3.5",
    "of the " * 40,
]


@pytest.fixture(scope="module")
def tagger(tmp_path_factory):
    return loaded("ner", tmp_path_factory.mktemp("tagger"))


@pytest.fixture(scope="module")
def classifier(tmp_path_factory):
    return loaded("sentiment", tmp_path_factory.mktemp("classifier"))


@pytest.mark.parametrize(
    ("task", "settings"),
    [
        ("ner", {"cell": "rnn", "activation": "relu", "one_direction": True, "head": "softmax"}),
        ("ner", {"cell": "rnn", "activation": "sigmoid", "layers": 3, "dense_layers": 2}),
        ("sentiment", {"cell": "simplified-gru", "pooling": "last", "layers": 2}),
        ("sentiment", {"cell": "gru", "pooling": "last", "one_direction": True}),
        ("sentiment", {"cell": "gru-reset-after", "pooling": "mean", "character_units": 0}),
        ("sentiment", {"pooling": "max", "dense_layers": 1}),
        ("sentiment", {"pooling": "attention", "has_subwords": True, "pair_units": 3}),
    ],
    ids=str,
)
def test_onnx_runtime_agrees_with_keras(task, settings, tmp_path):
    model = loaded(task, tmp_path, **settings)
    reference = type(model)(model.model, KerasRuntime(model.keras_model))
    assert_same_answers(list(model.pipe(TEXTS)), list(reference.pipe(TEXTS)), 1e-5)


def test_answers_do_not_depend_on_batch_or_thread(tagger, classifier):
    texts = [f"{text} {number}" * (number % 5) for number, text in enumerate(TEXTS * 40)]
    for model in tagger, classifier:
        with ThreadPoolExecutor(4) as pool:
            assert_same_answers(list(pool.map(model, texts)), list(model.pipe(texts)), 1e-5)


@given(awkward_text)
def test_offsets_are_exact(tagger, text):
    entities = tagger(text + "\ud800").entities
    assert all(e.text == (text + "\ud800")[e.start : e.end] and 0 <= e.score <= 1 for e in entities)
    assert all(one.end <= other.start for one, other in pairwise(entities))


def test_windows_cover_a_run_with_no_full_stop(tagger, monkeypatch):
    text = " ".join(np.random.default_rng(0).choice(["Teddy", "of", "film", "Oslo", "a"], 3000))
    windowed = tagger(text)
    monkeypatch.setattr(windows, "SENTENCE_WINDOW", 10_000)
    cut, whole = (
        {(e.start, e.end, e.label): e.score for e in found.entities}
        for found in (windowed, tagger(text))
    )
    # Where two paths all but tie, the far context may tip the choice.
    assert len(cut.keys() ^ whole.keys()) < 10 < 300 < len(cut)
    assert all({**cut, **whole}[span] < 0.5 for span in cut.keys() ^ whole.keys())
    assert all(abs(cut[span] - whole[span]) < 0.01 for span in cut.keys() & whole.keys())


def test_windows_that_disagree_leave_no_overlap(tagger):
    class Pairs:
        """Tags every window's tokens in pairs, from the window's own start."""

        name, threads = "pairs", 1

        def word_values(self, ids):
            return ids

        def scorer(self, words):
            return lambda tokens: 9 * np.eye(13)[1 + 2 * (np.indices(tokens.shape)[1] % 2)]

    entities = Tagger(tagger.model, Pairs())("a " * 773).entities
    assert len(entities) > 380
    assert all(one.end <= other.start for one, other in pairwise(entities))


def test_given_tokens_are_kept(tagger):
    raw, given_tokens = tagger.pipe(["Oslo's a film", ["Oslo's", "a film"]])
    assert raw.tokens is None
    assert given_tokens.to_record()["tokens"] == ["Oslo's", "a film"]
    assert {e.end for e in given_tokens.entities} <= {6, 13}


def test_min_score_only_filters(tagger):
    every = tagger(TEXTS[0] * 3).entities
    middle = sorted(e.score for e in every)[len(every) // 2]
    assert tagger(TEXTS[0] * 3, middle).entities == [e for e in every if e.score >= middle] != every
    with pytest.raises(SettingsError, match="0 to 1"):
        tagger("a", min_score=50)


def test_pipe_streams_an_endless_source(tagger):
    assert [d.text for d in islice(tagger.pipe(map(str, count())), 3)] == ["0", "1", "2"]


def test_wrong_arguments_are_explained(tagger, classifier):
    for model in tagger, classifier:
        with pytest.raises(DataError, match="not one string"):
            model.pipe("one string")
        with pytest.raises(DataError, match=r"Text 1 is missing.*fillna"):
            list(model.pipe(pd.Series(["a", None])))
        with pytest.raises(DataError, match="one column"):
            model.pipe(pd.DataFrame({"text": ["a"]}))


def test_an_empty_text_gets_no_class(classifier):
    assert [result.label for result in classifier.pipe(["", " \n", "a"])][:2] == [None, None]


def test_a_long_text_is_read_to_its_end(classifier):
    start = "the film " * 1024
    one, other = classifier.pipe([start + "good " * 1024, start + "BAD " * 1024])
    parts = [classifier(text) for text in (start[: len(start) // 2], "good " * 1024)]
    logits = np.log([list(part.probabilities.values()) for part in parts]).T @ [2 / 3, 1 / 3]
    expected = np.exp(logits) / np.exp(logits).sum()
    np.testing.assert_allclose(list(one.probabilities.values()), expected, atol=1e-5)
    assert abs(one.score - other.score) > 1e-3


def test_prediction_never_imports_tensorflow(tmp_path):
    loaded("ner", tmp_path / "model")
    (tmp_path / "gold.conll").write_text("Oslo B-LOC\n")
    program = (
        "import sys, ner_app; model = ner_app.load('model'); model('Oslo')\n"
        "ner_app.evaluate(model, 'gold.conll'); print({'tensorflow', 'keras'} & set(sys.modules))"
    )
    assert (
        subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path).strip() == b"set()"
    )


def test_a_batch_run_in_parts_has_the_scores_of_the_whole(tagger, classifier, monkeypatch):
    texts = [" ".join(["Oslo", "film", "good"][n % 3 :] * (n % 7)) for n in range(1, 60)]
    for model in tagger, classifier:
        inputs = model.encode([text for text in texts if text])
        tokens, found = inputs.pop("tokens"), []
        for least_rows in 10**6, 3:
            monkeypatch.setattr("ner_app.runtime.sessions.LEAST_ROWS", least_rows)
            scores = model.engine.scorer(model.engine.word_values(inputs))(tokens)
            found.append(scores[tokens >= 0] if scores.ndim == 3 else scores)
        np.testing.assert_allclose(*found, atol=1e-5)
