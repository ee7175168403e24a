"""The shipped models, as `models/catalogue.toml` and their own manifests describe them."""

import json
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from ner_app.store.folder import MANIFEST, SHIPPED
from ner_app.system import shipped_models


class ShippedModel(NamedTuple):
    name: str
    task: str
    labels: list[str]
    languages: list[str]
    also_reads: list[str]  # languages that it never saw, and is still of use for
    licence: str
    measure: str
    scores: dict[str, float]  # by test set


def catalogue() -> Iterator[ShippedModel]:
    folder = shipped_models()
    for name, facts in tomllib.loads((folder / "catalogue.toml").read_text("utf-8")).items():
        manifest = json.loads((folder / name / MANIFEST).read_bytes())
        yield ShippedModel(
            name, manifest["task"], manifest["labels"], **{"also_reads": [], **facts}
        )


def model_for(task: str, language: str | None) -> ShippedModel | None:
    """The first that can read this language."""
    able = (m for m in catalogue() if m.task == task and language in m.languages + m.also_reads)
    return next(able, None)


def earlier_versions(name: object) -> list[Path]:
    """A shipped model as earlier releases had it, for the pickles and runs that rely on it."""
    return sorted((shipped_models() / "earlier").glob(f"{name}-*")) if name in SHIPPED else []
