"""What a run that is being resumed began with, where today's package would choose otherwise."""

from collections.abc import Mapping
from pathlib import Path
from typing import TypeVar

from ner_app.errors import warn
from ner_app.settings import Settings
from ner_app.store.catalogue import earlier_versions
from ner_app.store.folder import CHECKPOINT, is_model, read_model
from ner_app.system import expand_path
from ner_app.tasks.task import Task
from ner_app.training.checkpoint import Checkpoint

Start = TypeVar("Start")
UNRECORDED = {"checkpoint_steps", "worker_timeout"}  # settings that change no result


def recorded_run(out: str | Path | None, resume: bool) -> Mapping[str, object]:
    """The settings and sources of the run in `out`, if it is to be resumed."""
    if not (out and resume):
        return {}
    path = (folder := expand_path(out)) / CHECKPOINT
    if path.is_file():
        return Checkpoint.from_bytes(path.read_bytes(), path).progress.run
    return read_model(folder).run if is_model(folder) else {}


def newer_defaults(task: Task, settings: Settings, run: Mapping[str, object]) -> dict[str, object]:
    """Settings added since that run began and left at a default now: what each was for it."""
    tuned = task.default_settings({})
    return {
        name: field.default
        for name, field in task.settings_class.model_fields.items()
        if run
        and name not in run
        and name not in UNRECORDED
        and getattr(settings, name) in (field.default, tuned.get(name, field.default))
    }


def starting_model(given: Start, run: Mapping[str, object]) -> Start | Path:
    """`--from`'s model, or the earlier version of a shipped one that the run began with."""
    for folder in earlier_versions(given) if run and isinstance(given, str) else ():
        if read_model(folder).fingerprint == run.get("--from model"):
            warn(
                f"{given} has been retrained since this run began, and the run goes on from its "
                "old weights. To start from the new ones, use --overwrite in place of --resume."
            )
            return folder
    return given
