"""Rebuild models/multi-ner: python -m recipes.multi_ner CORPORA_FOLDER"""

import sys
from dataclasses import replace
from pathlib import Path

import ner_app
from ner_app.text.scripts import script_of
from recipes import plain_text, shipping
from recipes.en_encoder import texts
from recipes.multi_ner import corpora as sources
from recipes.sentences import from_examples

#: For each language, these are the most sentences to learn from, and how many get a switched copy.
#: The encoder has already read German, Russian and English, and switched copies of them.
SENTENCES = {
    "de": (9000, 0),
    "pt": (7000, 4000),
    "sv": (2500, 0),
    "en": (4000, 2000),
    "hr": (7000, 3500),
    "sk": (7000, 3000),
    "fi": (8000, 0),
    "ru": (9000, 0),
}
JAPANESE_REPEATS = 2
WIKIPEDIA_WORDS = 2_100_000  # of which only the sentences with accented names are kept
DEV_SENTENCES = 300  # of each language
LONGEST_FALSE_FRIEND = 3  # letters


def gather(corpora):
    """Return the examples to learn from."""
    examples = sources.gold(corpora, "ja", "train") * JAPANESE_REPEATS
    for language, (most, switched_count) in SENTENCES.items():
        chosen = sources.sample(sources.gold(corpora, language, "train"), most)
        if switched_count:
            examples += sources.code_switched(from_examples(chosen[:switched_count]))
        if language == "pt":
            chosen[::2] = sources.contracted(chosen[::2])
        examples += chosen
    articles = plain_text.up_to(WIKIPEDIA_WORDS, texts.articles(corpora))
    return examples + sources.code_switched(sources.wikipedia(articles))


def without_false_friends(model):
    """Give each short word in Latin script the learned vector of an unknown word.

    Such words mean other things in other languages. What the model learns of "el" and "al" from
    names makes it take Spanish articles into names, which costs 4 points on Spanish dev data. Word
    dropout has taught it to do without those vectors, and its own languages lose next to nothing.
    """
    embeddings = model.weights["words/embeddings"].copy()
    for row, word in enumerate(model.lexicon.words, start=1):
        if len(word) <= LONGEST_FALSE_FRIEND and word.isalpha() and script_of(word[0]) == "LATIN":
            embeddings[row] = embeddings[0]
    return replace(model, weights=model.weights | {"words/embeddings": embeddings})


def main(corpora):
    corpora = Path(corpora)
    dev = []
    for language in sources.FILES:
        dev += sources.gold(corpora, language, "dev")[:DEV_SENTENCES]
    out = shipping.RUNS / "multi-ner"
    config = Path(__file__).with_name("settings.toml")
    options = {"from_model": "multi-encoder", "config": config, "resume": True}
    ner_app.train("ner", gather(corpora), dev=dev, out=out, **options)
    shipping.ship(out, "multi-ner", without_false_friends)


if __name__ == "__main__":
    main(*sys.argv[1:])
