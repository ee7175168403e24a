"""Turning a model's confidence into probabilities that come true as often as they say.

Each fit maximises the likelihood under a weak prior centred on "change nothing", so that a dev
set which is tiny, or has no mistakes, cannot drive the scores to 0 or 1.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]

_BINS = 10
CLIP = 1e-9
_PRIOR_WEIGHT = 2.0
_SCALE_RANGE = (1e-3, 1e2)
_SHIFT_RANGE = (-50.0, 50.0)


def calibration_error(scores: ArrayLike, correct: ArrayLike) -> float:
    """The expected calibration error over ten bins of equal width; 0 for no scores."""
    confidence = np.asarray(scores, dtype=np.float64)
    if confidence.size == 0:
        return 0.0
    gaps = np.bincount(
        _bins(confidence), weights=confidence - np.asarray(correct, dtype=np.float64)
    )
    return float(np.abs(gaps).sum() / confidence.size)


def reliability(scores: ArrayLike, correct: ArrayLike) -> list[tuple[float, float, int]]:
    """For each of those bins that is not empty: the mean score, the share right, and the count."""
    confidence, right = np.asarray(scores, np.float64), np.asarray(correct, np.float64)
    members = (_bins(confidence) == number for number in range(_BINS))
    return [
        (float(confidence[own].mean()), float(right[own].mean()), int(own.sum()))
        for own in members
        if own.any()
    ]


def _bins(confidence: Floats) -> np.ndarray:
    return np.minimum((confidence * _BINS).astype(np.int64), _BINS - 1)


def fit_platt(probabilities: ArrayLike, correct: ArrayLike) -> tuple[float, float]:
    """The slope (above 0) and shift with which `apply_platt` best predicts `correct`."""
    log_odds = _logit(probabilities)
    outcomes = np.asarray(correct, dtype=np.float64)

    def residuals(slope: float, shift: float) -> Floats:
        return _sigmoid(slope * log_odds + shift) - outcomes

    def best_shift(slope: float) -> float:
        return _root(lambda b: residuals(slope, b).sum() + _PRIOR_WEIGHT * b, *_SHIFT_RANGE)

    slope = _best_scale(lambda a: (residuals(a, best_shift(a)) * log_odds).sum())
    return slope, best_shift(slope)


def apply_platt(probabilities: ArrayLike, slope: float, shift: float) -> Floats:
    """σ(slope · logit(p) + shift), with p kept within 1e-9 of 0 and 1."""
    return _sigmoid(slope * _logit(probabilities) + shift)


def fit_temperature(logits: ArrayLike, targets: ArrayLike) -> float:
    """The T with which softmax(logits / T) best predicts `targets`, the right classes' indices."""
    scores = np.asarray(logits, dtype=np.float64)
    if scores.size == 0:
        return 1.0
    scores = scores - scores.max(axis=1, keepdims=True)
    gold = scores[np.arange(len(scores)), np.asarray(targets, dtype=np.int64)]

    def gradient(scale: float) -> float:
        weights = np.exp(scale * scores)
        return ((weights * scores).sum(axis=1) / weights.sum(axis=1) - gold).sum()

    return 1.0 / _best_scale(gradient)


def _best_scale(gradient: Callable[[float], float]) -> float:
    """Minimise a convex loss plus `scale − log(scale)`, which is least at 1 and walls off 0."""
    return _root(lambda scale: gradient(scale) + _PRIOR_WEIGHT * (1 - 1 / scale), *_SCALE_RANGE)


def _root(rising: Callable[[float], float], low: float, high: float) -> float:
    """Bisection, which cannot diverge on separable data as Newton's method can."""
    while high - low > 1e-7:
        middle = (low + high) / 2
        low, high = (middle, high) if rising(middle) < 0 else (low, middle)
    return (low + high) / 2


def _logit(probabilities: ArrayLike) -> Floats:
    clipped = np.clip(np.asarray(probabilities, dtype=np.float64), CLIP, 1 - CLIP)
    return np.log(clipped) - np.log1p(-clipped)


def _sigmoid(log_odds: Floats) -> Floats:
    return 0.5 + 0.5 * np.tanh(log_odds / 2)
