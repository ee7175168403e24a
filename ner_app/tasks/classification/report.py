"""Judging a classifier against labels: its report for `evaluate`, and its disputes for `audit`."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import ClassVar

from ner_app.display.blocks import Block, Table
from ner_app.errors import DataError
from ner_app.evaluation.audit import LabelIssue, Reviewer, rival_class
from ner_app.evaluation.mistakes import (
    NO_LABEL,
    Answer,
    AnsweredText,
    ClassMistake,
    LabelMistake,
    Mistakes,
    without,
)
from ner_app.evaluation.report import (
    NOT_A_FIGURE,
    Figures,
    LabelReport,
    Selection,
    answer_figures,
    calibration_figures,
)
from ner_app.evaluation.sections import (
    accuracy_by_length,
    class_confusion_table,
    counted_texts,
    label_table,
    score_by_length,
)
from ner_app.formats.corpus import Corpus
from ner_app.runtime.predictor import Record
from ner_app.scoring.calibration import EVEN_ODDS
from ner_app.scoring.metrics import (
    ClassScores,
    LabelScores,
    MultiLabelScores,
    score_classes,
    score_sets,
    threshold_curve,
)
from ner_app.tasks.classification.classifier import (
    Classification,
    Classifier,
    MultiLabelClassifier,
    labels_given,
)
from ner_app.tasks.classification.data import LabelledText
from ner_app.tasks.classification.multi_label_data import MultiLabelText

# Scores are also reported by text length: 1 to 10 words, 11 to 25, 26 to 100, and 101 or more.
_LENGTH_BUCKET_LIMITS = (10, 25, 100)


@dataclass(frozen=True, repr=False, kw_only=True)
class ClassReport(LabelReport, ClassScores):
    """A classifier's scores. A text that got no label counts as wrong."""

    mistakes: Mistakes[ClassMistake] = field(metadata=NOT_A_FIGURE)

    headline: ClassVar = ("accuracy", "Accuracy")

    @staticmethod
    def compute_figures(
        classifier: Classifier, corpus: Corpus[LabelledText], selection: Selection
    ) -> Figures:
        examples = [example for example in corpus.examples if selection.has_label(example.label)]
        if not examples:
            raise DataError(f"No text in {corpus.name} has a class that --types names: add one.")

        answered_texts = []
        predicted_labels = []
        mistakes = []
        results = classifier.pipe(example.text for example in examples)
        for example, result in zip(examples, results, strict=True):
            answer = _single_answer(result, selection)
            predicted = [answer] if answer else []
            answered_texts.append(
                AnsweredText(example.place, example.text, [Answer(example.label)], predicted)
            )
            label = answer.label if answer else None
            predicted_labels.append(label)
            if label != example.label:
                mistake = ClassMistake(
                    example.place,
                    example.text,
                    gold=example.label,
                    predicted=label,
                    score=answer.score if answer else None,
                    gold_score=result.probabilities.get(example.label),
                )
                mistakes.append(mistake)

        return {
            **vars(score_classes([example.label for example in examples], predicted_labels)),
            **answer_figures(answered_texts),
            "by_length": score_by_length(counted_texts(answered_texts), _LENGTH_BUCKET_LIMITS),
            "mistakes": Mistakes(mistakes),
        }

    def summary(self) -> str:
        return (
            f"Accuracy {self.accuracy:.2%} on {self.texts:,} texts; "
            f"macro F1 {self.macro_f1:.2%}; calibration error {self.calibration_error:.3f}"
        )

    def score_table(self) -> Table:
        return label_table("Scores by class", self.labels.items())

    def blocks(self) -> list[Block]:
        return [*super().blocks(), class_confusion_table(self)]

    def breakdowns(self) -> list[Block]:
        lengths = accuracy_by_length("Texts by length", self.by_length, "Texts")
        return [class_confusion_table(self), lengths]


def _single_answer(result: Classification, selection: Selection) -> Answer | None:
    if result.label is None:
        return None
    return selection.single_answer(Answer(result.label, result.score), result.probabilities)


@dataclass(frozen=True, repr=False, kw_only=True)
class MultiLabelReport(LabelReport, MultiLabelScores):
    """A multi-label classifier's scores. `min_score` takes the place of each class's threshold."""

    mistakes: Mistakes[LabelMistake] = field(metadata=NOT_A_FIGURE)

    headline: ClassVar = ("micro_f1", "Micro F1")
    threshold_name: ClassVar = "One threshold for all classes"

    @staticmethod
    def compute_figures(
        classifier: MultiLabelClassifier, corpus: Corpus[MultiLabelText], selection: Selection
    ) -> Figures:
        answered_texts = []
        gold_sets = []
        predicted_sets = []
        probabilities = []
        mistakes = []
        results = classifier.pipe(example.text for example in corpus.examples)
        for example, result in zip(corpus.examples, results, strict=True):
            gold = [label for label in example.classes if selection.has_label(label)]
            predicted = _predicted_classes(result, selection)
            gold_sets.append(gold)
            predicted_sets.append(predicted)
            probabilities.append(_selected_probabilities(result, selection))

            text = AnsweredText(
                example.place,
                example.text,
                _answers_with_scores(gold, result),
                _answers_with_scores(predicted or [], result),
            )
            answered_texts.append(text)
            if predicted is None or set(predicted) != set(gold):
                kind = "no answer" if predicted is None else _kind_of_mistake(text)
                mistakes.append(
                    LabelMistake(text.place, text.text, kind, text.gold, text.predicted)
                )

        return {
            **vars(score_sets(gold_sets, predicted_sets)),
            **answer_figures(answered_texts),
            **_probability_figures(gold_sets, probabilities),
            "by_length": score_by_length(counted_texts(answered_texts), _LENGTH_BUCKET_LIMITS),
            "mistakes": Mistakes(mistakes),
        }

    def summary(self) -> str:
        return (
            f"Micro F1 {self.micro_f1:.2%} on {self.texts:,} texts; macro F1 {self.macro_f1:.2%}; "
            f"{self.accuracy:.2%} wholly right; calibration error {self.calibration_error:.3f}"
        )

    def score_table(self) -> Table:
        support = sum(scores.support for scores in self.labels.values())
        micro = LabelScores(self.precision, self.recall, self.micro_f1, support)
        return label_table("Scores by class", [*self.labels.items(), ("All (micro)", micro)])

    def breakdowns(self) -> list[Block]:
        return [label_table("Texts by length", self.by_length.items(), "Words")]


