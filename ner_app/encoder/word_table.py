"""Tables of frozen word vectors, kept compact by product quantisation.

A word is stored as a row of bytes. Byte `j` selects a short subvector from codebook `j`, and the
word's vector is those subvectors concatenated. Row 0, for words with no vector, and entry 0 of
every codebook are all zeros.

There are three kinds of table: of folded words, of their spellings in each letter case, and of
subwords.
"""

import zlib
from collections.abc import Container, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import compress, count, islice
from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import load_file

from ner_app.system import shipped_models

# These are the values of the setting `vectors` that name shipped tables.
ENGLISH = "en"
CASED_ENGLISH = "en-cased"
MULTILINGUAL = "multilingual"
#: For each of a lexicon's frozen tables, this names the one in `models/`.
SHIPPED_TABLES = {
    "vectors": "en-vectors",
    "subwords": "multilingual-subwords",
    "cased": "en-cased-vectors",
}
#: The root mean square of a table's values. Larger values would outweigh the learned features.
SPREAD = 0.5
# A table's list of words may decompress to at most this many bytes for each row.
_MOST_BYTES_A_WORD = 1000
# A table answers this many look-ups before it builds the dictionary of all its words.
_PASSES_BEFORE_ROWS = 2
# These minimums prevent a division by zero for a column, or a vector, that is all zeros.
_LEAST_COLUMN_MAXIMUM = 1e-6
_LEAST_ROOT_MEAN_SQUARE = 1e-12

#: A word's letter case is the sum of 1 for a first capital and 2 for any later capital.
LETTER_CASES = 4
# A spelling with no row takes the first of these that has one: "Bush", "bush", "BUSH", "bUSH".
_FALLBACK_CASES = (1, 0, 3, 2)

#: This comes before every subword of a word but the first.
INSIDE = "##"
MOST_SUBWORDS = 8  # in a word
LONGEST_SUBWORD = 16  # in characters


@dataclass(frozen=True)
class WordVectors:
    """A table of folded words or of subwords."""

    words: Sequence[str]  # folded; word `i` has row `i + 1`
    codes: np.ndarray  # uint8 [words + 1, bytes a word]
    codebooks: np.ndarray  # float16 [bytes a word, 256, numbers a byte]

    @cached_property
    def rows(self) -> dict[str, int]:
        """Each word's row."""
        return dict(zip(self.words, range(1, len(self.words) + 1), strict=True))

    @cached_property
    def _passes_left(self) -> Iterator[int]:
        return iter(range(_PASSES_BEFORE_ROWS))

    def rows_for(self, words: Sequence[str]) -> Mapping[str, int]:
        """Return a mapping that has the rows of these words, and perhaps of others.

        Building `rows` takes as long as three passes over the table. So the first look-ups each
        make one pass, which is all that a command with a short text needs.
        """
        has_built_rows = "rows" in vars(self)
        if has_built_rows or next(self._passes_left, None) is None:
            return self.rows
        is_wanted = map(set(words).__contains__, self.words)
        return {self.words[index]: index + 1 for index in compress(count(), is_wanted)}

    def decode(self, rows: np.ndarray) -> np.ndarray:
        """Return the vectors of these rows: `[rows]` -> `[rows, numbers]`."""
        subvectors = self.codebooks[np.arange(self.codes.shape[1]), self.codes[rows]]
        return subvectors.reshape(len(rows), -1).astype(np.float32)

    def to_arrays(self) -> dict[str, np.ndarray]:
        words = np.frombuffer(zlib.compress("\n".join(self.words).encode(), 9), np.uint8)
        return {"words": words, "codes": self.codes, "codebooks": self.codebooks}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> "WordVectors":
        # Without a bound, a small file could fill the memory as it is decompressed.
        most_bytes = _MOST_BYTES_A_WORD * len(arrays["codes"])
        text = zlib.decompressobj().decompress(arrays["words"].tobytes(), most_bytes).decode()
        words = text.split("\n")
        if len(words) + 1 != len(arrays["codes"]):
            raise ValueError("the table's words and rows differ in number")
        return cls(words, arrays["codes"], arrays["codebooks"])

    @classmethod
    def from_floats(cls, words: Sequence[str], vectors: np.ndarray) -> "WordVectors":
        """Standardise `[words, numbers]`, and round each number to one byte."""
        vectors = SPREAD * standardised(vectors)
        # Each dimension is rounded to −127..127 steps, and gets a codebook of its 256 multiples.
        steps = np.maximum(np.abs(vectors).max(axis=0), _LEAST_COLUMN_MAXIMUM) / 127
        codes = np.zeros((len(words) + 1, vectors.shape[1]), np.int8)
        codes[1:] = np.rint(vectors / steps)
        levels = np.arange(256, dtype=np.uint8).view(np.int8)  # 0..127, and then −128..−1
        codebooks = np.outer(steps, levels)[..., None].astype(np.float16)
        return cls(words, codes.view(np.uint8), codebooks)


def _case_offsets() -> np.ndarray:
    """Return `[sets of cases, cases]`: which of a word's rows serves each way of writing it.

    A set of cases is a bit mask. For example, 0b0011 is a word with rows for "bush" and "Bush".
    Its offsets are `[0, 1, 1, 1]`, because "bUSH" and "BUSH" fall back on the row of "Bush".
    """
    offsets = np.zeros((2**LETTER_CASES, LETTER_CASES), np.int32)
    for case_mask in range(1, 2**LETTER_CASES):
        cases_with_rows = [case for case in range(LETTER_CASES) if case_mask >> case & 1]
        fallback = next(case for case in _FALLBACK_CASES if case in cases_with_rows)
        for case in range(LETTER_CASES):
            serving_case = case if case in cases_with_rows else fallback
            offsets[case_mask, case] = cases_with_rows.index(serving_case)
    return offsets


