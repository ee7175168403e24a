"""Where tokens and sentences end, as patterns over a short window of character classes.

A pattern lists the classes allowed at each place. `HERE` stands just before the place being
judged. The habits are CoNLL's: `U.S.`, `Roosevelt 's`, `do n't`, `3.5`, `Paris-based`.
"""

from collections.abc import Sequence

import numpy as np

from ner_app.text.characters import (
    ABBREVIATION_DOT,
    ANY,
    BLANK,
    CLASS_COUNT,
    CLOSER,
    DIGIT,
    JOINER,
    LETTER,
    LOWER,
    MARK,
    NO_GAP,
    PARAGRAPH,
    SYMBOL,
    UPPER,
    WIDE_STOP,
    WORD,
    Classes,
    of,
)

HERE = None
REACH = 10  # no pattern looks further than this from the place being judged
Pattern = Sequence[Classes | None]

_EDGE = ANY - WORD
_DOT, _APOSTROPHE, _SLASH, _COLON = of("."), of("'"), of("/"), of(":")
_SHORT_DOT = of("", ABBREVIATION_DOT)
_INSIDE_WORDS = of("-&#@'.", ABBREVIATION_DOT)
_INSIDE_NUMBERS = of(",:/")
_CLITICS = ("s", "d", "m", "re", "ve", "ll")
_ANY_CASE_ABBREVIATIONS = "mr mrs ms dr prof jr sr st mt inc corp ltd bros vs etc dept approx"
_CAPITALISED_ABBREVIATIONS = (
    "co cos gen gov sen rep rev col lt sgt capt maj adm ft ave blvd rd univ "
    "jan feb mar apr aug sep sept oct nov dec calif fla"
)

_ADDRESS_ENDINGS = (
    "com org net edu gov mil int info biz app dev io ai co uk de fr nl eu ca au ch cn jp ru es se "
    "br pl dk fi nz za ly tv fm js py md txt pdf doc docx xls xlsx ppt pptx csv jpg jpeg png gif "
    "htm html php xml json exe zip"
)


def _spelt(word: str) -> list[Classes]:
    return [of(letter + letter.upper()) for letter in word]


def abbreviations() -> list[Pattern]:
    """Judged at a full stop: it belongs to the word before it, and ends no sentence."""
    stems: list[list[Classes]] = [
        [_EDGE - of("'-&"), UPPER - of("I")],
        [_EDGE, LETTER, _DOT, LETTER],
        [_EDGE, *_spelt("ph.d")],
        *([_EDGE, *_spelt(word)] for word in _ANY_CASE_ABBREVIATIONS.split()),
        *([_EDGE, of(w[0].upper()), *_spelt(w[1:])] for w in _CAPITALISED_ABBREVIATIONS.split()),
    ]
    numbered = [_EDGE, *_spelt("no"), HERE, _DOT, of(" "), DIGIT]
    return [*([*stem, HERE, _DOT, ANY - _DOT] for stem in stems), numbered]


def run_on_stops() -> list[Pattern]:
    """Judged at a full stop inside a word: a space is missing after it, as in `Lisbon.then`."""
    closing = ANY - WORD - of("@./(-")
    words = [[LETTER] * count for count in range(1, REACH)]
    before = [LETTER, LETTER | DIGIT, HERE, _DOT]
    return [
        *([*before, *word, closing] for word in words),
        *([*before, *word, _DOT, ANY - WORD] for word in words[:-1]),
        *([UPPER, *[LOWER] * len(word), HERE, _DOT, *[LOWER] * REACH] for word in words),
    ]


def address_dots() -> list[Pattern]:
    """The exceptions to `run_on_stops`: addresses and the names of files."""
    within = WORD | of("-")
    return [
        *([HERE, _DOT, *_spelt(ending), _EDGE] for ending in _ADDRESS_ENDINGS.split()),
        *([of("@/."), *[within] * count, HERE] for count in range(1, REACH)),
        [*_spelt("www"), HERE],
    ]


