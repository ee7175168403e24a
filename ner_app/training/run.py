"""A run from start to end. TensorFlow loads only when all that can be refused has been checked."""

import hashlib
import logging
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ner_app.data.examples import Corpus, Line, TaggedText
from ner_app.errors import TrainingError, warn
from ner_app.inference.runtime import OnnxRuntime
from ner_app.scoring import dev as dev_scores
from ner_app.settings import CELL_NAMES, Settings
from ner_app.store.folder import CHECKPOINT, is_model, read_model, write_model
from ner_app.store.model import PAIR_TABLE, Calibration, Model, Origin
from ner_app.system import has_bfloat16
from ner_app.training.checkpoint import Arrays, Checkpoint, Progress
from ner_app.training.course import GENERATORS, TASKS, Course, GoldCourse
from ner_app.training.dev_split import with_dev
from ner_app.training.progress import epoch_line, showing_bar
from ner_app.training.workers import Workers, place_in_cluster

log = logging.getLogger(__name__)
_JUDGES = {**TASKS, **GENERATORS}
_HASHED = ("data", "teachers", "model")


def check_folder(out: Path, resume: bool, overwrite: bool) -> None:
    if is_model(out) or (out / CHECKPOINT).exists():
        if not (resume or overwrite):
            held = (
                "an unfinished run: add --resume to go on, or"
                if (out / CHECKPOINT).exists()
                else "a model: choose another --out, or add"
            )
            raise TrainingError(f"{out} already holds {held} --overwrite to replace it.")
    elif out.exists() and not (out.is_dir() and all(_is_litter(p) for p in out.iterdir())):
        raise TrainingError(
            f"{out} holds something other than a model, and not even --overwrite replaces that: "
            "give --out a new or empty folder."
        )
    if out.resolve() == Path.cwd():
        raise TrainingError("The model cannot replace the current folder: give --out a new one.")


def _is_litter(path: Path) -> bool:
    return path.name == ".DS_Store" or path.name.startswith(f".{CHECKPOINT}")


