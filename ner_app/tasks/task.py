"""The contract between a task and the shared code, which asks a task and never tests its name."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

from ner_app.settings import Settings

if TYPE_CHECKING:
    from ner_app.adaptation.fine_tuning import FineTuning
    from ner_app.analysis.audit import Reviewer
    from ner_app.analysis.report import Report
    from ner_app.distillation.soft_labels import SoftLabels
    from ner_app.exporting.signatures import Signatures
    from ner_app.networks.network import Network
    from ner_app.runtime.onnx_graph import OnnxHead
    from ner_app.runtime.predictor import Predictor
    from ner_app.store.model import Model
    from ner_app.tasks.data import TaskData
    from ner_app.training.encoded_data import EncodedData
    from ner_app.training.training_set import TrainingSet


class _Lazy(str):
    def __get__(self, *_: object) -> object:
        return resolve_name(self)


def lazy(package: str, path: str) -> Any:
    """The class `module:Name` of a task's package, imported at first use.

    Prediction then never loads what only training needs, TensorFlow above all.
    """
    return _Lazy(f"{package}.{path}")


class Metric(NamedTuple):
    """The dev score, from 0 to 1, by which training chooses an epoch."""

    name: str
    description: str
    as_shown: Callable[[float], float] = lambda score: 100 * score

    def described(self, score: float) -> str:
        return f"{self.name} {self.as_shown(score):.2f}"


class Task:
    name: str
    aliases: tuple[str, ...] = ()
    #: A variant is a subclass that users reach by its parent's name and a flag: a bool setting.
    variant_of: str | None = None
    flag = ""
    noun: str  # what its model is called: "a tagger"
    command: str  # the one that runs its models
    pipeline_tag = ""  # what the Hugging Face hub calls it
    metric: Metric
    has_labels = False
    takes_rules = False
    is_bidirectional = True

    settings_class: type[Settings] = Settings
    own_settings: tuple[str, ...] = ()  # those that only some tasks have
    defaults: ClassVar[Mapping[str, object]] = {}
    #: What each `--size` lays over `defaults`. A run that began before a setting existed resumes
    #: without it, so `fast` may change newer settings freely, but none that a release had.
    sizes: ClassVar[Mapping[str, Mapping[str, object]]] = {}
    evaluation_options: tuple[str, ...] = ()  # those of `evaluate` that only some tasks have
    generation_options: tuple[str, ...] = ()  # and of `generate`
    tag_options: tuple[str, ...] = ()  # and of `tag`
    export_formats: tuple[str, ...] = ("savedmodel",)

    data: type[TaskData]
    predictor: type[Predictor]
    network: type[Network]
    training_set: type[TrainingSet]
    report: type[Report]
    # Without one of these, a task runs on Keras, or refuses the commands that need it.
    onnx_head: type[OnnxHead] | None = None
    signatures: type[Signatures] | None = None  # export
    fine_tuning: type[FineTuning] | None = None  # train --from
    soft_labels: type[SoftLabels] | None = None  # distill
    reviewer: type[Reviewer] | None = None  # audit, suggest

    @property
    def family(self) -> str:
        """Its own name, or that of the task whose variant it is."""
        return self.variant_of or self.name

    @property
    def teachers_task(self) -> str:
        """The task of the models that can teach it."""
        return self.name

    def default_settings(self, chosen: Mapping[str, object]) -> Mapping[str, object]:
        """The defaults that go with what the user has chosen."""
        return {**self.defaults, **self.sizes.get(str(chosen.get("size", "fast")), {})}

    def check_weights(self, model: Model) -> None:
        """Raise a ValueError for a misfit that building the network would not show."""

    def directions(self, settings: Settings) -> int:
        return 2 if self.is_bidirectional and not settings.one_direction else 1


class LabellingTask(Task):
    """One that puts a head on the shared encoder of words, and chooses among labels."""

    has_labels = True
    export_formats = ("savedmodel", "onnx", "keras")
    own_settings: tuple[str, ...] = (
        *("dense_layers", "learned_words", "word_units", "character_units", "input_units"),
        *("extra_features", "word_dropout", "vector_dropout", "case_noise"),
        *("subwords", "pair_units", "pair_dropout"),
    )
    #: What a model is made of, as against how it is trained: `--from` keeps these.
    architecture: tuple[str, ...] = (
        *("cell", "activation", "layers", "units", "one_direction", "dense_layers", "vectors"),
        *("split_characters", "word_units", "character_units", "input_units", "extra_features"),
        *("size", "subwords", "tokenizer_version", "pair_units"),
    )
    defaults: ClassVar[Mapping[str, object]] = {"subwords": True, "tokenizer_version": 2}
    # With far more text there is less to overfit, and more words are worth learning.
    student_defaults: ClassVar[Mapping[str, object]] = {
        "vocabulary_size": 30_000,
        "learned_words": "all",
        "dropout": 0.15,
        "recurrent_dropout": 0.0,
    }
    fine_tuning_defaults: ClassVar[Mapping[str, object]] = {}

    encoded_data: type[EncodedData]
    training_set = lazy("ner_app.training", "labelled_set:GoldSet")

    def score_count(self, model: Model) -> int:
        """The width of the layer named `head`."""
        return len(model.labels)

    def check_weights(self, model: Model) -> None:
        if len(model.weights["head/bias"]) != self.score_count(model):
            raise ValueError("the weights are for another number of labels")
        if len(model.weights["words/embeddings"]) != len(model.lexicon.words) + 1:
            raise ValueError("the weights are for another vocabulary")
