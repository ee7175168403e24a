"""The commands that train models: `ner-app train`, `ner-app distill` and `ner-app sweep`.

Typer makes a flag of each parameter in a command's signature. These commands share many flags, so
each group of flags is declared once, as the parameters of a function that does nothing.
`options.with_flags` adds those parameters to a command's signature, and the command receives their
values in `**shared_flags`.
"""

import inspect
import json
import logging
from collections.abc import Callable, Sequence
from itertools import islice
from pathlib import Path
from typing import Annotated, Any, get_args

import typer

from ner_app import api
from ner_app.cli import options
from ner_app.cli.options import flag
from ner_app.settings import Group
from ner_app.system import expand_path
from ner_app.task import Task
from ner_app.tasks import TASKS, task_names
from ner_app.tasks.config import choices
from ner_app.text.scripts import inert

# The help shows these placeholders for a flag's value, as in `--units N`.
_METAVARS = {bool: None, int: "N", float: "X", str: "TEXT"}
_PHRASES_SHOWN = 20
_TASKS = [task for task in TASKS.values() if not task.variant_of]
_LABELLING_TASKS = [task for task in _TASKS if task.has_labels]


def _setting_flags(tasks: Sequence[Task]) -> Callable[..., None]:
    """Return a function with a parameter for each setting of these tasks, for `with_flags`.

    The settings are fields of Pydantic classes, so the signature is built at run time. The result
    is as if this had been written by hand, with a parameter for every setting:

        def flags(*, units: Annotated[int | None, typer.Option("--units")] = None): ...

    Every default is None, which means that the user left the flag out.
    """
    annotations = {}
    for task in tasks:
        for name in task.settings_class.names_in(Group.ENCODER, Group.HEAD, Group.TRAINING):
            # Word features are registered in Python, so a command could name none.
            if name not in annotations and name != "extra_features":
                annotations[name] = _setting_annotation(name, tasks)

    def flags() -> None:
        """This only carries a signature. Each flag has the name of the setting that it fills."""

    parameters = [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)
        for name, annotation in annotations.items()
    ]
    # `inspect.signature` returns `__signature__` where a function has one, in place of the
    # parameters in its definition.
    flags.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    flags.__annotations__ = annotations
    return flags


def _setting_annotation(name: str, tasks: Sequence[Task]) -> object:
    """Return the annotation that makes typer offer a setting, with its help and its defaults."""
    fields = {
        task.name: task.settings_class.model_fields[name]
        for task in tasks
        if name in task.settings_class.model_fields
    }
    # The type and the description come from the first task that has the setting.
    field = next(iter(fields.values()))
    # `get_args` takes a union apart: `int | None` gives `int` and `NoneType`.
    types = {field.annotation, *get_args(field.annotation)}
    value_type = next((scalar for scalar in (bool, int, float) if scalar in types), str)

    notes = []
    if len(fields) < len(tasks):
        notes.append(f"For {', '.join(fields)}.")
    defaults = {task: _format_default(task_field.default) for task, task_field in fields.items()}
    if len(set(defaults.values())) > 1:
        by_task = ", ".join(
            f"{default} for {task}" for task, default in defaults.items() if default
        )
        notes.append(f"Default: {by_task}.")
    elif _format_default(field.default):
        notes.append(f"Default: {_format_default(field.default)}.")

    dashed = name.replace("_", "-")
    option = typer.Option(
        f"--{dashed}/--no-{dashed}" if value_type is bool else f"--{dashed}",
        metavar="|".join(choices(field.annotation)) or _METAVARS[value_type],
        help=" ".join([str(field.description), *notes]),
        show_default=False,
        rich_help_panel=field.title,
    )
    return Annotated[value_type | None, option]


def _format_default(default: object) -> str:
    """Format a default for the help. False (off) and None (set from the data) give no text."""
    if default is None or default is False:
        return ""
    return "on" if default is True else str(default)


def _run_options(
    *,
    out: Annotated[Path, flag("The folder for the model.", "DIR")],
    dev: Annotated[
        str | None,
        flag("Data to choose the best epoch on. By default, a tenth is set aside.", "DATA"),
    ] = None,
    from_model: Annotated[
        str | None,
        typer.Option(
            "--from",
            metavar="MODEL",
            help="A model or an encoder to start from, or none. Taggers take a shipped encoder.",
        ),
    ] = None,
    config: Annotated[
        Path | None, flag("A file of settings. Flags override it.", "FILE.toml")
    ] = None,
    resume: Annotated[bool, typer.Option("--resume", help="Go on from the checkpoint.")] = False,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace an earlier model.")
    ] = False,
    tensorboard: Annotated[Path | None, flag("Write TensorBoard's logs here.", "DIR")] = None,
) -> None:
    """Declare the flags of all three commands, named as the arguments of `api.train` are."""


def _train_options(
    *,
    replace_labels: Annotated[
        bool, typer.Option("--replace-labels", help="With --from: learn only the data's labels.")
    ] = False,
    all_labels_marked: Annotated[
        bool,
        typer.Option(
            "--all-labels-marked",
            help="With --from: the data marks the model's labels too, even those it never uses.",
        ),
    ] = False,
    rules: Annotated[
        list[str] | None, flag("For ner: store these rules with the model. Repeatable.", "FILE")
    ] = None,
) -> None:
    """Declare the flags that `train` and `sweep` take, but `distill` does not."""


