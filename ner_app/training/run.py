"""A run from start to end. The input is checked before TensorFlow, which is slow, is imported."""

import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ner_app.errors import TrainingError, warn
from ner_app.formats.corpus import Corpus
from ner_app.runtime.predictor import Predictor, Predictors, runnable
from ner_app.settings import Settings
from ner_app.store.files import to_files
from ner_app.store.folder import CHECKPOINT, check_destination, is_model, read_model, write_model
from ner_app.store.model import Model, Origin
from ner_app.store.upgrade import upgraded_settings
from ner_app.system import (
    exclusive,
    expand_path,
    need_tensorflow,
    release_freed_memory,
    scratch_folder,
)
from ner_app.task import Task
from ner_app.training.batches import BatchSource
from ner_app.training.checkpoint import Arrays, Checkpoint, Progress
from ner_app.training.progress import showing_bar
from ner_app.training.training_set import TrainingSet
from ner_app.training.workers import Workers, place_in_cluster, trains_in_bfloat16

if TYPE_CHECKING:
    from ner_app.runtime.keras_network import Network

log = logging.getLogger(__name__)
# These settings change no result, so a run may be resumed with other values.
_UNRECORDED = {"checkpoint_steps", "worker_timeout"}
# An entry of a run's record is a hash if its name has one of these endings. Messages say that such
# an entry has changed, but do not show its value.
_HASH_NAME_ENDINGS = ("data", "teachers", "model")
# After an interrupted run, this holds a function that returns its best model.
_interrupted: list[Callable[[], Predictor]] = []


class Output(NamedTuple):
    """Where a run writes, and the callbacks to which it reports its progress."""

    folder: Path
    resume: bool = False
    overwrite: bool = False
    is_temporary: bool = False  # A temporary folder gets no checkpoints.
    callbacks: Sequence[object] = ()  # Keras's
    #: The shipped models that the run needs by name, which its checkpoint keeps.
    shipped: Mapping[str, Model] = {}
    #: The tasks that a model already in the folder may be for, if not only the run's own.
    tasks: Mapping[str, Task] = {}


@contextmanager
def claimed(out: str | Path | None, resume: bool, overwrite: bool) -> Iterator[Output]:
    """Yield a folder that only this run may write. With no `out`, it is a temporary one."""
    with ExitStack() as exit_stack:
        folder = expand_path(out or exit_stack.enter_context(scratch_folder()) / "model")
        if is_chief():
            exit_stack.enter_context(exclusive(folder))
            check_destination(folder, may_replace=resume or overwrite)
        yield Output(folder, resume, overwrite, is_temporary=not out)


def is_chief() -> bool:
    """Say whether this process writes the results. Of several workers, only the first does."""
    worker_index, _ = place_in_cluster()
    return worker_index == 0


def interrupted_model() -> Predictor:
    """Return the best model of the latest run, if that was interrupted."""
    if not _interrupted:
        raise TrainingError("The latest run was not interrupted, or had finished no epoch.")
    return _interrupted[0]()


