"""Data augmentation that turns edited sentences into what lists, tables and chat hold."""

import numpy as np

from ner_app.tasks.ner.tags import OUTSIDE
from ner_app.training.encoded_data import EncodedExample

_SURE = 0.9
_LONGEST_PIECE = 3  # stretches between cuts, each a word or a whole name


def laid_out(
    example: EncodedExample, share: float, emoji: np.ndarray, noise: np.random.Generator
) -> EncodedExample:
    """A `share` of sentences are cut down to a line's or a cell's worth, and as many get emoji."""
    draw = noise.random()
    if draw >= 2 * share:
        return example
    sequence, targets = example
    is_outside = (targets[:, OUTSIDE] > _SURE) & (targets[:, OUTSIDE + 1] < _SURE)
    if not is_outside.any():
        return example
    # Beside a word that is surely outside any name, a cut leaves every name whole.
    cuts = np.flatnonzero(np.r_[True, is_outside[:-1] | is_outside[1:], True])
    if draw < share:
        is_name = ~is_outside[cuts[:-1]]
        weights = np.where(is_name, len(is_name) / max(is_name.sum(), 1), 1)
        first = noise.choice(len(is_name), p=weights / weights.sum())
        count = 1 if noise.random() < 0.5 else noise.integers(_LONGEST_PIECE) + 1
        piece = slice(cuts[first], cuts[min(first + count, len(is_name))])
        return EncodedExample(sequence[piece], targets[piece])
    at, added = (
        noise.choice([*cuts, *[len(sequence)] * 3]),
        noise.choice(emoji, noise.integers(2) + 1),
    )
    outside = targets[[is_outside.argmax()] * len(added)]
    return EncodedExample(np.insert(sequence, at, added), np.insert(targets, at, outside, axis=0))
