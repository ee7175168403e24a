"""Everyday text: sentences of reviews, mail and chat, polite letters, and emoji."""

import gzip
import json
import re

import numpy as np

from recipes import plain_text
from recipes.en_sentiment import teachers
from recipes.en_sentiment.texts import LABELS, Text, restaurant_reviews
from recipes.plain_text import corpus_text, sentences_of, shuffled, up_to

_EVENTS = "bad_event", "plain_event", "good_event"
_EMOJI = "bad_emoji", "plain_emoji", "good_emoji"


def of_class(text, number):
    return Text(text, 0.94 if number == 1 else 0.03, number / 2, 1.0)


def written(grammar, events):
    """Pairs of a sentence and its class's number."""
    said = [(t, n) for n, label in enumerate(LABELS) for t in grammar.lists[f"said_{label}"]]
    shares = zip(_EVENTS, (1, 0.5, 0.25), strict=True)
    return said + [
        (grammar.text(name), number)
        for number, (name, share) in enumerate(shares)
        for _ in range(int(share * events))
    ]


def real_sentences(corpora, grammar):
    """For both teachers. The probe learns from our sentences and DynaSent's second dev set."""
    rows = gzip.decompress((corpora / "dynasent/round2_dev.jsonl.gz").read_bytes()).splitlines()
    hard = [(row["sentence"], LABELS.index(row["gold_label"])) for row in map(json.loads, rows)]
    reviews = (s for review in restaurant_reviews(corpora) for s in sentences_of(review.text))
    web = [
        text for genre, text in plain_text.web(corpora) if genre in ("reviews", "email", "answers")
    ]
    tweets = corpus_text(corpora, "btc/train.conll") + corpus_text(corpora, "wnut17/train.conll")
    tweets = (re.sub(r"http\S*", "", text).strip() for text in tweets)
    texts = [*up_to(90_000, shuffled(reviews)), *shuffled(web), *up_to(70_000, shuffled(tweets))]
    texts = [text for text in texts if 0 < text.count(" ") < 35]
    shares = teachers.class_shares(texts, written(grammar, 60) + hard)
    found = [
        Text(text, neutral, positive / (negative + positive), 0.55)
        for text, (negative, neutral, positive) in zip(texts, shares.tolist(), strict=True)
    ]
    return found + [of_class(*pair) for pair in hard] * 2


def as_typed(text, noise):
    return text[0].upper() + text[1:] + noise.choice(["", ".", "."]) * text[-1].isalnum()


def letters(bodies, grammar, noise, count):
    """A greeting, thanks and a plain request change nothing."""
    plain = grammar.lists["said_neutral"]
    for body in noise.choices(bodies, k=count):
        opening = [grammar.text("greeting")] * (noise.random() < 0.55)
        closing = [grammar.text("closing")] * (noise.random() < 0.85)
        before, after = (
            [as_typed(noise.choice(plain), noise)] * (noise.random() < 0.3) for _ in "ab"
        )
        parts = [*opening, *before, as_typed(body.text, noise), *after, *closing]
        yield body._replace(text=" ".join(parts), trust=1.0)


def with_emoji(bodies, grammar, noise, count):
    """An emoji decides a neutral text. Beside an opinion, it agrees or says nothing."""
    for body in noise.choices(bodies, k=count):
        number = noise.choice([0, 0, 0, 1, 2, 2, 2])
        emoji = grammar.text(_EMOJI[number])
        emoji = noise.choice(
            [emoji, emoji, emoji, f"{emoji} {emoji}", f"{emoji} {grammar.text(_EMOJI[number])}"]
        )
        text = noise.choice(
            [f"{body.text.rstrip('.')} {emoji}"] * 4
            + [f"{body.text} {emoji}", f"{emoji} {body.text}"]
        )
        if noise.random() < 0.08:
            yield of_class(emoji, number)
        elif body.neutral > 0.6:
            yield of_class(text, number)
        elif number == 1 or np.isclose(body.positive, number / 2, atol=0.2):
            yield body._replace(text=text, trust=1.0)
