"""Column files in the manner of CoNLL: a token a line, and an empty line after each sentence."""

import re
from collections import Counter
from collections.abc import Iterable
from itertools import tee

from ner_app.errors import DataError
from ner_app.formats.contract import ENTITIES, MARKED, STRONG, TEXTS, TOKEN_TAGS, WEAK, Format
from ner_app.formats.grid import known_names
from ner_app.formats.notes import quoted
from ner_app.formats.registry import register_format
from ner_app.formats.table import Rows, Table, numbered_columns, unique_names
from ner_app.formats.text_file import TextFile
from ner_app.formats.token_rows import DOCUMENT_START, TEXT_COMMENT, is_tag

_SUFFIXES = (".conll", ".conllu", ".iob", ".iob2", ".bio", ".bioes", ".bmes")
_SPACES = re.compile("[ \t]+")  # str.split would also cut at a no-break space inside a token
_COMMENT = re.compile(r"#\s*[\w.]+( id)?\s*=\s|# \S+ \S|#\s*newdoc|##+ ")
# Lines that stand between documents, and the markup of "vertical" files, which is passed over.
_DOCUMENT_MARK = re.compile(
    r"#\s*(newdoc|begin document)|###+\w+:\S+\s*$|<(doc|DOC|text)\b[^\t<>]*>\s*$"
)
_MARKUP = re.compile(r"</?(s|p|doc|DOC|text)\b[^\t<>]*>\s*$")
_RANGE = re.compile(r"\d+[-.]\d+")


def recognises(file: TextFile) -> float:
    if not file.labelled and file.suffix in _SUFFIXES:
        return MARKED
    rows = _sample(file)
    if _has_tags(rows):
        return STRONG
    return WEAK * (file.wants in (ENTITIES, TOKEN_TAGS) and not _is_prose(rows))


def _has_tags(rows: list[list[str]]) -> bool:
    """A strict test, for input that may as well be prose."""
    width = _usual_width(rows)
    regular = [row for row in rows if len(row) == width]
    if width < 2 or len(rows) < 2 or len(regular) < 0.9 * len(rows):
        return False
    return any(
        "O" in column
        and sum(cell == "O" or (cell[1:2] == "-" and is_tag(cell)) for cell in column)
        >= 0.9 * len(regular)
        for column in list(zip(*regular, strict=True))[1:]
    ) or (width == 2 and sum(row[1] == "O" for row in regular) > max(2, len(regular) / 2))


def _is_prose(rows: list[list[str]]) -> bool:
    """Whether lines hold few tags, and are too ragged to be columns."""
    is_ragged = len(set(map(len, rows))) > 1 and _usual_width(rows) > 2
    return is_ragged and sum("O" in row or is_tag(row[-1]) for row in rows) * 10 < len(rows)


def read(file: TextFile) -> Table:
    sample = _sample(file)
    width = _usual_width(sample)
    table = Table(file, "conll", numbered_columns(width), iter(()))
    table.has_header = False
    table.understood["separator"] = "tab" if _has_tabs(file) else "space"
    lines: Rows = enumerate(file.lines(), 1)
    if file.wants == TEXTS:
        lines, table.lines = tee(lines)
    if sample and len(sample[0]) == width and known_names(sample[0], file.options) == 2:
        table.columns, table.has_header = unique_names(sample[0]), True
        next(line for _, line in lines if _cells(line, _has_tabs(file)) == sample[0])
    table.rows = _rows(file, lines, width, table.written)
    return table


def _has_tabs(file: TextFile) -> bool:
    lines = [line for line in file.filled_lines if not line.startswith("#")]
    return sum("\t" in line.rstrip() for line in lines or file.head_lines) * 2 > len(lines)


def _cells(line: str, tabs: bool) -> list[str]:
    line = line.rstrip()
    if tabs and "\t" in line:
        return line.split("\t")
    cells = line.split(" ")
    if "" in cells or "\t" in line:
        return _SPACES.split(line.lstrip(" \t")) if line else []
    return cells


