"""Reads the texts of a prediction command, and streams its results to the output."""

import io
import logging
import os
import re
import shlex
import sys
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass
from itertools import tee
from pathlib import Path
from typing import Any, TypeVar

import typer

from ner_app.display import terminal
from ner_app.errors import DataError, warn
from ner_app.formats.conll_writing import has_token_tags
from ner_app.formats.contract import ReadOptions
from ner_app.formats.corpus import Place, is_withholding
from ner_app.formats.inputs import InputRow, Inputs, inputs_from_texts, open_inputs
from ner_app.formats.outputs import (
    COLUMN_FORMATS,
    Record,
    adds_to_input,
    format_for,
    input_format,
    losses,
    open_output,
)
from ner_app.formats.writing import is_live, refuse_folder, text_output
from ner_app.runtime.labeller import Labeller
from ner_app.runtime.predictor import Result
from ner_app.system import expand_path, forget_input, is_same_file, refuse_input
from ner_app.text.spans import Tokenised

R = TypeVar("R", bound=Result)
#: A model's `pipe`, with the command's options already applied.
Pipe = Callable[[Iterable[str | Tokenised]], Iterable[R]]
WriteResult = Callable[[InputRow, Result], object]

# This matches an argument such as "reviews.csv".
_FILE_NAME = re.compile(r"\S+\.(txt|csv|tsv|jsonl?|xlsx|conll|parquet|gz)", re.IGNORECASE)
# These formats are for people to read. `format_for` knows the suffixes of those that hold data.
_DISPLAY_FORMATS = {".txt": "text", ".html": "html", ".htm": "html"}


@dataclass
class Job:
    """A command's open input, and where its results go."""

    inputs: Inputs
    output: Path | None
    is_typed: bool  # Whether somebody types the lines, and waits for each one's answer.
    shows_progress: bool
    #: Makes the model's input of a row, for a model that needs more than the text.
    input_of: Callable[[InputRow], Any] | None = None

    def results(
        self, pipe: Pipe[R], by_token: bool = True
    ) -> Generator[tuple[InputRow, R], None, None]:
        """Yield each row with its result.

        With `by_token`, a row that is already tokenised, as in a CoNLL file, keeps its tokens.
        """
        if self.is_typed:
            # `pipe` reads far ahead, so it is given one line at a time.
            for row in self.inputs:
                yield from self._with_results([row], pipe, by_token)
                sys.stdout.flush()
        elif self.shows_progress:
            yield from _with_progress_bar(
                self._with_results(self.inputs, pipe, by_token), self.inputs
            )
        else:
            yield from self._with_results(self.inputs, pipe, by_token)

    def _with_results(
        self, rows: Iterable[InputRow], pipe: Pipe[R], by_token: bool
    ) -> Iterator[tuple[InputRow, R]]:
        """Pair rows with results, holding only the rows that `pipe` has read ahead."""

        def text_of(row: InputRow) -> str | Tokenised:
            has_tokens = by_token and row.tokens is not None
            return Tokenised(row.text, row.tokens or ()) if has_tokens else row.text

        rows_to_pair, rows_for_model = tee(rows)
        return zip(rows_to_pair, pipe(map(self.input_of or text_of, rows_for_model)), strict=True)


@contextmanager
def open_job(
    texts: list[str] | None, source: str | None, reading: ReadOptions, output: Path | None
) -> Iterator[Job]:
    """Open a job for `texts`, or else for the rows of `source` or standard input."""
    if texts and source is not None:
        raise DataError("Give texts or --input, not both.")
    reads_stdin = not texts and source in (None, "-")
    is_typed = reads_stdin and sys.stdin.isatty() and reading.text_unit == "line"
    with ExitStack() as stack:
        if texts:
            _warn_of_file_name(texts)
            inputs = inputs_from_texts(texts)
        elif is_typed:
            logging.getLogger(__name__).info("Type one text a line. Ctrl-D ends (Windows: Ctrl-Z).")
            inputs = inputs_from_texts(line.rstrip("\r\n") for line in sys.stdin)
        else:
            inputs = stack.enter_context(open_inputs("-" if source is None else source, reading))
        if output is None:
            # With `>>` to its own input, the command would go on to read its results.
            with suppress(io.UnsupportedOperation):
                refuse_input(sys.stdout.fileno())
        prints_to_terminal = output is None and sys.stdout.isatty()
        shows_progress = not (texts or is_typed or prints_to_terminal) and sys.stderr.isatty()
        yield Job(inputs, output, is_typed, shows_progress)


def _warn_of_file_name(texts: list[str]) -> None:
    """Point to --input if a text looks like the name of a file."""
    for text in texts:
        # Unlike Path.is_file, this accepts a text that is too long to be a name.
        if not (os.path.isfile(text) or _FILE_NAME.fullmatch(text)):  # noqa: PTH113
            continue
        if is_withholding():
            warn("An argument was taken as a text. To read a file, use --input FILE")
        else:
            warn(f"{text} was taken as a text. To read a file, use --input {shlex.quote(text)}")
        return


def _with_progress_bar(
    results: Iterable[tuple[InputRow, R]], inputs: Inputs
) -> Iterator[tuple[InputRow, R]]:
    """Pass the results on, while a bar shows how much of the input has been read."""
    from rich import progress
    from rich.console import Console

    bar = progress.Progress(
        progress.TextColumn("{task.fields[count]:,} texts"),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeRemainingColumn(elapsed_when_finished=True),
        console=Console(stderr=True),
        redirect_stdout=False,
    )
    task = bar.add_task("", total=inputs.size, count=0)
    with bar:
        for count, row_and_result in enumerate(results, 1):
            yield row_and_result
            bar.update(task, completed=inputs.position(), count=count)


