"""Excel workbooks: every sheet, comment, formula and name in them.

Styles, number formats, formulas, lists and charts stay as they are. Each text moves from the table
of shared strings into its own cell, since the same word may be a name in only one of its columns.
"""

import re
from collections.abc import Iterator
from copy import deepcopy
from decimal import Decimal, InvalidOperation
from functools import partial
from operator import setitem

from ner_app.errors import DataError
from ner_app.redaction import tables
from ner_app.redaction.contract import Column, Format, Section, Source, TextRun, Write, key_piece
from ner_app.redaction.json_values import free_key, number_piece
from ner_app.redaction.markup import Element, attribute_writer, remove, text_writer
from ner_app.redaction.office import (
    Package,
    Part,
    damaged,
    elements,
    open_archive,
    paragraph_runs,
    text_run,
)
from ner_app.tasks.ner.findings import Piece

_ROLES = (
    "worksheet chartsheet sharedStrings table drawing chart vmlDrawing chartStyle chartColorStyle"
)
_FORMULA_TAGS = (
    "f formula formula1 formula2 definedName calculatedColumnFormula totalsRowFormula FmlaLink "
    "FmlaRange"
).split()
_HEADER_TAGS = "oddHeader oddFooter evenHeader evenFooter firstHeader firstFooter".split()
# This matches the parts of a formula that may hold a detail: a "text", a 'quoted sheet'!, a table's
# [column], an unquoted name, and a number of seven digits or more.
_FORMULA_TOKEN = re.compile(
    r"""(?P<text>"(?:[^"]|"")*+")|'(?P<quoted>(?:[^']|'')*+)'(?=!)|\[@?(?P<column>(?:[^\[\]']|'.)*+)\]"""
    r"|(?P<name>[^\W\d][\w.]*+)|(?P<number>(?<![\w.$:])\d{7,}+(?![.:\w]))"
)
# This matches a reference such as A1 or $B$2, or the bracket of one such as Table[Column].
_CELL_REFERENCE = re.compile(r"(?<![\w.])\$?[A-Z]{1,3}\$?\d+(?![\w(])|\[")
# This matches a reference to another file, such as [1]Sheet1!.
_OTHER_WORKBOOK = re.compile(r"\[\d+\][^\[\]]{0,40}!")
# This matches the codes in a page header: &"font", a colour &KFF0000, a size &12, and others like
# &C.
_HEADER_CODE = re.compile(r'(&"[^"]*"|&K[\dA-Fa-f+-]{6}|&\d+|&.)')
_MAX_SHEET_NAME_LENGTH = 31  # This is Excel's limit.
_NUMBER_SUFFIX_LENGTH = 4  # A duplicate name needs room for a suffix such as " 123".


class _Names:
    """The new names of sheets, ranges, tables or columns, which formulas must follow."""

    def __init__(self, old_names: list[str]) -> None:
        self.new: dict[str, str] = {}  # The keys are the old names, in lower case.
        self.old = {name.lower() for name in old_names}
        self._taken = set(self.old)
        self._last_numbers: dict[str, int] = {}

    def rename(self, old: str, new: str, joiner: str = " ") -> str:
        """Record a new name. It is numbered if another has it already."""

        def is_taken(name: str) -> bool:
            return name.replace(" ", joiner).lower() in self._taken

        if old.lower() not in self.new:
            new = free_key(new, is_taken, self._last_numbers).replace(" ", joiner)
            self._taken.add(new.lower())
            self.new[old.lower()] = new
        return self.new[old.lower()]


