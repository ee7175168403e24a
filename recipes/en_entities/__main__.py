"""Rebuild models/en-entities: python -m recipes.en_entities CORPORA_FOLDER"""

import random
import re
import sys
from pathlib import Path

import ner_app
from ner_app.tasks.ner.sentences import Sentence
from ner_app.text.tokenizer import Tokenizer
from recipes import altering, shipping, templates
from recipes.en_entities.taught import taught
from recipes.grammar import Grammar
from recipes.sentences import from_spans, to_example

#: OntoNotes cuts words at every hyphen, and so does settings.toml.
TOKENIZER = Tokenizer.build("-")
#: This many sentences come from each list of templates.
TEMPLATE_COUNTS = {
    "written": 18_000,
    "form": 3_000,
    "amounts": 2_500,
    "owner": 1_200,
    "web_page": 1_500,
    "list_row": 800,
    "people_in_a_row": 1_500,
    "request": 1_500,
    "hashtags": 800,
    "compound_name": 800,
    "move": 400,
    "unknown_name": 2_000,
    "medical": 2_000,
}
#: An epoch reads the transformer's sentences this often.
TRANSFORMER_REPEATS = 3
#: A short second stage has these templates, beside this many of the first stage's sentences.
SECOND_TEMPLATE_COUNTS = {"medical": 7_000, "compound_name": 1_500}
SECOND_SENTENCES = 16_000
DEV_SENTENCES = 400  # of the transformer's, and four times as many of the guessed
MARKED_UP_COPIES = 2000
TRANSCRIBED_SHARE = 0.06
_AS_CONLL = {"PERSON": "PER", "GPE": "LOC", "ORG": "ORG", "NORP": "MISC"}
# The shared templates have CoNLL's labels.
_FROM_CONLL = {"PER": "PERSON", "LOC": "GPE"}
_DISEASE = re.compile("disease|syndrome")
_BRACKETS = {"(": "-LRB-", ")": "-RRB-"}


def gather(corpora):
    """Return the sentences of both stages, and those of the dev set. All are model-labelled."""
    rng = random.Random(0)
    answered, guessed = (list(from_spans(pairs, TOKENIZER)) for pairs in taught(corpora))
    rng.shuffle(answered)
    rng.shuffle(guessed)
    dev = answered[:DEV_SENTENCES] + guessed[: 4 * DEV_SENTENCES]
    found = answered[DEV_SENTENCES:] * TRANSFORMER_REPEATS + guessed[4 * DEV_SENTENCES :]

    short = [sentence for sentence in found if len(sentence.words) <= 16]
    marked_up = [altering.marked_up(s, rng) for s in rng.sample(short, MARKED_UP_COPIES)]
    grammar = template_grammar(corpora, found, rng)
    written = from_templates(grammar, TEMPLATE_COUNTS)
    found = [as_transcribed(s) if rng.random() < TRANSCRIBED_SHARE else s for s in found]
    first = found + marked_up + written

    # The teachers label "Crohn's disease" as a person, so the sample leaves such sentences out.
    usual = [sentence for sentence in first if not _DISEASE.search(" ".join(sentence.words))]
    second = rng.sample(usual, SECOND_SENTENCES) + from_templates(grammar, SECOND_TEMPLATE_COUNTS)
    return first, second, dev


def template_grammar(corpora, found, rng):
    """Return the templates, whose lists of names are filled out from the `found` sentences."""
    renamed = (
        Sentence(words, [m._replace(label=_AS_CONLL.get(m.label)) for m in mentions])
        for words, mentions in found
    )
    lists = templates.lists_for(Path(__file__).parent, renamed)
    return Grammar(templates.with_medical_words(lists, corpora), rng)


def from_templates(grammar, counts):
    sentences = []
    for name, count in counts.items():
        for _ in range(count):
            pieces = [(text, _FROM_CONLL.get(label, label)) for text, label in grammar.pieces(name)]
            sentences.append(templates.tokenised(pieces, TOKENIZER))
    return sentences


def as_transcribed(sentence):
    """Write the sentence with the escapes of treebank files, which people bring as they are."""
    words = [_BRACKETS.get(word, word) for word in sentence.words]
    if words[-1] in (".", "?"):
        words[-1] = "/" + words[-1]
    return sentence._replace(words=words)


def main(corpora):
    first, second, dev = (list(map(to_example, some)) for some in gather(Path(corpora)))
    start = shipping.RUNS / "en-entities-first-stage"
    out = shipping.RUNS / "en-entities"
    options = {"dev": dev, "config": Path(__file__).with_name("settings.toml"), "resume": True}
    ner_app.train("ner", first, out=start, from_model="en-encoder", **options)
    gently = {"epochs": 1, "learning_rate": 0.001, "vocabulary_size": 1000}
    ner_app.train("ner", second, out=out, from_model=start, **options, **gently)
    shipping.ship(out, "en-entities")


if __name__ == "__main__":
    main(*sys.argv[1:])
