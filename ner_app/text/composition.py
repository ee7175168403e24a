"""Canonical composition from a stored table, so that `e` and an accent read as `é`.

It gives NFC for text in NFD, as macOS writes it, and drops an emoji's skin tone and variation
selector. `ner_app.exporting.graph_text.composed` is its twin.
"""

import unicodedata
from functools import cache

import numpy as np

from ner_app.text.characters import CODE_POINTS, SYMBOL

ROUNDS = 3  # the most marks that one character takes up
EMOJI_MODIFIERS = (0xFE0E, 0xFE0F, *range(0x1F3FB, 0x1F400))
_SYLLABLES, _LEADS, _VOWELS, _TAILS = 0xAC00, 0x1100, 0x1161, 0x11A7
_LAST_DECOMPOSABLE = 0x1FFFF


@cache
def pair_table() -> np.ndarray:
    """Rows of a character, a mark, and the two as one. Hangul is left to arithmetic."""
    rows = []
    for code in range(_LAST_DECOMPOSABLE):
        parts = unicodedata.decomposition(chr(code)).split()
        if len(parts) == 2 and parts[0][0] != "<" and unicodedata.is_normalized("NFC", chr(code)):
            rows.append([int(parts[0], 16), int(parts[1], 16), code])
    return np.array(rows, np.int32)


def _hangul() -> np.ndarray:
    number = np.arange(19 * 21 * 28)
    tail, syllable = number % 28, _SYLLABLES + number
    first = np.where(tail, syllable - tail, _LEADS + number // (21 * 28))
    second = np.where(tail, _TAILS + tail, _VOWELS + number // 28 % 21)
    return np.column_stack([first, second, syllable])


class Composer:
    def __init__(self, pairs: np.ndarray, classes: np.ndarray) -> None:
        first, second, both = np.vstack([pairs, _hangul()]).astype(np.int64).T
        order = np.argsort(first * CODE_POINTS + second)
        self.keys, self.values = (first * CODE_POINTS + second)[order], both[order].astype("<i4")
        self._classes, self._may_join = classes, np.zeros(CODE_POINTS, bool)
        self._may_join[[*second, *EMOJI_MODIFIERS]] = True

    def __call__(self, codes: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
        """The new codes, and where each began in the old ones, with the end last; or no change."""
        if not self._may_join.take(codes).any():
            return codes, None
        places = np.arange(len(codes) + 1)
        for _ in range(ROUNDS):
            at = self._may_join.take(codes[1:]).nonzero()[0]
            keys = codes[at].astype(np.int64) * CODE_POINTS + codes[at + 1]
            found = self.keys.searchsorted(keys).clip(max=len(self.keys) - 1)
            composes = self.keys[found] == keys
            modifies = (self._classes[codes[at]] == SYMBOL) & np.isin(
                codes[at + 1], EMOJI_MODIFIERS
            )
            gone = at[composes | modifies] + 1
            if not len(gone):
                break
            codes = codes.copy()
            codes[at[composes]] = self.values[found[composes]]
            codes, places = np.delete(codes, gone), np.delete(places, gone)
        return codes, places