def _sample(file: TextFile) -> list[list[str]]:
    tabs = _has_tabs(file)
    lines = [line for line in file.filled_lines if DOCUMENT_START not in line]
    tokens = [
        line
        for line in lines
        if not any(p.match(line) for p in (_COMMENT, _DOCUMENT_MARK, _MARKUP))
    ]
    return [_cells(line[:2000], tabs) for line in tokens or lines]


def _usual_width(rows: list[list[str]]) -> int:
    widths = Counter(map(len, rows))
    return max(widths, key=lambda width: (widths[width], width > 1), default=1)


def _rows(
    file: TextFile, lines: Iterable[tuple[int, str]], width: int, written: dict[int, str]
) -> Rows:
    tabs = _has_tabs(file)
    blank = [""] * width
    document_start = [DOCUMENT_START] * width
    is_indexed = _is_indexed(_sample(file))
    in_sentence, text = False, None
    for number, line in lines:
        cells = _cells(line, tabs)
        if not cells:
            in_sentence = False
            cells = blank
        elif cells[0] == DOCUMENT_START:
            in_sentence = False
            cells = document_start
        elif line[0] in "#<" and _is_boundary(line, cells, width):
            in_sentence = False
            cells = document_start if _DOCUMENT_MARK.match(line) else blank
        elif line[0] == "#" and not in_sentence and _is_comment(line, cells, width, tabs):
            text = TEXT_COMMENT.match(line) or text
            if not _DOCUMENT_MARK.match(line):
                continue
            cells = document_start
        elif is_indexed and _RANGE.fullmatch(cells[0]):
            continue  # a contraction, whose words follow
        else:
            if text and file.labelled:
                written[number] = text[1].rstrip()
            in_sentence, text = True, None
            if len(cells) != width:
                cells = _mended(file, number, line, cells, width, tabs)
        yield number, cells


def _is_indexed(rows: list[list[str]]) -> bool:
    """Whether the first column counts each sentence's words."""
    firsts = [row[0] for row in rows if len(row) > 2 and not _RANGE.fullmatch(row[0])]
    return len(firsts) * 2 > len(rows) and all(map(str.isdecimal, firsts)) and "1" in firsts


def _is_boundary(line: str, cells: list[str], width: int) -> bool:
    is_marked = _MARKUP.match(line) or (len(cells) == 1 and _DOCUMENT_MARK.match(line))
    return bool(is_marked) and width > 1


def _is_comment(line: str, cells: list[str], width: int, tabs: bool) -> bool:
    """Tokens may start with # too; theirs are the lines that have the file's columns."""
    if tabs and "\t" in line.rstrip():
        is_remark = cells[0] == "#" and len(cells) != width and not any(map(is_tag, cells))
        return is_remark or bool(_COMMENT.match(cells[0]))
    if len(cells) == width:
        return cells[2:3] == ["="] or (cells[0] == "#" and not any(map(is_tag, cells)))
    return len(cells) > 1 or not line.strip("#\r\n")


def _mended(
    file: TextFile, number: int, line: str, cells: list[str], width: int, tabs: bool
) -> list[str]:
    if len(cells) == width - 1 and line[0] == " " and is_tag(cells[-1]):
        return ["", *cells]  # the token is itself a space
    if tabs and "\t" in line and len(cells) > 1:
        filled = [cell for cell in cells if cell]
        if len(filled) == width:
            return filled  # tabs were doubled to line the tags up
        if len(cells) < width or not any(map(is_tag, cells[width:])):
            return (cells + [""] * width)[:width]
    raise DataError(
        f"{file.name}:{number}: {quoted(line.strip())} has {len(cells)} "
        f"column{'s' * (len(cells) > 1)} where other lines have {width}. Give each token one line "
        "with its tag (O for none), and separate columns with tabs if a token holds a space."
    )


register_format(Format("conll", TextFile, recognises, read, [ENTITIES, TOKEN_TAGS, TEXTS]))
