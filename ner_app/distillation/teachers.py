"""What a teacher is, how one is opened by name, and the teachers that need no PyTorch.

Those are our own models and spaCy's pipelines. The others are in `hugging_face.py`,
`encoder_teacher.py` and `chat_teacher.py`, which are imported only when they are needed. Rules
teach only entities, so that task opens them.
"""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ner_app.distillation.passages import Passage
from ner_app.errors import ModelError, SettingsError
from ner_app.formats.corpus import Corpus
from ner_app.formats.libraries import is_instance
from ner_app.rules.rule_set import PERSONAL
from ner_app.runtime.labeller import Labeller
from ner_app.runtime.predictor import Predictor
from ner_app.settings import Settings
from ner_app.store.folder import find_model, names_a_model, read_model
from ner_app.store.model import Model, digest
from ner_app.system import has_bfloat16
from ner_app.task import LabellingTask, Task
from ner_app.text.tokenizer import Tokenizer

if TYPE_CHECKING:
    from spacy.language import Language
    from transformers import PretrainedConfig

#: A teacher whose name starts with this is a language model on a server.
CHAT_PREFIX = "openai:"
# A name with one of these endings is meant as a file of rules, even if there is no such file.
_RULE_SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx", ".json", ".jsonl")
# Passages are sorted by length and given to spaCy this many at a time. In a larger batch the
# lengths would differ more, so a transformer pipeline would spend more time on padding.
_SPACY_BATCH_SIZE = 16
# Our error messages quote at most this many characters of a library's message.
_LONGEST_QUOTE = 200


class Teacher(ABC):
    """A model that gives probabilities for passages."""

    name: str
    labels: tuple[str, ...]
    #: Its size in bytes.
    size: int
    #: A hash that changes whenever its answers might.
    fingerprint: str
    #: A suffix of `cache_name`, such as "-2". It is set for teachers whose labels an earlier
    #: release computed wrongly, so that those cached labels are not reused.
    revision = ""
    #: The terms of its licence that also apply to a student trained on its labels.
    notices: tuple[str, ...] = ()
    #: The teacher's tokenizer, if it is one that the student can use too.
    tokenizer: Tokenizer | None = None
    #: The old names in `--teacher-label-map` that this teacher has already replaced.
    renamed: tuple[str, ...] = ()
    #: Whether it runs on a server. Its size and speed are then unknown, and it needs `fetch`.
    is_remote = False
    #: The gold examples that it is shown, which must therefore stay out of the dev set.
    examples: Sequence = ()

    @abstractmethod
    def __call__(self, passages: Sequence[Passage]) -> np.ndarray:
        """Return `[rows, columns]` probabilities, as the task's `SoftLabels` describes them."""

    def fetch(self, passages: Iterable[Passage]) -> None:
        """Get a remote teacher's answers for all the passages that it will be called with."""
        return

    def prepare(self, gold: Corpus, dev: Sequence) -> dict[str, float]:
        """Learn from the gold data if it needs to, and return metrics to add to the student's."""
        return {}

    @property
    def cache_name(self) -> str:
        """The name under which the cache keeps its labels."""
        return self.fingerprint + self.revision


class PartialTeacher(Teacher):
    """A teacher that labels only some words, as rules do, and leaves the rest unknown."""

    @abstractmethod
    def write_new_phrases(
        self, student: Predictor, shards: Iterable[Sequence[Passage]], path: Path
    ) -> None:
        """Write a file of what the student finds in these passages, and the teacher does not."""


class TeacherOptions(NamedTuple):
    """The arguments of `distill` that some teachers need."""

    renames: Mapping[str, str] = {}
    gold: Corpus | None = None
    dev: Corpus | None = None
    settings: Settings | None = None
    cache: Path = Path()
    fine_tune: bool | None = None  # With None, an encoder is fine-tuned where there is a GPU.
    types: Mapping[str, str] = {}  # Each label has a description, which may be empty.
    requests: int | None = None
    timeout: float | None = None


