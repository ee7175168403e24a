"""The page for labelling in a browser, with the real command behind it."""

import pytest
from browsing import HOSTILE, assert_accessible
from playwright.sync_api import expect

TEXTS = [f"😀 Ada Lovelace flew to Oslo on day {day}. {HOSTILE}" for day in range(8)]


def settle(page):
    expect(page.locator("#current")).to_have_attribute("aria-busy", "false")


def press(page, keys):
    for key in keys.split():
        settle(page)
        page.keyboard.press(key)
    settle(page)


def shown(page):
    settle(page)
    return page.locator("#text").text_content()


def names(record):
    text = record["text"]
    return [(text[one["start"] : one["end"]], one["label"]) for one in record["entities"]]


def test_label_undo_kill_the_server_and_go_on(labelling, page, saved):
    server = labelling("ner", TEXTS, "--types", "PER,LOC")
    page.goto(server.url)
    first = shown(page)
    assert "token" not in page.url
    press(page, "Space 1 ArrowRight ArrowRight ArrowRight ArrowRight 1 Enter")
    assert names(saved()[0]) == [("Ada Lovelace", "PER"), ("Oslo", "PER")]

    second = shown(page)
    press(page, "Space 1 u u")
    assert shown(page) == first and saved() == []
    press(page, "Space Space 2 Enter")
    assert names(saved()[0]) == [("Ada Lovelace", "PER"), ("Oslo", "LOC")]
    assert shown(page) == second
    press(page, "s Space 1")
    third = shown(page)

    server.process.kill()
    server.process.wait()
    press(page, "Enter")
    expect(page.locator("#problem")).to_contain_text("does not answer")
    labelling("ner", TEXTS, port=server.port)
    page.reload()
    assert shown(page) == third
    press(page, "Enter")
    assert [record["text"] for record in saved()] == [first, third]
    assert names(saved()[1]) == [("Ada Lovelace", "PER")]
    assert shown(page) not in (first, second, third)


@pytest.mark.slow
def test_chinese_arabic_the_mouse_a_new_type_and_reopening(labelling, page, saved):
    chinese, arabic = "王小明住在北京。", "زار أحمد علي مصر وبغداد أمس."
    keys = {
        chinese: "Home Shift+ArrowRight Shift+ArrowRight 1 End ArrowLeft Shift+ArrowLeft 2",
        # The left arrow goes forwards here, and C parts "and" from "Baghdad".
        arabic: "Home ArrowLeft Shift+ArrowLeft 1 ArrowLeft ArrowLeft ArrowLeft c ArrowLeft"
        + " Shift+ArrowLeft" * 4
        + " 2",
    }
    page.goto(labelling("ner", keys, "--types", "人名，LOC").url)
    for _ in keys:
        press(page, keys[shown(page)] + " Enter")
    expect(page.locator("#finished")).to_be_visible()
    assert {record["text"]: names(record) for record in saved()} == {
        chinese: [("王小明", "人名"), ("北京", "LOC")],
        arabic: [("أحمد علي", "人名"), ("بغداد", "LOC")],
    }

    press(page, "e")
    page.keyboard.insert_text("مصر")
    expect(page.locator("#earlier li")).to_have_count(1)
    press(page, "ArrowDown Enter")
    assert shown(page) == arabic
    page.locator("#text .piece", has_text="أمس").drag_to(page.locator("#text .piece").last)
    press(page, "n")
    page.keyboard.type("DATE\n")
    expect(page.locator("#text mark")).to_have_count(3)
    assert_accessible(page)
    press(page, "Enter")
    assert len(saved()) == 2 and names(saved()[1])[2] == ("أمس.", "DATE")
    press(page, "u")
    assert len(saved()) == 2 and len(names(saved()[1])) == 2


@pytest.mark.slow
def test_classes_take_one_key_and_a_page_without_the_token_shows_nothing(labelling, page, saved):
    texts = ["A wonderful, warm film.", "A lovely, brilliant story.", "Great, I loved it."]
    types = ["--types", "negative,positive", "--from", "en-sentiment"]
    server = labelling("classification", texts, *types)
    page.goto(server.origin)
    assert shown(page) == ""
    page.locator("#token").fill(server.token)
    page.keyboard.press("Enter")
    expect(page.locator("#types [aria-pressed=true]")).to_contain_text("positive")
    press(page, "Enter 1 t")
    page.keyboard.type("neg\n")
    expect(page.locator("#finished")).to_be_visible()
    assert [record["label"] for record in saved()] == ["positive", "negative", "negative"]
