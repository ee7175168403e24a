"""Writes `tag`'s tables of mentions and of counts, and its summary page."""

import pickle
import re
import tempfile
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import replace

from ner_app.cli.streaming import Job, Pipe, choose_format, place_of
from ner_app.errors import DataError
from ner_app.formats.inputs import InputRow
from ner_app.formats.outputs import TABLE_FORMATS, Record, open_output, open_rows
from ner_app.formats.writing import text_output, to_json
from ner_app.tasks.ner.counting import GROUP_COLUMNS, Tally
from ner_app.tasks.ner.results import Document, mention_columns, mention_rows
from ner_app.text.excerpts import Sentences
from ner_app.text.tokenizer import Tokenizer

# Repeating a text for each of its mentions makes the table grow with the square of its length.
_LONGEST_REPEATED_TEXT = 1000
_LINE_END = re.compile(r"\r\n?|\n")


def write_mentions(
    job: Job, tokenizer: Tokenizer, pipe: Pipe[Document], format: str | None, group: bool
) -> None:
    """Write a row for each entity, after its source's columns."""
    format = _table_format(job, format)
    columns = ["row", *mention_columns(_blank(pipe).optional_fields)]
    if group:
        columns += GROUP_COLUMNS
    inputs = replace(job.inputs, may_copy=False)
    mentions_in = _mentions_in_row if inputs.text_unit == "line" else _mentions_in_prose
    with (
        open_output(format, job.output, inputs, dict.fromkeys(columns)) as write,
        closing(job.results(pipe)) as results,
    ):
        tagged = ((row, document) for row, document in results if document.entities)
        annotated = _with_groups(tagged) if group else _without_groups(tagged)
        for row, document, groups in annotated:
            mentions = mentions_in(row, document, tokenizer)
            for (source, mention), group_cells in zip(mentions, groups, strict=True):
                write(source, {**mention, **group_cells})


def _without_groups(
    results: Iterable[tuple[InputRow, Document]],
) -> Iterator[tuple[InputRow, Document, list[Record]]]:
    for row, document in results:
        yield row, document, [{}] * len(document.entities)


def _with_groups(
    results: Iterable[tuple[InputRow, Document]],
) -> Iterator[tuple[InputRow, Document, list[Record]]]:
    """Add the cells that name each entity's group. The last text may still change any group."""
    tally = Tally(group=True)
    with tempfile.TemporaryFile() as waiting:
        waiting_count = 0
        for row, document in results:
            pickle.dump((row, document, tally.add(document)), waiting)
            waiting_count += 1
        entities = tally.by_key()
        waiting.seek(0)
        for _ in range(waiting_count):
            row, document, keys = pickle.load(waiting)
            yield row, document, [entities[key].group_cells() for key in keys]


def _mentions_in_prose(
    row: InputRow, document: Document, tokenizer: Tokenizer
) -> Iterator[tuple[InputRow, Record]]:
    """Yield the mentions in a paragraph or a file, each with its own sentence and line."""
    sentences = Sentences(row.text, tokenizer)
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
        sentences = Sentences(row.text, tokenizer)
    for mention in mention_rows(document):
        source = row if sentences is None else _with_excerpts(row, sentences, mention)
        yield source, {"row": row.place.line, **mention}


def _with_excerpts(row: InputRow, sentences: Sentences, mention: Record) -> InputRow:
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


def write_counts(job: Job, pipe: Pipe[Document], format: str | None, group: bool) -> None:
    """Write a row for each distinct entity, the most frequent first, or the summary page."""
    if (format or choose_format(job.output, job.inputs)) == "html":
        _write_summary(job, pipe, group)
        return
    format = _table_format(job, format)
    tally = Tally(group)
    tally.add(_blank(pipe))  # An empty input then gets the same columns as any other.
    for _, document in job.results(pipe):
        tally.add(document)
    if format == "jsonl":
        with text_output(job.output) as stream:
            for row in tally.rows():
                stream.write(to_json(row) + "\n")
    else:
        with open_rows(format, job.output, job.inputs.table) as write_row:
            write_row(tally.columns())
            for row in tally.rows():
                if group:
                    row["variants"] = " | ".join(row["variants"])
                write_row(list(row.values()))


def _write_summary(job: Job, pipe: Pipe[Document], group: bool) -> None:
    from ner_app.display.pages import where
    from ner_app.tasks.ner.summary import EntitySummary

    _blank(pipe)  # This checks the options, and loads any model for sentiment.
    with text_output(job.output) as stream:
        summary = EntitySummary(group)
        for row, document in job.results(pipe):
            summary.add(document, where(place_of(row, job.inputs)))
        stream.write(summary.to_html())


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
        raise DataError(
            f"A table of entities cannot be {format}. Use csv, tsv, xlsx or jsonl, or html with "
            "--counts."
        )
    return format
