"""What a token tagger does with labelled data: training, fine-tuning and auditing.

Training also fits the tokenizer to the corpus, and calibrates the scores by temperature scaling.
"""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ner_app.encoder.head import Calibration
from ner_app.encoder.lexicon import number_words
from ner_app.errors import DataError, warn
from ner_app.evaluation.audit import LabelIssue, Reviewer
from ner_app.formats.corpus import Corpus, Example, listed
from ner_app.scoring.calibration import fit_temperature
from ner_app.scoring.probabilities import softmax
from ner_app.settings import Settings
from ner_app.store.model import Model
from ner_app.tasks.tokens.data import LabelledTokens
from ner_app.tasks.tokens.tagger import TokenTagger
from ner_app.text.rule_learning import as_likely_written, learn_tokenizer
from ner_app.text.spans import Tokenised
from ner_app.text.tokenizer import Tokenizer
from ner_app.text.windows import SENTENCE_WINDOW
from ner_app.training.encoded_data import EncodedData, EncodedExample
from ner_app.training.fine_tuning import (
    FineTuning,
    Readings,
    closest_labels,
    label_mixture,
    mixed_head,
)
from ner_app.training.training_set import GoldSet

log = logging.getLogger(__name__)

# The default number of epochs is chosen so that training sees about this many tokens in all.
_TOKEN_BUDGET = 3_000_000
# A tokenizer is checked on this many sentences, and should find this fraction of their tokens.
_CHECKED_SENTENCES = 1000
_LEAST_TOKEN_RECALL = 0.9
# In fine-tuning, a new label's weights start as a copy of an old label's if the old model predicts
# that old label for at least this fraction of the new label's tokens.
_CLOSE_FRACTION = 0.5
_EXAMPLES_AT_ONCE = 2000


