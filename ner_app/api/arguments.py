"""Helpers with which the public functions validate their arguments and split up `**options`."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from ner_app.errors import SettingsError
from ner_app.system import need_tensorflow
from ner_app.tasks import get_task, own_options, tasks_where

if TYPE_CHECKING:
    from ner_app.distillation.teachers import Teacher
    from ner_app.formats.contract import ReadOptions
    from ner_app.rules.rule_set import RuleSet
    from ner_app.runtime.predictor import Predictor
    from ner_app.task import LabellingTask, Task

    #: A model may be given loaded, or by its folder or its name.
    ModelOrName = Predictor | str | Path
    Teachers = ModelOrName | Teacher | Sequence[ModelOrName | Teacher]
    #: Texts may be given by the path of their file, or as strings.
    Texts = str | Path | Iterable[str]


def read_rules_for(task: str, rules: object, stored: RuleSet | None) -> RuleSet:
    """Read the rules that were asked for, or refuse them if the task takes none."""
    from ner_app.rules.rule_set import read_rules

    # This call is only a check: it raises an error if the task has no option `rules`.
    own_options(task, {"rules": rules}, lambda other: other.options)
    return read_rules(rules, stored)


def labelling_task(name: str, job: str, part: str = "head") -> LabellingTask:
    """Return the task of this name, or raise an error if it cannot do a job.

    Args:
        job: The command or flag that the error names, such as `distill`.
        part: The attribute of the task that the job needs, such as `soft_labels`.
    """

    def has_part(task: Task) -> bool:
        return getattr(task, part, None) is not None

    task = get_task(name)
    if not has_part(task):
        raise SettingsError(f"{job} is for {tasks_where(has_part)}, not {name}.")
    return cast("LabellingTask", task)


def only_read_options(function: str, options: dict[str, Any]) -> ReadOptions:
    """Return the options for reading data, and refuse any other that `function` was given."""
    read_options = take_read_options(options)
    if options:
        unknown_name = next(iter(options))
        raise SettingsError(f"`{function}` has no option {unknown_name!r}: leave it out.")
    return read_options


def take_read_options(options: dict[str, Any]) -> ReadOptions:
    """Remove the options for reading data from `options`, and return them."""
    from ner_app.formats.contract import ReadOptions

    values = {}
    for field in fields(ReadOptions):
        if field.name in options:
            values[field.name] = options.pop(field.name)
    return ReadOptions(**values)


def take_cell(options: dict[str, Any]) -> list[type]:
    """Replace a custom cell class in `options["cell"]` with its name, and return `[the class]`.

    If the option is missing or is already a name, such as `"gru"`, the list is empty.
    """
    cell = options.get("cell")
    if not isinstance(cell, type):
        return []
    need_tensorflow()
    from ner_app.runtime.keras_network import check_cells

    check_cells([cell])
    options["cell"] = cell.__name__
    return [cell]
