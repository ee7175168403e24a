import numpy as np
import pytest
from scipy.special import expit, logit, softmax

from ner_app.scoring.calibration import apply_platt, calibration_error, fit_platt, fit_temperature


def test_error_weights_each_bin_by_its_size():
    scores, correct = [0.15, 0.15, 0.92, 1.0, 0.96], [True, False, True, True, False]
    expected = 2 / 5 * abs(0.15 - 1 / 2) + 3 / 5 * abs(0.96 - 2 / 3)
    assert calibration_error(scores, correct) == pytest.approx(expected)


def test_platt_recovers_the_map_that_made_the_outcomes():
    random = np.random.default_rng(0)
    raw = expit(random.normal(1, 4, 20_000))
    truth = expit(0.5 * logit(raw) - 0.7)
    slope, shift = fit_platt(raw, random.random(raw.size) < truth)
    assert (slope, shift) == pytest.approx((0.5, -0.7), abs=0.05)
    assert apply_platt(raw, 0.5, -0.7) == pytest.approx(truth)


def test_temperature_recovers_how_overconfident_the_logits_are():
    random = np.random.default_rng(0)
    logits = random.normal(0, 5, (10_000, 4))
    targets = random.multinomial(1, softmax(logits / 2.5, axis=1)).argmax(axis=1)
    assert fit_temperature(logits, targets) == pytest.approx(2.5, rel=0.05)


def test_no_dev_examples_change_nothing():
    assert fit_platt([], []) == pytest.approx((1, 0), abs=1e-6)
    assert fit_temperature(np.zeros((0, 3)), []) == 1
    assert calibration_error([], []) == 0


@pytest.mark.parametrize("count", [5, 200])
def test_a_dev_set_with_no_mistakes_leaves_room_for_doubt(count):
    slope, shift = fit_platt([0.99] * count, [True] * count)
    assert 0.6 <= apply_platt([0.6], slope, shift)[0] < 0.8
    assert 0.5 < fit_temperature([[4.0, 0.0]] * count, [0] * count) <= 1


def test_scores_keep_their_order_even_when_confidence_misleads():
    slope, shift = fit_platt([1.0] * 50 + [0.0] * 50, [False] * 50 + [True] * 50)
    assert np.all(np.diff(apply_platt([0.0, 0.3, 0.7, 1.0], slope, shift)) > 0)
