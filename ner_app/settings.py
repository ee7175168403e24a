"""The settings of a model and of its training, each declared once.

A field's type, default and description give the flag, its help, the line in a TOML file and the
keyword argument. Users see one flat list of names. Each name belongs to a group:

- The *encoder's* settings say how text becomes a state for each token.
- The *head's* settings say how those states become scores.
- The settings of *training* say what is learned, and how.

A task subclasses `Settings` or `LabellingSettings` to add settings and to change defaults.
"""

from collections.abc import Callable, Mapping
from copy import copy
from enum import Enum
from typing import Any, ClassVar, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, Field

CELL_NAMES = ("rnn", "simplified-gru", "gru", "gru-reset-after", "lstm")
MOST_UNITS = 4096
#: With fewer examples than this, what a run starts from matters most.
FEW_EXAMPLES = 2000
Defaults = Mapping[str, object]


class Group(Enum):
    """The part of a model that a setting belongs to. The value is its title in `--help`."""

    ENCODER = "The encoder"
    HEAD = "The head"
    TRAINING = "Training"
    # A model records such a setting, but users cannot choose it.
    STORED = "Stored only"


def setting(group: Group, default: object, description: str, **limits: Any) -> Any:
    """Declare a setting. `limits` are pydantic's, such as `ge=1`."""
    return Field(default, description=description, title=group.value, **limits)


def fraction(default: float, description: str) -> Any:
    """Declare a setting of training that is a fraction from 0 up to, but not including, 1."""
    return setting(Group.TRAINING, default, description, ge=0, lt=1)


class Settings(BaseModel):
    """The settings that every task has. Where a default is None, the data decides."""

    # Building each class's validator only when it is first used keeps start-up quick.
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)

    #: Other defaults that come with a choice, such as `("size", "accurate")`. A later entry wins.
    presets: ClassVar[Mapping[tuple[str, str], Defaults]] = {}

    size: Literal["fast", "accurate"] = setting(
        Group.ENCODER, "fast", "A set of defaults for the other settings."
    )
    cell: str = setting(Group.ENCODER, "lstm", f"The recurrent cell: {', '.join(CELL_NAMES)}.")
    activation: Literal["tanh", "relu", "sigmoid"] = setting(
        Group.ENCODER, "tanh", "The activation of the rnn cell."
    )
    layers: int = setting(Group.ENCODER, 2, "The number of recurrent layers.", ge=1, le=32)
    units: int = setting(
        Group.ENCODER, 96, "The size of each direction's state.", ge=1, le=MOST_UNITS
    )
    one_direction: bool = setting(Group.ENCODER, False, "Read the text forward only.")
    vectors: str | None = setting(
        Group.ENCODER,
        None,
        "Frozen word vectors: a file, a Hugging Face model, en, en-cased, multilingual or none.",
    )
    split_characters: str = setting(Group.ENCODER, "", "Also cut words at these characters.")
    tokenizer_version: int = setting(
        Group.STORED, 3, "The version of the rules that cut text into tokens.", ge=1, le=3
    )

    vocabulary_size: int = setting(
        Group.TRAINING, 10_000, "The most words that get a learned vector.", ge=1
    )
    epochs: int | None = setting(Group.TRAINING, None, "The number of passes over the data.", ge=1)
    patience: int | None = setting(
        Group.TRAINING, None, "Stop after this many epochs without a better dev score.", ge=1
    )
    epoch_factor: float = setting(
        Group.TRAINING, 1.0, "Multiply the epochs that the data decides by this.", gt=0, le=100
    )
    batch_size: int | None = setting(
        Group.TRAINING, None, "The number of sentences or texts in a step.", ge=1
    )
    learning_rate: float = setting(Group.TRAINING, 0.003, "AdamW's peak learning rate.", gt=0)
    weight_decay: float = setting(Group.TRAINING, 0.05, "AdamW's weight decay.", ge=0)
    clip_norm: float = setting(
        Group.TRAINING, 1.0, "Scale the gradient down when its norm passes this.", gt=0
    )
    dropout: float = fraction(0.35, "The fraction of each layer's inputs and outputs to drop.")
    recurrent_dropout: float = fraction(
        0.0, "The fraction of the recurrent weights to drop in each batch."
    )
    precision: Literal["float32", "bfloat16"] = setting(
        Group.TRAINING, "float32", "The arithmetic that training uses."
    )
    seed: int = setting(Group.TRAINING, 0, "The same seed gives the same model.", ge=0, lt=2**31)
    checkpoint_steps: int = setting(
        Group.TRAINING, 500, "The number of steps between checkpoints.", ge=1
    )
    worker_timeout: float = setting(
        Group.TRAINING,
        300,
        "The seconds to wait for the other workers in TF_CONFIG.",
        gt=0,
        le=86_400,
    )

    @classmethod
    def names_in(cls, *groups: Group) -> list[str]:
        """List the settings that belong to these groups."""
        titles = [group.value for group in groups]
        return [name for name, field in cls.model_fields.items() if field.title in titles]

    def values_in(self, *groups: Group) -> dict[str, Any]:
        """Return the values of the settings that belong to these groups, by name."""
        return {name: getattr(self, name) for name in self.names_in(*groups)}

    def architecture(self) -> dict[str, Any]:
        """Return what the network is made of, as against how it is trained."""
        return self.values_in(Group.ENCODER, Group.HEAD, Group.STORED)

    @property
    def directions(self) -> int:
        """The number of directions in which a recurrent layer reads."""
        return 1 if self.one_direction else 2

    @property
    def vocabulary_unit(self) -> str:
        """What the model's vocabulary holds, in the plural."""
        return "words"


