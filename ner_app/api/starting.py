"""Chooses a training run's initial weights (its start), and the settings that those imply.

With no `from_model`, a labelling task starts from the shipped encoder that suits its text. That
choice waits for the data, so a job makes its settings twice: once to refuse mistakes before any
data is read, and once when the start is known.
"""

import logging
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ner_app.api.loading import check_cell, checked_predictor
from ner_app.encoder.encoder import Encoder
from ner_app.encoder.resizing import RECURRENT_SETTINGS, kept_layers, without_layers
from ner_app.errors import ModelError, SettingsError
from ner_app.runtime.predictor import Predictor
from ner_app.settings import CELL_NAMES, Group, LabellingSettings
from ner_app.store.files import MANIFEST, open_shared_table
from ner_app.store.folder import CHECKPOINT, find_model, read_model
from ner_app.store.model import BareEncoder, Model, headless
from ner_app.system import expand_path, need_tensorflow, shipped_models
from ner_app.task import LabellingTask, Task
from ner_app.tasks import TASKS
from ner_app.tasks.config import check_architecture, make_settings
from ner_app.text.scripts import UNSPACED_SCRIPTS, main_scripts
from ner_app.text.tokenizer import Tokenizer
from ner_app.training.checkpoint import BegunRun
from ner_app.training.encoded_data import folded_counts, looks_english
from ner_app.training.fine_tuning import (
    FREE_SETTINGS,
    FRESH,
    START_ENTRY,
    EncoderStart,
    Start,
    is_fresh,
)
from ner_app.training.run import Output, claimed
from ner_app.training.training_set import PAIR_UNITS

log = logging.getLogger(__name__)
ENGLISH_ENCODER = "en-encoder"
MULTILINGUAL_ENCODER = "multi-encoder"
# About this many texts, each cut to this many characters, decide the language.
_SAMPLED_TEXTS = 2000
_SAMPLED_CHARACTERS = 2000


@dataclass
class Job:
    """What `train` and `distill` share: the run's folder, its start and its settings.

    `options` and `config` hold the settings that the user chose, and `cells` the user's classes.
    """

    out: str | Path | None
    resume: bool
    overwrite: bool
    options: Mapping[str, object]
    config: str | Path | None
    cells: Sequence[type] = ()
    is_student: bool = False
    #: For a student, these take the place of its task's `student_defaults`.
    student_defaults: Mapping[str, object] | None = None

    def __post_init__(self) -> None:
        # These are the shipped models that the run uses, by name.
        self._shipped: dict[str, Model] = {}
        #: What an interrupted run left in `out`, if this job resumes one.
        self.begun = BegunRun.find(self.out, self.resume, self.overwrite, TASKS)

    def stored_model(self, model: Any) -> Model:
        """Open a model or an encoder. A resumed run gets the shipped version that it began with."""
        if isinstance(model, Encoder):
            return headless(model)
        if not isinstance(model, str | Path):
            return model.model
        folder = find_model(model)
        is_shipped = folder.parent == shipped_models() and folder.name == str(model)
        return self._shipped_model(folder.name) if is_shipped else read_model(folder, TASKS)

    def _shipped_model(self, name: str) -> Model:
        self._shipped[name] = self.begun.shipped_model(name, TASKS)
        return self._shipped[name]

    def predictor(self, name: str | Path) -> Predictor:
        """Open a model for prediction, such as a teacher."""
        return checked_predictor(self.stored_model(name), name, self.cells)

    def named_start(
        self,
        task: Task,
        base: Model,
        from_model: object,
        replace_labels: bool = False,
        all_marked: bool = False,
    ) -> Start:
        """Start from the whole of a model of the same task, and from the encoder of any other."""
        assert isinstance(task, LabellingTask)
        name = _short_name(from_model)
        if not isinstance(base.settings, LabellingSettings):
            raise ModelError(
                f"The --from model is for {base.task.name}: give one for {task.family}."
            )
        if base.task.family == task.family and task.fine_tuning and not self.is_student:
            base_predictor = checked_predictor(replace(base, rules=None), name, self.cells)
            return task.fine_tuning(task, base_predictor, name, replace_labels, all_marked)
        if all_marked:
            raise SettingsError(f"--all-labels-marked needs --from {task.noun}: leave it out.")
        check_cell(base, name, self.cells)
        return EncoderStart(task, base.encoder, name)

    def default_start(self, task: Task, texts: Sequence[str]) -> EncoderStart | None:
        """Return the start from a shipped encoder, if one suits the task, text and settings."""
        if not (isinstance(task, LabellingTask) and task.settings_class.starts_from_encoder):
            return None
        began_afresh = self.begun.record and START_ENTRY not in self.begun.record
        if began_afresh:
            return None
        counts = _sampled_word_counts(texts)
        english_vectors, _checksum = open_shared_table("vectors")
        is_english = looks_english(counts, english_vectors)
        name = ENGLISH_ENCODER if is_english else MULTILINGUAL_ENCODER
        start = EncoderStart(task, self._shipped_model(name).encoder, name)
        if misfit := self._misfit(start, counts):
            log.info(f"Starting from random weights, since {name} {misfit}.")
            del self._shipped[name]
            return None
        return start

    def _misfit(self, start: EncoderStart, word_counts: Counter[str]) -> str | None:
        """Say why an encoder does not suit the text or the user's settings, if it does not."""
        commonest_script = main_scripts(Counter("".join(word_counts.elements())))[:1]
        if set(commonest_script).isdisjoint(start.encoder.lexicon.scripts):
            return "has not read this script"
        settings = self._settings(start.task, start.architecture)
        for name, value in start.architecture.items():
            if getattr(settings, name) != value:
                return f"has {name} {value!r}. To start from it, leave that setting out"
        return None

    def settings(self, task: Task, start: Start | None, examples: int | None = None) -> Any:
        """Return the run's settings, and refuse any that its start does not allow.

        `examples` is the size of the labelled data, once that is known.
        """
        if start is None:
            return self._settings(task, {})
        settings_class = start.task.settings_class
        defaults = dict(start.architecture)
        tuning_defaults = settings_class.fine_tuning_defaults
        if isinstance(start, EncoderStart):
            defaults |= self._encoder_layers(start)
            tuning_defaults = settings_class.encoder_defaults(examples)
            # Layers that start afresh need the task's usual training.
            if not kept_layers(start.encoder, self._settings(task, defaults)):
                tuning_defaults = {}
        if not self.is_student:
            defaults = {**tuning_defaults, **defaults}
        settings = self._settings(task, defaults)
        check_architecture(settings, start.architecture)
        return settings

    def _encoder_layers(self, start: EncoderStart) -> dict[str, object]:
        """Return the encoder's values of `FREE_SETTINGS`, as defaults for the new model.

        Those are the settings that a run may change. A value is left out if the user's choice of
        `cell` or `size` implies another.
        """
        encoder_settings = start.encoder.settings
        values = {name: getattr(encoder_settings, name) for name in FREE_SETTINGS}
        if self.options.get("cell") not in (None, encoder_settings.cell):
            del values["activation"]
        # Pair vectors that were learned from a script without spaces serve no other script. The
        # data then decides whether to keep them, as it decides whether a fresh tagger has any.
        is_unspaced = UNSPACED_SCRIPTS.intersection(start.encoder.lexicon.scripts)
        if is_unspaced and encoder_settings.pair_units == PAIR_UNITS:
            values["pair_units"] = None
        size = self._settings(start.task, start.architecture).size
        if size != encoder_settings.size:
            for name in start.task.settings_class.presets.get(("size", size), {}):
                values.pop(name, None)
        return values

    def _settings(self, task: Task, defaults: Mapping[str, object]) -> Any:
        """Merge settings. The user's choices override a resumed run's, and those the defaults."""
        inherited = {**defaults, **self.begun.settings(task)}
        if self.is_student:
            assert isinstance(task, LabellingTask)
            student_defaults = self.student_defaults or task.settings_class.student_defaults
            inherited = {**student_defaults, **inherited}
        has_own_cell = bool(self.cells) or defaults.get("cell", "lstm") not in CELL_NAMES
        return make_settings(task.name, self.options, self.config, has_own_cell, inherited)

    @contextmanager
    def output(
        self, callbacks: Sequence[object] = (), tensorboard: str | Path | None = None
    ) -> Iterator[Output]:
        """Claim the run's folder, and check its callbacks."""
        with claimed(self.out, self.resume, self.overwrite) as output:
            if callbacks or tensorboard:
                need_tensorflow()
                from ner_app.training.callbacks import checked

                output = output._replace(callbacks=checked(callbacks, tensorboard))
            yield output._replace(shipped=self._shipped, tasks=TASKS)


