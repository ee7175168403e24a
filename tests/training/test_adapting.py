"""Training that starts from a model."""

import logging
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from support import SAMPLES, TINY, assert_same_answers, loaded, random_model

import ner_app
from ner_app.api.loading import read
from ner_app.encoder.lexicon import Lexicon
from ner_app.errors import ModelError, SettingsError
from ner_app.runtime.predictor import runnable
from ner_app.tasks.ner.adaptation import tagger_head
from ner_app.training.fine_tuning import extended

pytestmark = pytest.mark.filterwarnings("ignore:With under 300", "ignore:.*that the model lacks")
NAMES = read("ner", SAMPLES / "ner/train.conll").examples
TEXTS = ["Teddy Roosevelt visited Oslo, the film.", "Mr. BAD of the U.S. visited Żywiec."]


def only(labels, examples=NAMES):
    return [replace(e, spans=[s for s in e.spans if s.label in labels]) for e in examples]


@pytest.fixture(scope="module")
def base():
    small = {"units": 32, "input_units": 48, "layers": 1, "epochs": 10, "batch_size": 16}
    data = only({"PER", "ORG"})
    return ner_app.train("ner", data, dev=data[::4], **small)


def f1_by_label(model):
    return {label: row.f1 for label, row in ner_app.evaluate(model, NAMES).labels.items()}


def test_a_new_label_is_learned_and_the_unmarked_ones_are_kept(base, caplog):
    caplog.set_level(logging.INFO)
    adapted = ner_app.train("ner", only({"LOC"})[::2], from_model=base, epochs=12)
    before, after = f1_by_label(base), f1_by_label(adapted)
    assert after["LOC"] > 0.7
    assert after["PER"] > before["PER"] - 0.05 > 0.8
    assert "New labels: LOC." in caplog.text
    assert "kept as the model has them: ORG, PER." in caplog.text.replace(" and ", ", ")


@pytest.mark.slow
def test_with_all_labels_marked_an_unused_label_is_unlearned(base):
    data = only({"LOC"})[::2]
    adapted = ner_app.train("ner", data, from_model=base, all_labels_marked=True, epochs=12)
    assert f1_by_label(adapted)["PER"] < 0.2


@pytest.mark.slow
def test_a_deleted_false_positive_is_learned(base):
    text = next(e.text for e in NAMES if [s.label for s in e.spans] == ["PER"])
    assert [entity.label for entity in base(text).entities] == ["PER"]
    others = [e for e in only({"PER"}) if e.text != text][::20]
    corrected = [replace(e, spans=[]) for e in NAMES if e.text == text]
    assert not ner_app.train("ner", corrected + others, from_model=base)(text).entities


def test_replaced_labels_are_the_datas_alone_and_the_base_is_named(base, tmp_path):
    ner_app.train(
        "ner",
        only({"LOC"})[::4],
        from_model=base,
        replace_labels=True,
        epochs=1,
        out=tmp_path / "m",
    )
    assert tuple(ner_app.load(tmp_path / "m").labels) == ("LOC",)
    assert "Started from" in (tmp_path / "m/MODEL_CARD.md").read_text("utf-8")


def test_a_classifier_takes_on_other_classes(tmp_path):
    old = loaded("sentiment", tmp_path / "old")
    adapted = ner_app.train("sentiment", SAMPLES / "sentiment/dev.csv", from_model=old, epochs=1)
    assert set(adapted("A fine meal.").probabilities) == {"negative", "neutral", "positive"}


@pytest.mark.parametrize("task", ["ner", "sentiment"])
def test_more_words_and_characters_change_no_answer(task):
    old = random_model(task, **({"word_pairs": False} if task == "sentiment" else {}))
    seen = Counter(["Żywiec", "film", "quay"] * 2)
    lexicon = extended(
        old.lexicon, Lexicon.build(old.lexicon.tokenizer, seen, 100, old.lexicon.vectors)
    )
    assert len(lexicon.words) > len(old.lexicon.words)
    new = replace(
        old, lexicon=lexicon, weights=old.weights | old.encoder.with_lexicon(lexicon).weights
    )
    assert_same_answers(*(list(runnable(model).pipe(TEXTS)) for model in (new, old)))


def test_labels_in_another_order_keep_their_scores_and_transitions():
    old = random_model("ner")
    labels = old.labels[::-1]
    new = replace(old, labels=labels, weights=old.weights | tagger_head(old, labels, {}))
    new = replace(new, weights={**new.weights, **new.head.decoding_weights()})
    assert not np.array_equal(new.weights["head/kernel"], old.weights["head/kernel"])
    assert_same_answers(*(list(runnable(model).pipe(TEXTS)) for model in (new, old)))


def test_what_cannot_be_adapted_is_refused(tmp_path):
    old = loaded("ner", tmp_path / "old")
    # A model of another labelling task lends its encoder, but a language model has none.
    with pytest.raises(ModelError, match="is for lm"):
        ner_app.train("ner", NAMES, from_model=SAMPLES.parent / "tests/store/format-1/lm")
    with pytest.raises(SettingsError, match="Unknown task"):
        ner_app.train("names", NAMES, from_model=old)
    with pytest.raises(SettingsError, match=f"has units {TINY['units']}"):
        ner_app.train("ner", NAMES, from_model=old, units=64)
    with pytest.raises(SettingsError, match="need --from"):
        ner_app.train("ner", NAMES, replace_labels=True)
