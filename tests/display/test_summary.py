"""The summary page, in headless Chromium."""

import random
from collections import Counter

import pandas
import pytest
from browsing import HOSTILE, assert_accessible
from support import run

import ner_app
from ner_app import Document, Entity
from ner_app.tasks.ner import summary as summaries

SENTIMENTS = ("negative", "neutral", "positive")
NAMES = {"IBM": "ORG", "I.B.M.": "ORG", "Ada Lovelace": "PER", HOSTILE: "ORG", "W" * 90: "LOC"}
# For each name: its total, the counts beside its bar, its bar's parts, and its lists.
BARS = """bars => bars.map(bar => ({
    name: bar.querySelector('.name').textContent,
    total: bar.querySelector('.total').textContent,
    counts: [...bar.querySelectorAll('.counts > span')].map(count => count.textContent),
    parts: [...bar.querySelectorAll('.bar i')].map(part => Number(part.style.flexGrow)),
    titles: [...bar.querySelectorAll('details > summary')].slice(1).map(title => title.textContent),
    lists: [...bar.querySelectorAll('ol')].map(
        list => [...list.children].map(item => item.querySelector('p').textContent)),
}))"""


@pytest.fixture(scope="module")
def documents():
    """Each text says which sentiment its entity was given."""
    rng = random.Random(0)
    documents = []
    for _ in range(200):
        name = rng.choice(list(NAMES))
        sentiment = rng.choice([*SENTIMENTS, None])
        entity = Entity(0, len(name), NAMES[name], name, 0.9, sentiment=sentiment)
        text = f"{name} is {sentiment or 'not judged'}"
        documents.append(Document(text, [entity], sentiments=SENTIMENTS))
    return documents


def test_every_count_agrees_with_the_list_that_it_opens(page, documents, tmp_path):
    summary = ner_app.summarise(documents, group=True)
    summary.save(tmp_path / "summary.html")
    page.goto((tmp_path / "summary.html").as_uri())

    listed = Counter()
    bars = page.locator(".ranked").evaluate_all(BARS)
    for bar in bars:
        sizes = [len(sentences) for sentences in bar["lists"]]
        kinds = [{text.rpartition(" is ")[2] for text in texts} for texts in bar["lists"]]
        expected = [f"{size} {kind}" for size, (kind,) in zip(sizes, kinds, strict=True)]
        assert bar["counts"] == bar["titles"] == expected
        assert bar["parts"] == sizes and int(bar["total"]) == sum(sizes)
        listed.update(text for texts in bar["lists"] for text in texts)
    assert listed == Counter(document.text for document in documents)
    frame = summary.to_frame()
    totals = {bar["name"]: int(bar["total"]) for bar in bars}
    assert totals == dict(zip(frame["entity"], frame["mentions"], strict=True)) and len(totals) == 4

    assert not page.locator("li").first.is_visible()
    for title in page.locator(".ranked > summary").all():
        title.press("Enter")
    page.locator(".ranked details:not([open]) > summary").first.press("Enter")
    assert page.locator("li").first.is_visible()
    assert_accessible(page)


def test_a_list_that_is_cut_says_so_and_keeps_its_count(documents, monkeypatch):
    monkeypatch.setattr(summaries, "PAGE_SENTENCES", 40)
    page = ner_app.summarise(documents).to_html()
    count = sum(document.text == "IBM is positive" for document in documents)
    assert page.count("<li>") == 40 and f"These are the first 2 of {count}." in page


def test_a_long_text_gives_only_the_sentence_and_a_series_its_label():
    texts = pandas.Series(["It rained. " * 50 + "We flew to Oslo. It was late."], index=["trip"])
    summary = ner_app.load().pipe(texts).summary()
    drawn = summary._repr_html_()
    assert "We flew to <mark" in drawn and "rained" not in drawn and "row trip" in drawn
    assert "1 mention of 1 name in 1 text" in repr(summary)


def test_the_command_writes_the_page_even_with_no_names(tmp_path):
    (tmp_path / "notes.txt").write_text("Nothing here.\nAda Lovelace flew to Oslo.\n")
    run("tag", "--input", tmp_path / "notes.txt", "--counts", "--output", tmp_path / "a.html")
    page = (tmp_path / "a.html").read_text()
    assert "People (PER)" in page and ">notes.txt:2<" in page
    run("tag", "Nothing here.", "--counts", "--output", tmp_path / "a.html")
    assert "0 mentions" in (tmp_path / "a.html").read_text()
