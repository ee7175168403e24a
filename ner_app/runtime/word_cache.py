"""Remembers words' vectors from one call to the next.

A word's vector depends on its spelling alone, so the cache changes no answer. By Zipf's law, a few
thousand words make up most of any text.
"""

from collections.abc import Callable, Sequence
from itertools import count, repeat
from threading import Lock
from typing import NamedTuple

import numpy as np

from ner_app.encoder.lexicon import WordArrays

# With 192 numbers a word, this many words take 25 MB.
_CAPACITY = 32_768
# A longer word is seldom seen again, and its spelling could take any amount of memory.
_LONGEST_WORD = 40
_ABSENT = -1


class _Store(NamedTuple):
    """Rows are only ever added to a store, so any thread may read it without a lock."""

    rows: dict[str, int]
    arrays: WordArrays  # each has room for the cache's capacity


class WordCache:
    """Wraps a function that gives arrays with a row for each word. Threads can share it."""

    def __init__(
        self, compute: Callable[[Sequence[str]], WordArrays], capacity: int = _CAPACITY
    ) -> None:
        self._compute = compute
        self._capacity = capacity
        self._store = _Store({}, {})
        self._writing = Lock()

    def __len__(self) -> int:
        return len(self._store.rows)

    def __call__(self, words: Sequence[str]) -> WordArrays:
        """Return the arrays for these distinct words, and compute only the rows that are new."""
        store = self._store
        rows = np.fromiter(map(store.rows.get, words, repeat(_ABSENT)), np.intp, len(words))
        absent = (rows == _ABSENT).nonzero()[0]
        # An absent word gets the last row here, and its own below.
        arrays = {name: array.take(rows, axis=0) for name, array in store.arrays.items()}
        if not len(absent):
            return arrays

        new_words = [words[index] for index in absent.tolist()]
        new_arrays = self._compute(new_words)
        with self._writing:
            self._add(new_words, new_arrays)
        for name, array in arrays.items():
            array[absent] = new_arrays[name]
        return arrays or new_arrays

    def _add(self, words: Sequence[str], arrays: WordArrays) -> None:
        """Store new words. A full store is replaced, since the common words soon come back."""
        store = self._store
        chosen = [
            index
            for index, word in enumerate(words)
            if len(word) <= _LONGEST_WORD and word not in store.rows
        ][: self._capacity]
        if not store.arrays or len(store.rows) + len(chosen) > self._capacity:
            empty_arrays = {
                name: np.empty((self._capacity, *array.shape[1:]), array.dtype)
                for name, array in arrays.items()
            }
            store = self._store = _Store({}, empty_arrays)

        first_row = len(store.rows)
        for name, array in arrays.items():
            store.arrays[name][first_row : first_row + len(chosen)] = array.take(chosen, axis=0)
        # A word is listed only once its rows are filled, as other threads may be reading.
        store.rows.update(zip([words[index] for index in chosen], count(first_row)))
