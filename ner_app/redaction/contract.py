"""The contract that a document format keeps: yield the pieces of text, and take their replacements.

A format is a function from a `Source` to `Section`s, such as the rows of a table or the messages of
a mailbox. It copies nothing that it has not read: the rest is left out, and counted.
"""

import io
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from ner_app.formats.contract import Request
from ner_app.formats.names import name_key
from ner_app.formats.text_file import TextFile
from ner_app.rules import fields
from ner_app.rules.matchers import Match
from ner_app.rules.normalising import plain_spelling
from ner_app.tasks.ner.findings import Piece
from ner_app.tasks.ner.redacted import Redacted

Write = Callable[[str], object]

#: Running text is cut into pieces of about this many characters, which bounds the memory.
LONG_PIECE = 100_000


class KeptColumns:
    """The columns that the user exempts from redaction, by name or by number."""

    def __init__(self, names: Iterable[str] = ()) -> None:
        self._names = {name_key(name) or name: name for name in names}
        self._met: set[str] = set()

    def __bool__(self) -> bool:
        return bool(self._names)

    def include(self, *names: str) -> bool:
        """Tell whether a column with any of these names is kept, and record that it was seen."""
        if not self._names:
            return False
        keys = self._names.keys() & {name_key(name) or name for name in names}
        self._met |= keys
        return bool(keys)

    def never_met(self) -> list[str]:
        """Return the user's column names that have matched no column of the input so far."""
        return [name for key, name in self._names.items() if key not in self._met]


@dataclass
class Source:
    """One file to read, from its start."""

    name: str
    stream: io.BufferedReader
    request: Request
    kept_columns: KeptColumns = field(default_factory=KeptColumns)
    #: This counts what could not be read and was left out, by a noun such as "attachment".
    left_out: Counter[str] = field(default_factory=Counter)

    def text_file(self) -> TextFile:
        self.stream.seek(0)
        return TextFile(self.name, self.stream, self.request)

    def byte_order_mark(self) -> bytes:
        """Return UTF-8's byte-order mark if the file starts with that of UTF-8 or UTF-16.

        The output is always UTF-8, whatever the input's encoding.
        """
        self.stream.seek(0)
        has_mark = self.stream.read(3).startswith((b"\xef\xbb\xbf", b"\xff\xfe", b"\xfe\xff"))
        return b"\xef\xbb\xbf" if has_mark else b""


class Column(NamedTuple):
    """The context of a value: the header or key that it stands under, and that name's field."""

    name: str = ""
    field: fields.Field | None = None
    is_header: bool = False
    is_kept: bool = False

    def piece(self, text: str) -> Piece | None:
        """Return a value as a piece to redact, or None if it is blank or must not change.

        If the column's name identifies the value, as `surname` does, the piece has a known match.
        """
        if self.is_kept or not text or text.isspace():
            return None
        if self.is_header:
            return key_piece(text)
        if self.field is None or not self.field.cell:
            return Piece(text, column=self.name)
        value = plain_spelling(text)
        if self.field is fields.IDENTIFIER and fields.fits(self.field, value):
            return Piece(text, "identifier", column=self.name)
        label = fields.label_of_value(self.field, value)
        return Piece(text, known=whole(text, label) if label else (), column=self.name)


NO_COLUMN = Column()


def whole(text: str, label: str) -> tuple[Match, ...]:
    """Return a match of all of a text but the white space at its edges."""
    start = len(text) - len(text.lstrip())
    end = len(text.rstrip())
    return (Match(start, end, label),) if start < end else ()


def key_piece(key: str) -> Piece | None:
    """Return a header or a key as a piece. It is usually a field's name, but may be a person's."""
    if fields.is_plain_name(key):
        return None
    is_identifier = key[:1].islower() and " " not in key
    return Piece(key, "code" if is_identifier else "title")


def person_named(name: str) -> Piece:
    """Return a name that is not written back, such as an author's, but may recur in the text."""
    label = fields.label_of_value(fields.NAME, plain_spelling(name))
    return Piece(name, "title", whole(name, label) if label else (), is_written=False)


class TextRun(NamedTuple):
    """A fragment of a text that markup has cut up, such as "Ada" in `<b>Ada</b> Lovelace`.

    `write` puts new text in its place. A run without `write` is a separator, such as a line break.
    """

    text: str
    write: Write | None = None


class Section:
    """A part of a document that is written back in one go.

    `render` is called once all the replacements have been handed over, and gives the part's bytes.
    """

    def __init__(self, render: Callable[[], bytes]) -> None:
        self.pieces: list[Piece] = []
        self._receivers: list[Callable[[Redacted], object]] = []
        self._last_steps: list[Callable[[], object]] = []
        self._render = render

    def add_for_result(self, piece: Piece | None, receive: Callable[[Redacted], object]) -> None:
        """Add a piece unless it is blank. `receive` gets its result, even an unchanged one."""
        if piece and piece.text.strip():
            self.pieces.append(piece)
            self._receivers.append(receive)

    def add(self, piece: Piece | None, write: Write | None = None) -> None:
        """Add a piece. `write` is called with its new text, if that is not the old one."""

        def receive(result: Redacted) -> None:
            if write and result.placeholders:
                write(result.text)

        self.add_for_result(piece, receive)

    def add_runs(
        self, runs: Sequence[TextRun], make_piece: Callable[[str], Piece | None] = Piece
    ) -> None:
        """Add runs as one piece, so that a name which is split between them is found."""

        def receive(result: Redacted) -> None:
            if not result.placeholders:
                return
            new_texts = result.split([len(run.text) for run in runs])
            for run, new_text in zip(runs, new_texts, strict=True):
                if run.write and new_text != run.text:
                    run.write(new_text)

        self.add_for_result(make_piece("".join(run.text for run in runs)), receive)

    def add_paragraphs(self, paragraphs: Iterable[Sequence[TextRun]]) -> None:
        """Add paragraphs as the lines of one text, so that an address may run on over several."""
        runs: list[TextRun] = []
        length = 0
        for paragraph in paragraphs:
            runs += [*paragraph, TextRun("\n")]
            length += sum(len(run.text) for run in paragraph)
            if length > LONG_PIECE:
                self.add_runs(runs)
                runs = []
                length = 0
        self.add_runs(runs)

    def afterwards(self, step: Callable[[], object]) -> None:
        """Have a function called when all replacements are in, and before `render`."""
        self._last_steps.append(step)

    def rewritten(self, results: Iterator[Redacted]) -> bytes:
        """Take a result for each piece from `results`, and return the new bytes."""
        for receive in self._receivers:
            receive(next(results))
        for step in self._last_steps:
            step()
        return self._render()


class Format(NamedTuple):
    """A kind of document."""

    name: str
    suffixes: tuple[str, ...]  # of its output, and usually of its input too
    read: Callable[[Source], Iterator[Section]]
    is_binary: bool = False


def as_utf8(text: str) -> bytes:
    return text.encode(errors="backslashreplace")


def unchanged(content: bytes) -> Section:
    """Return a section for bytes that hold no text of the user's."""
    return Section(lambda: content)