class Run:
    """`sources` names all that the run learns from, so that resuming can tell if any changed."""

    def __init__(self, task: Any, sources: dict[str, Any], settings: Settings, out: Path) -> None:
        self.task, self.settings, self._out = task, settings, out
        self.is_chief = self.keeps_checkpoints = place_in_cluster()[0] == 0
        chosen = settings.model_dump(exclude={"checkpoint_steps", "worker_timeout"})
        self._identity = {"task": task, **sources, **chosen}
        self._checkpoint = Checkpoint(Progress(self._identity))
        # Such a dev set would make the model too sure, so it keeps the calibration that it had.
        self.dev_is_seen = self.dev_is_modelled = False

    def begin(self, resume: bool, overwrite: bool, start_tensorflow: Callable[[], None]) -> bool:
        """Says whether there is work to do. Several workers meet here, and follow the chief."""
        has_work = not (resume and self.is_chief) or self.resume(overwrite)
        if place_in_cluster()[1] == 1:
            return has_work
        start_tensorflow()
        workers = Workers(self.settings.worker_timeout)
        content = workers.from_chief(self._checkpoint.to_bytes() if has_work else b"")
        if not content:
            return False
        self._checkpoint = Checkpoint.from_bytes(content, self._out / CHECKPOINT)
        changes = self._changes(self._checkpoint.progress.run)
        if workers.total(np.array([len(changes)])).any():
            which = (
                f"The chief has {'; '.join(changes)}"
                if changes
                else "A worker differs from the chief"
            )
            raise TrainingError(f"{which}: give every worker the same data and settings.")
        return True

    def resume(self, overwrite: bool) -> bool:
        """Take up the checkpoint, if there is one. Says whether any work is left."""
        if (self._out / CHECKPOINT).exists():
            path = self._out / CHECKPOINT
            self._checkpoint = Checkpoint.from_bytes(path.read_bytes(), path)
            self._check_same(self._checkpoint.progress.run)
            log.info(f"Resuming from step {self._checkpoint.progress.step}")
        elif is_model(self._out):
            finished = read_model(self._out).run
            if not (overwrite and self._changes(finished)):
                self._check_same(finished)
                log.info(f"The run in {self._out} has finished, so there is nothing to resume.")
                return False
        return True

    def _changes(self, earlier: dict[str, Any]) -> list[str]:
        return [
            f"other {name}" if name.endswith(_HASHED) else f"{name} {was!r}, not {now!r}"
            for name in {**self._identity, **earlier}
            if (was := earlier.get(name)) != (now := self._identity.get(name))
            # A setting that a later release added is no difference.
            and (name in earlier or name not in Settings.model_fields)
        ]

    def _check_same(self, earlier: dict[str, Any]) -> None:
        if changes := self._changes(earlier):
            raise TrainingError(
                f"The run in {self._out} had {'; '.join(changes)}: repeat its command to resume "
                "it, or use --overwrite in place of --resume."
            )

    def prepare(self, course: Course, origin: Origin) -> Model:
        """Choose the settings left open. Gives the model, with no weights."""
        self._course, (batch_size, epochs) = course, course.schedule
        self._batch_size = self.settings.batch_size or batch_size
        self._epochs = self.settings.epochs or epochs
        chosen: dict[str, Any] = {
            "batch_size": self._batch_size,
            "epochs": self._epochs,
            "word_units": self.settings.word_units or (32 if course.lexicon.vectors else 128),
        }
        if self.settings.precision == "bfloat16" and not has_bfloat16():
            warn("This processor has no bfloat16 arithmetic, so training runs in float32.")
            chosen["precision"] = "float32"
        settings = self.settings.model_copy(update=chosen)
        model = Model(self.task, settings, course.labels, course.lexicon, run=self._identity)
        hashes = course.gold.entity_hashes if course.gold else None
        return replace(model, origin=origin, entity_hashes=hashes)

    def train(self, model: Model, dev: Sequence[Any], cells: Sequence[Any]) -> Model:
        """Gives the chief the model at its best epoch, calibrated."""
        from ner_app.networks.build import build_network, decoding_weights
        from ner_app.training.trainer import Trainer

        task, settings, checkpoint = _JUDGES[self.task], model.settings, self._checkpoint
        batches, predict = self._course.batches(self._batch_size), _Predictors(cells)
        steps, workers = self._epochs * batches.steps_an_epoch, Workers()

        def trained(weights: Arrays) -> Model:
            whole = {**weights, **decoding_weights(model, weights)}
            return replace(model, weights=whole, calibration=Calibration())

        def score(weights: Arrays) -> float:
            return task.score(predict(trained(weights)), dev) if self.is_chief else 0.0

        def report(progress: Progress) -> None:
            bar.reach(progress.step)
            if self.is_chief and progress.step % batches.steps_an_epoch == 0:
                bar.line(epoch_line(progress.history[-1], self._epochs, self.task))

        policy = "mixed_bfloat16" if settings.precision == "bfloat16" else "float32"
        network = build_network(model, cells, policy)
        with showing_bar("Training", steps, "steps") as bar:
            trainer = Trainer(network, batches, settings, steps, workers, score, report)
            # A dev set that the old model helped to label would favour learning least.
            trainer.keeps_last = self.dev_is_modelled
            trainer.fit(checkpoint, self._out / CHECKPOINT if self.keeps_checkpoints else None)
        if not self.is_chief:
            return model

        best, history = trained(checkpoint.best), checkpoint.progress.history
        candidates = history[-1:] if self.dev_is_modelled else history[::-1]
        kept = max(candidates, key=lambda epoch: epoch["dev_score"])
        scores = {"dev_score": kept["dev_score"], "epoch": kept["epoch"]}
        calibration = model.calibration
        if self.task in TASKS:
            if self._course.gold and (self.dev_is_modelled or not self.dev_is_seen):
                best = self._course.gold.complete(best, predict, dev)
            finished = predict(best)
            scores["dev_score"] = task.score(finished, dev)
            if not (self.dev_is_seen or self.dev_is_modelled):
                calibration = task.calibrate(finished, dev)
        return replace(best, calibration=calibration, scores=scores, history=history)

    def save(self, model: Model) -> None:
        if self.is_chief:
            write_model(model, self._out)
            added = " and word-pair scores" if PAIR_TABLE in model.weights else ""
            score = dev_scores.described(self.task, model.scores["dev_score"])
            log.info(
                f"Saved epoch {model.scores['epoch']}{added}, with dev {score}, to {self._out}"
            )
        if place_in_cluster()[1] > 1:
            Workers().from_chief(b"saved")  # a worker that left early would bring the chief down


