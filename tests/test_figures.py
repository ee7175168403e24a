"""The published figures are those of benchmarks/results.json, and describe the shipped models."""

import json
import re
import shutil
import sys
import tomllib
from pathlib import Path

import pytest

sys.path.append(str(Path(__file__).parents[1] / "benchmarks"))
import results
import tables

RECORDED = results.load()
TEXTS = {
    page.relative_to(results.ROOT).as_posix(): page.read_text("utf-8") for page in tables.pages()
}
CATALOGUE = "models/catalogue.toml"


@pytest.mark.parametrize("page", [page for page, text in TEXTS.items() if tables.MARK.search(text)])
def test_a_page_shows_the_recorded_figures(page):
    text, problems = tables.filled(TEXTS[page], RECORDED)
    assert not problems
    assert text == TEXTS[page], "Run `make tables`."


def test_every_recorded_table_stands_in_just_one_place():
    shown = [match["key"] for text in TEXTS.values() for match in tables.TABLE.finditer(text)]
    assert sorted(name for name in shown if name in RECORDED) == sorted(RECORDED)


@pytest.mark.parametrize("name", RECORDED)
def test_no_model_has_changed_since_it_was_measured(name):
    script, measured = RECORDED[name]["script"], RECORDED[name]["models"]
    assert (results.ROOT / script).is_file()
    shipped = {model: results.fingerprint(model) for model in measured}
    assert shipped == measured, f"Run {script} again, and then `make tables`."


def test_every_score_of_the_catalogue_is_a_recorded_figure_of_its_model():
    addresses = (match["key"] for match in tables.CATALOGUE_FIGURE.finditer(TEXTS[CATALOGUE]))
    for model, facts in tomllib.loads(TEXTS[CATALOGUE]).items():
        for test_set in facts["scores"]:
            table_name, _, _ = next(addresses, "").partition("/")
            assert model in RECORDED.get(table_name, {}).get("models", ()), (model, test_set)


def test_the_two_readmes_show_the_same_figures():
    english, chinese = (
        sorted(match["key"] for match in tables.FIGURE.finditer(TEXTS[page]))
        for page in ("README.md", "README.zh-CN.md")
    )
    assert english == chinese


@pytest.fixture
def recorded(tmp_path, monkeypatch):
    """One table, as `record` stores it in a file of its own."""
    monkeypatch.setattr(results, "RESULTS", tmp_path / "results.json")
    monkeypatch.setattr(results, "current_commit", lambda: "abc1234")
    monkeypatch.setattr(results, "processor", lambda: "an abacus")
    results.RESULTS.write_text("{}")
    rows = [["Web", [70, 71, 75], 0.0284, 12345], ["Web, in capitals", [60.04], None, 7]]
    columns = ["Text", "F1", "Error", "Size"]
    results.record("demo", columns, rows, models=["en-ner"], decimals={"Error": 3})
    return json.loads(results.RESULTS.read_bytes())


def test_a_marked_table_is_replaced_and_the_text_around_it_is_kept(recorded):
    page = "Before.\n<!-- table demo -->\n| Stale |\n<!-- end -->\nAfter.\n"
    text, problems = tables.filled(page, recorded)
    assert not problems
    assert text.startswith("Before.\n") and text.endswith("\nAfter.\n") and "Stale" not in text
    assert "| Web | 72.0 ± 2.6 | 0.028 | 12,345 |\n" in text
    assert "| Web, in capitals | 60.0 (one seed) |  | 7 |\n" in text
    assert re.search("Measured by .* on an abacus, at commit abc1234.* mean of 3 seeds", text)
    assert tables.filled(text, recorded) == (text, [])


def test_a_table_that_was_carried_over_says_so(recorded):
    text = results.as_markdown(recorded["demo"] | {"carried_over": True})
    assert "Carried over from the docs at abc1234" in text and "Measured by" not in text


@pytest.mark.parametrize(
    ("page", "figure"),
    [
        ("It has <!-- figure demo/web/f1 -->{}<!-- end -->.", "72.0"),
        ("It has <!-- figure demo/web-in/f1 -->{}<!-- end -->.", "60.0"),
        ("Web = {}  # figure demo/web/err\n", "0.028"),
    ],
)
def test_a_marked_figure_is_replaced(recorded, page, figure):
    assert tables.filled(page.format("99.9"), recorded) == (page.format(figure), [])


@pytest.mark.parametrize(
    ("page", "problem"),
    [
        ("<!-- table other -->\n<!-- end -->", "no benchmark has recorded"),
        ("A <!-- figure demo/news/f1 -->1<!-- end -->", "must name just one"),
        ("A <!-- figure demo/we/f1 -->1<!-- end -->", "must name just one"),
        ("A <!-- figure demo/web-in/error -->1<!-- end -->", "blank"),
        ("A <!-- figure demo/web -->1<!-- end -->", "malformed"),
        ("<!-- table demo -->\nThe end is missing.\n", "malformed"),
        ("- <!-- figure demo/web/f1 -->72.0<!-- end --> is its F1.", "begins a line"),
    ],
)
def test_a_mark_that_cannot_be_filled_is_reported_and_left_alone(recorded, page, problem):
    text, [message] = tables.filled(page, recorded)
    assert text == page and problem in message


def test_a_retrained_model_has_another_fingerprint(recorded, tmp_path, monkeypatch):
    measured = recorded["demo"]["models"]["en-ner"]
    assert measured == results.fingerprint("en-ner")
    folder = tmp_path / "models/en-ner"
    folder.mkdir(parents=True)
    shutil.copy(results.ROOT / "models/earlier/en-ner-1/manifest.json", folder)
    monkeypatch.setattr(results, "ROOT", tmp_path)
    assert results.fingerprint("en-ner") != measured
