"""A token tagger's scores: on the data's tokens, and from raw text where the data has it.

The main scores give the tagger the gold tokens. The raw-text scores make it tokenise each sentence
itself, so they count the tokenizer's mistakes too.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, compress
from typing import ClassVar

from ner_app.display.blocks import Block, Table
from ner_app.errors import DataError
from ner_app.evaluation.mistakes import Answer, AnsweredText, LabelMistake, Mistakes
from ner_app.evaluation.report import NOT_A_FIGURE, Figures, LabelReport, Selection, answer_figures
from ner_app.evaluation.sections import (
    accuracy_by_length,
    class_confusion_table,
    counted_texts,
    label_table,
    score_by_length,
)
from ner_app.formats.corpus import Corpus, Example
from ner_app.scoring.metrics import ClassScores, precision_recall_f1, score_classes
from ner_app.tasks.tokens.data import LabelledTokens
from ner_app.tasks.tokens.tagger import TokenTagger

# Accuracy is also reported by sentence length: 1 to 5 words, 6 to 15, 16 to 30, and 31 or more.
_LENGTH_BUCKET_LIMITS = (5, 15, 30)

#: A gold label and the predicted one, which is None if it scores under `--min-score`.
AnswerPair = tuple[Answer, Answer | None]


@dataclass(frozen=True, repr=False, kw_only=True)
class GivenSpanReport(LabelReport, ClassScores):
    """The scores of a model that labels tokens or spans without having to find them."""

    mistakes: Mistakes[LabelMistake] = field(metadata=NOT_A_FIGURE)

    headline: ClassVar = ("accuracy", "Accuracy")
    threshold_name: ClassVar = "--min-score"
    #: What gets a label, as a column's title.
    unit: ClassVar[str]

    def score_table(self) -> Table:
        return label_table("Scores by label", self.labels.items())

    def breakdowns(self) -> list[Block]:
        lengths = accuracy_by_length("Sentences by length", self.by_length, self.unit)
        return [class_confusion_table(self), lengths]


def given_span_figures(
    examples: Sequence[Example], answers_by_example: Sequence[Sequence[AnswerPair]]
) -> Figures:
    """Return the values of a `GivenSpanReport`'s fields, by name."""
    answered_texts = []
    gold_labels = []
    predicted_labels = []
    mistakes = []
    for example, answer_pairs in zip(examples, answers_by_example, strict=True):
        all_gold = [gold for gold, _ in answer_pairs]
        all_predicted = [predicted for _, predicted in answer_pairs if predicted]
        answered_texts.append(AnsweredText(example.place, example.text, all_gold, all_predicted))
        for gold, predicted in answer_pairs:
            gold_labels.append(gold.label)
            predicted_label = predicted.label if predicted else None
            predicted_labels.append(predicted_label)
            if predicted_label != gold.label:
                mistakes.append(_mistake(example, gold, predicted))

    # The report inherits the fields of `ClassScores`, which `vars` gives as a dictionary.
    return {
        **vars(score_classes(gold_labels, predicted_labels)),
        **answer_figures(answered_texts),
        "by_length": score_by_length(counted_texts(answered_texts), _LENGTH_BUCKET_LIMITS),
        "mistakes": Mistakes(mistakes),
    }


@dataclass(frozen=True, repr=False, kw_only=True)
class TokenReport(GivenSpanReport):
    """A token tagger's scores, in which every token has the same weight."""

    tokens: int
    #: The scores from raw text, or None if the data lacks the sentences' original spacing. `texts`
    #: counts the sentences, `token_f1` scores token boundaries, and `f1` boundaries and labels.
    raw_text: dict[str, float] | None

    unit = "Tokens"

    @staticmethod
    def compute_figures(
        tagger: TokenTagger, corpus: Corpus[LabelledTokens], selection: Selection
    ) -> Figures:
        """Tag the corpus, and return the values of this report's fields, by name."""
        answers_by_sentence = list(_token_answers(tagger, corpus.examples, selection))
        token_count = sum(map(len, answers_by_sentence))
        if not token_count:
            raise DataError(f"No token in {corpus.name} has a label that --types names: add one.")
        return {
            **given_span_figures(corpus.examples, answers_by_sentence),
            "tokens": token_count,
            "raw_text": _score_raw_text(tagger, corpus.examples, selection),
        }

    def summary(self) -> str:
        summary = (
            f"Accuracy {self.accuracy:.2%} on {self.tokens:,} tokens in {self.texts:,} sentences; "
            f"macro F1 {self.macro_f1:.2%}; calibration error {self.calibration_error:.3f}"
        )
        if raw := self.raw_text:
            summary += (
                f"\nFrom the raw text of {raw['texts']:,} sentences: F1 {raw['f1']:.2%} for "
                f"labelled tokens, {raw['token_f1']:.2%} for the tokens alone"
            )
        return summary


