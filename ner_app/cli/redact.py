"""The `redact` and `restore` commands.

`redact` has two kinds of output. It rewrites a document in the document's own format, or it writes
records, one for each text, in the formats that `tag` writes. Either way it takes two passes:
the first (`learn`) finds the personal details, and the second (for records, `hand_over`) reads the
input again and writes the result.
"""

import io
import logging
import os
import re
import shutil
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from ner_app.api import redaction as api
from ner_app.cli import options, predict
from ner_app.cli.streaming import choose_format, open_job, open_results
from ner_app.errors import DataError
from ner_app.formats.contract import ReadOptions, Request
from ner_app.formats.corpus import withholding_data
from ner_app.formats.inputs import InputRow, Inputs
from ner_app.formats.libraries import is_hub_name
from ner_app.formats.opening import open_binary
from ner_app.formats.outputs import COLUMN_FORMATS, format_for
from ner_app.formats.text_file import suffix_of
from ner_app.formats.writing import text_output
from ner_app.redaction import files, records
from ner_app.redaction.contract import Format, Source
from ner_app.redaction.progress import progress_bars
from ner_app.rules.matchers import Match, coverage
from ner_app.system import expand_path, note_input, refuse_input
from ner_app.tasks.ner.findings import Piece
from ner_app.tasks.ner.redacted import Mapping, Redacted
from ner_app.text.spans import cut_tokens
from ner_app.text.tokenizer import Tokenizer

log = logging.getLogger(__name__)

_STANDARD_INPUT = "<stdin>"
# `tag` reads files of these formats too, so they have rows from which to make records.
_FORMATS_WITH_ROWS = ("text", "csv", "tsv", "JSON", "xlsx")
_DOCUMENT_DATA_FORMATS = (None, "text", "csv", "tsv", "tsv-unquoted", "json", "jsonl", "xlsx")

Input = Annotated[
    str | None,
    typer.Option("--input", metavar="FILE", help="A document or a folder; - is standard input."),
]


def _labels_option(description: str) -> Any:
    return typer.Option(metavar="A,B", help=description)


@options.with_flags(options.reading_texts, options.reading_rows, options.reading_units)
def redact(
    texts: predict.Texts = None,
    model: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="By default, the shipped tagger for each language."),
    ] = None,
    source: Input = None,
    output: predict.Output = None,
    output_format: predict.TagFormat = None,
    keep_column: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Leave this column or key as it is. Repeatable."),
    ] = None,
    rules: options.Rules = None,
    add_types: Annotated[str | None, _labels_option("Remove these labels as well.")] = None,
    keep_types: Annotated[str | None, _labels_option("Leave these labels in the text.")] = None,
    types: Annotated[str | None, _labels_option("Remove these labels, and no others.")] = None,
    style: Annotated[
        Literal["label", "numbered", "mask", "hash"] | None,
        typer.Option(
            help="[PER], [PER_1], ***** or a hash, whose key is read from $NER_APP_HASH_KEY. "
            "The default is label, or numbered with --mapping."
        ),
    ] = None,
    mapping: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", help="Record the details here, for `restore`. Keep it secret."
        ),
    ] = None,
    min_score: Annotated[
        float | None,
        typer.Option(
            metavar="X",
            help="Remove a word at least this likely to be a name. The default is 0.2 for English "
            "prose, and lower for posts and other languages.",
        ),
    ] = None,
    threads: predict.Threads = None,
    int8: predict.Int8 = False,
    **reading: Any,
) -> None:
    """Replace the personal details in texts and documents. It misses some, and is no guarantee."""
    redactor = api.redactor(
        model,
        types=types,
        add_types=add_types,
        keep_types=keep_types,
        style=style,
        mapping=mapping,
        min_score=min_score,
        rules=rules,
        threads=threads,
        int8=int8,
    )
    output = expand_path(output) if output else None
    api.check_mapping_place(redactor.mapping, expand_path(source) if source else None, output)
    is_typed = source in (None, "-") and not texts and sys.stdin.isatty()
    # A bar would be drawn over the results, if those went to the terminal too.
    prints_to_terminal = output is None and sys.stdout.isatty()
    shows_progress = sys.stderr.isatty() and not (is_typed or prints_to_terminal)
    with (
        withholding_data(),
        progress_bars(shows_progress) as progress,
        files.redacting(redactor, ReadOptions(**reading), keep_column or (), progress) as redaction,
    ):
        if texts or is_typed or is_hub_name(source or ""):
            _write_records(redaction, texts, source, output, output_format)
        elif source is not None and os.path.isdir(expand_path(source)):  # noqa: PTH112
            _redact_folder(redaction, source, output, output_format)
        else:
            _redact_file(redaction, source or "-", output, output_format)
    _report(redaction.summary, str(redaction.summary))