_CASE_OFFSETS = _case_offsets()
_CASE_COUNTS = np.array([bits.bit_count() for bits in range(2**LETTER_CASES)], np.int32)


@dataclass(frozen=True)
class CasedVectors:
    """A table that tells "Bush" from "bush", which goes with a table of folded words.

    It holds no words. A spelling is found by its row in the folded table and by its letter case,
    so loading builds no second dictionary.
    """

    cases: np.ndarray  # uint8 [folded words + 1]; bit `c` is set if case `c` has a row
    codes: np.ndarray  # uint8 [spellings + 1, bytes a row], by folded word and then by case
    codebooks: np.ndarray  # float16 [bytes a row, 256, numbers a byte]

    @cached_property
    def _first_rows(self) -> np.ndarray:
        """Each folded word's first row, or 0 if it has none."""
        counts = _CASE_COUNTS.take(self.cases)
        return np.where(counts > 0, counts.cumsum(dtype=np.int32) - counts + 1, 0)

    def rows(self, folded_rows: np.ndarray, cases: np.ndarray) -> np.ndarray:
        """Return the row of each word as it is written, or else in the nearest letter case."""
        return self._first_rows[folded_rows] + _CASE_OFFSETS[self.cases[folded_rows], cases]

    def all_rows(self) -> np.ndarray:
        """Return every answer of `rows`, as `[folded words + 1, LETTER_CASES]`."""
        return self.rows(np.arange(len(self.cases))[:, None], np.arange(LETTER_CASES))

    def to_arrays(self) -> dict[str, np.ndarray]:
        return {"cases": self.cases, "codes": self.codes, "codebooks": self.codebooks}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> "CasedVectors":
        if _CASE_COUNTS.take(arrays["cases"]).sum() + 1 != len(arrays["codes"]):
            raise ValueError("the cased table's spellings and rows differ in number")
        return cls(arrays["cases"], arrays["codes"], arrays["codebooks"])


Table = WordVectors | CasedVectors


def table_from_arrays(field: str, arrays: Mapping[str, np.ndarray]) -> Any:
    """Return the table that a lexicon has in this field, from its stored arrays."""
    table_class = CasedVectors if field == "cased" else WordVectors
    return table_class.from_arrays(arrays)


def shipped_table(field: str) -> Path:
    """Return the file of the shipped table for this field of a lexicon."""
    return shipped_models() / f"{SHIPPED_TABLES[field]}.safetensors"


def load_shipped(field: str) -> Any:
    return table_from_arrays(field, load_file(shipped_table(field)))


def standardised(vectors: np.ndarray) -> np.ndarray:
    """Centre `[words, numbers]`, and give every vector's numbers a mean square of 1."""

    def rescaled(rows: np.ndarray) -> np.ndarray:
        root_mean_squares = np.sqrt(np.square(rows).mean(axis=1, keepdims=True))
        return rows / np.maximum(root_mean_squares, _LEAST_ROOT_MEAN_SQUARE)

    vectors = rescaled(vectors.astype(np.float32))
    return rescaled(vectors - vectors.mean(axis=0))


def principal_components(vectors: np.ndarray, count: int) -> np.ndarray:
    """Project centred `[words, numbers]` on the `count` axes along which they vary most."""
    _, axes = np.linalg.eigh((vectors.T @ vectors).astype(np.float64))
    largest_first = axes[:, ::-1]  # `eigh` sorts the axes by ascending variance.
    return vectors @ largest_first[:, :count].astype(np.float32)


def is_english(counts: Mapping[str, int], english: WordVectors) -> bool:
    """Say whether the folded words counted look like English prose, or lists of English words."""
    words = {word: count for word, count in counts.items() if word.isalpha()}

    def share_among(commonest: int) -> float:
        """Return the share of the text that is among this many commonest English words."""
        hits = sum(n for word, n in words.items() if 0 < english.rows.get(word, 0) <= commonest)
        return hits / max(sum(words.values()), 1)

    # These two shares are about 0.35 and 0.9 for English, and at most 0.15 and 0.65 for Spanish,
    # Dutch and German. The thresholds lie in between.
    return share_among(100) >= 0.22 or share_among(20_000) >= 0.8


def subwords_of(word: str, known: Container[str], prefix: str = "") -> Iterator[str]:
    """Cut a word by greedy longest match. An unmatched character is yielded on its own."""
    start = 0
    while start < len(word):
        end = min(len(word), start + LONGEST_SUBWORD)
        while end > start + 1 and prefix + word[start:end] not in known:
            end -= 1
        yield prefix + word[start:end]
        start = end
        prefix = INSIDE


def subword_ids(table: WordVectors, folded: Sequence[str]) -> np.ndarray:
    """Return `[words, MOST_SUBWORDS]`, with 0 for an unknown character and after a word's end."""
    rows = table.rows
    ids = np.zeros((len(folded), MOST_SUBWORDS), np.int32)
    # Most words are one subword, and need no search.
    ids[:, 0] = [rows.get(word, 0) if len(word) <= LONGEST_SUBWORD else 0 for word in folded]
    for word_index in np.flatnonzero(ids[:, 0] == 0).tolist():
        subwords = list(islice(subwords_of(folded[word_index], rows), MOST_SUBWORDS))
        ids[word_index, : len(subwords)] = [rows.get(subword, 0) for subword in subwords]
    return ids


def as_word_table(table: WordVectors, folded: Sequence[str]) -> WordVectors:
    """Give each word the mean of its subwords' vectors, for a model that reads whole words."""
    words = list(dict.fromkeys(folded))
    columns = subword_ids(table, words).T
    return WordVectors.from_floats(words, np.sum([table.decode(ids) for ids in columns], axis=0))
