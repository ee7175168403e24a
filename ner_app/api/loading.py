"""Opening models, encoders and labelled data."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Literal, TypedDict, Unpack, cast, overload

from ner_app.api.arguments import read_rules_for
from ner_app.errors import ModelError, SettingsError
from ner_app.settings import CELL_NAMES, LabellingSettings
from ner_app.tasks import TASKS, expect, get_task

if TYPE_CHECKING:
    from ner_app.api.arguments import ModelOrName
    from ner_app.encoder.encoder import Encoder
    from ner_app.formats.contract import ReadOptions
    from ner_app.formats.corpus import Corpus
    from ner_app.runtime.labeller import Labeller
    from ner_app.runtime.predictor import Predictor
    from ner_app.store.model import Model
    from ner_app.store.upgrade import OldPickle
    from ner_app.tasks.classification.classifier import Classifier
    from ner_app.tasks.ner.by_language import TaggersByLanguage
    from ner_app.tasks.ner.tagger import Tagger


class _LoadOptions(TypedDict, total=False):
    revision: str | None
    threads: int | None
    cells: Sequence[type]
    rules: object
    int8: bool


@overload
def load(model: None = None, **options: Unpack[_LoadOptions]) -> TaggersByLanguage: ...


@overload
def load(
    model: Literal["en-ner", "en-entities", "zh-ner", "multi-ner"], **options: Unpack[_LoadOptions]
) -> Tagger: ...


@overload
def load(model: Literal["en-sentiment"], **options: Unpack[_LoadOptions]) -> Classifier: ...


@overload
def load(model: str | Path, **options: Unpack[_LoadOptions]) -> Predictor: ...


def load(
    model: str | Path | None = None,
    *,
    revision: str | None = None,
    threads: int | None = None,
    cells: Sequence[type] = (),
    rules: object = None,
    int8: bool = False,
) -> Predictor | TaggersByLanguage:
    """Open a model's folder, `hf://owner/name`, or a shipped model by its name.

    With no name, each sentence goes to the shipped tagger for its language. The shipped models are:

    - `en-ner` finds people, organisations, places and other names in English.
    - `en-entities` finds 18 types in English, such as dates and amounts.
    - `zh-ner` finds people, organisations and places in Chinese.
    - `multi-ner` finds those in many other languages.
    - `en-details` finds addresses, account numbers and the like in English, for `redactor`.
    - `en-sentiment` says whether an English text is negative, neutral or positive.
    - `en-entity-sentiment` says the same of given spans in an English text.

    Args:
        revision: A branch, tag or commit on the hub. It may also follow the name, after `@`.
        threads: How many cores a tagger or a classifier uses; all of them by default.
        cells: The class of the model's cell, if that is one of your own.
        rules: For a tagger: a table of patterns and labels, `"personal"`, or a list of those. They
            join any that are stored with it.
        int8: Compute in 8-bit integers: faster, and a text scores exactly the same in any batch.

    Returns:
        A `Tagger`, `TokenTagger`, `SpanClassifier`, `Classifier`, `LanguageModel` or
        `EncoderDecoder`. With no name it is a `TaggersByLanguage`, which is called like a `Tagger`.
    """
    from ner_app.store.folder import find_model, read_model
    from ner_app.system.hub import is_hub_name

    if threads is not None and threads < 1:
        raise SettingsError(f"Prediction needs at least 1 thread, not {threads}.")
    if revision and not (model and is_hub_name(model) and "@" not in str(model)):
        raise SettingsError("`revision` is for a name such as hf://owner/name, with no @ in it.")
    if model is None:
        from ner_app.tasks.ner.by_language import TaggersByLanguage

        rule_set = None if rules is None else read_rules_for("ner", rules, None)
        return TaggersByLanguage(rule_set, threads, bool(int8))
    folder = find_model(f"{model}@{revision}" if revision else model)
    stored_model = read_model(folder, TASKS)
    if rules is not None:
        stored_model = replace(
            stored_model, rules=read_rules_for(stored_model.task.name, rules, stored_model.rules)
        )
    predictor = checked_predictor(stored_model, model, cells, threads, bool(int8))
    predictor.source = str(model if "://" in str(model) else folder.resolve())
    if rules is not None:
        predictor.loaded_with += ("rules",)
    if int8:
        predictor.loaded_with += ("int8",)
    return predictor


def load_encoder(model: str | Path) -> Encoder:
    """Open a saved encoder, or take the encoder of a tagger or a classifier."""
    from ner_app.store.folder import find_model, read_model

    stored_model = read_model(find_model(model), TASKS)
    if not isinstance(stored_model.settings, LabellingSettings):
        raise ModelError(
            f"{model} is {stored_model.task.noun}: give a tagger, a classifier or an encoder."
        )
    return stored_model.encoder


def save_encoder(encoder: Encoder, path: str | Path, *, overwrite: bool = False) -> Path:
    """Write an encoder, such as `tagger.encoder`, as a folder that `train --from` takes."""
    from ner_app.store.folder import save_model
    from ner_app.store.model import headless

    return save_model(headless(encoder), path, overwrite)


@lru_cache(4)
def open_old_pickle(
    pickled: OldPickle, cells: tuple[type, ...], threads: int | None, int8: bool = False
) -> Predictor:
    """Open a pickle of an earlier format. `ner_app.store.upgrade` sends `pickle` here."""
    from ner_app.runtime.predictor import runnable

    return runnable(pickled.model(TASKS), cells, threads, int8)


def checked_predictor(
    stored: Model,
    name: object,
    cells: Sequence[type],
    threads: int | None = None,
    int8: bool = False,
) -> Predictor:
    """Return a stored model's predictor, after a trial run that detects a damaged model."""
    from ner_app.runtime.predictor import refusing_misfits, runnable
    from ner_app.store.model import BareEncoder

    if isinstance(stored.task, BareEncoder):
        raise ModelError(
            f"{name} is an encoder, which has no labels of its own: train a model on it, with "
            f"`ner-app train TASK DATA --from {name} --out DIR`."
        )
    check_cell(stored, name, cells)
    with refusing_misfits(name):
        predictor = runnable(stored, cells, threads, int8)
        predictor.try_out()
    return predictor


