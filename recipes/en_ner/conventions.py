"""What counts as a name for en-ner. Rules bring every source's labels to these conventions.

They are CoNLL's, with one exception. CoNLL marks the whole of "Ohio-based" and "pro-Clinton" as
MISC, which hides a place and a person, so here the name alone is marked.
"""

import calendar
import re
from collections import Counter, defaultdict

from ner_app.tasks.ner.sentences import Mention, Sentence

_TITLES = set("mr mrs ms miss dr prof sir lord lady president senator the".split())
_NATIONALITY_ENDINGS = tuple("an ans ish ese i is ch ek eks ss ic on ons ab abs im ims et".split())
_NO_NAMES = {
    *" ".join([*calendar.month_name, *calendar.month_abbr, *calendar.day_name]).lower().split(),
    *"i hi hello hey ok okay oh lol omg rt pm tv thanks thank please dear regards".split(),
    *_TITLES,
}
_PREFIXES = set("pro anti ex non pre post neo pan then mid mainly mostly".split())
_SUFFIX = re.compile(r"[a-z]+ed|born|held|run|built|made|bound|style|era|area|like|speaking")
_DISEASE = re.compile(r"(['’]s )?(disease|syndrome|palsy|lymphoma|sarcoma)\b")


class Conventions:
    """It learns the nationalities and the ordinary words from model-labelled `sentences`."""

    def __init__(self, sentences):
        spellings = Counter(word for words, _ in sentences for word in words[1:])
        uses = Counter(word.lower() for words, _ in sentences for word in words)
        self._labels = defaultdict(Counter)
        for words, mentions in sentences:
            for first, end, label in mentions:
                self._labels[" ".join(words[first:end]).lower()][label] += 1

        self.nationalities = set()
        for name, labels in self._labels.items():
            is_often_misc = labels["MISC"] >= max(2, uses[name] / 3)
            if " " not in name and is_often_misc and name.endswith(_NATIONALITY_ENDINGS):
                self.nationalities.add(name)
        self.nationalities -= _PREFIXES
        #: These words are mostly written without a capital.
        self.ordinary = set(_NO_NAMES)
        for word, count in spellings.items():
            if 2 * count > spellings[word.capitalize()]:
                self.ordinary.add(word)

    def usual_label(self, words):
        """Return the label that this name has most often, or None if it is not known."""
        labels = self._labels.get(" ".join(words).lower())
        return labels.most_common(1)[0][0] if labels else None

    def applied(self, sentence):
        """Return the sentence with its labels brought to the conventions."""
        words = sentence.words
        missed = [at for at in unmarked(sentence) if words[at].lower() in self.nationalities]
        mentions = []
        for mention in sorted(sentence.mentions + [Mention(at, at + 1, "MISC") for at in missed]):
            is_prefix = mention.end - mention.first == 1 and _has_prefix(words, mention.end + 1)
            is_disease = _DISEASE.match(" ".join(words[mention.end : mention.end + 2]))
            if not is_prefix and not (is_disease and mention.label == "PER"):
                mention = self._without_affixes(words, _without_title(words, mention))
                mentions.append(self._with_nationality_as_misc(words, mention))
        return Sentence(words, self._with_whole_adjectives(words, mentions))

    def _with_nationality_as_misc(self, words, mention):
        first, end, label = mention
        if label != "PER" and " ".join(words[first:end]).lower() in self.nationalities:
            return mention._replace(label="MISC")
        if label == "LOC" and words[end - 1].lower() in self.nationalities:  # "South African"
            return mention._replace(label="MISC")
        return mention

    def _without_affixes(self, words, mention):
        """Narrow "pro-Clinton" and "Ohio-based" to their names, under the names' usual labels."""
        first, end, label = mention
        if end - first > 2 and _has_prefix(words, first + 2):
            first += 2
        if end - first > 2 and _has_suffix(words, end - 2):
            end -= 2
        if label == "MISC" and (_has_prefix(words, first) or _has_suffix(words, end)):
            label = self.usual_label(words[first:end]) or label
        return Mention(first, end, label)

    def _with_whole_adjectives(self, words, mentions):
        """Mark "pro-Russian", "Israeli-held" and "Anglo-French" whole, as they hide no name."""
        whole = []
        for index, (first, end, label) in enumerate(mentions):
            if label == "MISC":
                previous = whole[-1] if whole else Mention(0, 0, None)
                next_first = mentions[index + 1].first if index + 1 < len(mentions) else len(words)
                if previous[1:] == (first - 1, "MISC") and words[first - 1] == "-":
                    first = whole.pop().first
                elif first - 2 >= previous.end and _has_prefix(words, first):
                    first -= 2
                if end + 2 <= next_first and _has_suffix(words, end):
                    end += 2
            whole.append(Mention(first, end, label))
        return whole


def unmarked(sentence):
    """Return the places of the words that are outside every mention."""
    marked = {place for first, end, _ in sentence.mentions for place in range(first, end)}
    return [place for place in range(len(sentence.words)) if place not in marked]


def has_suffix_inside(sentence):
    """Say whether a mention runs over a compound's end, as in "Boston-based Acme"."""
    words, mentions = sentence
    return any(_has_suffix(words, at) for first, end, _ in mentions for at in range(first, end - 2))


def _without_title(words, mention):
    first, end, label = mention
    while label == "PER" and end - first > 1 and words[first].lower().strip(".") in _TITLES:
        first += 1
    return Mention(first, end, label)


def _has_prefix(words, first):
    return (
        2 <= first < len(words)
        and words[first - 1] == "-"
        and words[first - 2].lower() in _PREFIXES
    )


def _has_suffix(words, end):
    return end + 1 < len(words) and words[end] == "-" and bool(_SUFFIX.fullmatch(words[end + 1]))
