"""Tells English from the other languages in Latin script, even in one short sentence.

This is a linear classifier over kinds of words. Each word adds a weight, which is negative if it
speaks for English. Names are left out, since they say nothing about the sentence around them.
Unlike `languages.LanguageCheck`, it need not name the other language, so any word may be evidence.
"""

import re
from collections.abc import Iterable
from functools import lru_cache
from string import punctuation

from ner_app.text.languages import ALSO_ENGLISH, LanguageCheck, listed_languages, plain_words

#: The weights are those of a logistic regression on dev sets, rounded. An accent's is lowered, so
#: that one "café" or an opening "Zoë" decides nothing.
WEIGHTS = {
    "English function word": -3.0,  # the
    "English word": -1.75,  # parcel
    "shared or very short word": -0.5,  # in
    "English spelling": 0.75,  # metformin
    "foreign spelling": 1.25,  # dotarla
    "doubtful function word": 1.75,  # die
    "foreign function word": 3.0,  # und
    "accent": 3.5,  # spät
}
#: A sentence is foreign if its weights add up to this, which takes two words at the very least.
FOREIGN_FROM = 5.0

_FOREIGN_SIGNS = frozenset(["doubtful function word", "foreign function word", "accent"])
_CACHED_WORDS = 1 << 16
_NO_WORD = re.compile(
    r"""
    (?<!\S) [^\s@]+ @ \S+                           # an e-mail address
    | [#@] \ ? \w+                                  # a hashtag or a handle, perhaps tokenised
    | (?<!\w) (?=\w*(?:[_\d]|[./\\=]\w)) [\w./\\=]+  # max_len, utf8 or notes.txt
    """,
    re.ASCII | re.VERBOSE,
)
# A letter three times over, as in "sooo", is a habit of chat in any language.
_DRAWN_OUT = re.compile(r"(.)\1\1")


class EnglishCheck:
    """Judges whether texts are English, given some thousands of the commonest English words."""

    def __init__(self, vocabulary: Iterable[str]) -> None:
        languages = listed_languages()
        self._function_words = languages["en"].words
        self._foreign_function_words = frozenset[str]().union(
            *(language.words for code, language in languages.items() if code != "en")
        )
        self._english_only_function_words = frozenset(
            word for word in self._function_words - self._foreign_function_words if len(word) > 1
        )
        # A vocabulary has some foreign words, from names such as "Tour de France".
        self._words = frozenset(vocabulary) - (self._foreign_function_words - self._function_words)
        # Searching one string for each new trigram starts sooner than making a set of them all.
        spellings = f" {' '.join(self._words)} "
        self._is_english_trigram = lru_cache(_CACHED_WORDS)(spellings.__contains__)
        self._language_check = LanguageCheck(["en"])
        self._cached_kind = lru_cache(_CACHED_WORDS)(self.kind_of)

    def __call__(self, text: str) -> bool | None:
        """Return True for English, False for another language, and None if there is doubt."""
        if self._is_plainly_english(text):
            return True

        kinds = self.kinds_in(text)
        evidence = _evidence(kinds)
        if evidence >= FOREIGN_FROM or self._has_foreign_grammar(text, kinds):
            return False
        is_clear = evidence <= WEIGHTS["English function word"]
        is_uncontested = _has_english(kinds) and _FOREIGN_SIGNS.isdisjoint(kinds)
        return True if is_clear or is_uncontested else None

    def _is_plainly_english(self, text: str) -> bool:
        """Settle nearly all English sentences by two quick tests, which spare them the weights."""
        chunks = text.lower().split()
        english_count = sum(map(self._words.__contains__, chunks))
        if english_count >= 5 and 3 * english_count > 2 * len(chunks):
            return True
        # A sentence that is full of names and numbers is judged by its other words.
        words = {chunk.rstrip(punctuation) for chunk in text.split() if chunk[0].islower()}
        unknown_words = words - self._words
        return (
            len(words) > 2 * len(unknown_words)
            and not words.isdisjoint(self._english_only_function_words)
            and unknown_words.isdisjoint(self._foreign_function_words)
        )

    def is_foreign_together(self, sentences: Iterable[str]) -> bool:
        """Say whether doubtful sentences add up to another language.

        Any long list has unknown words, so spelling is not enough without function words.
        """
        text = " ".join(sentences)
        return self._has_foreign_grammar(text, self.kinds_in(text))

    def _has_foreign_grammar(self, text: str, kinds: list[str]) -> bool:
        # Where no word is English, a foreign function word needs only a little support.
        is_supported = len(kinds) >= 3 and _evidence(kinds) > WEIGHTS["foreign function word"]
        if "foreign function word" in kinds and is_supported and not _has_english(kinds):
            return True
        # French shares so many words with English that they can outweigh its function words.
        return bool(self._language_check.other_languages(text))

    def kinds_in(self, text: str) -> list[str]:
        """Return the kind of each distinct word that is evidence."""
        text = _NO_WORD.sub(" ", text)
        words = dict.fromkeys(plain_words(text))
        kinds = [self._cached_kind(word) for word in words]
        # The first word's capital proves nothing, but before another one it is a name: Mark Rutte.
        opens_with_name = all(word.istitle() for word in text.split(maxsplit=2)[:2])
        if kinds and opens_with_name and "function" not in kinds[0]:
            del kinds[0]
        if text.isupper():
            # Among capitals a name looks like any other word, so spelling is no evidence.
            return [kind for kind in kinds if not kind.endswith("spelling")]

        # A function word between capitals was left out as part of a name, such as "Maria das
        # Dores". Among unknown words it is more likely to stand before a German noun.
        unknown_count = sum(kind.endswith("spelling") or kind == "accent" for kind in kinds)
        if unknown_count >= 2 and not _has_english(kinds):
            left_out = self._foreign_function_words.intersection(text.split()) - words.keys()
            kinds += map(self._cached_kind, sorted(left_out))
        return kinds

    def kind_of(self, word: str) -> str:
        """Return the key in `WEIGHTS` of a word in lower case."""
        is_foreign_function_word = word in self._foreign_function_words
        if word in self._function_words:
            is_shared = is_foreign_function_word or len(word) == 1
            return "shared or very short word" if is_shared else "English function word"
        if is_foreign_function_word:
            is_doubtful = word in ALSO_ENGLISH or (len(word) == 1 and word.isascii())
            return "doubtful function word" if is_doubtful else "foreign function word"
        if len(word) <= 2 or _DRAWN_OUT.search(word):
            return "shared or very short word"
        if word in self._words:
            return "English word" if len(word) > 3 else "shared or very short word"
        if not word.isascii():
            return "accent"
        return "English spelling" if self._is_spelt_as_english(word) else "foreign spelling"

    def _is_spelt_as_english(self, word: str) -> bool:
        """Say whether each of a word's character trigrams occurs in some English word."""
        padded = f" {word} "
        trigrams = (padded[start : start + 3] for start in range(len(word)))
        return all(map(self._is_english_trigram, trigrams))


def _evidence(kinds: list[str]) -> float:
    return sum(WEIGHTS[kind] for kind in kinds)


def _has_english(kinds: list[str]) -> bool:
    return "English word" in kinds or "English function word" in kinds