@options.with_flags(_train_options, _run_options, _setting_flags(_TASKS), *options.READING_LABELLED)
def train(
    task: Annotated[str, typer.Argument(metavar="TASK", help=f"One of {task_names()}.")],
    data: Annotated[list[str], typer.Argument(metavar="DATA...", help="The training data.")],
    **shared_flags: Any,
) -> None:
    """Train a tagger, a classifier, a language model or an encoder-decoder."""
    api.train(task, options.one_or_several(data), **shared_flags)


@options.with_flags(_run_options, _setting_flags(_LABELLING_TASKS), *options.READING_LABELLED)
def distill(
    task: Annotated[
        str,
        typer.Argument(metavar="TASK", help=f"One of {task_names(lambda task: task.has_labels)}."),
    ],
    text: Annotated[str, typer.Argument(metavar="TEXTFILE", help="Plain text, a text a line.")],
    teacher: Annotated[
        list[str],
        flag(
            "A Hugging Face model, a spaCy pipeline, one of ours, a file of rules, or openai:MODEL "
            "on the server at $OPENAI_BASE_URL. Repeat to combine.",
            "NAME",
        ),
    ],
    types: Annotated[
        str | None, flag("The labels to learn. Describe them for a language model.", "A=WHAT,B")
    ] = None,
    gold: Annotated[str | None, flag("Labelled data. A bare encoder needs it.", "DATA")] = None,
    augment: Annotated[
        str, flag("Add altered copies of the text: any of case,names,mask.", "KINDS")
    ] = "",
    temperature: Annotated[
        float, flag("Softens the teacher's probabilities; 0 is its best guess. Default 1.", "X")
    ] = 1.0,
    teacher_label_map: Annotated[
        str | None, flag("Rename or merge the teacher's labels.", "OLD=NEW,...")
    ] = None,
    fine_tune: Annotated[
        bool | None,
        typer.Option(
            "--fine-tune/--no-fine-tune",
            help="Train an encoder on --gold, not just a head on it. Default: only on a GPU.",
            show_default=False,
        ),
    ] = None,
    cache: Annotated[
        Path | None, flag("For the teacher's labels; else teacher-cache beside --out.", "DIR")
    ] = None,
    teacher_requests: Annotated[
        int | None, flag("Requests that a language model gets at once. Default 4.")
    ] = None,
    teacher_timeout: Annotated[
        float | None, flag("How long to wait for each of its replies. Default 120.", "SECONDS")
    ] = None,
    new_phrases: Annotated[
        Path | None,
        flag("For the phrases that the rules lack; else new-phrases.csv in --out.", "FILE.csv"),
    ] = None,
    **shared_flags: Any,
) -> None:
    """Train a student on text that a larger model, a language model or rules label."""
    from ner_app.api.training import NEW_PHRASES
    from ner_app.distillation.ensemble import Comparison
    from ner_app.distillation.teachers import is_rules

    student = api.distill(
        task,
        text,
        teacher=teacher,
        types=types,
        gold=gold,
        augment=augment,
        temperature=temperature,
        teacher_label_map=teacher_label_map,
        fine_tune=fine_tune,
        cache=cache,
        teacher_requests=teacher_requests,
        teacher_timeout=teacher_timeout,
        new_phrases=new_phrases,
        **shared_flags,
    )
    if student:
        print(Comparison(student.scores))
        if any(map(is_rules, teacher)):
            _print_new_phrases(expand_path(new_phrases or shared_flags["out"] / NEW_PHRASES))


def _print_new_phrases(path: Path) -> None:
    """Print the start of the file of phrases that the rules lack."""
    # A finished run that is resumed writes nothing, and its file may have been moved since.
    if not path.is_file():
        return
    print(f"\nThe commonest phrases that the rules lack, from {path}:")
    with path.open(encoding="utf-8-sig", errors="replace") as lines:
        for line in islice(lines, 1 + _PHRASES_SHOWN):
            print(inert(line.rstrip()))


@options.with_flags(_train_options, _run_options, _setting_flags(_TASKS), *options.READING_LABELLED)
def sweep(
    task: Annotated[str, typer.Argument(metavar="TASK", help=f"One of {task_names()}.")],
    data: Annotated[list[str], typer.Argument(metavar="DATA...", help="The training data.")],
    vary: Annotated[
        list[str] | None, flag("Values to try, as in cell=gru,lstm. Repeat for a grid.", "NAME=A,B")
    ] = None,
    seeds: Annotated[int | None, flag("Runs of each setting. Default 3.")] = None,
    folds: Annotated[int | None, flag("Cross-validate over this many folds instead.", "K")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON list.")] = False,
    **shared_flags: Any,
) -> None:
    """Compare settings on your data, and say which differences are within noise."""
    source = options.one_or_several(data)
    results = api.sweep(task, source, vary=vary or (), seeds=seeds, folds=folds, **shared_flags)
    print(json.dumps(results.to_records()) if as_json else results)
    out = shared_flags["out"]
    logging.getLogger(__name__).info(
        f"The best model is {out / 'best'}, and the plot {out / 'sweep.html'}"
    )
