"""Model-labelled sentences: the transformer's labels where it was asked, and else first guesses."""

import re

from recipes import english_pool
from recipes.en_entities.spans import names_with_possessives, underlined
from recipes.plain_text import rich_in_names, up_to

#: These are the most words of first guesses from each source.
GUESSED_WORDS = {
    "news": 480_000,
    "politics": 170_000,
    "web": 170_000,
    "headlines": 40_000,
    "tweets": 70_000,
}
NAMED_WIKIPEDIA_WORDS = 330_000
#: These are signs of the types that are rare in most text. Each gets some words of Wikipedia.
TOPICS = (
    r"[$£€]|\b(dollars?|cents?|yen|yuan|euros?|pounds|francs)\b",
    r"%|\b(per ?cent|percentage|shares|stocks?|bonds|quarter|fiscal|revenues?|investors)\b",
    r"\b(miles?|(kilo)?met(er|re)s?|feet|inch(es)?|acres?|tons?|tonnes|degrees|barrels|kg)\b",
    r"\b([ap]\.?m|o'clock|morning|evening|afternoon|night|hours?|minutes?|midnight|noon)\b",
    r"\b(Act|Treaty|Law|Amendment|Constitution|Convention|Article|Chapter|Code)\b",
    r"\b(Corp|Inc|Co|Ltd|Mr|Mrs|Ms)\.|\b(chairman|spokesman|chief executive|analysts?)\b",
    r"\b(China|Chinese|Taiwan|Hong Kong|Korea|Japan)",
    r"\b(Airport|Bridge|Street|Road|Square|Highway|Hotel|Palace|Stadium)\b",
    r"\b(software|smartphone|missiles?|aircraft|spacecraft|console|sedan|Hurricane)\b",
)
TOPIC_WORDS = 25_000
# A sentence is left out if one of its guessed entities has a lower probability than this.
_LEAST_SCORE = 0.4
_WORDS_PER_RARE_NAME = 7


def taught(corpora):
    """Return the transformer's sentences and the guessed ones, as pairs of a text and its spans."""
    guesses = english_pool.guesses(corpora, "en-entities")
    answers = english_pool.kept_answers("en-entities")
    answered = [(guess.text, answers[guess.text]) for guess in guesses if guess.text in answers]
    whole_names = names_with_possessives((guess.text, guess.entities) for guess in guesses)

    sure = {}
    for guess in guesses:
        if guess.text not in answers and all(e[3] >= _LEAST_SCORE for e in guess.entities):
            sure[guess.text] = guess
    guessed = [(text, sure[text].entities) for text in _chosen(sure.values())]
    return tuple(
        [(text, underlined(text, spans, whole_names)) for text, spans in pairs]
        for pairs in (answered, guessed)
    )


def _chosen(guesses):
    def texts_of(source):
        return [guess.text for guess in guesses if guess.source == source]

    chosen = []
    for source, most_words in GUESSED_WORDS.items():
        chosen += up_to(most_words, texts_of(source))
    articles = texts_of("encyclopedia")
    chosen += up_to(NAMED_WIKIPEDIA_WORDS, rich_in_names(articles, _WORDS_PER_RARE_NAME))
    for signs in TOPICS:
        chosen += up_to(TOPIC_WORDS, filter(re.compile(signs).search, articles))
    return dict.fromkeys(chosen)
