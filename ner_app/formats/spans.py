"""Reads character spans from a table, under the many names that tools give to their fields."""

import re
from bisect import bisect_left
from collections.abc import Iterable, Sequence
from functools import lru_cache

from ner_app.errors import DataError
from ner_app.formats import names
from ner_app.formats.columns import choose_text_column, document_getter
from ner_app.formats.contract import Source
from ner_app.formats.corpus import Notes, Place, quoted
from ner_app.formats.labels import spell
from ner_app.formats.offsets import Mark, Marked, in_code_points, shows, with_exclusive_ends
from ner_app.formats.table import (
    Cell,
    Record,
    Rows,
    Table,
    as_text,
    is_blank,
    is_blank_row,
    is_compound,
    record_table,
)
from ner_app.formats.token_rows import items_of, join_cells, locate_tokens
from ner_app.text.spans import Span

UNLABELLED_SPANS = "spans with no label, left out"

# An offset is a whole number, which a spreadsheet or pandas may have written as 5.0.
_OFFSET = re.compile(r"-?\d{1,12}(\.0)?", re.ASCII)
# These may surround "start" or "end" in a field's name, as in `char_start` or `endOffset`.
_NAME_PREFIX = "(char|character|offset|span|entity|token)?"
_NAME_SUFFIX = "(offset|char|idx|index|ix|pos|position|token|node)?"
# For each part of a span, these are patterns for its field's name. An earlier pattern wins.
_FIELD_PATTERNS = {
    "start": ["start", f"{_NAME_PREFIX}(start|begin){_NAME_SUFFIX}", "offset|from"],
    "end": ["end", f"{_NAME_PREFIX}(end|stop){_NAME_SUFFIX}", "to"],
    "length": ["length|len"],
    "pair": ["(char)?(span|offsets?|range)|pos|position|indices|location"],
    "label": [
        "label",
        "labels",
        "type",
        "entitygroup",
        "(entity|ent|ner|label)(type|label|name)",
        "entity",
        "tag",
        "category|class|kind",
        "name",
    ],
    "surface": ["text|mention|surface|(entity|span|mention)(value|text)"],
    # These fields may hold the entity's text, or a standard form of its name.
    "name": ["entity|name|value|word|span|entityname"],
}


@lru_cache(maxsize=256)
def span_fields(keys: tuple[object, ...]) -> dict[str, list[object]]:
    """Return the keys that may hold each part of a span, the likeliest first."""
    fields: dict[str, list[object]] = {}
    for part, patterns in _FIELD_PATTERNS.items():
        fields[part] = []
        for pattern in patterns:
            fields[part] += [key for key in keys if re.fullmatch(pattern, names.name_key(str(key)))]
    return fields


def is_span(item: Cell) -> bool:
    """Return whether an item is meant as a span, though it may be a faulty one."""
    if isinstance(item, dict):
        fields = span_fields(tuple(item))
        return bool(fields["label"] and (fields["start"] or fields["pair"]))
    return is_compound(item) and len(item) >= 3


def as_mark(item: Cell, place: Place) -> Mark | None:
    """Read `[0, 5, "PER"]`, `["PER", 0, 5]` or an object with usual names, or else return None."""
    if isinstance(item, Mark):
        return item
    if isinstance(item, dict):
        return _object_as_mark(item, place)
    if not isinstance(item, list | tuple) or len(item) < 3:
        return None
    if _is_offset(item[0]):
        start, end, label = item[:3]
    else:
        label, start, end = item[:3]
    if is_blank(_unwrapped(label)) or not _is_offset(start) or not _is_offset(end):
        return None
    return Mark(_as_offset(start), _as_offset(end), _unwrapped(label), None, place)


def _object_as_mark(item: dict[Cell, Cell], place: Place) -> Mark | None:
    fields = span_fields(tuple(item))
    offsets = offsets_in(item)
    label_key = _first_filled(item, fields["label"])
    label = _unwrapped(item.get(label_key))
    if offsets is None or is_blank(label):
        return None

    surface = item.get(_first_filled(item, fields["surface"]))
    is_verbatim = surface is not None
    if not is_verbatim:
        others = [item[key] for key in fields["name"] if key != label_key]
        surface = next((name for name in others if isinstance(name, str)), None)
    surface = _unwrapped(surface)
    surface = as_text(surface, place) if isinstance(surface, str) else None
    return Mark(*offsets, label, surface, place, is_verbatim)


def offsets_in(item: Record) -> tuple[int, int] | None:
    """Return an object's start and end: from two fields, from a pair, or from a length."""
    fields = span_fields(tuple(item))
    start = item.get(_first_filled(item, fields["start"]))
    end = item.get(_first_filled(item, fields["end"]))
    if not (_is_offset(start) and _is_offset(end)):
        for key in fields["pair"]:
            pair = _unwrapped(item[str(key)])
            if isinstance(pair, list | tuple) and len(pair) == 2:
                start, end = pair
                break
    if not _is_offset(start):
        return None
    if _is_offset(end):
        return _as_offset(start), _as_offset(end)
    length = item.get(_first_filled(item, fields["length"]))
    if end is None and _is_offset(length):
        return _as_offset(start), _as_offset(start) + _as_offset(length)
    return None


def _first_filled(item: Record, keys: list[Cell]) -> Cell:
    """Return the first of the keys whose value is not None."""
    return next((key for key in keys if item[key] is not None), None)


