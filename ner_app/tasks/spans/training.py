"""Training a span classifier: its data as numbers, its dev score, calibration and fine-tuning."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from ner_app.encoder.head import Calibration
from ner_app.encoder.lexicon import number_words
from ner_app.errors import DataError
from ner_app.formats.corpus import Corpus
from ner_app.runtime.texts import sentence_windows
from ner_app.scoring.calibration import fit_temperature
from ner_app.scoring.metrics import score_classes
from ner_app.settings import Settings
from ner_app.tasks.spans.alignment import align
from ner_app.tasks.spans.classifier import SpanClassifier
from ner_app.tasks.spans.data import LabelledSpans
from ner_app.tasks.tokens.training import TokenFineTuning, gold_labels
from ner_app.text.spans import Offsets, Span
from ner_app.text.tokenizer import Tokenizer
from ner_app.training.encoded_data import EncodedData, EncodedExample

# The default number of epochs is chosen so that training sees about this many tokens in all.
_TOKEN_BUDGET = 1_500_000
_TEXTS_AT_ONCE = 1000


class SpanTrainingData(EncodedData):
    """The sentences that hold spans, as numbers.

    An example's targets are `[tokens, labels]`. They are one-hot in a span, and zero elsewhere.
    `kept_labels` are those of a model that is being fine-tuned, which the data may lack.
    """

    is_per_token = True

    def __init__(
        self,
        corpus: Corpus[LabelledSpans],
        settings: Settings,
        tokenizer: Tokenizer | None = None,
        kept_labels: Sequence[str] = (),
    ) -> None:
        self.labels = tuple(sorted({*kept_labels, *gold_labels(corpus.examples)}))
        self.tokenizer = tokenizer or Tokenizer.build(
            settings.split_characters, version=settings.tokenizer_version
        )
        self.spellings: dict[str, int] = {}
        self.sequences = []
        self._spans: list[list[Span]] = []  # Each sequence's spans, whose offsets count tokens.
        for first in range(0, len(corpus.examples), _TEXTS_AT_ONCE):
            self._add(corpus.examples[first : first + _TEXTS_AT_ONCE])
        if len(self.labels) < 2 or not self.sequences:
            classes = f"only one class, {self.labels[0]!r}" if self.sequences else "no spans"
            raise DataError(
                f"{corpus.name} has {classes}, and a span classifier needs spans of at least two "
                "classes: add some, or check --label-column."
            )

    def _add(self, examples: Sequence[LabelledSpans]) -> None:
        """Cut the texts into the windows that prediction will read, and keep those with spans."""
        tokens, firsts, ends = align(self.tokenizer, *_texts_and_offsets(examples))
        word_ids = number_words(tokens.words, self.spellings)
        windows = sentence_windows(tokens)

        # A span that runs over the end of a sentence or a window is learned as a piece in each.
        spans_by_window = defaultdict(list)
        for first, end, label in zip(firsts, ends, gold_labels(examples), strict=True):
            while first < end:
                window = windows.core_end.searchsorted(first, "right")
                piece_end = min(end, windows.core_end[window])
                origin = windows.start[window]
                spans_by_window[window].append(Span(first - origin, piece_end - origin, label))
                first = piece_end

        for window, spans in spans_by_window.items():
            start = windows.start[window]
            for group in _groups_that_do_not_touch(spans):
                self.sequences.append(word_ids[start : start + windows.length[window]])
                self._spans.append(group)

    def example(self, row: int, rng: np.random.Generator) -> EncodedExample:
        sequence = self.sequences[row]
        targets = np.zeros((len(sequence), len(self.labels)), np.float32)
        for first, end, label in self._spans[row]:
            targets[first:end, self.labels.index(label)] = 1
        return EncodedExample(sequence, targets)

    @staticmethod
    def schedule(sequences: int, tokens: int) -> tuple[int, int]:
        """Return the default batch size and number of epochs for data of this size."""
        # An epoch has about 100 steps, as far as a batch of 8 to 64 sequences allows.
        batch_size = np.clip(sequences // 100, 8, 64)
        epochs = np.clip(_TOKEN_BUDGET // tokens, 5, 20)
        return int(batch_size), int(epochs)

    @staticmethod
    def score(predictor: SpanClassifier, dev: Sequence[LabelledSpans]) -> float:
        """Return the mean of accuracy and macro F1. Accuracy alone would ignore a small class."""
        gold = gold_labels(dev)
        if not gold:
            raise DataError("The dev set has no spans to score: give a --dev that has some.")
        scores = score_classes(gold, _predicted_labels(predictor, dev))
        return (scores.accuracy + scores.macro_f1) / 2

    @staticmethod
    def calibrate(predictor: SpanClassifier, dev: Sequence[LabelledSpans]) -> Calibration:
        label_ids = {label: number for number, label in enumerate(predictor.labels)}
        # A dev label that the model lacks gets the id -1, and its spans are left out.
        gold = np.array([label_ids.get(label, -1) for label in gold_labels(dev)])
        probabilities = predictor.span_probabilities(*_texts_and_offsets(dev))
        is_usable = (gold >= 0) & probabilities.any(axis=1)
        # The smallest normal float32 stands in for 0, whose log is infinite.
        logits = np.log(np.maximum(probabilities, np.finfo(np.float32).tiny))
        return Calibration(temperature=fit_temperature(logits[is_usable], gold[is_usable]))


class SpanFineTuning(TokenFineTuning):
    """Adds the data's classes to the model's, or replaces them if most are new."""

    def old_answers(self, examples: Sequence[LabelledSpans]) -> list[str]:
        assert isinstance(self.old, SpanClassifier)
        return _predicted_labels(self.old, examples)


def _texts_and_offsets(examples: Sequence[LabelledSpans]) -> tuple[list[str], list[Offsets]]:
    texts = [example.text for example in examples]
    return texts, [[(start, end) for start, end, _ in example.spans] for example in examples]


def _predicted_labels(classifier: SpanClassifier, examples: Sequence[LabelledSpans]) -> list[str]:
    probabilities = classifier.span_probabilities(*_texts_and_offsets(examples))
    return [classifier.labels[best] for best in probabilities.argmax(axis=1)]


def _groups_that_do_not_touch(spans: list[Span]) -> Iterator[list[Span]]:
    """Share out a sentence's spans among copies of it, by greedy interval partitioning.

    The loss takes a run of labelled tokens for one span, so a copy's spans need gaps between them.
    """
    remaining = sorted(spans)
    while remaining:
        group: list[Span] = []
        postponed = []
        for span in remaining:
            if group and span.start <= group[-1].end:
                postponed.append(span)
            else:
                group.append(span)
        yield group
        remaining = postponed
