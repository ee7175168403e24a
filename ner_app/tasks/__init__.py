"""The registry of tasks. `ner_app.task` has the contract that each of them keeps."""

from collections.abc import Callable, Container, Mapping
from typing import TYPE_CHECKING, Any, TypeVar

from ner_app.errors import ModelError, SettingsError
from ner_app.task import Task
from ner_app.tasks.classification import MultiLabelTask, TextClassification
from ner_app.tasks.lm import LanguageModelling
from ner_app.tasks.ner import EntityRecognition, NestedEntityRecognition
from ner_app.tasks.seq2seq import SequenceToSequence
from ner_app.tasks.spans import SpanClassification
from ner_app.tasks.tokens import TokenClassification

if TYPE_CHECKING:
    from ner_app.runtime.predictor import Predictor

Loaded = TypeVar("Loaded", bound="Predictor")
TASKS: dict[str, Task] = {}


def register_task(task: Task) -> None:
    """Make a task known by its name to every command and function."""
    TASKS[task.name] = task


register_task(EntityRecognition())
register_task(NestedEntityRecognition())
register_task(TokenClassification())
register_task(SpanClassification())
register_task(TextClassification())
register_task(MultiLabelTask())
register_task(LanguageModelling())
register_task(SequenceToSequence())


def get_task(name: str) -> Task:
    """Return the task that has this name or alias."""
    for task in TASKS.values():
        if name == task.name or name in task.aliases:
            return task
    raise SettingsError(f"Unknown task {name!r}: use {task_names()}.")


def expect(
    model: Loaded, job: str, suits: Callable[[Task], object] | None = None, name: str = "This model"
) -> Loaded:
    """Return the model if its task suits the job, and refuse it otherwise.

    Without the test `suits`, a task suits the job if that is the command that runs its models.
    """
    if suits:
        fitting = [task for task in TASKS.values() if suits(task)]
    else:
        fitting = [task for task in TASKS.values() if task.command == job]
    task = model.model.task
    fitting_names = {other.name for other in fitting}
    if task.name in fitting_names:
        return model
    nouns = [other.noun for other in fitting if other.variant_of not in fitting_names]
    raise ModelError(
        f"{name} is {task.noun}, and `{job}` needs {' or '.join(nouns)}. "
        f"Run it with `ner-app {task.command}`, or choose another model."
    )


def own_options(
    name: str, options: Mapping[str, object], offered: Callable[[Task], Container[str]]
) -> dict[str, Any]:
    """Return the options that have a value, and refuse one that the task does not offer."""
    chosen = {option: value for option, value in options.items() if value is not None}
    refused = [option for option in chosen if option not in offered(get_task(name))]
    if refused:
        owners = tasks_where(lambda task: refused[0] in offered(task))
        flag = refused[0].replace("_", "-")
        raise SettingsError(f"--{flag} is for {owners} only: leave it out.")
    return chosen


def task_names(test: Callable[[Task], object] = bool) -> str:
    """List what a user may give as TASK, among the tasks that pass the test."""
    names = []
    for task in TASKS.values():
        if test(task) and not task.variant_of:
            aliases = "".join(f" (or {alias})" for alias in task.aliases)
            names.append(task.name + aliases)
    return ", ".join(names)


def tasks_where(test: Callable[[Task], object]) -> str:
    """Name the tasks that pass the test, for a message."""
    names = list(dict.fromkeys(task.family for task in TASKS.values() if test(task)))
    if len(names) < 3:
        return " and ".join(names)
    return f"{', '.join(names[:-1])} and {names[-1]}"
