"""Model-labelled sentences: BERT's labels where it was asked, and the first guesses elsewhere.

A second opinion, under OntoNotes' labels, corrects the types of both. It is that of spaCy's
transformer where that was asked, and otherwise the earlier en-entities'.
"""

from itertools import pairwise

from ner_app.tasks.ner.sentences import Mention, Sentence
from recipes import english_pool
from recipes.plain_text import rich_in_names, up_to
from recipes.sentences import from_spans

#: For each source, these are the most words of first guesses, and the most words that a sentence
#: may have for each name that is still rare.
GUESSED_WORDS = {
    "news": (330_000, 40),
    "politics": (110_000, 60),
    "headlines": (30_000, 12),
    "tweets": (40_000, 20),
    "encyclopedia": (480_000, 8),
}
# A sentence is left out if one of its entities has a lower probability than this.
_LEAST_GUESS_SCORE = 0.4
_LEAST_BERT_SCORE = 0.55
# The transformer gives no probabilities, so its entities count as this likely.
_TRANSFORMER_SCORE = 0.99
# Here the two sets of labels mean the same. They differ on a team with a place's name, for one.
_SAME_TYPES = {"PERSON": "PER", **dict.fromkeys(["WORK_OF_ART", "EVENT", "LAW", "PRODUCT"], "MISC")}
_NO_PERSON = {"ORG": "ORG", "GPE": "LOC", "LOC": "LOC", "FAC": "LOC"}


class Taught:
    """Holds the pool's sentences that BERT labelled, and those that only have a first guess."""

    def __init__(self, corpora):
        self._guesses = english_pool.guesses(corpora, "en-ner")
        self._bert = english_pool.kept_answers("en-ner")
        self._transformer = english_pool.kept_answers("en-entities")
        second_guesses = english_pool.guesses(corpora, "en-entities")
        self._second_guesses = {guess.text: guess.entities for guess in second_guesses}

    def guessed(self):
        """Return sentences that are rich in names, all of them guessed with fair confidence."""
        sentences = []
        for source, (most_words, words_per_name) in GUESSED_WORDS.items():
            sure = {}
            for guess in self._guesses:
                if guess.source == source and guess.text not in self._bert:
                    entities = self._checked(guess.text, guess.entities)
                    if all(score >= _LEAST_GUESS_SCORE for *_, score in entities):
                        sure[guess.text] = entities
            chosen = up_to(most_words, rich_in_names(sure, words_per_name))
            sentences += from_spans((text, sure[text]) for text in chosen)
        return [sentence for sentence in sentences if not _is_broken_at_a_hyphen(sentence)]

    def by_bert(self, conventions):
        pairs = []
        for guess in self._guesses:
            if guess.text in self._bert:
                entities = self._checked(guess.text, self._bert[guess.text])
                if all(score >= _LEAST_BERT_SCORE for *_, score in entities):
                    pairs.append((guess.text, entities))
        return [_with_routes_parted(sentence, conventions) for sentence in from_spans(pairs)]

    def without_names(self):
        """Yield the texts in which neither tagger found a name."""
        for guess in self._guesses:
            others = {label for _, _, label, _ in self._second_guesses[guess.text]}
            if not guess.entities and others.isdisjoint(_SAME_TYPES | _NO_PERSON):
                yield guess.text

    def _checked(self, text, entities):
        """Give each entity the second opinion's type, where that has the same span and is surer."""
        if text in self._transformer:
            others = [(*entity, _TRANSFORMER_SCORE) for entity in self._transformer[text]]
        else:
            others = self._second_guesses[text]
        by_place = {(start, end): (label, score) for start, end, label, score in others}
        checked = []
        for start, end, label, score in entities:
            other_label, other_score = by_place.get((start, end), (None, 0))
            comparable = _SAME_TYPES | _NO_PERSON if label == "PER" else _SAME_TYPES
            if other_label in comparable and other_score > score:
                label, score = comparable[other_label], other_score
            checked.append((start, end, label, score))
        return checked


def _is_broken_at_a_hyphen(sentence):
    """The earlier tagger often takes one name for two at a hyphen, as in "Navarro-Valls"."""
    for left, right in pairwise(sentence.mentions):
        is_joined = right.first == left.end + 1 and sentence.words[left.end] == "-"
        if is_joined and {left.label, right.label} != {"MISC"}:
            return True
    return False


def _with_routes_parted(sentence, conventions):
    """BERT reads "Oslo-Bergen" as one word. Where both halves are known places, mark each."""
    words, mentions = sentence.words, []
    for mention in sentence.mentions:
        first, end, label = mention
        halves = [Mention(first, first + 1, "LOC"), Mention(end - 1, end, "LOC")]
        is_pair = end - first == 3 and words[first + 1] == "-" and label in ("LOC", "MISC")
        if is_pair and all(conventions.usual_label([words[h.first]]) == "LOC" for h in halves):
            mentions += halves
        else:
            mentions.append(mention)
    return Sentence(words, mentions)
