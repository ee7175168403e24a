"""The `tag` and `classify` commands."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

import ner_app
from ner_app.cli import options
from ner_app.cli.entity_tables import write_counts, write_mentions
from ner_app.cli.streaming import choose_format, open_job, write_results
from ner_app.errors import DataError, SettingsError
from ner_app.formats.contract import ReadOptions
from ner_app.formats.inputs import InputRow
from ner_app.formats.outputs import COLUMN_FORMATS
from ner_app.formats.table import as_list, is_blank
from ner_app.tasks import expect, own_options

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
    bool,
    typer.Option("--int8", help="Compute in 8-bit integers: often faster, nearly as accurate."),
]
Threads = Annotated[
    int | None, typer.Option(min=1, metavar="N", help="Threads for the model. Default: all cores.")
]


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
        bool,
        typer.Option(
            "--counts",
            help="Write each distinct entity, the most frequent first. As html, a summary page.",
        ),
    ] = False,
    group: Annotated[
        bool, typer.Option("--group", help="In those tables, join the variants of one name.")
    ] = False,
    sentiment: Annotated[
        bool, typer.Option("--sentiment", help="Say how the text feels about each entity.")
    ] = False,
    sentiment_model: Annotated[
        str | None,
        typer.Option(
            metavar="NAME", help="A `spans` model to do that, in place of the shipped one."
        ),
    ] = None,
    threads: Threads = None,
    int8: Int8 = False,
    **reading: Any,
) -> None:
    """Find the entities in texts, or label the spans that come with them."""
    if per_entity and counts:
        raise SettingsError("--per-entity and --counts are two tables: give one of them.")
    if group and not (per_entity or counts):
        raise SettingsError("--group joins names in a table: add --counts or --per-entity.")
    tagger = _load("tag", model, threads, int8, rules)
    # Only some taggers have these options. None stands for an option that was left out.
    task_options = {
        "types": types,
        "per_entity": per_entity or None,
        "counts": counts or None,
        "sentiment": sentiment or sentiment_model,
    }
    chosen = own_options(tagger.task, task_options, lambda task: task.options)
    if tagger.task == "spans":
        if min_score or context is not None:
            raise SettingsError(
                "A span classifier labels every span: leave out --min-score and --context."
            )
        with open_job(texts, source, ReadOptions(**reading), output) as job:
            span_job = replace(job, input_of=_text_and_spans)
            write_results(span_job, tagger, tagger.pipe, output_format, blank_input=("", []))
        return

    pipe = partial(tagger.pipe, min_score=min_score, context=context)
    if types is not None:
        pipe = partial(pipe, types=types)
    if sentiment_model is not None:
        pipe = partial(pipe, sentiment=ner_app.load(sentiment_model, threads=threads, int8=int8))
    elif sentiment:
        pipe = partial(pipe, sentiment=True)

    with open_job(texts, source, ReadOptions(**reading), output) as job:
        if per_entity:
            write_mentions(job, tagger.tokenizer, pipe, output_format, group)
        elif counts:
            write_counts(job, pipe, output_format, group)
        else:
            format = output_format or choose_format(job.output, job.inputs)
            if "sentiment" in chosen and format in COLUMN_FORMATS:
                raise SettingsError(f"{format} has no place for a sentiment: use jsonl or a table.")
            write_results(job, tagger, pipe, format)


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
    model: Any = ner_app.load(name, threads=threads, rules=rules, int8=int8)
    return model if name is None else expect(model, command, name=name)


def _text_and_spans(row: InputRow) -> tuple[str, object]:
    """Return what a span classifier needs of a row. A table's cell holds its spans as JSON."""
    from ner_app.tasks.spans.classifier import checked_input

    cells = [row.fields[name] for name in ("spans", "entities") if name in row.fields]
    if not cells and row.text.strip():
        raise DataError(
            f"{row.place}: this model labels only the spans that it is given. Give records such "
            'as {"text": "Good soup", "spans": [[5, 9]]}, or have it judge the names that a '
            "tagger finds, with --sentiment-model."
        )
    spans = [] if not cells or is_blank(cells[0]) else as_list(cells[0])
    return checked_input((row.text, spans), f"{row.place}: the text")
