"""Fits the tokenizer's patterns to a corpus, by transformation-based (error-driven) learning.

The result is still tables of patterns, so it is stored, run and exported as any tokenizer is.
"""

import heapq
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import product

import numpy as np

from ner_app.text import rules
from ner_app.text.characters import ANY, BLANK, DIGIT, LETTER, SPACE, WORD, Classes, membership, of
from ner_app.text.rules import HERE, REACH, Pattern
from ner_app.text.spans import Tokenised
from ner_app.text.tokenizer import IS_BLANK, VERSION, Tokenizer

_MOST_PATTERNS = 128  # in a table: each 64 cost one more machine word at every character
_MOST_CHUNKS = 50_000  # the commonest are enough, and bound the time
_LONGEST_SIDE = 5  # of a learned pattern, in characters
_LEAST_GAIN = 3  # any fewer cases may be slips of the annotators
_HARM = 2  # a place that a change spoils outweighs one that it mends
_CHUNK = re.compile(r"\S+")
_NO_SPACE_BEFORE = re.compile(r"(?i)n['’]t$|['’][a-z]{1,2}$|[,.;:!?)]+$")
_NO_SPACE_AFTER = re.compile(r"\w+['’]$|\($")


def learn_tokenizer(
    sentences: Iterable[Tokenised], split_characters: str = "", version: int = VERSION
) -> Tokenizer:
    """One that cuts text as these sentences are cut. It always cuts at `split_characters`."""
    base = Tokenizer.build(split_characters, version=version)
    places = _Places(sentences, base)
    joins, cuts = rules.joins(version), rules.cuts(version)
    asked = [pattern for pattern in rules.cuts(version, split_characters) if pattern not in cuts]
    # A cut overrules a join, so an exception to either is learned by first narrowing it.
    cuts = places.narrowed(cuts, places.glued, places.matching(joins))
    joins = places.narrowed(joins, ~places.glued, ~places.matching(cuts))
    is_open = ~places.matching(joins) & ~places.matching(cuts)
    joins += places.learned(places.glued, is_open, _MOST_PATTERNS - len(joins))
    is_joined = places.matching(joins) & ~places.matching(cuts)
    cuts += places.learned(~places.glued, is_joined, _MOST_PATTERNS - len(cuts) - len(asked))
    tables = {"joins": rules.compile_patterns(joins), "cuts": rules.compile_patterns(cuts + asked)}
    return Tokenizer(base.tables | tables)


def _at_hyphen(before: str, word: str) -> bool:
    return "-" in (before, word)


def as_likely_written(
    words: Sequence[str], is_attached: Callable[[str, str], bool] = _at_hyphen
) -> Tokenised:
    """For tokens that came without their text: `do n't .` was probably `don't.`."""
    text, tokens = "", []
    for before, word in zip(["(", *words], words, strict=False):
        is_close = _NO_SPACE_AFTER.match(before) or _NO_SPACE_BEFORE.match(word)
        text += "" if is_close or is_attached(before, word) else " "
        tokens.append((len(text), len(text) + len(word)))
        text += word
    return Tokenised(text, tokens)


