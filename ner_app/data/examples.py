"""What every reader gives: one example type a task."""

from dataclasses import dataclass, field
from typing import Generic, NamedTuple, TypeVar

from ner_app.text.spans import Offsets, Span, Tokenised


class Place(NamedTuple):
    """Where an example came from."""

    file: str
    line: int
    unit: str = "line"  # "row" or "record" where the source has no lines to count

    def __str__(self) -> str:
        if self.unit == "line":
            return f"{self.file}:{self.line}"
        return f"{self.file}, {self.unit} {self.line}"


_NOWHERE = Place("<data>", 0)


class Finding(NamedTuple):
    """One kind of fault in the data, with its first few places."""

    kind: str
    total: int
    cases: list[tuple[Place, str]]  # each place with what stands there
    remedy: str = ""

    def __str__(self) -> str:
        place, detail = self.cases[0]
        where = f"{self.total:,}, the first at {place}" if self.total > 1 else f"1, at {place}"
        found = f"{self.kind}: {where} ({detail})." if detail else f"{self.kind}: {where}."
        return f"{found} {self.remedy}".rstrip()


@dataclass(slots=True)
class TaggedText:
    """A text and its entities, which are ordered by start and never overlap."""

    text: str
    spans: list[Span]
    tokens: Offsets | None = None  # only when the source was tokenised
    document: str | None = None  # shared by the sentences of one document, where that is known
    place: Place = _NOWHERE

    @property
    def as_given(self) -> str | Tokenised:
        """For a tagger. Raw text stays raw: tokens cut to fit the spans would give them away."""
        return self.text if self.tokens is None else Tokenised(self.text, self.tokens)


@dataclass(slots=True)
class LabelledText:
    """A text and its class."""

    text: str
    label: str
    document: str | None = None
    place: Place = _NOWHERE


@dataclass(slots=True)
class Line:
    """A line of running text, which may be empty."""

    text: str
    place: Place = _NOWHERE


@dataclass(slots=True)
class TextPair:
    """A text, and the text to be written for it."""

    text: str
    target: str
    document: str | None = None
    place: Place = _NOWHERE


Example = TypeVar("Example", TaggedText, LabelledText, Line, TextPair)


@dataclass
class Corpus(Generic[Example]):
    examples: list[Example]
    name: str
    understood: dict[str, str] = field(default_factory=dict)  # format, encoding, columns, scheme
    findings: list[Finding] = field(default_factory=list)  # what reading left out or changed
