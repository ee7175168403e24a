"""Redacts input that is to be written in another format, as one record for each text.

The rows are those that `tag` would read. Each row's text and all its other fields are redacted.
"""

import pickle
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import count, groupby, islice, tee
from operator import setitem

from ner_app.formats import names
from ner_app.formats.corpus import Place
from ner_app.formats.inputs import InputRow
from ner_app.formats.table import Cell, Table, as_list, unique_names
from ner_app.redaction import tables, text
from ner_app.redaction.contract import KeptColumns, Section, key_piece
from ner_app.redaction.files import Redaction
from ner_app.redaction.json_values import add_tokens, column_at, free_key, number_piece
from ner_app.redaction.progress import Progress
from ner_app.rules.matchers import Match
from ner_app.tasks.ner.findings import Piece
from ner_app.tasks.ner.redacted import Redacted

WriteResult = Callable[[InputRow, Redacted], object]

# Annotation tools copy parts of the text into these fields.
_FIELDS_QUOTING_TEXT = ("entities", "ents", "spans", "lemmas")
# These fields are taken to quote the text only if they hold objects or lists, not plain labels.
_FIELDS_QUOTING_IF_NESTED = ("predictions", "drafts", "explanation", "tags", "relations")
_FILE_FIELDS = ("file", "source_file")
_MAX_CACHED_KEYS = 10_000
_SPOOL_MEMORY_BYTES = 1 << 23  # A larger spool of rows moves from memory to a temporary file.


def document_as_records(
    sections: Iterable[Section], name: str, write: WriteResult
) -> Iterator[Section]:
    """Turn a document such as a mail into records, one for each piece of its running text."""
    numbers = count(1)

    def write_record(result: Redacted) -> None:
        write(InputRow(result.text, None, {}, Place(name, next(numbers), "text")), result)

    for section in sections:
        records = Section(lambda: b"")  # The records are the output, so no bytes are rendered.
        for piece in section.pieces:
            if piece.is_written and piece.reading in ("prose", "identifier"):
                records.add_for_result(piece, write_record)
            else:
                records.add(piece._replace(is_written=False))
        yield records


@contextmanager
def spooled(
    rows: Iterable[InputRow], progress: Progress
) -> Iterator[Callable[[], Iterator[InputRow]]]:
    """Store rows in a temporary file, and give a function that reads them from the start."""
    with tempfile.SpooledTemporaryFile(_SPOOL_MEMORY_BYTES) as spool:
        row_count = 0
        for row in rows:
            pickle.dump(row._replace(token_rows=None), spool)
            row_count += 1

        def read() -> Iterator[InputRow]:
            spool.seek(0)
            for _ in range(row_count):
                yield pickle.load(spool)

        with progress.reading(spool.tell(), spool.tell):
            yield read