def restore(
    texts: predict.Texts = None,
    *,
    mapping: Annotated[
        Path, typer.Option(metavar="FILE", help="The file that `redact --mapping` wrote.")
    ],
    source: Input = None,
    output: predict.Output = None,
    encoding: options.Encoding = None,
) -> None:
    """Put the details back in place of their placeholders."""
    if texts and source is not None:
        raise DataError("Give texts or --input, not both.")
    loaded_mapping = Mapping.read(mapping)
    note_input(expand_path(mapping))
    output = expand_path(output) if output else None
    restoration = files.Restoration(loaded_mapping, ReadOptions(encoding=encoding))
    if texts:
        with text_output(output) as stream:
            stream.writelines(f"{loaded_mapping.restore(text)}\n" for text in texts)
    elif source is not None and os.path.isdir(expand_path(source)):  # noqa: PTH112
        files.rewrite_path(restoration, expand_path(source), output)
    else:
        with _seekable_input(source or "-", output) as (name, content):
            files.rewrite_stream(restoration, name, content, output)
    api.warn_of_unknown(loaded_mapping)
    _report(restoration.summary)


def _report(summary: files.Summary, counts_text: str = "") -> None:
    """Log the counts, and then raise an error if any file of a folder could not be read."""
    for failure in summary.failures:
        log.warning(f"not written: {failure}")
    for line in counts_text.splitlines():
        log.info(line)
    if summary.failures:
        failed = len(summary.failures)
        raise DataError(f"{failed:,} of the files could not be read. The others were written.")


@contextmanager
def _seekable_input(source: str, output: Path | None) -> Iterator[tuple[str, io.BufferedReader]]:
    """Open the input so that it can be read twice. A pipe is copied to a file that has no name."""
    with ExitStack() as stack:
        if source == "-":
            name = _STANDARD_INPUT
            stream: Any = sys.stdin.buffer
            with suppress(OSError):  # A notebook's standard input has no descriptor.
                note_input(stream.fileno())
        else:
            name = source
            stream = stack.enter_context(open_binary(expand_path(source)))
        with suppress(io.UnsupportedOperation):
            refuse_input(output or sys.stdout.fileno())
        if source == "-" or not stream.seekable():
            copy = stack.enter_context(tempfile.TemporaryFile())
            shutil.copyfileobj(stream, copy)
            copy.flush()
            stream = stack.enter_context(open(copy.fileno(), "rb", closefd=False))
            stream.seek(0)
        yield name, stream


def _has_record_suffix(output: Path | None) -> bool:
    """Tell whether an output's suffix is one that `tag` writes."""
    suffix = suffix_of(str(output))
    return suffix in (".txt", ".html", ".htm") or format_for(str(output)) is not None


def _redact_folder(
    redaction: files.Redaction, source: str, output: Path | None, output_format: str | None
) -> None:
    """Redact a folder into a new folder, or into records if all of its files have rows."""
    folder = expand_path(source)
    if output and not output_format and (output.is_dir() or not _has_record_suffix(output)):
        files.rewrite_path(redaction, folder, output)
        return
    # Records are refused if any file is a document such as an email or a web page. Read as lines of
    # text, its encoded parts or its markup would hide personal details from the tagger.
    for path in files.visible_files(folder, Counter()):
        with open_binary(path) as stream, suppress(DataError):
            document_format = files.choose_format(
                Source(path.name, stream, Request(redaction.options))
            )
            if document_format.name not in _FORMATS_WITH_ROWS:
                break
    else:
        _write_records(redaction, None, source, output, output_format)
        return
    raise DataError(
        f"{source} holds documents ({document_format.name}), which come back as a folder of "
        "documents. Give --output the name of a new folder, and no --format."
    )


def _redact_file(
    redaction: files.Redaction, source: str, output: Path | None, output_format: str | None
) -> None:
    """Redact one file or standard input, into its own format or into records."""
    has_only_records = redaction.options.data_format not in _DOCUMENT_DATA_FORMATS
    if has_only_records or suffix_of(source) in files.RECORD_SUFFIXES:
        _write_records(redaction, None, source, output, output_format)
        return
    with _seekable_input(source, output) as (name, stream):
        document = Source(name, stream, Request(redaction.options), redaction.kept_columns)
        document_format = files.choose_format(document)
        if _keeps_its_format(document_format, name, output, output_format):
            files.rewrite_stream(redaction, name, stream, output)
        elif document_format.name not in _FORMATS_WITH_ROWS:
            _write_document_as_records(redaction, document_format, document, output, output_format)
        elif name == _STANDARD_INPUT or not expand_path(source).is_file():
            with _as_standard_input(stream):
                _write_records(redaction, None, "-", output, output_format)
        else:
            _write_records(redaction, None, source, output, output_format)


@contextmanager
def _as_standard_input(stream: io.BufferedReader) -> Iterator[None]:
    """Let the copy of a pipe stand in for the pipe, which has been read to its end."""
    stream.seek(0)
    original = sys.stdin
    sys.stdin = io.TextIOWrapper(stream)
    try:
        yield
    finally:
        sys.stdin = original


