"""Rebuild models/multi-encoder: python -m recipes.multi_encoder CORPORA_FOLDER"""

import sys
from collections import Counter
from pathlib import Path

import ner_app
from recipes import chinese, plain_text, shipping
from recipes.en_encoder import corpora as english
from recipes.en_encoder import texts
from recipes.multi_encoder import corpora as sources
from recipes.switching import Switcher

WIKIPEDIA_WORDS = 2_100_000
NEWS_WORDS = 600_000
#: One English sentence in this many stays English, and the others are code-switched.
UNSWITCHED_STRIDE = 4
#: For each English corpus that has a head to itself, these are its files.
ANNOTATED = {
    "redocred": ["redocred/dev.conll", "redocred/test.conll"],
    "btc": ["btc/train.conll"],
    "snips": ["snips/train"],
}


def from_german(corpora):
    sentences = list(sources.german(corpora))
    switcher = Switcher(words for words, _ in sentences)
    yield None, sentences, 2
    # Each copy is switched anew.
    yield None, sources.switched(sentences * 2, switcher)


def from_russian(corpora):
    sentences = list(sources.russian(corpora))
    to_cyrillic = Switcher((words for words, _ in sentences), "CYRILLIC")
    to_latin = Switcher(words for words, _ in sentences)
    yield None, sentences, 3
    yield None, sources.switched(sentences, to_cyrillic)
    yield None, sources.transliterated(sentences), 2
    yield None, sources.transliterated(sources.switched(sentences * 2, to_latin))


def from_english(corpora):
    titles = texts.articles(corpora)
    sentences = list(sources.english(plain_text.up_to(WIKIPEDIA_WORDS, titles), titles))
    news = (text for text in texts.news(corpora) if not texts.held_out(corpora).has(text))
    sentences += sources.english(plain_text.up_to(NEWS_WORDS, news))
    switcher = Switcher(words for words, _ in sentences)

    def mostly_switched(some, head):
        some = list(some)
        yield from some[::UNSWITCHED_STRIDE]
        del some[::UNSWITCHED_STRIDE]
        yield from sources.switched(some, switcher, head)

    yield None, mostly_switched(sentences, sources.NAMES)

    usual = english.usual_spellings(Counter(word for words, _ in sentences for word in words))
    lower_cased = english.annotated(corpora, "multiconer2_en/train.conll.gz")
    truecased = [english.truecased(sentence, usual) for sentence in lower_cased]
    yield None, mostly_switched(english.for_head("multiconer", truecased), "multiconer")
    for head, files in ANNOTATED.items():
        annotated = english.for_head(head, english.annotated(corpora, *files))
        yield None, mostly_switched(annotated, head)


def gather(corpora):
    """Yield each corpus as `ner_app.pretrain` takes it.

    The shared head comes first, so it is the one that the encoder keeps as its boundary head.
    """
    yield from from_german(corpora)
    yield from from_russian(corpora)
    yield None, sources.chinese_fine_types(corpora), 2
    yield None, sources.chinese(corpora)
    yield from from_english(corpora)


def main(corpora):
    out = shipping.RUNS / "multi-encoder"
    config = Path(__file__).with_name("settings.toml")
    ner_app.pretrain(gather(Path(corpora)), out=out, config=config, resume=True)
    # It has read only simplified Chinese, which this tokenizer makes of the traditional script.
    shipping.ship_encoder(out, "multi-encoder", chinese.folding_tokenizer())


if __name__ == "__main__":
    main(*sys.argv[1:])
