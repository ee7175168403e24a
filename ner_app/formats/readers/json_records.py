"""Reads JSON Lines, JSON arrays, and tables wrapped in one object, such as `{"data": [...]}`."""

import json
import re
from collections.abc import Iterator
from functools import lru_cache, partial
from itertools import islice

from ner_app.errors import DataError
from ner_app.formats import limits, names
from ner_app.formats.contract import PARSED, Format, Source, register_format
from ner_app.formats.corpus import Place, listed, quoted
from ner_app.formats.table import SAMPLE_ROWS, Cell, Record, Rows, Table, record_table
from ner_app.formats.text_file import TextFile

_LINES_SUFFIXES = (".jsonl", ".ndjson")
# Typed or pasted JSON may have comment lines and Markdown code fences. Both are skipped.
COMMENT_PREFIXES = ("//", "#", "```")
# This matches a run of such lines. The quantifier `*+` is possessive: it never backtracks.
_COMMENT_LINES = re.compile(r"(?:\s*+(?://|#|```)[^\n]*\n)*+")
# This matches all that may stand between two values: white space, commas and comment lines.
_BETWEEN_VALUES = re.compile(r"[\s,]*+(?:(?://|#|```)[^\n]*+\n[\s,]*+)*+")
# This matches the ways in which JSON records can start: `{"key":`, `{}`, `[{`, `[[`, `[]`,
# `["text",`, `["text"]`, or an opening bracket with nothing after it.
_POSSIBLE_START = re.compile(
    r'\s*(\{\s*("[^"\n]*"\s*:|\}|$)|\[\s*(\{|\[|\]\s*$|"[^\n]*"\s*[,\]]|$))'
)
# This matches starts that prose hardly ever has: `[{"`, `[["`, `{"key": {`, `{"key": [`, or an
# opening bracket alone on its line, above a line that starts with `"`, `{` or `[`.
_UNMISTAKABLE_START = re.compile(
    r'\s*(\[\s*[{\[]\s*"|[\[{]\s*\n\s*["{\[]|\{\s*"[^"\n]*"\s*:\s*[{\[])'
)
_DECODER = json.JSONDecoder(strict=False)  # Typed files hold raw tabs and breaks inside strings.
# A parse error within this many characters of a block's end may only mean that the block ends in
# the middle of a literal such as `false`. More text is then read, and the value is parsed again.
_LONGEST_LITERAL = 16
# An error message quotes at most this many characters of the parser's own message.
_LONGEST_CAUSE = 80


def _recognise(file: TextFile) -> float:
    if not file.labelled and file.suffix in (".json", *_LINES_SUFFIXES):
        return PARSED
    if not _POSSIBLE_START.match(_COMMENT_LINES.sub("", file.head, count=1)):
        return 0
    return PARSED if file.labelled or _is_json_and_not_prose(file) else 0


def _is_json_and_not_prose(file: TextFile) -> bool:
    try:
        first_value = _DECODER.decode(file.filled_lines[0])
    except (ValueError, RecursionError):
        return bool(_UNMISTAKABLE_START.match(file.head))
    return isinstance(first_value, dict) or len(file.filled_lines) == 1


def _read(file: TextFile) -> Table:
    table = _record_table(file)
    wanted_fields = file.options.text_columns or ["text"]
    if not file.labelled and not set(wanted_fields) <= set(table.columns):
        _look_for_late_texts(table, file)
    return table


def _record_table(file: TextFile) -> Table:
    lines = list(filter(_is_data_line, file.filled_lines))
    first_line = lines[0] if lines else ""
    is_one_line = len(lines) == 1
    # Labelled data is held in memory, so the fields of all its records become columns (None). Other
    # input is streamed, so only the first `count` records name the columns.
    count = None if file.labelled else max(1, min(SAMPLE_ROWS, len(lines)))
    if _is_json_lines(file, first_line, is_one_line):
        return from_values(file, "jsonl", _line_values(file), count)

    values: Rows = iter(_ValueStream(file))
    is_array = first_line.lstrip().startswith("[")
    if is_one_line or not is_array:
        # Line numbers may not tell these records apart, so messages count records instead.
        records = (value for _, value in values) if is_array else _unwrapped(file, values)
        file.unit = "record"
        values = enumerate(records, 1)
    return from_values(file, "json", values, count)


def _is_data_line(line: str) -> bool:
    return not line.isspace() and not line.lstrip().startswith(COMMENT_PREFIXES)


