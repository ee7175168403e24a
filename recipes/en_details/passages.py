"""Passages to learn from: real text with invented details put in, and sentences from templates.

A passage is a list of pieces, each a pair of some text and its label or None. Real text keeps the
names that its corpus marks. Its other details are found by the patterns: a birth date is kept and
labelled, and a text with any other is left out, since a pattern may have cut that detail short.
"""

import gzip
import json
import random
import re
import sysconfig
from pathlib import Path

from ner_app import read
from ner_app.rules import details
from ner_app.rules.matchers import Match, longest_matches
from ner_app.tasks.ner.sentences import as_written
from recipes.en_details import invented
from recipes.grammar import Grammar, read_lists

_RECIPE = Path(__file__).parent
# Re-DocRED is no benchmark of names, so both of its files are training data.
_ANNOTATED_FILES = (
    "btc/train.conll",
    "uner_en_ewt/train.iob2",
    "redocred/dev.conll",
    "redocred/test.conll",
)

# A frame is filled with one of these kinds of value, which has this label and this weight.
_KINDS = {
    "address": ("ADDRESS", 8),
    "postcode": ("POSTCODE", 4),
    "phone": ("PHONE", 6),
    "account": ("ACCOUNT", 12),
    "national_id": ("NATIONAL_ID", 6),
    "card": ("CARD", 1),
    "birth_date": ("BIRTH_DATE", 5),
    "user": ("USER", 7),
    "secret": ("SECRET", 7),
    "pin": ("SECRET", 3),
    "reference": ("REFERENCE", 12),
    "version": ("REFERENCE", 3),
    "amount": (None, 4),
    "quantity": (None, 3),
    "date": (None, 5),
    "timestamp": (None, 2),
    "town": (None, 2),
    "company": (None, 2),
    "someone": (None, 2),
    "email": (None, 1),
    "word": (None, 2),
}
# These are the lists of templates, with their weights.
_TEMPLATES = {
    "frame": 36,
    "empty_frame": 5,
    "about_address": 14,
    "about_phone": 4,
    "about_number": 3,
    "about_birth": 2,
    "about_login": 4,
    "about_nothing": 20,
    "about_person": 4,
    "signature": 2,
    "log": 10,
}
_LEFT_OUT_LABELS = set(details.LABELS) - {"URL", "EMAIL", "HANDLE"}
_HANDLE = re.compile(r"@ ?[A-Za-z_]\w+(?!\.?\w)")
_BEFORE_PLACE = re.compile(r"\b(?:at|to|from|near) $")

# An invented value of this list and label replaces each of these slots of the dialogues.
_SLOTS = {
    "address": ("address", "ADDRESS"),
    "street_address": ("address", "ADDRESS"),
    "venue_address": ("address", "ADDRESS"),
    "address_of_location": ("address", "ADDRESS"),
    "phone_number": ("phone", "PHONE"),
    "recipient_account_name": ("given", "PER"),
}
# These slots may hold a person's name or an address, which the corpus does not mark as such.
_UNCLEAR_SLOT = re.compile(r"_name$|artist|album|title|directed_by|destination$|_location$|venue$")


def training_set(corpora):
    """Return the texts to learn from, each with its spans."""
    rng = random.Random(0)
    grammar = _grammar(False, 10_000, rng)
    sentences = [from_template(grammar, rng) for _ in range(52_000)]
    sentences += dialogues(corpora / "sgd/train.jsonl.gz", grammar, rng)
    sentences += [[(line, None)] for line in rng.sample(source_lines(), 4000)]
    for file in _ANNOTATED_FILES:
        # Real numbers are the best counter-examples, so every sentence that has one is kept.
        for passage in annotated(corpora / file, grammar, rng):
            if any(re.search(r"\d", text) for text, _ in passage) or rng.random() < 0.35:
                sentences.append(passage)
    return list(map(as_text, mixed(sentences, rng)))


def dev_set(corpora):
    """Return texts whose wording and real sentences are not in the training set."""
    rng = random.Random(1)
    grammar = _grammar(True, 500, rng)
    sentences = [from_template(grammar, rng) for _ in range(1000)]
    sentences += rng.sample([*annotated(corpora / "uner_en_ewt/dev.iob2", grammar, rng)], 500)
    return list(map(as_text, mixed(sentences, rng)))


