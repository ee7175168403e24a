"""Recurrent networks for text: find names, classify sentiment, export models that take raw text."""

from importlib import import_module
from typing import TYPE_CHECKING

from ner_app.api import (
    audit,
    best_so_far,
    compare,
    diagnose,
    distill,
    evaluate,
    export,
    load,
    load_encoder,
    pretrain,
    push,
    read,
    redact_files,
    redactor,
    restore,
    save_encoder,
    suggest,
    sweep,
    train,
)
from ner_app.errors import NerAppError, NerAppWarning
from ner_app.store.upgrade import alias_moved_modules

if TYPE_CHECKING:
    from ner_app.classes import *  # noqa: F403
else:

    def __getattr__(name: str) -> object:
        """The models' and results' classes load on first use, which keeps start-up quick."""
        is_lazy = name[0].isupper() or name in ("summarise", "to_frame")
        if is_lazy and name in (classes := import_module("ner_app.classes")).__all__:
            return getattr(classes, name)
        raise AttributeError(f"module 'ner_app' has no attribute {name!r}")


alias_moved_modules()
__all__ = [
    "NerAppError",
    "NerAppWarning",
    "audit",
    "best_so_far",
    "compare",
    "diagnose",
    "distill",
    "evaluate",
    "export",
    "load",
    "load_encoder",
    "pretrain",
    "push",
    "read",
    "redact_files",
    "redactor",
    "restore",
    "save_encoder",
    "suggest",
    "sweep",
    "train",
]
