"""Text that has no label of its own, or only a rough one, and what the teachers make of it.

Each method returns pairs of a text and its probabilities, in the order of `LABELS`.
"""

import re
from itertools import islice

from ner_app import read
from recipes import plain_text
from recipes.en_sentiment.corpora import with_neutral
from recipes.en_sentiment.teachers import CRITIC, EVERYDAY, judged
from recipes.en_sentiment.written import SURE
from recipes.grammar import Grammar

_ABOUT_WORKS = re.compile(
    r"\b(review(s|er|ers|ed|ing)?|critics?|praised?|praising|criticized|criticised|"
    r"consensus|call(ed|ing) (it|the)|describ\w+ (it|the)|wrote that|rated|film is)\b"
)
_QUOTED = re.compile(r'(?<!\S)"([^"]{25,}?)"')
# Sentences with these words may be good or bad news for a business, so they are no plain facts.
_ABOUT_BUSINESS = re.compile(
    r"\b(profit|loss|sales|revenue|earning|price|econom|growth|stock|shares|jobs|unemploy|"
    r"inflation|bankrupt|debt|deficit|export|percent)"
)
# This matches a letter outside the Latin blocks of Unicode.
_OTHER_SCRIPT = re.compile(r"[^\W\x00-\u024f]")
_WORD = re.compile(r"[A-Za-z-]+")
# The mined lists are ranked. This many of each kind's first words surely praise or blame.
_SURELY_JUDGING = {"adjective": 900, "noun": 250, "adverb": 80}
_LIKELY_JUDGING = 1200
_SWAPPED_SHARE = 0.6


def everyday_sentences(corpora, reviews):
    """List the sentences of mail, of answers to questions, and of reviews such as these."""
    genres = ("reviews", "email", "answers")
    texts = [text for genre, text in plain_text.web(corpora) if genre in genres]
    texts += [example.text for example in read("spans", corpora / "mams/train.xml").examples]
    texts += [sentence for review in reviews for sentence in plain_text.sentences_of(review)]
    return [text for text in plain_text.shuffled(texts) if 0 < text.count(" ") < 25]


def encyclopedia_sentences(corpora):
    """List Wikipedia's sentences, without those in scripts that the teachers cannot read."""
    return [text for text in plain_text.wikipedia(corpora) if not _OTHER_SCRIPT.search(text)]


def leanings(neutral_by_text):
    """Ask the critic which way each text leans. How neutral the text is, its source says."""
    answers = judged(CRITIC, neutral_by_text)
    return [(text, with_neutral(row, neutral_by_text[text])) for text, row in answers.items()]


class Gatherer:
    """Finds and varies texts, with the help of the lists of words that praise or blame."""

    def __init__(self, lists, rng):
        self._lists = lists
        self._rng = rng
        self._grammar = Grammar(lists, rng)
        self._judging = set()
        for kind, count in _SURELY_JUDGING.items():
            self._judging.update(lists[kind][:count])
        # This maps a word to the list from which another can take its place.
        self._kinds = {}
        for kind in "adjective", "noun", "verb", "adverb":
            self._kinds |= dict.fromkeys(lists[kind][:_LIKELY_JUDGING], kind)
        self._kinds |= dict.fromkeys(lists["dish"] + lists["venue"] + lists["work"], "anything")

    def _judges(self, text):
        return not self._judging.isdisjoint(_WORD.findall(text.lower()))

    def comments(self, examples):
        """GoEmotions marks the writer's mood and not their opinion, so a teacher has equal say."""
        labels = {}
        for example in examples:
            # The corpus takes all thanks for praise, which would make every letter positive.
            if "thank" not in example.text.lower():
                name = self._grammar.text("world_given")
                labels[example.text.replace("[NAME]", name)] = example.label
        answers = judged(EVERYDAY, labels)
        return [(text, (row + SURE[labels[text]]) / 2) for text, row in answers.items()]

    def reception(self, wikipedia):
        """Find what critics said, as Wikipedia quotes and reports it."""
        neutral_by_text = {}
        for sentence in wikipedia:
            is_review = _ABOUT_WORKS.search(sentence)
            quotes = [
                quote
                for quote in _QUOTED.findall(sentence)
                if quote.count(" ") > 3 and not quote.istitle()
            ]
            for quote in filter(self._judges, quotes):
                neutral_by_text[quote] = 0.05 if is_review else 0.2
            if is_review and not quotes and self._judges(sentence):
                neutral_by_text[sentence] = 0.3
        return leanings(neutral_by_text)

    def facts(self, sentences, count):
        """Take sentences with no word of praise or blame for neutral."""
        plain = (
            text for text in sentences if not (self._judges(text) or _ABOUT_BUSINESS.search(text))
        )
        return [(text, SURE["neutral"]) for text in islice(plain, count)]

    def criticism(self, count):
        """Fill the templates of criticism with words drawn at random."""
        return leanings({self._grammar.text("criticism"): 0.05 for _ in range(count)})

    def single_words(self, other_count):
        """Put each judging word, and some others, in a short frame, to learn how it leans."""
        neutral_by_text = {}
        for word in [*self._kinds, *self._rng.sample(self._lists["word"], other_count)]:
            neutral = 0.6
            if word in self._kinds:
                neutral = 0.1 if word in self._judging else 0.3
            frame = self._rng.choice(self._lists["frame"])
            neutral_by_text[frame.replace("<it>", word)] = neutral
        return leanings(neutral_by_text)

    def reworded(self, texts):
        """Keep the shapes of real opinions, with other words of the same kinds in them."""

        def another_word(match):
            kind = self._kinds.get(match[0].lower())
            if kind and self._rng.random() < _SWAPPED_SHARE:
                return self._grammar.text(kind)
            return match[0]

        return leanings({_WORD.sub(another_word, text): 0.08 for text in texts})