def write_results(
    job: Job, model: Labeller, pipe: Pipe[R], format: str | None, blank_input: Any = ""
) -> None:
    """Run a job's texts through `pipe`, and write each result as it comes."""
    # The result for an empty text shows which fields the output will have.
    [blank_result] = pipe([blank_input])
    blank_record = blank_result.to_record()
    format = format or choose_format(job.output, job.inputs)
    is_in_place = _allow_in_place(job, format, blank_record)
    with (
        open_results(format, job.output, job.inputs, blank_record, model.all_labels) as write,
        closing(job.results(pipe, by_token=has_token_tags(blank_record))) as results,
    ):
        for row, result in results:
            write(with_tokens(row, model, format), result)
        # Raising inside the block discards the output, so the input stays as it was.
        if is_in_place and (lost := losses(format, job.inputs)):
            raise DataError(
                f"{job.output} is also the input, and would lose what is not written back. "
                f"Write to another file. It has {lost[0]}"
            )


def _allow_in_place(job: Job, format: str, blank: Record) -> bool:
    """Let the output replace the input, if they are one file and the output only adds to it."""
    if job.output is None or job.inputs.file is None or is_live(job.output):
        return False
    if not is_same_file(expand_path(job.output), job.inputs.file):
        return False
    if not adds_to_input(format, job.inputs, blank):
        return False
    forget_input(job.inputs.file)
    return True


def with_tokens(row: InputRow, model: Labeller, format: str) -> InputRow:
    """Give a raw text the model's tokens, if the format has one token on each line."""
    if row.tokens is None and format in COLUMN_FORMATS:
        return row._replace(tokens=model.tokenizer.tokens(row.text))
    return row


def choose_format(output: Path | None, inputs: Inputs) -> str:
    """Choose a format by the output's suffix, or else one that keeps all of the input's fields."""
    if output is None or (not output.suffix and is_live(output)):
        if inputs.kind == "table":
            return "tsv" if input_format(inputs) == "tsv" else "csv"
        return "jsonl" if inputs.kind == "records" or inputs.table else "text"
    refuse_folder(output)
    suffix = output.suffix.lower()
    source_format = input_format(inputs)
    if suffix == ".txt" and source_format and inputs.table:
        # A table in a .txt file, such as Excel's "Unicode Text", comes back as that table.
        is_same_suffix = inputs.table.name.lower().endswith(".txt")
        if is_same_suffix and source_format != "xlsx":
            return source_format
    format = _DISPLAY_FORMATS.get(suffix) or format_for(output)
    if format is None:
        raise DataError(
            f"{output}: the suffix names no format for these results. "
            "End the name in .jsonl, .csv, .xlsx, .html or .txt, or give --format."
        )
    return format


def open_results(
    format: str, output: Path | None, inputs: Inputs, blank: Record, labels: Sequence[str] = ()
) -> AbstractContextManager[WriteResult]:
    """Open the output, and give a function that writes a row with its result.

    `blank` is the record of the empty text, and `labels` are those that the model can give.
    """
    if format == "text":
        return _text_results(output, inputs)
    if format == "html":
        return _page_of_results(output, inputs, labels)
    return _data_results(format, output, inputs, blank, labels)


@contextmanager
def _data_results(
    format: str, output: Path | None, inputs: Inputs, blank: Record, labels: Sequence[str]
) -> Iterator[WriteResult]:
    with open_output(format, output, inputs, blank, labels) as write:
        yield lambda row, result: write(row, result.to_record())


@contextmanager
def _text_results(output: Path | None, inputs: Inputs) -> Iterator[WriteResult]:
    def line(row: InputRow, result: Result, colour: bool = False) -> str:
        passage = result.passage()
        if file := _file_field(row, inputs):
            passage = passage._replace(heading=f"{file}: {passage.heading}".rstrip())
        return terminal.paragraph(passage, colour=colour) + "\n"

    if output is not None:
        with text_output(output) as stream:
            yield lambda row, result: stream.write(line(row, result))
    elif terminal.shows_colour(sys.stdout):
        # Unlike print, echo makes the colours work on an old Windows console.
        yield lambda row, result: typer.echo(line(row, result, colour=True), nl=False)
    else:
        # Standard output keeps the console's encoding here, since a person reads it.
        yield lambda row, result: sys.stdout.write(line(row, result))


@contextmanager
def _page_of_results(
    output: Path | None, inputs: Inputs, labels: Sequence[str]
) -> Iterator[WriteResult]:
    from ner_app.display import pages

    def article(row: InputRow, result: Result) -> str:
        return pages.result(place_of(row, inputs), result.passage(), labels, result.warnings)

    with text_output(output) as stream:
        stream.write(pages.start("Results"))
        yield lambda row, result: stream.write(article(row, result))
        stream.write(pages.END)


def place_of(row: InputRow, inputs: Inputs) -> Place:
    """Return where a row came from, as a page shows that: without the input's folder."""
    file = _file_field(row, inputs)
    # A redacted page leaves out the input file's name, which may hold a person's name.
    if not file and not is_withholding():
        file = Path(row.place.file).name
    return row.place._replace(file=file)


def _file_field(row: InputRow, inputs: Inputs) -> str:
    """Return the name of the row's source file, if the reader added one as the field `file`.

    In a table, a column named `file` is the user's own data, so it is ignored.
    """
    return "" if inputs.source_table else row.fields.get("file", "")