def _is_json_lines(file: TextFile, first_line: str, is_only_line: bool) -> bool:
    """Return whether a file's first line is one whole record."""
    try:
        value = _DECODER.decode(first_line)
    except (ValueError, RecursionError):
        return False
    if isinstance(value, list):
        if not is_only_line and _is_tokens_and_tags(value):
            return True
        # A list is one record if it pairs a text with its annotation, as `["Great!", "pos"]` does.
        # But if two strings are the file's only line, they are read as an array of two texts.
        is_pair = len(value) == 2 and isinstance(value[0], str)
        return is_pair and not (is_only_line and isinstance(value[1], str))
    says_lines = file.suffix in _LINES_SUFFIXES or file.options.data_format == "jsonl"
    if not is_only_line or (says_lines and not file.labelled):
        return True
    return not _wrapped_records(value) and not _holds_splits(value)


def _is_tokens_and_tags(value: list[object]) -> bool:
    """Return whether a list is like `[["Ada", "ran"], ["B-PER", "O"]]`."""
    if len(value) != 2:
        return False
    tokens, tags = value
    if not (isinstance(tokens, list) and isinstance(tags, list)):
        return False
    return len(tokens) == len(tags) and all(isinstance(token, str) for token in tokens)


def from_values(source: Source, format: str, values: Rows, count: int | None = None) -> Table:
    """Make a table of numbered JSON values, whose first `count` name its columns."""
    rows = ((number, _as_record(value, source.place(number))) for number, value in values)
    return record_table(source, format, rows, count)


def _as_record(value: object, place: Place) -> Record:
    """Name the fields of a bare text, or of a pair such as a text and its label."""
    if isinstance(value, dict):
        if all(isinstance(key, str) for key in value):
            return value
        return {str(key): cell for key, cell in value.items()}
    if value is None or isinstance(value, str):
        return {"text": value}
    if isinstance(value, list | tuple) and len(value) == 2:
        first, second = value
        if isinstance(first, list | tuple):
            return {"tokens": first, "tags": second}
        if isinstance(second, dict):
            return _as_record({"text": first, **second}, place)
        return {"text": first, "label": second}
    raise DataError(
        f"{place}: {quoted(value)} is not a record. "
        'Write each as an object, such as {"text": "...", "label": "..."}.'
    )


# Streams in which the field that holds the texts is missing from the first records


def _look_for_late_texts(table: Table, file: TextFile) -> None:
    """Add a column for texts whose field first appears after the records that named the columns.

    A file is read a second time to find the field. A pipe cannot be, so there the columns that the
    user asked for are added unseen. If none was asked for, a late field `text` is refused.
    """
    asked_columns = file.options.text_columns
    with file.reread() as second_reading:
        if second_reading:
            _add_late_fields(table, _record_table(second_reading))
        elif asked_columns:
            known_keys = set(map(names.name_key, table.columns))
            for name in asked_columns:
                if names.name_key(name) not in known_keys and not name.isdecimal():
                    table.columns.append(name)
        else:
            table.rewrite(partial(_refuse_late_text, table))


def _add_late_fields(table: Table, reread_table: Table) -> None:
    """Add the text fields that only later records have, each with one cell as its sample."""
    asked_keys = set(map(names.name_key, table.options.text_columns))

    @lru_cache(maxsize=1024)
    def holds_texts(field: str) -> bool:
        return names.name_key(field) in asked_keys if asked_keys else names.TEXT.names(field)

    first_cells: dict[str, Cell] = {}
    for _, record in reread_table.rows:
        for field in record.keys() - table.samples.keys():
            if holds_texts(field) and not first_cells.get(field):
                first_cells[field] = record[field]
    for field in sorted(first_cells):
        table.columns.append(field)
        table.samples[field] = [first_cells[field]]


def _refuse_late_text(table: Table, number: int, record: Record) -> Record:
    if "text" in record:
        raise DataError(
            f"{table.place(number)}: this record has a field 'text', which the first ones lack, "
            "so another was read. Choose the field with --text-column."
        )
    return record


# One object that stands for a whole table


def _unwrapped(file: TextFile, values: Rows) -> Iterator[object]:
    """Yield the records inside a file's only value, or else the values themselves."""
    head = [value for _, value in islice(values, 2)]
    if len(head) == 1:
        (wrapper,) = head
        if _holds_splits(wrapper):
            raise DataError(
                f"{file.name} holds the splits {listed(wrapper)}, which are never merged. "
                "Save each in a file of its own."
            )
        records = _wrapped_records(wrapper)
        if records:
            _note_outer_fields(file, wrapper, records)
            head = records
    yield from head
    yield from (value for _, value in values)