def is_rules(source: object) -> bool:
    """Say whether a teacher is given as rules. Every other teacher is a folder or a name."""
    if not isinstance(source, str | Path):
        return is_instance(source, "pandas", "DataFrame")
    path = Path(_expand_home(source))
    if is_chat_model(source) or path.is_dir():
        return False
    return path.exists() or path.suffix.lower() in _RULE_SUFFIXES or source == PERSONAL


def is_chat_model(source: object) -> bool:
    return isinstance(source, str) and source.startswith(CHAT_PREFIX)


def open_teachers(
    task: LabellingTask,
    sources: Sequence[Any],
    load: Callable[..., Predictor],
    options: TeacherOptions,
) -> list[Teacher]:
    """Open a run's teachers. All of its rules together make one teacher, which comes last."""
    rules = [source for source in sources if is_rules(source)]
    models = [source for source in sources if not is_rules(source)]
    has_server_options = options.requests is not None or options.timeout is not None
    if has_server_options and not any(map(is_chat_model, models)):
        raise SettingsError(
            f"--teacher-requests and --teacher-timeout are for {CHAT_PREFIX}MODEL: leave them out."
        )
    if options.fine_tune and (not models or any(map(is_chat_model, models))):
        raise SettingsError("--fine-tune is for Hugging Face teachers: leave it out.")
    teachers = [open_teacher(task, source, load, options) for source in models]
    if rules:
        teachers.append(task.soft_labels().rule_teacher(rules))
    return teachers


def open_teacher(
    task: LabellingTask,
    source: Teacher | Predictor | str | Path,
    load: Callable[..., Predictor],
    options: TeacherOptions | None = None,
) -> Teacher:
    """Open one of our models, a spaCy pipeline, a Hugging Face model or a language model.

    `load` opens one of our models by its name. A `Teacher` is open already.
    """
    if isinstance(source, Teacher):
        return source
    task = task.task_for_teacher
    options = options or TeacherOptions()
    if options.fine_tune and not options.gold:
        raise SettingsError("--fine-tune needs labelled data to learn from: give --gold.")

    if is_chat_model(source):
        from ner_app.distillation.chat_teacher import ChatTeacher

        return ChatTeacher(task, str(source), options)

    if isinstance(source, Predictor) or names_a_model(source):
        if options.fine_tune:
            raise SettingsError("--fine-tune is for Hugging Face teachers: use `train --from`.")
        model = source if isinstance(source, Predictor) else load(source)
        return OwnTeacher(task, str(source), model)

    if folder := _spacy_folder(source):
        if options.fine_tune:
            raise SettingsError("--fine-tune is for Hugging Face teachers: leave it out.")
        return SpacyTeacher(task, str(source), folder)

    return _open_hugging_face(task, _expand_home(source), options)


def task_of_teachers(
    teachers: Sequence[Teacher | Predictor | str | Path], tasks: Mapping[str, Task]
) -> str:
    """Name the task of the first teacher that says what its task is, or else return ""."""
    for teacher in teachers:
        if isinstance(teacher, Predictor):
            return teacher.task
        if isinstance(teacher, Teacher) or is_rules(teacher) or is_chat_model(teacher):
            continue
        if names_a_model(teacher):
            return read_model(find_model(teacher), tasks).task.name
        if _spacy_folder(teacher):
            continue
        # A config's `problem_type` is a string such as "multi_label_classification", or None.
        problem_type = _hugging_face_config(_expand_home(teacher)).problem_type
        for task in tasks.values():
            soft_labels = getattr(task, "soft_labels", None)
            if problem_type and soft_labels and soft_labels.hugging_face_problem == problem_type:
                return task.name
    return ""


def share_gpu_memory() -> None:
    """Have TensorFlow take a GPU's memory only as it needs it, so that a teacher has room too.

    By default TensorFlow reserves nearly all of the memory. Call this before TensorFlow first sets
    up its devices, because that is when it reads the variable.
    """
    os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")


def first_line(error: Exception) -> str:
    """Return the start of a library's message, to be quoted in one of ours."""
    return str(error).strip().partition("\n")[0][:_LONGEST_QUOTE] or type(error).__name__


