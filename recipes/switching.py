"""Code-switching: copies of sentences whose words give way to neighbours in the subword table.

A word's neighbours are mostly the same word in other languages, so a network that reads the
copies learns contexts of languages that it has no text in.
"""

import random
from collections import Counter

import numpy as np

from ner_app.encoder.word_table import load_shipped
from ner_app.text.scripts import script_of

#: In French, Italian and Catalan, these short words are joined to the word after them.
ELIDED = "l' d' qu' dell' all' nell' dall' sull'".split()
COMMON_WORDS = 5000  # Only this many of the commonest words can be switched.
NEIGHBOURS = 24
WORDS_AT_ONCE = 500  # This bounds the memory of the search for neighbours.
SWITCHED_SHARE = 0.7  # of the words outside names
SWITCHED_SHARE_IN_NAMES = 0.4  # of common words such as those of "Bank of England"
ELIDED_SHARE = 0.04  # of the short words before a name
LONGEST_SHORT_WORD = 3


def nearest_words(words, script):
    """Return each word's nearest neighbours in this script, by the cosine of their vectors."""
    table = load_shipped("subwords")

    def unit_vectors(some):
        vectors = table.decode(np.array([table.rows[word] for word in some]))
        return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)

    candidates = [word for word in table.words if word.isalpha() and script_of(word[0]) == script]
    candidate_vectors = unit_vectors(candidates)
    words = [word for word in words if word in table.rows]
    neighbours = {}
    for first in range(0, len(words), WORDS_AT_ONCE):
        some = words[first : first + WORDS_AT_ONCE]
        cosines = unit_vectors(some) @ candidate_vectors.T
        nearest = np.argpartition(-cosines, NEIGHBOURS)[:, :NEIGHBOURS]
        for word, rows in zip(some, nearest, strict=True):
            near = [candidates[row] for row in sorted(rows)]
            neighbours[word] = [other for other in near if not _only_starts_alike(word, other)]
    return neighbours


def _only_starts_alike(word, other):
    """The table made some words' vectors from their first subword, so "the" is near "theft"."""
    is_short = len(word) <= LONGEST_SHORT_WORD
    return is_short and other.startswith(word) and len(other) > len(word) + 1


class Switcher:
    """Switches the common words of these sentences, each a list of words, into one script."""

    def __init__(self, sentences, script="LATIN"):
        counts = Counter(word for words in sentences for word in words if word.islower())
        common_words = [word for word, _ in counts.most_common(COMMON_WORDS)]
        self._neighbours = nearest_words(common_words, script)
        self._elides = script == "LATIN"
        self._rng = random.Random(0)

    def __call__(self, words, types):
        """Return other words. `types` has the type of each word's name, or "" outside names."""
        switched = [self._switch(word, type_) for word, type_ in zip(words, types, strict=True)]
        if words[0].istitle():
            switched[0] = switched[0][0].upper() + switched[0][1:]
        for place, word in enumerate(switched[:-1]):
            is_before_name = not types[place] and types[place + 1]
            is_short = word.islower() and len(word) <= LONGEST_SHORT_WORD
            if self._elides and is_before_name and is_short and self._rng.random() < ELIDED_SHARE:
                switched[place] = self._rng.choice(ELIDED)
        return switched

    def _switch(self, word, name_type):
        neighbours = self._neighbours.get(word.lower())
        share = SWITCHED_SHARE_IN_NAMES if name_type else SWITCHED_SHARE
        if not neighbours or name_type == "PER" or self._rng.random() > share:
            return word
        neighbour = self._rng.choice(neighbours)
        # Outside names the capital goes, since few languages give one to nouns as German does.
        return neighbour.capitalize() if name_type and word[0].isupper() else neighbour
