"""The settings of a model and its training. `ner_app.config` fills them in."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

CELL_NAMES = ("rnn", "simplified-gru", "gru", "gru-reset-after", "lstm")
Share = Annotated[float, Field(ge=0, lt=1)]
Width = Annotated[int, Field(ge=1, le=4096)]
OptionalWidth = Annotated[int, Field(ge=0, le=4096)]


class Settings(BaseModel):
    """docs/training.md says what each does. A task with more of its own subclasses this.

    A stored model lacks the settings added since, so a default here must never change what an
    older model does. Tuned values belong in a task's `defaults` and `sizes`.
    """

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    size: Literal["fast", "accurate"] = "fast"  # which of the task's `sizes` gave the defaults
    cell: str = "lstm"
    activation: Literal["tanh", "relu", "sigmoid"] = "tanh"
    layers: int = Field(2, ge=1, le=32)
    units: Width = 96
    one_direction: bool = False
    dense_layers: int = Field(0, ge=0, le=32)
    head: Literal["crf", "softmax"] = "crf"
    pooling: Literal["last", "max", "mean", "attention"] = "attention"
    word_pairs: bool = False
    level: Literal["word", "char"] | None = None
    target_level: Literal["word", "char"] | None = None
    attention: bool = True

    vectors: str | None = None  # None: the shipped table that suits the data
    subwords: bool = False  # whether an encoder's table, and the default outside English, has them
    tokenizer_version: int = Field(1, ge=1, le=2)
    pair_units: int | None = Field(0, ge=0, le=256)  # None: for scripts without spaces only
    split_characters: str = ""
    vocabulary_size: int = Field(10_000, ge=1)
    learned_words: Literal["none", "missing", "all"] = "none"  # where there are frozen vectors
    word_units: Width | None = None  # None here and below: chosen from the data
    character_units: OptionalWidth = 64
    input_units: Width = 192
    extra_features: tuple[str, ...] = ()  # registered word features, by name

    epochs: int | None = Field(None, ge=1)
    patience: int | None = Field(None, ge=1)
    epoch_factor: float = Field(1.0, gt=0, le=100)
    batch_size: int | None = Field(None, ge=1)
    bptt_steps: int = Field(35, ge=1, le=10_000)
    sampled_words: int = Field(3000, ge=0)
    learning_rate: float = Field(0.003, gt=0)
    weight_decay: float = Field(0.05, ge=0)
    clip_norm: float = Field(1.0, gt=0)
    dropout: Share = 0.35
    recurrent_dropout: Share = 0.0
    word_dropout: Share = 0.3
    pair_dropout: Share = 0.0
    vector_dropout: Share = 0.05
    name_swap: Share = 0.2
    case_noise: Share = 0.03
    layout_noise: float = Field(0.0, ge=0, le=0.5)
    precision: Literal["float32", "bfloat16"] = "float32"
    seed: int = Field(0, ge=0, lt=2**31)
    checkpoint_steps: int = Field(500, ge=1)
    worker_timeout: float = Field(300, gt=0, le=86_400)