def prepare_afresh(run: Run, corpus: Corpus, dev: Corpus | None) -> tuple[Model, list[Any]]:
    """The model before training, and the dev examples."""
    if run.task in GENERATORS:
        course = GENERATORS[run.task](corpus, dev, run.settings)
        log.info(course.summary)
        model = run.prepare(course, Origin(sources=described(corpus, dev, len(course.dev))))
        settings = model.settings.model_copy(update=course.chosen)
        return replace(model, settings=settings, weights=course.weights), course.dev
    gold, dev_examples = with_dev(corpus, dev, run.settings.seed)
    course = GoldCourse(TASKS[run.task](gold, run.settings), run.settings)
    origin = Origin(sources=described(gold, dev, len(dev_examples)))
    return run.prepare(course, origin), dev_examples


class _Predictors:
    """A predictor for each set of weights. A Keras network is slow to compile, so it is reused."""

    def __init__(self, cells: Sequence[Any]) -> None:
        self._cells, self._compiled = cells, dict[tuple, Any]()

    def __call__(self, model: Model) -> Any:
        kind = _JUDGES[model.task].predictor
        if model.task in TASKS and model.settings.cell in CELL_NAMES:
            return kind(model, OnnxRuntime(model))
        from ner_app.networks.build import assign, build_network
        from ner_app.networks.runtime import keras_runtime

        shapes = tuple(weight.shape for weight in model.weights.values())
        if shapes not in self._compiled:
            self._compiled = {shapes: keras_runtime(build_network(model, self._cells))}
        assign(self._compiled[shapes].network, model.weights)
        return kind(model, self._compiled[shapes])


def predictor(model: Model, cells: Sequence[Any]) -> Any:
    return _Predictors(cells)(model)


def described(corpus: Corpus | None, dev: Corpus | None, dev_count: int) -> dict[str, str]:
    """The labelled data, for a card. Folders are left out of names, since cards get shared."""

    def named(data: Corpus) -> str:
        files = dict.fromkeys(Path(example.place.file).name for example in data.examples)
        more = f" and {len(files) - 3:,} more files" if len(files) > 3 else ""
        return f"{len(data.examples):,} examples from {', '.join(list(files)[:3])}{more}"

    is_text = corpus and isinstance(corpus.examples[0], Line)
    sources = {"Text" if is_text else "Labelled data": named(corpus)} if corpus else {}
    if dev or corpus:
        sources["Dev set"] = named(dev) if dev else f"{dev_count:,} examples from the same data"
    return sources


def fingerprint(corpus: Corpus | None) -> str | None:
    """Of the examples, wherever their file lies."""
    if corpus is None:
        return None
    digest = hashlib.sha256()
    documents: dict[str | None, int] = {}
    for example in corpus.examples:
        document = documents.setdefault(getattr(example, "document", None), len(documents))
        marks = getattr(example, "label", None) or getattr(example, "target", None)
        if isinstance(example, TaggedText):
            marks = example.spans, list(example.tokens or ())
        digest.update(ascii((example.text, marks, document)).encode())
    return digest.hexdigest()
