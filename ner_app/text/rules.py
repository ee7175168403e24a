"""Where tokens and sentences end, as patterns over a short window of character classes.

A pattern lists the classes that are allowed at each place, and `HERE` stands just before the place
being judged. So `[DIGIT, HERE, _DOT, DIGIT]` matches at the dot of `3.5`. The style is CoNLL's:
`U.S.`, `Roosevelt 's`, `do n't`, `3.5`, `well-known`.

One rule needs more than a window, and comes last: whether a line break ends a sentence.
"""

from collections.abc import Sequence
from typing import TypeVar

import numpy as np

from ner_app.text.characters import (
    ABBREVIATION_DOT,
    ANY,
    BLANK,
    CASELESS,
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
    UNSPACED,
    UPPER,
    WIDE_STOP,
    WORD,
    Classes,
    classes_of,
    membership,
)

HERE = None
#: No pattern looks further than this from the place being judged.
REACH = 10
Pattern = Sequence[Classes | None]

_NOT_WORD = ANY - WORD
_DOT = classes_of(".")
_APOSTROPHE = classes_of("'")
_SLASH = classes_of("/")
_COLON = classes_of(":")
_HYPHEN = classes_of("-")
_ABBREVIATION_DOT = frozenset({ABBREVIATION_DOT})
_SYMBOL = frozenset({SYMBOL})
_MARKS = frozenset({MARK, JOINER})
_INSIDE_WORDS = classes_of("-&#@'.", ABBREVIATION_DOT)
_INSIDE_NUMBERS = classes_of(",:/")
# A run of characters from one of these, such as `...` or `?!`, is one token.
_RUNS = ("-", ".", "!?", "*", "=", "`", "'")
_ENGLISH_CLITICS = ("s", "d", "m", "re", "ve", "ll")
_ANY_CASE_ABBREVIATIONS = "mr mrs ms dr prof jr sr st mt inc corp ltd bros vs etc dept approx"
_CAPITALISED_ABBREVIATIONS = (
    "co cos gen gov sen rep rev col lt sgt capt maj adm ft ave blvd rd univ "
    "jan feb mar apr aug sep sept oct nov dec calif fla"
)
# A hyphen joins these words to a name, as it does any that ends in "ed": "Ohio-born", "Nato-led".
_WORDS_AFTER_NAMES = "born held run built made bound style era area like"
_ADDRESS_ENDINGS = (
    "com org net edu gov mil int info biz app dev io ai co uk de fr nl eu ca au ch cn jp ru es se "
    "br pl dk fi nz za ly tv fm js py md txt pdf doc docx xls xlsx ppt pptx csv jpg jpeg png gif "
    "htm html php xml json exe zip"
)

#: This many spaces separate two cells, as a tab does.
CELL_GAP = 3
#: For each class, this is 1 if a word that begins with it reads as prose rather than as a name.
OPENS_PROSE_WORD = membership(LOWER | {CASELESS, UNSPACED}).astype(np.int32)
# A wrapped line has between these numbers of columns. A narrow one must also have words of prose.
_NARROWEST_LINE = 30
_WIDE_LINE = 62
_WIDEST_LINE = 130
_LEAST_PROSE_WORDS = 2
Numbers = TypeVar("Numbers", bound=np.ndarray)  # This is an array or a TensorFlow tensor.


def _any_case(word: str) -> list[Classes]:
    """Return the places of a pattern that matches this word in any letter case."""
    return [classes_of(letter + letter.upper()) for letter in word]


def _around(before: list[Classes], middle: Classes, after: list[Classes]) -> list[Pattern]:
    """Return the two patterns that match on either side of `middle`, in this context."""
    return [[*before, HERE, middle, *after], [*before, middle, HERE, *after]]