class RecordRedaction:
    """Turns rows into sections. Writing a section hands its rows and their results to `write`."""

    def __init__(self, redaction: Redaction, are_lines: bool) -> None:
        # This is None in a pass that only collects names, which must not be counted in the summary.
        self.write: WriteResult | None = None
        self._redaction = redaction
        self._are_lines = are_lines
        self._column_names: dict[str, str] = {}
        self._redacted_keys: dict[str, str] = {}  # This caches `_new_key`.

    def redact_header(self, table: Table) -> None:
        """Redact a table's column names, which may be its first row of data."""
        # The titles are judged as a table of one row, to learn whether they are a header or data.
        # A blank title is missing from `columns`.
        header = dict(enumerate(table.titles or table.columns))
        columns = next(tables.columns_of([header], KeptColumns()))
        new_names = []
        for index, name in enumerate(table.columns):
            is_header = table.holds_objects or index not in columns or columns[index].is_header
            piece = key_piece(name) if is_header else Piece(name)
            new_names.append(self._redaction.run.with_labels(piece) if piece else name)
        self._column_names = dict(zip(table.columns, unique_names(new_names), strict=True))
        if table.titles:
            for index, (old, new) in enumerate(self._column_names.items()):
                if new != old:
                    table.titles[index] = new
        table.columns = list(self._column_names.values())

    def sections(self, rows: Iterable[InputRow]) -> Iterator[Section]:
        if not self._are_lines:
            yield from map(self._row_section, rows)
            return
        # Lines are read together, so that a detail which wraps onto the next line is found.
        # A folder may hold tables too, whose rows each have their own fields and stand alone.
        for (_, is_plain_text), file_rows in groupby(rows, _file_and_whether_plain):
            if not is_plain_text:
                yield from map(self._row_section, file_rows)
                continue
            unwritten_rows, rows_to_join = tee(file_rows)
            for paragraph in text.paragraphs(f"{row.text}\n" for row in rows_to_join):
                paragraph_rows = list(islice(unwritten_rows, paragraph.count("\n")))
                yield self._lines_section(paragraph, paragraph_rows)

    def _lines_section(self, paragraph: str, rows: list[InputRow]) -> Section:
        # The list is a mutable cell, which the section overwrites with the redacted text.
        results = [Redacted(paragraph, [])]
        fields = dict(rows[0].fields)

        def render() -> bytes:
            start = 0
            for row in rows:
                self._emit(row, results[0].line(start, start + len(row.text)), fields)
                start += len(row.text) + 1
            return b""

        section = Section(render)
        section.add_for_result(Piece(paragraph), partial(setitem, results, 0))
        for name in fields:
            self._add_value(section, fields, name, (name,))
        return section

    def _row_section(self, row: InputRow) -> Section:
        results = [Redacted(row.text, [])]  # This is a mutable cell, as in `_lines_section`.
        fields = dict(row.fields)
        field_spans = {name: (start, end) for name, start, end in row.parts}
        # A field that repeats a span of the text is filled from the redacted text. This maps its
        # name to that span, or to None if it holds the text's tokens.
        copied_spans: dict[str, tuple[int, int] | None] = {}

        def render() -> bytes:
            result = results[0]
            result.tokens = result.moved_tokens(row.tokens)
            for name, span in copied_spans.items():
                if span is None:
                    fields[name] = result.to_record()["tokens"]
                elif result.part(*span) != row.text[slice(*span)]:
                    fields[name] = result.part(*span)
            self._emit(row, result, fields)
            return b""

        section = Section(render)
        section.add_for_result(self._text_piece(row), partial(setitem, results, 0))
        for name, cell in row.fields.items():
            if self._redaction.kept_columns.include(name):
                continue
            if name in field_spans and not isinstance(cell, dict | list):
                copied_spans[name] = field_spans[name]
            elif isinstance(cell, str) and cell == row.text:
                copied_spans[name] = (0, len(row.text))
            elif row.tokens and as_list(cell) == [row.text[start:end] for start, end in row.tokens]:
                copied_spans[name] = None
            elif name not in field_spans and _quotes_text(name, cell, row):
                del fields[name]
                if self.write:
                    self._redaction.summary.left_out["annotation field"] += 1
            else:
                self._add_value(section, fields, name, (name,))
        return section

    def _text_piece(self, row: InputRow) -> Piece | None:
        """Return a row's text, with what the names of its columns say about their parts of it."""
        kept = self._redaction.kept_columns
        columns = [column_at([name], kept) for name, _, _ in row.parts]
        if columns and all(column.is_kept for column in columns):
            return None
        known: list[Match] = []
        for column, (_, start, end) in zip(columns, row.parts, strict=True):
            if piece := column.piece(row.text[start:end]):
                known += [Match(start + m.start, start + m.end, m.label) for m in piece.known]
        return Piece(row.text, known=tuple(known), column=columns[0].name if columns else "")

    def _add_value(
        self, section: Section, container: Cell, key: Cell, path: tuple[str, ...]
    ) -> None:
        """Add `container[key]`, and whatever is nested in it. Containers are replaced by copies."""
        value = container[key]
        column = column_at(path, self._redaction.kept_columns)
        write = partial(setitem, container, key)
        if column.is_kept or value is None or isinstance(value, bool):
            return
        if isinstance(value, dict):
            container[key] = dict(value)
            for inner in value:
                self._add_value(section, container[key], inner, (*path, str(inner)))
            section.afterwards(partial(self._redact_keys, container[key]))
        elif isinstance(value, list | tuple):
            items = container[key] = list(value)
            if names.TOKEN.names(column.name) and all(isinstance(item, str) for item in items):
                tokens = [
                    (item, partial(setitem, items, position)) for position, item in enumerate(items)
                ]
                add_tokens(section, tokens, column)
            else:
                for index in range(len(items)):
                    self._add_value(section, items, index, path)
        elif isinstance(value, bytes):
            write(None)
            if self.write:
                self._redaction.summary.left_out["binary value"] += 1
        elif isinstance(value, int | float):
            section.add(number_piece(str(value), column), write)
        elif len(path) == 1 and key in _FILE_FIELDS:
            # A file's name is a few words with no sentence around them, as a title is.
            section.add(Piece(str(value), reading="title", column=key), write)
        else:
            section.add(column.piece(str(value)), write)

    def _redact_keys(self, record: dict[Cell, Cell]) -> None:
        items = list(record.items())
        record.clear()
        last_numbers: dict[str, int] = {}
        for key, value in items:
            record[free_key(self._new_key(str(key)), record.__contains__, last_numbers)] = value

    def _new_key(self, key: str) -> str:
        if key in self._column_names:
            return self._column_names[key]
        if len(self._redacted_keys) > _MAX_CACHED_KEYS:
            self._redacted_keys.clear()
        if key not in self._redacted_keys:
            piece = key_piece(key)
            self._redacted_keys[key] = self._redaction.run.with_labels(piece) if piece else key
        return self._redacted_keys[key]

    def _emit(self, row: InputRow, result: Redacted, fields: dict[str, Cell]) -> None:
        assert self.write is not None
        new_fields = dict(fields)
        self._redact_keys(new_fields)
        self.write(InputRow(result.text, result.tokens, new_fields, row.place), result)


def _file_and_whether_plain(row: InputRow) -> tuple[str, bool]:
    """Return a row's file, and whether the row is a plain line, made of no fields or tokens."""
    return row.place.file, not row.parts and row.tokens is None


def _quotes_text(name: str, cell: Cell, row: InputRow) -> bool:
    """Tell whether a field holds spans of the text, or a value for each of its tokens.

    Those would no longer fit the text, and may spell a name in parts that nothing can recognise.
    """
    items = [cell] if isinstance(cell, dict) else as_list(cell)
    if not items:
        return False
    name_words = names.name_parts(name)
    last_word = name_words[-1] if name_words else ""
    if (
        names.TOKEN.names(last_word)
        or last_word in _FIELDS_QUOTING_TEXT
        or len(items) == len(row.tokens or ())
    ):
        return True
    is_nested = any(isinstance(item, dict | list) for item in items)
    return is_nested and (names.SPANS.names(last_word) or last_word in _FIELDS_QUOTING_IF_NESTED)
