"""Which writing systems a text's letters belong to."""

import unicodedata
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import cache

UNSPACED_SCRIPTS = {"CJK", "HIRAGANA", "KATAKANA", "THAI", "LAO", "KHMER", "MYANMAR"}
_SAMPLED_CHARACTERS = 1000  # of a longer text, enough to tell its script
_LEAST_SHARE = 0.005  # a few quoted foreign words teach a model nothing of their script


def script_counts(characters: Mapping[str, int]) -> Counter[str]:
    counts = Counter[str]()
    for character, times in characters.items():
        if character.isalpha():
            counts[_script(character)] += times
    return counts


@cache
def _script(letter: str) -> str:
    """The first word of its Unicode name: LATIN, CYRILLIC, CJK."""
    plain = unicodedata.normalize("NFKC", letter)[0]
    return unicodedata.name(plain, "UNNAMED").replace("-", " ").split()[0]


def script_name(script: str) -> str:
    return "Han" if script == "CJK" else script.title()


def unseen_script(text: str, known: Sequence[str]) -> str | None:
    """The main script of a text whose letters are mostly in none of those known."""
    if not known or (text.isascii() and "LATIN" in known):
        return None
    counts = script_counts(Counter(text[:: len(text) // _SAMPLED_CHARACTERS | 1]))
    unseen = Counter({script: n for script, n in counts.items() if script not in known})
    return unseen.most_common(1)[0][0] if 2 * unseen.total() > counts.total() else None


def main_scripts(characters: Mapping[str, int]) -> list[str]:
    counts = script_counts(characters)
    return [name for name, times in counts.most_common() if times >= _LEAST_SHARE * counts.total()]


def has_right_to_left(text: str) -> bool:
    return not text.isascii() and any(unicodedata.bidirectional(c) in ("R", "AL") for c in text)


def has_unspaced(text: str) -> bool:
    return not text.isascii() and any(c.isalpha() and _script(c) in UNSPACED_SCRIPTS for c in text)
