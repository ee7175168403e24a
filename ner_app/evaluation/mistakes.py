"""Where a model and the gold labels disagree, in one form for every task.

An `Answer` is one label, of a span or of a whole text. A task keeps its mistakes in whatever class
suits its users, and each of those turns into a `LabelMistake`, which reports know how to show.
"""

import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import zip_longest
from pathlib import PurePath
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, TypeVar

from ner_app.display.blocks import (
    Block,
    Cell,
    Entry,
    Explorer,
    MatrixCell,
    Shown,
    Table,
    round_robin,
)
from ner_app.display.passages import Mark, Passage, label_mark, verdict
from ner_app.formats.corpus import Place
from ner_app.runtime.predictor import Record
from ner_app.scoring.resampling import Tally

if TYPE_CHECKING:
    import pandas

#: Stands in a confusion matrix where one side has no answer.
NO_LABEL = "(none)"
#: The name of the list of mistakes on a report's page.
EXPLORER = "mistakes"
#: A terminal or a notebook shows this many mistakes.
MOST_SHOWN = 50
# A classified text may be a whole review, so a table shows only this many of its characters.
_OPENING_LENGTH = 140

#: Identifies a text by its place and its checksum, without holding the text.
TextKey = tuple[Place, int]


def text_key(place: Place, text: str) -> TextKey:
    return place, zlib.crc32(text.encode(errors="surrogatepass"))


class Answer(NamedTuple):
    """A label of `text[start:end]`, or of the whole text if it has no offsets."""

    label: str
    score: float | None = None  # the model's probability of it, even for a gold answer
    start: int | None = None
    end: int | None = None

    def key(self) -> "Answer":
        """Return the answer without its score, so that answers that say the same are equal."""
        return Answer(self.label, None, self.start, self.end)


def without(answers: Iterable[Answer], others: Iterable[Answer]) -> list[Answer]:
    """Return the answers that are not among `others`, whatever their scores."""
    other_keys = {answer.key() for answer in others}
    return [answer for answer in answers if answer.key() not in other_keys]


class AnsweredText(NamedTuple):
    """A text with all of its gold answers and all of a model's, right or wrong."""

    place: Place
    text: str
    gold: Sequence[Answer]
    predicted: Sequence[Answer]

    def right(self) -> list[Answer]:
        """Return the predicted answers that are gold too."""
        gold_keys = {answer.key() for answer in self.gold}
        return [answer for answer in self.predicted if answer.key() in gold_keys]

    def tally(self) -> Tally:
        return Tally.of(
            right=(answer.label for answer in self.right()),
            predicted=(answer.label for answer in self.predicted),
            gold=(answer.label for answer in self.gold),
        )


def answer_cells(text: str, sides: Sequence[Sequence[Answer]]) -> list[Cell]:
    """Return a table cell for each side, such as the gold answers and the predicted ones.

    Spans are marked in an excerpt. The labels of a whole text are listed, and a further cell then
    holds the text's opening.
    """
    passages = [Passage(text, _span_marks(side)) for side in sides]
    marks = [mark for passage in passages for mark in passage.marks]
    if marks:
        start = min(mark.start for mark in marks)
        end = max(mark.end for mark in marks)
        return [passage.around(start, end) for passage in passages]

    cells: list[Cell] = []
    for side in sides:
        labels = ", ".join(verdict(answer.label, answer.score) for answer in side)
        cells.append(labels or verdict(None, None))
    return [*cells, Passage(text).around(0, _OPENING_LENGTH)]


def _span_marks(answers: Iterable[Answer]) -> list[Mark]:
    return [
        label_mark(start, end, label, score)
        for label, score, start, end in answers
        if start is not None and end is not None
    ]