class TokenTrainingData(EncodedData):
    """Labelled tokens as numbers. An example's targets are one-hot, `[tokens, labels]`.

    `kept_labels` are those of a model that is being fine-tuned, which the data may lack.
    """

    is_per_token = True

    def __init__(
        self,
        corpus: Corpus[LabelledTokens],
        settings: Settings,
        tokenizer: Tokenizer | None = None,
        kept_labels: Sequence[str] = (),
    ) -> None:
        self.labels = tuple(sorted({*kept_labels, *gold_labels(corpus.examples)}))
        if len(self.labels) < 2:
            raise DataError(
                f"Every token of {corpus.name} has the label {self.labels[0]!r}, so there is "
                "nothing to learn: choose another column with --label-column."
            )
        self.tokenizer = tokenizer or _fit_tokenizer(corpus, settings)
        self.spellings: dict[str, int] = {}
        self.sequences = []
        self._label_sequences = []
        label_ids = {label: number for number, label in enumerate(self.labels)}
        for example in corpus.examples:
            words = example.words
            label_sequence = np.array([label_ids[label] for label in example.tags])
            for first in range(0, len(words), SENTENCE_WINDOW):
                window = slice(first, first + SENTENCE_WINDOW)
                self.sequences.append(number_words(words[window], self.spellings))
                self._label_sequences.append(label_sequence[window])

    def example(self, row: int, rng: np.random.Generator) -> EncodedExample:
        one_hot = self._label_sequences[row][:, None] == np.arange(len(self.labels))
        return EncodedExample(self.sequences[row], one_hot.astype(np.float32))

    @staticmethod
    def schedule(sequences: int, tokens: int) -> tuple[int, int]:
        """Return the default batch size and number of epochs for data of this size."""
        # An epoch has about 100 steps, as far as a batch of 8 to 64 sequences allows.
        batch_size = np.clip(sequences // 100, 8, 64)
        epochs = np.clip(_TOKEN_BUDGET // tokens, 5, 40)
        return int(batch_size), int(epochs)

    @staticmethod
    def score(predictor: TokenTagger, dev: Sequence[LabelledTokens]) -> float:
        """Return the fraction of tokens that get the right label."""
        return float(np.mean(np.equal(_predicted_labels(predictor, dev), gold_labels(dev))))

    @staticmethod
    def calibrate(predictor: TokenTagger, dev: Sequence[LabelledTokens]) -> Calibration:
        label_ids = {label: number for number, label in enumerate(predictor.labels)}
        # A dev label that the model lacks gets the id -1, and its tokens are left out.
        gold = np.array([label_ids.get(label, -1) for label in gold_labels(dev)])
        is_known = gold >= 0
        logits = predictor.log_probabilities([example.words for example in dev])
        return Calibration(temperature=fit_temperature(logits[is_known], gold[is_known]))


def gold_labels(examples: Sequence[Example]) -> list[str]:
    """List the label of every token or span, with the examples end to end."""
    labels: list[str] = []
    for example in examples:
        labels += example.labels()
    return labels


def _predicted_labels(tagger: TokenTagger, examples: Sequence[LabelledTokens]) -> list[str]:
    labels = []
    for document in tagger.pipe(example.as_given for example in examples):
        labels += [tag.label for tag in document.tags]
    return labels


def _fit_tokenizer(corpus: Corpus[LabelledTokens], settings: Settings) -> Tokenizer:
    """Learn to cut raw text as the corpus does, and warn if that fails."""
    examples = corpus.examples
    sentences = [example.written for example in examples if example.written]
    # If most sentences come as tokens without their original text, their spacing is guessed.
    if 2 * len(sentences) < len(examples):
        sentences = [example.written or as_likely_written(example.words) for example in examples]
    tokenizer = learn_tokenizer(sentences, settings.split_characters, settings.tokenizer_version)

    stride = len(sentences) // _CHECKED_SENTENCES + 1
    recall = _token_recall(tokenizer, sentences[::stride])
    if recall < _LEAST_TOKEN_RECALL:
        warn(
            f"From raw text, the tokenizer finds only {recall:.0%} of the tokens "
            f"of {corpus.name}. Give this model text that is already cut into tokens: a column "
            "file, or lists of tokens."
        )
    return tokenizer


def _token_recall(tokenizer: Tokenizer, sentences: Sequence[Tokenised]) -> float:
    """Return the fraction of the sentences' tokens that the tokenizer finds in their raw text."""
    gold: set[tuple[int, int, int]] = set()
    for number, sentence in enumerate(sentences):
        gold.update((number, start, end) for start, end in sentence.tokens)
    tokens = tokenizer.split([sentence.text for sentence in sentences])
    predicted = zip(tokens.text.tolist(), tokens.starts.tolist(), tokens.ends.tolist(), strict=True)
    return len(gold.intersection(predicted)) / len(gold) if gold else 1.0


class TokenFineTuning(FineTuning):
    """Adds the data's labels to the model's, or replaces them if the data has another tag set."""

    def old_answers(self, examples: Sequence[Any]) -> list[str]:
        """Return the old model's label for each of the examples' gold labels."""
        assert isinstance(self.old, TokenTagger)
        return _predicted_labels(self.old, examples)

    def encode(self, gold: Corpus, settings: Settings) -> EncodedData:
        given_labels = gold_labels(gold.examples)
        confusion_counts = Readings(zip(given_labels, self.old_answers(gold.examples), strict=True))
        self._closest = closest_labels(confusion_counts, _CLOSE_FRACTION)

        data_labels = set(given_labels)
        new_labels = data_labels - set(self.old.labels)
        # The data has another tag set if more than half of its labels are new to the model.
        is_another_tag_set = 2 * len(new_labels) > len(data_labels)
        if self.replaces_labels or is_another_tag_set:
            log.info(f"The model's labels are replaced by {listed(sorted(data_labels))}.")
            return self.task.encoded_data(gold, settings, self.old.tokenizer)
        log.info(f"New labels: {listed(sorted(new_labels)) or 'none'}.")
        return self.task.encoded_data(gold, settings, self.old.tokenizer, self.old.labels)

    def with_head(self, model: Model, data: GoldSet) -> Model:
        mixture, penalties = label_mixture(self.base.labels, model.labels, self._closest)
        return replace(model, weights=model.weights | mixed_head(self.base, mixture, penalties))


class TokenReviewer(Reviewer):
    """Finds the tokens for which the model prefers another of the data's labels."""

    model: TokenTagger

    def find_issues(
        self, examples: Sequence[LabelledTokens], marked: set[str]
    ) -> Iterator[LabelIssue]:
        if marked.isdisjoint(self.model.labels):
            return
        for first in range(0, len(examples), _EXAMPLES_AT_ONCE):
            yield from self._batch_issues(examples[first : first + _EXAMPLES_AT_ONCE], marked)

    def _batch_issues(
        self, examples: Sequence[LabelledTokens], data_labels: set[str]
    ) -> Iterator[LabelIssue]:
        # The probabilities are renormalised over the labels that the data uses.
        columns = [number for number, label in enumerate(self.model.labels) if label in data_labels]
        labels = [self.model.labels[column] for column in columns]
        logits = self.model.log_probabilities([example.words for example in examples])
        probability_rows = iter(softmax(logits[:, columns]))

        for example in examples:
            for span in example.spans:
                probabilities = next(probability_rows)
                best = probabilities.argmax()
                if span.label in labels and span.label != labels[best]:
                    yield LabelIssue(
                        example.place,
                        example.text,
                        given=[span],
                        suggested=[span._replace(label=labels[best])],
                        probability=float(probabilities[best]),
                        given_probability=float(probabilities[labels.index(span.label)]),
                    )
