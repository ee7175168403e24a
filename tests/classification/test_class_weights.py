"""Class weights move the answers, and leave the probabilities calibrated."""

import keras
import numpy as np
import pytest
import tensorflow as tf
from sklearn.utils.class_weight import compute_class_weight
from support import TINY

import ner_app
from ner_app.errors import SettingsError
from ner_app.tasks.classification.training import class_weights
from ner_app.tasks.config import make_settings

# For each word that a text may end in: its share of the texts, and the share of those that is rare.
CUES = {"plain": (0.7, 0.02), "odd": (0.25, 0.3), "wild": (0.05, 0.8)}


def rows(count):
    """In exactly those shares."""
    return [
        {"text": f"it was {cue}", "label": "rare" if n < round(count * share * rare) else "usual"}
        for cue, (share, rare) in CUES.items()
        for n in range(round(count * share))
    ]


@pytest.fixture(scope="module")
def model():
    options = {"class_weights": "balanced", "epochs": 3, "batch_size": 32, "learning_rate": 0.02}
    return ner_app.train("classification", rows(1000), dev=rows(1000), **options, **TINY)


def test_a_rare_class_is_chosen_sooner_with_its_true_probability(model):
    results = [model(f"it was {cue}") for cue in CUES]
    assert [result.label for result in results] == ["usual", "rare", "rare"]
    assert all(result.score == result.probabilities[result.label] for result in results)
    assert ner_app.evaluate(model, rows(1000)).calibration_error < 0.04
    found = [result.probabilities["rare"] for result in results]
    assert np.dot(found, [share for share, _ in CUES.values()]) == pytest.approx(0.129, abs=0.01)


def test_the_loss_is_weighted(model):
    network = keras.Model(model.keras_model.input, model.keras_model.get_layer("head").output)
    rare, usual = network(model.encode(["it was odd"])).numpy()[0]
    assert rare > usual  # though only 30% of such texts are rare


def test_the_network_s_own_score_is_kept_beside_the_sum(model):
    assert model.scores["network_dev_score"] == pytest.approx(model.scores["dev_score"])


@pytest.mark.slow
def test_the_saved_model_gives_the_same_answers(model, tmp_path):
    saved = tf.saved_model.load(str(ner_app.export(model, tmp_path / "saved")))
    found = saved.signatures["serving_default"](text=tf.constant(["it was odd"]))
    assert found["label"].numpy().tolist() == [b"rare"]
    assert found["score"].numpy()[0] == pytest.approx(model("it was odd").score, abs=1e-4)


def test_balanced_is_scikit_learn_s_and_names_ignore_case():
    expected = compute_class_weight("balanced", classes=np.arange(3), y=[0] * 6 + [1] * 3 + [2])
    counts, labels = np.array([6, 3, 1]), ("a", "b", "c=d")
    np.testing.assert_allclose(class_weights("balanced", labels, counts), expected)
    for given in "B=2, c=d=8", {"b": 2, "C=D": 8}:
        asked = make_settings("sentiment", {"class_weights": given}).class_weights
        assert class_weights(asked, labels, counts) == (0.5, 1, 4)


@pytest.mark.parametrize(
    ("task", "given", "message"),
    [
        ("ner", "balanced", "class_weights is for sentiment only"),
        *(("sentiment", bad, "weights above 0") for bad in ("even", "rare=0", "rare=nan", "", 3)),
        ("sentiment", "rar=2", "names 'rar', which the data lacks: use rare, usual"),
        ("sentiment", "rare=2,Rare=3", "twice"),
    ],
)
def test_mistakes_are_named(task, given, message):
    with pytest.raises(SettingsError, match=message):
        ner_app.train(task, rows(100), dev=rows(100), class_weights=given)
