"""The `tag` and `classify` commands, and `tag`'s tables of mentions and of counts."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

import ner_app
from ner_app.cli import options
from ner_app.cli.streaming import Job, Pipe, choose_format, open_job, write_results
from ner_app.errors import DataError, SettingsError
from ner_app.formats.contract import ReadOptions
from ner_app.formats.inputs import InputRow
from ner_app.formats.outputs import TABLE_FORMATS, Record, open_output, open_rows
from ner_app.formats.writing import text_output, to_json
from ner_app.tasks import expect, own_options
from ner_app.tasks.ner.results import (
    Document,
    count_columns,
    count_rows,
    mention_columns,
    mention_rows,
)
from ner_app.text.tokenizer import Tokenizer

_FORMAT_HELP = "By default the suffix of --output decides, or else the kind of input."

Texts = Annotated[
    list[str] | None,
    typer.Argument(metavar="TEXT", help="With no text and no --input, standard input is read."),
]
Model = Annotated[
    str, typer.Option(metavar="NAME", help="A model's folder, or a shipped model's name.")
]
Input = Annotated[
    str | None,
    typer.Option(
        "--input",
        metavar="FILE",
        help="Lines of text, a table, JSON Lines or a folder; - is standard input.",
    ),
]
Output = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Write here instead of to standard output.")
]
TagFormat = Annotated[
    Literal["text", "jsonl", "csv", "tsv", "xlsx", "conll", "conllu", "html"] | None,
    typer.Option("--format", help=_FORMAT_HELP),
]
Context = Annotated[
    bool | None,
    typer.Option(
        "--context/--no-context",
        help="A doubtful name takes its label from the rest of its document. "
        "By default the model decides.",
        show_default=False,
    ),
]
Int8 = Annotated[
    bool, typer.Option("--int8", help="Compute in 8-bit integers: faster, and nearly as accurate.")
]
Threads = Annotated[
    int | None, typer.Option(min=1, metavar="N", help="Threads for the model. Default: all cores.")
]
# Repeating a text for each of its mentions makes the table grow with the square of its length.
_LONGEST_REPEATED_TEXT = 1000
# A sentence is cut this many characters from the mention, since some texts have no full stops.
_MAX_CONTEXT_CHARACTERS = 300
_LINE_END = re.compile(r"\r\n?|\n")


@options.with_flags(options.reading_texts, options.reading_rows, options.reading_units)
def tag(
    texts: Texts = None,
    model: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="A model's folder, or a shipped model's name. "
            "By default, each sentence goes to the shipped tagger for its language.",
        ),
    ] = None,
    source: Input = None,
    output: Output = None,
    output_format: TagFormat = None,
    min_score: Annotated[
        float, typer.Option(min=0, max=1, metavar="X", help="Leave out less probable entities.")
    ] = 0.0,
    context: Context = None,
    rules: options.Rules = None,
    types: Annotated[
        str | None, typer.Option(metavar="A,B", help="Keep only the entities with these labels.")
    ] = None,
    per_entity: Annotated[
        bool, typer.Option("--per-entity", help="Write a table with a row for each entity.")
    ] = False,
    counts: Annotated[
        bool, typer.Option("--counts", help="Write each distinct entity, the most frequent first.")
    ] = False,
    threads: Threads = None,
    int8: Int8 = False,
    **reading: Any,
) -> None:
    """Find the entities in texts."""
    if per_entity and counts:
        raise SettingsError("--per-entity and --counts are two tables: give one of them.")
    tagger = _load("tag", model, threads, int8, rules)
    # Only some taggers have these options. None stands for an option that was left out.
    task_options = {"types": types, "per_entity": per_entity or None, "counts": counts or None}
    own_options(tagger.task, task_options, lambda task: task.options)
    pipe = partial(tagger.pipe, min_score=min_score, context=context)
    if types is not None:
        pipe = partial(pipe, types=types)
    with open_job(texts, source, ReadOptions(**reading), output) as job:
        if per_entity:
            write_mentions(job, tagger.tokenizer, pipe, output_format)
        elif counts:
            write_counts(job, pipe, output_format)
        else:
            write_results(job, tagger, pipe, output_format)


@options.with_flags(options.reading_texts, options.reading_rows, options.reading_units)
def classify(
    texts: Texts = None,
    model: Model = "en-sentiment",
    source: Input = None,
    output: Output = None,
    output_format: Annotated[
        Literal["text", "jsonl", "csv", "tsv", "xlsx", "html"] | None,
        typer.Option("--format", help=_FORMAT_HELP),
    ] = None,
    explain: Annotated[
        bool, typer.Option("--explain", help="Show how much each word moved the answer.")
    ] = False,
    threads: Threads = None,
    int8: Int8 = False,
    **reading: Any,
) -> None:
    """Give each text a class, such as its sentiment."""
    classifier = _load("classify", model, threads, int8)
    with open_job(texts, source, ReadOptions(**reading), output) as job:
        write_results(job, classifier, partial(classifier.pipe, explain=explain), output_format)


def _load(
    command: str, name: str | None, threads: int | None, int8: bool, rules: options.Rules = None
) -> Any:
    """Load a model, and refuse it if it is not for this command."""
    model = ner_app.load(name, threads=threads, rules=rules, int8=int8)
    return model if name is None else expect(model, command, name=name)


def write_mentions(
    job: Job, tokenizer: Tokenizer, pipe: Pipe[Document], format: str | None
) -> None:
    """Write a row for each entity, after its source's columns."""
    format = _table_format(job, format)
    blank = dict.fromkeys(["row", *mention_columns(_blank(pipe).optional_fields)])
    inputs = replace(job.inputs, may_copy=False)
    with (
        open_output(format, job.output, inputs, blank) as write,
        closing(job.results(pipe)) as results,
    ):
        for row, document in results:
            if not document.entities:
                continue
            if inputs.text_unit != "line":
                mentions = _mentions_in_prose(row, document, tokenizer)
            else:
                mentions = _mentions_in_row(row, document, tokenizer)
            for source, mention in mentions:
                write(source, mention)


