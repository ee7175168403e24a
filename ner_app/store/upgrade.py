"""All that is known of earlier formats, as migrations that run when stored data is opened.

No other module knows what an earlier release wrote. `tests/release` holds a fixture of each kind.

| Format | Changes |
|---|---|
| 1 | The first. |
| 2 | More tasks, and more settings. Every model has every setting, be it for its task or not. |
| 3 | A model has only its task's settings. Pickles and checkpoints hold a model as its files. |

`import ner_app` runs this module, so it imports the heavier ones inside its functions.
"""

from __future__ import annotations

import sys
from collections.abc import Mapping
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any

from ner_app.errors import ModelError, warn
from ner_app.system import shipped_models
from ner_app.task import Task

if TYPE_CHECKING:
    from ner_app.store.model import Model

FORMAT_VERSION = 3

# The settings of format 1, with the value of any that a model lacks. Its fingerprints depend on
# their order.
_FORMAT_1_SETTINGS: dict[str, object] = {
    "cell": "lstm",
    "activation": "tanh",
    "layers": 2,
    "units": 96,
    "one_direction": False,
    "dense_layers": 0,
    "head": "crf",
    "pooling": "attention",
    "word_pairs": False,
    "level": None,
    "target_level": None,
    "attention": True,
    "vectors": None,
    "split_characters": "",
    "vocabulary_size": 10000,
    "learned_words": "none",
    "word_units": None,
    "character_units": 64,
    "input_units": 192,
    "epochs": None,
    "batch_size": None,
    "bptt_steps": 35,
    "sampled_words": 3000,
    "learning_rate": 0.003,
    "weight_decay": 0.05,
    "clip_norm": 1.0,
    "dropout": 0.35,
    "word_dropout": 0.3,
    "vector_dropout": 0.05,
    "name_swap": 0.2,
    "case_noise": 0.03,
    "precision": "float32",
    "seed": 0,
    "checkpoint_steps": 500,
    "worker_timeout": 300,
}
# For each setting that format 2 added, the value that gives what format 1 did.
_ADDED_IN_FORMAT_2: dict[str, object] = {
    "size": "fast",
    "subwords": False,
    "tokenizer_version": 1,
    "pair_units": 0,
    "extra_features": (),
    "patience": None,
    "epoch_factor": 1.0,
    "recurrent_dropout": 0.0,
    "pair_dropout": 0.0,
    "layout_noise": 0.0,
    "nested": False,
    "nesting_depth": None,
    "multi_label": False,
    "class_weights": None,
}
# The same for every setting added since format 1. A new setting needs a line here.
_VALUES_BEFORE_ADDED = {
    **_ADDED_IN_FORMAT_2,
    "context": False,
    "head_rate_factor": 1.0,
    "share_tags": False,
}
_FORMAT_1_CALIBRATION = ("slope", "shift", "temperature")


# Models and runs


def upgraded_manifest(manifest: dict[str, Any], task: Task) -> dict[str, Any]:
    """Return a model's manifest as today's format has it."""
    upgraded = dict(manifest)
    if manifest["format_version"] < 3:
        upgraded["description"] = _old_description(manifest, task)
        if upgraded.pop("shares_vectors", False):
            tables = ("vectors", "subwords")
            upgraded["shared_tables"] = [
                t for t in tables if f"{t}.safetensors" in manifest["files"]
            ]
        upgraded["settings"] = _FORMAT_1_SETTINGS | manifest["settings"]
    upgraded["settings"] = upgraded_settings(upgraded["settings"], task)
    return upgraded


def upgraded_settings(stored: Mapping[str, Any], task: Task) -> dict[str, Any]:
    """Add the settings that stored ones lack, and drop those that are for other tasks.

    Other entries stay, so this also serves for a run's record, which names its data too.
    """
    fields = task.settings_class.model_fields
    upgraded = {**_VALUES_BEFORE_ADDED, **stored}
    for name in (*_FORMAT_1_SETTINGS, *_VALUES_BEFORE_ADDED):
        if name not in fields:
            upgraded.pop(name, None)
    # A record is compared with others as JSON, which has lists and no tuples.
    return {name: list(v) if isinstance(v, tuple) else v for name, v in upgraded.items()}


