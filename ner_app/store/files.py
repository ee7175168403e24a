"""A model as a set of files, and back. Only JSON and safetensors are read, so no code runs.

A folder, a pickle and a checkpoint all hold a model in this form, so one upgrade serves them all.
"""

import hashlib
import json
import re
import zlib
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import BaseModel, SerializeAsAny
from safetensors import SafetensorError
from safetensors.numpy import load, save

from ner_app.encoder.encoder import FEATURES, Weights
from ner_app.encoder.head import Calibration
from ner_app.encoder.lexicon import Lexicon
from ner_app.encoder.word_table import (
    SHIPPED_TABLES,
    load_shipped,
    shipped_table,
    table_from_arrays,
)
from ner_app.errors import ModelError
from ner_app.rules.rule_set import rules_from_bytes
from ner_app.settings import LabellingSettings, Settings
from ner_app.store.model import BareEncoder, Model, Origin
from ner_app.store.upgrade import FORMAT_VERSION, upgraded_manifest
from ner_app.task import Task
from ner_app.text.tokenizer import Tokenizer

MANIFEST = "manifest.json"
WEIGHTS = "weights.safetensors"
TOKENIZER = "tokenizer.safetensors"
_VOCABULARY = "vocabulary.json"
_HISTORY = "history.json"
_ENTITIES = "entities.safetensors"
_RULES = "rules.json"
_TABLE_FILES = {table: f"{table}.safetensors" for table in SHIPPED_TABLES}
#: Every file that a model may have.
FILE_NAMES = (
    MANIFEST,
    WEIGHTS,
    TOKENIZER,
    _VOCABULARY,
    _HISTORY,
    _ENTITIES,
    _RULES,
    *_TABLE_FILES.values(),
)
_LEXICON_FIELDS = ("words", "characters", "scripts", "languages")
_LAYER_OF_WEIGHT = re.compile(r"(?:decoder_)?(forward|dense)_(\d+)/")

Files = dict[str, bytes]


class _Manifest(BaseModel):
    """The contents of `manifest.json`, but for its own checksum."""

    format_version: int
    task: str
    labels: tuple[str, ...]
    settings: SerializeAsAny[Settings]
    calibration: Calibration
    scores: dict[str, float]
    run: dict[str, object]
    origin: Origin = Origin()
    description: str | None = None
    #: The word tables that it leaves out, because they come with the package.
    shared_tables: tuple[str, ...] = ()
    #: Each file's SHA-256.
    files: dict[str, str]


def to_files(model: Model, shares_tables: bool = False) -> Files:
    """Return the model's files by name.

    With `shares_tables`, a word table that comes with the package is named and not copied.
    """
    lexicon = model.lexicon
    files = {
        WEIGHTS: save(model.weights),
        TOKENIZER: save(lexicon.tokenizer.tables),
        _VOCABULARY: _json({name: getattr(lexicon, name) for name in _LEXICON_FIELDS}),
        _HISTORY: _json(model.history),
    }
    if model.entity_hashes is not None:
        files[_ENTITIES] = save({"hashes": model.entity_hashes})
    if model.rules:
        files[_RULES] = model.rules.to_bytes()
    checksums = {}
    shared = []
    for name, table in lexicon.tables.items():
        if shares_tables and np.array_equal(table.codebooks, open_shared_table(name)[0].codebooks):
            shared.append(name)
            checksums[_TABLE_FILES[name]] = open_shared_table(name)[1]
        else:
            files[_TABLE_FILES[name]] = save(table.to_arrays())
    checksums |= {name: _checksum(content) for name, content in files.items()}
    manifest = _Manifest(
        format_version=FORMAT_VERSION,
        task=model.task.name,
        labels=model.labels,
        settings=model.settings,
        calibration=model.calibration,
        scores=model.scores,
        run=model.run,
        origin=model.origin,
        description=model.description,
        shared_tables=tuple(shared),
        files=checksums,
    ).model_dump(mode="json")
    files[MANIFEST] = _json({**manifest, "checksum": _checksum(_json(manifest))})
    return files


def from_files(read: Callable[[str], bytes], tasks: Mapping[str, Task], name: object) -> Model:
    """Make a model of its files, after checking that they are whole and fit together.

    Args:
        read: Returns the content of the file with a given name.
        tasks: The tasks that a model may be for, by name.
        name: What messages call the model.
    """
    manifest, task = _read_manifest(read(MANIFEST), tasks, name)
    shared_files = {_TABLE_FILES[table]: table for table in manifest.shared_tables}
    files = {}
    for file in FILE_NAMES:
        if file in shared_files:
            checksum = open_shared_table(shared_files[file])[1]
        elif file in manifest.files:
            files[file] = read(file)
            checksum = _checksum(files[file])
        else:
            continue
        if checksum != manifest.files.get(file):
            raise damaged(name, f"{file} does not match its checksum")
    try:
        model = Model(
            task=task,
            settings=manifest.settings,
            labels=manifest.labels,
            lexicon=_lexicon(files, manifest.shared_tables),
            weights=_weights(files[WEIGHTS]),
            calibration=manifest.calibration,
            scores=manifest.scores,
            history=json.loads(files[_HISTORY]),
            run=manifest.run,
            origin=manifest.origin,
            entity_hashes=load(files[_ENTITIES])["hashes"] if _ENTITIES in files else None,
            rules=rules_from_bytes(files[_RULES]) if _RULES in files else None,
            description=manifest.description,
        )
        _check_fit(model)
    except (ValueError, LookupError, TypeError, SafetensorError, zlib.error) as error:
        raise damaged(name, f"its files do not fit together: {error}") from None
    return model


