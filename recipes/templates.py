"""Tagged sentences from templates, whose lists of names are filled out from labelled text."""

import re
from collections import Counter
from pathlib import Path

from ner_app import read
from recipes.grammar import read_lists
from recipes.plain_text import TOKENIZER, words_of
from recipes.sentences import joined
from recipes.world_names import world_lists

_FIRM_ENDINGS = set(
    "Inc Inc. Corp Corp. Ltd Ltd. Group Company Bank Airlines Motors Corporation".split()
)
# A template writes the first marks for the second, which its own syntax takes.
_MARKS = str.maketrans("‹›∕¦", "<>/|")
# Each list of hashtags is made from these lists of names.
_HASHTAGS = {
    "place_tag": ("city", "american_city", "country"),
    "firm_tag": ("brand", "company_word"),
    "person_tag": ("person",),
}
_MEDICAL_LISTS = {"Medication/Vaccine": "medicine", "Disease": "disease"}


def lists_for(recipe, found):
    """Return the shared lists and the recipe's own. `found` are sentences under CoNLL's labels."""
    here = Path(__file__).parent
    files = [*here.glob("lists/*.txt"), here / "layouts.txt", *recipe.glob("*.txt")]
    lists = read_lists(*sorted(files))
    lists |= world_lists()
    mined = _mined_names(found)
    # Half of the clubs are well known; the rest teach that any name can be one.
    lists["club"] *= len(mined["club"]) // len(lists["club"]) or 1
    lists["person"] *= len(mined["person"]) // 8
    for name, entries in mined.items():
        lists[name] = lists.get(name, []) + entries
    for name, sources in _HASHTAGS.items():
        plain = [entry for source in sources for entry in lists[source] if "<" not in entry]
        lists[name] = ["#" + re.sub(r"\W", "", entry) for entry in plain]
    return lists


def with_medical_words(lists, corpora):
    """Add MultiCoNER's medicines and diseases to the few that the lists have."""
    longer = dict(lists)
    for example in read("ner", corpora / "multiconer2_en/train.conll.gz").examples:
        for start, end, label in example.spans:
            name, words = _MEDICAL_LISTS.get(label), example.text[start:end]
            if name and re.fullmatch(r"[a-z]{5,}( [a-z]+)?", words):
                longer[name] = [*longer[name], words]
    return longer


def tokenised(pieces, tokenizer=TOKENIZER):
    """Make a sentence from pairs of some text and its label."""
    merged = []
    for text, label in pieces:
        if merged and not label and not merged[-1][1]:
            text = merged.pop()[0] + text
        merged.append((text.translate(_MARKS), label))
    return joined((words_of(text, tokenizer), label) for text, label in merged)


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
