"""Which parts of a text a model cannot read: those in other scripts, or all of another language.

A language is recognised by its function words, which `languages.toml` lists. This runs on every
text that a model is given, so each check begins with one set operation that clears nearly all.
"""

import re
import sys
import tomllib
import unicodedata
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import cache
from importlib.resources import files
from typing import NamedTuple

from ner_app.text.scripts import is_unspaced, script_counts, script_name, script_of
from ner_app.text.spans import Span

# A corpus is in a language whose function words make up this share of it. About 0.35 is usual.
_MIN_FUNCTION_WORD_SHARE = 0.12
# A further language counts too, if the words that only it has make up this share.
_MIN_SECOND_LANGUAGE_SHARE = 0.01
# A model of more languages than this is multilingual, and is trusted with others.
_MAX_LANGUAGES = 2

# A long text is judged by this many evenly spaced samples, of this many characters each.
_SAMPLES = 5
_SAMPLE_LENGTH = 400
# Naming a text's language takes this much evidence, where one function word gives 1.
_MIN_EVIDENCE = 2
#: These function words of other languages are common in English too, as words, names or chat.
ALSO_ENGLISH = frozenset(
    "al ale ay bio ca come con da de del den die door el em er et ha han hat im la lo ma man men "
    "met mi mon na ne net oh os over par per plus po pour pre pro si sin son um un ur van vi war "
    "ya yo".split()
)
# A word is one Han character, or a run of other letters.
_WORD = re.compile(r"[\u3400-\u9fff]|[^\W\d_\u3400-\u9fff]+")
_URL_OR_EMAIL = re.compile(r"\b(?:https?://|www\.)[!-~]+|(?<![\w.])[\w.]{0,64}@[A-Za-z0-9_.-]+")
# These look like function words but say nothing about the language, such as a name's particles.
_NO_SIGN_OF_A_LANGUAGE = re.compile(
    r"""
    \b[A-Z]\w{0,40} (?:\ (?:d[aeiou]s?|de[lnr]|l[ae]|[ae]l|v[ao]n|y)){1,3} (?=\ [A-Z])  # de la
    | \b\w\.(?:\w\b\.?)+        # e.g.
    | \b[A-Z]\.                 # an initial
    | \b[cjln]\b(?!\ ?['’])     # the letter of French c' or l', without its apostrophe
    | \b(?:[a-z]\ ){3,}[a-z]\b  # a word s p e l t out
    """,
    re.VERBOSE,
)

# A character that stands for a word or a syllable says as much as this many letters do.
_LETTER_WEIGHTS = {"CJK": 3, "HIRAGANA": 2, "KATAKANA": 2, "HANGUL": 2}
# These letters are signs, such as the apostrophe ʼ and the repeater 々, that many scripts share.
_SHARED_SCRIPTS = ("MODIFIER", "IDEOGRAPHIC")
# A text is unreadable if more than this share of it is unread.
_MAX_UNREAD_SHARE = 0.5
# The same goes for this share if all that can be read is names, as in "Samsung Galaxy ужасный".
_MAX_UNREAD_SHARE_AMONG_NAMES = 0.25
# A text's outline has one code for each character: a letter that the model reads, one that it does
# not, a combining mark, or anything else. For an English model, "Hi Иван" gives "rr uuuu". An
# unread part runs over spaces and punctuation, up to the marks on its last letter.
_READ = "r"
_UNREAD = "u"
_MARK = "m"
_OTHER = " "
_UNREAD_PART = re.compile(f"{_UNREAD}(?:[^{_READ}]*{_UNREAD})?{_MARK}*")


class Language(NamedTuple):
    """One entry of `languages.toml`."""

    name: str
    words: frozenset[str]  # its commonest function words
    letters: frozenset[str]  # those beyond a to z


