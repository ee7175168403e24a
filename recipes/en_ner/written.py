"""Sentences that are labelled by construction: from templates, or with names put in."""

import re
from collections import Counter
from pathlib import Path

from ner_app import read
from recipes.grammar import Grammar
from recipes.templates import lists_for, tokenised, with_medical_words

#: This many sentences come from each list of templates.
COUNTS = {
    "table": 16_000,
    "line": 5_000,
    "hyphens": 2_500,
    "not_names": 2_000,
    "everyday": 5_000,
    "two_uses": 6_000,
    "layout": 4_000,
    "people_in_a_row": 2_000,
    "request": 2_000,
    "hashtags": 1_200,
    "compound_name": 1_000,
    "move": 800,
    "unknown_name": 5_000,
    "medical": 2_500,
}
_BEFORE_COMPOUNDS = ("the", "of", "and", "with")
_AFTER_COMPOUNDS = ("are", "were", "have", "and", ",", ".")
_PLURAL = re.compile(r"[a-z]+[^su']s")
_SMALL_WORDS = set("a an the and or but of in on at to for by with as from".split())


def grammar(corpora, found, rng):
    """Return the templates. `found` are labelled sentences, whose names fill out the lists."""
    lists = with_medical_words(lists_for(Path(__file__).parent, found), corpora)
    lists["compound"] = _compounds(found)
    return Grammar(lists, rng)


def from_templates(grammar):
    """Return the sentences of each list of templates, by its name."""
    return {name: [tokenised(grammar.pieces(name)) for _ in range(n)] for name, n in COUNTS.items()}


def comments(corpora, grammar, conventions):
    """Return Reddit comments with a name wherever the corpus hid one, and as many with none."""
    named, plain = [], []
    for example in read("sentiment", corpora / "goemotions/train.csv").examples:
        first, *rest = parts = example.text.split("[NAME]")
        if "[" not in "".join(parts) and _has_no_name(" ".join(parts), conventions):
            pieces = [(first, None)]
            for after in rest:
                pieces += [(grammar.text("someone"), "PER"), (after, None)]
            (named if rest else plain).append(tokenised(pieces))
    return named + plain[: len(named)]


def _has_no_name(text, conventions):
    has_inner_capital = re.search(r"[a-z,] +(?!I\b)[A-Z]", text)
    words = re.findall(r"[^\W\d_]{3,}", text.lower())
    return not has_inner_capital and conventions.ordinary.issuperset(words)


def _compounds(sentences):
    """Find pairs such as "cotton mills": a word that some name also has, and then a plural."""
    in_names = set()
    for words, mentions in sentences:
        in_names.update(word.lower() for m in mentions for word in words[m.first : m.end])
    first_words = set(filter(str.isalpha, in_names)) - _SMALL_WORDS

    pairs = Counter()
    for words, _ in sentences:
        for before, first, second, after in zip(*(words[n:] for n in range(4)), strict=False):
            stands_alone = before in _BEFORE_COMPOUNDS and after in _AFTER_COMPOUNDS
            if stands_alone and first in first_words and _PLURAL.fullmatch(second):
                pairs[f"{first} {second}"] += 1
    return list(pairs)
