"""Rebuild models/multi-ner: python -m recipes.multi_ner CORPORA_FOLDER [LANGUAGE]...

With languages named, it learns from those alone and ships nothing: the model is for measuring.
"""

import random
import sys
from dataclasses import replace
from pathlib import Path

from ner_app import read
from recipes import plain_text, shipping
from recipes.sentences import from_examples, to_example
from recipes.switching import ELIDED, Switcher
from recipes.tagging_teachers import SentenceTeacher

FILES = {
    "de": "germeval2014/{}.iob2*",
    "pt": "uner_pt_bosque/{}.iob2*",
    "sv": "uner_sv_talbanken/{}.iob2*",
    "en": "uner_en_ewt/{}.iob2*",
}
LABELS = "PER", "ORG", "LOC"
_MOST = {"de": 12_000, "pt": 7000, "sv": 3000, "en": 6000}  # sentences
_FOR_THE_TEACHER, _DEV = 1100, 500  # sentences of a language
_TAUGHT_WORDS = 120_000


def gold(corpora, language, split):
    """GermEval's other names, adjectives and parts of words are left unmarked, as in the rest."""
    examples = read("ner", next(corpora.glob(FILES[language].format(split)))).examples
    return [replace(e, spans=[s for s in e.spans if s.label in LABELS]) for e in examples]


def _sample(examples, count):
    """Sentences with names are three times as likely as others."""
    noise = random.Random(0)
    return sorted(examples, key=lambda e: noise.expovariate(3 if e.spans else 1))[:count]


def gather(corpora, languages):
    """The training sentences and the dev examples.

    The teacher learns from no German, so that a model which never saw that can be measured.
    """
    training = {language: gold(corpora, language, "train") for language in languages}
    dev = {language: gold(corpora, language, "dev")[:_DEV] for language in languages}
    taught_from = [language for language in languages if language != "de"]
    teacher = SentenceTeacher(
        "FacebookAI/xlm-roberta-base",
        [e for language in taught_from for e in _sample(training[language], _FOR_THE_TEACHER)],
        [e for language in taught_from for e in dev[language][:200]],
    )
    # Sentences with accents hold names from all over Europe.
    foreign = (text for text in plain_text.wikipedia(corpora) if _has_accents(text))
    texts = plain_text.up_to(_TAUGHT_WORDS, plain_text.rich_in_names(foreign, 7))
    found = teacher(list(map(plain_text.words_of, texts)))
    for language, some in training.items():
        found += from_examples(_sample(some, _MOST[language]))
    return found + code_switched(found, 0.7), [e for some in dev.values() for e in some]


def code_switched(sentences, share):
    """Return code-switched copies of this share of the sentences."""
    switcher = Switcher(words for words, _ in sentences)
    copies = []
    for sentence in random.Random(0).sample(sentences, int(share * len(sentences))):
        types = [""] * len(sentence.words)
        for first, end, label in sentence.mentions:
            types[first:end] = [label] * (end - first)
        copies.append(sentence._replace(words=switcher(sentence.words, types)))
    return copies


def _has_accents(text):
    return any("À" <= letter <= "ž" for letter in text)


def train(sentences, dev, out, **changes):
    settings = shipping.settings("ner", Path(__file__).parent, changes)
    tokenizer = plain_text.TOKENIZER.with_clitics({"prefixes": ELIDED})
    shipping.train_tagger(list(map(to_example, sentences)), dev, settings, out, tokenizer)


def main(corpora, *languages):
    out = shipping.RUNS / "-".join(["multi-ner", *languages])
    train(*gather(Path(corpora), languages or tuple(FILES)), out)
    if not languages:
        shipping.ship(out, "multi-ner")


if __name__ == "__main__":
    main(*sys.argv[1:])