class Unread(NamedTuple):
    """What a model cannot read of a text."""

    #: The unread parts, in order. Each is labelled with its script, such as "Cyrillic script". A
    #: text in another language is one part, labelled "German", or "Czech or Slovak" on a tie.
    spans: list[Span]
    #: Their share of the text's letters, from 0 to 1.
    share: float
    #: The label of most of what is unread.
    name: str
    #: The code of its language, such as "de", if identified. It is never one of the model's.
    language: str | None
    #: Whether so much is unread that an answer about the whole text would mean nothing.
    is_unreadable: bool


@cache
def listed_languages() -> dict[str, Language]:
    """Return the entries of `languages.toml`, by their codes."""
    table = tomllib.loads((files(__package__) / "languages.toml").read_text("utf-8"))
    return {
        code: Language(row["name"], frozenset(row["words"].split()), frozenset(row["letters"]))
        for code, row in table.items()
    }


def language_name(code: str) -> str:
    return listed_languages()[code].name


def main_languages(word_counts: Mapping[str, int]) -> list[str]:
    """Return the codes of a corpus's languages, given how often each folded word occurs in it.

    The list is empty if the corpus is in many languages, or in none that is listed.
    """
    total = sum(count for word, count in word_counts.items() if word.isalpha())
    # The choice is greedy: each round takes the language that explains the most remaining words.
    codes: list[str] = []
    counted_words = frozenset[str]()
    while total and len(codes) <= _MAX_LANGUAGES:
        hits = {}
        for code, language in listed_languages().items():
            hits[code] = sum(word_counts.get(word, 0) for word in language.words - counted_words)
        best = max(hits, key=hits.__getitem__)
        min_share = _MIN_SECOND_LANGUAGE_SHARE if codes else _MIN_FUNCTION_WORD_SHARE
        if hits[best] < total * min_share:
            return codes
        codes.append(best)
        counted_words |= listed_languages()[best].words
    return []


