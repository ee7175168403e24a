"""Plain English for the two English taggers to learn from, with a first guess at its entities.

The guesses are those of the taggers' earlier releases, after the document vote. Those label
millions of words in minutes, so the slow transformers need only read the sentences that are in
doubt. This is *uncertainty sampling*.
"""

import csv
import gzip
import json
from collections import Counter
from functools import cache
from typing import NamedTuple

import ner_app
from ner_app.system import shipped_models
from recipes import plain_text, teaching
from recipes.en_encoder import texts
from recipes.plain_text import TOKENIZER, shuffled, up_to

EARLIER_TAGGERS = {"en-ner": "en-ner-2", "en-entities": "en-entities-1"}
TEACHERS = {"en-ner": "bert-base-NER", "en-entities": "en_core_web_trf"}
WIKIPEDIA_WORDS = 1_800_000
TWEET_WORDS = 200_000
#: Sentences with fewer or more tokens than these are mostly scraps and lists.
SHORTEST, LONGEST = 3, 60
# A transformer spends about this many words' time on a sentence besides its words.
_SENTENCE_OVERHEAD = 6
# A teacher is asked about the same doubtful name at most this often.
_MOST_ASKS = 2


class Guess(NamedTuple):
    """A sentence, and its entities as `(start, end, label, score)`."""

    source: str
    text: str
    entities: list[tuple[int, int, str, float]]


@cache
def documents(corpora):
    """Return texts by their source. None shares eight words in a row with a measured corpus."""
    sources = {
        "news": texts.news(corpora),
        "politics": _political_news(corpora),
        "headlines": _headlines(corpora),
        "web": [text for _, text in plain_text.web(corpora)],
        "tweets": up_to(TWEET_WORDS, _tweets(corpora)),
    }
    held_out = texts.held_out(corpora)
    kept = {}
    for source, some in sources.items():
        kept[source] = [text for text in shuffled(some) if not held_out.has(text)]
    return kept | {"encyclopedia": up_to(WIKIPEDIA_WORDS, texts.articles(corpora))}


def earlier_entities(tagger_name, some_texts):
    """Return each text's entities as `[start, end, label, score]`, after the document vote."""
    release = EARLIER_TAGGERS[tagger_name]

    def teach(batch):
        for document in _tagger(release).pipe(batch, context=True):
            yield [[e.start, e.end, e.label, round(e.score, 2)] for e in document.entities]

    return teaching.answers(release, teach, some_texts, teaching.SCRATCH)


@cache
def _tagger(release):
    return ner_app.load(shipped_models() / "earlier" / release, int8=True)


def guesses(corpora, tagger_name):
    """Return the pool's distinct sentences, with one tagger's guesses."""
    by_text = {}
    for source, some in documents(corpora).items():
        for document, entities in zip(some, earlier_entities(tagger_name, some), strict=True):
            for start, end in _sentence_places(document):
                inside = [e for e in entities if start <= e[0] and e[1] <= end]
                moved = [(a - start, b - start, label, score) for a, b, label, score in inside]
                text = document[start:end]
                by_text.setdefault(text, Guess(source, text, moved))
    return list(by_text.values())


@cache
def _sentence_places(document):
    sentences = TOKENIZER.sentences(document)
    return [(run[0][0], run[-1][1]) for run in sentences if SHORTEST <= len(run) <= LONGEST]


def kept_answers(tagger_name):
    """Return all that this tagger's transformer has labelled, through `english_teachers`."""
    return teaching.Answers(TEACHERS[tagger_name])


def least_sure(some_guesses):
    """Yield texts in the order of what a teacher's answer is worth for the time that it takes."""
    asks = Counter()
    for guess in sorted(some_guesses, key=_expected_mistakes_per_word, reverse=True):
        if guess.entities:
            start, end, _, _ = min(guess.entities, key=lambda entity: entity[3])
            most_doubtful = guess.text[start:end].lower()
            asks[most_doubtful] += 1
            if asks[most_doubtful] <= _MOST_ASKS:
                yield guess.text


def _expected_mistakes_per_word(guess):
    # A score is a calibrated probability, so one minus it is the chance of a mistake.
    mistakes = sum(1 - score for *_, score in guess.entities)
    return mistakes / (guess.text.count(" ") + _SENTENCE_OVERHEAD)


def _political_news(corpora):
    with gzip.open(corpora / "newsmtsc/train.jsonl.gz", "rt", encoding="utf-8") as lines:
        return [json.loads(line)["sentence_normalized"] for line in lines]


def _headlines(corpora):
    with (corpora / "sentfin/train.csv").open(encoding="utf-8", newline="") as file:
        return [row["Title"] for row in csv.DictReader(file)]


def _tweets(corpora):
    examples = ner_app.read("sentiment", corpora / "semeval_tweets/train.jsonl.gz").examples
    return shuffled(example.text for example in examples)
