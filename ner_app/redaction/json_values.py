"""JSON and JSON Lines.

The file is scanned token by token, and only the values that change are written anew. Its layout,
its order of keys and the spelling of its numbers therefore stay, and its size does not matter.
"""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from operator import setitem

from ner_app.errors import DataError
from ner_app.formats import limits, names
from ner_app.redaction.contract import (
    Column,
    Format,
    KeptColumns,
    Section,
    Source,
    Write,
    as_utf8,
    key_piece,
    unchanged,
)
from ner_app.rules import fields
from ner_app.tasks.ner.findings import Piece
from ner_app.tasks.ner.redacted import Redacted

# This matches one token, and the name of the group says which kind. A `comment` is a line comment
# or a Markdown code fence. `bad` is any character that JSON does not allow there.
_TOKEN = re.compile(
    r'(?P<string>"(?:[^"\\]++|\\.)*+")|(?P<number>-?\d++(?:\.\d++)?(?:[eE][-+]?\d++)?)'
    r"|(?P<open>[\[{])|(?P<close>[\]}])|(?P<comma>,)|(?P<colon>:)"
    r"|(?P<other>\s++|true|false|null|NaN|-?Infinity)|(?P<comment>(?://|#|```)[^\r\n]*)|(?P<bad>.)"
)
_SECTION_TOKENS = 2000  # A section ends after about this many tokens, which bounds the memory.
# A number with fewer digits is only redacted if its key marks it as a personal detail.
_MIN_DETAIL_DIGITS = 7


def column_at(path: Sequence[str], kept: KeptColumns) -> Column:
    """Return what is known about a value from the keys that lead to it."""
    if not path:
        return Column()
    parent = path[-2] if len(path) > 1 else ""
    # The user may keep a nested key by its dotted path, such as "customer.name".
    dotted = (".".join(path[:depth]) for depth in range(2, len(path) + 1))
    is_kept = bool(kept) and kept.include(*path, *dotted)
    return Column(path[-1], fields.field_named(path[-1], parent), is_kept=is_kept)


def number_piece(number: str, column: Column) -> Piece | None:
    """Return a number as a piece, unless it can only be a count or an amount."""
    digits = number.removesuffix(".0")
    piece = column.piece(digits)
    is_long = digits.isdigit() and len(digits) >= _MIN_DETAIL_DIGITS
    return piece if piece and (piece.known or is_long) else None


def add_tokens(section: Section, tokens: Sequence[tuple[str, Write]], column: Column) -> None:
    """Add a list of tokens as the sentence that they make. Each token of a name is replaced."""

    def receive(result: Redacted) -> None:
        start = 0
        for token, write in tokens:
            new_token = result.part(start, start + len(token))
            if new_token != token:
                write(new_token)
            start += len(token) + 1

    section.add_for_result(column.piece(" ".join(token for token, _ in tokens)), receive)


def free_key(key: str, taken: Callable[[str], bool], last_numbers: dict[str, int]) -> str:
    """Return a key that is not `taken`, by numbering it if necessary: "key", "key 2", "key 3".

    Two keys may be redacted to the same text, and one value would then overwrite the other.
    `last_numbers` remembers the last number that each key was given.
    """
    new_key = key
    while taken(new_key):
        last_numbers[key] = last_numbers.get(key, 1) + 1
        new_key = f"{key} {last_numbers[key]}"
    return new_key


@dataclass
class _Container:
    """An object or an array that is still open."""

    closer: str
    path: tuple[str, ...]
    key: str | None = None  # In an object, this is the key of the value that comes next.
    new_keys: set[str] = field(default_factory=set)
    last_numbers: dict[str, int] = field(default_factory=dict)
    tokens: list[tuple[str, Write]] = field(default_factory=list)

    @property
    def value_path(self) -> tuple[str, ...]:
        return self.path if self.key is None else (*self.path, self.key)

    def write_key(self, write: Write, key: str) -> None:
        key = free_key(key, self.new_keys.__contains__, self.last_numbers)
        self.new_keys.add(key)
        write(key)


class _Scanner:
    """Follows the nesting of a JSON text, and gathers its tokens into sections."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self._open = [_Container("", ())]
        self._start_section()

    def _start_section(self) -> None:
        parts: list[str] = []
        self._parts = parts
        self._section = Section(lambda: as_utf8("".join(parts)))

    def sections(self) -> Iterator[Section]:
        line_number = 0
        for line_number, line in enumerate(self._source.text_file().lines(), 1):
            for token in _TOKEN.finditer(line):
                self._parts.append(token[0])
                try:
                    self._take(token)
                except ValueError:
                    raise self._damaged(line_number) from None
                if len(self._parts) >= _SECTION_TOKENS and not self._has_waiting_tokens():
                    yield self._section
                    self._start_section()
        if len(self._open) > 1:
            raise self._damaged(line_number)
        yield self._section

    def _has_waiting_tokens(self) -> bool:
        """Tell whether a list of word tokens is still open. It must stay in one section."""
        return any(container.tokens for container in self._open)

    def _damaged(self, line_number: int) -> DataError:
        return DataError(
            f"{self._source.name}:{line_number}: this JSON is damaged, cut short, or nested over "
            f"{limits.JSON_DEPTH} deep. Mend it, or give --data-format text."
        )

    def _take(self, token: re.Match[str]) -> None:
        """Take one token, and raise a ValueError if it cannot stand here."""
        container = self._open[-1]
        kept = self._source.kept_columns
        match token.lastgroup:
            case "string":
                self._take_string(json.loads(token[0], strict=False), container)
            case "number":
                piece = number_piece(token[0], column_at(container.value_path, kept))
                self._section.add(piece, self._string_writer())
            case "open" if len(self._open) <= limits.JSON_DEPTH:
                self._open.append(_Container("}" if token[0] == "{" else "]", container.value_path))
            case "close" if token[0] == container.closer:
                self._open.pop()
                if container.tokens:
                    add_tokens(self._section, container.tokens, column_at(container.path, kept))
            case "comma":
                container.key = None
            case "comment":
                write = partial(setitem, self._parts, len(self._parts) - 1)
                self._section.add(Piece(token[0]), write)
            case "open" | "close" | "bad":
                raise ValueError

    def _take_string(self, text: str, container: _Container) -> None:
        write = self._string_writer()
        column = column_at(container.value_path, self._source.kept_columns)
        if container.closer == "}" and container.key is None:
            container.key = text
            if not column.is_kept:
                self._section.add(key_piece(text), partial(container.write_key, write))
        elif container.closer == "]" and names.TOKEN.names(column.name):
            container.tokens.append((text, write))
        else:
            self._section.add(column.piece(text), write)

    def _string_writer(self) -> Write:
        """Return a function that puts a string in place of the last token."""
        parts = self._parts
        index = len(parts) - 1
        return lambda text: setitem(parts, index, json.dumps(text, ensure_ascii=False))


def _read_json(source: Source) -> Iterator[Section]:
    yield unchanged(source.byte_order_mark())
    yield from _Scanner(source).sections()


JSON = Format("JSON", (".json", ".jsonl", ".ndjson"), _read_json)
