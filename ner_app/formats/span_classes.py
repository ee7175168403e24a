"""Converts the layouts that only data with a class for each span has into ordinary span records.

The class may be in a field such as `polarity`, as in NewsMTSC, or each span may have its own
row, as in the CSV copies of SemEval's reviews.
"""

from collections.abc import Iterable
from dataclasses import replace

from ner_app.errors import DataError
from ner_app.formats import names
from ner_app.formats.columns import choose_text_column, document_getter
from ner_app.formats.corpus import quoted
from ner_app.formats.labels import spell
from ner_app.formats.spans import UNLABELLED_SPANS, as_mark, not_a_span, offsets_in, span_fields
from ner_app.formats.table import (
    Cell,
    Record,
    Rows,
    Table,
    as_list,
    as_text,
    flattened,
    forget_columns,
    is_blank,
    is_blank_row,
    is_compound,
)
from ner_app.formats.token_rows import items_of

_NEWSMTSC_TEXT = "sentence_normalized"
_NEWSMTSC_CLASSES = {"2": "negative", "4": "neutral", "6": "positive"}


def with_classes_as_labels(table: Table) -> Table:
    """Return a table whose spans have their classes as labels. Any other table is left as it is."""
    for column in table.columns:
        class_field = _class_field(table, column)
        if class_field:
            return _read_class_field(table, column, class_field)
    return _read_span_rows(table) if _has_span_rows(table) else table


# Spans that have their class in another field than `label`


def _class_field(table: Table, column: str) -> str | None:
    """Return the field in which a column's objects have their class, unless that is the label."""
    items = [item for cell in table.sample(column) for item in as_list(cell) or ()]
    fields = tuple(dict.fromkeys(key for item in items if isinstance(item, dict) for key in item))
    span_parts = span_fields(fields)
    if not (span_parts["start"] or span_parts["pair"] or _named(names.SPAN_WORDS, fields)):
        return None
    asked = table.options.label_column
    if asked is not None and asked in fields:
        return asked
    if asked not in (None, column) or "label" in fields:
        return None
    return _named(names.POLARITY, fields)


def _read_class_field(table: Table, column: str, class_field: str) -> Table:
    is_newsmtsc = _NEWSMTSC_TEXT in table.columns
    class_names = _NEWSMTSC_CLASSES if is_newsmtsc and not table.options.labels else {}

    def relabelled(items: list[Cell], number: int) -> Iterable[Record]:
        for item in items:
            if not isinstance(item, dict):
                raise not_a_span(item, table.place(number))
            if is_blank(item.get(class_field)):
                table.note_loss(UNLABELLED_SPANS, number)
                continue
            label = spell(item[class_field], (), table.place(number))
            words = item.get(_named(names.SPAN_WORDS, item))
            yield {"text": words, **item, "label": class_names.get(label, label)}

    def rows() -> Rows:
        for number, record in table.records():
            items = items_of(record.get(column))
            if items is not None:
                record = {**record, column: list(relabelled(items, number))}
            yield number, record

    table.options = replace(table.options, label_column=None)
    converted = flattened(table, "NewsMTSC" if is_newsmtsc else f"spans with {class_field}", rows())
    return converted.prefer(_NEWSMTSC_TEXT if is_newsmtsc else None, column)


# Tables with a row for each span


def _has_span_rows(table: Table) -> bool:
    """Say whether the table has flat rows, with columns for a span's words or for its offsets."""
    if not table.has_header or table.format.startswith("conll"):
        return False
    if not (_words_column(table) or _offset_columns(table)):
        return False
    cells = (cell for column in table.columns for cell in table.sample(column))
    has_lists = any(is_compound(cell) or as_list(cell) for cell in cells)
    # A table with a column such as `word` has a row for each token, and its `entity` is a tag.
    has_tokens = any(names.TOKEN.tier(column) == 0 for column in table.columns)
    return not has_lists and not has_tokens


def _words_column(table: Table) -> str | None:
    return _named(names.SPAN_WORDS, [name for name in table.columns if not names.TEXT.names(name)])


def _offset_columns(table: Table) -> list[str]:
    """Return the columns of the start and of the end or the length, if the table has both."""
    parts = span_fields(tuple(table.columns))
    ends = parts["end"] or parts["length"]
    return [str(parts["start"][0]), str(ends[0])] if parts["start"] and ends else []


def _read_span_rows(table: Table) -> Table:
    """Gather the rows of each text into one record, wherever in the file they stand."""
    words_column = _words_column(table)
    offset_columns = _offset_columns(table)
    others = table.besides(words_column, *offset_columns)
    class_column = table.find(names.SPAN_CLASS, table.options.label_column, others)
    if class_column is None:
        raise table.cannot_tell(names.SPAN_CLASS)
    text_column = choose_text_column(table, [class_column, words_column, *offset_columns])
    document_of = document_getter(table, text_column)
    text_of = table.getter(text_column)
    class_of = table.getter(class_column)
    words_of = table.getter(words_column)
    offset_getters = {name: table.getter(name) for name in offset_columns}

    records: dict[tuple[str, str | None], tuple[int, dict[str, Cell]]] = {}
    for number, row in table.rows:
        if is_blank_row(row):
            continue
        place = table.place(number)
        if is_blank(class_of(row)) or not spell(class_of(row), (), place):
            table.note_loss(UNLABELLED_SPANS, number)
            continue
        cells = {name: cell_of(row) for name, cell_of in offset_getters.items()}
        words = as_text(words_of(row), place).strip()
        # SemEval gives the offsets 0 and 0 to an opinion whose target is not in the text.
        if offsets_in(cells) == (0, 0) or (not words and all(map(is_blank, cells.values()))):
            table.note_loss("rows that point at no words, left out", number)
            continue
        item = {"text": words or None, "label": class_of(row), **cells}
        span = as_mark(item, place) if offset_columns else item
        if span is None:
            raise DataError(
                f"{place}: {quoted(cells, 60)} are no offsets. Write each as a whole number, which "
                "counts characters from 0."
            )

        text = as_text(text_of(row), place)
        document = document_of(row)
        empty_record: dict[str, Cell] = {"text": text, "spans": [], "document_id": document}
        _, record = records.setdefault((text, document), (number, empty_record))
        record["spans"].append(span)

    forget_columns(table)
    return flattened(table, "a row for each span", iter(records.values()))


def _named(role: names.Role, fields: Iterable[object]) -> str | None:
    """Return the field that has the best of a role's names, if any has one of them."""
    fitting = role.best_named(name for name in fields if isinstance(name, str) and role.names(name))
    return fitting[0] if fitting else None
