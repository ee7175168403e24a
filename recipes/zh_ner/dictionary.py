"""Words and names from jieba's dictionary, and names from MultiCoNER's links."""

import re
from collections import defaultdict
from functools import cache
from typing import NamedTuple

import jieba

from ner_app import read
from recipes.chinese import first_tagger, is_held_out, simplified
from recipes.teaching import SCRATCH, answers

#: These are jieba's parts of speech for names.
NAME_TYPES = {"nr": "PER", "nrfg": "PER", "nrt": "PER", "ns": "LOC", "nt": "ORG"}
#: Each of these lists of the templates takes the words with these parts of speech.
WORD_LISTS = {"noun": ("n", "vn"), "verb": ("v",), "adjective": ("a",), "phrase": ("i", "l")}
MULTICONER_TYPES = {
    **dict.fromkeys("Artist Athlete Cleric OtherPER Politician Scientist".split(), "PER"),
    **dict.fromkeys("HumanSettlement Station".split(), "LOC"),
    **dict.fromkeys("ORG PublicCorp PrivateCorp SportsGRP CarManufacturer".split(), "ORG"),
}
# These are counts in jieba's dictionary, whose rarest entries have 2 or 3.
_LEAST_NAME_COUNT = 4
_LEAST_WORD_COUNT = 40
_COMMON_COUNT = 400

_HAN_NAME = re.compile(r"[一-鿿][一-鿿·]{1,13}")
_TELLING_ENDINGS = {
    "LOC": re.compile(r"..+[省市县区镇乡村州岛]"),
    "ORG": re.compile(r"...+(公司|集团|大学|学院|银行|协会|学会|委员会|研究所|医院)"),
}
# The first tagger reads a word in this frame, and is sure of a name that has this score.
_NEUTRAL_FRAME = "关于{}的事"
_SURE_SCORE = 0.55


class Entry(NamedTuple):
    count: int
    part_of_speech: str


@cache
def entries():
    """Return jieba's words of two or more characters."""
    with jieba.get_dict_file() as lines:
        rows = [line.decode().split() for line in lines]
    return {word: Entry(int(count), part) for word, count, part in rows if len(word) > 1}


def listed_type(word):
    """Return the type of name that the dictionary gives a word, if any."""
    entry = entries().get(word)
    return entry and NAME_TYPES.get(entry.part_of_speech)


def known_names(corpora):
    """Return a list of real names for each type."""
    names = defaultdict(set)
    for name, label in [*_checked_names(), *_linked_names(corpora)]:
        if _HAN_NAME.fullmatch(name):
            names[label].add(name)
    return {label: sorted(own) for label, own in names.items()}


def _checked_names():
    """Yield the dictionary's names that the first tagger, or else their ending, confirms.

    The dictionary alone will not do, since it lists 谢谢 as a person.
    """
    listed = [
        word
        for word, entry in entries().items()
        if listed_type(word) and (entry.count >= _LEAST_NAME_COUNT or _has_telling_ending(word))
    ]
    for word, label in zip(listed, _tagged_types(listed), strict=True):
        # A frequent "person" of two characters is more often an everyday word.
        is_doubtful = label == "PER" and len(word) == 2 and entries()[word].count >= _COMMON_COUNT
        if _has_telling_ending(word) or (label == listed_type(word) and not is_doubtful):
            yield word, listed_type(word)


def _has_telling_ending(word):
    ending = _TELLING_ENDINGS.get(listed_type(word))
    return bool(ending and ending.fullmatch(word))


def _tagged_types(words):
    """Return the type that the first tagger gives each whole word, or None if it is unsure."""

    def tag(some):
        documents = first_tagger().pipe(map(_NEUTRAL_FRAME.format, some))
        for word, document in zip(some, documents, strict=True):
            sure = {e.text: e.label for e in document.entities if e.score >= _SURE_SCORE}
            yield sure.get(word)

    return answers("zh-ner-1-on-words", tag, words, SCRATCH)


def _linked_names(corpora):
    for example in read("ner", corpora / "multiconer2_zh/train.conll.gz").examples:
        if is_held_out(corpora, simplified(example.text)):
            continue
        for start, end, label in example.spans:
            if label in MULTICONER_TYPES:
                yield simplified(example.text[start:end].replace(" ", "")), MULTICONER_TYPES[label]


def word_lists(names):
    """Return the lists that the templates take from the dictionary and from the known names."""
    lists = {name: _common_words(parts) for name, parts in WORD_LISTS.items()}
    words = [*lists["noun"], *lists["verb"], *lists["adjective"]]
    return lists | {
        "false_name": _false_names(words, [*names["PER"], *names["LOC"], *names["ORG"]]),
        "known_person": names["PER"],
        "known_place": names["LOC"],
        "known_group": names["ORG"],
    }


def _common_words(parts_of_speech):
    """List the common words of these kinds, less the names that the dictionary has among them."""
    words = [
        word
        for word, entry in entries().items()
        if entry.part_of_speech in parts_of_speech and entry.count >= _LEAST_WORD_COUNT
    ]
    return [word for word, label in zip(words, _tagged_types(words), strict=True) if not label]


def _false_names(words, names):
    """List pairs of common words that spell a name where they meet.

    提高 and 雄心 seem to hold the city 高雄. Only the words' edges show that they do not.
    """
    by_last, by_first = defaultdict(list), defaultdict(list)
    for word in sorted(words, key=lambda word: -entries()[word].count):
        by_last[word[-1]].append(word)
        by_first[word[0]].append(word)
    pairs = []
    for name in names:
        if len(name) == 2 and name in entries() and entries()[name].count >= _LEAST_WORD_COUNT:
            # Each name gets the commonest words that end and begin with its halves.
            for left in by_last[name[0]][:3]:
                pairs += [left + right for right in by_first[name[1]][:3]]
    return pairs
