"""The transfer text, which is the unlabelled text that the teachers label, and its augmentation.

Data augmentation adds changed copies of the passages. The teacher labels each copy separately, so
it does no harm if a change alters a passage's correct labels.
"""

import heapq
import random
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import compress, groupby

import numpy as np

from ner_app.distillation.ensemble import TeacherEnsemble
from ner_app.distillation.passages import MASK, Cache, Passage, Shard, in_shards
from ner_app.errors import DataError, SettingsError
from ner_app.formats.inputs import InputRow
from ner_app.text.spans import Offsets, join_tokens
from ner_app.text.tokenizer import Tokenizer
from ner_app.training.data_sources import dev_size

Words = list[str]
_SHARE_OF_NAMES_SWAPPED = 0.7
_SHARE_OF_WORDS_MASKED = 0.15


class TransferText:
    """The text as shards in the cache, and its split into training and dev passages.

    After `read`, call one of two methods to make the split. If the user has a dev set, `leave_out`
    removes its texts from training. Otherwise `hold_out` samples a dev set from the transfer text,
    and `held_out` yields that sample once the teachers have labelled it.
    """

    def __init__(self, ensemble: TeacherEnsemble, cache: Cache, tokenizer: Tokenizer) -> None:
        self.ensemble = ensemble
        #: Every original shard, each followed by its augmented copies.
        self.shards: list[Shard] = []
        #: Whether the dev set is a sample of this text, and so has the teachers' labels.
        self.is_held_out = False
        self._cache = cache
        self._tokenizer = tokenizer
        self._original_shards: list[Shard] = []
        self._dev_keys: set[int] = set()

    def read(self, rows: Iterable[InputRow], augmentations: Sequence[str]) -> None:
        """Cut the rows into shards, and store each with one copy for each augmentation."""
        for passages in in_shards(self._passages_of_rows(rows)):
            original = self._cache.keep(passages)
            self._original_shards.append(original)
            self.shards.append(original)
            for position, augmentation in enumerate(augmentations):
                # An augmentation may be listed twice. Its copies then get different random seeds.
                copy_number = augmentations[:position].count(augmentation)
                copies = altered(passages, augmentation, copy_number)
                if copies:
                    self.shards.append(self._cache.keep(copies))
        if not self.shards:
            raise DataError("There is no text for the teacher to label: give a text a line.")

    def leave_out(self, dev: Sequence) -> int:
        """Exclude the given dev set's texts from training, and count the passages excluded."""
        self._dev_keys = set()
        for example in dev:
            passages = self._cut(example.text, getattr(example, "tokens", None))
            self._dev_keys.update(passage.key for passage in passages)
        return sum(key in self._dev_keys for key in self._original_keys())

    def hold_out(self) -> None:
        """Sample a dev set from the text, and exclude it and its augmented copies from training."""
        size = dev_size(sum(shard.passages for shard in self._original_shards))
        if not size:
            raise DataError("There is too little text to hold some out: give more, or give --dev.")
        # Keys are hashes, so the smallest ones are a random sample that needs no seed.
        self._dev_keys = set(heapq.nsmallest(size, self._original_keys()))
        self.is_held_out = True

    def held_out(self) -> Iterator[tuple[list[Passage], np.ndarray]]:
        """Yield the passages that `hold_out` chose and their probabilities, a shard at a time."""
        for shard in self._original_shards:
            yield self.labelled(shard, for_dev=True)

    def passages(self, shard: Shard) -> list[Passage]:
        """Return those of a shard's passages that are for training."""
        passages = self._cache.passages(shard)
        return [passage for passage in passages if passage.key not in self._dev_keys]

    def labelled(self, shard: Shard, for_dev: bool = False) -> tuple[list[Passage], np.ndarray]:
        """Return a shard's training or dev passages, and the teachers' probabilities for them.

        A passage for which a teacher gave no usable answer is in neither.
        """
        passages = self._cache.passages(shard)
        probabilities = self.ensemble.cached(self._cache, shard)
        # A classifier has a row of probabilities for each passage. A tagger has one for each word.
        is_tagger = self.ensemble.level != "text"
        row_counts = np.array([len(passage.words) if is_tagger else 1 for passage in passages])
        first_rows = row_counts.cumsum() - row_counts
        is_answered = ~np.isnan(probabilities[first_rows, 0])
        is_dev = np.array([passage.key in self._dev_keys for passage in passages])
        is_wanted = is_answered & (is_dev == for_dev)
        return list(compress(passages, is_wanted)), probabilities[is_wanted.repeat(row_counts)]

    def originals(self) -> Iterator[list[Passage]]:
        """Yield all passages of the text without the augmented copies, a shard at a time."""
        for shard in self._original_shards:
            yield self._cache.passages(shard)

    def _passages_of_rows(self, rows: Iterable[InputRow]) -> Iterator[Passage]:
        for row in rows:
            yield from self._cut(row.text, row.tokens)

    def _cut(self, text: str, tokens: Offsets | None) -> list[Passage]:
        """Cut a text into passages: sentences for a tagger, or the whole for a classifier."""
        passage_tokens = self.ensemble.soft_labels.cut(self._tokenizer, text, tokens)
        return [Passage.from_offsets(text, offsets) for offsets in passage_tokens]

    def _original_keys(self) -> Iterator[int]:
        for passages in self.originals():
            for passage in passages:
                yield passage.key


