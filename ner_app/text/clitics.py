"""Clitics: particles written onto a word, such as Korean 에서 or Arabic و, which no name includes.

A tokenizer stores those of its corpus as hashes, and cuts a word wherever one fits.
`ner_app.exporting.graph_text` has the twin.
"""

import re
from collections.abc import Iterable, Mapping

import numpy as np

from ner_app.text.characters import CODE_POINTS

LONGEST = 6  # characters
MODULUS = (1 << 41) - 21  # a prime, small enough that a step of the hash fits 64 bits
ELIDED = re.compile(r"[^\W\d]+['’]|['’][^\W\d]+")  # French l', Turkish 'da
SIDES = ("prefixes", "suffixes")


def hashes(side: str, clitics: Iterable[str]) -> np.ndarray:
    """Each folded clitic's polynomial hash, read from the word's edge inwards."""
    found = set()
    for clitic in clitics:
        total = 0
        for character in clitic if side == "prefixes" else reversed(clitic):
            total = (total * CODE_POINTS + ord(character)) % MODULUS
        found.add(total)
    return np.array(sorted(found), np.int64)


def cuts(
    tables: Mapping[str, np.ndarray], folded: np.ndarray, starts: np.ndarray, ends: np.ndarray
) -> np.ndarray:
    """The places between a clitic and the rest of its word, in any order."""
    found = [starts[:0]]
    for side in filter(tables.__contains__, SIDES):
        total = np.zeros(len(starts), np.int64)
        for size in range(1, LONGEST + 1):
            at = starts + size if side == "prefixes" else ends - size
            letters = folded.take(at - (side == "prefixes"), mode="clip")
            total = (total * CODE_POINTS + letters) % MODULUS
            found.append(at[(ends - starts > size) & np.isin(total, tables[side])])
    return np.concatenate(found)
