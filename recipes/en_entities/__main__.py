"""Rebuild models/en-entities: python -m recipes.en_entities CORPORA_FOLDER"""

import random
import sys
from pathlib import Path

from ner_app.tasks.ner.sentences import Sentence
from ner_app.text.tokenizer import Tokenizer
from recipes import shipping, templates
from recipes.en_entities import teacher, texts
from recipes.grammar import Grammar
from recipes.sentences import from_examples, to_example

_AS_CONLL = {"PERSON": "PER", "GPE": "LOC", "ORG": "ORG", "NORP": "MISC"}
_WRITTEN, _HELD_OUT = 20_000, 2500  # sentences
_BRACKETS = {"(": "-LRB-", ")": "-RRB-"}


def gather(corpora, tokenizer):
    """The training sentences, and the dev examples. No person's labels are among either."""
    noise, plain = random.Random(0), [t for some in texts.gather(corpora).values() for t in some]
    examples = teacher.taught(list(dict.fromkeys(plain)))
    noise.shuffle(examples)
    # Where the teacher's entity cuts one of our tokens, the sentence is left out.
    found = [
        s
        for s in from_examples(examples[_HELD_OUT:], tokenizer)
        if all(m.label for m in s.mentions)
    ]
    found = [_as_transcribed(s) if noise.random() < 0.06 else s for s in found]
    renamed = (
        Sentence(words, [m._replace(label=_AS_CONLL.get(m.label)) for m in mentions])
        for words, mentions in found
    )
    grammar = Grammar(templates.lists_for(Path(__file__).parent, renamed), noise)
    written = [templates.tokenised(grammar.pieces("written")) for _ in range(_WRITTEN)]
    return found + written, examples[:_HELD_OUT]


def _as_transcribed(sentence):
    """With the escapes of treebank files, which people bring as they are."""
    words = [_BRACKETS.get(word, word) for word in sentence.words]
    words[-1] = "/" * (words[-1] in ".?") + words[-1]
    return sentence._replace(words=words)


def train(corpora, out, **changes):
    settings = shipping.settings("ner", Path(__file__).parent, changes)
    sentences, dev = gather(corpora, Tokenizer.build(settings.split_characters))
    shipping.train_tagger(list(map(to_example, sentences)), dev, settings, out)


if __name__ == "__main__":
    train(Path(sys.argv[1]), shipping.RUNS / "en-entities")
    shipping.ship(shipping.RUNS / "en-entities", "en-entities")
