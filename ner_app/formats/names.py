"""What people call their columns, for each role that a column can have."""

import re
from collections.abc import Iterable
from typing import NamedTuple

TEXT_OPTION = "--text-column"
LABEL_OPTION = "--label-column"
_MOST_WORDS = 3  # A header cell with more words than this is not taken for a column's name.
_ID_WORDS = frozenset("id ids idx index uuid guid uid key".split())


class Role(NamedTuple):
    """What a column is for, such as the texts or the labels."""

    holds: str  # What messages call the column's cells.
    option: str  # The option that names the column outright.
    tiers: tuple[frozenset[str], ...]  # Its usual names, in groups from the best fit to the worst.

    def tier(self, column: str) -> int | None:
        """Rank how well a column's name fits, from 0, or return None if it does not.

        A name that matches only by its last word, such as `Customer review`, ranks after every
        name that matches as a whole.
        """
        words = name_parts(column)
        if not words or len(words) > _MOST_WORDS:
            return None
        for tier, names in enumerate(self.tiers):
            if "".join(words) in names:
                return tier
        for tier, names in enumerate(self.tiers):
            if words[-1] in names:
                return len(self.tiers) + tier
        return None

    def names(self, column: str) -> bool:
        """Return whether a column has one of the role's names, and does not merely end in one."""
        key = name_key(column)
        return any(key in names for names in self.tiers)

    def best_named(self, columns: Iterable[str]) -> list[str]:
        """Return the columns whose names fit best. There are none if no name fits."""
        tiers = {column: self.tier(column) for column in columns}
        fitting = [tier for tier in tiers.values() if tier is not None]
        if not fitting:
            return []
        best = min(fitting)
        return [column for column, tier in tiers.items() if tier == best]


def name_parts(column: str) -> list[str]:
    """Split a name into lower-case words, at spaces, punctuation and camelCase boundaries."""
    # Turn "reviewText" into "review Text". The next line finds the runs of letters and digits.
    spaced = re.sub(r"(?<=[a-z]{2})(?=[A-Z][a-z])", " ", column[:100])
    return re.findall(r"[^\W_]+", spaced.casefold())


def name_key(column: str) -> str:
    """Return a value that is equal for `Review Text`, `review_text` and `reviewText`."""
    return "".join(name_parts(column))


def last_word(column: str) -> str:
    words = name_parts(column)
    return words[-1] if words else ""


def is_id_name(column: str) -> bool:
    return last_word(column) in _ID_WORDS


def _role(holds: str, option: str, *tiers: str) -> Role:
    """Make a role. Each tier is a string of names with spaces between, spelt as by `name_key`."""
    return Role(holds, option, tuple(frozenset(tier.split()) for tier in tiers))


TEXT = _role(
    "texts",
    TEXT_OPTION,
    "text",
    "texts sentence sentences review reviews reviewtext reviewbody comment comments commenttext "
    "content body tweet tweets tweettext fulltext message feedback utterance phrase "
    "texte texto testo tekst kommentar commentaire comentario avis текст 文本 评论 内容",
    "document description post data input paragraph passage abstract",
)
CLASS = _role(
    "labels",
    LABEL_OPTION,
    "label labels",
    "goldlabel truelabel majoritylabel reviewmajority",
    "sentiment polarity class category target emotion intent sentimiento etiqueta 标签 情感",
    "rating stars star score overall starrating tag cats accept choice y",
)
TOKEN = _role("tokens", TEXT_OPTION, "token tokens word words form", "char character text")
TAG = _role(
    "tags",
    LABEL_OPTION,
    "nertags nertag ner nerlabels nerlabel netag ne necoarselit",
    "tag tags label labels entity entitytag entitytype bio iob biotag biotags iobtag iobtags",
)
TOKEN_LABEL = _role(
    "labels",
    LABEL_OPTION,
    "upos upostag upostags",
    "pos postag postags partofspeech",
    "tag tags label labels xpos xpostag",
)
SPANS = _role(
    "spans",
    LABEL_OPTION,
    "entities ents spans",
    "label labels annotations annotation ner mentions entitylist",
)
SPAN_WORDS = _role(
    "spans' words",
    "",
    "text mention aspect aspectterm term targetterm",
    "entity span",
    "target",
)
POLARITY = _role("classes", LABEL_OPTION, "polarity sentiment")
SPAN_CLASS = _role(
    "spans' classes", LABEL_OPTION, "label", "polarity sentiment", "class category type tag"
)
SENTENCE = _role(
    "sentence numbers",
    "",
    "sentence sentenceid sentenceidx sentenceno sentencenum sentencenumber sentenceindex "
    "sent sentid sentidx sentno sentnum sid",
)
DOCUMENT = _role("documents", "", "documentid docid doc document")
SOURCE = _role(
    "sources", TEXT_OPTION, "source src input", "text word spelling question prompt sentence"
)
TARGET = _role(
    "targets",
    LABEL_OPTION,
    "target tgt trg output",
    "pronunciation phonemes translation answer response label",
)