def capitalised_runs(words: Words) -> Iterator[tuple[bool, Words]]:
    """Cut a sentence into runs of words, and say of each whether it looks like a name.

    "We met Ada Lovelace" gives `(False, ["We"])`, `(False, ["met"])` and
    `(True, ["Ada", "Lovelace"])`.
    """
    runs = groupby(words, lambda word: word[:1].isupper() and len(word) > 1)
    for position, (is_capitalised, group) in enumerate(runs):
        run = list(group)
        # Every sentence starts with a capital, so one capitalised word there is not a name.
        is_first_word_alone = position == 0 and len(run) == 1
        yield is_capitalised and not is_first_word_alone, run


def _recased(words: Words, names: Sequence[Words], rng: random.Random) -> Words:
    """Put all the words in lower, upper or title case."""
    recase = rng.choice([str.lower, str.upper, str.capitalize])
    return [recase(word) for word in words]


def with_other_names(words: Words, names: Sequence[Words], rng: random.Random) -> Words:
    """Replace most of the runs that look like names with some of `names`."""
    new_words = []
    for is_name, run in capitalised_runs(words):
        if is_name and rng.random() < _SHARE_OF_NAMES_SWAPPED:
            new_words += rng.choice(names)
        else:
            new_words += run
    return new_words


def _masked(words: Words, names: Sequence[Words], rng: random.Random) -> Words:
    """Replace a random share of the words with `MASK`."""
    return [MASK if rng.random() < _SHARE_OF_WORDS_MASKED else word for word in words]


#: Each function takes a passage's words, the names found in its shard, and a random generator.
AUGMENTATIONS: dict[str, Callable[[Words, Sequence[Words], random.Random], Words]] = {
    "case": _recased,
    "names": with_other_names,
    "mask": _masked,
}


def checked_augmentations(option: str | Sequence[str]) -> list[str]:
    """Return the names that `--augment` lists, in sorted order, and refuse any unknown one."""
    raw_names = option.split(",") if isinstance(option, str) else option
    names = [name.strip().lower() for name in raw_names if name.strip()]
    for name in names:
        if name not in AUGMENTATIONS:
            known = ",".join(AUGMENTATIONS)
            raise SettingsError(f"--augment has no {name!r}: list some of {known}.")
    return sorted(names)


def altered(shard: Sequence[Passage], augmentation: str, copy_number: int) -> list[Passage]:
    """Return an augmented copy of each passage that the augmentation changes."""
    # The run's seed plays no part, so that runs with other seeds can share the cached labels.
    rng = random.Random(f"{shard[0].key} {augmentation} {copy_number}")
    names = []
    for passage in shard:
        names += [run for is_name, run in capitalised_runs(passage.words) if is_name]

    copies = []
    for passage in shard:
        new_words = AUGMENTATIONS[augmentation](passage.words, names, rng)
        if new_words != passage.words:
            copies.append(Passage(passage.key, join_tokens(new_words).text, new_words))
    return copies