@dataclass(frozen=True, slots=True)
class LabelMistake:
    """The form in which a report reads any task's mistake. An answer on both sides is right."""

    place: Place
    text: str  # the whole text, even if the mistake is in one span
    kind: str  # such as "wrong label" or "no answer"
    gold: Sequence[Answer]
    predicted: Sequence[Answer]

    @property
    def score(self) -> float | None:
        """The highest probability that the model gave to a wrong answer."""
        scores = (answer.score for answer in without(self.predicted, self.gold))
        return max((score for score in scores if score is not None), default=None)

    @property
    def gold_score(self) -> float | None:
        """The lowest probability that the model gave to a gold answer which it missed."""
        scores = (answer.score for answer in without(self.gold, self.predicted))
        return min((score for score in scores if score is not None), default=None)

    @property
    def wrong(self) -> list[Answer]:
        """The answers that only one side has."""
        return without(self.gold, self.predicted) + without(self.predicted, self.gold)

    def common(self) -> "LabelMistake":
        return self

    def matrix_cells(self) -> Iterator[MatrixCell]:
        """Yield each count that this mistake adds to a confusion matrix.

        A false negative and a false positive with the same offsets are one confusion, such as gold
        PER predicted as ORG. Any other wrong answer is paired with `NO_LABEL`.
        """
        false_negatives = defaultdict(list)
        for answer in without(self.gold, self.predicted):
            false_negatives[answer.start, answer.end].append(answer.label)
        false_positives = defaultdict(list)
        for answer in without(self.predicted, self.gold):
            false_positives[answer.start, answer.end].append(answer.label)

        for offsets in false_negatives | false_positives:
            pairs = zip_longest(
                sorted(false_negatives[offsets]),
                sorted(false_positives[offsets]),
                fillvalue=NO_LABEL,
            )
            for gold_label, predicted_label in pairs:
                yield gold_label, predicted_label, *offsets

    def to_record(self) -> Record:
        return {
            "kind": self.kind,
            "gold": [self._plain(answer) for answer in self.gold],
            "predicted": [self._plain(answer) for answer in self.predicted],
        }

    def cells(self) -> dict[str, Cell]:
        """Return the mistake's row in a table, by column."""
        cells = answer_cells(self.text, [self.gold, self.predicted])
        return dict(zip(["Gold", "Predicted", "Text"], cells, strict=False))

    def _plain(self, answer: Answer) -> str | tuple[str, str]:
        """Return the label of a whole text, or for a span its text and its label."""
        if answer.end is None:
            return answer.label
        return self.text[answer.start : answer.end], answer.label


class Mistake(Protocol):
    """What a report needs of a task's own class of mistakes."""

    @property
    def score(self) -> float | None: ...
    def to_record(self) -> Record: ...
    def common(self) -> LabelMistake:
        """Convert the mistake to the form that is common to all tasks."""


@dataclass(frozen=True, slots=True)
class ClassMistake:
    """A text that got the wrong class, or none."""

    place: Place
    text: str
    gold: str
    predicted: str | None
    score: float | None
    gold_score: float | None = None

    def __setstate__(self, state: list[object]) -> None:
        """An older pickle lacks the last field, which then takes its default."""
        type(self).__init__(self, *state)  # type: ignore[arg-type]

    def common(self) -> LabelMistake:
        gold = [Answer(self.gold, self.gold_score)]
        if self.predicted is None:
            return LabelMistake(self.place, self.text, "no answer", gold, [])
        predicted = [Answer(self.predicted, self.score)]
        return LabelMistake(self.place, self.text, "wrong answer", gold, predicted)

    def to_record(self) -> Record:
        return {"gold": self.gold, "predicted": self.predicted}

    def cells(self) -> dict[str, Cell]:
        return self.common().cells()


MistakeType = TypeVar("MistakeType", bound=Mistake)