class _Workbook:
    """Adds all that a workbook holds to one section.

    In a sheet's XML, `c` is a cell, and its attribute `r` is its reference, such as B7. A cell
    holds a formula `f`, a value `v`, or an inline string `is` whose text is in `t` elements. Its
    attribute `t` is its type: `n` for a number, `s` for an index into the shared strings (`si`),
    `b` for a boolean, `e` for an error, and `str` for the text that a formula gives.
    """

    def __init__(self, source: Source) -> None:
        roles = _ROLES.split()
        # The metadata of cells also points into rich values, which are left out.
        self._has_rich_values = any("richData/" in name for name in open_archive(source).namelist())
        if not self._has_rich_values:
            roles.append("sheetMetadata")
        self._source = source
        self._package = Package(source, roles)
        self.section: Section = self._package.section
        self._package.remove_hidden_data()

        self._shared_strings: list[Element] = []
        for part in self._package.with_role("sharedStrings"):
            self._shared_strings = elements(part.root, "si")
            part.root.clear()
        self._header_cells: list[tuple[Element, str]] = []

        self._add_names()
        for sheet in self._package.with_role("worksheet"):
            self._add_sheet(sheet)
        self.section.afterwards(self._name_header_cells)
        for part in self._package.parts.values():
            self._add_other_text(part)
        self._package.add_the_rest(claimed=("t", "v", "formatCode", *_FORMULA_TAGS, *_HEADER_TAGS))

    def _add_names(self) -> None:
        book = self._package.with_role("officeDocument")[0].root
        sheets = elements(book, "sheet")
        ranges = []
        for defined in elements(book, "definedName"):
            if _OTHER_WORKBOOK.search(defined.text or ""):
                remove(defined)
            # Names that start with _xlnm. are Excel's own, such as that of the print area.
            elif not defined.get("name", "").startswith("_xlnm."):
                ranges.append(defined)
        table_roots = [part.root for part in self._package.with_role("table")]
        columns = []
        for table in table_roots:
            columns += elements(table, "tableColumn")
            for element in table.iter():  # The table's link to its query is left out.
                for name in ("tableType", "connectionId", "queryTableFieldId", "uniqueName"):
                    element.attrib.pop(name, None)

        self._sheet_names = _Names([sheet.get("name", "") for sheet in sheets])
        self._range_names = _Names([each.get("name", "") for each in (*ranges, *table_roots)])
        self._column_names = _Names([column.get("name", "") for column in columns])
        for sheet in sheets:
            self.section.add(key_piece(sheet.get("name", "")), partial(self._rename_sheet, sheet))
        for element in (*ranges, *table_roots):
            for key in ("name", "displayName"):
                if name := element.get(key):
                    self.section.add(key_piece(name), partial(self._rename_range, element, key))
        for column in columns:
            piece = key_piece(column.get("name", ""))
            self.section.add(piece, partial(self._rename_column, column))

    def _rename_sheet(self, sheet: Element, name: str) -> None:
        # Excel forbids these characters in a sheet's name.
        name = re.sub(r"[\[\]\\/?:]", "", name).replace("*", "x")
        name = name[: _MAX_SHEET_NAME_LENGTH - _NUMBER_SUFFIX_LENGTH]
        sheet.set("name", self._sheet_names.rename(sheet.get("name"), name.strip("' ")))

    def _rename_range(self, element: Element, key: str, name: str) -> None:
        name = "_" + re.sub(r"[^\w.]", "", name)
        element.set(key, self._range_names.rename(element.get(key), name, joiner="_"))

    def _rename_column(self, column: Element, name: str) -> None:
        column.set("name", self._column_names.rename(column.get("name"), name))

    def _add_sheet(self, sheet: Part) -> None:
        rows: list[dict[int, Element]] = []
        previous_number = 0
        for row in sheet.root.iterfind("{*}sheetData/{*}row"):
            number = int(row.get("r") or previous_number + 1)
            # Empty rows are not stored. One empty row stands for any gap between rows.
            if number > previous_number + 1:
                rows.append({})
            previous_number = number
            rows.append(self._cells_of(row))

        texts = []
        for cells in rows:
            texts.append({index: _cell_text(cell) for index, cell in cells.items()})
        all_columns = tables.columns_of(texts, self._source.kept_columns)
        for cells, row_texts, columns in zip(rows, texts, all_columns, strict=True):
            for index, column in columns.items():
                self._add_cell(cells[index], row_texts[index], column)
        _drop_formulas_of_other_workbooks(sheet.root)

    def _cells_of(self, row: Element) -> dict[int, Element]:
        """Return a row's cells by the index of their column, each with its own text."""
        cells = {}
        index = -1
        for cell in row.iterfind("{*}c"):
            index = max(index + 1, _column_index(cell.get("r", "")))
            cells[index] = cell
            # These two attributes point into the cells' metadata, which is left out.
            if self._has_rich_values:
                cell.attrib.pop("cm", None)
                cell.attrib.pop("vm", None)
            value = cell.find("{*}v")
            if cell.get("t") == "s" and value is not None:
                string = deepcopy(self._shared_strings[int(value.text or "")])
                string.tag = _sibling_tag(cell, "is")
                cell.replace(value, string)
                cell.set("t", "inlineStr")
        return cells

    def _add_cell(self, cell: Element, text: str, column: Column) -> None:
        cell_type = cell.get("t", "n")
        if cell.find("{*}is") is not None:
            self.section.add_runs([text_run(t) for t in elements(cell, "t")], column.piece)
            if text.lower() in self._column_names.old:
                self._header_cells.append((cell, text))
        elif cell_type == "n":
            self.section.add(number_piece(text, column), partial(self._set_value, cell))
        elif cell_type not in ("b", "e"):
            self.section.add(column.piece(text), partial(self._set_value, cell))

    def _set_value(self, cell: Element, text: str) -> None:
        """Put a text in place of a number or of a formula's result."""
        formula = cell.find("{*}f")
        # A formula that refers to no cell, such as DATE(1984,3,2), is the detail itself.
        if formula is not None and (formula.get("t") or _CELL_REFERENCE.search(formula.text or "")):
            cell.set("t", "str")
            text_writer(cell.find("{*}v"))(text)
        else:
            _set_text(cell, text)

    def _name_header_cells(self) -> None:
        """Make each header cell equal to the name of its table's column, as Excel demands."""
        for cell, old_text in self._header_cells:
            if new_text := self._column_names.new.get(old_text.lower()):
                _set_text(cell, new_text)

    def _add_other_text(self, part: Part) -> None:
        # A chart's copy of its cells is dropped, and the spreadsheet makes it anew.
        for cache in elements(
            part.root, "strCache", "numCache", "multiLvlStrCache", "dlblRangeCache"
        ):
            remove(cache)
        if part.role == "chart":
            for value in elements(part.root, "v"):
                self.section.add(Piece(value.text or ""), text_writer(value))
        if part.role in ("chart", "drawing"):
            self.section.add_paragraphs(paragraph_runs(part.root, "t").values())
        if part.role == "comments":
            for comment in elements(part.root, "comment"):
                self.section.add_runs([text_run(t) for t in elements(comment, "t")])
        for header in elements(part.root, *_HEADER_TAGS):
            self._add_page_header(header)
        for formula in elements(part.root, *_FORMULA_TAGS):
            self._add_formula(formula.text or "", text_writer(formula))
        for tag, key in (("hyperlink", "location"), ("numFmt", "formatCode")):
            for element in elements(part.root, tag):
                self._add_formula(element.get(key, ""), attribute_writer(element, key))
        for style in elements(part.root, "cellStyle"):
            if style.get("builtinId") is None:
                piece = Piece(style.get("name", ""), "code")
                self.section.add(piece, attribute_writer(style, "name"))

    def _add_page_header(self, header: Element) -> None:
        """Add the text between the codes, such as &C, that lay out a page's header or footer."""
        # `split` puts the text at the even indices, and the codes at the odd ones.
        parts = _HEADER_CODE.split(header.text or "")
        runs = []
        for index, text in enumerate(parts):
            if index % 2 == 0:
                runs.append(TextRun(text, partial(setitem, parts, index)))
            # These codes start the left, centre and right parts, which are separate texts.
            elif text in ("&L", "&C", "&R"):
                runs.append(TextRun("\n"))
        self.section.add_runs(runs)
        self.section.afterwards(lambda: text_writer(header)("".join(parts)))

    def _add_formula(self, formula: str, write: Write) -> None:
        """Add the texts and long numbers in a formula, and have it follow the names that change."""
        constants: dict[int, str] = {}  # This maps a constant's offset to its redacted text.
        for token in _FORMULA_TOKEN.finditer(formula):
            if constant := token["text"] or token["number"]:
                text = constant.removeprefix('"').removesuffix('"').replace('""', '"')
                self.section.add(Piece(text, "title"), partial(setitem, constants, token.start()))

        def rewrite() -> None:
            new_formula = _FORMULA_TOKEN.sub(partial(self._new_token, constants), formula)
            if new_formula != formula:
                write(new_formula)

        self.section.afterwards(rewrite)

    def _new_token(self, constants: dict[int, str], token: re.Match[str]) -> str:
        """Return a formula's token with its constant redacted, or its name brought up to date."""
        if token.start() in constants:
            return '"' + constants[token.start()].replace('"', '""') + '"'
        following = token.string[token.end() : token.end() + 1]
        name = token["quoted"] or token["name"]
        if name and following in ("!", ":"):
            # One formula may span sheets, as in 'First:Last'!A1.
            sheets = name.replace("''", "'").split(":")
            new_sheets = [self._sheet_names.new.get(sheet.lower(), sheet) for sheet in sheets]
            if new_sheets != sheets:
                return "'" + ":".join(new_sheets).replace("'", "''") + "'"
        if token["name"] and following not in ("(", "!"):
            return self._range_names.new.get(token[0].lower(), token[0])
        # In a column's name, an apostrophe escapes the character after it.
        old_column = re.sub("'(.)", r"\1", token["column"] or "")
        if new_column := self._column_names.new.get(old_column.lower()):
            return token[0].replace(token["column"], re.sub(r"([\[\]#'])", r"'\1", new_column))
        return token[0]


