"""A trained model as plain data. A labelling task's model is an encoder and a head."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from pydantic import BaseModel, ConfigDict

from ner_app.encoder.encoder import Encoder, Weights
from ner_app.encoder.head import Calibration
from ner_app.encoder.lexicon import Lexicon
from ner_app.scoring.metrics import AGREEMENT, Metric
from ner_app.settings import LabellingSettings
from ner_app.task import Task

if TYPE_CHECKING:
    from ner_app.rules.rule_set import RuleSet

#: A record in a model's history.
Epoch = dict[str, Any]


class Origin(BaseModel):
    """What a model's card says of where it came from."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    #: A description of each source by its part in the run, such as the data or the teachers.
    sources: dict[str, str] = {}
    #: Licence terms, which pass to every model that is made from this one.
    notices: tuple[str, ...] = ()


@dataclass(frozen=True)
class Model:
    """Everything that a model's folder holds."""

    task: Task
    settings: Any  # of the task's own class
    labels: tuple[str, ...]
    lexicon: Lexicon
    #: All the weights by name. There are none before training.
    weights: Weights = field(default_factory=dict)
    calibration: Calibration = field(default_factory=Calibration)
    #: Figures on the dev set.
    scores: dict[str, float] = field(default_factory=dict)
    history: list[Epoch] = field(default_factory=list)
    #: The settings and the data's fingerprints, which `--resume` must find unchanged.
    run: dict[str, object] = field(default_factory=dict)
    origin: Origin = field(default_factory=Origin)
    #: A tagger's hashes of the names in its labelled data.
    entity_hashes: np.ndarray | None = None
    #: The rules that a tagger runs with.
    rules: "RuleSet | None" = None
    #: What the fingerprint hashes beside the weights, where an earlier format fixed that.
    description: str | None = None

    @cached_property
    def head(self) -> Any:
        """The task's `Head`, with this model's labels, calibration and its share of the weights."""
        if self.task.head is None:
            raise AttributeError(f"{self.task.noun.capitalize()} has no head.")
        weights = {name: array for name, array in self.weights.items() if self._is_of_head(name)}
        return self.task.head(self.settings, self.labels, weights, self.calibration)

    @cached_property
    def encoder(self) -> Encoder:
        """Everything below the head, which another task's head can be put on."""
        if not isinstance(self.settings, LabellingSettings):
            raise AttributeError(f"{self.task.noun.capitalize()} has no encoder of words.")
        weights = {name: a for name, a in self.weights.items() if not self._is_of_head(name)}
        return Encoder(self.settings, self.lexicon, weights, self.origin.notices)

    def _is_of_head(self, weight_name: str) -> bool:
        head = self.task.head
        return head is not None and weight_name.startswith(head.weight_prefixes)

    @property
    def metric(self) -> Metric:
        """What the dev score measures. Without gold data, a teacher labelled the dev set."""
        has_gold = self.run.get("data") or self.run.get("dev data")
        return AGREEMENT if "teachers" in self.run and not has_gold else self.task.metric

    @property
    def fingerprint(self) -> str:
        """A hash that changes whenever the model's answers might."""
        # The settings are left out, because models with other settings have other weights.
        calibration = self.calibration.model_dump_json(exclude_defaults=True)
        description = self.description or f"{self.task.name} {self.labels!r} {calibration}"
        parts = [description.encode()]
        parts += [self.weights[name].tobytes() for name in sorted(self.weights)]
        if self.rules:
            parts.append(self.rules.checksum.encode())
        return digest(parts)


class BareEncoder(Task):
    """Stands for the task of an encoder that is stored alone, so that it needs no other format."""

    name = "encoder"
    noun = "an encoder"
    settings_class = LabellingSettings


def headless(encoder: Encoder, sources: dict[str, str] | None = None) -> Model:
    """Wrap an encoder as a model with no head, which is how a folder holds it."""
    shared = encoder.settings.model_dump(include=set(LabellingSettings.model_fields))
    origin = Origin(sources=sources or {}, notices=encoder.notices)
    settings = LabellingSettings(**shared)
    return Model(BareEncoder(), settings, (), encoder.lexicon, encoder.weights, origin=origin)


def digest(parts: Iterable[bytes]) -> str:
    """Return a short hash of the parts."""
    whole = hashlib.sha256()
    for part in parts:
        whole.update(part)
    return whole.hexdigest()[:16]
