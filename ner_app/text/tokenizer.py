"""Tokens and sentences with exact offsets, from tables alone.

`ner_app.exporting.graph_text` is this module's twin in TensorFlow operations.
"""

from collections.abc import Iterable, Mapping, Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np

from ner_app.text import characters, clitics, lines, rules
from ner_app.text.characters import (
    ABBREVIATION_DOT,
    BLANK,
    CLASS_COUNT,
    CODE_POINTS,
    NEWLINE,
    NO_GAP,
    PARAGRAPH,
    SPACE,
    TAB,
    code_points,
)
from ner_app.text.composition import Composer, pair_table
from ner_app.text.spans import Offsets, Tokenised, cut_tokens

#: Version 2 reads lines and cells, composes accents, and cuts a corpus's tokens as it cuts text.
VERSION = 2
PATTERN_SETS = ("abbreviations", "joins", "cuts", "sentence_starts", "run_on_stops", "address_dots")
STOP = ord("!")  # the class of a full stop that lacks its space: one that joins no words
IS_BLANK = characters.membership(BLANK)
# A gap between tokens that holds two line ends, or one paragraph mark, parts two sentences.
LINE_ENDS = np.zeros(CLASS_COUNT, np.int32)
LINE_ENDS[[NEWLINE, PARAGRAPH]] = 1, 2
_BLOCK = 1 << 14  # places judged at once: bounds memory, and stays in the processor's cache


class Tokens(NamedTuple):
    """The tokens of several texts, end to end."""

    words: list[str]
    starts: np.ndarray  # each within its own text
    ends: np.ndarray
    text: np.ndarray  # which text each token is in
    opens_sentence: np.ndarray


class _Patterns:
    def __init__(self, bits: np.ndarray) -> None:
        self._places = np.array(rules.places_read(bits))[:, None]
        self._rows = self._places * CLASS_COUNT
        self._bits = bits.reshape(-1, bits.shape[-1])

    def match(self, padded: np.ndarray, positions: np.ndarray) -> np.ndarray:
        """Whether any pattern matches at each position of classes that `_padded` has padded."""
        found = np.empty(len(positions), bool)
        for start in range(0, len(positions), _BLOCK):
            windows = padded.take(positions[start : start + _BLOCK] + self._places)
            bits = self._bits.take(windows + self._rows, axis=0)
            found[start : start + _BLOCK] = np.bitwise_and.reduce(bits).any(axis=1)
        return found


def _padded(length: int) -> tuple[np.ndarray, np.ndarray]:
    """An array of classes with spaces on both sides, and a view of its middle."""
    padded = np.full(length + 2 * rules.REACH, SPACE, np.uint8)
    return padded, padded[rules.REACH : -rules.REACH]