class LanguageCheck:
    """Tells whether a text is clearly in another language than the `known` ones."""

    def __init__(self, known: Sequence[str] = ()) -> None:
        self._known = tuple(known)
        self._known_words: set[str] = set()
        every_word: set[str] = set()
        for code, language in listed_languages().items():
            every_word |= language.words
            if code in known:
                self._known_words |= language.words

        # Weak words are poor evidence alone: single letters, and words that English uses too.
        self._weak_words = {word for word in every_word if len(word) == 1 and word.isascii()}
        if "en" in known:
            self._weak_words |= ALSO_ENGLISH
        self._foreign_words = every_word - self._known_words
        self._strong_words = self._foreign_words - self._weak_words

        # English has no accents, so for a model of English alone an accent is a sign too.
        self._accents: set[str] = set()
        if self._known == ("en",):
            for language in listed_languages().values():
                self._accents |= language.letters

    def other_languages(self, text: str) -> list[str]:
        """Return the codes of the text's likeliest languages, or none if it may be a known one."""
        if len(text) > _SAMPLES * _SAMPLE_LENGTH:
            starts = range(0, len(text), len(text) // _SAMPLES + 1)
            text = " ".join(text[start : start + _SAMPLE_LENGTH] for start in starts)

        # These two tests settle nearly every text in a known language.
        chunks = text.lower().split()
        if self._strong_words.isdisjoint(chunks) and not self._has_accent(text):
            return []
        foreign_chunks = self._foreign_words.intersection(chunks)
        if 2 * len(foreign_chunks) <= len(self._known_words.intersection(chunks)):
            return []

        words = Counter(plain_words(text))
        likeliest = _likeliest_languages(words)
        if any(code in self._known for code in likeliest):
            return []
        return [code for code in likeliest if self._is_evident(listed_languages()[code], words)]

    def _has_accent(self, text: str) -> bool:
        return not text.isascii() and bool(self._accents) and not self._accents.isdisjoint(text)

    def _is_evident(self, language: Language, words: Counter[str]) -> bool:
        """Say whether the words give enough evidence of this language, and little of a known one.

        Its words must occur more than twice as often as those of the known languages. A strong
        function word or an accented word then counts 1, and any other function word counts a half.
        """
        function_words = language.words.intersection(words)
        foreign_words = function_words - self._known_words
        strong_words = foreign_words - self._weak_words
        accented_words = sum(map(self._has_accent, words.keys() - strong_words))
        if not strong_words and accented_words < 2:
            return False

        known_words = self._known_words.intersection(words) - function_words
        if "zh" in self._known:
            known_words.update(filter(is_unspaced, words))
        foreign_count = sum(words[word] for word in foreign_words)
        known_count = sum(words[word] for word in known_words)
        if foreign_count <= 2 * known_count:
            return False

        evidence = len(strong_words) + len(function_words - strong_words) / 2
        return evidence + accented_words >= _MIN_EVIDENCE


def plain_words(text: str) -> list[str]:
    """Return the text's words in lower case, without names, URLs, e-mail or abbreviations."""
    text = _URL_OR_EMAIL.sub(" ", text)
    if text.isupper():
        # Single capitals are mostly a table's headings.
        return [word.lower() for word in _WORD.findall(text) if len(word) > 1 or not word.isupper()]
    words = _WORD.findall(_NO_SIGN_OF_A_LANGUAGE.sub(" Name ", text))
    # The first word has a capital whether or not it is a name.
    common = words[:1] + [word for word in words[1:] if not word[0].isupper()]
    return [word.lower() for word in common]


def _likeliest_languages(words: Counter[str]) -> list[str]:
    """Return the languages that share the best score.

    A language gains a point for each use of its function words. It loses one for each letter that
    its alphabet lacks, which separates neighbours such as Czech and Slovak.
    """
    letters = {letter for letter in "".join(words) if not letter.isascii()}
    letters = {letter for letter in letters if not is_unspaced(letter)}
    scores = {}
    for code, language in listed_languages().items():
        if function_words := language.words.intersection(words):
            uses = sum(words[word] for word in function_words)
            scores[code] = uses - len(letters - language.letters)
    best = max(scores.values(), default=0)
    return [code for code, score in scores.items() if score == best]


class ReadingCheck:
    """Finds what a model cannot read of each text. Make one for a model, and keep it.

    Args:
        scripts: The scripts that the model learned. With none, no script is checked.
        languages: The languages that it learned. With none, no language is checked.
    """

    def __init__(self, scripts: Sequence[str], languages: Sequence[str]) -> None:
        self._scripts = frozenset(scripts)
        self._language_check = LanguageCheck(languages)
        self._languages = tuple(languages)
        self._reads_ascii = not scripts or "LATIN" in scripts
        # Each character is looked up once. `_harmless` caches those that are not unread letters,
        # and `_outline` is the table with which `str.translate` makes an outline.
        self._harmless: set[str] = set()
        self._outline: dict[int, str] = {}

    def __call__(self, text: str) -> Unread | None:
        """Return what is unread, or None if the model can read all of the text."""
        unread = None
        is_plain = (self._reads_ascii and text.isascii()) or self._harmless.issuperset(text)
        if self._scripts and not is_plain:
            unread = self._in_other_scripts(text)
        if not self._languages or (unread and unread.is_unreadable):
            return unread

        codes = self._language_check.other_languages(text)
        if not codes:
            return unread
        name = " or ".join(map(language_name, codes)) if len(codes) <= 2 else "another language"
        return Unread([Span(0, len(text), name)], 1.0, name, codes[0], is_unreadable=True)

    def _in_other_scripts(self, text: str) -> Unread | None:
        """Return the parts of a text that are in scripts which the model never learned."""
        self._look_up(set(text) - self._harmless)
        outline = text.translate(self._outline)
        offsets = [match.span() for match in _UNREAD_PART.finditer(outline)]
        if _READ in outline:
            offsets = [(start, end) for start, end in offsets if not _is_symbol(text[start:end])]
        if not offsets:
            return None

        spans = []
        unread_counts = Counter[str]()
        for start, end in offsets:
            counts = weighted_script_counts(text[start:end])
            spans.append(Span(start, end, _main_script(counts)))
            unread_counts += counts

        # An address is in Latin letters whatever the language, so it does not count as read.
        read_text = _URL_OR_EMAIL.sub(" ", _without_spans(text, offsets))
        unread_total = unread_counts.total()
        share = unread_total / (unread_total + weighted_script_counts(read_text).total())
        common_words = [word for word in _WORD.findall(read_text) if word == word.lower()]
        if unread_counts["HIRAGANA"]:  # the Han characters among kana are Japanese, not Chinese
            common_words = [word for word in common_words if not is_unspaced(word)]
        max_unread_share = _MAX_UNREAD_SHARE if common_words else _MAX_UNREAD_SHARE_AMONG_NAMES

        unread_text = " ".join(text[start:end] for start, end in offsets)
        language = self._language_of(unread_text, unread_counts)
        return Unread(spans, share, _main_script(unread_counts), language, share > max_unread_share)

    def _look_up(self, characters: set[str]) -> None:
        """Note what each of these characters is in an outline."""
        for character in characters:
            if unicodedata.category(character).startswith("M"):
                role = _MARK
            elif not character.isalpha() or script_of(character) in _SHARED_SCRIPTS:
                role = _OTHER
            elif script_of(character) in self._scripts:
                role = _READ
            else:
                role = _UNREAD
            self._outline[ord(character)] = role
            if role != _UNREAD:
                self._harmless.add(character)

    def _language_of(self, unread_text: str, scripts: Counter[str]) -> str | None:
        """Return the language of the unread parts of a text, if it is not one of the model's."""
        if scripts["HIRAGANA"] or scripts["KATAKANA"]:
            codes = ["ja"]  # Its Han characters must not pass for Chinese.
        elif 2 * scripts["CJK"] > scripts.total():
            codes = ["zh"]
        else:
            codes = self._language_check.other_languages(unread_text)
        return next((code for code in codes if code not in self._languages), None)


def _is_symbol(part: str) -> bool:
    """Say whether a part is one letter that is no word, as in "α-helix" or "5 µm"."""
    return len(part) == 1 and script_of(part) != "CJK"


def weighted_script_counts(text: str) -> Counter[str]:
    """Count each script's letters. A character for a word or a syllable counts as several."""
    counts = script_counts(Counter(text))
    for script in counts:
        counts[script] *= _LETTER_WEIGHTS.get(script, 1)
    return counts


def _main_script(counts: Counter[str]) -> str:
    """Return the label of a part with these counts of letters, such as "Cyrillic script"."""
    ((script, _),) = counts.most_common(1)
    return f"{script_name(script)} script"


def _without_spans(text: str, spans: Sequence[tuple[int, int]]) -> str:
    """Return the text with a space in place of each of these spans."""
    pieces = []
    previous_end = 0
    for start, end in spans:
        pieces.append(text[previous_end:start])
        previous_end = end
    return " ".join([*pieces, text[previous_end:]])


def letter_balance(scripts: Sequence[str]) -> tuple[list[int], list[int]]:
    """Return a table by which a SavedModel tells whether it can read most of a text's letters.

    The table has the first code point of each range, and a weight for the characters in it. That is
    positive for a letter in one of these scripts, negative for any other letter, and otherwise 0.
    """
    starts = [0]
    weights = [0]
    for code in range(sys.maxunicode + 1 if scripts else 0):
        weight = 0
        if chr(code).isalpha() and (script := script_of(chr(code))) not in _SHARED_SCRIPTS:
            weight = _LETTER_WEIGHTS.get(script, 1) * (1 if script in scripts else -1)
        if weight != weights[-1]:
            starts.append(code)
            weights.append(weight)
    return starts, weights
