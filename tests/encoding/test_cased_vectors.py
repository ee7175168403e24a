"""The cased table, which is found by a word's folded row and its letter case."""

from dataclasses import replace

import numpy as np
import pytest
from support import TINY, assert_same_answers, random_model

import ner_app
from ner_app.encoder.word_table import CasedVectors, WordVectors, load_shipped
from ner_app.errors import ModelError
from ner_app.store.folder import write_model

TEXTS = ["Teddy saw A GOOD , Good , good film in Oslo .", "Of the Film , fILM : Qwxz BAD bad"]


@pytest.fixture(scope="module")
def model():
    """A tagger whose words have rows for every possible set of letter cases."""
    plain = random_model("ner")
    rng = np.random.default_rng(0)
    cases = np.append(0, (15 - np.arange(len(plain.lexicon.vectors.words))) % 16).astype(np.uint8)
    spellings = int(np.unpackbits(cases).sum())
    table = WordVectors.from_floats(["word"] * spellings, rng.normal(size=(spellings, 3)))
    lexicon = replace(plain.lexicon, cased=CasedVectors(cases, table.codes, table.codebooks))
    added_rows = rng.normal(size=(3, TINY["input_units"])).astype(np.float32)
    kernel = np.vstack([plain.weights["projection/kernel"], added_rows])
    return replace(plain, lexicon=lexicon, weights=plain.weights | {"projection/kernel": kernel})


def test_a_spelling_without_a_row_takes_the_capitalised_one_and_then_the_small_one():
    # The words have rows for: nothing; small and capitalised; small and upper; upper alone.
    cases = np.uint8([0, 0, 0b0011, 0b1001, 0b1000])
    table = CasedVectors(cases, np.zeros((6, 1), np.uint8), np.zeros((1, 256, 1), np.float16))
    expected = [[0, 0, 0, 0], [0, 0, 0, 0], [1, 2, 2, 2], [3, 3, 3, 4], [5, 5, 5, 5]]
    assert table.all_rows().tolist() == expected


def test_the_shipped_table_tells_a_name_from_the_same_word_in_lower_case():
    folded, cased = load_shipped("vectors"), load_shipped("cased")

    def vector(word):
        row = cased.rows(folded.rows[word.lower()], int(word[0].isupper()))
        numbers = cased.codebooks[np.arange(len(cased.codebooks)), cased.codes[row]].ravel()
        return numbers / np.linalg.norm(numbers.astype(np.float32))

    assert vector("Bush") @ vector("Clinton") > vector("bush") @ vector("Clinton") + 0.1
    assert vector("bush") @ vector("shrub") > vector("Bush") @ vector("shrub") + 0.1


def test_onnx_keras_and_the_saved_model_look_words_up_alike(model, tmp_path):
    import tensorflow as tf

    write_model(model, tmp_path / "model")
    tagger = ner_app.load(tmp_path / "model")
    inputs = tagger.encode([" ".join(TEXTS)])
    assert len(set(tagger.encoder.word_inputs(["good", "Good", "GOOD"])["cased_ids"])) > 1
    words = {name: ids for name, ids in inputs.items() if name != "tokens"}
    scores = tagger.engine.scorer(tagger.engine.word_values(words))(inputs["tokens"])
    np.testing.assert_allclose(scores, tagger.keras_model(inputs), atol=1e-4)

    saved = tf.saved_model.load(ner_app.export(tagger, tmp_path / "saved", format="savedmodel"))
    answers = saved.signatures["serving_default"](tf.constant(TEXTS))
    for row, document in enumerate(tagger.pipe(TEXTS)):
        expected = [entity.score for entity in document.entities]
        assert answers["count"][row] == len(expected) > 0
        np.testing.assert_allclose(answers["score"][row][: len(expected)], expected, atol=1e-4)


def test_weights_in_16_bits_run_in_32(model, tmp_path):
    halves = {name: array.astype(np.float16) for name, array in model.weights.items()}
    rounded = {name: array.astype(np.float32) for name, array in halves.items()}
    write_model(replace(model, weights=halves), tmp_path / "halves")
    write_model(replace(model, weights=rounded), tmp_path / "rounded")
    answers = [ner_app.load(tmp_path / name).pipe(TEXTS) for name in ("halves", "rounded")]
    assert_same_answers(*answers, tolerance=0)


def test_a_cased_table_for_other_words_is_refused(model, tmp_path):
    cased = model.lexicon.cased
    longer = replace(cased, cases=np.append(cased.cases, np.uint8(0)))
    write_model(replace(model, lexicon=replace(model.lexicon, cased=longer)), tmp_path / "model")
    with pytest.raises(ModelError, match="cased vectors are for another table"):
        ner_app.load(tmp_path / "model")