def abbreviations() -> list[Pattern]:
    """These match at a full stop that belongs to the word before it, and ends no sentence."""
    stems = [
        [_NOT_WORD - classes_of("'-&"), UPPER - classes_of("I")],  # an initial
        [_NOT_WORD, LETTER, _DOT, LETTER],  # U.S.
        [_NOT_WORD, *_any_case("ph.d")],
    ]
    for word in _ANY_CASE_ABBREVIATIONS.split():
        stems.append([_NOT_WORD, *_any_case(word)])
    for word in _CAPITALISED_ABBREVIATIONS.split():
        stems.append([_NOT_WORD, classes_of(word[0].upper()), *_any_case(word[1:])])

    patterns: list[Pattern] = [[*stem, HERE, _DOT, ANY - _DOT] for stem in stems]
    patterns.append([_NOT_WORD, *_any_case("no"), HERE, _DOT, classes_of(" "), DIGIT])  # No. 1
    return patterns


def run_on_stops() -> list[Pattern]:
    """These match at a full stop that lacks the space after it, as in `Lisbon.then`."""
    before = [LETTER, LETTER | DIGIT, HERE, _DOT]
    word_end = _NOT_WORD - classes_of("@./(-")
    patterns: list[Pattern] = []
    for length in range(1, REACH):  # one word follows
        word = [LETTER] * length
        patterns.append([*before, *word, word_end])
    for length in range(1, REACH - 1):  # one word follows, and ends its sentence
        word = [LETTER] * length
        patterns.append([*before, *word, _DOT, _NOT_WORD])
    long_word = [LOWER] * REACH
    for length in range(1, REACH):  # a name comes before, and a word whose end is out of reach
        name = [UPPER] + [LOWER] * length
        patterns.append([*name, HERE, _DOT, *long_word])
    return patterns


def address_dots() -> list[Pattern]:
    """These are the exceptions to `run_on_stops`: the dots in addresses and the names of files."""
    patterns: list[Pattern] = []
    for ending in _ADDRESS_ENDINGS.split():
        patterns.append([HERE, _DOT, *_any_case(ending), _NOT_WORD])
    for length in range(1, REACH):
        part = [WORD | _HYPHEN] * length
        patterns.append([classes_of("@/."), *part, HERE])
    patterns.append([*_any_case("www"), HERE])
    return patterns


def joins(version: int) -> list[Pattern]:
    """These match between two characters of one token. Where none matches, a token ends."""
    patterns = _emoticons() if version > 1 else []
    patterns += [
        [WORD, HERE, WORD],
        [HERE, _MARKS | _ABBREVIATION_DOT],
        [frozenset({JOINER}), HERE, _SYMBOL],  # a joined emoji
        *_around([WORD], _INSIDE_WORDS, [WORD]),
        *_around([DIGIT], _INSIDE_NUMBERS, [DIGIT]),
        [classes_of("#@"), HERE, LETTER],
    ]
    for run in map(classes_of, _RUNS):
        patterns.append([run, HERE, run])
    for clitic in _ENGLISH_CLITICS:
        patterns.append([_APOSTROPHE, HERE, *_any_case(clitic), _NOT_WORD])
    patterns.append([classes_of(" \n"), classes_of(":;"), HERE, classes_of("()")])  # a smiley

    # A web address is joined up to the first part of its path.
    patterns += _around([LETTER], _COLON, [_SLASH, _SLASH])
    patterns += _around([_COLON, _SLASH], _SLASH, [WORD])
    patterns += _around([_DOT, LOWER, LOWER], _SLASH, [WORD])
    patterns += _around([_DOT, LOWER, LOWER, LOWER], _SLASH, [WORD])
    return patterns


def _emoticons() -> list[Pattern]:
    """Return the patterns that keep an emoticon, such as `:-)`, `;P` or `<3`, as one token."""
    eyes = classes_of(":;")
    nose = classes_of("-'")
    mouth = classes_of("()")
    any_mouth = mouth | classes_of("DPp/|")  # these others count only before a space
    return [
        *_around([eyes], nose, [mouth]),
        *_around([eyes], _HYPHEN, [any_mouth, BLANK]),
        [BLANK, eyes | classes_of("="), HERE, any_mouth, BLANK],
        [eyes, HERE, mouth, BLANK | mouth],
        [BLANK, classes_of("<"), HERE, classes_of("3"), BLANK],
    ]


