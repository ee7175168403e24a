"""Teacher-labelled text from the cache, mixed with gold data. One part is in memory at a time."""

import math
from collections import Counter
from collections.abc import Callable
from functools import lru_cache

import numpy as np

from ner_app.distillation.passages import word_count
from ner_app.distillation.transfer import TransferText
from ner_app.encoder.lexicon import number_words
from ner_app.errors import DataError
from ner_app.settings import LabellingSettings
from ner_app.text.tokenizer import Tokenizer
from ner_app.training.batches import Batch, Batches, BatchSource
from ner_app.training.encoded_data import EncodedData, EncodedExample, TrainingWords, choose_lexicon
from ner_app.training.fine_tuning import EncoderStart
from ner_app.training.training_set import LabelledSet

#: A part, which is the text that is in memory at one time, has at most this many shards.
PART_SHARDS = 25
# When more distinct words than this have been counted, the rarer half is dropped to bound memory.
_MOST_SPELLINGS = 1_000_000
# An epoch repeats the gold data at most this often, so that a small gold set is not overfitted.
_MOST_GOLD_PASSES = 5


class StudentSet(LabelledSet):
    """What a student learns from. With a `start`, its lexicon extends that encoder's.

    Call `plan` once the teachers have labelled the text.
    """

    def __init__(
        self,
        text: TransferText,
        data_class: type[EncodedData],
        gold: EncodedData | None,
        tokenizer: Tokenizer,
        temperature: float,
        settings: LabellingSettings,
        start: EncoderStart | None = None,
    ) -> None:
        self.gold = gold
        self.data_class = data_class
        self.labels = text.ensemble.labels
        self._text = text
        self._temperature = temperature
        self._settings = settings
        self._has_start = start is not None
        self._soft_labels = text.ensemble.soft_labels

        counts = gold.spelling_counts() if gold else Counter[str]()
        for shard in text.shards:
            for passage in text.passages(shard):
                counts.update(passage.words)
            if len(counts) > _MOST_SPELLINGS:
                counts = Counter(dict(counts.most_common(_MOST_SPELLINGS // 2)))
        make_lexicon = start.lexicon_for if start else choose_lexicon
        self.lexicon = make_lexicon(counts, tokenizer, settings)

    def plan(self) -> None:
        """Decide what an epoch holds. That waits for the teachers, who may leave passages out."""
        # The file may be sorted by topic or by label, so shards are dealt to the parts in turn.
        shards = self._text.shards
        part_count = math.ceil(len(shards) / PART_SHARDS)
        self._parts = [shards[first::part_count] for first in range(part_count)]

        text_token_count = 0
        self._part_sizes = np.zeros(part_count, np.int64)
        for index, shard in enumerate(shards):
            passages, _ = self._text.labelled(shard)
            text_token_count += word_count(passages)
            self._part_sizes[index % part_count] += len(passages)
        if not (text_token_count or self.gold):
            raise DataError("No text is left to train on beside the dev set: give more text.")

        # The gold data is repeated until it has half as many tokens as the teacher-labelled text,
        # so that it makes up about a third of an epoch.
        gold_token_count = sum(map(len, self.gold.sequences)) if self.gold else 0
        self._repeat_gold(text_token_count / 2 / max(gold_token_count, 1))
        for index in range(part_count):
            self._part_sizes[index] += len(self._gold_rows[index::part_count])
        # The schedule gives less text more epochs. Passing it half of the real token count lets a
        # student train on twice as many tokens as usual. Where the gold data is the longer, it sets
        # the count, or a short text would have a large corpus read many times over.
        token_count = max(text_token_count, gold_token_count)
        self.schedule = self.data_class.schedule(
            int(self._part_sizes.sum()), max(token_count // 2, 1)
        )

    def _repeat_gold(self, wanted_passes: float) -> None:
        """List the gold rows that an epoch reads, each about this many times."""
        passes = np.clip(round(wanted_passes), 1, _MOST_GOLD_PASSES)
        self._gold_rows = np.tile(np.arange(len(self.gold.sequences) if self.gold else 0), passes)

    def batches(self, batch_size: int) -> BatchSource:
        def part(epoch: int, number: int) -> Batches:
            return self._part(epoch, number, batch_size)

        steps_by_part = (self._part_sizes + batch_size - 1) // batch_size  # rounded up
        return _Parts(steps_by_part, part, self._settings.seed)

    def _part(self, epoch: int, part_index: int, batch_size: int) -> Batches:
        """Load one part of the text, and return its batches with its share of the gold data."""
        gold = self.gold
        seed = self._settings.seed
        soft_labels = self._soft_labels
        spellings = dict(gold.spellings if gold else {})
        teacher_examples: list[EncodedExample] = []
        labelled_shards = []
        for shard in self._parts[part_index]:
            passages, probabilities = self._text.labelled(shard)
            sequences = [number_words(passage.words, spellings) for passage in passages]
            softened = soft_labels.tempered(probabilities, self._temperature)
            targets = soft_labels.targets(softened, list(map(len, sequences)))
            teacher_examples += map(gold.taught if gold else EncodedExample, sequences, targets)
            if passages:
                labelled_shards.append((np.concatenate(sequences), probabilities))
        if gold:
            gold = soft_labels.augmented(gold, labelled_shards)
        shuffled = np.random.default_rng([seed, epoch]).permutation(self._gold_rows)
        gold_rows = shuffled[part_index :: len(self._parts)].tolist()
        words = TrainingWords(self.lexicon, spellings, self._settings, self.data_class)

        def assemble(rows: np.ndarray, rng: np.random.Generator) -> Batch:
            # The rows number the teacher-labelled examples first, and then the gold ones.
            examples = []
            for row in rows:
                if gold and row >= len(teacher_examples):
                    examples.append(gold.example(gold_rows[row - len(teacher_examples)], rng))
                else:
                    examples.append(teacher_examples[row])
            return words.batch(examples, rng)

        lengths = [len(example.sequence) for example in teacher_examples]
        if gold:
            lengths += [len(gold.sequences[row]) for row in gold_rows]
        part_seed = int(np.random.SeedSequence([seed, epoch, part_index]).generate_state(1)[0])
        return self.in_batches(np.array(lengths), assemble, batch_size, part_seed)


class _Parts:
    """Gives the batch for any step. Each epoch goes through the parts in a new random order.

    `steps` has the number of batches in each part, and `part(epoch, index)` loads one part.
    """

    def __init__(self, steps: np.ndarray, part: Callable[[int, int], Batches], seed: int) -> None:
        self._steps = steps
        self._part = lru_cache(1)(part)  # Only the latest part stays in memory.
        self._seed = seed
        self.steps_an_epoch = int(steps.sum())

    def __call__(self, step: int, shard: int = 0, shards: int = 1) -> Batch:
        epoch, position = divmod(step, self.steps_an_epoch)
        order = np.random.default_rng([self._seed, epoch, 1]).permutation(len(self._steps))
        part_ends = self._steps[order].cumsum()
        parts_done = part_ends.searchsorted(position, "right")
        step_in_part = int(position - self._steps[order[:parts_done]].sum())
        batches = self._part(epoch, int(order[parts_done]))
        return batches(step_in_part, shard, shards)