def _expand_home(name: str | Path) -> str:
    """Expand a leading `~` without `Path`, which on Windows would change the / in `owner/model`."""
    return os.path.expanduser(name)  # noqa: PTH111


def _open_hugging_face(task: LabellingTask, name: str, options: TeacherOptions) -> Teacher:
    """Open a model that has a head for the task as it is, and any other as a bare encoder."""
    config = _hugging_face_config(name)
    class_suffix = task.soft_labels().hugging_face_head
    class_names = config.architectures or ["bare encoder"]
    has_head = any(class_name.endswith(class_suffix) for class_name in class_names)
    if has_head and not options.fine_tune:
        from ner_app.distillation.hugging_face import HuggingFaceTeacher

        return HuggingFaceTeacher(task, name, config, options.renames)
    if not options.gold:
        raise ModelError(
            f"The teacher {name} is a {', '.join(class_names)}: give --gold DATA to fit a head for "
            f"{task.name} to it, or a tuned model whose class ends in {class_suffix}."
        )
    from ner_app.distillation.encoder_teacher import EncoderTeacher

    return EncoderTeacher(task, name, config, options)


def _hugging_face_config(name: str) -> "PretrainedConfig":
    if not (find_spec("transformers") and find_spec("torch")):
        raise ModelError(
            f"The teacher {name} is no ner-app model's folder. If it is a Hugging Face model, "
            "run `pip install '.[teachers]'` in ner-app's clone first. If it is a spaCy pipeline, "
            "install that."
        )
    share_gpu_memory()
    from ner_app.distillation.hugging_face import fetch_config

    return fetch_config(name)


class OwnTeacher(Teacher):
    """One of our own models as a teacher."""

    def __init__(self, task: LabellingTask, name: str, model: Predictor) -> None:
        model_data = model.model
        can_teach = (
            isinstance(model_data.task, LabellingTask)
            and model_data.task.task_for_teacher.name == task.name
        )
        if not (can_teach and isinstance(model, Labeller)):
            raise ModelError(f"The teacher {name} is for {model.task}: give one for {task.name}.")
        self.model = model
        self.name = name
        self.labels = model.labels
        self.size = model_size(model_data)
        self.tokenizer = model.tokenizer
        self.notices = model_data.origin.notices
        self.fingerprint = model_data.fingerprint

    def __call__(self, passages: Sequence[Passage]) -> np.ndarray:
        # A classifier gets the raw text, and tokenizes it itself. A tagger gets the student's
        # words, because it must give one row of probabilities for each of them.
        is_classifier = self.model.head.level == "text"
        if is_classifier:
            return np.concatenate(self.model.probabilities([passage.text for passage in passages]))
        return np.concatenate(self.model.probabilities([passage.words for passage in passages]))


def model_size(model: Model) -> int:
    """Count the bytes of a model's weights and frozen tables."""
    table_bytes = sum(table.codes.nbytes for table in model.lexicon.tables.values())
    weight_bytes = sum(weight.nbytes for weight in model.weights.values())
    return table_bytes + weight_bytes