class Run:
    """One training of one model: `begin`, `prepare`, `train` and `save`, in that order.

    `sources` names all that the run learns from, so that resuming can tell if any has changed.
    """

    def __init__(
        self, task: Task, sources: Mapping[str, object], settings: Settings, output: Output
    ) -> None:
        self.task = task
        self.settings = settings
        self.is_chief = is_chief()
        self._sources = sources
        self._output = output
        self._checkpoint_path = output.folder / CHECKPOINT
        self._checkpoint = Checkpoint(Progress(self._record()))

    def _record(self) -> dict[str, object]:
        """Return all that must stay the same when the run is resumed."""
        settings = self.settings.model_dump(mode="json", exclude=_UNRECORDED)
        return {"task": self.task.name, **self._sources, **settings}

    def begin(self) -> bool:
        """Say whether there is work to do. Several workers meet here, and follow the chief."""
        has_work = True
        if self._output.resume and self.is_chief:
            has_work = self._resume()
        _, worker_count = place_in_cluster()
        if worker_count > 1:
            has_work = self._follow_chief(has_work)
        return has_work

    def _resume(self) -> bool:
        """Load the checkpoint, if there is one, and say whether any work is left."""
        folder = self._output.folder
        if self._checkpoint_path.exists():
            self._load_checkpoint(self._checkpoint_path.read_bytes())
            self._check_same(self._checkpoint.progress.run)
            log.info(f"Resuming from step {self._checkpoint.progress.step}")
        elif is_model(folder):
            tasks = self._output.tasks or {self.task.name: self.task}
            finished_record = read_model(folder, tasks).run
            if self._output.overwrite and self._changes(finished_record):
                return True
            self._check_same(finished_record)
            log.info(f"The run in {folder} has finished, so there is nothing to resume.")
            return False
        return True

    def _follow_chief(self, has_work: bool) -> bool:
        """Give every worker the chief's checkpoint, and check that all have the same job."""
        self._start_tensorflow()
        workers = Workers(self.settings.worker_timeout)
        content = workers.from_chief(self._checkpoint.to_bytes() if has_work else b"")
        if not content:
            return False
        self._load_checkpoint(content)
        progress = self._checkpoint.progress
        if progress.step and not self.is_chief:
            self._adopt_settings(progress.run)
        changes = self._changes(progress.run)
        if workers.total(np.array([len(changes)])).any():
            fault = (
                f"The chief has {'; '.join(changes)}"
                if changes
                else "A worker differs from the chief"
            )
            raise TrainingError(f"{fault}: give every worker the same data and settings.")
        return True

    def _adopt_settings(self, record: Mapping[str, object]) -> None:
        """Take the resumed run's value for each setting that is at its default here.

        A worker on another machine could not read those values from the checkpoint.
        """
        values = self.settings.model_dump()
        non_default = self.settings.model_dump(exclude_defaults=True)
        for name, value in upgraded_settings(record, self.task).items():
            if name in values and name not in non_default:
                values[name] = value
        self.settings = self.task.settings_class(**values)

    def _start_tensorflow(self) -> None:
        need_tensorflow(self.task.directions(self.settings))

    def _load_checkpoint(self, checkpoint: bytes) -> None:
        self._checkpoint = Checkpoint.from_bytes(checkpoint, self._checkpoint_path)

    def _changes(self, record: Mapping[str, object]) -> list[str]:
        """Describe each difference between this run and a recorded one."""
        before = upgraded_settings(record, self.task)
        now = self._record()
        changes = []
        for name in {**now, **before}:
            if before.get(name) == now.get(name):
                continue
            if name.endswith(_HASH_NAME_ENDINGS):
                changes.append(f"other {name}")
            else:
                changes.append(f"{name} {before.get(name)!r}, not {now.get(name)!r}")
        return changes

    def _check_same(self, record: Mapping[str, object]) -> None:
        if changes := self._changes(record):
            raise TrainingError(
                f"The run in {self._output.folder} had {'; '.join(changes)}: repeat its command to "
                "resume it, or use --overwrite in place of --resume."
            )

    def afresh(self, corpus: Corpus, dev: Corpus | None) -> tuple[Model, TrainingSet]:
        """Return a model with random weights, and what it learns from."""
        data = self.task.training_set.from_corpus(self.task, corpus, dev, self.settings)
        return self.prepare(data), data

    def prepare(self, data: TrainingSet, notices: tuple[str, ...] = ()) -> Model:
        """Choose values from the data for any unset settings, and return the untrained model."""
        progress = self._checkpoint.progress
        progress.chosen = progress.chosen or data.chosen_settings(self.settings)
        settings = self.settings.model_copy(update=progress.chosen)
        if settings.precision == "bfloat16" and not trains_in_bfloat16():
            warn("This processor or GPU has no bfloat16 arithmetic, so training runs in float32.")
            settings = settings.model_copy(update={"precision": "float32"})
        origin = Origin(sources=data.sources, notices=notices)
        model = Model(
            self.task, settings, data.labels, data.lexicon, run=self._record(), origin=origin
        )
        return data.initialised(model)

    def train(self, model: Model, data: TrainingSet, cells: Sequence[type] = ()) -> Model:
        """Train the model. The chief gets it back at its best epoch, calibrated."""
        self._start_tensorflow()
        from ner_app.training.trainer import Trainer

        settings = model.settings
        checkpoint = self._checkpoint
        callbacks = self._output.callbacks
        predict = Predictors(cells)
        batches = data.batches(settings.batch_size)
        steps = settings.epochs * batches.steps_an_epoch
        # With a small dev set, the best epoch is chosen from the run's second half. A run that may
        # stop early might never reach that half, so `epochs=0` lets any epoch be chosen.
        may_stop = settings.patience or any(hasattr(callback, "patience") for callback in callbacks)
        best_epoch = partial(data.best_epoch, epochs=0 if may_stop else settings.epochs)
        policy = "mixed_bfloat16" if settings.precision == "bfloat16" else "float32"
        network = self.task.network(model, cells, policy)

        def with_weights(weights: Arrays) -> Model:
            return replace(model, weights={**weights, **network.decoding_weights(weights)})

        def score(weights: Arrays) -> float:
            release_freed_memory()  # scoring cannot reuse what TensorFlow's threads have freed
            return data.score(predict(with_weights(weights))) if self.is_chief else 0.0

        def report(progress: Progress) -> None:
            bar.reach(progress.step)
            epoch_has_ended = not progress.totals  # The totals are cleared after each epoch.
            if self.is_chief and epoch_has_ended:
                bar.show_epoch(progress.history, settings.epochs, model.metric)

        def best_so_far() -> Model:
            history = checkpoint.progress.history
            scores = {name: best_epoch(history)[name] for name in ("dev_score", "epoch")}
            best = data.finished(replace(with_weights(checkpoint.best), scores=scores), predict)
            return replace(best, history=history)

        checkpoint_path = None
        if self.is_chief and not self._output.is_temporary:
            checkpoint_path = self._checkpoint_path
            for name, shipped in self._output.shipped.items():
                checkpoint.shipped[name] = to_files(shipped, shares_tables=True)
        with (
            _keeping_interrupted(checkpoint, best_so_far, cells),
            showing_bar("Training", steps, "steps") as bar,
        ):
            trainer = Trainer(network, batches, steps, Workers(), score, report, best_epoch)
            trainer.callbacks = callbacks if self.is_chief else ()
            trainer.fit(checkpoint, checkpoint_path)
        if checkpoint.progress.stopped_early:
            done = len(checkpoint.progress.history)
            log.info(f"Stopped early, after epoch {done} of {settings.epochs}.")
        return best_so_far() if self.is_chief else model

    def train_without_dev(self, network: "Network", batches: BatchSource) -> Arrays:
        """Train a network that no predictor can score, and return its last averaged weights."""
        from ner_app.training.trainer import Trainer

        epochs = network.settings.epochs
        steps = epochs * batches.steps_an_epoch

        def report(progress: Progress) -> None:
            bar.reach(progress.step)
            epoch_has_ended = not progress.totals
            if self.is_chief and epoch_has_ended:
                epoch = progress.history[-1]
                bar.line(f"Epoch {epoch['epoch']}/{epochs}: loss {epoch['loss']:.4f}")

        keeps_checkpoints = self.is_chief and not self._output.is_temporary
        with showing_bar("Training", steps, "steps") as bar:
            trainer = Trainer(
                network,
                batches,
                steps,
                Workers(),
                score=lambda weights: 0.0,
                report=report,
                best_epoch=lambda history: history[-1],
            )
            trainer.fit(self._checkpoint, self._checkpoint_path if keeps_checkpoints else None)
        return self._checkpoint.best

    def save(self, model: Model) -> None:
        """Write the trained model in place of the checkpoint."""
        if self.is_chief:
            folder = self._output.folder
            write_model(model, folder)
            log.info(f"Saved {_summary(model)} to {folder}")
        _, worker_count = place_in_cluster()
        if worker_count > 1:
            # All workers wait here for the chief, because one that exited early would crash it.
            Workers().from_chief(b"saved")


def _summary(model: Model) -> str:
    """Say which epoch was kept and how it scored, for the line that ends a run."""
    scores = model.scores
    if not scores:
        return "the encoder"
    metric = model.metric
    score = metric.described(scores["dev_score"])
    if "network_dev_score" in scores:
        score += f" ({metric.as_shown(scores['network_dev_score']):.2f} without word pairs)"
    if "raw_dev_score" in scores:
        score += f" ({metric.as_shown(scores['raw_dev_score']):.2f} from raw text)"
    return f"epoch {scores['epoch']}, with dev {score},"


@contextmanager
def _keeping_interrupted(
    checkpoint: Checkpoint, best: Callable[[], Model], cells: Sequence[type]
) -> Iterator[None]:
    """Keep an interrupted run's best model for `interrupted_model`.

    Whoever interrupts wants to stop now, so calibrating waits until the model is asked for.
    """
    _interrupted.clear()
    try:
        yield
    except KeyboardInterrupt as interruption:
        if checkpoint.best:
            _interrupted.append(cache(lambda: runnable(best(), cells)))
            interruption.add_note("`ner_app.best_so_far()` gives the best model of this run.")
        raise interruption from None