class Mistakes(Shown, Sequence[MistakeType]):
    """A model's mistakes, the most confident first. A slice of it is a `Mistakes` too."""

    def __init__(self, mistakes: Iterable[MistakeType]) -> None:
        self._mistakes: list[MistakeType] = sorted(
            mistakes, key=lambda mistake: -(mistake.score or 0.0)
        )

    def __len__(self) -> int:
        return len(self._mistakes)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return Mistakes(self._mistakes[index])
        return self._mistakes[index]

    def filter(
        self, label: str | None = None, kind: str | None = None, words: str = ""
    ) -> "Mistakes[MistakeType]":
        """Keep those that get `label` wrong, are of this `kind`, and have all these `words`."""
        wanted_words = words.casefold().split()

        @cache  # a long document has many mistakes, but its text is searched only once
        def has_words(text: str) -> bool:
            folded = text.casefold()
            return all(word in folded for word in wanted_words)

        def matches(mistake: LabelMistake) -> bool:
            if kind is not None and mistake.kind != kind:
                return False
            if label is not None and all(answer.label != label for answer in mistake.wrong):
                return False
            return has_words(mistake.text)

        return Mistakes(mistake for mistake in self._mistakes if matches(mistake.common()))

    def to_frame(self) -> "pandas.DataFrame":
        """Return a pandas frame with a row for each mistake."""
        import pandas

        rows = []
        for mistake in self._mistakes:
            common = mistake.common()
            origin = {"place": str(common.place), "text": common.text}
            scores = {"score": mistake.score, "gold_score": common.gold_score}
            rows.append(origin | mistake.to_record() | scores)
        return pandas.DataFrame(rows)

    def blocks(self) -> list[Block]:
        if not self._mistakes:
            return ["No mistakes."]
        mistakes = [mistake.common() for mistake in self._mistakes]
        shown_indices = round_robin([mistake.kind for mistake in mistakes])[:MOST_SHOWN]
        shown = [mistakes[index] for index in sorted(shown_indices)]
        places = short_places([mistake.place for mistake in shown])
        rows = [
            {"Place": place, **mistake.cells()}
            for place, mistake in zip(places, shown, strict=True)
        ]
        title = "Mistakes, the most confident first"
        if len(shown) < len(mistakes):
            title = f"The most confident mistakes of each kind ({len(shown)} of {len(mistakes):,})"
        return [Table(title, list(rows[0]), [list(row.values()) for row in rows])]

    def explorer(self, title: str) -> Explorer:
        """Return the block that lists every mistake on a page."""
        mistakes = [mistake.common() for mistake in self._mistakes]
        places = short_places([mistake.place for mistake in mistakes])
        locations = [_location(mistake) for mistake in mistakes]
        positions = {location: number for number, location in enumerate(sorted(locations))}
        entries = [
            Entry(
                place=place,
                position=positions[location],
                text=mistake.text,
                kind=mistake.kind,
                sides=[mistake.gold, mistake.predicted],
                labels=sorted({answer.label for answer in mistake.wrong}),
                cells=list(mistake.matrix_cells()),
                score=mistake.score,
                gold_score=mistake.gold_score,
            )
            for mistake, place, location in zip(mistakes, places, locations, strict=True)
        ]
        note = (
            "A number beside a label, gold or predicted, is the probability that the model gave it."
        )
        if any(answer.end is not None for mistake in mistakes for answer in mistake.wrong):
            note = f"Each row marks only the spans of its own mistake. {note}"
        return Explorer(
            name=EXPLORER,
            title=title,
            note=note if entries else "",
            columns=["Gold", "Predicted"],
            entries=entries,
            summary=self.blocks(),
            source="report.mistakes.to_frame()",
        )


def _location(mistake: LabelMistake) -> tuple[Place, int]:
    """Return the key that sorts mistakes as they stand in the data."""
    return mistake.place, min((answer.start or 0 for answer in mistake.wrong), default=0)


def short_paths(paths: Iterable[str]) -> dict[str, str]:
    """Map each path to itself without the folders that all of them start with.

    A report is often passed on, and those folders would only reveal whose machine made it.
    For example, /home/a/dev/x.txt and /home/a/test/x.txt become dev/x.txt and test/x.txt.
    """
    parts = {path: PurePath(path).parts for path in paths}
    folders = [path_parts[:-1] for path_parts in parts.values()]
    shared = 0
    for names in zip(*folders, strict=False):
        if len(set(names)) > 1:
            break
        shared += 1
    return {path: "/".join(path_parts[shared:]) for path, path_parts in parts.items()}


def short_places(places: Sequence[Place]) -> list[str]:
    """Write each place with its file's path shortened by `short_paths`."""
    files = short_paths({place.file for place in places})
    return [str(place._replace(file=files[place.file])) for place in places]
