"""The corpora in which people labelled the sentiment of whole texts, and how they are split."""

import gzip
import json
import zlib

import numpy as np

from ner_app import read
from ner_app.formats.contract import ReadOptions
from ner_app.tasks.classification.data import LabelledText
from recipes.en_entity_sentiment.corpora import sentfin

LABELS = ("negative", "neutral", "positive")
_STARS = "1=negative,2=negative,3=neutral,4=positive,5=positive"
# A vote of three stars is often a mixed opinion, so only this share of it counts as neutral.
_NEUTRAL_SHARE_OF_THREE_STARS = 0.6


def labelled(path, **options):
    """Read a file's examples, without those on which its annotators did not agree."""
    examples = read("sentiment", path, ReadOptions(**options)).examples
    return [example for example in examples if example.label in LABELS]


def tweets(corpora, split):
    """SemEval's dev file, from 2016, is cut in two by a checksum: half is dev and half is test."""
    if split == "train":
        return labelled(corpora / "semeval_tweets/train.jsonl.gz")
    wanted_parity = ("dev", "test").index(split)
    examples = labelled(corpora / "semeval_tweets/dev.jsonl.gz")
    return [tweet for tweet in examples if zlib.crc32(tweet.text.encode()) % 2 == wanted_parity]


def headlines(corpora, split):
    """Return those of SEntFiN's headlines in which every company has the same label."""
    examples = []
    for headline in sentfin(corpora, split):
        labels = {span.label for span in headline.spans}
        # In "Steel will slump: Acme Capital", the label is the speaker's and not the headline's.
        marks_only_speaker = ":" in headline.text[: headline.spans[0].start]
        if len(labels) == 1 and not (marks_only_speaker and labels == {"neutral"}):
            examples.append(LabelledText(headline.text, labels.pop()))
    return examples


def comments(corpora, split):
    return labelled(corpora / f"goemotions/{split}.csv")


def dynasent(corpora, round_number, split):
    path = corpora / f"dynasent/round{round_number}_{split}.jsonl.gz"
    return labelled(path, text_column="sentence", label_column="gold_label")


def restaurant_reviews(corpora, split):
    """Return CEBaB's dev or test set, under the stars that most of its annotators gave."""
    path = corpora / f"cebab/{split}.json"
    return labelled(path, label_column="review_majority", label_map=_STARS)


def restaurant_votes(corpora):
    """Map each review of CEBaB's training set to probabilities, from its annotators' stars."""
    probabilities = {}
    for row in json.loads(gzip.decompress((corpora / "cebab/train.json.gz").read_bytes())):
        votes = [row["review_label_distribution"].get(str(stars), 0) for stars in range(1, 6)]
        neutral = _NEUTRAL_SHARE_OF_THREE_STARS * votes[2] / sum(votes)
        # The added 0.1 shares the rest evenly where every vote was for three stars.
        sides = np.array([sum(votes[:2]), 0, sum(votes[3:])]) + np.array([0.1, 0, 0.1])
        probabilities[row["description"]] = with_neutral(sides, neutral)
    return probabilities


def with_neutral(probabilities, neutral):
    """Set the neutral class's probability, and keep the odds between the other two."""
    negative, _, positive = probabilities
    scale = (1 - neutral) / (negative + positive)
    return np.array([scale * negative, neutral, scale * positive])


def dev_set(corpora):
    """Return the examples on which the probabilities are calibrated."""
    return [
        *tweets(corpora, "dev")[::2],
        *headlines(corpora, "dev"),
        *comments(corpora, "dev")[::8],
        *restaurant_reviews(corpora, "dev")[::4],
        *dynasent(corpora, 1, "dev")[::3],
    ]