def _edges(solid: np.ndarray, glued: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return (solid & ~glued).nonzero()[0], (solid[:-1] & ~glued[1:]).nonzero()[0] + 1


class Tokenizer:
    def __init__(self, tables: Mapping[str, np.ndarray]) -> None:
        self.tables = dict(tables)
        if tables["run_lengths"].sum(dtype=np.float64) != CODE_POINTS:
            raise ValueError("the tokenizer's table does not cover Unicode")
        self.classes = np.repeat(tables["run_classes"], tables["run_lengths"])
        self.folds = np.arange(CODE_POINTS, dtype="<i4")
        self.folds[tables["fold_from"]] = tables["fold_to"]
        self.version = 2 if "compositions" in tables else 1
        named = PATTERN_SETS if self.version > 1 else PATTERN_SETS[:4]
        self._patterns = {name: _Patterns(tables[name]) for name in named}
        self.composer = Composer(tables["compositions"], self.classes) if self.version > 1 else None
        self.has_clitics = not self.tables.keys().isdisjoint(clitics.SIDES)

    @classmethod
    def build(
        cls,
        split_characters: str = "",
        by_character: bool = False,
        by_space: bool = False,
        version: int = VERSION,
    ) -> "Tokenizer":
        """One that also cuts words at `split_characters`, at every character, or only at spaces."""
        classes, folds = characters.class_table().copy(), characters.fold_table()
        classes[[ord(c) for c in split_characters if not c.isascii()]] = characters.SYMBOL
        classes[TAB] = TAB if version > 1 else SPACE
        runs = np.flatnonzero(np.diff(classes, prepend=-1))
        folded = np.flatnonzero(folds != np.arange(CODE_POINTS)).astype(np.int32)
        joins, cuts = rules.joins(version), rules.cuts(version, split_characters, by_character)
        if by_space:
            joins, cuts = [[rules.HERE, characters.ANY - BLANK]], [[rules.HERE, BLANK]]
        patterns = [rules.abbreviations(), joins, cuts, rules.sentence_starts()]
        tables = {
            "run_classes": classes[runs],
            "run_lengths": np.diff(runs, append=CODE_POINTS).astype(np.int32),
            "fold_from": folded,
            "fold_to": folds[folded],
        }
        if version > 1:
            patterns += rules.run_on_stops(), rules.address_dots()
            tables["compositions"] = pair_table()
        return cls(
            tables | dict(zip(PATTERN_SETS, map(rules.compile_patterns, patterns), strict=False))
        )

    def with_clitics(self, found: Mapping[str, Iterable[str]]) -> "Tokenizer":
        """One that also cuts these `prefixes` and `suffixes` off words."""
        added = {side: clitics.hashes(side, self.fold(own)) for side, own in found.items() if own}
        joined = {side: np.union1d(new, self.tables.get(side, new)) for side, new in added.items()}
        return Tokenizer(self.tables | joined) if joined else self

    def classify(self, text: str) -> np.ndarray:
        """Each character's class, as the patterns see it."""
        return self._classified(code_points(text))[1]

    def _classified(self, codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        padded, classes = _padded(len(codes))
        self.classes.take(codes, out=classes)
        dots = (classes == ord(".")).nonzero()[0]
        is_short = self._patterns["abbreviations"].match(padded, dots)
        inner = dots[~is_short & ~IS_BLANK.take(padded.take(dots + rules.REACH + 1))]
        if self.version > 1 and len(inner):
            inner = inner[self._patterns["run_on_stops"].match(padded, inner)]
            classes[inner[~self._patterns["address_dots"].match(padded, inner)]] = STOP
        classes[dots[is_short]] = ABBREVIATION_DOT
        return padded, classes

    def split(self, texts: Sequence[str]) -> Tokens:
        # A form feed is a paragraph mark, and no pattern sees past one.
        joined = "\f".join(["", *texts, ""])
        codes, places = self._composed(joined)
        padded, classes = self._classified(codes)
        solid = ~IS_BLANK.take(classes)
        glued = np.zeros(len(codes), bool)  # to the character before
        glued[1:] = solid[1:] & solid[:-1]
        inner = glued.nonzero()[0]
        glued[inner] = self._patterns["joins"].match(padded, inner)
        glued[inner[self._patterns["cuts"].match(padded, inner)]] = False
        starts, ends = _edges(solid, glued)
        if self.has_clitics:
            glued[clitics.cuts(self.tables, self.folds.take(codes), starts, ends)] = False
            starts, ends = _edges(solid, glued)
        opens = self._sentence_starts(classes, starts, ends)
        if places is not None:
            starts, ends = places[starts], places[ends]

        origins = np.fromiter(accumulate((len(t) + 1 for t in texts), initial=1), np.int64)
        text = origins.searchsorted(starts, "right") - 1
        words = [joined[s:e] for s, e in zip(starts.tolist(), ends.tolist(), strict=True)]
        return Tokens(words, starts - origins[text], ends - origins[text], text, opens)

    def _composed(self, text: str) -> tuple[np.ndarray, np.ndarray | None]:
        codes = code_points(text)
        return self.composer(codes) if self.composer and not text.isascii() else (codes, None)

    def _sentence_starts(
        self, classes: np.ndarray, starts: np.ndarray, ends: np.ndarray
    ) -> np.ndarray:
        previous_ends = np.concatenate([[0], ends])[:-1]
        line_ends = LINE_ENDS.take(classes).cumsum(dtype=np.int32)
        gaps = np.where(starts > previous_ends, SPACE, NO_GAP)
        breaks = line_ends[starts] - line_ends[previous_ends - 1] * (previous_ends > 0)
        if self.version > 1:
            cells = starts - previous_ends >= lines.CELL_GAP
            after_tabs = starts.searchsorted((classes == TAB).nonzero()[0])
            cells[after_tabs[after_tabs < len(starts)]] = True
            gaps[breaks == 1] = NEWLINE
            gaps[lines.ends_item(starts, ends, breaks, cells, classes[starts])] = PARAGRAPH
        gaps[breaks > 1] = PARAGRAPH
        padded, outline = _padded(3 * len(starts))
        outline[0::3], outline[1::3], outline[2::3] = gaps, classes[starts], classes[ends - 1]
        return self._patterns["sentence_starts"].match(padded, np.arange(1, len(outline), 3))

    def tokens(self, text: str) -> list[tuple[int, int]]:
        """Each token's start and end."""
        return [token for sentence in self.sentences(text) for token in sentence]

    def sentences(self, text: str) -> list[list[tuple[int, int]]]:
        found = self.split([text])
        tokens = list(zip(found.starts.tolist(), found.ends.tolist(), strict=True))
        edges = [*found.opens_sentence.nonzero()[0].tolist(), len(tokens)]
        return [tokens[first:last] for first, last in pairwise(edges)]

    def refined(self, sentences: Sequence[Tokenised]) -> list[Offsets]:
        """Each sentence's tokens, cut further wherever its text would be."""
        if self.version == 1:
            return [tokens for _, tokens in sentences]
        found = self.split([text for text, _ in sentences])
        own = list(zip(found.starts.tolist(), found.ends.tolist(), strict=True))
        edges = pairwise(found.text.searchsorted(range(len(sentences) + 1)).tolist())
        return [
            tokens if own[first:end] == list(tokens) else _cut_within(text, tokens, own[first:end])
            for (text, tokens), (first, end) in zip(sentences, edges, strict=True)
        ]

    def sentences_of(self, text: str, given: Offsets | None) -> Sequence[Offsets]:
        """What a tagger reads of a raw text, or of one sentence that came with its tokens."""
        return self.sentences(text) if given is None else self.refined([Tokenised(text, given)])

    def composed(self, words: Sequence[str]) -> Sequence[str]:
        codes, places = self._composed(" ".join(words))
        if places is None:
            return words
        text = codes.tobytes().decode("utf-32-le", "surrogatepass")
        edges = places.searchsorted(list(accumulate((len(w) + 1 for w in words), initial=0)))
        return [text[start : end - 1] for start, end in pairwise(edges.tolist())]

    def fold(self, words: Iterable[str]) -> list[str]:
        """Each word as the vocabularies know it."""
        words = self.composed(list(words))
        folded = self.folds.take(code_points("".join(words))).tobytes().decode("utf-32-le")
        edges = accumulate(map(len, words), initial=0)
        return [folded[start:end] for start, end in pairwise(edges)]


def _cut_within(text: str, tokens: Offsets, own: Offsets) -> Offsets:
    """`l'` keeps its apostrophe. The space in Swedish `t ex` is no piece of that token."""
    elided = {(a, b) for a, b in tokens if clitics.ELIDED.fullmatch(text, a, b)}
    pieces = sorted([*cut_tokens([token for token in tokens if token not in elided], own), *elided])
    return [(a, b) for a, b in pieces if not text[a:b].isspace()] or tokens
