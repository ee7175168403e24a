"""Unlabelled text for the student of `distillation.py`. None of it is from a test set."""

import random
import sys
from itertools import accumulate, chain
from pathlib import Path

from measuring import RUNS

from ner_app.api.loading import read
from ner_app.distillation.transfer import capitalised_runs, with_other_names

sys.path.append(str(Path(__file__).parents[1] / "recipes"))
from plain_text import news, rich_in_names, up_to, wikipedia, words_of

# A third of CoNLL's training set is sport, and its names are the hardest to tell from context.
SPORT = set(
    """football soccer footballer cricket cricketer rugby tennis golf golfer baseball basketball
    hockey league club cup championship championships coach olympics cyclist skier skiing athlete
    tournament season team nba nfl nhl fc striker midfielder""".split()
)


def names_text(corpora, most_words):
    """Sentences rich in names. A longer text starts with a shorter one, and reuses its labels."""
    noise = random.Random(0)
    sport, others = [], []
    for text in wikipedia(corpora):
        (others if SPORT.isdisjoint(text.lower().split()) else sport).append(text)
    chosen = [
        *up_to(700_000, rich_in_names(sport, 30)),
        *up_to(700_000, rich_in_names(others, 9)),
        *up_to(500_000, rich_in_names(news(corpora), 50)),
    ]
    gold = [e.record()["tokens"] for e in read("ner", corpora / "conll2003/train.txt").examples]
    sentences = [*map(words_of, chosen), *_with_new_names(gold, map(words_of, sport), noise)]
    noise.shuffle(sentences)
    lines = ("".join(f"{word}\tO\n" for word in words) for words in _first(sentences, most_words))
    return _written("names.conll", lines)


def _with_new_names(gold, others, noise):
    """CoNLL's tables and headlines, which no other corpus has, with names from elsewhere."""
    names = [run for words in others for is_name, run in capitalised_runs(words) if is_name]
    for words in chain(gold, (words for words in gold if len(words) < 12)):
        if (changed := with_other_names(words, names, noise)) != words:
            yield changed


def _first(sentences, most_words):
    totals = accumulate(map(len, sentences))
    return [words for words, total in zip(sentences, totals, strict=True) if total <= most_words]


def _written(name, lines):
    RUNS.mkdir(parents=True, exist_ok=True)
    (RUNS / name).write_text("\n".join(lines) + "\n", encoding="utf-8")
    return RUNS / name
