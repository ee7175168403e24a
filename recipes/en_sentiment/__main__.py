"""Rebuild models/en-sentiment: python -m recipes.en_sentiment CORPORA_FOLDER

The model starts from `en-encoder`, and learns in two stages of one epoch each. Each stage draws
its own sample of every source, so most texts are read only once. The second is the larger. A short
third stage, at a low rate, returns to people's labels and to the politest complaints.
"""

import logging
import random
import sys
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import ner_app
from ner_app.encoder.head import Calibration
from ner_app.formats.corpus import Place
from ner_app.runtime.predictor import runnable
from ner_app.tasks.classification.data import LabelledText
from ner_app.tasks.classification.training import ClassificationData
from recipes import plain_text, shipping, teaching
from recipes.en_sentiment import corpora, teachers, texts
from recipes.en_sentiment.written import Writer, label_of, word_lists

NAME = "en-sentiment"
SETTINGS = Path(__file__).with_name("settings.toml")
# The model's card names the data by this.
_PLACE = Place("the sources below", 0)
# A text's class is clear if its probability is above this.
_CLEAR = 0.7
log = logging.getLogger("ner_app")


class Stage(NamedTuple):
    """How a stage learns, and how much it takes of the sources that differ between stages."""

    name: str
    seed: str
    learning_rate: float
    dropout: float
    #: The classes are about equal, although only 15% of the corpus's tweets are negative.
    tweets_by_label: dict[str, int]
    restaurant_reviews: int
    comments: int
    everyday_sentences: int
    criticism: int
    other_words: int
    #: The small sources are read this many times as often as in the first stage.
    repeats: int


STAGES = (
    Stage(
        f"{NAME}-first-stage",
        seed=f"{NAME}-first-stage",
        learning_rate=0.004,
        dropout=0.15,
        tweets_by_label={"negative": 4500, "neutral": 4500, "positive": 4500},
        restaurant_reviews=3000,
        comments=8000,
        everyday_sentences=9000,
        criticism=11_000,
        other_words=6000,
        repeats=1,
    ),
    Stage(
        f"{NAME}-second-stage",
        seed=NAME,
        learning_rate=0.003,
        dropout=0.1,
        tweets_by_label={"negative": 7000, "neutral": 9000, "positive": 8500},
        restaurant_reviews=4000,
        comments=16_000,
        everyday_sentences=18_000,
        criticism=36_000,
        other_words=16_000,
        repeats=2,
    ),
)


def gold_examples(folder, stage, rng):
    """Return the examples whose labels are people's, and are learned as they are."""
    examples = corpora.dynasent(folder, 2, "dev") * 2 * stage.repeats
    tweets = corpora.tweets(folder, "train")
    for label, count in stage.tweets_by_label.items():
        examples += rng.sample([tweet for tweet in tweets if tweet.label == label], count)
    examples += corpora.headlines(folder, "train")
    return [replace(example, place=_PLACE) for example in examples]


def real_sources(folder, stage, lists, rng):
    """Return real text, and variations of it, with probabilities from teachers and votes."""
    gatherer = texts.Gatherer(lists, rng)
    votes = corpora.restaurant_votes(folder)
    comments = corpora.comments(folder, "train")
    wikipedia = texts.encyclopedia_sentences(folder)
    reception = gatherer.reception(wikipedia) * stage.repeats
    opinions = [text for text, (_, neutral, _) in reception if neutral < 0.25]
    everyday = texts.everyday_sentences(folder, votes)
    sentences = rng.sample(everyday, min(stage.everyday_sentences, len(everyday)))
    return {
        "restaurants": rng.sample(list(votes.items()), stage.restaurant_reviews),
        "comments": gatherer.comments(rng.sample(comments, stage.comments)),
        "sentences": list(teachers.judged(teachers.EVERYDAY, sentences).items()),
        "reception": reception,
        "reworded": gatherer.reworded(opinions * stage.repeats),
        "criticism": gatherer.criticism(stage.criticism),
        "single words": gatherer.single_words(stage.other_words) * stage.repeats,
        "encyclopedia": gatherer.facts(rng.sample(wikipedia, 5000), 1400),
        "news": gatherer.facts(rng.sample(plain_text.news(folder), 5000), 500),
    }


