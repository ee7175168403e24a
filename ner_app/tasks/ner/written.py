"""A tagged sentence as it was written, and the tokenizer that such text needs."""

import re
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

from ner_app.settings import Settings
from ner_app.tasks.ner.examples import TaggedText
from ner_app.text import clitics
from ner_app.text.characters import UNSPACED, class_table
from ner_app.text.rule_learning import as_likely_written
from ner_app.text.scripts import script_counts
from ner_app.text.spans import Offsets, Span
from ner_app.text.tokenizer import Tokenizer

_KOREAN = (
    "은 는 이 가 을 를 의 에 에서 에게 께서 한테 와 과 도 만 로 으로 부터 까지 보다 처럼 "
    "이다 였다 이었다 라는 이라는 에는 에도 에서는 에서도 에게는 로는 으로는 와는 과는 "
    "와의 과의 에서의 로부터 으로부터 씨"
)
_ARABIC_AND_HEBREW = "و ف ب ل ك وب ول فل ו ב ל מ ש ה כ וב ול ומ וה שב של מה"
_KNOWN = {"prefixes": _ARABIC_AND_HEBREW.split(), "suffixes": _KOREAN.split()}
_CLITIC = re.compile(r"(?:[^\W\d_]|['’-])+")
# Times seen at an entity's edge. Between small letters, a few are likelier the annotators' slips.
_FEWEST, _FEWEST_BETWEEN_LETTERS = 2, 20
_CHARACTER_SHARE = 0.002
_AT_ONCE = 2000


def as_written(example: TaggedText) -> TaggedText:
    """As raw text: the source's own where that holds the tokens, and otherwise a good guess."""
    if example.tokens is None:
        return example
    words = [example.text[start:end] for start, end in example.tokens]
    text, places = _aligned(example.written, words) or _guessed(example, words)
    starts = {old[0]: new[0] for old, new in zip(example.tokens, places, strict=True)}
    ends = {old[1]: new[1] for old, new in zip(example.tokens, places, strict=True)}
    whole = [s for s in example.spans if s.start in starts and s.end in ends]
    if len(whole) < len(example.spans):
        return replace(example, tokens=None)
    spans = [Span(starts[start], ends[end], label) for start, end, label in whole]
    return replace(example, text=text, tokens=None, spans=spans)


def _aligned(text: str | None, words: Sequence[str]) -> tuple[str, Offsets] | None:
    if not text:
        return None
    places, end = [], 0
    for word in words:
        start = text.find(word, end)
        if start < 0 or text[end:start].strip():
            return None
        places.append((start, end := start + len(word)))
    return text, places


def _guessed(example: TaggedText, words: Sequence[str]) -> tuple[str, Offsets]:
    assert example.tokens is not None
    is_spelt_out = len(words) > 1 and all(len(word) == 1 for word in words)
    if is_spelt_out and len(example.text) < 2 * len(words) - 1:
        if any(class_table()[ord(word)] == UNSPACED for word in words):
            return "".join(words), [(at, at + 1) for at in range(len(words))]
        return example.text, example.tokens
    return as_likely_written(words, _is_attached)


def _is_attached(before: str, word: str) -> bool:
    """A lone `-` is not: it is a dash, or else the tokenizer is fitted to cut at hyphens."""
    kinds = {class_table()[ord(letter)] for letter in before[-1:] + word[:1]}
    return UNSPACED in kinds or before in _KNOWN["prefixes"] or word in _KNOWN["suffixes"]


def fit_tokenizer(examples: Sequence[TaggedText], settings: Settings) -> Tokenizer:
    """One that follows a tokenised corpus in the habits that vary most, and reaches its names."""
    words = [e.text[start:end] for e in examples for start, end in e.tokens or ()]
    by_character = sum(len(word) > 1 for word in words) < _CHARACTER_SHARE * len(words)
    hyphenated = sum("-" in word[1:-1] and word.replace("-", "").isalpha() for word in words)
    split = settings.split_characters + "-" * (words.count("-") > max(20, 3 * hyphenated))
    plain = Tokenizer.build(split, by_character, version=settings.tokenizer_version)
    return with_clitics(plain, examples)


def with_clitics(tokenizer: Tokenizer, examples: Sequence[TaggedText]) -> Tokenizer:
    """It also cuts off what the data leaves outside its entities, and the like in that language."""
    if tokenizer.version == 1:
        return tokenizer
    counts = Counter(_outside_edges(tokenizer, examples))
    found: dict[str, set[str]] = {side: set() for side in clitics.SIDES}
    for (side, clitic), times in counts.items():
        is_cased = clitic.lower() != clitic.upper() and not clitics.ELIDED.fullmatch(clitic)
        if times >= (_FEWEST_BETWEEN_LETTERS if is_cased else _FEWEST):
            found[side].add(clitic)
    for side, known in _KNOWN.items():
        scripts = script_counts(Counter("".join(found[side].intersection(known))))
        found[side].update(c for c in known if scripts & script_counts(Counter(c)))
    return tokenizer.with_clitics(found)


def _outside_edges(
    tokenizer: Tokenizer, examples: Sequence[TaggedText]
) -> Iterator[tuple[str, str]]:
    """Where an entity starts or ends inside a token: the rest of that token, and its side."""
    marked = [example for example in examples if example.spans]
    for first in range(0, len(marked), _AT_ONCE):
        some = list(map(as_written, marked[first : first + _AT_ONCE]))
        tokens = tokenizer.split([example.text for example in some])
        bounds = tokens.text.searchsorted(range(len(some) + 1))
        for example, low, high in zip(some, bounds, bounds[1:], strict=False):
            starts, ends = tokens.starts[low:high].tolist(), tokens.ends[low:high].tolist()
            for start, end, _ in example.spans if starts else ():
                before = example.text[starts[max(bisect_right(starts, start) - 1, 0)] : start]
                after = example.text[end : ends[min(bisect_left(ends, end), len(ends) - 1)]]
                for side, rest in zip(clitics.SIDES, (before, after), strict=True):
                    if len(rest) <= clitics.LONGEST and _CLITIC.fullmatch(rest):
                        yield side, tokenizer.fold([rest])[0]