def damaged(name: object, fault: str) -> ModelError:
    """Return the error for a model whose files are not as they were written."""
    return ModelError(f"The model {name} is damaged ({fault}): copy it again, or retrain it.")


@cache
def open_shared_table(name: str) -> tuple[Any, str]:
    """Return a table that comes with the package, and its checksum. All models share one copy."""
    # Hashing lets go of the interpreter's lock, so another core does it meanwhile.
    with shipped_table(name).open("rb") as file, ThreadPoolExecutor(1) as other_thread:
        digest = other_thread.submit(hashlib.file_digest, file, "sha256")
        return load_shipped(name), digest.result().hexdigest()


def _read_manifest(
    content: bytes, tasks: Mapping[str, Task], name: object
) -> tuple[_Manifest, Task]:
    """Return the manifest in today's format, and the task that it names."""
    try:
        fields = json.loads(content)
        if fields["format_version"] > FORMAT_VERSION:
            raise ModelError(
                f"The model {name} has format version {fields['format_version']}, newer than "
                f"this ner-app reads ({FORMAT_VERSION}): upgrade ner-app."
            )
        if fields.pop("checksum") != _checksum(_json(fields)):
            raise damaged(name, f"{MANIFEST} does not match its checksum")
        task = BareEncoder() if fields["task"] == BareEncoder.name else tasks.get(fields["task"])
        if task is None:
            raise _unknown(name, fields["task"])
        fields = upgraded_manifest(fields, task)
        manifest = _Manifest(**{**fields, "settings": _settings(fields["settings"], task, name)})
        if unknown_tables := set(manifest.shared_tables) - set(SHIPPED_TABLES):
            raise _unknown(name, min(unknown_tables))
        return manifest, task
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
        raise damaged(name, f"{MANIFEST} is not a model's manifest") from None


def _settings(values: dict[str, Any], task: Task, name: object) -> Settings:
    """Refuse a setting or a word feature that a later release or somebody's own code has added."""
    unknown = values.keys() - task.settings_class.model_fields.keys()
    unknown |= set(values.get("extra_features", ())) - FEATURES.keys()
    if unknown:
        raise _unknown(name, min(unknown))
    return task.settings_class(**values)


def _unknown(name: object, part: str) -> ModelError:
    return ModelError(
        f"The model {name} needs {part!r}, which this ner-app is too old to know: "
        "upgrade it or, if that task or word feature is your own, register it first."
    )


def _weights(content: bytes) -> Weights:
    """Read the weights. Shipped ones may be stored in 16 bits, and all run in 32."""
    weights = load(content)
    for name, array in weights.items():
        if array.dtype == np.float16:
            weights[name] = array.astype(np.float32)
    return weights


def _lexicon(files: Files, shared_tables: tuple[str, ...]) -> Lexicon:
    tables: dict[str, Any] = dict.fromkeys(SHIPPED_TABLES)
    for table, file in _TABLE_FILES.items():
        if table in shared_tables:
            tables[table] = open_shared_table(table)[0]
        elif file in files:
            tables[table] = table_from_arrays(table, load(files[file]))
    fields = tables | json.loads(files[_VOCABULARY])
    return Lexicon(Tokenizer(load(files[TOKENIZER])), **fields)


def read_vocabulary(folder: Path) -> dict[str, Any]:
    """Return a shipped model's words, characters, scripts and languages, without opening it."""
    return json.loads((folder / _VOCABULARY).read_bytes())


def read_tokenizer(folder: Path) -> Tokenizer:
    """Return a shipped model's tokenizer, without opening the model."""
    return Tokenizer(load((folder / TOKENIZER).read_bytes()))


def _check_fit(model: Model) -> None:
    """Raise a ValueError that says what does not fit. Checksums show only that files are whole."""
    settings = model.settings
    depths = {"forward": 0, "dense": 0}
    for name, array in model.weights.items():
        # Minus infinity is how transitions forbid a move.
        is_allowed = np.isfinite(array) | (np.isneginf(array) & name.endswith("transitions"))
        if not is_allowed.all():
            raise ValueError(f"the weights {name} hold NaN or infinity")
        if layer := _LAYER_OF_WEIGHT.match(name):
            depths[layer[1]] = max(depths[layer[1]], int(layer[2]) + 1)
    dense_layers = settings.dense_layers if model.task.head else 0
    if depths["forward"] != settings.layers or depths["dense"] != dense_layers:
        raise ValueError("the weights are for another number of layers")
    if len(set(model.labels)) < len(model.labels):
        raise ValueError("a label is listed twice")
    if not all(isinstance(epoch, dict) and "dev_score" in epoch for epoch in model.history):
        raise ValueError("the history is not a list of epochs")
    if isinstance(settings, LabellingSettings):
        if len(model.weights["projection/bias"]) != settings.input_units:
            raise ValueError("the weights are for another input_units")
        # The embeddings have one more row, for every word that is not in the vocabulary.
        if len(model.weights["words/embeddings"]) != len(model.lexicon.words) + 1:
            raise ValueError("the weights are for another vocabulary")
        lexicon = model.lexicon
        # The cased table lists which letter cases it has for each word of the lower-cased one.
        folded_rows = len(lexicon.vectors.codes) if lexicon.vectors else 0
        if lexicon.cased and len(lexicon.cased.cases) != folded_rows:
            raise ValueError("the cased vectors are for another table of words")
    if model.task.head:
        model.head.check()


def _json(value: object) -> bytes:
    # A lone surrogate has no UTF-8 form, and `backslashreplace` writes it as a valid JSON escape.
    return json.dumps(value, indent=1, ensure_ascii=False).encode(errors="backslashreplace")


def _checksum(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