def _grammar(is_dev, pool_size, rng):
    """Return the templates with their invented values. Dev has its own wording and locales."""
    lists = read_lists(_RECIPE.parent / "lists/names.txt")
    lists |= read_lists(_RECIPE / "templates.txt")
    if is_dev:
        lists |= read_lists(_RECIPE / "dev.txt")
    locales = invented.DEV_LOCALES if is_dev else invented.TRAINING_LOCALES
    return Grammar(lists | invented.pools(locales, pool_size, rng), rng)


def from_template(grammar, rng):
    """Return a sentence or a few lines from one template."""
    [name] = rng.choices(list(_TEMPLATES), list(_TEMPLATES.values()))
    template = rng.choice(grammar.lists[name])
    [kind] = rng.choices(list(_KINDS), [weight for _, weight in _KINDS.values()])
    label, _ = _KINDS[kind]
    template = template.replace("<value>", f"<{kind}:{label}>" if label else f"<{kind}>")
    template = template.replace("<noun>", f"<{kind}_noun>")
    template = template.replace("<Noun>", f"<{kind.capitalize()}_noun>")
    template = template.replace("<NOUN>", f"<{kind.upper()}_NOUN>")
    return grammar.filled(template)


def annotated(path, grammar, rng):
    """Yield a corpus's sentences, in which some places have become invented addresses."""
    for example in map(as_written, read("ner", path).examples):
        text = example.text
        found = details.find_details(text, _LEFT_OUT_LABELS) if re.search(r"\d", text) else []
        if any(match.label != "BIRTH_DATE" for match in found):
            continue
        found += [Match(*handle.span(), "USER") for handle in _HANDLE.finditer(text)]
        found += [Match(*span) for span in example.spans if span.label in ("PER", "LOC")]

        passage = []
        for words, label in _cut(text, longest_matches(found)):
            # The corpus of tweets parts a handle from its @, which few other texts do.
            if label == "USER" and rng.random() < 0.7:
                words = words.replace(" ", "")
            elif label == "LOC":
                label = None
                if _BEFORE_PLACE.search(passage[-1][0]) and rng.random() < 0.4:
                    words, label = grammar.text("address"), "ADDRESS"
                elif rng.random() < 0.15:
                    words = grammar.text("town")
            passage.append((words, label))
        yield passage


def dialogues(path, grammar, rng):
    """Yield utterances in which most addresses and telephone numbers are invented ones."""
    with gzip.open(path, "rt", encoding="utf-8") as lines:
        records = list(map(json.loads, lines))
    for record in records:
        slots = [Match(slot["start"], slot["end"], slot["label"]) for slot in record["entities"]]
        marked = [slot for slot in slots if slot.label in _SLOTS]
        if any(_UNCLEAR_SLOT.search(slot.label) for slot in slots if slot not in marked):
            continue
        # Utterances without a detail are many and much alike, so few are kept.
        if not marked and (not slots or rng.random() > 0.12):
            continue
        passage = []
        for words, slot in _cut(record["text"], longest_matches(marked)):
            pool, label = _SLOTS.get(slot, (None, None))
            if pool and rng.random() < 0.7:
                words = grammar.text(pool)
            passage.append((words, label))
        yield passage


def source_lines():
    """Return lines of Python's standard library with numbers in them, none of which is personal."""
    lines = set()
    for path in Path(sysconfig.get_path("stdlib")).glob("*.py"):
        lines.update(map(str.strip, path.read_text("utf-8", "replace").splitlines()))
    return sorted(line for line in lines if 12 <= len(line) <= 80 and re.search(r"\d", line))


def _cut(text, matches):
    """Yield a text as pieces, given matches that are in order and do not overlap."""
    end = 0
    for match in matches:
        yield text[end : match.start], None
        yield text[match.start : match.end], match.label
        end = match.end
    yield text[end:], None


def mixed(sentences, rng):
    """Shuffle sentences into passages of one to four, since the tagger reads whole paragraphs."""
    rng.shuffle(sentences)
    while sentences:
        passage = sentences.pop()
        for _ in range(min(rng.choice([0, 0, 0, 1, 1, 2, 3]), len(sentences))):
            ends_sentence = "".join(text for text, _ in passage).endswith((".", "?", "!"))
            gap = " " if ends_sentence and rng.random() < 0.7 else "\n"
            passage = [*passage, (gap, None), *sentences.pop()]
        yield passage


def as_text(passage):
    """Return a passage's text, and its spans as (start, end, label)."""
    text = ""
    spans = []
    for words, label in passage:
        words = words.replace(invented.LINE_BREAK, "\n")
        if label:
            spans.append((len(text), len(text) + len(words), label))
        text += words
    return text, spans