def _keeps_its_format(
    document_format: Format, name: str, output: Path | None, output_format: str | None
) -> bool:
    """Tell whether a document comes back as itself, and not as records in another format."""
    if output_format:
        return output_format == document_format.name.lower()
    if output is None:
        # A workbook is printed as CSV, and a terminal shows a text's placeholders in colour.
        return not (
            document_format.is_binary or (document_format.name == "text" and sys.stdout.isatty())
        )
    suffix = suffix_of(str(output))
    if suffix_of(name) == ".json" and suffix != ".json":
        return not _has_record_suffix(output)
    return suffix in (suffix_of(name), *document_format.suffixes) or not _has_record_suffix(output)


def _write_document_as_records(
    redaction: files.Redaction,
    document_format: Format,
    document: Source,
    output: Path | None,
    output_format: str | None,
) -> None:
    """Write records for a document that `tag` cannot read, such as an email."""
    # The writer needs an `Inputs` only to describe the source, so this one has no rows.
    inputs = Inputs(iter(()), "lines")
    output_format = output_format or choose_format(output, inputs)
    with _open_records(redaction, inputs, output, output_format) as write:
        first_pass_source = Source(document.name, document.stream, Request(redaction.options))
        first_pass_source.kept_columns = document.kept_columns
        sections = records.document_as_records(
            document_format.read(first_pass_source), document.name, write
        )
        bookmark = files.learn_document(redaction, document, sections, document_format)
        sections = records.document_as_records(document_format.read(document), document.name, write)
        redaction.hand_over(sections, bookmark)
    redaction.note_left_out(document)


def _write_records(
    redaction: files.Redaction,
    texts: list[str] | None,
    source: str | None,
    output: Path | None,
    output_format: str | None,
) -> None:
    """Write a record for each text that `tag` would read."""
    with ExitStack() as stack:
        try:
            job = stack.enter_context(open_job(texts, source, redaction.options, output))
        except DataError as error:
            # The message may list the columns, and a table with no header has data in their place.
            # So the part after either phrase is redacted too. If neither occurs, `$` matches the
            # end of the message, and `columns` is empty.
            start, marker, columns = re.split(
                r"(one of these: |The columns are |$)", str(error), maxsplit=1
            )
            raise DataError(start + marker + redaction.run.with_labels(Piece(columns))) from None
        if job.is_typed:
            _answer_each_line(redaction, job.inputs, output, output_format)
        else:
            are_lines = not texts and job.inputs.text_unit == "line"
            _write_rows(redaction, job.inputs, output, output_format, are_lines)


def _write_rows(
    redaction: files.Redaction,
    inputs: Inputs,
    output: Path | None,
    output_format: str | None,
    are_lines: bool,
) -> None:
    output_format = output_format or choose_format(output, inputs)
    recorder = records.RecordRedaction(redaction, are_lines)
    # The rows are spooled so that both passes can read them. `as recorder.write` below stores the
    # output's write function in that attribute.
    with records.spooled(inputs, redaction.progress) as read_rows:
        bookmark = redaction.learn(recorder.sections(read_rows()))
        if inputs.table:
            recorder.redact_header(inputs.table)
        with _open_records(redaction, inputs, output, output_format) as recorder.write:
            redaction.hand_over(recorder.sections(read_rows()), bookmark)


def _answer_each_line(
    redaction: files.Redaction, inputs: Inputs, output: Path | None, output_format: str | None
) -> None:
    """Answer someone who is typing. A name is remembered from the line in which it first comes."""
    recorder = records.RecordRedaction(redaction, are_lines=False)
    output_format = output_format or choose_format(output, inputs)
    with _open_records(redaction, inputs, output, output_format) as recorder.write:
        for row in inputs:
            bookmark = redaction.learn(recorder.sections([row]))
            redaction.hand_over(recorder.sections([row]), bookmark)
            sys.stdout.flush()


@contextmanager
def _open_records(
    redaction: files.Redaction, inputs: Inputs, output: Path | None, output_format: str
) -> Iterator[records.WriteResult]:
    # A copy of the workbook, or of the token rows, would hold the old text.
    inputs = replace(inputs, may_copy=False)
    blank = Redacted("", []).to_record()
    labels = redaction.run.redactor.labels
    with open_results(output_format, output, inputs, blank, labels) as write:

        def write_with_tokens(row: InputRow, result: Redacted) -> None:
            if row.tokens is None and output_format in COLUMN_FORMATS:
                row = row._replace(tokens=_tokens_of(result))
            write(row, result)

        yield write_with_tokens


def _tokens_of(result: Redacted) -> list[tuple[int, int]]:
    """Cut a redacted text into tokens, of which each placeholder is one."""
    is_placeholder = coverage(len(result.text), [Match(*span) for span in result.placeholders])
    placeholder_spans = [(span.start, span.end) for span in result.placeholders]
    tokens = cut_tokens(_tokenizer().tokens(result.text), placeholder_spans)
    other_tokens = [(start, end) for start, end in tokens if not is_placeholder[start]]
    return sorted([*placeholder_spans, *other_tokens])


@cache
def _tokenizer() -> Tokenizer:
    return Tokenizer.build()