def cuts(version: int, split_characters: str = "", by_character: bool = False) -> list[Pattern]:
    """These match between two characters that are in two tokens, whatever `joins` says."""
    patterns: list[Pattern] = []
    for clitic in _ENGLISH_CLITICS:
        patterns.append([WORD, HERE, _APOSTROPHE, *_any_case(clitic), _NOT_WORD])
    patterns.append([LETTER, HERE, *_any_case("n't"), _NOT_WORD])

    # A space is missing in "the end.Then" and in "Mr.Smith".
    patterns += _around([LOWER, LOWER], _DOT, [UPPER, LOWER])
    patterns.append([_ABBREVIATION_DOT, HERE, UPPER, LOWER])
    if version > 1:
        # "Oslo-Bergen" is two names and "Jean-Paul" one, which only the network can tell.
        patterns += _around([LETTER, LETTER], _HYPHEN, [UPPER, LETTER])

    if version > 2:
        patterns += _cuts_around_names()

    # An emoji's modifiers do not start a word.
    patterns.append([_SYMBOL, _MARKS, HERE, WORD - _MARKS])
    patterns.append([_SYMBOL, _MARKS, _MARKS, HERE, WORD - _MARKS])

    # These are the user's own cuts. If there are none, each of the three patterns has an empty set
    # of classes, and never matches.
    splitters = classes_of("".join(filter(str.isascii, split_characters)))
    if "." in split_characters:
        splitters |= _ABBREVIATION_DOT
    patterns.append([WORD, HERE, splitters])
    patterns.append([splitters, HERE, WORD])
    patterns.append([HERE, ANY - _MARKS if by_character else frozenset()])
    return patterns


def _cuts_around_names() -> list[Pattern]:
    """Return the cuts that free a name from what is written onto it, and so make it a token."""
    underscore = classes_of("_")
    patterns: list[Pattern] = [
        # Two hashtags with no space between them: "#Paris#London".
        [WORD, HERE, classes_of("#"), LETTER],
        # Markdown's emphasis: "_Siemens_" and "__Siemens__".
        [_NOT_WORD, underscore, HERE, LETTER],
        [_NOT_WORD, underscore, underscore, HERE, LETTER],
        [LETTER, HERE, underscore, _NOT_WORD],
        [LETTER, HERE, underscore, underscore, _NOT_WORD],
    ]
    # "Ohio-based". The longest of these endings, "controlled", fills the whole reach.
    endings = [[LOWER] * length + _any_case("ed") + [_NOT_WORD] for length in range(1, REACH - 2)]
    endings += [[*_any_case(word), _NOT_WORD] for word in _WORDS_AFTER_NAMES.split()]
    endings.append(_any_case("controlled"))
    for ending in endings:
        patterns += _around([LETTER], _HYPHEN, ending)
    return patterns


def sentence_starts() -> list[Pattern]:
    """These match at the first token of a sentence.

    They read an outline that has three places for each token: the gap before it, its first
    character and its last. The end of a cell, or of a line that was not wrapped, is a paragraph
    mark there.
    """
    stop = classes_of(".!?")
    wide_stop = frozenset({WIDE_STOP})
    no_gap = frozenset({NO_GAP})
    closer = classes_of("\"')]", CLOSER)
    closing_token = [no_gap, closer, closer]
    opening = ANY - LOWER - classes_of(".!?,;:)]", CLOSER, WIDE_STOP)

    patterns: list[Pattern] = [
        [frozenset({PARAGRAPH}), HERE],
        [classes_of("\n"), HERE, UPPER, ANY, no_gap, _COLON],  # a mail's header, or a speaker
    ]
    # Up to two closing quotes or brackets may follow the stop.
    endings = [closing_token * count for count in range(3)]
    for closers in endings:
        patterns.append([stop, *closers, classes_of(" \n"), HERE, opening])
    for closers in endings:
        patterns.append([wide_stop, *closers, ANY, HERE, ANY - closer - wide_stop])
    return patterns