class LabellingSettings(Settings):
    """The settings of a task that puts a head on the encoder of words."""

    #: Other defaults for a distilled student. With far more text there is less to overfit, and
    #: more words are worth learning.
    student_defaults: ClassVar[Defaults] = {
        "vocabulary_size": 30_000,
        "learned_words": "all",
        "dropout": 0.15,
        "recurrent_dropout": 0.0,
    }
    #: Other defaults for training that starts from a trained model.
    fine_tuning_defaults: ClassVar[Defaults] = {}
    #: Whether the task starts from the shipped encoder unasked. It does if that gains on dev.
    starts_from_encoder: ClassVar[bool] = False

    subwords: bool = setting(
        Group.ENCODER, True, "Use subword vectors outside English, and from a Hugging Face model."
    )
    word_units: int | None = setting(
        Group.ENCODER, None, "The width of a word's learned vector.", ge=1, le=MOST_UNITS
    )
    character_units: int = setting(
        Group.ENCODER, 64, "The number of filters over characters, or 0.", ge=0, le=MOST_UNITS
    )
    pair_units: int | None = setting(
        Group.ENCODER, 0, "The width of a vector for each pair of neighbours, or 0.", ge=0, le=256
    )
    input_units: int = setting(
        Group.ENCODER, 192, "The width of the recurrent layers' input.", ge=1, le=MOST_UNITS
    )
    extra_features: tuple[str, ...] = setting(
        Group.ENCODER, (), "The names of word features that you have registered."
    )

    dense_layers: int = setting(
        Group.HEAD, 0, "The number of ReLU layers above the recurrent ones.", ge=0, le=32
    )

    head_rate_factor: float = setting(
        Group.TRAINING, 1.0, "Multiply the last layer's learning rate by this.", gt=0, le=100
    )
    learned_words: Literal["none", "missing", "all"] = setting(
        Group.TRAINING, "none", "Which words get a learned vector beside their pretrained one."
    )
    word_dropout: float = fraction(
        0.3, "The fraction of words whose learned vector is hidden in training."
    )
    vector_dropout: float = fraction(
        0.05, "The fraction of words whose pretrained vector is zeroed in training."
    )
    pair_dropout: float = fraction(
        0.0, "The fraction of pairs of neighbours whose vector is zeroed in training."
    )
    case_noise: float = fraction(
        0.03, "The fraction of sentences that training puts in lower or upper case."
    )

    @classmethod
    def encoder_defaults(cls, examples: int | None) -> Defaults:
        """Return other defaults for a new head on a pretrained encoder's layers.

        `examples` is the size of the labelled data, if that is known.
        """
        return {}


class GenerationSettings(Settings):
    """The settings of a task whose model writes text."""

    level: Literal["word", "char"] | None = setting(
        Group.ENCODER, None, "Whether the model reads words or characters."
    )

    @property
    def vocabulary_unit(self) -> str:
        return "characters" if self.level == "char" else "words"


AnySettings = TypeVar("AnySettings", bound=Settings)


def with_defaults(**defaults: object) -> Callable[[type[AnySettings]], type[AnySettings]]:
    """Decorate a class of settings to change the defaults of some that it inherits."""

    def change(settings_class: type[AnySettings]) -> type[AnySettings]:
        for name, default in defaults.items():
            field = copy(settings_class.model_fields[name])
            field.default = default
            settings_class.model_fields[name] = field
        return settings_class

    return change
