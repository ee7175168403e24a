"""Named-entity recognition: a BiLSTM-CRF over BIOES tags.

With `--nested` it is a layered CRF, in which each level tags the tokens of each entity of the
level above.
"""

from typing import ClassVar, Literal

from pydantic import ValidationInfo, field_validator

from ner_app.scoring.metrics import Metric
from ner_app.settings import (
    FEW_EXAMPLES,
    Defaults,
    Group,
    LabellingSettings,
    fraction,
    setting,
    with_defaults,
)
from ner_app.task import LabellingTask, lazy

# `--nested` learns at most this many levels. Each level adds a set of tags to the network's output,
# and published corpora nest up to about six deep.
MOST_LEVELS = 8

# On a pretrained encoder, a hundred examples give so few steps that each must be long. A few
# hundred give more steps, and steps that long would make the encoder forget what it knew. So from
# this many examples on, the rate falls in proportion to their number, down to the lowest rate.
_MOST_EXAMPLES_AT_HIGHEST_RATE = 150
_HIGHEST_RATE = 0.003
_LOWEST_RATE = 0.0012


@with_defaults(pair_units=None, pair_dropout=0.6)
class TaggerSettings(LabellingSettings):
    """The settings of a tagger. Its `pair_units` are used only for scripts without spaces."""

    presets: ClassVar = {
        ("size", "accurate"): {
            "units": 192,
            "character_units": 96,
            "dropout": 0.4,
            "recurrent_dropout": 0.25,
        }
    }
    student_defaults: ClassVar = {**LabellingSettings.student_defaults, "word_dropout": 0.15}
    # Fine-tuning uses a low learning rate, to keep what the model knows. It learns embeddings for
    # the words that the model lacks.
    fine_tuning_defaults: ClassVar = {
        "learning_rate": 0.002,
        "learned_words": "missing",
        "layout_noise": 0,
    }
    starts_from_encoder: ClassVar = True

    head: Literal["crf", "softmax"] = setting(Group.HEAD, "crf", "The layer that scores the tags.")
    nested: bool = setting(Group.TRAINING, False, "Learn entities that lie inside others too.")
    nesting_depth: int | None = setting(
        Group.TRAINING, None, "The number of levels that --nested learns.", ge=2, le=MOST_LEVELS
    )
    share_tags: bool = setting(
        Group.TRAINING, False, "Let the four tags of a type learn from each other's gradients."
    )
    name_swap: float = fraction(
        0.2, "The fraction of names that training swaps for others of their type."
    )
    layout_noise: float = setting(
        Group.TRAINING,
        0.02,
        "The fraction of sentences that training cuts down to a list's line. As many get emoji.",
        ge=0,
        le=0.5,
    )
    context: bool = setting(
        Group.TRAINING, True, "By default, let the sentences of a text vote on doubtful names."
    )

    @field_validator("nesting_depth")
    @classmethod
    def _needs_nesting(cls, depth: int | None, info: ValidationInfo) -> int | None:
        if depth and not info.data.get("nested"):
            raise ValueError("it needs --nested")
        return depth

    @classmethod
    def encoder_defaults(cls, examples: int | None) -> Defaults:
        if examples is None or examples >= FEW_EXAMPLES:
            return {"learning_rate": 0.002}
        rate = _HIGHEST_RATE * min(1, _MOST_EXAMPLES_AT_HIGHEST_RATE / max(examples, 1))
        # A new head must learn fast from few examples, and more noise stops it memorising them.
        return {
            "learning_rate": round(max(rate, _LOWEST_RATE), 4),
            "head_rate_factor": 3.0,
            "share_tags": True,
            "dropout": 0.45,
            "name_swap": 0.5,
        }


class EntityRecognition(LabellingTask):
    """Finding names, none of which overlaps another."""

    name = "ner"
    noun = "a tagger"
    command = "tag"
    pipeline_tag = "token-classification"
    metric = Metric("F1", "F1 of exact spans")
    settings_class = TaggerSettings
    options = ("types", "per_entity", "counts", "rules", "sentiment")

    data = lazy(__name__, "data:EntityData")
    head = lazy(__name__, "tagger:EntityHead")
    predictor = lazy(__name__, "tagger:Tagger")
    encoded_data = lazy(__name__, "training:TaggingData")
    report = lazy(__name__, "report:EntityReport")
    signatures = lazy(__name__, "export:TaggerSignatures")
    fine_tuning = lazy(__name__, "adaptation:TaggerFineTuning")
    soft_labels = lazy(__name__, "distillation:SoftTags")
    reviewer = lazy(__name__, "review:EntityReviewer")


class NestedEntityRecognition(EntityRecognition):
    """Finding names, and the names inside them."""

    name = "nested-ner"
    noun = "a nested tagger"
    variant_of = EntityRecognition.name
    flag = "nested"
    metric = Metric("F1", "F1 of exact spans at every level")

    data = lazy(__name__, "nested.data:NestedEntityData")
    head = lazy(__name__, "nested.tagger:NestedHead")
    predictor = lazy(__name__, "nested.tagger:NestedTagger")
    encoded_data = lazy(__name__, "nested.training:NestedTaggingData")
    report = lazy(__name__, "report:NestedEntityReport")
    signatures = lazy(__name__, "nested.export:NestedSignatures")
    fine_tuning = lazy(__name__, "nested.training:NestedFineTuning")
    soft_labels = lazy(__name__, "distillation:SoftOuterTags")
    reviewer = lazy(__name__, "review:NestedReviewer")

    @property
    def task_for_teacher(self) -> LabellingTask:
        """A teacher labels only the outermost entities, so a flat tagger serves."""
        return EntityRecognition()
