"""Each code point's class and folded form.

The tables are built from Python's Unicode data when training starts, then stored with the model,
so a later Python, or a SavedModel, cuts text exactly as training did.
"""

import sys
import unicodedata
from functools import cache

import numpy as np

CODE_POINTS = sys.maxunicode + 1

# An ASCII character is its own class. These are the classes of all the others.
(
    OTHER_UPPER,
    OTHER_LOWER,
    CASELESS,
    OTHER_DIGIT,
    MARK,
    JOINER,
    UNSPACED,
    SYMBOL,
    CLOSER,
    WIDE_STOP,
    PARAGRAPH,
    # No code point has the last two: the tokenizer assigns them from context.
    ABBREVIATION_DOT,
    NO_GAP,
    CLASS_COUNT,
) = range(128, 142)
SPACE, NEWLINE, TAB = map(ord, " \n\t")

Classes = frozenset[int]


def of(characters: str, *classes: int) -> Classes:
    """The classes of these ASCII characters, and any others named."""
    return frozenset([*map(ord, characters), *classes])


ANY = frozenset(range(CLASS_COUNT))
BLANK = of(" \n\t", PARAGRAPH)
UPPER = of("ABCDEFGHIJKLMNOPQRSTUVWXYZ", OTHER_UPPER)
LOWER = of("abcdefghijklmnopqrstuvwxyz", OTHER_LOWER)
DIGIT = of("0123456789", OTHER_DIGIT)
LETTER = UPPER | LOWER | {CASELESS}
WORD = LETTER | DIGIT | of("_", MARK, JOINER)

# Scripts written without spaces: Thai, Lao, Myanmar, Khmer, kana and Han.
_UNSPACED_RANGES = (
    (0x0E00, 0x0EFF),
    (0x1000, 0x109F),
    (0x1780, 0x17FF),
    (0x3005, 0x3007),
    (0x3040, 0x30FF),
    (0x31F0, 0x31FF),
    (0x3400, 0x9FFF),
    (0xF900, 0xFAFF),
    (0xFF66, 0xFF9F),
    (0x20000, 0x3FFFF),
)
_BY_CATEGORY = {
    **dict.fromkeys(["Lu", "Lt"], OTHER_UPPER),
    "Ll": OTHER_LOWER,
    **dict.fromkeys(["Lo", "Lm", "Nl"], CASELESS),
    **dict.fromkeys(["Nd", "No"], OTHER_DIGIT),
    **dict.fromkeys(["Mn", "Mc", "Me"], MARK),
    **dict.fromkeys(["Zs", "Cc", "Cf"], SPACE),
    **dict.fromkeys(["Pe", "Pf"], CLOSER),
}
_EXCEPTIONS = {
    "\n\x85\u2028": NEWLINE,
    "\f\u2029": PARAGRAPH,
    "\u200d": JOINER,
    # A soft hyphen, a non-joiner and a word joiner lie inside words; skin tones follow an emoji.
    "\xad\u200c\u2060\U0001f3fb\U0001f3fc\U0001f3fd\U0001f3fe\U0001f3ff": MARK,
    "’ʼ": ord("'"),
    "‐‑": ord("-"),
    "…।؟۔": ord("!"),
    "。！？｡": WIDE_STOP,
}
_PLAIN_FORMS = {"‘’ʼ": "'", "“”„": '"', "‐‑": "-"}
_FULL_WIDTH, _FULL_WIDTH_OFFSET = range(0xFF01, 0xFF5F), 0xFEE0


@cache
def class_table() -> np.ndarray:
    categories = map(unicodedata.category, map(chr, range(CODE_POINTS)))
    table = np.fromiter((_BY_CATEGORY.get(c, SYMBOL) for c in categories), np.uint8)
    table[33:127] = np.arange(33, 127)
    for first, last in _UNSPACED_RANGES:
        block = table[first : last + 1]
        block[block == CASELESS] = UNSPACED
    for characters, kind in _EXCEPTIONS.items():
        table[list(map(ord, characters))] = kind
    return table


@cache
def fold_table() -> np.ndarray:
    """Lower case with plain quotes, one code point for one, so that offsets survive."""
    table = np.arange(CODE_POINTS, dtype=np.int32)
    for code in np.flatnonzero(np.isin(class_table(), list(UPPER))):
        table[code] = ord(chr(code).lower()[0])
    table[_FULL_WIDTH] = table[np.array(_FULL_WIDTH) - _FULL_WIDTH_OFFSET]
    for characters, plain in _PLAIN_FORMS.items():
        table[list(map(ord, characters))] = ord(plain)
    table[np.isin(class_table(), list(BLANK))] = SPACE
    # TensorFlow cannot put surrogates or noncharacters into a string.
    for unusable in np.s_[0xD800:0xE000, 0xFDD0:0xFDF0, 0xFFFE::0x10000, 0xFFFF::0x10000]:
        table[unusable] = ord("\N{REPLACEMENT CHARACTER}")
    return table


def membership(classes: Classes) -> np.ndarray:
    """A table that says, for each class, whether it is one of these."""
    table = np.zeros(CLASS_COUNT, bool)
    table[list(classes)] = True
    return table


def code_points(text: str) -> np.ndarray:
    return np.frombuffer(text.encode("utf-32-le", "surrogatepass"), "<i4")