def without_retired_settings(chosen: dict[str, object]) -> dict[str, object]:
    """Drop from a settings file what users could once choose."""
    if "tokenizer_version" in chosen:
        warn("The setting tokenizer_version is ignored: every new model has the latest tokenizer.")
    return {name: value for name, value in chosen.items() if name != "tokenizer_version"}


def earlier_versions(name: object) -> list[Path]:
    """List the folders of a shipped model as earlier releases had it, the oldest first.

    Pickles and runs of formats 1 and 2 name a shipped model without holding its weights.
    """
    folders = sorted((shipped_models() / "earlier").glob("*-[12]"))
    return [folder for folder in folders if folder.name[:-2] == name]


def _old_description(manifest: Mapping[str, Any], task: Task) -> str:
    """Return the text that formats 1 and 2 hashed into a model's fingerprint.

    Old pickles, runs and teachers' caches know a model by that fingerprint. It has the `repr` of
    each of format 1's fields, and of each later one that is not at its default.
    """
    settings = _FORMAT_1_SETTINGS | manifest["settings"]
    defaults = {name: field.default for name, field in task.settings_class.model_fields.items()}
    defaults |= _ADDED_IN_FORMAT_2
    later = sorted(settings.keys() - set(_FORMAT_1_SETTINGS))
    changed = [name for name in later if _as_tuples(settings[name]) != defaults.get(name)]
    calibration = manifest["calibration"]
    by_class = sorted(
        name for name, value in calibration.items() if isinstance(value, list | tuple) and value
    )

    def listed(values: Mapping[str, Any], names: list[str]) -> str:
        return ", ".join(f"{name}={_as_tuples(values[name])!r}" for name in names)

    return (
        f"({tuple(manifest['labels'])!r}, "
        f"Calibration({listed(calibration, [*_FORMAT_1_CALIBRATION, *by_class])}), "
        f"Settings({listed(settings, [*_FORMAT_1_SETTINGS, *changed])}))"
    )


def _as_tuples(value: object) -> object:
    return tuple(map(_as_tuples, value)) if isinstance(value, list) else value


# Pickled models


class OldPickle:
    """Receives the state that formats 1 and 2 pickled a model with."""

    def __setstate__(self, state: tuple[str, Any]) -> None:
        # The content is a shipped model's name, or else a model and its lexicon's fields.
        self.identity, self.content = state

    def __hash__(self) -> int:
        return hash(self.identity)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, OldPickle) and self.identity == other.identity

    def model(self, tasks: Mapping[str, Task]) -> Model:
        """Return the model that was pickled."""
        if isinstance(self.content, str):
            return self._shipped_model(tasks)
        model = self._own_model(tasks)
        if _old_identity(model) != self.identity:
            raise ModelError("The model came from another ner-app: install one version everywhere.")
        return model

    def _shipped_model(self, tasks: Mapping[str, Task]) -> Model:
        from ner_app.store.folder import find_model, read_model

        name = self.content
        installed = read_model(find_model(shipped_models() / name), tasks)
        if _old_identity(installed) == self.identity:
            return installed
        model = installed
        outcome = "now answers with the installed weights"
        for folder in earlier_versions(name):
            earlier = read_model(folder, tasks)
            if _old_identity(earlier) == self.identity:
                model = earlier
                outcome = "keeps its old weights"
        warn(
            f"This pickle is of another version of {name}, which has been retrained. It {outcome}: "
            f"to silence this, load {name} and pickle it again."
        )
        return model

    def _own_model(self, tasks: Mapping[str, Task]) -> Model:
        from ner_app.encoder.head import Calibration
        from ner_app.encoder.lexicon import Lexicon
        from ner_app.encoder.word_table import WordVectors
        from ner_app.store.files import open_shared_table
        from ner_app.store.model import Model
        from ner_app.text.tokenizer import Tokenizer

        pickled, lexicon = self.content
        lexicon = {**lexicon, "tokenizer": Tokenizer(lexicon["tokenizer"])}
        for table in ("vectors", "subwords"):
            if lexicon.get(table) == "the shipped table":
                lexicon[table] = open_shared_table(table)[0]
            elif lexicon.get(table):
                lexicon[table] = WordVectors.from_arrays(lexicon[table])
        task = tasks[pickled.task]
        settings = vars(pickled.settings)
        calibration = vars(pickled.calibration)
        described = {"labels": pickled.labels, "settings": settings, "calibration": calibration}
        upgraded = {
            "task": task,
            "lexicon": Lexicon(**lexicon),
            "settings": task.settings_class(
                **upgraded_settings(_FORMAT_1_SETTINGS | settings, task)
            ),
            "calibration": Calibration(**calibration),
            "description": _old_description(described, task),
        }
        return Model(**{**vars(pickled), **upgraded})


