"""Which writing systems a text's letters belong to."""

import unicodedata
from collections import Counter
from collections.abc import Mapping

_LEAST_SHARE = 0.005  # a few quoted foreign words teach a model nothing of their script


def script_counts(characters: Mapping[str, int]) -> Counter[str]:
    """A letter's script is the first word of its Unicode name: LATIN, CYRILLIC, CJK."""
    counts = Counter[str]()
    for character, times in characters.items():
        if character.isalpha():
            plain = unicodedata.normalize("NFKC", character)[0]
            counts[unicodedata.name(plain, "UNNAMED").replace("-", " ").split()[0]] += times
    return counts


def main_scripts(characters: Mapping[str, int]) -> list[str]:
    counts = script_counts(characters)
    return [name for name, times in counts.most_common() if times >= _LEAST_SHARE * counts.total()]
