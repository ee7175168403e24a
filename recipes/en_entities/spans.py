"""Turns OntoNotes' spans into what a person would underline.

OntoNotes keeps the possessive on a name, and leaves the currency sign off a plain amount.
"""

import re
from collections import Counter

_NAME_TYPES = set("PERSON ORG GPE LOC FAC NORP EVENT PRODUCT LAW WORK_OF_ART LANGUAGE".split())
# A corpus's tokens have a space before the possessive and after the sign, and raw text has none.
_POSSESSIVE = re.compile(r"(?<=\S) ?['’]s\Z|(?<=s) ?['’]\Z")
_SIGN_BEFORE = re.compile(r"(?:\b(?:US|HK|NT|NZ|A|C|S|R) ?)?[$£€¥￥₹] ?\Z|\bRs\.? ?\Z")
_LONGEST_SIGN = 5
# A name owns its possessive, as "McDonald's" does, if it has one this often and nearly always.
_LEAST_USES = 3
_LEAST_SHARE = 0.8


def underlined(text, spans, whole_names=frozenset()):
    """Return the spans with their currency signs, and without possessives.

    The `whole_names` keep theirs. Each span is `(start, end, label)`.
    """
    changed = []
    previous_end = 0
    for start, end, label, *_ in spans:
        if label in _NAME_TYPES and text[start:end] not in whole_names:
            if possessive := _POSSESSIVE.search(text, start, end):
                end = possessive.start()
        elif label == "MONEY":
            earliest = max(previous_end, start - _LONGEST_SIGN)
            if sign := _SIGN_BEFORE.search(text, earliest, start):
                start = sign.start()
        changed.append((start, end, label))
        previous_end = end
    return changed


def names_with_possessives(texts_and_spans):
    """Find the names of firms and works that end in a possessive, such as "Moody's"."""
    uses = Counter()
    candidates = set()
    for text, spans in texts_and_spans:
        for start, end, label, *_ in spans:
            name = text[start:end]
            uses[name] += 1
            if label in ("ORG", "WORK_OF_ART", "PRODUCT") and name.endswith(("'s", "’s")):
                candidates.add(name)
    return {
        name
        for name in candidates
        if uses[name] >= max(_LEAST_USES, _LEAST_SHARE * (uses[name] + uses[name[:-2]]))
    }