def shared_start(task: Task, from_model: Any, varied: set[str]) -> object:
    """Return the `from_model` that gives every run of a sweep the same start.

    Otherwise only the runs whose architecture matches the encoder's would start from pretrained
    weights, and they would win for that reason alone.
    """
    architecture = set(task.settings_class.names_in(Group.ENCODER)) - {"size", "split_characters"}
    if not task.has_labels or not varied & architecture or is_fresh(from_model):
        return from_model
    if from_model is None:
        log.info("The sweep varies the architecture, so every run starts from random weights.")
        return FRESH
    if varied.isdisjoint(RECURRENT_SETTINGS):
        return from_model
    base = Job(None, False, False, {}, None).stored_model(from_model)
    if not isinstance(base.task, BareEncoder) and base.task.family == task.family:
        return from_model  # `train` keeps such a model whole, and refuses to change its layers.
    if not isinstance(base.settings, LabellingSettings):
        return from_model
    log.info("The sweep varies the recurrent layers, so every run keeps only the word features.")
    return replace(base.encoder, weights=without_layers(base.encoder.weights))


def sweep_began_afresh(out: str | Path) -> bool:
    """Say whether the runs that a sweep's folder already holds started from random weights."""
    for name in (MANIFEST, CHECKPOINT):
        for path in expand_path(out).rglob(name):
            # All runs of a sweep have the same start, so the first one that is found decides.
            return START_ENTRY not in BegunRun.find(path.parent, True, False, TASKS).record
    return False


def _sampled_word_counts(texts: Sequence[str]) -> Counter[str]:
    """Count the folded words of an evenly spaced sample of the texts."""
    stride = len(texts) // _SAMPLED_TEXTS + 1
    sample = [text[:_SAMPLED_CHARACTERS] for text in texts[::stride]]
    tokenizer = Tokenizer.build()
    return folded_counts(Counter(tokenizer.split(sample).words), tokenizer)


def _short_name(model: object) -> str:
    """Name a model for a card, which gets shared and so must not show the user's folders."""
    return Path(model).resolve().name if isinstance(model, str | Path) else repr(model)