def _column_index(reference: str) -> int:
    """Return 0 for the column of A1, 1 for that of B7, and so on."""
    number = 0
    for letter in reference.rstrip("0123456789")[:3].upper():
        number = 26 * number + ord(letter) - ord("A") + 1
    return number - 1


def _sibling_tag(element: Element, name: str) -> str:
    """Return a tag in the same namespace as an element's."""
    return element.tag[: element.tag.rfind("}") + 1] + name


def _cell_text(cell: Element) -> str:
    if cell.find("{*}is") is not None:
        return "".join(t.text or "" for t in elements(cell, "t"))
    value = cell.findtext("{*}v") or ""
    if cell.get("t", "n") == "n" and re.fullmatch(r"[\d.]+[eE]\+?[01]?\d", value):
        return format(Decimal(value), "f")  # A card's number may be stored as 4.1E+15.
    return value


def _set_text(cell: Element, text: str) -> None:
    """Make a cell hold just this text. It keeps its style."""
    cell[:] = [cell.makeelement(_sibling_tag(cell, "is"))]
    cell[0].append(cell.makeelement(_sibling_tag(cell, "t")))
    text_writer(cell[0][0])(text)
    cell.set("t", "inlineStr")


def _drop_formulas_of_other_workbooks(sheet: Element) -> None:
    """Leave only the values of formulas that read another file, whose link is left out."""
    formulas = sheet.findall("{*}sheetData/{*}row/{*}c/{*}f")
    # Cells that share a formula have the same `si`, and only the first holds its text.
    dropped_groups = set()
    for formula in formulas:
        if _OTHER_WORKBOOK.search(formula.text or "") or formula.get("si") in dropped_groups:
            if formula.get("si"):
                dropped_groups.add(formula.get("si"))
            remove(formula)


def _read_workbook(source: Source) -> Iterator[Section]:
    try:
        workbook = _Workbook(source)
    except DataError:
        raise
    except (ValueError, IndexError, InvalidOperation):  # A cell's number or string is not there.
        raise damaged(source) from None
    yield workbook.section


WORKBOOK = Format("xlsx", (".xlsx",), _read_workbook, is_binary=True)
