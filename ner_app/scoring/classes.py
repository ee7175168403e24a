"""Accuracy, F1 and the confusion matrix of a classifier."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from ner_app.scoring.labels import LabelScores


@dataclass(frozen=True)
class ClassScores:
    """Figures over every class that is gold or predicted."""

    accuracy: float
    macro_f1: float
    labels: dict[str, LabelScores]
    confusion: dict[str, dict[str, int]]  # confusion[gold][predicted]


def score_classes(gold: Sequence[str], predicted: Sequence[str | None]) -> ClassScores:
    """Score one label a text. A text that got no label counts as wrong."""
    pairs = Counter(zip(gold, predicted, strict=True))
    support = Counter(gold)
    guesses = Counter(label for label in predicted if label is not None)
    names = sorted(support.keys() | guesses.keys())
    labels = {
        name: LabelScores(
            precision=_share(pairs[name, name], guesses[name]),
            recall=_share(pairs[name, name], support[name]),
            f1=_share(2 * pairs[name, name], guesses[name] + support[name]),
            support=support[name],
        )
        for name in names
    }
    return ClassScores(
        accuracy=_share(sum(pairs[name, name] for name in names), len(gold)),
        macro_f1=_share(sum(scores.f1 for scores in labels.values()), len(labels)),
        labels=labels,
        confusion={row: {column: pairs[row, column] for column in names} for row in names},
    )


def _share(part: float, whole: int) -> float:
    return part / whole if whole else 0.0
