"""Tagged sentences from templates, whose lists of names are filled out from labelled text."""

import re
from collections import Counter
from pathlib import Path

from recipes.grammar import read_lists
from recipes.plain_text import words_of
from recipes.sentences import joined

_FIRM_ENDINGS = set(
    "Inc Inc. Corp Corp. Ltd Ltd. Group Company Bank Airlines Motors Corporation".split()
)


def lists_for(recipe, found):
    """The shared lists and the recipe's own. `found` are sentences under CoNLL's labels."""
    lists = read_lists(
        *sorted([*Path(__file__).with_name("lists").glob("*.txt"), *recipe.glob("*.txt")])
    )
    mined = _mined_names(found)
    # Half of the clubs are well known; the rest teach that any name can be one.
    lists["club"] *= len(mined["club"]) // len(lists["club"]) or 1
    lists["person"] *= len(mined["person"]) // 8
    for name, entries in mined.items():
        lists[name] = lists.get(name, []) + entries
    return lists


def tokenised(pieces):
    """A sentence from pairs of some text and its label."""
    merged = []
    for text, label in pieces:
        if merged and not label and not merged[-1][1]:
            text = merged.pop()[0] + text
        merged.append((text, label))
    return joined((words_of(text), label) for text, label in merged)


def _mined_names(sentences):
    kinds = ("person", "given", "surname", "place", "group", "company", "club", "nationality")
    mined = {kind: Counter() for kind in kinds}
    for words, mentions in sentences:
        about_clubs = not {"club", "football", "footballer", "loan"}.isdisjoint(words)
        for first, end, label in mentions:
            name = words[first:end]
            if len(name) > 4 or not all(w[0].isupper() and w[-1] != "-" for w in name):
                continue
            text = " ".join(name)
            if label == "PER" and len(name) > 1:
                mined["person"][text] += 1
                mined["given"][name[0]] += 1
                mined["surname"][name[-1]] += 1
            elif label == "LOC" and len(name) < 3 and words[first - 1] == "in":
                mined["place"][text] += 1
            elif label == "ORG":
                kind = "club" if about_clubs and "League" not in name else "group"
                mined["company" if name[-1] in _FIRM_ENDINGS else kind][text] += 1
            elif label == "MISC" and re.fullmatch(r"\w+(an|ish|ese|nch|tch|i|ss)", text):
                mined["nationality"][text] += 1
    least = {"nationality": 15, "given": 3}
    return {k: [n for n, times in mined[k].items() if times >= least.get(k, 1)] for k in kinds}