class _Places:
    """Each place between two characters of the corpus's distinct chunks, which spaces part."""

    def __init__(self, sentences: Iterable[Tokenised], base: Tokenizer) -> None:
        counts = Counter[tuple[str, tuple[bool, ...]]]()
        for text, tokens in sentences:
            starts = {start for start, _ in tokens}
            for chunk in _CHUNK.finditer(text):
                counts[chunk[0], tuple(at not in starts for at in range(*chunk.span()))] += 1
        chunks = counts.most_common(_MOST_CHUNKS)
        glued = np.array([flag for (_, flags), _ in chunks for flag in (*flags, False)], bool)
        times = np.repeat([n for _, n in chunks], [len(text) + 1 for (text, _), _ in chunks])
        classes = base.classify("".join(f"{text} " for (text, _), _ in chunks))
        solid = ~IS_BLANK[classes]
        at = np.flatnonzero(solid[1:] & solid[:-1]) + 1
        self._classes, self._at = np.pad(classes, REACH, constant_values=SPACE), at + REACH
        self.glued, self._times = glued[at], times[at]
        self._passed: dict[tuple, np.ndarray] = {(): np.arange(len(at), dtype=np.int32)}

    def matching(self, patterns: Sequence[Pattern]) -> np.ndarray:
        found = np.zeros(len(self._at), bool)
        for pattern in patterns:
            found[self._matches(pattern)] = True
        return found

    def _matches(self, pattern: Pattern) -> np.ndarray:
        sets = enumerate((own for own in pattern if own is not HERE), -pattern.index(HERE))
        return self._passing(tuple(sorted(sets, key=lambda test: (len(test[1]), abs(test[0])))))

    def _passing(self, tests: tuple[tuple[int, Classes], ...]) -> np.ndarray:
        """The places with these classes at these offsets. Patterns share their first tests."""
        if tests not in self._passed:
            among, (offset, allowed) = self._passing(tests[:-1]), tests[-1]
            self._passed[tests] = among[
                membership(allowed)[self._classes[self._at[among] + offset]]
            ]
        return self._passed[tests]

    def _gain(self, pattern: Pattern, is_mended: np.ndarray, matters: np.ndarray) -> int:
        places = self._matches(pattern)
        places = places[matters[places]]
        return int(self._times[places] @ np.where(is_mended[places], 1, -_HARM))

    def narrowed(
        self, patterns: Sequence[Pattern], is_wrong: np.ndarray, matters: np.ndarray
    ) -> list[Pattern]:
        """Without the patterns, and the punctuation marks in them, that mostly do harm."""

        def harms(pattern: Pattern) -> bool:
            return self._gain(pattern, is_wrong, matters) >= _LEAST_GAIN

        def narrow(pattern: Pattern, side: int) -> Pattern:
            own = pattern[side] if 0 <= side < len(pattern) else None
            if own is None or own & (WORD | BLANK):
                return pattern
            before, after = pattern[:side], pattern[side + 1 :]
            kept = frozenset(mark for mark in own if not harms([*before, of("", mark), *after]))
            return [*before, kept, *after]

        narrow_ones = (narrow(narrow(p, p.index(HERE) - 1), p.index(HERE) + 1) for p in patterns)
        return [p for p in narrow_ones if frozenset() not in p and not harms(p)]

    def learned(self, is_wanted: np.ndarray, is_open: np.ndarray, most: int) -> list[Pattern]:
        """Greedily, the patterns that match most of the wanted places among the open ones."""
        hopes = Counter[tuple[Classes | None, ...]]()
        for place in np.flatnonzero(is_wanted & is_open):
            hopes.update(dict.fromkeys(self._candidates(self._at[place]), int(self._times[place])))
        # A gain is never above the hope, so only the leader need be counted again (lazy greedy).
        queue = [(-hope, len(p), n, p) for n, (p, hope) in enumerate(hopes.items())]
        queue = sorted(entry for entry in queue if -entry[0] >= _LEAST_GAIN)
        chosen, is_open = list[Pattern](), is_open.copy()
        while queue and len(chosen) < most:
            hope, size, number, pattern = heapq.heappop(queue)
            gain = self._gain(pattern, is_wanted, is_open)
            if gain >= -hope:
                chosen.append(pattern)
                is_open[self._matches(pattern)] = False
            elif gain >= _LEAST_GAIN:
                heapq.heappush(queue, (-gain, size, number, pattern))
        return chosen

    def _candidates(self, at: int) -> Iterator[tuple[Classes | None, ...]]:
        before = _contexts(self._classes[at - _LONGEST_SIDE : at][::-1].tolist())
        after = _contexts(self._classes[at : at + _LONGEST_SIDE].tolist())
        return ((*left[::-1], HERE, *right) for left, right in product(before, after))


def _contexts(classes: Sequence[int]) -> list[tuple[Classes, ...]]:
    """Ways to describe the characters on one side of a place, the nearest first."""
    kinds = [next((kind for kind in (LETTER, DIGIT) if c in kind), of("", c)) for c in classes]
    spelt = [
        of(chr(c).lower() + chr(c).upper()) if c < 128 and c in LETTER else kind
        for c, kind in zip(classes, kinds, strict=True)
    ]
    length = next((n for n, c in enumerate(classes) if c in BLANK), len(classes))
    found = [tuple(own[:n]) for n in range(1, length + 1) for own in (kinds, spelt)]
    found += [(*spelt[:n], ANY - WORD) for n in range(1, len(classes)) if n <= length]
    return [
        own
        for own in dict.fromkeys(found)
        if all(c in allowed for c, allowed in zip(classes, own, strict=False))
    ]