def _selected_probabilities(result: Classification, selection: Selection) -> dict[str, float]:
    return {
        label: probability
        for label, probability in result.probabilities.items()
        if selection.has_label(label)
    }


def _predicted_classes(result: Classification, selection: Selection) -> list[str] | None:
    """Return the classes that are scored, or None for a text that got no answer at all."""
    if result.label is None:
        return None
    if not selection.min_score:
        return [label for label in labels_given(result) if selection.has_label(label)]
    probabilities = result.probabilities
    ranked = sorted(probabilities, key=probabilities.__getitem__, reverse=True)
    return [label for label in ranked if selection.keeps(label, probabilities[label])]


def _answers_with_scores(labels: Sequence[str], result: Classification) -> list[Answer]:
    return [Answer(label, result.probabilities.get(label)) for label in labels]


def _kind_of_mistake(text: AnsweredText) -> str:
    kinds = []
    if without(text.gold, text.predicted):
        kinds.append("missed")
    if without(text.predicted, text.gold):
        kinds.append("invented")
    return " and ".join(kinds)


def _probability_figures(
    gold_sets: Sequence[Sequence[str]], probabilities_by_text: Sequence[dict[str, float]]
) -> Figures:
    """Measure calibration on each text's likeliest class, and thresholds on all of its classes."""
    top_scores = []
    top_is_gold = []
    all_scores: list[float] = []
    all_are_gold = []
    for gold, probabilities in zip(gold_sets, probabilities_by_text, strict=True):
        if not probabilities:
            continue
        likeliest = max(probabilities, key=probabilities.__getitem__)
        top_scores.append(probabilities[likeliest])
        top_is_gold.append(likeliest in gold)
        all_scores += probabilities.values()
        all_are_gold += [label in gold for label in probabilities]
    return {
        **calibration_figures(top_scores, top_is_gold),
        "thresholds": threshold_curve(all_scores, all_are_gold, sum(map(len, gold_sets))),
    }


class ClassReviewer(Reviewer):
    """Disputes a text's class if the model finds another of the data's classes likelier."""

    def find_issues(
        self, examples: Sequence[LabelledText], marked: set[str]
    ) -> Iterator[LabelIssue]:
        results = self.model.pipe(example.text for example in examples)
        for example, result in zip(examples, results, strict=True):
            if rival := rival_class(example.label, result.probabilities, marked):
                yield LabelIssue(
                    example.place,
                    example.text,
                    given=example.label,
                    suggested=rival.label,
                    probability=rival.probability,
                    given_probability=rival.given_probability,
                )


@dataclass(frozen=True, slots=True)
class MultiLabelIssue(LabelIssue):
    """A disputed set of classes. Its probabilities are for the class that is disputed most."""

    given_labels: tuple[str, ...]
    suggested_labels: tuple[str, ...]

    def to_record(self) -> Record:
        sides = {"given": list(self.given_labels), "suggested": list(self.suggested_labels)}
        return {**LabelIssue.to_record(self), **sides}


class MultiLabelReviewer(Reviewer):
    """Disputes the classes that the model would add to a text or take from it."""

    def find_issues(
        self, examples: Sequence[MultiLabelText], marked: set[str]
    ) -> Iterator[LabelIssue]:
        results = self.model.pipe(example.text for example in examples)
        for example, result in zip(examples, results, strict=True):
            gold = example.classes
            predicted = labels_given(result)
            # For each disputed class, this holds the probability that the data is right about it.
            disputed = {}
            for label, probability in result.probabilities.items():
                agreement = probability if label in gold else 1 - probability
                differs = (label in gold) != (label in predicted)
                if label in marked and differs and agreement < EVEN_ODDS:
                    disputed[label] = agreement
            if not disputed:
                continue
            kept = [label for label in gold if label not in disputed]
            added = [label for label in predicted if label in disputed]
            least_agreement = min(disputed.values())
            yield MultiLabelIssue(
                example.place,
                example.text,
                given=", ".join(gold) or NO_LABEL,
                suggested=", ".join(kept + added) or NO_LABEL,
                probability=1 - least_agreement,
                given_probability=least_agreement,
                given_labels=gold,
                suggested_labels=(*kept, *added),
            )
