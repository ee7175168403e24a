"""Cuts texts into tokens and sentences with exact offsets, from stored tables alone.

Each character gets a class, and the compiled patterns of `rules` judge every place at once. A
SavedModel does the same in TensorFlow operations, from the same tables, so a change here needs its
twin in `graph_text`.

Clitics are particles written onto a word, such as Korean 에서 or Arabic و, which no name includes.
A tokenizer stores those of its corpus as hashes, and cuts a word wherever one fits.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from itertools import accumulate, compress, pairwise
from typing import NamedTuple

import numpy as np

from ner_app.text import characters, rules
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
    Composer,
    code_points,
)
from ner_app.text.spans import Offsets, Tokenised, cut_tokens

#: New models get this version of the rules, and a stored model keeps its own. Version 2 added to
#: version 1 lines and cells, composed accents, and the cutting of a corpus's tokens as text is cut.
#: Version 3 only has more cuts, so its tables are read as those of version 2 are.
VERSION = 3
_PATTERN_SETS = ("abbreviations", "joins", "cuts", "sentence_starts")
_PATTERN_SETS_OF_VERSION_2 = (*_PATTERN_SETS, "run_on_stops", "address_dots")
#: A full stop that lacks its space gets this class, which ends a sentence and joins no words.
STOP = ord("!")
IS_BLANK = characters.membership(BLANK)
#: This counts each class's line ends. A gap that holds two of them separates two sentences.
LINE_ENDS = np.zeros(CLASS_COUNT, np.int32)
LINE_ENDS[NEWLINE] = 1
LINE_ENDS[PARAGRAPH] = 2
# Judging this many places at once bounds the memory, and stays in the processor's cache.
_POSITIONS_PER_BLOCK = 1 << 14

#: These are the names of the tables of clitics.
CLITIC_SIDES = ("prefixes", "suffixes")
#: A clitic has at most this many characters.
LONGEST_CLITIC = 6
#: This prime is small enough that a step of a clitic's hash fits into 64 bits.
CLITIC_MODULUS = (1 << 41) - 21
#: This matches a clitic with an apostrophe, such as French l' or Turkish 'da.
ELIDED_CLITIC = re.compile(r"[^\W\d]+['’]|['’][^\W\d]+")


class Tokens(NamedTuple):
    """The tokens of several texts, end to end. Each array is `[tokens]`."""

    words: list[str]
    starts: np.ndarray  # Offsets count from the start of the token's own text.
    ends: np.ndarray
    text: np.ndarray  # This is the index of the text that each token is in.
    opens_sentence: np.ndarray

    def of_texts(self, indices: Sequence[int]) -> "Tokens":
        """Return the tokens of the texts at these ascending indices, as if cut without the rest."""
        is_every_text = indices[-1] == len(indices) - 1 and not (self.text > indices[-1]).any()
        if is_every_text:
            return self
        is_kept = np.isin(self.text, indices)
        return Tokens(
            list(compress(self.words, is_kept.tolist())),
            self.starts[is_kept],
            self.ends[is_kept],
            np.searchsorted(indices, self.text[is_kept]),
            self.opens_sentence[is_kept],
        )


class _Matcher:
    """Runs one set of patterns, as `rules.compile_patterns` gives it."""

    def __init__(self, bits: np.ndarray) -> None:
        self._places = np.array(rules.places_read(bits))[:, None]
        # The bits get a row for each place and class, so that one look-up serves all places.
        self._bits = bits.reshape(-1, bits.shape[-1])
        self._first_rows = self._places * CLASS_COUNT

    def match(self, padded: np.ndarray, positions: np.ndarray) -> np.ndarray:
        """Say whether any pattern matches at each position, in classes that `_padded` holds."""
        matches = np.empty(len(positions), bool)
        for start in range(0, len(positions), _POSITIONS_PER_BLOCK):
            block = slice(start, start + _POSITIONS_PER_BLOCK)
            windows = padded.take(positions[block] + self._places)  # [places, positions]
            bits = self._bits.take(windows + self._first_rows, axis=0)
            # Each bit stands for a pattern, and survives the AND only if every place allows it.
            matches[block] = np.bitwise_and.reduce(bits).any(axis=1)
        return matches


class Tokenizer:
    """Cuts and folds text. `build` makes a new one, and a model stores its `tables`."""

    def __init__(self, tables: Mapping[str, np.ndarray]) -> None:
        self.tables = dict(tables)
        if tables["run_lengths"].sum(dtype=np.float64) != CODE_POINTS:
            raise ValueError("the tokenizer's table does not cover Unicode")
        #: Each code point's class. The tables hold these in run-length encoding.
        self.classes = np.repeat(tables["run_classes"], tables["run_lengths"])
        #: Each code point's folded form. The tables hold only those that differ.
        self.folds = np.arange(CODE_POINTS, dtype="<i4")
        self.folds[tables["fold_from"]] = tables["fold_to"]
        self.has_clitics = any(side in tables for side in CLITIC_SIDES)

        self.version = 2 if "compositions" in tables else 1
        self.composer: Composer | None = None
        pattern_sets: Sequence[str] = _PATTERN_SETS
        if self.version > 1:
            self.composer = Composer(tables["compositions"], self.classes)
            pattern_sets = _PATTERN_SETS_OF_VERSION_2
        self._matchers = {name: _Matcher(tables[name]) for name in pattern_sets}

    @classmethod
    def build(
        cls,
        split_characters: str = "",
        by_character: bool = False,
        by_space: bool = False,
        version: int = VERSION,
    ) -> "Tokenizer":
        """Make a tokenizer from the rules, and from this Python's Unicode data.

        Args:
            split_characters: It also cuts words at each of these.
            by_character: It cuts at every character.
            by_space: It cuts only at spaces.
        """
        tables = _character_tables(split_characters, version)
        patterns = {
            "abbreviations": rules.abbreviations(),
            "joins": rules.joins(version),
            "cuts": rules.cuts(version, split_characters, by_character),
            "sentence_starts": rules.sentence_starts(),
        }
        if by_space:
            patterns["joins"] = [[rules.HERE, characters.ANY - BLANK]]
            patterns["cuts"] = [[rules.HERE, BLANK]]
        if version > 1:
            tables["compositions"] = characters.composition_table()
            patterns["run_on_stops"] = rules.run_on_stops()
            patterns["address_dots"] = rules.address_dots()
        for name, pattern_set in patterns.items():
            tables[name] = rules.compile_patterns(pattern_set)
        return cls(tables)

    def with_clitics(self, clitics_by_side: Mapping[str, Iterable[str]]) -> "Tokenizer":
        """Return a tokenizer that also cuts these `prefixes` and `suffixes` off words."""
        new_tables = {}
        for side, clitics in clitics_by_side.items():
            if clitics:
                hashes = _clitic_hashes(side, self.fold(clitics))
                new_tables[side] = np.union1d(hashes, self.tables.get(side, hashes))
        return Tokenizer(self.tables | new_tables) if new_tables else self

    def split(self, texts: Sequence[str]) -> Tokens:
        """Cut several texts at once, which is far quicker than one at a time."""
        # A form feed is a paragraph mark, and no pattern sees past one.
        joined = "\f".join(["", *texts, ""])
        codes, original_offsets = self._compose(joined)
        padded, classes = self._classify(codes)
        starts, ends = self._token_edges(codes, padded, classes)
        opens_sentence = self._sentence_starts(classes, starts, ends)
        if original_offsets is not None:
            starts = original_offsets[starts]
            ends = original_offsets[ends]

        words = [
            joined[start:end] for start, end in zip(starts.tolist(), ends.tolist(), strict=True)
        ]
        lengths_with_separator = (len(text) + 1 for text in texts)
        text_starts = np.fromiter(accumulate(lengths_with_separator, initial=1), np.int64)
        # A binary search finds each token's text, so that its offsets can be made relative to it.
        text_indices = text_starts.searchsorted(starts, "right") - 1
        text_offsets = text_starts[text_indices]
        return Tokens(
            words, starts - text_offsets, ends - text_offsets, text_indices, opens_sentence
        )

    def tokens(self, text: str) -> list[tuple[int, int]]:
        """Return each token's start and end."""
        return _offsets(self.split([text]))

    def sentences(self, text: str) -> list[list[tuple[int, int]]]:
        """Return the start and end of each token of each sentence."""
        tokens = self.split([text])
        offsets = _offsets(tokens)
        edges = [*tokens.opens_sentence.nonzero()[0].tolist(), len(offsets)]
        return [offsets[first:end] for first, end in pairwise(edges)]

    def refined(self, sentences: Sequence[Tokenised]) -> list[Offsets]:
        """Return each sentence's given tokens, cut further wherever its raw text would be."""
        if self.version == 1:
            return [sentence.tokens for sentence in sentences]
        tokens = self.split([sentence.text for sentence in sentences])
        offsets = _offsets(tokens)
        edges = tokens.text.searchsorted(range(len(sentences) + 1)).tolist()
        return [
            _cut_further(sentence, offsets[first:end])
            for sentence, (first, end) in zip(sentences, pairwise(edges), strict=True)
        ]

    def sentences_of(self, text: str, tokens: Offsets | None) -> Sequence[Offsets]:
        """Return what a tagger reads of a raw text, or of one sentence that came with `tokens`."""
        if tokens is None:
            return self.sentences(text)
        return self.refined([Tokenised(text, tokens)])

    def classify(self, text: str) -> np.ndarray:
        """Return each character's class as the patterns see it, `[characters]`."""
        _, classes = self._classify(code_points(text))
        return classes

    def composed(self, words: Sequence[str]) -> Sequence[str]:
        """Return the words with each letter and its accents as one character."""
        codes, original_offsets = self._compose(" ".join(words))
        if original_offsets is None:
            return words
        text = codes.tobytes().decode("utf-32-le", "surrogatepass")
        original_starts = accumulate((len(word) + 1 for word in words), initial=0)
        starts = original_offsets.searchsorted(list(original_starts)).tolist()
        return [text[start : next_start - 1] for start, next_start in pairwise(starts)]

    def fold(self, words: Iterable[str]) -> list[str]:
        """Return each word as the vocabularies know it: composed, in lower case, and plain."""
        words = self.composed(list(words))
        folded = self.folds.take(code_points("".join(words))).tobytes().decode("utf-32-le")
        edges = accumulate(map(len, words), initial=0)
        return [folded[start:end] for start, end in pairwise(edges)]

    def _compose(self, text: str) -> tuple[np.ndarray, np.ndarray | None]:
        """Return the composed code points and, if any changed, where each was in the text."""
        codes = code_points(text)
        if self.composer is None or text.isascii():
            return codes, None
        return self.composer(codes)

    def _classify(self, codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the classes, padded and not. A full stop's class depends on its context."""
        padded, classes = _padded(len(codes))
        self.classes.take(codes, out=classes)
        dots = (classes == ord(".")).nonzero()[0]
        ends_abbreviation = self._matchers["abbreviations"].match(padded, dots)

        # In `padded`, each offset is greater by `REACH`, so this reads the class after each dot.
        precedes_blank = IS_BLANK.take(padded.take(dots + rules.REACH + 1))
        inner_dots = dots[~ends_abbreviation & ~precedes_blank]
        if self.version > 1 and len(inner_dots):
            run_on = inner_dots[self._matchers["run_on_stops"].match(padded, inner_dots)]
            is_in_address = self._matchers["address_dots"].match(padded, run_on)
            classes[run_on[~is_in_address]] = STOP
        classes[dots[ends_abbreviation]] = ABBREVIATION_DOT
        return padded, classes

    def _token_edges(
        self, codes: np.ndarray, padded: np.ndarray, classes: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the `[tokens]` starts and ends, in a text that begins and ends with a blank."""
        is_visible = ~IS_BLANK.take(classes)
        # This says whether each character is in the same token as the one before it.
        is_joined = np.zeros(len(codes), bool)
        is_joined[1:] = is_visible[1:] & is_visible[:-1]
        undecided = is_joined.nonzero()[0]
        is_joined[undecided] = self._matchers["joins"].match(padded, undecided)
        is_joined[undecided[self._matchers["cuts"].match(padded, undecided)]] = False

        if self.has_clitics:
            starts, ends = _edges(is_visible, is_joined)
            is_joined[self._clitic_cuts(codes, starts, ends)] = False
        return _edges(is_visible, is_joined)

    def _clitic_cuts(self, codes: np.ndarray, starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
        """Return the places between a clitic and the rest of its word, in any order.

        A rolling hash grows by a character at a time, from each word's edge inwards.
        """
        folded = self.folds.take(codes)
        cuts = []
        for side in CLITIC_SIDES:
            if side not in self.tables:
                continue
            hashes = np.zeros(len(starts), np.int64)
            for length in range(1, LONGEST_CLITIC + 1):
                if side == "prefixes":
                    cut_offsets = starts + length
                    letters = folded.take(cut_offsets - 1, mode="clip")
                else:
                    cut_offsets = ends - length
                    letters = folded.take(cut_offsets, mode="clip")
                hashes = (hashes * CODE_POINTS + letters) % CLITIC_MODULUS
                leaves_a_stem = ends - starts > length
                cuts.append(cut_offsets[leaves_a_stem & np.isin(hashes, self.tables[side])])
        return np.concatenate(cuts)

    def _sentence_starts(
        self, classes: np.ndarray, starts: np.ndarray, ends: np.ndarray
    ) -> np.ndarray:
        """Say whether each token opens a sentence, by matching patterns in the text's outline.

        The outline has three classes for each token: those of the gap before it, of its first
        character, and of its last. The patterns are tried at each first character.
        """
        padded, outline = _padded(3 * len(starts))
        outline[0::3] = self._gap_classes(classes, starts, ends)
        outline[1::3] = classes[starts]
        outline[2::3] = classes[ends - 1]
        return self._matchers["sentence_starts"].match(padded, np.arange(1, len(outline), 3))

    def _gap_classes(self, classes: np.ndarray, starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
        """Return one class for the whole gap before each token, as `[tokens]`."""
        previous_ends = np.concatenate([[0], ends])[:-1]
        # The line ends in a gap are the difference between two cumulative sums.
        line_ends_so_far = LINE_ENDS.take(classes).cumsum(dtype=np.int32)
        line_ends_before_gap = np.where(previous_ends > 0, line_ends_so_far[previous_ends - 1], 0)
        breaks = line_ends_so_far[starts] - line_ends_before_gap

        gaps = np.where(starts > previous_ends, SPACE, NO_GAP)
        if self.version > 1:
            has_wide_gap = starts - previous_ends >= rules.CELL_GAP
            tokens_after_tabs = starts.searchsorted((classes == TAB).nonzero()[0])
            has_wide_gap[tokens_after_tabs[tokens_after_tabs < len(starts)]] = True
            gaps[breaks == 1] = NEWLINE
            follows_item = rules.follows_item(starts, ends, breaks, has_wide_gap, classes[starts])
            gaps[follows_item] = PARAGRAPH
        gaps[breaks > 1] = PARAGRAPH
        return gaps


def _character_tables(split_characters: str, version: int) -> dict[str, np.ndarray]:
    """Return every code point's class and folded form, in the compact form that models store."""
    classes = characters.class_table().copy()
    for character in split_characters:
        # The patterns cut at ASCII characters. Others share a class, so they need a new one.
        if not character.isascii():
            classes[ord(character)] = characters.SYMBOL
    classes[TAB] = TAB if version > 1 else SPACE
    # This is run-length encoding. No class is -1, so a run always starts at code point 0.
    run_starts = np.flatnonzero(np.diff(classes, prepend=-1))

    folds = characters.fold_table()
    changed = np.flatnonzero(folds != np.arange(CODE_POINTS)).astype(np.int32)
    return {
        "run_classes": classes[run_starts],
        "run_lengths": np.diff(run_starts, append=CODE_POINTS).astype(np.int32),
        "fold_from": changed,
        "fold_to": folds[changed],
    }


def _padded(length: int) -> tuple[np.ndarray, np.ndarray]:
    """Return an array for classes with spaces on both sides, and a view of its middle."""
    padded = np.full(length + 2 * rules.REACH, SPACE, np.uint8)
    return padded, padded[rules.REACH : -rules.REACH]


def _edges(is_visible: np.ndarray, is_joined: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the tokens' starts and ends, from two `[characters]` flags."""
    starts = (is_visible & ~is_joined).nonzero()[0]
    ends = (is_visible[:-1] & ~is_joined[1:]).nonzero()[0] + 1
    return starts, ends


def _offsets(tokens: Tokens) -> list[tuple[int, int]]:
    return list(zip(tokens.starts.tolist(), tokens.ends.tolist(), strict=True))


def _clitic_hashes(side: str, clitics: Iterable[str]) -> np.ndarray:
    """Return the folded clitics' polynomial hashes, each read from the word's edge inwards."""
    hashes = set()
    for clitic in clitics:
        inwards = clitic if side == "prefixes" else clitic[::-1]
        total = 0
        for character in inwards:
            total = (total * CODE_POINTS + ord(character)) % CLITIC_MODULUS
        hashes.add(total)
    return np.array(sorted(hashes), np.int64)


def _cut_further(sentence: Tokenised, raw_tokens: list[tuple[int, int]]) -> Offsets:
    """Cut a sentence's given tokens at the edges of the tokens of its raw text."""
    text, tokens = sentence
    if raw_tokens == list(tokens):
        return tokens
    # French l' keeps its apostrophe.
    elided = {(start, end) for start, end in tokens if ELIDED_CLITIC.fullmatch(text, start, end)}
    others = [token for token in tokens if token not in elided]
    pieces = sorted([*cut_tokens(others, raw_tokens), *elided])
    # The space in a token such as Swedish "t ex" is no piece of it.
    visible_pieces = [(start, end) for start, end in pieces if not text[start:end].isspace()]
    return visible_pieces or tokens