def written_sources(real, stage, lists, rng):
    """Return the texts from templates. Letters and long reviews are built around others."""
    writer = Writer(lists, rng)
    sentences = writer.sentences()
    sources = {
        "written sentences": sentences + writer.as_typed(sentences * 2 * stage.repeats),
        "events": writer.as_typed(writer.events(2000)),
        "requests": writer.requests(1800),
        "opinions": writer.two_sided("opinion", 6000),
        "reviews": writer.two_sided("review", 7000),
        "business": writer.two_sided("bulletin", 4000) + writer.drawn("notice", "neutral", 900),
        "written facts": writer.drawn("fact", "neutral", 1200),
    }
    bodies = [
        *sentences * 2,
        *sources["events"],
        *sources["requests"][::2],
        *sources["opinions"][::6],
        *sources["written facts"][::2],
        *[(text, row) for text, row in real["sentences"][::3] if row.max() > 0.8],
    ]
    return sources | {
        "letters": writer.letters(bodies, 4000),
        "emoji": writer.with_emoji(bodies, 5000),
        "long reviews": writer.long_reviews(real["sentences"] + real["reception"], 300),
    }


def gather(folder, stage):
    """Return a stage's gold examples, and its pairs of a text and its probabilities."""
    rng = random.Random(stage.seed)
    lists = word_lists()
    sources = real_sources(folder, stage, lists, rng)
    sources |= written_sources(sources, stage, lists, rng)
    pairs = []
    for name, source in sources.items():
        words = sum(len(text.split()) for text, _ in source)
        log.info(f"{name}: {len(source):,} texts of {words:,} words")
        pairs += source
    rng.shuffle(pairs)
    return gold_examples(folder, stage, rng), pairs


def dev_set(folder):
    return [replace(example, place=_PLACE) for example in corpora.dev_set(folder)]


def distil(folder, stage, gold, pairs, start):
    """Train one stage from the encoder of `start`, and return its folder. A killed run goes on."""
    out = shipping.RUNS / stage.name
    ner_app.distill(
        "sentiment",
        [text for text, _ in pairs],
        teacher=teachers.PreparedTeacher(dict(pairs)),
        gold=gold,
        dev=dev_set(folder),
        from_model=start,
        config=SETTINGS,
        learning_rate=stage.learning_rate,
        dropout=stage.dropout,
        cache=teaching.SCRATCH,
        out=out,
        resume=True,
    )
    return out


def polish(folder, gold, pairs, start):
    """Train the whole model briefly, with a sample of the last stage so that it is remembered."""
    rng = random.Random(0)
    writer = Writer(word_lists(), rng)
    hints = writer.drawn("hint_negative", "negative", 1800)
    hints += writer.drawn("hint_neutral", "neutral", 1400)
    letters = writer.letters(hints + writer.sentences(), 1500)
    # `train` learns one class for each text, which suits only those whose class is clear.
    clear = [(text, row) for text, row in pairs if row.max() > _CLEAR]
    rehearsed = rng.sample(clear, 16_000)
    examples = [LabelledText(text, label_of(row)) for text, row in hints + letters + rehearsed]
    examples += rng.sample(gold, 5000) + rng.sample(corpora.comments(folder, "train"), 4000)
    out = shipping.RUNS / NAME
    ner_app.train(
        "sentiment",
        [replace(example, place=_PLACE) for example in examples],
        dev=dev_set(folder),
        from_model=start,
        config=SETTINGS,
        learning_rate=0.0006,
        head_rate_factor=1,
        out=out,
        resume=True,
    )
    return out


def averaged_with(earlier_folder, dev, model):
    """Average a model's weights with those that it started from (Wortsman et al., 2022).

    The mean keeps most of what the last stage learned, and wins back most of what it forgot.
    """
    earlier = ner_app.load(earlier_folder).model
    # This adds rows for the words that only the later model has.
    earlier_weights = earlier.weights | earlier.encoder.with_lexicon(model.lexicon).weights
    weights = {name: (array + earlier_weights[name]) / 2 for name, array in model.weights.items()}
    mean = replace(model, weights=weights, calibration=Calibration())
    return replace(mean, calibration=ClassificationData.calibrate(runnable(mean), dev))


def main(folder):
    folder = Path(folder)
    trained = "en-encoder"
    for stage in STAGES:
        gold, pairs = gather(folder, stage)
        trained = distil(folder, stage, gold, pairs, trained)
    polished = polish(folder, gold, pairs, trained)
    shipping.ship(polished, NAME, partial(averaged_with, trained, dev_set(folder)))


if __name__ == "__main__":
    main(*sys.argv[1:])