def _old_identity(model: Model) -> str:
    """Return the hash by which an old pickle knows its model."""
    from ner_app.store.model import digest

    codebooks = [table.codebooks.tobytes() for table in model.lexicon.tables.values()]
    return digest([model.fingerprint.encode(), ascii(model.lexicon.words).encode(), *codebooks])


# Pickled classes

# A pickle names a class by its module. For each module that is gone, these hold its classes now.
_MOVED_MODULES: dict[str, list[str]] = {
    "analysis.audit": ["evaluation.audit"],
    "analysis.auditing": ["evaluation.audit"],
    "analysis.comparing": ["analysis.comparison"],
    "analysis.disagreements": ["analysis.comparison"],
    "analysis.error_analysis": ["evaluation.mistakes"],
    "analysis.mistakes": ["evaluation.mistakes", "tasks.ner.scores", "tasks.seq2seq.report"],
    "analysis.report": ["evaluation.report"],
    "analysis.reports": [
        "tasks.ner.report",
        "tasks.classification.report",
        "tasks.lm.report",
        "tasks.seq2seq.report",
    ],
    "analysis.suggesting": ["analysis.labelling"],
    "analysis.suggestions": ["analysis.labelling"],
    "data": [],
    "data.examples": ["formats.corpus"],
    "display.explorer": ["display.blocks"],
    "display.figures": ["display.blocks"],
    "display.tables": ["display.blocks"],
    "inference": [],
    "inference.encoder_decoder": ["tasks.seq2seq.encoder_decoder"],
    "inference.language_model": ["tasks.lm.language_model"],
    "inference.results": ["tasks.ner.results", "tasks.classification.classifier"],
    "loading": ["api.loading"],
    "rules.rule": ["rules.matchers"],
    "scoring.classes": ["scoring.metrics"],
    "scoring.labels": ["scoring.metrics"],
    "scoring.thresholds": ["scoring.metrics"],
    "store.pickling": ["store.upgrade"],
    "store.travel": ["store.upgrade"],
    "sweeps": [],
    "sweeps.results": ["analysis.sweep_results"],
    "tasks.classification.multi_label": [],
    "tasks.classification.multi_label.classifier": ["tasks.classification.classifier"],
    "tasks.classification.multi_label.report": ["tasks.classification.report"],
    "tasks.classification.multi_label.review": ["tasks.classification.report"],
    "tasks.classification.multi_label.scores": ["scoring.metrics"],
    "tasks.classification.results": ["tasks.classification.classifier"],
    "tasks.classification.settings": ["tasks.classification"],
    "tasks.ner.mistakes": ["tasks.ner.scores"],
    "tasks.ner.nested.report": ["tasks.ner.report"],
    "tasks.ner.settings": ["tasks.ner"],
    "tasks.tokens.results": ["tasks.tokens.tagger"],
}
_RENAMED = {
    "Doubt": "LabelIssue",
    "ModelHandle": "OldPickle",
    "MultiLabelDoubt": "MultiLabelIssue",
    "Ticket": "OldPickle",
    "_unpickled": "open_old_pickle",
}


class _MovedModule(ModuleType):
    """Stands in for a module that is gone, and finds its classes where they are now."""

    def __getattr__(self, name: str) -> object:
        if name[0].isupper() or name in _RENAMED:
            for place in _MOVED_MODULES[self.__name__.removeprefix("ner_app.")]:
                found = getattr(import_module(f"ner_app.{place}"), _RENAMED.get(name, name), None)
                if found is not None:
                    return found
        raise AttributeError(name)


def alias_moved_modules() -> None:
    """Let `pickle` find the modules that earlier releases had."""
    for module in _MOVED_MODULES:
        sys.modules.setdefault(f"ner_app.{module}", _MovedModule(f"ner_app.{module}"))
