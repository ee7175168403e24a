"""Labels that are probably wrong: those to which a model gives the least probability.

Each task has a `Reviewer` that finds them, and an `Audit` ranks and shows them.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import PurePath
from typing import Any, NamedTuple

from ner_app.display.blocks import Block, Cell, Shown, Table
from ner_app.display.passages import with_spans
from ner_app.evaluation.mistakes import ClassMistake
from ner_app.formats.corpus import Place
from ner_app.runtime.labeller import Labeller
from ner_app.runtime.predictor import Predictor, Record
from ner_app.task import LabellingTask
from ner_app.text.spans import Span

_MOST_SHOWN = 50
# A table shows about this many characters on each side of the disputed spans.
_EXCERPT_MARGIN = 40


@dataclass(frozen=True, slots=True)
class LabelIssue:
    """A label that the model disputes.

    `given` is what the data says, and `suggested` is what the model says. For a classifier each is
    a label. For a tagger each is a list of the spans in the disputed part of the text.
    """

    place: Place
    text: str
    given: str | list[Span]
    suggested: str | list[Span]
    probability: float  # the model's probability of `suggested`
    given_probability: float  # the model's probability of `given`

    def to_record(self) -> Record:
        """Return the issue as a JSON object."""
        return {
            "file": self.place.file,
            "line": self.place.line,
            "text": self.text,
            "given": self._side_as_json(self.given),
            "suggested": self._side_as_json(self.suggested),
            "probability": self.probability,
            "given_probability": self.given_probability,
        }

    def _side_as_json(self, side: str | list[Span]) -> object:
        if isinstance(side, str):
            return side
        return [{**span._asdict(), "text": self.text[span.start : span.end]} for span in side]

    def cells(self) -> dict[str, Cell]:
        """Return the issue's row in a table, by the columns' titles."""
        place = f"{PurePath(self.place.file).name}:{self.place.line}"
        if isinstance(self.given, str) or isinstance(self.suggested, str):
            # A placeholder mistake is built only to shorten the text as a table of mistakes does.
            opening = ClassMistake(self.place, self.text, "", None, None).cells()["Text"]
            return {
                "Place": place,
                "Given": str(self.given),
                "Suggested": str(self.suggested),
                "Probability": self.probability,
                "Text": opening,
            }

        spans = [*self.given, *self.suggested]
        start = min(span.start for span in spans)
        end = max(span.end for span in spans)
        names = [f"[{self.text[span.start : span.end]}]({span.label})" for span in self.suggested]
        return {
            "Place": place,
            "Suggested": ", ".join(names) or "no entity",
            "Probability": self.probability,
            "As given": with_spans(self.text, self.given).around(start, end, _EXCERPT_MARGIN),
        }


class Audit(Shown, Sequence[LabelIssue]):
    """Label issues, with the likeliest to be wrong first. A slice is an audit too."""

    def __init__(self, issues: Iterable[LabelIssue], shown: int = _MOST_SHOWN) -> None:
        # Users' pickles hold these two attributes by name.
        self._doubts = sorted(issues, key=lambda issue: issue.given_probability)
        self._shown = shown

    def __len__(self) -> int:
        return len(self._doubts)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            issues = self._doubts[index]
            return Audit(issues, shown=len(issues))
        return self._doubts[index]

    def blocks(self) -> list[Block]:
        if not self._doubts:
            return ["The model agrees with every label."]
        rows = [issue.cells() for issue in self._doubts[: self._shown]]
        title = "Labels that the model disputes, the likeliest to be wrong first"
        if len(rows) < len(self):
            title += f" ({len(rows):,} of {len(self):,})"
        return [Table(title, list(rows[0]), [list(row.values()) for row in rows])]


class Reviewer(ABC):
    """The task-specific part of `audit`, which checks labels against a model's probabilities."""

    def __init__(self, model: Labeller) -> None:
        self.model = model

    @abstractmethod
    def find_issues(self, examples: Sequence, marked: set[str]) -> Iterator[LabelIssue]:
        """Yield the labels that the model disputes.

        `marked` has the labels that the data uses. Only those that the model has too are judged.
        """


class Rival(NamedTuple):
    """A class that the model prefers to the given one, with the probabilities of both."""

    label: str
    probability: float
    given_probability: float


def rival_class(given: str, probabilities: Mapping[str, float], marked: set[str]) -> Rival | None:
    """Return the likeliest class, if the model finds it likelier than the given one.

    Only the classes that the data uses, which are `marked`, compete. They are renormalised.
    """
    candidates = {label: probabilities[label] for label in probabilities if label in marked}
    if given not in candidates:
        return None
    best = max(candidates, key=lambda label: candidates[label])
    if candidates[best] > candidates[given]:
        total = sum(candidates.values())
        return Rival(best, candidates[best] / total, candidates[given] / total)
    return None


def reviewer(model: Predictor) -> Reviewer:
    """Return the `Reviewer` of the model's task."""
    task = model.model.task
    assert isinstance(task, LabellingTask)
    return task.reviewer(model)
