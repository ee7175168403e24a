"""Judging a span classifier against labels: its report for `evaluate`, and its `audit`."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from ner_app.errors import DataError
from ner_app.evaluation.audit import LabelIssue, Reviewer, rival_class
from ner_app.evaluation.mistakes import Answer
from ner_app.evaluation.report import Figures, Selection
from ner_app.formats.corpus import Corpus
from ner_app.tasks.spans.classifier import SpanClassifier, SpanDocument
from ner_app.tasks.spans.data import LabelledSpans
from ner_app.tasks.tokens.report import AnswerPair, GivenSpanReport, given_span_figures


@dataclass(frozen=True, repr=False, kw_only=True)
class SpanReport(GivenSpanReport):
    """A span classifier's scores on the gold spans. A span that got no class counts as wrong."""

    spans: int

    unit = "Spans"

    @staticmethod
    def compute_figures(
        classifier: SpanClassifier, corpus: Corpus[LabelledSpans], selection: Selection
    ) -> Figures:
        examples = [example for example in corpus.examples if example.spans]
        answers_by_text = [
            list(_answer_pairs(example, document, selection))
            for example, document in zip(examples, classifier.pipe(examples), strict=True)
        ]
        span_count = sum(map(len, answers_by_text))
        if not span_count:
            raise DataError(
                f"{corpus.name} has no span to score: check --label-column and --types."
            )
        return {**given_span_figures(examples, answers_by_text), "spans": span_count}

    def summary(self) -> str:
        return (
            f"Accuracy {self.accuracy:.2%} on {self.spans:,} spans in {self.texts:,} texts; "
            f"macro F1 {self.macro_f1:.2%}; calibration error {self.calibration_error:.3f}"
        )


def _answer_pairs(
    example: LabelledSpans, document: SpanDocument, selection: Selection
) -> Iterator[AnswerPair]:
    """Yield the gold and the predicted answer of each span whose gold class is scored."""
    for (start, end, label), span in zip(example.spans, document.spans, strict=True):
        if not selection.has_label(label):
            continue
        gold = Answer(label, span.probabilities.get(label), start, end)
        if span.label is None:
            yield gold, None
        else:
            predicted = Answer(span.label, span.score, start, end)
            yield gold, selection.single_answer(predicted, span.probabilities)


class SpanReviewer(Reviewer):
    """Disputes a span's class if the model finds another of the data's classes likelier."""

    def find_issues(
        self, examples: Sequence[LabelledSpans], marked: set[str]
    ) -> Iterator[LabelIssue]:
        assert isinstance(self.model, SpanClassifier)
        for example, document in zip(examples, self.model.pipe(examples), strict=True):
            for gold, span in zip(example.spans, document.spans, strict=True):
                if rival := rival_class(gold.label, span.probabilities, marked):
                    yield LabelIssue(
                        example.place,
                        example.text,
                        given=[gold],
                        suggested=[gold._replace(label=rival.label)],
                        probability=rival.probability,
                        given_probability=rival.given_probability,
                    )