def _token_answers(
    tagger: TokenTagger, examples: Sequence[LabelledTokens], selection: Selection
) -> Iterator[list[AnswerPair]]:
    """For each sentence, yield a (gold, predicted) pair for each token that is scored.

    A token is scored unless `--types` leaves its gold label out.
    """
    documents = list(tagger.pipe(example.as_given for example in examples))
    # A tag holds only the probability of the predicted label. A mistake also shows that of the gold
    # label, so the sentences with mistakes are run again to get every label's probability.
    has_mistakes = [
        [tag.label for tag in document.tags] != list(example.tags)
        for example, document in zip(examples, documents, strict=True)
    ]
    sentences_with_mistakes = [example.words for example in compress(examples, has_mistakes)]
    # This yields a row `[labels]` for each token of those sentences, which the loop takes in step.
    probability_rows = chain.from_iterable(tagger.probabilities(sentences_with_mistakes))

    for example, document, has_mistake in zip(examples, documents, has_mistakes, strict=True):
        answer_pairs = []
        for gold_label, tag in zip(example.tags, document.tags, strict=True):
            probabilities = {tag.label: tag.score}
            if has_mistake:
                row = next(probability_rows).tolist()
                probabilities = dict(zip(tagger.labels, row, strict=True))
            if selection.has_label(gold_label):
                gold = Answer(gold_label, probabilities.get(gold_label), tag.start, tag.end)
                predicted = Answer(tag.label, tag.score, tag.start, tag.end)
                answer_pairs.append((gold, selection.single_answer(predicted, probabilities)))
        yield answer_pairs


def _mistake(example: Example, gold: Answer, predicted: Answer | None) -> LabelMistake:
    if predicted is None:
        return LabelMistake(example.place, example.text, "no answer", [gold], [])
    return LabelMistake(example.place, example.text, "wrong label", [gold], [predicted])


def _score_raw_text(
    tagger: TokenTagger, examples: Sequence[LabelledTokens], selection: Selection
) -> dict[str, float] | None:
    """Score the tagger end to end: it tokenises each sentence's original text, and then tags it.

    As in the CoNLL 2018 shared task, a token is right if its start and end match a gold token's.
    """
    sentences = [(example.written, example.tags) for example in examples if example.written]
    if not sentences:
        return None

    gold_spans = set()
    predicted_spans = set()
    gold_tokens = set()
    predicted_tokens = set()
    documents = tagger.pipe(original.text for original, _ in sentences)
    for sentence_index, (sentence, document) in enumerate(zip(sentences, documents, strict=True)):
        original, labels = sentence
        for (start, end), label in zip(original.tokens, labels, strict=True):
            gold_tokens.add((sentence_index, start, end))
            if selection.has_label(label):
                gold_spans.add((sentence_index, start, end, label))
        for tag in document.tags:
            predicted_tokens.add((sentence_index, tag.start, tag.end))
            if selection.keeps(tag.label, tag.score):
                predicted_spans.add((sentence_index, tag.start, tag.end, tag.label))

    return {
        "texts": len(sentences),
        "token_f1": _f1_of_sets(gold_tokens, predicted_tokens),
        "f1": _f1_of_sets(gold_spans, predicted_spans),
    }


def _f1_of_sets(gold: set, predicted: set) -> float:
    return precision_recall_f1(len(gold & predicted), len(predicted), len(gold)).f1
