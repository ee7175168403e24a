"""Precision, recall and F1: of one label, of a classifier, and at each threshold of score.

Everything here rests on three counts: the answers that are `right`, all that were `predicted`,
and all that are `gold`. A fraction whose denominator is 0 is 0.
"""

from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

import numpy as np

Count = TypeVar("Count", float, np.ndarray)

#: A threshold, with the precision and the recall of the predictions that reach it.
ThresholdScores = tuple[float, float, float]

# Thresholds go in steps of 0.01, which is as fine as a score is shown.
_THRESHOLD_STEPS = 100


def _as_percentage(score: float) -> float:
    return 100 * score


class Metric(NamedTuple):
    """The dev score by which training chooses an epoch. It runs from 0 to 1, and more is better."""

    name: str
    description: str
    #: Turns the score into the number that users know, such as a percentage or a perplexity.
    as_shown: Callable[[float], float] = _as_percentage

    def described(self, score: float) -> str:
        return f"{self.name} {self.as_shown(score):.2f}"


#: Where a teacher labelled the dev set, the task's score says nothing of how often either is right.
AGREEMENT = Metric("agreement with the teacher", "agreement with the teacher, not accuracy")


@dataclass(frozen=True)
class LabelScores:
    """The scores of one label, or of any other group of answers."""

    precision: float
    recall: float
    f1: float
    support: int  # how often the label occurs in the gold data


def precision_recall_f1(right: int, predicted: int, gold: int) -> LabelScores:
    """Score a group of answers from its three counts."""
    return LabelScores(
        precision=fraction(right, predicted),
        recall=fraction(right, gold),
        f1=float(f1_from_counts(right, predicted, gold)),
        support=gold,
    )


def f1_from_counts(right: Count, predicted: Count, gold: Count) -> Count:
    """Return F1 for three counts, or element by element for three arrays of counts."""
    return 2 * right / np.maximum(predicted + gold, 1)


def f1_from_fractions(precision: float, recall: float) -> float:
    """Return F1 as a harmonic mean, for a precision and a recall whose counts are not at hand."""
    return fraction(2 * precision * recall, precision + recall)


def fraction(part: float, whole: float) -> float:
    """Divide, and return 0 where `whole` is 0."""
    return part / whole if whole else 0.0


def score_labels(
    right: Counter[str], predicted: Counter[str], gold: Counter[str]
) -> dict[str, LabelScores]:
    """Score every label that is gold or predicted, in alphabetical order."""
    return {
        label: precision_recall_f1(right[label], predicted[label], gold[label])
        for label in sorted(gold.keys() | predicted.keys())
    }


def macro_f1(labels: Mapping[str, LabelScores]) -> float:
    """Return the plain mean of the labels' F1."""
    return fraction(sum(scores.f1 for scores in labels.values()), len(labels))


@dataclass(frozen=True)
class ClassScores:
    """The scores of a model that gives one label to each text or token."""

    accuracy: float
    macro_f1: float
    labels: dict[str, LabelScores]  # every class that is gold or predicted
    confusion: dict[str, dict[str, int]]  # confusion[gold][predicted]


def score_classes(gold: Sequence[str], predicted: Sequence[str | None]) -> ClassScores:
    """Score one label for each text. A text that got no label counts as wrong."""
    pairs = Counter(zip(gold, predicted, strict=True))
    right = Counter({label: pairs[label, label] for label in set(gold)})
    answered = Counter(label for label in predicted if label is not None)
    labels = score_labels(right, answered, Counter(gold))

    confusion = {}
    for gold_label in labels:
        confusion[gold_label] = {label: pairs[gold_label, label] for label in labels}

    return ClassScores(
        accuracy=fraction(right.total(), len(gold)),
        macro_f1=macro_f1(labels),
        labels=labels,
        confusion=confusion,
    )


@dataclass(frozen=True)
class MultiLabelScores:
    """The scores of a model that gives any number of classes to each text."""

    micro_f1: float
    macro_f1: float
    precision: float  # micro-averaged, as is recall
    recall: float
    accuracy: float  # the fraction of texts that got all of their classes and no other
    labels: dict[str, LabelScores]  # every class that is gold or predicted


def score_sets(
    gold: Sequence[Collection[str]], predicted: Sequence[Collection[str] | None]
) -> MultiLabelScores:
    """Score a set of classes for each text. None stands for no answer, which is never right."""
    right_counts: Counter[str] = Counter()
    predicted_counts: Counter[str] = Counter()
    gold_counts: Counter[str] = Counter()
    wholly_right = 0
    for gold_classes, predicted_classes in zip(gold, predicted, strict=True):
        gold_counts.update(gold_classes)
        if predicted_classes is None:
            continue
        predicted_counts.update(predicted_classes)
        right_counts.update(set(gold_classes) & set(predicted_classes))
        if set(gold_classes) == set(predicted_classes):
            wholly_right += 1

    labels = score_labels(right_counts, predicted_counts, gold_counts)
    micro = precision_recall_f1(right_counts.total(), predicted_counts.total(), gold_counts.total())
    return MultiLabelScores(
        micro_f1=micro.f1,
        macro_f1=macro_f1(labels),
        precision=micro.precision,
        recall=micro.recall,
        accuracy=fraction(wholly_right, len(gold)),
        labels=labels,
    )


def threshold_curve(
    scores: Sequence[float], correct: Sequence[bool], gold: int
) -> list[ThresholdScores]:
    """Give precision and recall at each threshold that keeps at least one prediction.

    `scores` and `correct` have an entry for each prediction, and `gold` counts the gold answers.
    """
    all_scores = np.sort(scores)
    right_scores = np.sort(np.asarray(scores)[np.asarray(correct, bool)])
    curve = []
    for step in range(_THRESHOLD_STEPS):
        threshold = step / _THRESHOLD_STEPS
        # In a sorted array, `searchsorted` counts the scores below the threshold.
        kept = len(all_scores) - int(all_scores.searchsorted(threshold))
        right = len(right_scores) - int(right_scores.searchsorted(threshold))
        if kept:
            point = precision_recall_f1(right, kept, gold)
            curve.append((threshold, point.precision, point.recall))
    return curve
