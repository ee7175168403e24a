"""Rebuild models/en-ner: python -m recipes.en_ner CORPORA_FOLDER"""

import random
import sys
from pathlib import Path

from ner_app.data.examples import Corpus
from ner_app.training.tagging import Tagging
from recipes import plain_text, shipping
from recipes.en_ner import annotated, written
from recipes.en_ner.sentences import taught, to_example

_HELD_OUT = 1200  # of Re-DocRED's sentences, which lie in the order of their articles


def gather(corpora):
    """The labelled sentences by source."""
    return {
        "news": taught(plain_text.news(corpora)),
        "wikipedia": taught(plain_text.rich_in_names(plain_text.wikipedia(corpora))),
        "web": annotated.web(corpora),
        "tweets": annotated.tweets(corpora),
        "encyclopedia": annotated.encyclopedia(corpora),
    }


def mixed(corpora, sources):
    """The training sentences, and the dev sentences."""
    noise = random.Random(0)
    encyclopedia, dev = sources["encyclopedia"][:-_HELD_OUT], sources["encyclopedia"][-_HELD_OUT:]
    dev += annotated.web(corpora, "dev") + annotated.tweets(corpora, "dev")
    found = sources["news"] + sources["wikipedia"]
    grammar = written.grammar(found, noise)
    comments = taught(written.comments(corpora, written.grammar(found, random.Random(1))))
    invented = written.from_templates(grammar)
    real = found + encyclopedia + (sources["web"] + sources["tweets"]) * 2 + comments
    short = [s for s in real if 4 <= len(s.words) <= 16 and '"' not in s.words]
    copies = [
        *(written.quoted(s, noise) for s in noise.sample(short, 2000)),
        *(written.quoted(s, noise) for s in noise.sample(invented[-15_000:], 3000)),
        *map(written.as_headline, noise.sample(short, 4000)),
        *noise.sample(list(filter(None, map(written.without_article, real))), 4000),
    ]
    return real + invented + copies, dev


def train(corpora, sources, out, **changes):
    sentences, dev = mixed(corpora, sources)
    corpus = Corpus(list(map(to_example, sentences)), "en-ner")
    settings = shipping.settings("ner", Path(__file__).parent, changes)
    dev = list(map(to_example, dev))
    shipping.train("ner", Tagging(corpus, settings), corpus, dev, settings, out)


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    train(folder, gather(folder), shipping.RUNS / "en-ner")
    shipping.ship(shipping.RUNS / "en-ner", "en-ner")
