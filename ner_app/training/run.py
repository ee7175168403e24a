"""A run from start to end. TensorFlow loads only when all that can be refused has been checked."""

import hashlib
import logging
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from ner_app.data.examples import Corpus
from ner_app.errors import TrainingError, warn
from ner_app.inference.predictor import Predictor
from ner_app.inference.runtime import OnnxRuntime
from ner_app.settings import CELL_NAMES, Settings
from ner_app.store.folder import CHECKPOINT, is_model, read_model, write_model
from ner_app.store.model import PAIR_TABLE, Calibration, Model, Origin
from ner_app.system import has_bfloat16
from ner_app.training.checkpoint import Arrays, Checkpoint, Progress
from ner_app.training.course import TASKS, Course, GoldCourse
from ner_app.training.dev_split import with_dev
from ner_app.training.progress import epoch_line, showing_bar

log = logging.getLogger(__name__)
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
        chosen = settings.model_dump(exclude={"checkpoint_steps"})
        self._identity = {"task": task, **sources, **chosen}
        self._checkpoint = Checkpoint(Progress(self._identity))
        # Such a dev set would make the model too sure, so it keeps the calibration that it had.
        self.dev_is_seen = self.dev_is_modelled = False

    def resume(self, overwrite: bool) -> bool:
        """Take up the checkpoint, if there is one. Says whether any work is left."""
        if (self._out / CHECKPOINT).exists():
            self._checkpoint = Checkpoint.read(self._out / CHECKPOINT)
            self._check_same(self._checkpoint.progress.run)
            log.info(f"Resuming from step {self._checkpoint.progress.step}")
        elif is_model(self._out):
            finished = read_model(self._out).run
            if finished == self._identity or not overwrite:
                self._check_same(finished)
                log.info(f"The run in {self._out} has finished, so there is nothing to resume.")
                return False
        return True

    def _check_same(self, earlier: dict[str, Any]) -> None:
        changes = [
            f"other {name}" if name.endswith(_HASHED) else f"{name} {was!r}, not {now!r}"
            for name in {**self._identity, **earlier}
            if (was := earlier.get(name)) != (now := self._identity.get(name))
            # A setting that a later release added is no difference.
            and (name in earlier or name not in Settings.model_fields)
        ]
        if changes:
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
        return Model(
            self.task, settings, course.labels, course.lexicon, run=self._identity, origin=origin
        )

    def train(self, model: Model, dev: Sequence[Any], cells: Sequence[Any]) -> Model:
        """Gives the model at its best epoch, calibrated."""
        from ner_app.networks.build import build_network, decoding_weights
        from ner_app.training.trainer import fit

        task, settings, checkpoint = TASKS[self.task], model.settings, self._checkpoint
        batches = self._course.batches(self._batch_size)
        steps = self._epochs * batches.steps_an_epoch

        def trained(weights: Arrays) -> Model:
            whole = {**weights, **decoding_weights(model, weights)}
            return replace(model, weights=whole, calibration=Calibration())

        def score(weights: Arrays) -> float:
            return task.score(predictor(trained(weights), cells), dev)

        def report(progress: Progress) -> None:
            bar.reach(progress.step)
            if progress.step % batches.steps_an_epoch == 0:
                bar.line(epoch_line(progress.history[-1], self._epochs, task.score_name))

        policy = "mixed_bfloat16" if settings.precision == "bfloat16" else "float32"
        network, path = build_network(model, cells, policy), self._out / CHECKPOINT
        with showing_bar("Training", steps, "steps") as bar:
            fit(network, batches, score, settings, steps, checkpoint, path, report)

        best, history = trained(checkpoint.best), checkpoint.progress.history
        kept = max(reversed(history), key=lambda epoch: epoch["dev_score"])
        if self._course.gold and not self.dev_is_seen:
            best = self._course.gold.complete(best, partial(predictor, cells=cells), dev)
        finished = predictor(best, cells)
        is_fair = not (self.dev_is_seen or self.dev_is_modelled)
        calibration = task.calibrate(finished, dev) if is_fair else model.calibration
        scores = {"dev_score": task.score(finished, dev), "epoch": kept["epoch"]}
        return replace(best, calibration=calibration, scores=scores, history=history)

    def save(self, model: Model) -> None:
        write_model(model, self._out)
        added = " and word-pair scores" if PAIR_TABLE in model.weights else ""
        log.info(
            f"Saved epoch {model.scores['epoch']}{added}, with dev {TASKS[self.task].score_name} "
            f"{100 * model.scores['dev_score']:.2f}, to {self._out}"
        )


def prepare_afresh(run: Run, corpus: Corpus, dev: Corpus | None) -> tuple[Model, list[Any]]:
    """The model with no weights, and the dev examples."""
    gold, dev_examples = with_dev(corpus, dev, run.settings.seed)
    course = GoldCourse(TASKS[run.task](gold, run.settings), run.settings)
    return run.prepare(
        course, Origin(sources=described(gold, dev, len(dev_examples)))
    ), dev_examples


def predictor(model: Model, cells: Sequence[Any]) -> Predictor:
    if model.settings.cell in CELL_NAMES:
        return TASKS[model.task].predictor(model, OnnxRuntime(model))
    from ner_app.networks.build import build_network
    from ner_app.networks.runtime import KerasRuntime

    return TASKS[model.task].predictor(model, KerasRuntime(build_network(model, cells)))


def described(corpus: Corpus | None, dev: Corpus | None, dev_count: int) -> dict[str, str]:
    """The labelled data, for a card. Folders are left out of names, since cards get shared."""

    def named(data: Corpus) -> str:
        files = dict.fromkeys(Path(example.place.file).name for example in data.examples)
        more = f" and {len(files) - 3:,} more files" if len(files) > 3 else ""
        return f"{len(data.examples):,} examples from {', '.join(list(files)[:3])}{more}"

    sources = {"Labelled data": named(corpus)} if corpus else {}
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
        document = documents.setdefault(example.document, len(documents))
        marks = getattr(example, "label", None) or (example.spans, list(example.tokens or ()))
        digest.update(ascii((example.text, marks, document)).encode())
    return digest.hexdigest()