def _holds_splits(value: object) -> bool:
    """Return whether a value holds several splits, as in `{"train": [...], "test": [...]}`."""
    if not isinstance(value, dict) or "train" not in value:
        return False
    return sum(isinstance(part, list) for part in value.values()) > 1


def _note_outer_fields(file: TextFile, wrapper: Record, records: list[Cell]) -> None:
    """Report the wrapper's other fields as lost, if the input is for prediction.

    Only prediction is meant to copy every field to its output.
    """
    outer_fields = [field for field, value in wrapper.items() if value is not records]
    if not file.labelled and 0 < len(outer_fields) < len(wrapper):
        file.note_loss("fields beside the list of records, left out", 1, listed(outer_fields))


def _wrapped_records(value: object) -> list[Cell] | None:
    """Return the records in an object that stands for a table, as pandas and APIs write one."""
    if not isinstance(value, dict) or not value:
        return None
    records = _pandas_records(value)
    if records is not None:
        return records

    text_fields = ("text", "data", "sentence", "sentence_normalized")
    has_text = any(isinstance(value.get(key), str | dict) for key in text_fields)
    if has_text or value.keys() & {"tokens", "words", "pattern"}:
        return None  # This is itself one record.
    lists = [cell for cell in value.values() if isinstance(cell, list) and cell]
    record_lists = [items for items in lists if isinstance(items[0], dict | list)]
    if len(record_lists) == 1 and not _is_part_of_record(record_lists[0][0]):
        return record_lists[0]
    # A table may also be stored by column: {"text": ["a", "b"], "label": [0, 1]}.
    is_list_for_each_column = len(lists) == len(value) and len(set(map(len, lists))) == 1
    if is_list_for_each_column and not record_lists:
        return [dict(zip(value, row, strict=True)) for row in zip(*lists, strict=True)]
    return None


def _pandas_records(value: dict[str, Cell]) -> list[Cell] | None:
    """Return the records of pandas' layouts `split`, `index` and `columns`."""
    # The layout `split` is {"columns": ["text"], "data": [["a"], ["b"]]}.
    column_names = value.get("columns")
    rows = value.get("data")
    if isinstance(column_names, list) and isinstance(rows, list):  # noqa: SIM102
        if all(isinstance(row, list) and len(row) == len(column_names) for row in rows):
            return [dict(zip(map(str, column_names), row, strict=True)) for row in rows]

    cells = list(value.values())
    if not all(isinstance(cell, dict) for cell in cells):
        return None
    # The layout `index` is {"0": {"text": "a"}, "1": {"text": "b"}}.
    if all(map(str.isdecimal, value)):
        return cells
    # The layout `columns` is {"text": {"0": "a", "1": "b"}}.
    row_keys = dict.fromkeys(key for cell in cells for key in cell)
    if not cells[0] or not all(map(str.isdecimal, row_keys)):
        return None
    records = []
    for key in row_keys:
        records.append({column: column_cells.get(key) for column, column_cells in value.items()})
    return records


def _is_part_of_record(item: list[object] | dict[str, object]) -> bool:
    """Return whether an item is a span or a turn of a chat, whose list belongs to one record."""
    if isinstance(item, list):
        # A span as a list is [start, end, label].
        return len(item) > 2 and isinstance(item[0], int)
    is_turn = "role" in item or {"from", "value"} <= item.keys()
    return is_turn or any(key.startswith(("start", "begin")) for key in item)


# Parsing


def _line_values(file: TextFile) -> Rows:
    for number, line in enumerate(file.lines(), 1):
        if not _is_data_line(line):
            continue
        try:
            # A trailing comma is allowed, as on lines that were copied out of an array.
            value = _DECODER.decode(line.rstrip().removesuffix(","))
        except (ValueError, RecursionError) as error:
            raise _invalid_json(file.place(number), error) from None
        _check_depth(value, line, file.place(number))
        yield number, value


