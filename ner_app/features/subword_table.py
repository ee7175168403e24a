"""Cutting a word into the subwords of a table, by greedy longest match, as WordPiece does.

The table is a `WordVectors` whose words are subwords. Those that go on a word start with `##`.
"""

from collections.abc import Container, Iterator, Sequence

import numpy as np

from ner_app.features.word_table import WordVectors

INSIDE = "##"
MOST_SUBWORDS, LONGEST_SUBWORD = 8, 16  # in a word; characters


def subwords_of(word: str, known: Container[str], prefix: str = "") -> Iterator[str]:
    """A character that nothing matches comes alone, and is not in `known`."""
    start = 0
    while start < len(word):
        end = min(len(word), start + LONGEST_SUBWORD)
        while end > start + 1 and prefix + word[start:end] not in known:
            end -= 1
        yield prefix + word[start:end]
        start, prefix = end, INSIDE


def subword_ids(table: WordVectors, folded: Sequence[str]) -> np.ndarray:
    """`[words, MOST_SUBWORDS]`, with 0 for an unknown character and after a word's end."""
    rows, ids = table.rows, np.zeros((len(folded), MOST_SUBWORDS), np.int32)
    ids[:, 0] = [rows.get(word, 0) if len(word) <= LONGEST_SUBWORD else 0 for word in folded]
    for row in np.flatnonzero(ids[:, 0] == 0).tolist():
        parts = zip(range(MOST_SUBWORDS), subwords_of(folded[row], rows), strict=False)
        own = [rows.get(part, 0) for _, part in parts]
        ids[row, : len(own)] = own
    return ids


def as_word_table(table: WordVectors, folded: Sequence[str]) -> WordVectors:
    """The mean of each of these words' subwords, for a model that reads whole words."""
    words = list(dict.fromkeys(folded))
    columns = subword_ids(table, words).T
    return WordVectors.from_floats(words, np.sum([table.decode(ids) for ids in columns], axis=0))
