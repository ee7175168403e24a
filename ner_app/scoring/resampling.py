"""How far a score could move on other texts of the same kind. Whole texts are resampled."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

DRAWS = 2000
_ROUNDS = 10  # the draws come in parts, which bounds memory


class Tally(NamedTuple):
    """One text's labels, an entry for each entity or class."""

    right: tuple[str, ...]
    predicted: tuple[str, ...]
    gold: tuple[str, ...]


Interval = tuple[float, float]


def f1_intervals(tallies: Sequence[Tally], labels: Sequence[str]) -> list[Interval]:
    """The 95% percentile bootstrap interval of each label's F1, and last that of micro F1."""
    from scipy.sparse import coo_array

    # Texts with the same tally are interchangeable, so only how many are drawn matters.
    kinds, column = Counter(tallies), {label: n for n, label in enumerate(labels)}
    entries = [
        (row, 3 * column[label] + side)
        for row, tally in enumerate(kinds)
        for side, some in enumerate(tally)
        for label in some
    ]
    places = tuple(np.reshape(entries, (-1, 2)).astype(int).T)
    table = coo_array((np.ones(len(entries)), places), (len(kinds), 3 * len(labels))).tocsr()
    counts = _resampled(np.array(list(kinds.values())), table).reshape(DRAWS, len(labels), 3)
    # A draw that lacks a label altogether says nothing about it.
    draws = (c[c.any(axis=1)] for c in (*counts.transpose(1, 0, 2), counts.sum(axis=1)))
    return [_interval(_f1(own)) if len(own) else (0.0, 0.0) for own in draws]


def paired_test(first: Sequence[Tally], second: Sequence[Tally]) -> tuple[Interval, float]:
    """The interval of the second's micro F1 less the first's, and a two-sided p-value.

    The p-value is the share of random swaps of the two's answers that part them as far.
    """
    kinds = Counter((*map(len, a), *map(len, b)) for a, b in zip(first, second, strict=True))
    table, times = np.array(list(kinds)), np.array(list(kinds.values()))

    def gain(counts: np.ndarray) -> np.ndarray:
        return _f1(counts[..., 3:]) - _f1(counts[..., :3])

    swapped = np.random.default_rng(0).binomial(times, 0.5, (DRAWS, len(times)))
    by_chance = gain((times - swapped) @ table + swapped @ np.roll(table, 3, axis=1))
    as_far = np.abs(by_chance) >= abs(gain(times @ table)) - 1e-12
    return _interval(gain(_resampled(times, table))), float((as_far.sum() + 1) / (DRAWS + 1))


def _resampled(times: np.ndarray, table: np.ndarray) -> np.ndarray:
    random, total = np.random.default_rng(0), times.sum()
    parts = (random.multinomial(total, times / total, DRAWS // _ROUNDS) for _ in range(_ROUNDS))
    return np.concatenate([part @ table for part in parts])


def _f1(counts: np.ndarray) -> np.ndarray:
    return 2 * counts[..., 0] / np.maximum(counts[..., 1] + counts[..., 2], 1)


def _interval(draws: np.ndarray) -> Interval:
    low, high = np.percentile(draws, [2.5, 97.5]).tolist()
    return low, high