class _ValueStream:
    """The items of an array, or values that follow one another, each with its first line.

    The json module parses every value. This class only feeds it a block at a time, which keeps
    the memory small. A streaming library would know no lines, and refuse the NaN of Python's files.
    """

    def __init__(self, file: TextFile) -> None:
        self._name = file.name
        self._blocks = file.blocks()
        self._text = ""  # What has been read. All before `_position` has been parsed.
        self._position = 0
        self._line = 1

    def __iter__(self) -> Rows:
        is_in_array = False
        while self._skip_to_value():
            # The outer array's brackets are stepped over, so that its items are parsed one by one.
            character = self._text[self._position]
            if character == "[" and not is_in_array:
                is_in_array = True
                self._position += 1
            elif character == "]" and is_in_array:
                is_in_array = False
                self._position += 1
            else:
                yield self._line, self._parse_value()
        if is_in_array:
            raise _invalid_json(self._place(), ValueError("the closing ] is missing"))

    def _skip_to_value(self) -> bool:
        """Pass over spaces, commas and comments. Return False at the end of the file."""
        while True:
            gap = _BETWEEN_VALUES.match(self._text, self._position)
            self._advance(gap.end() if gap else self._position)
            is_used_up = self._position == len(self._text)
            if not is_used_up and not self._text.startswith(COMMENT_PREFIXES, self._position):
                return True
            if not self._read_more():
                return False

    def _parse_value(self) -> Cell:
        while True:
            try:
                value, end = _DECODER.raw_decode(self._text, self._position)
            except RecursionError as error:
                raise _invalid_json(self._place(), error) from None
            except ValueError as error:
                error_at = getattr(error, "pos", self._position)
                is_near_end = len(self._text) - error_at < _LONGEST_LITERAL
                may_be_cut = is_near_end or "Unterminated" in str(error)
                if not (may_be_cut and self._read_more()):
                    self._advance(error_at)
                    raise _invalid_json(self._place(), error) from None
            else:
                _check_depth(value, self._text[self._position : end], self._place())
                self._advance(end)
                return value

    def _read_more(self) -> bool:
        """Read more of the file, and return False if it has ended.

        The unparsed text is about doubled each time. A long value is parsed again after each read,
        and doubling keeps the total time linear in its length.
        """
        unparsed = self._text[self._position :]
        if len(unparsed) > limits.RECORD_CHARACTERS:
            raise limits.record_too_long(self._place())
        blocks = []
        added_length = 0
        for block in self._blocks:
            blocks.append(block)
            added_length += len(block)
            if added_length > min(len(unparsed), limits.RECORD_CHARACTERS - len(unparsed)):
                break
        if not added_length:
            return False
        self._text = unparsed + "".join(blocks)
        self._position = 0
        return True

    def _advance(self, position: int) -> None:
        self._line += self._text.count("\n", self._position, position)
        self._position = position

    def _place(self) -> Place:
        return Place(self._name, self._line)


def _check_depth(value: object, source: str, place: Place) -> None:
    """Refuse a value so deep that writing it out again could exhaust Python's stack."""
    # A value cannot be nested deeper than its number of opening brackets.
    if source.count("[") + source.count("{") <= limits.JSON_DEPTH:
        return
    # Walk down breadth first. Any list or object that is left at the end is past the limit.
    containers: list[Cell] = [value] if isinstance(value, dict | list) else []
    for _ in range(limits.JSON_DEPTH):
        inner_containers = []
        for parent in containers:
            children = parent.values() if isinstance(parent, dict) else parent
            inner_containers += [child for child in children if isinstance(child, dict | list)]
        containers = inner_containers
    if containers:
        raise _nested_too_deeply(place)


def _nested_too_deeply(place: Place) -> DataError:
    return DataError(
        f"{place}: this JSON is nested deeper than the limit of {limits.JSON_DEPTH} levels. "
        "Export flatter records."
    )


def _invalid_json(place: Place, error: Exception) -> DataError:
    """Turn an error of the json module into one that gives the place and a remedy."""
    # The json module parses recursively, so it raises RecursionError on very deep nesting.
    if isinstance(error, RecursionError):
        return _nested_too_deeply(place)
    # Some of its messages lead up to a position, as "Unterminated string starting at" does. The
    # position is not shown here, so those last words are removed.
    message = str(getattr(error, "msg", error))
    cause = message.removesuffix(" at").removesuffix(" starting")
    return DataError(
        f"{place}: this is not valid JSON ({cause[:_LONGEST_CAUSE]}). "
        "Mend the record, or fetch the file again if it was cut short."
    )


register_format(Format("json", TextFile, _recognise, _read, aliases=["jsonl"]))
