"""One token a row: column files, and tables such as Kaggle's `Sentence #,Word,POS,Tag`."""

import re
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import accumulate, pairwise
from typing import NamedTuple

from ner_app.errors import DataError
from ner_app.formats import names
from ner_app.formats.cells import as_text
from ner_app.formats.contract import Source
from ner_app.formats.notes import listed, quoted
from ner_app.formats.records import document_getter, document_name
from ner_app.formats.table import Cell, Table, is_blank, is_blank_row
from ner_app.text.joining import join_tokens
from ner_app.text.schemes import parse_tag
from ner_app.text.spans import Tokenised

TEXT_COMMENT = re.compile(r"#\s*text\s*= ?(.*)")
DOCUMENT_START = "-DOCSTART-"
_DIGITS = re.compile(r"\d+")
_SENTENCE_NUMBER = re.compile(r"(s|sent|sentence)?[\W_]*\d+(\.0)?", re.IGNORECASE)


def is_tag(cell: object) -> bool:
    """Whether a cell is O or has a scheme's prefix."""
    return isinstance(cell, str) and len(cell) < 80 and parse_tag(cell.strip())[0] != ""


class Sentence(NamedTuple):
    tokens: list[Cell]
    tags: list[Cell]
    numbers: Sequence[int]  # each token's line or row
    document: str | None


def sentences(table: Table, token_name: str, tag_name: str | None) -> Iterator[Sentence]:
    """A sentence ends where the column of sentence numbers changes, or else at an empty row."""
    _check_words(table, token_name)
    token_of, tag_of = table.getter(token_name), table.getter(tag_name)
    sentence_name = _sentence_column(table, token_name)
    sentence_of = table.getter(sentence_name)
    named_document = document_getter(table, token_name)
    is_empty = (lambda row: is_blank(tag_of(row))) if tag_name else partial(_is_gap, token_of)
    tokens: list[Cell] = []
    tags: list[Cell] = []
    numbers: list[int] = []
    sentence_id = document = None
    starts: deque[tuple[str, int]] = deque(maxlen=3)
    for number, row in table.rows:
        token, tag, new_id = token_of(row), tag_of(row), sentence_of(row)
        is_break = token == DOCUMENT_START or (not tag and is_blank(token) and is_empty(row))
        if is_break and sentence_name and token != DOCUMENT_START:
            continue
        if is_break or (new_id != "" and new_id != sentence_id and not is_blank(new_id)):
            if tokens:
                yield Sentence(tokens, tags, numbers, document)
                tokens, tags, numbers = [], [], []
            if token == DOCUMENT_START:
                document = document_name(table, f"line {number}")
            if is_break:
                continue
            sentence_id = new_id
            starts.append((str(new_id), number))
            _note_odd_number(table, starts)
        if not tokens:
            document = named_document(row) or document
        tokens.append(token)
        tags.append(tag)
        numbers.append(number)
    if tokens:
        yield Sentence(tokens, tags, numbers, document)


def _check_words(table: Table, column: str) -> None:
    if names.SENTENCE.names(column) and all(
        map(_SENTENCE_NUMBER.fullmatch, stripped_sample(table, column))
    ):
        raise DataError(
            f"{table.name}: {column!r} holds sentence numbers, and no column of words was found. "
            f"The columns are {listed(table.columns, 60)}."
        )


def _note_odd_number(table: Table, starts: Sequence[tuple[str, int]]) -> None:
    """Given the last three sentences' numbers and first rows: a typo would cut a sentence."""
    if len(starts) < 3:
        return
    (before, _), (between, row), (after, next_row) = starts
    first, middle, last = (_DIGITS.sub("0", cell) for cell in (before, between, after))
    if first == last != middle or (before == after and next_row == row + 1):
        kind = "sentence numbers that do not fit those around them, read as new sentences"
        table.note(kind, row, quoted(between))


def _is_gap(token_of: Callable[[Cell], Cell], row: Cell) -> bool:
    """With no tag to go by: a space that has other cells beside it is a token."""
    return token_of(row) != " " or is_blank_row(row)


def token_column(table: Table, tag: str | None) -> str:
    others = table.besides(tag)
    if found := table.find(names.TOKEN, table.options.text_column, others):
        return found
    if table.has_header and len(others) > 1:
        raise table.cannot_tell(names.TOKEN)
    for name in others:
        cells = stripped_sample(table, name)
        counts = sum(cell.replace("-", "").replace(".", "").isdecimal() for cell in cells)
        if name == others[-1] or counts < 0.95 * len(cells):
            return name
    raise table.cannot_tell(names.TOKEN)


def stripped_sample(table: Table, column: str) -> list[str]:
    return [str(cell).strip() for cell in table.sample(column) if cell != DOCUMENT_START]


def _sentence_column(table: Table, token: str) -> str | None:
    named = [name for name in table.columns if names.SENTENCE.names(name) and name != token]
    if named or table.format == "conllu":
        return named[0] if named else None
    for name in table.columns[: table.columns.index(token)]:
        # Under any other name, a sentence's number stays the same for a run of tokens.
        cells = stripped_sample(table, name)
        runs = 1 + sum(before != after for before, after in pairwise(cells))
        is_sparse = len(cells) * 2 <= len(stripped_sample(table, token))
        is_unnamed = not table.has_header and not all(map(is_tag, cells))
        is_id = is_unnamed or names.name_parts(name)[-1:] == ["id"]
        if is_id and runs == len(set(cells)) and (is_sparse or runs < len(cells)):
            return name
    return None


def is_spelt_out(cells: list[Cell]) -> bool:
    """Whether tokens are the characters of a text, with its spaces among them."""
    return " " in cells and all(isinstance(cell, str) and len(cell) <= 1 for cell in cells)


def join_cells(
    cells: list[Cell], table: Source, numbers: Sequence[int], by_character: bool | None = None
) -> tuple[Tokenised, list[int] | None]:
    """A sentence of token cells, and the indices that were kept if some cells were blank."""
    try:
        tokens = list(map(str.strip, cells))
        "".join(tokens).encode()
    except (TypeError, UnicodeError):
        places = map(table.place, numbers)
        tokens = [as_text(cell, place).strip() for cell, place in zip(cells, places, strict=True)]
    if by_character or (by_character is None and is_spelt_out(cells)):
        pieces = [token or " " for token in tokens]
        at = list(pairwise(accumulate(map(len, pieces), initial=0)))
        kept = [index for index, token in enumerate(tokens) if token]
        return Tokenised("".join(pieces), [at[index] for index in kept]), kept
    if all(tokens):
        return join_tokens(tokens), None
    for token, number in zip(tokens, numbers, strict=True):
        if not token:
            table.note("blank tokens, left out", number)
    kept = [index for index, token in enumerate(tokens) if token]
    return join_tokens([tokens[index] for index in kept]), kept
