"""A task's side of distillation: what a teacher's probabilities are of, and what they mean.

Soft labels are a teacher's whole distribution over the labels. They tell a student more than the
best guess does, such as which wrong answers were nearly right.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from ner_app.distillation.passages import Passage
from ner_app.distillation.subwords import SubwordReader
from ner_app.errors import SettingsError
from ner_app.text.spans import Offsets
from ner_app.text.tokenizer import Tokenizer
from ner_app.training.encoded_data import EncodedData, EncodedExample

if TYPE_CHECKING:
    from spacy.tokens import Doc

    from ner_app.distillation.chat_teacher import Question
    from ner_app.distillation.teachers import PartialTeacher, Teacher
    from ner_app.settings import Settings

#: This gives the probabilities for some passages, as a teacher or an ensemble does.
Teach = Callable[[Sequence[Passage]], np.ndarray]
#: This changes an example at random, for training.
Augment = Callable[[EncodedExample, np.random.Generator], EncodedExample]
#: This is the index of a name's label, and the ids of its words.
Name = tuple[int, np.ndarray]
# A row that a teacher has labelled sums to 1, or to 1/n in a mean with n - 1 that have not.
_LEAST_KNOWN_SUM = 0.01


class SoftLabels(ABC):
    """Reads teachers' answers for one task, and turns them into a student's targets.

    Probabilities are always `[rows, columns]`. A tagger has a row for each word of the passages,
    end to end, and a classifier has a row for each passage. The method `columns` names the columns.

    A teacher may lack an answer in two ways. A word whose tag is unknown has a row of zeros. A
    passage that must be left out altogether has rows of NaN.
    """

    #: How the class name of a Hugging Face model ends if it can teach this task.
    hugging_face_head: ClassVar[str]
    #: The `problem_type` by which such a model's config asks for this task.
    hugging_face_problem: ClassVar[str | None] = None
    #: This is added to such a teacher's `revision`, if `from_subwords` once gave wrong labels.
    subword_revision: ClassVar[str] = ""
    #: Where a spaCy pipeline puts its answers for this task, such as `doc.ents`.
    spacy_attribute: ClassVar[str | None] = None
    #: The key of `score` among a student's scores.
    score_name: ClassVar[str]
    #: A teacher with fewer labels than this has nothing to teach.
    fewest_labels = 2
    #: The label that means "no entity", if the task has one. Renaming a label to this drops it.
    no_label: str | None = None
    #: What a language model is asked. Without it, a language model cannot teach the task.
    question: ClassVar["type[Question] | None"] = None
    #: The defaults of the settings for a student of rules alone.
    rule_student_defaults: ClassVar[Mapping[str, object]] = {}

    @abstractmethod
    def cut(self, tokenizer: Tokenizer, text: str, tokens: Offsets | None = None) -> list[Offsets]:
        """Return the tokens of each of a text's passages. The text may come with its `tokens`."""

    def passages_of(self, tokenizer: Tokenizer, example: Any) -> list[Passage]:
        """Return the passages that `score` has a teacher label for an example."""
        passage_tokens = self.cut(tokenizer, example.text, example.tokens)
        return [Passage.from_offsets(example.text, tokens) for tokens in passage_tokens]

    def rule_teacher(self, sources: Sequence[object]) -> "PartialTeacher":
        """Read rules, and return them as a teacher."""
        raise SettingsError(
            "A file is taken for rules, which teach only ner: give a model's folder or name."
        )

    @abstractmethod
    def from_subwords(
        self, reader: SubwordReader, outputs: Sequence[str], passages: Sequence[Passage]
    ) -> np.ndarray:
        """Return the probabilities from a network whose outputs have these names."""

    def from_spacy(self, document: "Doc", passage: Passage, labels: Sequence[str]) -> np.ndarray:
        """Return one passage's probabilities. A task with a `spacy_attribute` defines this."""
        raise NotImplementedError

    @abstractmethod
    def examples(
        self, labels: Sequence[str], passages: Sequence[Passage], probabilities: np.ndarray
    ) -> list:
        """Return the passages as the task's examples, with their likeliest labels."""

    @abstractmethod
    def score(
        self, teach: Teach, labels: Sequence[str], tokenizer: Tokenizer, dev: Sequence
    ) -> float:
        """Score a teacher on labelled examples."""

    def student_score(self, student: Any, dev: Sequence) -> float:
        """Score a trained model by the measure that `score` uses."""
        return student.scores["dev_score"]

    def labels_in(self, outputs: Sequence[str]) -> tuple[str, ...]:
        """Return the labels of a network whose outputs have these names."""
        return tuple(outputs)

    def columns(self, labels: Sequence[str]) -> Sequence[str]:
        """Name the columns of the probabilities for these labels."""
        return labels

    def check_without_gold(self, settings: "Settings") -> None:
        """Refuse the settings that need labelled data."""
        return

    def follow(self, teachers: Sequence["Teacher"], renamings: Sequence[np.ndarray]) -> None:
        """Let a task record what it needs to know of the teachers. By default this does nothing.

        `renamings` has one matrix for each teacher, in the form that `renamed` describes.
        """
        return

    def renamed(self, probabilities: np.ndarray, renaming: np.ndarray) -> np.ndarray:
        """Turn a teacher's columns into the student's.

        `renaming` is `[teacher's columns, student's columns]`, with a 1 where two are the same.
        """
        return probabilities @ renaming

    def tempered(self, probabilities: np.ndarray, temperature: float) -> np.ndarray:
        """Soften or sharpen the probabilities, as the module's function `tempered` does."""
        return tempered(probabilities, temperature)

    def targets(self, probabilities: np.ndarray, lengths: Sequence[int]) -> Iterable[np.ndarray]:
        """Split the probabilities by passage. By default, passage `i` gets `lengths[i]` rows."""
        return np.split(probabilities, np.cumsum(lengths)[:-1])

    def augmented(self, gold: Any, shards: Iterable[tuple[np.ndarray, np.ndarray]]) -> EncodedData:
        """Return the gold data, with any augmentation that draws on the teacher-labelled text.

        Each shard is a pair of its word ids and their probabilities.
        """
        return gold

    # A task that rules can teach defines these two as well as `rule_teacher`.

    def names_in(self, shards: Iterable[tuple[np.ndarray, np.ndarray]]) -> Iterator[Name]:
        """Yield the names that the teachers are sure of, from shards as `augmented` takes them."""
        raise NotImplementedError

    def match_swapper(self, names: Iterable[Name], settings: Any) -> Augment:
        """Return the augmentation that puts these names in place of the rules' matches."""
        raise NotImplementedError


def is_unknown(probabilities: np.ndarray) -> np.ndarray:
    """Say for each row of `[rows, columns]` whether the teachers have left it unknown."""
    return probabilities.sum(axis=1) < _LEAST_KNOWN_SUM


def cut_long_runs(runs: Iterable[Offsets], most: int) -> list[Offsets]:
    """Cut each run of tokens into pieces of at most `most`. An empty run gives no piece."""
    pieces = []
    for run in runs:
        for first in range(0, len(run), most):
            pieces.append(run[first : first + most])
    return pieces


def tempered(probabilities: np.ndarray, temperature: float) -> np.ndarray:
    """Change `[rows, columns]` probabilities as if their logits were divided by the temperature.

    At a temperature of 0, only the best guess is left.
    """
    # softmax(z / T) is proportional to p ** (1 / T). With the peak at 1, no row underflows to 0.
    relative = probabilities / probabilities.max(axis=1, keepdims=True)
    # At a temperature of 0, the best label gets a weight of 1 and the others get 0.
    weights = relative ** (1 / temperature) if temperature else relative == 1
    return (weights / weights.sum(axis=1, keepdims=True)).astype(np.float32)
