"""A tagger's examples."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Self

from ner_app.formats.corpus import NOWHERE, Example, Place
from ner_app.text.schemes import OUTSIDE
from ner_app.text.spans import Offsets, Span, Tokenised


@dataclass(slots=True)
class TaggedText(Example):
    """A text and its entities, ordered by start. Only nested data has one inside another."""

    text: str
    spans: list[Span]
    tokens: Offsets | None = None
    document: str | None = None
    place: Place = NOWHERE
    #: The source's own text, where it has one beside its tokens.
    written: str | None = field(default=None, repr=False, compare=False)
    spare_label = OUTSIDE

    @property
    def as_given(self) -> str | Tokenised:
        """For a tagger. Raw text stays raw: tokens cut to fit the spans would give them away."""
        return self.text if self.tokens is None else Tokenised(self.text, self.tokens)

    def labels(self) -> Iterable[str]:
        return [span.label for span in self.spans]

    def relabelled(self, names: Mapping[str, str]) -> Self:
        spans = dict.fromkeys(span._replace(label=names[span.label]) for span in self.spans)
        return replace(self, spans=[span for span in spans if span.label != OUTSIDE])

    def answer(self) -> object:
        return [(self.text[start:end], label) for start, end, label in self.spans]

    def hashed(self) -> object:
        return self.spans, list(self.tokens or ())

    def record(self) -> dict[str, object]:
        text = self.text
        tokens = {} if self.tokens is None else {"tokens": [text[a:b] for a, b in self.tokens]}
        entities = [{**span._asdict(), "text": text[span.start : span.end]} for span in self.spans]
        return {"text": text, **tokens, "entities": entities}
