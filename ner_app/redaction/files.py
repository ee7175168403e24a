"""Chooses a file's format, and rewrites a file or a folder in it.

A redaction reads its input twice. The first pass finds the details, so that the second can remove
a name even where it stands before the sentence that gives it away. Only a batch of sections is in
memory at a time.
"""

import io
import pickle
import re
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from itertools import chain
from operator import setitem
from pathlib import Path, PurePath
from typing import IO, Protocol

from ner_app.errors import DataError, SettingsError
from ner_app.formats.contract import ReadOptions, Request
from ner_app.formats.corpus import listed
from ner_app.formats.opening import open_binary
from ner_app.formats.text_file import TextFile, suffix_of
from ner_app.formats.writing import new_file, refuse_folder, text_output
from ner_app.redaction import mail, markup, office, tables, text, workbook
from ner_app.redaction.contract import Format, KeptColumns, Section, Source, key_piece
from ner_app.redaction.json_values import JSON, free_key
from ner_app.redaction.progress import Progress
from ner_app.system import is_same_file, replacing
from ner_app.tasks.ner.findings import Piece
from ner_app.tasks.ner.redacted import Mapping, Redacted
from ner_app.tasks.ner.redactor import Redactor, Run

#: A new format is added here, and to `_format_by_content` if its content gives it away.
FORMATS = (
    text.TEXT,
    text.SUBTITLES,
    tables.CSV,
    tables.TSV,
    JSON,
    markup.HTML,
    markup.XML,
    mail.MAIL,
    mail.MAILBOX,
    office.WORD,
    workbook.WORKBOOK,
)
_BY_SUFFIX = {suffix: each for each in FORMATS for suffix in each.suffixes} | {".pdf": text.PDF}
#: These are the suffixes that say what kind of document a file is.
SUFFIXES = frozenset(_BY_SUFFIX)
#: Files with these suffixes are no documents, and can only be written as records.
RECORD_SUFFIXES = (".parquet", ".arrow", ".feather", ".conll", ".conllu", ".iob", ".iob2", ".bio")
# These are the formats by the value of --data-format.
_BY_NAME = {"text": text.TEXT, "csv": tables.CSV, "tsv": tables.TSV, "tsv-unquoted": tables.TSV}
_BY_NAME |= {"json": JSON, "jsonl": JSON, "xlsx": workbook.WORKBOOK}

# The magic bytes that start files which cannot be redacted, and the end of each error message.
_UNSUPPORTED_SIGNATURES = {
    (b"\xd0\xcf\x11\xe0",): "encrypted, or an old Office file. Save it as .docx, .xlsx or .eml.",
    (b"{\\rtf",): "a rich-text document. Save it as .docx.",
    (
        b"\x89PNG",
        b"\xff\xd8\xff",
        b"GIF8",
        b"II*\0",
        b"MM\0*",
        b"RIFF",
    ): "a picture or a recording.",
    (b"-----BEGIN PGP MESSAGE",): "encrypted. Decrypt it first.",
    (b"PAR1", b"ARROW1"): "a table that cannot come back as it is. Write it to a .csv file.",
}
# This matches the start of a JSON document: `{"key":`, `[{`, `["text",` or `["text"]`.
_JSON_START = re.compile(r'\s*(?:\{\s*"[^"\n]*"\s*:|\[\s*(?:\{|"[^"\n]*"\s*[,\]]))')
_HTML_START = re.compile(r"(?i)\s*(?:<\?xml[^>]*>\s*)?<(?:!doctype html|html|head|body)\b")

# A batch of sections ends when it reaches either of these sizes.
_BATCH_CHARACTERS = 200_000
_BATCH_PIECES = 4096
_MAX_COUNTED_COLUMNS = 1000  # JSON may have a new key in every record.
_COLUMNS_SHOWN = 20
_SPOOL_MEMORY_BYTES = 1 << 20  # A larger spool of findings moves from memory to a temporary file.
_ZIP_SIGNATURE = b"PK\3\4"


