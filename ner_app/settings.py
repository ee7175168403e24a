"""Every setting of a model and its training. Flags, TOML and keyword arguments all end up here."""

import difflib
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from ner_app.errors import SettingsError

CELL_NAMES = ("rnn", "simplified-gru", "gru", "gru-reset-after", "lstm")
Share = Annotated[float, Field(ge=0, lt=1)]
Width = Annotated[int, Field(ge=1, le=4096)]
OptionalWidth = Annotated[int, Field(ge=0, le=4096)]


class Settings(BaseModel):
    """The defaults here are the tagger's. docs/training.md says what each setting does."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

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

    vectors: str | None = None  # None: the shipped table if the data is English
    split_characters: str = ""
    vocabulary_size: int = Field(10_000, ge=1)
    learned_words: Literal["none", "missing", "all"] = "none"  # where there are frozen vectors
    word_units: Width | None = None  # None here and below: chosen from the data
    character_units: OptionalWidth = 64
    input_units: Width = 192

    epochs: int | None = Field(None, ge=1)
    batch_size: int | None = Field(None, ge=1)
    bptt_steps: int = Field(35, ge=1, le=10_000)
    sampled_words: int = Field(3000, ge=0)
    learning_rate: float = Field(0.003, gt=0)
    weight_decay: float = Field(0.05, ge=0)
    clip_norm: float = Field(1.0, gt=0)
    dropout: Share = 0.35
    word_dropout: Share = 0.3
    vector_dropout: Share = 0.05
    name_swap: Share = 0.2
    case_noise: Share = 0.03
    precision: Literal["float32", "bfloat16"] = "float32"
    seed: int = Field(0, ge=0, lt=2**31)
    checkpoint_steps: int = Field(500, ge=1)
    worker_timeout: float = Field(300, gt=0, le=86_400)


TASK_DEFAULTS: dict[str, dict[str, Any]] = {
    "ner": {},
    "sentiment": {
        "layers": 1,
        "units": 128,
        "word_pairs": True,
        "vocabulary_size": 30_000,
        "learned_words": "missing",
        "character_units": 0,
        "dropout": 0.4,
        "word_dropout": 0.05,
        "vector_dropout": 0.025,
        "learning_rate": 0.002,
        "case_noise": 0.0,
        "name_swap": 0.0,
    },
    "lm": {
        "layers": 1,
        "units": 320,
        "vocabulary_size": 30_000,
        "learning_rate": 0.004,
        "weight_decay": 0.2,
        "dropout": 0.3,
    },
    "seq2seq": {
        "units": 128,
        "word_units": 64,
        "vocabulary_size": 30_000,
        "learning_rate": 0.004,
        "dropout": 0.1,
    },
}
CHARACTER_LM_DEFAULTS = {
    "layers": 2,
    "units": 192,
    "bptt_steps": 64,
    "learning_rate": 0.008,
    "weight_decay": 0.2,
    "dropout": 0.1,
}
LABELLING, GENERATING = ("ner", "sentiment"), ("lm", "seq2seq")
# With far more text there is less to overfit, and more words are worth learning.
_WITH_MORE_TEXT = {"vocabulary_size": 30_000, "learned_words": "all", "dropout": 0.15}
STUDENT_DEFAULTS = {
    "ner": {**_WITH_MORE_TEXT, "word_dropout": 0.15},
    "sentiment": {**TASK_DEFAULTS["sentiment"], **_WITH_MORE_TEXT, "word_pairs": False},
}
# What a model is made of, as against how it is trained.
ARCHITECTURE = (
    *("cell", "activation", "layers", "units", "one_direction", "dense_layers", "head", "pooling"),
    *("vectors", "split_characters", "word_units", "character_units", "input_units"),
)
# A model that knows much already moves gently, and learns the words that it lacks.
ADAPTING_DEFAULTS: dict[str, dict[str, Any]] = {
    "ner": {"learning_rate": 0.002, "learned_words": "missing"},
    "sentiment": {**TASK_DEFAULTS["sentiment"], "learning_rate": 0.001},
}
_ONLY_FOR: dict[str, tuple[str, ...]] = {
    name: tasks
    for tasks, names in (
        (("ner",), "head name_swap"),
        (("sentiment",), "pooling word_pairs"),
        (("lm",), "bptt_steps sampled_words"),
        (("seq2seq",), "target_level attention"),
        (GENERATING, "level"),
        (LABELLING, "dense_layers learned_words character_units input_units"),
        (LABELLING, "word_dropout vector_dropout case_noise"),
        ((*LABELLING, "seq2seq"), "word_units"),
    )
    for name in names.split()
}
_CHOICES = "cell activation head pooling precision learned_words level target_level".split()


def is_for(setting: str, task: str) -> bool:
    return task in _ONLY_FOR.get(setting, (task,))


def make_settings(
    task: str,
    given: Mapping[str, Any],
    config: str | Path | None = None,
    own_cell: bool = False,
    defaults: Mapping[str, Mapping[str, Any]] = TASK_DEFAULTS,
) -> Settings:
    """The task's defaults, overridden by a TOML file, overridden by what was `given`."""
    if task not in TASK_DEFAULTS:
        raise SettingsError(f"Unknown task {task!r}: use {', '.join(TASK_DEFAULTS)}.")
    if task not in defaults:
        raise SettingsError(f"--from and distill are for {' and '.join(defaults)}, not {task}.")
    from_file = _read_toml(Path(config)) if config else {}
    given = {name: value for name, value in given.items() if value is not None}
    chosen = {**from_file, **given}
    if isinstance(chosen.get("vectors"), Path):
        chosen["vectors"] = str(chosen["vectors"])

    def refuse(name: str, problem: str) -> SettingsError:
        return SettingsError(problem if name in given else f"{config}: {problem}")

    for name, value in chosen.items():
        if name not in Settings.model_fields:
            near = difflib.get_close_matches(name, Settings.model_fields, 1)
            hint = (
                f"did you mean {near[0]}?" if near else f"use {', '.join(Settings.model_fields)}."
            )
            raise refuse(name, f"Unknown setting {name!r}: {hint}")
        if not is_for(name, task):
            tasks = " and ".join(_ONLY_FOR[name])
            raise refuse(name, f"The setting {name} is for {tasks} only: leave it out.")
        if name in _CHOICES and not (own_cell and name == "cell"):
            chosen[name] = str(value).strip().lower()
    if task == "lm" and chosen.get("level") == "char":
        chosen = {**CHARACTER_LM_DEFAULTS, **chosen}
    try:
        settings = Settings(**{**defaults[task], **chosen})
    except ValidationError as error:
        first = error.errors()[0]
        name, need = str(first["loc"][0]), first["msg"].replace("Input", "it", 1)
        raise refuse(name, f"The setting {name} cannot be {first['input']!r}: {need}.") from None
    if settings.cell not in CELL_NAMES and not own_cell:
        raise refuse("cell", f"Unknown cell {settings.cell!r}: use {', '.join(CELL_NAMES)}.")
    if settings.activation != "tanh" and settings.cell != "rnn":
        raise refuse("activation", "Only the rnn cell has a choice of activation: add --cell rnn.")
    return settings


def adapting_settings(
    task: str, given: Mapping[str, Any], config: str | Path | None, base: Settings
) -> Settings:
    """For a run that starts from a model with the settings `base`."""
    fixed = {name: getattr(base, name) for name in ARCHITECTURE}
    defaults = {name: {**own, **fixed} for name, own in ADAPTING_DEFAULTS.items()}
    settings = make_settings(task, given, config, base.cell not in CELL_NAMES, defaults)
    for name, value in fixed.items():
        if getattr(settings, name) != value:
            raise SettingsError(
                f"The --from model has {name} {value!r}, which training cannot change: leave "
                "that setting out, or train without --from."
            )
    return settings


def _read_toml(path: Path) -> dict[str, Any]:
    try:
        table = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except FileNotFoundError:
        raise SettingsError(f"There is no settings file {path}: check the path.") from None
    except (tomllib.TOMLDecodeError, UnicodeError, RecursionError) as error:
        raise SettingsError(
            f'{path} is not TOML in UTF-8 ({error}): write lines such as cell = "gru".'
        ) from None
    return {name.lower().replace("-", "_"): value for name, value in table.items()}