def _is_offset(value: object) -> bool:
    return bool(_OFFSET.fullmatch(str(value)))


def _as_offset(value: object) -> int:
    return int(float(str(value)))


def _unwrapped(value: Cell) -> Cell:
    """Return the item of a one-item list, such as ["PER"], and any other value as it is."""
    return value[0] if isinstance(value, list) and len(value) == 1 else value


def tokenised_record(
    source: Source, number: int, cells: list[Cell], marks: Iterable[Mark]
) -> Record:
    """Make a record from token cells, converting the marks from token to character offsets."""
    (text, offsets), kept_indices = join_cells(cells, source, [number] * len(cells))
    entities = []
    for mark in marks:
        first = mark.start
        last = mark.end  # This is exclusive.
        if not 0 <= first < last <= len(cells):
            raise DataError(
                f"{mark.place}: the span {first} to {last} does not fit a sentence of "
                f"{len(cells)} tokens. Mend the record."
            )
        if kept_indices is not None:
            # Blank tokens were dropped, so count only the kept tokens before each index.
            first = bisect_left(kept_indices, first)
            last = bisect_left(kept_indices, last)
        if first < last:
            span_start, _ = offsets[first]
            _, span_end = offsets[last - 1]
            entities.append(mark._replace(start=span_start, end=span_end))
        else:
            entities.append(mark._replace(start=0, end=0))  # All of its tokens were blank.
    tokens = [text[start:end] for start, end in offsets]
    return {"text": text, "tokens": tokens, "entities": entities}


def marked_table(source: Source, format: str, rows: Rows) -> Table:
    """Make a table of records that each have a `text`, and marks as their `entities`."""
    if source.labelled:
        return record_table(source, format, rows)

    # Input for prediction is streamed, and its fields are written out again as JSON.
    def with_plain_spans(_: int, record: Record) -> Record:
        spans = [
            {"start": mark.start, "end": mark.end, "label": mark.label}
            for mark in record["entities"]
        ]
        return {**record, "entities": spans}

    table = record_table(source, format, rows, count=1)
    table.rewrite(with_plain_spans)
    return table


def marked_records(table: Table, span_column: str) -> list[Marked]:
    """Read each row's text and marks, with offsets in code points and exclusive ends."""
    text_column = choose_text_column(table, besides=[span_column])
    table.understood["columns"] = f"text in {text_column!r}, spans in {span_column!r}"
    text_of = table.getter(text_column)
    spans_of = table.getter(span_column)
    tokens_of = table.getter("tokens" if "tokens" in table.columns else None)
    document_of = document_getter(table, text_column)
    label_names = table.options.label_names() or table.class_names.get(span_column, [])

    records = []
    for number, row in table.rows:
        if is_blank_row(row):
            continue
        place = table.place(number)
        text = as_text(text_of(row), place)
        cell = spans_of(row)
        items = [] if is_blank(cell) else items_of(cell)
        if items is None:
            raise not_a_span(cell, place)
        if is_blank(cell) and text:
            table.note(f"rows with no {span_column!r}, read as having no entities", number)
        marks = [_labelled_mark(item, label_names, place) for item in items]
        tokens = locate_tokens(text, tokens_of(row))
        records.append(Marked(text, marks, place, document_of(row), tokens))
    return in_code_points(with_exclusive_ends(records, table), table.notes)


def _labelled_mark(item: Cell, label_names: Sequence[str], place: Place) -> Mark:
    mark = as_mark(item, place)
    label = spell(mark.label, label_names, mark.place) if mark else ""
    if mark is None or not label:
        raise not_a_span(item, place)
    return mark._replace(label=label)


def not_a_span(item: Cell, place: Place) -> DataError:
    return DataError(
        f"{place}: {quoted(item, 80)} is not a span. Give a list of spans, each as "
        '[0, 5, "PER"] or {"start": 0, "end": 5, "label": "PER"}.'
    )


def checked_spans(record: Marked, notes: Notes) -> list[Span]:
    """Check a record's marks against its text, and return them without spaces at their edges."""
    text = record.text
    remedy = "Offsets count characters from 0, and the end is the first one after the entity."
    spans = []
    for start, end, label, surface, place, is_verbatim in record.marks:
        if not 0 <= start <= end <= len(text):
            raise DataError(
                f"{place}: the span {start} to {end} does not fit a text of {len(text)} "
                f"characters. {remedy}"
            )
        piece = text[start:end]
        if not shows(piece, surface):
            mismatch = (
                f"the span {start} to {end} is {quoted(piece)}, but the file says {quoted(surface)}"
            )
            if is_verbatim:
                raise DataError(f"{place}: {mismatch}. {remedy}")
            notes.add("spans that differ from their entity's name, kept", place, mismatch)
        if piece.strip():
            start += len(piece) - len(piece.lstrip())
            spans.append(Span(start, start + len(piece.strip()), label))
        else:
            notes.add("empty spans, left out", place, is_loss=True)
    return spans


def label_studio_spans(text: str, spans: Iterable[Span]) -> list[Record]:
    """Write spans as the results of Label Studio's template for named entities."""
    results: list[Record] = []
    for start, end, label in spans:
        value = {"start": start, "end": end, "text": text[start:end], "labels": [label]}
        results.append({"from_name": "label", "to_name": "text", "type": "labels", "value": value})
    return results
