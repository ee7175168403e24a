"""The learning curve: the score against the number of labels, with its 95% interval.

The texts for scoring get their labels little by little, so a score that was taken early would rest
on a handful of them. So each model's answers to all of those texts are kept, and every point is
scored again as labels come in. The points then differ by their models alone.
"""

import json
import math
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from ner_app.errors import DataError
from ner_app.labelling.answers import Marks
from ner_app.scoring.metrics import f1_from_counts
from ner_app.scoring.resampling import Interval, Tally, f1_intervals
from ner_app.system import replacing
from ner_app.text.spans import Span

CURVE = "curve.json"
# With fewer texts than this, a score says too little to be shown.
_FEWEST_SCORING_TEXTS = 5
# Apart from the latest, each model that is kept has this many times the labels of the one before.
_LEAST_GROWTH = 1.15
_Z_OF_95_PERCENT = 1.96


class Point(NamedTuple):
    """One model's score, which is micro F1 for entities and accuracy for classes."""

    labels: int  # The number of texts that had been labelled, those for scoring among them.
    score: float
    low: float  # These are the ends of the 95% interval.
    high: float
    texts: int  # The number of texts that the score rests on.


class Curve:
    """The earlier models' answers to the texts for scoring. The file holds none of the text."""

    def __init__(self, folder: Path) -> None:
        self._path = folder / CURVE
        #: This tells which labels the latest model learned from.
        self.fingerprint = ""
        self._models: list[tuple[int, dict[str, Marks]]] = []
        if not self._path.exists():
            return
        try:
            stored = json.loads(self._path.read_bytes())
            self.fingerprint = stored["fingerprint"]
            for label_count, answers in stored["models"]:
                marks = {key: [Span(*span) for span in spans] for key, spans in answers.items()}
                self._models.append((label_count, marks))
        except (ValueError, KeyError, TypeError):
            raise DataError(f"{self._path} is damaged: remove it, to begin a new curve.") from None

    def add(self, label_count: int, answers: dict[str, Marks], fingerprint: str) -> None:
        """Keep a new model's answers, which are given by the key of each text."""
        # After an undo or a correction, the new model replaces those that had as many labels.
        models = [model for model in self._models if model[0] < label_count]
        counts = [count for count, _ in models]
        if len(counts) > 1 and counts[-1] < _LEAST_GROWTH * counts[-2]:
            models.pop()
        self._models = [*models, (label_count, answers)]
        self.fingerprint = fingerprint
        with replacing(self._path) as new:
            new.write_text(json.dumps({"fingerprint": fingerprint, "models": self._models}))

    def points(self, gold: Mapping[str, Marks]) -> list[Point]:
        """Score every model on the texts for scoring that now have labels."""
        points = []
        for label_count, answers in self._models:
            tallies = [_tally(answers[key], gold[key]) for key in gold if key in answers]
            if len(tallies) < _FEWEST_SCORING_TEXTS or not any(tally.gold for tally in tallies):
                continue
            points.append(_point(label_count, tallies))
        return points


def _point(label_count: int, tallies: list[Tally]) -> Point:
    """Score one model, with the wider of two intervals at each end.

    The bootstrap allows for marks that come in clusters, but a model that is right on all of ten
    texts would get 100 to 100 from it. Wilson's interval of a proportion has no such fault.
    """
    right, predicted, gold = map(sum, zip(*(tally.counts() for tally in tallies), strict=True))
    score = float(f1_from_counts(right, predicted, gold))
    bootstrap_low, bootstrap_high = f1_intervals(tallies, [""])[-1]
    # F1 is the proportion of right marks in the mean of the predicted and the gold counts.
    wilson_low, wilson_high = _wilson_interval(score, (predicted + gold) / 2)
    low = min(bootstrap_low, wilson_low)
    high = max(bootstrap_high, wilson_high)
    return Point(label_count, score, low, high, len(tallies))


def _wilson_interval(proportion: float, count: float) -> Interval:
    added = _Z_OF_95_PERCENT**2 / count
    centre = proportion + added / 2
    margin = math.sqrt(added * proportion * (1 - proportion) + added**2 / 4)
    return (centre - margin) / (1 + added), (centre + margin) / (1 + added)


def _tally(predicted: Marks, gold: Marks) -> Tally:
    """Count one text's marks. Micro F1 needs no labels, so all marks get the same one."""
    right = set(predicted) & set(gold)
    return Tally.of([""] * len(right), [""] * len(predicted), [""] * len(gold))
