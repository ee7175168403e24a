"""Which language a text is in, from its function words. It tells few apart, and cheaply."""

import re
import tomllib
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import cache
from importlib.resources import files

from ner_app.text.scripts import script_counts

_WORD = re.compile(r"[\u3400-\u9fff]|[^\W\d_\u3400-\u9fff]+")
_SAMPLED_CHARACTERS, _SAMPLES = 400, 5
_LEAST_WORDS = 2  # distinct ones, to name a text's language
_LEAST_SHARE = 0.12  # of a corpus's words; a language's own function words give about 0.35
_MINOR_SHARE = 0.01  # of words that only another language has, to count that one too
_MOST_LANGUAGES = 2  # a model of more is multilingual, and is trusted with others
# What is no sign of a language: the particles of "Oscar de la Renta", the letters of "e.g.",
# initials, and the letters of French "c'" and "l'" without their apostrophe.
_NO_SIGN = re.compile(
    r"\b[A-Z]\w*(?: (?:d[aeiou]s?|de[lnr]|l[ae]|[ae]l|v[ao]n|y))+(?= [A-Z])|\b\w\.(?:\w\b\.?)+"
    r"|\b[A-Z]\.|\b[cjln]\b(?! ?['’])"
)


@cache
def _profiles() -> dict[str, tuple[str, frozenset[str]]]:
    table = tomllib.loads((files(__package__) / "languages.toml").read_text("utf-8"))
    return {code: (name, frozenset(words.split())) for code, (name, words) in table.items()}


def language_name(code: str) -> str:
    return _profiles()[code][0]


@cache
def _own_and_foreign(known: tuple[str, ...]) -> tuple[frozenset[str], frozenset[str]]:
    own = frozenset().union(*(words for c, (_, words) in _profiles().items() if c in known))
    return own, frozenset().union(*(words for _, words in _profiles().values())) - own


def main_languages(counts: Mapping[str, int]) -> list[str]:
    """Of a corpus, from its folded words' counts. None, if they are many or not among ours."""
    total = sum(times for word, times in counts.items() if word.isalpha())
    found, counted = list[str](), frozenset[str]()
    while total and len(found) <= _MOST_LANGUAGES:
        hits = {
            c: sum(counts.get(w, 0) for w in words - counted)
            for c, (_, words) in _profiles().items()
        }
        best = max(hits, key=hits.__getitem__)
        if hits[best] < total * (_MINOR_SHARE if found else _LEAST_SHARE):
            return found
        found.append(best)
        counted |= _profiles()[best][1]
    return []


def other_language(text: str, known: Sequence[str] = ()) -> str | None:
    """The language of most of a text, if that is clearly none of those known."""
    own, foreign = _own_and_foreign(tuple(known))
    if len(text) > _SAMPLES * _SAMPLED_CHARACTERS:
        starts = range(0, len(text), len(text) // _SAMPLES + 1)
        text = " ".join(text[start : start + _SAMPLED_CHARACTERS] for start in starts)
    chunks = set(text.lower().split())
    if 3 * len(foreign & chunks) <= len(own & chunks):  # settles nearly every text, and quickly
        return None
    plain = Counter(_plain_words(text))
    hits = {
        c: sum(plain[w] for w in words.intersection(plain)) for c, (_, words) in _profiles().items()
    }
    best = max(hits, key=hits.__getitem__)
    found = _profiles()[best][1].intersection(plain)
    theirs, ours = found - own, own.intersection(plain) - found
    if best in known or sum(map(plain.__getitem__, theirs)) <= sum(map(plain.__getitem__, ours)):
        return None
    signs = len(theirs)
    if [*known] == ["en"]:  # it has no accents, and shares few words with others
        signs += len(found & own) // 2 + (not all(map(str.isascii, plain.keys() - theirs)))
    return best if signs >= _LEAST_WORDS else None


def _plain_words(text: str) -> list[str]:
    """In lower case, without the names. The first word has a capital anyway."""
    if text.isupper():  # single capitals are mostly a table's headings
        return [word.lower() for word in _WORD.findall(text) if len(word) > 1 or not word.isupper()]
    words = _WORD.findall(_NO_SIGN.sub(" Name ", text))
    return [word.lower() for at, word in enumerate(words) if not (at and word[0].isupper())]


def language_of(text: str, script: str) -> str | None:
    """Of a text that is mostly in this script."""
    if script != "CJK":
        return other_language(text)
    scripts = script_counts(Counter(text[: _SAMPLES * _SAMPLED_CHARACTERS]))
    return None if scripts["HIRAGANA"] else "zh"
