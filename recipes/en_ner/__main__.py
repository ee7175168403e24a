"""Rebuild models/en-ner: python -m recipes.en_ner CORPORA_FOLDER"""

import random
import sys
from itertools import chain, islice
from pathlib import Path

import ner_app
from ner_app.tasks.ner.sentences import Sentence
from recipes import altering, shipping
from recipes.en_ner import annotated, written
from recipes.en_ner.conventions import Conventions, has_suffix_inside
from recipes.en_ner.taught import Taught
from recipes.plain_text import words_of
from recipes.sentences import to_example

#: Re-DocRED's sentences lie in the order of their articles, and this many at its end are for dev.
DEV_SENTENCES = 1200
#: Most sentences were chosen for their names, and these restore the balance.
NAMELESS_SENTENCES = 2500
#: An epoch reads the better labels more than once.
REPEATS = {"bert": 3, "web": 2, "tweets": 2}
ALTERED_COPIES = 2500  # of each kind


def gather(corpora):
    """Return the sentences to learn from, and those of the dev set."""
    rng = random.Random(0)
    taught = Taught(corpora)
    guessed = taught.guessed()
    conventions = Conventions(guessed)

    def conventional(sentences):
        return [conventions.applied(s) for s in sentences if not has_suffix_inside(s)]

    found = conventional(guessed)
    grammar = written.grammar(corpora, found, rng)
    encyclopedia = annotated.encyclopedia(corpora, conventions)
    nameless = islice(taught.without_names(), NAMELESS_SENTENCES)
    real = {
        "guessed": found,
        "bert": conventional(taught.by_bert(conventions)),
        "encyclopedia": encyclopedia[:-DEV_SENTENCES],
        "web": annotated.web(corpora, conventions),
        "tweets": annotated.tweets(corpora, conventions),
        "comments": written.comments(corpora, grammar, conventions),
        "nameless": [Sentence(words_of(text), []) for text in nameless],
    }
    invented = written.from_templates(grammar)

    sentences = list(chain(*invented.values()))
    for source, some in real.items():
        sentences += some * REPEATS.get(source, 1)
    sentences += altered(list(chain(*real.values())), invented, rng)

    dev = encyclopedia[-DEV_SENTENCES:]
    dev += annotated.web(corpora, conventions, "dev")
    dev += annotated.tweets(corpora, conventions, "dev")
    return sentences, dev


def altered(real, invented, rng):
    """Return copies of sentences as quotations, in markup, as headlines and with no article."""
    short = [s for s in real if 4 <= len(s.words) <= 16 and '"' not in s.words]
    everyday = invented["everyday"] + invented["two_uses"]
    without_articles = list(filter(None, map(altering.without_article, real)))
    return [
        *(altering.quoted(s, rng) for s in rng.sample(short, ALTERED_COPIES // 2)),
        *(altering.quoted(s, rng) for s in rng.sample(everyday, ALTERED_COPIES)),
        *(altering.marked_up(s, rng) for s in rng.sample(short, ALTERED_COPIES)),
        *map(altering.as_headline, rng.sample(short, ALTERED_COPIES)),
        *rng.sample(without_articles, min(len(without_articles), ALTERED_COPIES)),
    ]


def main(corpora):
    examples, dev = (list(map(to_example, some)) for some in gather(Path(corpora)))
    out = shipping.RUNS / "en-ner"
    options = {"config": Path(__file__).with_name("settings.toml"), "resume": True}
    ner_app.train("ner", examples, dev=dev, out=out, from_model="en-encoder", **options)
    shipping.ship(out, "en-ner")


if __name__ == "__main__":
    main(*sys.argv[1:])