@dataclass
class Summary:
    """What a run removed. It holds none of the details themselves."""

    by_type: Counter[str] = field(default_factory=Counter)
    by_column: dict[str, Counter[str]] = field(default_factory=dict)
    #: This counts what could not be read and was left out, by a noun such as "attachment".
    left_out: Counter[str] = field(default_factory=Counter)
    #: This has a message for each file of a folder that could not be done.
    failures: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        total = _format_count(self.by_type.total(), "detail")
        lines = [
            f"Removed {total}: {_format_label_counts(self.by_type)}."
            if self.by_type
            else "Removed no details."
        ]
        columns = sorted(self.by_column.items(), key=lambda column: -column[1].total())
        for name, counts in columns[:_COLUMNS_SHOWN]:
            lines.append(f"  in {listed([name])}: {_format_label_counts(counts)}")
        if len(columns) > _COLUMNS_SHOWN:
            lines.append(f"  and in {_format_count(len(columns) - _COLUMNS_SHOWN, 'more column')}")
        left_out = [_format_count(count, noun) for noun, count in self.left_out.items() if count]
        if left_out:
            lines.append(f"Also removed: {', '.join(left_out)}.")
        return "\n".join(lines)


def _format_count(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def _format_label_counts(counts: Counter[str]) -> str:
    return ", ".join(f"{count:,} {label}" for label, count in counts.most_common())


class Rewriting(Protocol):
    """A run over files: a redaction, or its undoing."""

    options: ReadOptions
    kept_columns: KeptColumns
    summary: Summary
    progress: Progress

    def format_of(self, source: Source) -> Format: ...

    def learn(self, sections: Iterable[Section]) -> int:
        """Make the first pass over some sections, and return a bookmark for `rewrite`.

        The bookmark is the offset in the spool file at which these sections' findings start.
        """

    def rewrite(self, sections: Iterable[Section], bookmark: int) -> Iterator[bytes]: ...

    def note_left_out(self, source: Source) -> None: ...


class Redaction:
    """One run of a redactor over documents, with the count of what it removes."""

    def __init__(
        self,
        run: Run,
        spool: IO[bytes],
        options: ReadOptions,
        kept_columns: KeptColumns,
        progress: Progress,
    ) -> None:
        self.run = run
        self.options = options
        self.kept_columns = kept_columns
        self.summary = Summary()
        self.progress = progress
        self._spool = spool  # This has the first pass's findings, which are offsets and no text.
        self._by_column = defaultdict[str, Counter[str]](Counter)

    def format_of(self, source: Source) -> Format:
        return choose_format(source)

    def learn(self, sections: Iterable[Section]) -> int:
        bookmark = self._spool.seek(0, io.SEEK_END)
        for batch in _batches(sections):
            self.progress.start_batch(sum(_length(section.pieces) for section in batch))
            for pieces in _chunks(batch):
                pickle.dump((hash(pieces), self.run.learn(pieces)), self._spool)
                self.progress.searched(_length(pieces))
        # This end marker matches no hash, so `rewrite` notices a file that has grown.
        pickle.dump((None, None), self._spool)
        return bookmark

    def rewrite(self, sections: Iterable[Section], bookmark: int) -> Iterator[bytes]:
        if unknown := self.kept_columns.never_met():
            raise SettingsError(
                f"--keep-column names {listed(unknown)}, which the input does not have. Give a "
                "column's header or number, or a key."
            )
        self._spool.seek(bookmark)
        input_is_unchanged = True
        for batch in _batches(sections):
            results: list[Redacted] = []
            for pieces in _chunks(batch):
                # A file such as a log may have changed since the first pass. From the first chunk
                # whose hash differs, the details are found again.
                if input_is_unchanged:
                    fingerprint, findings = pickle.load(self._spool)
                    input_is_unchanged = fingerprint == hash(pieces)
                if not input_is_unchanged:
                    findings = self.run.learn(pieces)
                new_results = self.run.replace(pieces, findings)
                self._count(pieces, new_results)
                self.progress.written(_length(pieces))
                results += new_results
            remaining = iter(results)
            yield b"".join(section.rewritten(remaining) for section in batch)

    def hand_over(self, sections: Iterable[Section], bookmark: int) -> None:
        """Make the second pass over sections that write their own results."""
        for _ in self.rewrite(sections, bookmark):
            pass

    def _count(self, pieces: Sequence[Piece], results: Sequence[Redacted]) -> None:
        for piece, result in zip(pieces, results, strict=True):
            if not result.placeholders:
                continue
            labels = [placeholder.label for placeholder in result.placeholders]
            self.summary.by_type.update(labels)
            has_room = (
                piece.column in self._by_column or len(self._by_column) < _MAX_COUNTED_COLUMNS
            )
            if piece.column and has_room:
                self._by_column[piece.column].update(labels)

    def note_left_out(self, source: Source) -> None:
        self.summary.left_out += source.left_out

    def name_columns(self) -> None:
        """Put the counts by column into the summary. A column's name may itself be a detail."""
        for name, counts in self._by_column.items():
            piece = key_piece(name)
            shown = self.run.with_labels(piece) if piece else name
            self.summary.by_column.setdefault(shown, Counter()).update(counts)


@contextmanager
def redacting(
    redactor: Redactor,
    options: ReadOptions,
    keep_columns: Iterable[str] = (),
    progress: Progress | None = None,
) -> Iterator[Redaction]:
    """Start a redaction. Its summary is complete, and its mapping saved, when the block ends."""
    with redactor.start_run() as run, tempfile.SpooledTemporaryFile(_SPOOL_MEMORY_BYTES) as spool:
        redaction = Redaction(
            run, spool, options, KeptColumns(keep_columns), progress or Progress()
        )
        yield redaction
        redaction.name_columns()


class Restoration:
    """One run that puts details back into documents."""

    def __init__(self, mapping: Mapping, options: ReadOptions) -> None:
        self.options = options
        self.kept_columns = KeptColumns()
        self.summary = Summary()
        self.progress = Progress()
        self._mapping = mapping

    def format_of(self, source: Source) -> Format:
        """Choose by the suffix alone, since a language model's answer may look like any format."""
        if suffix_of(source.name) in SUFFIXES.difference(text.TEXT.suffixes):
            return choose_format(source)
        return text.TEXT

    def learn(self, sections: Iterable[Section]) -> int:
        return 0

    def rewrite(self, sections: Iterable[Section], bookmark: int) -> Iterator[bytes]:
        for section in sections:
            texts = (piece.text if piece.is_written else "" for piece in section.pieces)
            yield section.rewritten(iter([self._mapping.restore(each) for each in texts]))

    def note_left_out(self, source: Source) -> None:
        if lost := +source.left_out:  # A Counter's unary plus drops the counts of zero.
            raise DataError(
                f"{source.name} would lose what cannot be read ({listed(lost)}). Restore its text "
                "alone, from a .txt file or from standard input."
            )


def _length(pieces: Iterable[Piece]) -> int:
    return sum(len(piece.text) for piece in pieces)


def _batches(sections: Iterable[Section]) -> Iterator[list[Section]]:
    """Gather sections until the tagger has enough to work on."""
    batch = []
    characters = 0
    pieces = 0
    for section in sections:
        batch.append(section)
        characters += _length(section.pieces)
        pieces += max(1, len(section.pieces))
        if characters >= _BATCH_CHARACTERS or pieces >= _BATCH_PIECES:
            yield batch
            batch = []
            characters = 0
            pieces = 0
    yield batch


def _chunks(batch: list[Section]) -> Iterator[tuple[Piece, ...]]:
    """Yield a batch's pieces in chunks of bounded size. One section may be a whole workbook."""
    chunk = []
    characters = 0
    for piece in chain.from_iterable(section.pieces for section in batch):
        chunk.append(piece)
        characters += len(piece.text)
        if characters >= 2 * _BATCH_CHARACTERS or len(chunk) >= 2 * _BATCH_PIECES:
            yield tuple(chunk)
            chunk = []
            characters = 0
    if chunk:
        yield tuple(chunk)


def choose_format(source: Source) -> Format:
    """Choose by a file's first bytes, then by --data-format, its suffix, and its content."""
    source.stream.seek(0)
    start = source.stream.read(1024)
    for signatures, cause in _UNSUPPORTED_SIGNATURES.items():
        if start.startswith(signatures):
            raise DataError(f"{source.name} cannot be redacted: it is {cause}")
    if start.lstrip().startswith(b"%PDF-"):
        return text.PDF
    if start.startswith(_ZIP_SIGNATURE):
        return _format_of_archive(source)

    by_suffix = _BY_SUFFIX.get(suffix_of(source.name))
    if by_suffix and (by_suffix.is_binary or by_suffix is text.PDF):
        raise office.damaged(source)
    if requested_format := _BY_NAME.get(source.request.options.data_format or ""):
        return requested_format
    if by_suffix and by_suffix is not text.TEXT:
        return by_suffix
    # A new `Request` keeps this look at the file from repeating the warnings of the real read.
    source.stream.seek(0)
    file = TextFile(source.name, source.stream, Request(source.request.options))
    return _format_by_content(file, source)


def _format_of_archive(source: Source) -> Format:
    folders = {name.partition("/")[0] for name in office.open_archive(source).namelist()}
    if suffix_of(source.name) not in (".docm", ".xlsm", ".xlsb"):
        if "word" in folders:
            return office.WORD
        if "xl" in folders:
            return workbook.WORKBOOK
    raise DataError(
        f"{source.name} is a zip archive, or a document of a kind that cannot be redacted. Unpack "
        "it, or save it as .docx or .xlsx."
    )


def _format_by_content(file: TextFile, source: Source) -> Format:
    if mail.is_mailbox(file.head):
        return mail.MAILBOX
    if mail.is_mail(file.head):
        return mail.MAIL
    options = source.request.options
    if file.suffix in (".log", ".md") or options.text_unit != "line":
        return text.TEXT
    if _HTML_START.match(file.head):
        return markup.HTML
    if file.head.startswith("<?xml"):
        return markup.XML
    if file.head.startswith("WEBVTT") or any(map(text.CUE_TIMES.match, file.filled_lines[:2])):
        return text.SUBTITLES
    if _JSON_START.match(file.head):
        return JSON
    if file.filled_lines and (options.text_column or tables.is_table(file)):
        return tables.CSV
    return text.TEXT


def _source(rewriting: Rewriting, name: str, stream: io.BufferedReader) -> Source:
    return Source(name, stream, Request(rewriting.options), rewriting.kept_columns)


def learn_document(
    rewriting: Rewriting, source: Source, sections: Iterable[Section], document_format: Format
) -> int:
    """Make the first pass over a document's sections, and follow how far its file is read."""
    size = source.stream.seek(0, io.SEEK_END)
    # An archive or a PDF file is read whole, and in no particular order.
    is_read_whole = document_format.is_binary or document_format is text.PDF
    with rewriting.progress.reading(size, (lambda: size) if is_read_whole else source.stream.tell):
        return rewriting.learn(sections)


def _first_pass(rewriting: Rewriting, name: str, stream: io.BufferedReader) -> tuple[Format, int]:
    source = _source(rewriting, name, stream)
    document_format = rewriting.format_of(source)
    return document_format, learn_document(
        rewriting, source, document_format.read(source), document_format
    )


def _second_pass(
    rewriting: Rewriting,
    source: Source,
    document_format: Format,
    bookmark: int,
    output: Path | None,
) -> None:
    blocks = rewriting.rewrite(document_format.read(source), bookmark)
    if not document_format.is_binary:
        with text_output(output) as stream:
            stream.writelines(block.decode() for block in blocks)
            rewriting.note_left_out(source)
    elif output is None:
        suffix = document_format.suffixes[0]
        raise DataError(f"{source.name} cannot go to standard output. Give --output FILE{suffix}.")
    else:
        refuse_folder(output)
        with new_file(output) as scratch:
            scratch.write_bytes(b"".join(blocks))
            rewriting.note_left_out(source)
    source.request.notes.warn()


def rewrite_stream(
    rewriting: Rewriting, name: str, stream: io.BufferedReader, output: Path | None
) -> None:
    """Rewrite one document, to a file or else to standard output. The stream must be seekable."""
    document_format, bookmark = _first_pass(rewriting, name, stream)
    suffix = suffix_of(str(output))
    allowed_suffixes = {*document_format.suffixes, suffix_of(name)} - {".pdf"}
    if suffix in SUFFIXES - allowed_suffixes:
        raise DataError(
            f"{output}: this input comes back as {document_format.suffixes[0]}. Use that suffix."
        )
    _second_pass(rewriting, _source(rewriting, name, stream), document_format, bookmark, output)


def rewrite_path(rewriting: Rewriting, path: Path, output: Path | None) -> None:
    """Rewrite a file as a file, or a folder as a folder."""
    if not path.is_dir():
        if output and is_same_file(path, output):
            raise DataError(f"Writing to {output} would destroy the input. Write to another file.")
        with open_binary(path) as stream:
            rewrite_stream(rewriting, str(path), stream, output)
    elif output is None:
        raise DataError(f"{path} is a folder. Give --output the name of a new folder.")
    elif output.exists() and not (output.is_dir() and not any(output.iterdir())):
        raise DataError(f"{output} already exists. Give --output a new or empty folder.")
    else:
        _rewrite_folder(rewriting, path, output)


def visible_files(folder: Path, left_out: Counter[str]) -> list[Path]:
    """Return a folder's files at any depth, with 2.txt before 10.txt, and count the hidden ones."""
    files = []
    for path in folder.rglob("*"):
        parts = path.relative_to(folder).parts
        is_hidden = any(part.startswith((".", "~$", "__MACOSX", "Thumbs.db")) for part in parts)
        if path.is_symlink() and not path.is_file():
            left_out["link"] += 1
        elif is_hidden and path.is_file():
            left_out["hidden file"] += 1
        elif path.is_file():
            files.append(path)
    if not files:
        raise DataError(f"{folder} is a folder with no files in it. Check the path.")
    return sorted(files, key=_natural_sort_key)


def _natural_sort_key(path: Path) -> str:
    """Pad each number in a path with zeros, so that the numbers sort by their value."""
    return re.sub(r"\d+", lambda number: number[0].zfill(20), str(path))


def _rewrite_folder(rewriting: Rewriting, folder: Path, output: Path) -> None:
    """Rewrite each file that can be read. The others are reported by their redacted names."""
    files = visible_files(folder, rewriting.summary.left_out)
    rewriting.progress.total_bytes = sum(path.stat().st_size for path in files)
    prepared: dict[Path, tuple[Format, int]] = {}
    errors: dict[Path, str] = {}
    for path in files:
        try:
            with open_binary(path) as stream:
                prepared[path] = _first_pass(rewriting, str(path), stream)
        except DataError as error:
            errors[path] = str(error)

    pdf_paths = {path for path, (file_format, _) in prepared.items() if file_format is text.PDF}
    new_paths = _new_paths(rewriting, folder, files, pdf_paths)
    with replacing(output) as new_folder:
        new_folder.mkdir()
        for path, (document_format, bookmark) in prepared.items():
            try:
                with open_binary(path) as stream:
                    source = _source(rewriting, new_paths[path].as_posix(), stream)
                    target = new_folder / new_paths[path]
                    _second_pass(rewriting, source, document_format, bookmark, target)
            except DataError as error:
                errors[path] = str(error)
    for path, message in errors.items():
        rewriting.summary.failures.append(message.replace(str(path), new_paths[path].as_posix()))


def _new_paths(
    rewriting: Rewriting, folder: Path, files: list[Path], pdf_paths: set[Path]
) -> dict[Path, PurePath]:
    """Rewrite the names of the files and of their folders. No two get the same name."""
    stems: dict[Path, str] = {}
    suffixes: dict[Path, str] = {}
    for file in files:
        for parent in reversed(file.relative_to(folder).parents[:-1]):
            stems[folder / parent] = parent.name
        # What follows the last dot may be a surname, so only a short suffix is taken for one.
        suffix = re.search(
            r"(?i)(?:\.(?:\w{1,3}|docx|xlsx|jsonl?|html|mbox))?(?:\.gz)?$", file.name
        )
        stems[file] = file.name[: suffix.start()] if suffix else file.name
        suffixes[file] = ".txt" if file in pdf_paths else file.name[len(stems[file]) :]

    # The names are redacted as one section, which writes its results back into `stems`. It has no
    # bytes of its own: `bytes()` is empty.
    section = Section(bytes)
    for path, stem in stems.items():
        section.add(Piece(stem, "title", column="file names"), partial(setitem, stems, path))
    for _ in rewriting.rewrite([section], rewriting.learn([section])):
        pass

    new_paths: dict[Path, PurePath] = {folder: PurePath()}
    taken: set[str] = set()
    last_numbers: dict[str, int] = {}
    for path, stem in stems.items():
        suffix_text = suffixes.get(path, "")
        # Asterisks, slashes, line breaks, and names such as ".." are unsafe in a path.
        safe_stem = re.sub(r"[*/\\\n]|^\.+$", "x", stem)
        wanted_path = str(new_paths[path.parent] / safe_stem)
        unique = free_key(
            wanted_path,
            lambda name: f"{name}{suffix_text}".lower() in taken,  # noqa: B023
            last_numbers,
        )
        taken.add(f"{unique}{suffix_text}".lower())
        new_paths[path] = PurePath(f"{unique}{suffix_text}")
    return new_paths
