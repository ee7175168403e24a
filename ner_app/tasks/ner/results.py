"""What a tagger returns: documents with their entities, and tables of mentions and of counts."""

import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, fields
from typing import TYPE_CHECKING

from ner_app.display.passages import Mark, Passage, label_mark, verdict
from ner_app.errors import DataError
from ner_app.runtime.predictor import Record, Result, as_frame
from ner_app.tasks.ner.counting import GROUP_COLUMNS, Tally
from ner_app.text.spans import Offsets, Span

if TYPE_CHECKING:
    import pandas

    from ner_app.tasks.ner.by_language import TaggersByLanguage
    from ner_app.tasks.ner.summary import EntitySummary
    from ner_app.tasks.ner.tagger import Tagger

    AnyTagger = Tagger | TaggersByLanguage

_RECORD_FIELDS = ("start", "end", "label", "text", "score")


@dataclass(slots=True)
class Entity:
    """A name in a text. Its `text` is the document's `text[start:end]`."""

    start: int
    end: int
    label: str
    text: str
    score: float
    source: str = "model"  # or "rule"
    id: str | None = None  # the rule's, if it has one
    model: str | None = None  # the shipped tagger's name, if that was chosen by language
    sentiment: str | None = None  # how the text speaks of it, if that was asked for and judged
    sentiment_score: float | None = None

    def __setstate__(self, state: tuple[None, Record]) -> None:
        """An older pickle lacks the newer fields, which then take their defaults."""
        # The pickled state of a class with slots is a pair, whose second item holds the slots.
        Entity.__init__(self, **state[1])

    def to_record(self, with_source: bool = False, with_sentiment: bool = False) -> Record:
        """Return the entity as a document's record has it."""
        record = {name: getattr(self, name) for name in _RECORD_FIELDS}
        if with_source:
            record["source"] = self.source
        if self.id is not None:
            record["id"] = self.id
        if self.model is not None:
            record["model"] = self.model
        if with_sentiment or self.sentiment is not None:
            record["sentiment"] = self.sentiment
            record["sentiment_score"] = self.sentiment_score
        return record


def span_of(entity: Entity) -> Span:
    return Span(entity.start, entity.end, entity.label)


class _TaggerResult(Result):
    """A result that remembers its tagger. That is not a dataclass field, so pickles omit it."""

    __slots__ = ("_tagger",)

    @property
    def tagged_by(self) -> "AnyTagger | None":
        return getattr(self, "_tagger", None)

    @tagged_by.setter
    def tagged_by(self, tagger: "AnyTagger") -> None:
        self._tagger = tagger


@dataclass(slots=True)
class Document(_TaggerResult):
    """A text and its entities, ordered by start."""

    text: str
    entities: list[Entity]
    tokens: Offsets | None = None  # only when the source was tokenised
    warnings: list[str] = field(default_factory=list)
    has_rules: bool = field(default=False, repr=False, compare=False)
    is_by_language: bool = field(default=False, repr=False, compare=False)
    #: These are the labels of the model that judged its entities' sentiment, if one did.
    sentiments: tuple[str, ...] = field(default=(), repr=False, compare=False)

    def __getstate__(self) -> tuple[None, Record]:
        names = [data_field.name for data_field in fields(self)]
        return None, {name: getattr(self, name) for name in names}

    def redacted(
        self,
        types: str | Iterable[str] | None = None,
        style: str = "label",
        key: str | bytes | None = None,
    ) -> str:
        """Return the text without its personal details, as `Tagger.redactor` gives it."""
        from ner_app.tasks.ner.redactor import Redactor

        tagger = self.tagged_by
        labels = [entity.label for entity in self.entities]
        if tagger is not None:
            labels = [*tagger.labels, *labels]
        elif types is not None:
            # A copy has lost its tagger, so any type may be a label that the tagger had.
            types = types.split(",") if isinstance(types, str) else list(types)
            labels += [name.strip() for name in types]
        return Redactor(tagger, labels, types, style, key).redact_document(self).text

    def to_record(self) -> Record:
        """Return the record that `tag --format jsonl` writes."""
        record: Record = {"text": self.text}
        if self.tokens is not None:
            record["tokens"] = [self.text[start:end] for start, end in self.tokens]
        record["entities"] = [
            entity.to_record(self.has_rules, bool(self.sentiments)) for entity in self.entities
        ]
        return self._with_warnings(record)

    @property
    def optional_fields(self) -> list[str]:
        """The fields that its entities have because of how it was tagged."""
        names = []
        if self.has_rules:
            names += ["source", "id"]
        if self.is_by_language:
            names.append("model")
        if self.sentiments:
            names += ["sentiment", "sentiment_score"]
        return names

    def to_frame(self) -> "pandas.DataFrame":
        """Return a pandas frame with a row for each entity."""
        columns = [*_RECORD_FIELDS, *self.optional_fields]
        return as_frame(self.to_record()["entities"], columns)

    def passage(self) -> Passage:
        return Passage(self.text, [_mark(entity) for entity in self.entities])


