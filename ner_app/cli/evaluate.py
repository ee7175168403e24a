"""The `evaluate` command."""

import json
from typing import Annotated, Any

import typer

import ner_app
from ner_app.cli import options
from ner_app.cli.predict import Threads


@options.with_flags(options.reading_labelled)
def evaluate(
    model: options.Model,
    data: Annotated[
        list[str], typer.Argument(metavar="DATA", help="Labelled data, scored as one set.")
    ],
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
    threads: Threads = None,
    **reading: Any,
) -> None:
    """Score a model on labelled data."""
    report = ner_app.evaluate(
        ner_app.load(model, threads=threads),
        data[0] if len(data) == 1 else data,
        **reading,
    )
    print(json.dumps(report.to_dict()) if as_json else report)
