"""Rebuild models/zh-ner: python -m recipes.zh_ner CORPORA_FOLDER"""

import sys
from pathlib import Path

import numpy as np

from ner_app import read
from recipes import shipping
from recipes.chinese import folding_tokenizer, gsd, is_held_out, simplified, wikipedia
from recipes.plain_text import sentences_of, shuffled, words_of
from recipes.sentences import from_examples, to_example
from recipes.tagging_teachers import SentenceTeacher

_CHARACTERS = 1_050_000  # of Wikipedia, for the teacher
_GOLD_COPIES = 2


def unlabelled(corpora):
    """Sentences of Wikipedia, less any that are in GSDSimp's dev or test set."""
    articles = wikipedia(corpora)
    texts = shuffled(t for t in sentences_of(articles.replace("\n", "\n\n")) if 8 <= len(t) <= 120)
    texts = texts[: np.searchsorted(np.cumsum(list(map(len, texts))), _CHARACTERS)]
    # MultiCoNER's sentences are rich in names, but its tags are machine-made and partial.
    named = read("ner", corpora / "multiconer2_zh/train.conll.gz").examples
    texts = shuffled(simplified(e.text) for e in named if not e.text.isascii()) + texts
    return [words_of(text) for text in texts if not is_held_out(corpora, text)]


def gather(corpora):
    gold, dev = gsd(corpora, "train"), gsd(corpora, "dev")
    teacher = SentenceTeacher("google-bert/bert-base-chinese", gold, dev)
    return teacher(unlabelled(corpora)) + from_examples(gold) * _GOLD_COPIES, dev


def train(sentences, dev, out, **changes):
    settings = shipping.settings("ner", Path(__file__).parent, changes)
    shipping.train_tagger(list(map(to_example, sentences)), dev, settings, out, folding_tokenizer())


if __name__ == "__main__":
    train(*gather(Path(sys.argv[1])), shipping.RUNS / "zh-ner")
    shipping.ship(shipping.RUNS / "zh-ner", "zh-ner")