def _mark(entity: Entity) -> Mark:
    """Return how an entity is drawn. A rule's match shows "rule" in place of a score."""
    mark = label_mark(entity.start, entity.end, entity.label, entity.score)
    if entity.source == "rule":
        mark = mark._replace(note=f"{entity.label} rule")
    if entity.sentiment is not None:
        mark = mark._replace(
            note=f"{mark.note}, {verdict(entity.sentiment, entity.sentiment_score)}"
        )
    return mark


def mention_columns(optional_fields: Iterable[str]) -> list[str]:
    """Return the columns of a table of mentions."""
    return ["entity", "label", "start", "end", "score", *optional_fields]


def mention_rows(document: Document) -> Iterator[Record]:
    """Yield a row for each of a document's entities."""
    optional_fields = document.optional_fields
    for entity in document.entities:
        row: Record = {
            "entity": entity.text,
            "label": entity.label,
            "start": entity.start,
            "end": entity.end,
            "score": entity.score,
        }
        for name in optional_fields:
            row[name] = getattr(entity, name)
        yield row


def pandas_index(values: object) -> "pandas.Index | None":
    """Return the index of a pandas Series, or None for anything else."""
    # There can be no Series unless pandas has been imported, and importing it is slow.
    pandas = sys.modules.get("pandas")
    return values.index if pandas and isinstance(values, pandas.Series) else None


class Documents(Iterator[Document]):
    """A stream of documents, which can be read once.

    `index` has a label for each document, if the texts came from a pandas Series.
    """

    def __init__(self, documents: Iterable[Document], index: "pandas.Index | None" = None) -> None:
        self._documents = iter(documents)
        self._index = index
        self._read_count = 0

    def __next__(self) -> Document:
        document = next(self._documents)
        self._read_count += 1
        return document

    @property
    def index(self) -> "pandas.Index | None":
        """The labels of the documents that are still to be read, if they have labels."""
        return None if self._index is None else self._index[self._read_count :]

    def to_frame(self, *, counts: bool = False, group: bool = False) -> "pandas.DataFrame":
        """Return a row for each entity, or with `counts` for each distinct one."""
        return to_frame(self, counts=counts, group=group)

    def summary(self, *, group: bool = False) -> "EntitySummary":
        """Return the commonest names by type, which draw themselves in a notebook."""
        return summarise(self, group=group)


def to_frame(
    documents: Iterable[Document], *, counts: bool = False, group: bool = False
) -> "pandas.DataFrame":
    """Return a row for each entity, or with `counts` for each distinct one.

    The column `row` says which text an entity is in, counting from 0. If the texts or the
    documents are a pandas Series, it holds their labels instead, and so does the frame's index.
    `group` joins the variants of one name.
    """
    tally = Tally(group)
    if counts:
        for document in _checked(documents, "to_frame"):
            tally.add(document)
        return as_frame(tally.rows(), tally.columns())

    index = _index_of(documents)
    optional_fields: dict[str, None] = {}  # This dict serves as a set that keeps its order.
    rows = []
    keys = []
    for position, document in enumerate(_checked(documents, "to_frame")):
        optional_fields.update(dict.fromkeys(document.optional_fields))
        rows += [{"row": position, **mention} for mention in mention_rows(document)]
        if group:
            keys += tally.add(document)
    columns = ["row", *mention_columns(optional_fields)]
    if group:
        columns += GROUP_COLUMNS
        entities = tally.by_key()
        for row, key in zip(rows, keys, strict=True):
            row.update(entities[key].group_cells())

    frame = as_frame(rows, columns)
    if index is not None:
        labels = index.take([row["row"] for row in rows])
        frame["row"] = labels.to_flat_index()
        # pandas refuses to join on a name that both a column and the index have.
        frame.index = labels.rename(None) if labels.name in frame.columns else labels
    return frame


def summarise(documents: Iterable[Document], *, group: bool = False) -> "EntitySummary":
    """Sum up tagged documents as `tag --counts --output summary.html` does.

    The result draws itself in a notebook, and has `to_frame()` and `save(path)`. `group` joins the
    variants of one name.
    """
    from ner_app.tasks.ner.summary import EntitySummary

    index = _index_of(documents)
    summary = EntitySummary(group)
    for position, document in enumerate(_checked(documents, "summarise")):
        summary.add(document, f"row {position if index is None else index[position]}")
    return summary


def _index_of(documents: Iterable[Document]) -> "pandas.Index | None":
    return documents.index if isinstance(documents, Documents) else pandas_index(documents)


def _checked(documents: Iterable[Document], function: str) -> Iterator[Document]:
    for document in documents:
        if not isinstance(document, Document):
            raise DataError(
                f"`{function}` takes documents, not a {type(document).__name__}: "
                "use tagger.pipe(texts)."
            )
        yield document
