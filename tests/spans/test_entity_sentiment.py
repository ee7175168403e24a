"""The shipped en-entity-sentiment, and how its recipe composes examples."""

import random
import re

import pytest

import ner_app

CLASSES = {"+": "positive", "-": "negative", "=": "neutral"}


@pytest.fixture(scope="module")
def judge():
    return ner_app.load("en-entity-sentiment")


def parsed(marked):
    """Read a text in which a span is written as `[soup+]`, and return it with its spans."""
    text, *rest = re.split(r"\[(.*?)([-+=])\]", marked)
    spans = []
    for words, sign, after in zip(rest[::3], rest[1::3], rest[2::3], strict=True):
        spans.append((len(text), len(text) + len(words), CLASSES[sign]))
        text += words + after
    return text, spans


@pytest.mark.parametrize(
    "marked",
    [
        "Good [soup+], rude [staff-].",
        "[Toyota+] soars while [Nissan-] slumps",
        "[Nissan+] soars while [Toyota-] slumps",
        "The [battery+] lasts forever but the [screen-] scratches easily.",
        "We had the [lasagna=] and a bottle of [wine=].",
        "Hi [Maria=], could you send the figures to [Tom=] before Friday?",
        "[Donald Trump=] visited [Paris=] on Tuesday.",
        "[Google-] was fined by the [European Commission=].",
    ],
)
def test_it_reads_reviews_headlines_and_mail(judge, marked):
    text, spans = parsed(marked)
    assert [(span.start, span.end, span.label) for span in judge(text, spans).spans] == spans


def test_the_recipe_keeps_each_class_on_its_words(monkeypatch, request):
    monkeypatch.syspath_prepend(request.config.rootpath)
    from recipes.en_entity_sentiment import composing

    praise = composing.from_pieces([("the ", None), ("soup", "POSITIVE"), (" is good", None)])
    blame = composing.from_pieces([("rude ", None), ("staff", "NEGATIVE")])
    rng = random.Random(0)
    for _ in range(20):
        clause = composing.swapped(composing.joined(praise, blame, rng), lambda words: words * 2)
        sentence = composing.as_sentence(clause, rng)
        found = [(sentence.text[start:end], label) for start, end, label in sentence.spans]
        assert found == [("soupsoup", "positive"), ("staffstaff", "negative")]