def check_cell(stored: Model, name: object, cells: Sequence[type]) -> None:
    """Refuse a model whose cell is neither one of ours nor among the user's classes."""
    cell = stored.settings.cell
    class_names = [getattr(cell_class, "__name__", None) for cell_class in cells]
    if cell not in CELL_NAMES and cell not in class_names:
        raise ModelError(
            f"The model {name} uses a cell of its own, {cell}, and holds only its name: open it "
            f"from Python with ner_app.load(path, cells=[{cell}])."
        )


def opened(model: ModelOrName, cells: Sequence[type] = (), int8: bool = False) -> Predictor:
    """Return the model itself if it is loaded already, and otherwise load it."""
    if isinstance(model, str | Path):
        return load(model, cells=cells, int8=int8)
    if not hasattr(model, "model"):
        raise SettingsError(
            f'This needs one model, not a {type(model).__name__}: name one, such as "en-ner".'
        )
    if int8 and not model.int8:
        raise SettingsError("This model is already open in float32: use load(..., int8=True).")
    return model


def labeller(model: ModelOrName, job: str) -> Labeller:
    """Open a model for `audit` or `suggest`, and refuse one that predicts no labels."""
    predictor = expect(opened(model), job, lambda task: getattr(task, "reviewer", None))
    return cast("Labeller", predictor)


def read(task: str, data: object, options: ReadOptions | None = None) -> Corpus:
    """Read labelled data as `train` would, and return a corpus whose `examples` are a list."""
    from ner_app.formats import reading

    return reading.read(get_task(task), data, options)
