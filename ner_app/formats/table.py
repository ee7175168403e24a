"""The one shape that every container is opened as: named columns and numbered rows."""

import io
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import chain
from operator import itemgetter
from typing import Any, Self, TypeAlias

from ner_app.errors import DataError
from ner_app.formats.contract import Source
from ner_app.formats.corpus import Place
from ner_app.formats.names import Role, name_key
from ner_app.formats.notes import listed

Cell: TypeAlias = Any  # whatever a file holds: a text, a number, or JSON of any shape
Record = Mapping[str, Cell]
Rows = Iterator[tuple[int, Cell]]
SAMPLE_ROWS = 500


class Table(Source):
    """Rows can be read once. Each is a list with a cell for every column, or a JSON object.

    A format that knows what its fields hold calls them text, label, entities, tokens and tags.
    """

    has_header = True
    holds_objects = False
    sample_size = SAMPLE_ROWS
    titles: list[str] | None = None  # the header as typed, with its empty and repeated names
    header_number = 0
    workbook: io.BufferedIOBase | None = None  # the file, for an output that copies it
    lines: Rows | None = None  # a column file's own, for an output that writes them back
    places: Sequence[Place] = ()  # of each number, where the rows come from several files

    def __init__(
        self, source: Source, format: str, columns: list[str], rows: Rows, unit: str = "line"
    ) -> None:
        super().__init__(source.name, source)
        self.format, self.columns, self.rows, self.unit = format, columns, rows, unit
        self.understood = source.understood
        self.class_names: dict[str, list[str]] = {}  # of ClassLabel columns
        self.written: dict[int, str] = {}  # a sentence's `# text`, by its first row's number

    def place(self, number: int = 1) -> Place:
        return self.places[number] if self.places else Place(self.name, number, self.unit)

    @cached_property
    def samples(self) -> dict[str, list[Cell]]:
        """Each column's first filled cells, from one pass. No row is used up."""
        head, self.rows = peek(self.rows, self.sample_size, self.holds_objects)
        samples: dict[str, list[Cell]] = {name: [] for name in self.columns}
        for _, row in head:
            for name, cell in (
                row.items() if self.holds_objects else zip(samples, row, strict=False)
            ):
                if len(cells := samples.setdefault(name, [])) < SAMPLE_ROWS and not is_blank(cell):
                    cells.append(cell)
        return samples

    def sample(self, column: str) -> list[Cell]:
        return self.samples.get(column, [])

    def rewrite(self, change: Callable[[int, Cell], Cell]) -> None:
        """Pass each row, with its number, through a function."""
        self.rows = ((number, change(number, row)) for number, row in self.rows)
        vars(self).pop("samples", None)

    def prefer(self, text: str | None = None, label: str | None = None) -> Self:
        """Name the columns that a format knows of, where the user has named none."""
        self.options = replace(
            self.options,
            text_column=self.options.text_column or text,
            label_column=self.options.label_column or label,
        )
        return self

    def holds(self, column: str, kind: type) -> bool:
        cells = self.sample(column)
        return bool(cells) and all(isinstance(cell, kind) for cell in cells)

    def besides(self, *columns: str | None) -> list[str]:
        return [name for name in self.columns if name not in columns]

    def getter(self, column: str | None) -> Callable[[Cell], Cell]:
        if column is None:
            return lambda row: None
        if self.holds_objects:
            return lambda row: row.get(column)
        return itemgetter(self.columns.index(column))

    def records(self) -> Iterator[tuple[int, Record]]:
        if self.holds_objects:
            return self.rows
        return ((number, dict(zip(self.columns, row, strict=True))) for number, row in self.rows)

    def candidates(self, role: Role, among: Iterable[str] | None = None) -> list[str]:
        """The columns whose names fit a role best."""
        tiers = {name: role.tier(name) for name in (self.columns if among is None else among)}
        best = min((tier for tier in tiers.values() if tier is not None), default=-1)
        return [name for name, tier in tiers.items() if tier == best]

    def find(self, role: Role, asked: str | None, among: Iterable[str] | None = None) -> str | None:
        """The column that was asked for, or else the only one whose name fits the role."""
        if asked is None:
            found = self.candidates(role, among)
            return found[0] if len(found) == 1 else None
        asked = str(asked)
        if asked in self.columns:
            return asked
        alike = [name for name in self.columns if name_key(name) == name_key(asked)]
        if len(alike) == 1:
            return alike[0]
        if asked.isdecimal() and 1 <= int(asked) <= len(self.columns):
            return self.columns[int(asked) - 1]
        raise DataError(
            f"{self.name} has no column {asked!r}. "
            f"Give {role.option} one of these: {listed(self.columns, 60)}."
        )

    def cannot_tell(self, *roles: Role) -> DataError:
        return DataError(
            f"{self.name}: cannot tell which column holds the "
            f"{' and which the '.join(role.holds for role in roles)}. "
            f"The columns are {listed(self.columns, 60)}. "
            f"Choose with {' and '.join(role.option for role in roles)}."
        )


def record_table(source: Source, format: str, rows: Rows, count: int | None = None) -> Table:
    """A table of objects, whose columns are the fields of the first `count`, or of all."""
    head, rows = peek(rows, count, count_blanks=True)
    columns = list({key: None for _, record in head for key in record})
    table = Table(source, format, columns, rows, source.unit)
    table.holds_objects = True
    table.sample_size = len(head)  # a field may be absent from all but the last
    return table


def flattened(table: Table, tool: str, rows: Rows) -> Table:
    """The plain records that `rows` makes of a tool's or a corpus's own."""
    try:
        return record_table(table, f"{table.format} ({tool})", rows)
    except DataError:
        raise
    except (AttributeError, LookupError, TypeError, ValueError):
        raise DataError(
            f"{table.name} looks like {tool}'s data, but a record lacks its usual fields. "
            "Export it again."
        ) from None


def gathered_table(source: Source, format: str, records: list[tuple[Place, Record]]) -> Table:
    """A table of records from several files, which leave no columns to choose."""
    table = record_table(source, format, enumerate(record for _, record in records))
    table.places = [place for place, _ in records]
    table.options = replace(table.options, text_column=None, label_column=None)
    return table


def peek(
    rows: Rows, count: int | None, count_blanks: bool = False
) -> tuple[list[tuple[int, Cell]], Rows]:
    """The first rows, up to so many filled ones, and all of the rows."""
    head = []
    while count != 0 and (numbered := next(rows, None)):
        head.append(numbered)
        if count and (count_blanks or not is_blank_row(numbered[1])):
            count -= 1
    return head, chain(head, rows)


def numbered_columns(width: int) -> list[str]:
    return [str(number) for number in range(1, width + 1)]


def unique_names(titles: Iterable[str]) -> list[str]:
    """Names for a header that has empty or repeated cells."""
    names: dict[str, None] = {}
    for number, title in enumerate(titles, 1):
        name = title or f"column {number}"
        while name in names:
            name = f"{name} ({number})"
        names[name] = None
    return list(names)


def is_blank(cell: object) -> bool:
    if isinstance(cell, str):
        return not cell or cell.isspace()
    return cell is None or (isinstance(cell, float) and cell != cell)


def is_blank_row(row: Sequence[Cell] | Record) -> bool:
    return all(map(is_blank, row.values() if isinstance(row, Mapping) else row))
