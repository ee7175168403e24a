"""Rebuild models/en-ner: python -m recipes.en_ner CORPORA_FOLDER"""

import random
import sys
from pathlib import Path

from recipes import plain_text, shipping
from recipes.en_ner import annotated, written
from recipes.en_ner.teacher import taught_twice
from recipes.plain_text import rich_in_names, up_to
from recipes.sentences import to_example

_HELD_OUT = 1200  # of Re-DocRED's sentences, which lie in the order of their articles


def gather(corpora):
    """The training sentences by source, and the dev sentences."""
    noise, articles = random.Random(0), plain_text.wikipedia(corpora)
    found = taught_twice(up_to(300_000, rich_in_names(plain_text.news(corpora), 30)))
    found += taught_twice(up_to(400_000, rich_in_names(articles, 7)))
    conventions, grammar = annotated.Conventions(found, articles), written.grammar(found, noise)
    encyclopedia = annotated.encyclopedia(corpora, conventions)
    dev = encyclopedia[-_HELD_OUT:]
    dev += annotated.web(corpora, conventions, "dev")
    dev += annotated.tweets(corpora, conventions, "dev")
    sources = {
        "taught": found,
        "encyclopedia": encyclopedia[:-_HELD_OUT],
        "web": annotated.web(corpora, conventions),
        "tweets": annotated.tweets(corpora, conventions),
        "comments": written.comments(corpora, grammar, conventions),
        "nameless": written.without_names(articles, conventions),
        "invented": written.from_templates(grammar),
    }
    return sources, dev


def mixed(sources):
    noise, invented = random.Random(0), sources["invented"]
    real = [s for name, some in sources.items() if name != "invented" for s in some]
    short = [s for s in real if 4 <= len(s.words) <= 16 and '"' not in s.words]
    copies = [
        *(written.quoted(s, noise) for s in noise.sample(short, 1500)),
        *(written.quoted(s, noise) for s in noise.sample(invented[-11_000:], 2500)),
        *map(written.as_headline, noise.sample(short, 2500)),
        *noise.sample(list(filter(None, map(written.without_article, real))), 2500),
    ]
    return real + invented + copies


def train(sources, dev, out, **changes):
    settings = shipping.settings("ner", Path(__file__).parent, changes)
    examples, dev = (list(map(to_example, some)) for some in (mixed(sources), dev))
    shipping.train_tagger(examples, dev, settings, out)


if __name__ == "__main__":
    train(*gather(Path(sys.argv[1])), shipping.RUNS / "en-ner")
    shipping.ship(shipping.RUNS / "en-ner", "en-ner")