def compile_patterns(patterns: Sequence[Pattern]) -> np.ndarray:
    """Return the patterns as bits, `[place in the window, class, 64-bit word]`.

    Pattern `p`'s bit is set where it allows that class at that place. So a window matches some
    pattern when the AND of its places' bits is not zero, and all patterns are tried at once.
    """
    # Each pattern takes one bit, and the bits are rounded up to whole 64-bit words.
    word_count = (len(patterns) + 63) // 64
    allowed = np.zeros((2 * REACH + 1, CLASS_COUNT, 64 * word_count), bool)
    for bit, pattern in enumerate(patterns):
        allowed[:, :, bit] = True
        places = [classes for classes in pattern if classes is not HERE]
        first_place = REACH - pattern.index(HERE)
        for place, classes in enumerate(places, first_place):
            allowed[place, list(ANY - classes), bit] = False
    return np.packbits(allowed, axis=-1).view("<i8")


def places_read(bits: np.ndarray) -> list[int]:
    """Return the places in the window at which some compiled pattern does not allow every class."""
    # A place is read if the bits of any class differ from those of the first class.
    differs_by_class = (bits != bits[:, :1]).any(axis=(1, 2))
    return np.flatnonzero(differs_by_class).tolist()


def is_wrapped(reach: Numbers, beside: Numbers, prose_words: Numbers) -> np.ndarray:
    """Say of each line whether its break only wraps a paragraph, rather than ends an item.

    A line was wrapped if, with the next word, it would be about as long as the lines beside it, and
    if it is wide or reads as prose. All three arguments are `[lines]`.

    Args:
        reach: The line's length with the next word.
        beside: The length of its longer neighbour.
        prose_words: How many of its words do not begin with a capital, a digit or a sign.
    """
    is_prose = (reach >= _NARROWEST_LINE) & (prose_words >= _LEAST_PROSE_WORDS)
    is_full = (reach >= _WIDE_LINE) | is_prose
    # The line must reach at least four fifths of its neighbour's length.
    is_like_neighbours = 5 * reach >= 4 * beside
    return is_full & (reach <= _WIDEST_LINE) & is_like_neighbours


def follows_item(
    starts: np.ndarray,
    ends: np.ndarray,
    breaks: np.ndarray,
    has_wide_gap: np.ndarray,
    first_classes: np.ndarray,
) -> np.ndarray:
    """Say of each token whether it follows the end of a cell, or of a line that was not wrapped.

    Every argument is `[tokens]`.

    Args:
        starts, ends: The token's offsets.
        breaks: How many line ends come just before it.
        has_wide_gap: Whether the gap before it would separate two cells.
        first_classes: The class of its first character.
    """
    follows = has_wide_gap & (breaks == 0)
    first_tokens = breaks.nonzero()[0]  # This has the first token of each line.
    continues_paragraph = breaks[first_tokens] == 1
    if not continues_paragraph.any():
        return follows

    last_tokens = np.append(first_tokens[1:], len(starts)) - 1
    widths = ends[last_tokens] - starts[first_tokens]
    # `reduceat` reduces each slice from one first token to the next, which gives a value per line.
    prose_words = np.add.reduceat(OPENS_PROSE_WORD[first_classes], first_tokens)
    has_cells = np.logical_or.reduceat(follows, first_tokens)
    widths_above = np.where(continues_paragraph, np.append(0, widths[:-1]), 0)

    # Each break lies between a line, `[:-1]`, and the next one, `[1:]`.
    next_word_lengths = (ends - starts)[first_tokens[1:]]
    widths_with_next_word = widths[:-1] + 1 + next_word_lengths
    neighbour_widths = np.maximum(widths_above[:-1], widths[1:])
    wrapped = is_wrapped(widths_with_next_word, neighbour_widths, prose_words[:-1])
    follows[first_tokens[1:]] = ~wrapped | has_cells[:-1] | has_cells[1:]
    return follows
