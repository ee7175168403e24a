"""A span classifier's data. It is read as a tagger's is, and each span's label is its class."""

from collections import defaultdict
from dataclasses import dataclass
from typing import TYPE_CHECKING

from ner_app.formats.corpus import Corpus, Notes, Place, listed, quoted
from ner_app.formats.span_classes import with_classes_as_labels
from ner_app.formats.table import Cell, Table
from ner_app.tasks.ner.data import EntityData, TaggedText
from ner_app.text.spans import Span, nest, outermost

if TYPE_CHECKING:
    from ner_app.text.tokenizer import Tokenizer


@dataclass(slots=True)
class LabelledSpans(TaggedText):
    """A text and its spans, each with its class. The spans may overlap in any way."""

    def record(self) -> dict[str, object]:
        record = TaggedText.record(self)
        record["spans"] = record.pop("entities")
        return record


class SpanData(EntityData):
    """Reads and writes texts whose spans have classes."""

    example = LabelledSpans
    label_noun = "spans"

    def plain_table(self, table: Table) -> Table:
        return super().plain_table(with_classes_as_labels(table))

    def examples(self, table: Table) -> list[TaggedText]:
        examples: list[TaggedText] = []
        for tagged in super().examples(table):
            spans = tagged.spans
            if table.format.endswith("(mentions)"):
                spans = _without_parts_of_names(tagged.text, spans)
            examples.append(
                LabelledSpans(tagged.text, spans, tagged.tokens, tagged.document, tagged.place)
            )
        return examples

    def choose_spans(self, text: str, spans: list[Span], place: Place, notes: Notes) -> list[Span]:
        """Keep every span that has one class. They are ordered by start, and the longer first."""
        classes_by_offsets = defaultdict(list)
        for start, end, label in dict.fromkeys(spans):
            classes_by_offsets[start, end].append(label)
        kept = []
        for (start, end), classes in classes_by_offsets.items():
            if len(classes) == 1:
                kept.append(Span(start, end, classes[0]))
            else:
                detail = f"{quoted(text[start:end])} as {listed(classes)}"
                kind = "spans with several classes, left out"
                notes.add(kind, place, detail, "Give each span one class.", is_loss=True)
        return sorted(kept, key=lambda span: (span.start, -span.end))

    def dataset_columns(
        self, corpus: Corpus[TaggedText], columns: dict[str, list[Cell]], scheme: str
    ) -> dict[str, list[str]]:
        """One list of tags cannot hold spans that overlap, so they stay spans."""
        return {}

    def note_faults(
        self, examples: list[TaggedText], tokenizer: "Tokenizer", split: str, notes: Notes
    ) -> str:
        """Note the texts with no span. A span that cuts a token is no fault: it takes the token."""
        for example in examples:
            if not example.spans:
                notes.add("texts with no span, which teach nothing", example.place)
        return ""


def _without_parts_of_names(text: str, spans: list[Span]) -> list[Span]:
    """Drop each mention that was found inside a longer one, if it also stands alone.

    In "Tata Steel gains as Tata falls", the class of "Tata" is not meant for the first word.
    """
    nested, crossing = nest(spans)
    alone = {*outermost(nested), *crossing}
    words_alone = {text[start:end] for start, end, _ in alone}
    return [
        span for span in spans if span in alone or text[span.start : span.end] not in words_alone
    ]
