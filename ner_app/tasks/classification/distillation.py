"""Distilling a classifier. A teacher gives each text's probabilities of the classes."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from ner_app.distillation.chat_teacher import Question
from ner_app.distillation.passages import Passage
from ner_app.distillation.soft_labels import SoftLabels, Teach, cut_long_runs
from ner_app.distillation.subwords import SubwordReader
from ner_app.distillation.teachers import OwnTeacher, Teacher
from ner_app.errors import SettingsError
from ner_app.scoring.calibration import CLIP, EVEN_ODDS
from ner_app.scoring.metrics import score_classes, score_sets
from ner_app.scoring.probabilities import sigmoid
from ner_app.tasks.classification.classifier import Classifier, labels_given
from ner_app.tasks.classification.data import LabelledText
from ner_app.tasks.classification.multi_label_data import MultiLabelText, classes_in
from ner_app.tasks.classification.question import ClassQuestion, ClassSetQuestion
from ner_app.text.spans import Offsets
from ner_app.text.tokenizer import Tokenizer
from ner_app.text.windows import TEXT_WINDOW

if TYPE_CHECKING:
    from spacy.tokens import Doc

# spaCy scores every class 0 for a text with no words. With this floor they get equal shares.
_FLOOR = 1e-9


class SoftClasses(SoftLabels):
    """Probabilities are `[passages, classes]`, and each row sums to 1."""

    hugging_face_head = "ForSequenceClassification"
    hugging_face_problem = "single_label_classification"
    spacy_attribute = "doc.cats"
    score_name = "accuracy"
    question: ClassVar[type[Question]] = ClassQuestion

    def check_without_gold(self, settings: Any) -> None:
        if settings.word_pairs:
            raise SettingsError("Word-pair scores are fitted to gold data: give --gold.")
        if settings.class_weights:
            raise SettingsError("--class-weights goes by the classes of gold data: give --gold.")

    def cut(self, tokenizer: Tokenizer, text: str, tokens: Offsets | None = None) -> list[Offsets]:
        return cut_long_runs([tokenizer.tokens(text)], TEXT_WINDOW)

    def passages_of(self, tokenizer: Tokenizer, example: Any) -> list[Passage]:
        return _whole_texts([example])

    def from_subwords(
        self, reader: SubwordReader, outputs: Sequence[str], passages: Sequence[Passage]
    ) -> np.ndarray:
        return reader.classify([passage.text for passage in passages])

    def from_spacy(self, document: "Doc", passage: Passage, labels: Sequence[str]) -> np.ndarray:
        scores = _spacy_scores(document, labels) + _FLOOR
        return scores / scores.sum()

    def targets(self, probabilities: np.ndarray, lengths: Sequence[int]) -> Iterable[np.ndarray]:
        """A passage's targets are its one row."""
        return probabilities

    def examples(
        self, labels: Sequence[str], passages: Sequence[Passage], probabilities: np.ndarray
    ) -> list[LabelledText]:
        pairs = zip(passages, probabilities.argmax(axis=1), strict=True)
        return [LabelledText(passage.text, labels[best]) for passage, best in pairs]

    def score(
        self, teach: Teach, labels: Sequence[str], tokenizer: Tokenizer, dev: Sequence
    ) -> float:
        predicted = []
        for row in teach(_whole_texts(dev)):
            # A text that the teacher gave no answer for counts as wrong.
            predicted.append(None if np.isnan(row).any() else labels[row.argmax()])
        return score_classes([example.label for example in dev], predicted).accuracy

    def student_score(self, student: Classifier, dev: Sequence[LabelledText]) -> float:
        results = student.pipe(example.text for example in dev)
        predicted = [result.label for result in results]
        return score_classes([example.label for example in dev], predicted).accuracy


class SoftLabelSets(SoftClasses):
    """A text may have several classes, so each has a probability apart from the others."""

    hugging_face_problem = "multi_label_classification"
    score_name = "f1"
    question = ClassSetQuestion
    # The teachers give a text the classes whose probabilities reach these.
    _thresholds: np.ndarray | float = EVEN_ODDS

    def follow(self, teachers: Sequence[Teacher], renamings: Sequence[np.ndarray]) -> None:
        """Take the mean of the teachers' thresholds. Only our own models have fitted ones."""
        by_teacher = []
        for teacher, renaming in zip(teachers, renamings, strict=True):
            thresholds = np.full(len(teacher.labels), EVEN_ODDS)
            if isinstance(teacher, OwnTeacher):
                thresholds = np.array(teacher.model.model.head.thresholds)
            # `renaming` is `[teacher's classes, student's classes]`, with 1 where one maps to the
            # other. Classes that are merged into one get the mean of their thresholds.
            by_teacher.append(thresholds @ renaming / renaming.sum(axis=0))
        self._thresholds = np.mean(by_teacher, axis=0)

    def renamed(self, probabilities: np.ndarray, renaming: np.ndarray) -> np.ndarray:
        """Merged classes get the probability that any of them holds, which is 1 − Π(1 − p)."""
        # The product is taken as a sum of logs, and `-expm1(x)` is 1 − exp(x).
        log_absent = np.log(np.maximum(1 - probabilities, CLIP))
        return -np.expm1(log_absent @ renaming)

    def tempered(self, probabilities: np.ndarray, temperature: float) -> np.ndarray:
        """Divide each class's log-odds by the temperature. At 0, return hard labels of 0 and 1."""
        if not temperature:
            return (probabilities >= self._thresholds).astype(np.float32)
        present = np.maximum(probabilities, CLIP)
        absent = np.maximum(1 - probabilities, CLIP)
        return sigmoid(np.log(present / absent) / temperature).astype(np.float32)

    def from_subwords(
        self, reader: SubwordReader, outputs: Sequence[str], passages: Sequence[Passage]
    ) -> np.ndarray:
        return sigmoid(reader.text_logits([passage.text for passage in passages]))

    def from_spacy(self, document: "Doc", passage: Passage, labels: Sequence[str]) -> np.ndarray:
        return _spacy_scores(document, labels)

    def examples(
        self, labels: Sequence[str], passages: Sequence[Passage], probabilities: np.ndarray
    ) -> list:
        pairs = zip(passages, self._class_sets(labels, probabilities), strict=True)
        return [MultiLabelText(passage.text, classes, is_gold=False) for passage, classes in pairs]

    def score(
        self, teach: Teach, labels: Sequence[str], tokenizer: Tokenizer, dev: Sequence
    ) -> float:
        predicted = self._class_sets(labels, teach(_whole_texts(dev)))
        return score_sets([example.classes for example in dev], predicted).micro_f1

    def student_score(self, student: Classifier, dev: Sequence) -> float:
        results = student.pipe(example.text for example in dev)
        predicted = [labels_given(result) for result in results]
        return score_sets([example.classes for example in dev], predicted).micro_f1

    def _class_sets(self, labels: Sequence[str], probabilities: np.ndarray) -> list:
        """List for each row the classes that reach their thresholds."""
        return [classes_in(row, labels) for row in probabilities >= self._thresholds]


def _whole_texts(examples: Sequence) -> list[Passage]:
    """Make a passage of each example, however long it is. A teacher cuts it into words itself."""
    return [Passage(0, example.text, []) for example in examples]


def _spacy_scores(document: "Doc", labels: Sequence[str]) -> np.ndarray:
    """Return a document's scores as `[1, classes]`."""
    return np.array([[document.cats[label] for label in labels]], np.float32)
