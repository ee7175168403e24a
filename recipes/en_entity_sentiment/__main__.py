"""Rebuild models/en-entity-sentiment: python -m recipes.en_entity_sentiment CORPORA_FOLDER

Training has two stages. The first is mostly model-labelled text, which teaches many words and
layouts. The second is mostly people's labels, with a sample of the rest so that it is remembered.
"""

import logging
import random
import sys
from dataclasses import replace
from pathlib import Path

import ner_app
from ner_app.formats.corpus import Place
from recipes import shipping
from recipes.en_entity_sentiment import composing, corpora
from recipes.en_entity_sentiment.texts import Writer

NAME = "en-entity-sentiment"
SETTINGS = Path(__file__).with_name("settings.toml")
_REHEARSED_SHARE = 0.25  # This much of the model-labelled text is in the second stage too.
_ASPECT_SWAP = 0.3  # This fraction of the aspects is swapped in a copy of MAMS.
_CEBAB_REVIEWS = 2000  # Each stage takes this many, since most are small edits of one another.
# The model's card names the data by this.
_PLACE = Place("the sources below", 0)
log = logging.getLogger("ner_app")


def names_in(examples):
    """List the distinct words of the spans that look like names."""
    words = (example.text[start:end] for example in examples for start, end, _ in example.spans)
    return sorted(set(filter(is_name, words)))


def is_name(words):
    is_pronoun = words.lower() in ("he", "she", "his", "her", "him", "i", "they", "you", "we")
    return not is_pronoun and all(word[0].isupper() for word in words.split())


def with_swapped_copies(gold, grammar, rng):
    """Return people's examples, each followed by a copy with other names or aspects in it."""

    def another_aspect(words):
        return grammar.text("aspect") if rng.random() < _ASPECT_SWAP else words

    def another_person(words):
        return grammar.text("someone") if is_name(words) else words

    def another_firm(words):
        return grammar.text("business") if is_name(words) else words

    swaps = {"MAMS": another_aspect, "NewsMTSC": another_person, "SEntFiN": another_firm}
    examples = rng.sample(gold["CEBaB"], _CEBAB_REVIEWS)
    for corpus, swap in swaps.items():
        for example in gold[corpus]:
            examples += [example, composing.swapped(example, swap)]
    return examples


def gather(folder):
    """Return the examples of each of the two stages, and the dev set."""
    rng = random.Random(0)
    gold = corpora.labelled(folder, "train")
    writer = Writer(folder, names_in(gold["SEntFiN"]), names_in(gold["NewsMTSC"]), rng)
    gold["NewsMTSC"] = list(corpora.with_further_mentions(folder, gold["NewsMTSC"]))
    sources = writer.sources()
    for name, examples in (gold | sources).items():
        words = sum(len(example.text.split()) for example in examples)
        log.info(f"{name}: {len(examples):,} examples of {words:,} words")

    other = [example for examples in sources.values() for example in examples]
    rehearsed = rng.sample(other, int(_REHEARSED_SHARE * len(other)))
    first = other + with_swapped_copies(gold, writer.grammar, rng)
    second = rehearsed + with_swapped_copies(gold, writer.grammar, rng)
    dev = corpora.labelled(folder, "dev")
    dev["CEBaB"] = dev["CEBaB"][::4]
    parts = first, second, [example for examples in dev.values() for example in examples]
    return [[replace(example, place=_PLACE) for example in part] for part in parts]


def train(first, second, dev, runs):
    """Train both stages, and return the folder of the second. A killed run goes on."""
    shared = {"dev": dev, "config": SETTINGS, "resume": True}
    start = runs / f"{NAME}-first-stage"
    ner_app.train("spans", first, out=start, from_model="en-encoder", epochs=1, **shared)
    ner_app.train("spans", second, out=runs / NAME, from_model=start, epochs=3, **shared)
    return runs / NAME


if __name__ == "__main__":
    shipping.ship(train(*gather(Path(sys.argv[1])), shipping.RUNS), NAME)