def _mentions_in_prose(
    row: InputRow, document: Document, tokenizer: Tokenizer
) -> Iterator[tuple[InputRow, Record]]:
    """Yield the mentions in a paragraph or a file, each with its own sentence and line."""
    sentences = _Sentences(row.text, tokenizer)
    line_ends = [match.end() for match in _LINE_END.finditer(row.text)]
    for mention in mention_rows(document):
        sentence = sentences.around(mention["start"], mention["end"])
        source = row._replace(text=sentence, fields={**row.fields, "sentence": sentence})
        line = row.place.line + bisect_right(line_ends, mention["start"])
        yield source, {"row": line, **mention}


def _mentions_in_row(
    row: InputRow, document: Document, tokenizer: Tokenizer
) -> Iterator[tuple[InputRow, Record]]:
    """Yield the mentions in a line, a cell or a record, each with all of that row's fields."""
    # `parts` gives the (name, start, end) of each field within the text. A plain line has none.
    if not row.parts:
        row = row._replace(
            fields={**row.fields, "text": row.text}, parts=[("text", 0, len(row.text))]
        )
    sentences = None
    if len(row.text) > _LONGEST_REPEATED_TEXT and len(document.entities) > 1:
        sentences = _Sentences(row.text, tokenizer)
    for mention in mention_rows(document):
        source = row if sentences is None else _with_excerpts(row, sentences, mention)
        yield source, {"row": row.place.line, **mention}


def _with_excerpts(row: InputRow, sentences: "_Sentences", mention: Record) -> InputRow:
    """Shorten the long fields of a text to the mention's sentence, with ellipses at the cuts."""
    fields = dict(row.fields)
    for name, start, end in row.parts:
        if end - start <= _LONGEST_REPEATED_TEXT:
            continue
        if start <= mention["start"] < end:
            fields[name] = f"… {sentences.around(mention['start'], mention['end'])} …"
        else:
            fields[name] = "…"
    return row._replace(fields=fields)


class _Sentences:
    """A text's sentences, as the model's tokenizer finds them."""

    def __init__(self, text: str, tokenizer: Tokenizer) -> None:
        self._text = text
        tokens = tokenizer.split([text])
        # These are the offsets of the sentence boundaries, with both ends of the text.
        self._starts = [0, *tokens.starts[tokens.opens_sentence].tolist(), len(text)]

    def around(self, start: int, end: int) -> str:
        """Return the sentence that holds `text[start:end]`, or the sentences that it runs over."""
        # Binary search finds the last boundary at or before `start`, and the first from `end` on.
        excerpt_start = self._starts[bisect_right(self._starts, start) - 1]
        excerpt_end = self._starts[bisect_left(self._starts, end)]
        excerpt_start = max(excerpt_start, start - _MAX_CONTEXT_CHARACTERS)
        excerpt_end = min(excerpt_end, end + _MAX_CONTEXT_CHARACTERS)
        return self._text[excerpt_start:excerpt_end].strip()


def write_counts(job: Job, pipe: Pipe[Document], format: str | None) -> None:
    """Write a row for each distinct entity, the most frequent first."""
    format = _table_format(job, format)
    columns = count_columns(_blank(pipe).has_rules)
    rows = count_rows(document for _, document in job.results(pipe))
    if format == "jsonl":
        with text_output(job.output) as stream:
            for row in rows:
                stream.write(to_json({column: row[column] for column in columns}) + "\n")
    else:
        with open_rows(format, job.output, job.inputs.table) as write_row:
            write_row(columns)
            for row in rows:
                write_row([row[column] for column in columns])


def _blank(pipe: Pipe[Document]) -> Document:
    """Return the result for an empty text, which shows what fields the entities will have."""
    [blank] = pipe([""])
    return blank


def _table_format(job: Job, asked: str | None) -> str:
    """Choose a table's format. `text` becomes TSV if the user chose it, and CSV by default."""
    format = asked or choose_format(job.output, job.inputs)
    if format == "text":
        is_asked = asked is not None or (job.output is not None and job.output.suffix)
        return "tsv" if is_asked else "csv"
    if format not in (*TABLE_FORMATS, "jsonl"):
        raise DataError(f"A table of entities cannot be {format}. Use csv, tsv, xlsx or jsonl.")
    return format