def joins(version: int) -> list[Pattern]:
    """Judged between two characters: they are in one token. Otherwise they are in two."""
    return [
        *(_emoticons() if version > 1 else ()),
        [WORD, HERE, WORD],
        [HERE, of("", MARK, JOINER, ABBREVIATION_DOT)],
        [of("", JOINER), HERE, of("", SYMBOL)],
        *_around([WORD], _INSIDE_WORDS, [WORD]),
        *_around([DIGIT], _INSIDE_NUMBERS, [DIGIT]),
        [of("#@"), HERE, LETTER],
        *([of(run), HERE, of(run)] for run in ("-", ".", "!?", "*", "=", "`", "'")),
        *([_APOSTROPHE, HERE, *_spelt(clitic), _EDGE] for clitic in _CLITICS),
        [of(" \n"), of(":;"), HERE, of("()")],
        # Web addresses, up to the first part of the path.
        *_around([LETTER], _COLON, [_SLASH, _SLASH]),
        *_around([_COLON, _SLASH], _SLASH, [WORD]),
        *_around([_DOT, LOWER, LOWER], _SLASH, [WORD]),
        *_around([_DOT, LOWER, LOWER, LOWER], _SLASH, [WORD]),
    ]


def _emoticons() -> list[Pattern]:
    eyes, nose, mouth = of(":;"), of("-'"), of("()")
    faces = mouth | of("DPp/|")
    return [
        *_around([eyes], nose, [mouth]),
        *_around([eyes], of("-"), [faces, BLANK]),
        [BLANK, eyes | of("="), HERE, faces, BLANK],
        [eyes, HERE, mouth, BLANK | mouth],
        [BLANK, of("<"), HERE, of("3"), BLANK],
    ]


def cuts(version: int, split_characters: str = "", by_character: bool = False) -> list[Pattern]:
    """Judged between two characters: they are in two tokens, whatever `joins` says."""
    extra = of("".join(filter(str.isascii, split_characters)))
    extra |= _SHORT_DOT if "." in split_characters else frozenset()
    marks = of("", MARK, JOINER)
    return [
        *([WORD, HERE, _APOSTROPHE, *_spelt(clitic), _EDGE] for clitic in _CLITICS),
        [LETTER, HERE, *_spelt("n't"), _EDGE],
        # A missing space: "the end.Then", "Mr.Smith".
        *_around([LOWER, LOWER], _DOT, [UPPER, LOWER]),
        [_SHORT_DOT, HERE, UPPER, LOWER],
        # "Oslo-Bergen" is two names and "Jean-Paul" one, which only the network can tell.
        *(_around([LETTER, LETTER], of("-"), [UPPER, LETTER]) if version > 1 else ()),
        # An emoji's modifiers do not start a word.
        *([of("", SYMBOL), *[marks] * count, HERE, WORD - marks] for count in (1, 2)),
        [WORD, HERE, extra],
        [extra, HERE, WORD],
        [HERE, ANY - marks if by_character else frozenset()],
    ]


def sentence_starts() -> list[Pattern]:
    """Judged at a token, in an outline that gives each token as (gap before, first, last).

    The end of a cell, or of a line that was not wrapped, is given as a paragraph mark.
    """
    stop, wide, closer = of(".!?"), of("", WIDE_STOP), of("\"')]", CLOSER)
    opening = ANY - LOWER - of(".!?,;:)]", CLOSER, WIDE_STOP)
    closed = [of("", NO_GAP), closer, closer]
    return [
        [of("", PARAGRAPH), HERE],
        [of("\n"), HERE, UPPER, ANY, of("", NO_GAP), _COLON],  # a mail's header, or a speaker
        *([stop, *closed * count, of(" \n"), HERE, opening] for count in range(3)),
        *([wide, *closed * count, ANY, HERE, ANY - closer - wide] for count in range(3)),
    ]


def _around(before: list[Classes], middle: Classes, after: list[Classes]) -> list[Pattern]:
    return [[*before, HERE, middle, *after], [*before, middle, HERE, *after]]


def compile_patterns(patterns: Sequence[Pattern]) -> np.ndarray:
    """Patterns as bits, `[place in the window, class, word]`.

    Pattern `p`'s bit is set where it allows that class at that place, so a window matches some
    pattern when the AND of its places' bits is not zero.
    """
    allowed = np.zeros((2 * REACH + 1, CLASS_COUNT, -(-len(patterns) // 64) * 64), bool)
    for number, pattern in enumerate(patterns):
        allowed[:, :, number] = True
        places = [classes for classes in pattern if classes is not HERE]
        for place, classes in enumerate(places, REACH - pattern.index(HERE)):
            allowed[place, list(ANY - classes), number] = False
    return np.packbits(allowed, axis=-1).view("<i8")


def places_read(bits: np.ndarray) -> list[int]:
    """The places in the window at which some compiled pattern is choosy."""
    return np.flatnonzero((bits != bits[:, :1]).any(axis=(1, 2))).tolist()