class SpacyTeacher(Teacher):
    """A spaCy pipeline as a teacher. It reads raw text, and we align its answers to our words."""

    def __init__(self, task: LabellingTask, name: str, folder: Path) -> None:
        self.name = name
        self._soft_labels = task.soft_labels()
        self._pipeline = _load_pipeline(name, folder)

        attribute = self._soft_labels.spacy_attribute
        labels = _declared_labels(self._pipeline, attribute)
        if attribute == "doc.ents":
            span_ruler_labels = _span_ruler_labels(self._pipeline)
            if span_ruler_labels - labels:
                self.revision = "-2"  # Older caches have no columns for these labels.
            labels |= span_ruler_labels
        if not labels:
            raise self._no_component(task)
        self.labels = tuple(sorted(labels))

        paths = sorted(folder.rglob("*"))
        files = [path for path in paths if path.is_file() and path.suffix != ".pyc"]
        self.size = sum(path.stat().st_size for path in files)
        file_hashes = [digest([path.read_bytes()]).encode() for path in files]
        self.fingerprint = digest([task.name.encode(), *file_hashes])

    def __call__(self, passages: Sequence[Passage]) -> np.ndarray:
        # Sorting by length reduces padding. The last line restores the original order.
        shortest_first = sorted(range(len(passages)), key=lambda index: len(passages[index].text))
        # spaCy refuses lone surrogates, so each becomes one "?", which leaves offsets unchanged.
        texts = (passages[index].text.encode(errors="replace").decode() for index in shortest_first)
        documents = self._pipeline.pipe(texts, batch_size=_SPACY_BATCH_SIZE)
        probabilities = {}
        for index, document in zip(shortest_first, documents, strict=True):
            probabilities[index] = self._soft_labels.from_spacy(
                document, passages[index], self.labels
            )
        return np.concatenate([probabilities[index] for index in range(len(passages))])

    def _no_component(self, task: LabellingTask) -> ModelError:
        """Make the error for a pipeline in which no component gives labels for this task."""
        components = ", ".join(self._pipeline.pipe_names) or "a tokenizer"
        remedy = "give another teacher"
        has_ruler = any(hasattr(part, "annotate_ents") for _, part in self._pipeline.pipeline)
        if has_ruler and self._soft_labels.spacy_attribute == "doc.ents":
            remedy = "set annotate_ents in its span ruler's config, so that its spans are entities"
        return ModelError(
            f"The spaCy pipeline {self.name} has no component for {task.name}, only "
            f"{components}: {remedy}."
        )


def _spacy_folder(name: str | Path) -> Path | None:
    """Return where the pipeline lies, if this names a spaCy pipeline's folder or package."""
    folder = Path(_expand_home(name))
    if (folder / "config.cfg").is_file() and (folder / "meta.json").is_file():
        return folder
    if folder.exists() or not str(name).isidentifier():
        return None
    # The name may be that of an installed package, such as `en_core_web_sm`.
    package = find_spec(str(name))
    if not (package and package.origin):
        return None
    package_folder = Path(package.origin).parent
    return package_folder if (package_folder / "meta.json").is_file() else None


def _load_pipeline(name: str, folder: Path) -> "Language":
    if not find_spec("spacy"):
        raise ModelError(f"The teacher {name} is a spaCy pipeline: run `pip install spacy` first.")
    import spacy

    # An installed package has its config one folder further down, and is loaded by its name.
    is_package = not (folder / "config.cfg").is_file()
    try:
        pipeline = spacy.load(name if is_package else folder)
    except (ValueError, OSError, ImportError) as error:
        raise ModelError(
            f"spaCy cannot load the teacher {name} ({first_line(error)}). A transformer pipeline "
            "needs `pip install spacy-curated-transformers`."
        ) from error
    if "transformer" in pipeline.pipe_names and has_bfloat16():
        _use_bfloat16(pipeline.get_pipe("transformer"))
    return pipeline


def _declared_labels(pipeline: "Language", attribute: str | None) -> set[str]:
    """Return the labels of the components which say that they set this attribute."""
    labels: set[str] = set()
    for name, component in pipeline.pipeline:
        if attribute in pipeline.get_pipe_meta(name).assigns:
            labels.update(getattr(component, "labels", ()))
    return labels


def _span_ruler_labels(pipeline: "Language") -> set[str]:
    """Return the labels of the span rulers that set entities, which they do not declare."""
    labels: set[str] = set()
    for _, component in pipeline.pipeline:
        if getattr(component, "annotate_ents", False):
            labels.update(getattr(component, "labels", ()))
    return labels


def _use_bfloat16(transformer: Any) -> None:
    """Run the linear layers of spaCy's transformer, which take most of its time, in bfloat16."""
    import torch

    # Thinc, spaCy's library of layers, holds each PyTorch network in a wrapper called a shim.
    modules = []
    for layer in transformer.model.walk():
        for shim in layer.shims:
            modules += shim.model.modules()
    for module in modules:
        if isinstance(module, torch.nn.Linear):
            module.bfloat16()
            # The hooks cast the layer's input to bfloat16, and its output back to float32.
            module.register_forward_pre_hook(lambda _, inputs: inputs[0].bfloat16())
            module.register_forward_hook(lambda _, inputs, output: output.float())
