"""What a student of rules alone learns from: a sample of the text that is rich in matches.

A list's matches repeat the same few names, so more text soon stops teaching anything new. The
length of the run therefore follows the number of distinct names, and not the size of the text.
"""

import logging
import math
from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np

from ner_app.distillation.soft_labels import is_unknown
from ner_app.distillation.student_set import StudentSet
from ner_app.encoder.lexicon import number_words
from ner_app.errors import DataError, warn
from ner_app.formats.corpus import listed
from ner_app.training.batches import Batch, BatchSource
from ner_app.training.encoded_data import EncodedExample, TrainingWords

log = logging.getLogger(__name__)
_BATCH_SIZE = 12
_EPOCHS = 4
_EPOCHS_FROM_RANDOM_WEIGHTS = 12
# An epoch reads this many sentences for each distinct name that matched, within bounds.
_SENTENCES_A_NAME = 10
_FEWEST_SENTENCES = 1200
_MOST_SENTENCES = 20_000
# At least this fraction of them has a match, however rare matches are in the text.
_LEAST_MATCHED_SHARE = 0.2

#: A sentence's words, and their `[words, tags]` probabilities.
_Sentence = tuple[list[str], np.ndarray]


class _Reservoir:
    """Keeps a uniform random sample of a stream of sentences, by reservoir sampling."""

    def __init__(self, rng: np.random.Generator) -> None:
        self.sentences: list[_Sentence] = []
        self.seen = 0
        self._rng = rng

    def add(self, words: list[str], probabilities: np.ndarray) -> None:
        self.seen += 1
        # Without the copy, a sentence would keep its whole shard's array in memory.
        if len(self.sentences) < _MOST_SENTENCES:
            self.sentences.append((words, probabilities.copy()))
        elif (index := self._rng.integers(self.seen)) < _MOST_SENTENCES:
            self.sentences[index] = words, probabilities.copy()


class RuleStudentSet(StudentSet):
    """Draws each batch at random from the sentences with a match, those without, and the gold."""

    def plan(self) -> None:
        """Sample the text, and decide how many sentences of each kind an epoch has."""
        rng = np.random.default_rng(self._settings.seed)
        matched = _Reservoir(rng)
        unmatched = _Reservoir(rng)
        for words, probabilities in self._sentences():
            reservoir = unmatched if is_unknown(probabilities).all() else matched
            reservoir.add(words, probabilities)
        sentence_count = matched.seen + unmatched.seen
        log.info(f"The rules match in {matched.seen:,} of {sentence_count:,} sentences.")

        self._spellings = dict(self.gold.spellings if self.gold else {})
        self._matched = self._numbered(matched)
        self._unmatched = self._numbered(unmatched)
        self._names = list(self._soft_labels.names_in(self._matched))
        distinct_names = {(label, name.tobytes()) for label, name in self._names}
        self._check_labels(Counter(self.labels[label] for label, _ in distinct_names))

        wanted_rows = _SENTENCES_A_NAME * len(distinct_names)
        self._text_rows = int(np.clip(wanted_rows, _FEWEST_SENTENCES, _MOST_SENTENCES))
        matched_share = max(matched.seen / sentence_count, _LEAST_MATCHED_SHARE)
        self._matched_rows = math.ceil(matched_share * self._text_rows)
        self._repeat_gold(self._text_rows / 2 / len(self.gold.sequences) if self.gold else 0)
        self.schedule = _BATCH_SIZE, _EPOCHS if self._has_start else _EPOCHS_FROM_RANDOM_WEIGHTS
        # Against the rules' own labels, the best epoch would be the one that has learned least
        # beyond them, and calibration would take every new name for a mistake.
        self.dev_is_model_labelled = self._text.is_held_out

    def _sentences(self) -> Iterator[_Sentence]:
        for shard in self._text.shards:
            passages, probabilities = self._text.labelled(shard)
            start = 0
            for passage in passages:
                end = start + len(passage.words)
                yield passage.words, probabilities[start:end]
                start = end

    def _numbered(self, reservoir: _Reservoir) -> list[tuple[np.ndarray, np.ndarray]]:
        """Return each sentence's word ids, with their probabilities."""
        return [
            (number_words(words, self._spellings), probabilities)
            for words, probabilities in reservoir.sentences
        ]

    def _check_labels(self, name_counts: Counter[str]) -> None:
        if not name_counts:
            raise DataError(
                "The rules match nothing in the text that is left for training: give more text, "
                "or rules for names that are common in it."
            )
        missing = [label for label in self.labels if label not in name_counts]
        if missing and not self.gold:
            warn(f"No rule for {listed(missing)} matches in the text, so that is not learned.")

    def batches(self, batch_size: int) -> BatchSource:
        soft_labels = self._soft_labels
        settings: Any = self._settings
        swap_matches = soft_labels.match_swapper(self._names, settings)
        gold = self.gold and soft_labels.augmented(self.gold, self._matched)
        words = TrainingWords(self.lexicon, self._spellings, settings, self.data_class)

        def example_at(row: int, rng: np.random.Generator) -> EncodedExample:
            # A row stands for a random sentence with a match, then for one without, and last for
            # a gold example.
            if gold and row >= self._text_rows:
                return gold.example(self._gold_rows[row - self._text_rows], rng)
            pool = self._matched if row < self._matched_rows else self._unmatched
            sequence, probabilities = pool[rng.integers(len(pool))]
            [targets] = soft_labels.targets(probabilities, [len(sequence)])
            example = swap_matches(EncodedExample(sequence, targets), rng)
            return gold.taught(*example) if gold else example

        def assemble(rows: np.ndarray, rng: np.random.Generator) -> Batch:
            return words.batch([example_at(row, rng) for row in rows], rng)

        # A row's sentence is not known in advance, so all count as equally long.
        lengths = np.ones(self._text_rows + len(self._gold_rows), np.int64)
        return self.in_batches(lengths, assemble, batch_size, settings.seed)
