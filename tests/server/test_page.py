"""The page, in headless Chromium."""

import csv
import io
import os
from dataclasses import replace

import openpyxl
import pytest
from browsing import HOSTILE, assert_accessible
from playwright.sync_api import expect

import ner_app
from ner_app.display.passages import label_colours
from ner_app.store.folder import write_model

TEXT = f"👍🏽 😀 Amina Yusuf loved London. {HOSTILE}"
# The words of each mark, without its label.
WORDS = """marks => marks.map(mark => {
    const copy = mark.cloneNode(true);
    copy.querySelectorAll('small').forEach(note => note.remove());
    return copy.textContent;
})"""


@pytest.fixture(scope="module")
def server(serving, tmp_path_factory):
    """The shipped models, and a copy of each with markup for its last label."""
    folder = tmp_path_factory.mktemp("models")
    for name, copy in ("en-ner", "names"), ("en-sentiment", "classes"):
        model = ner_app.load(name).model
        write_model(replace(model, labels=(*model.labels[:-1], HOSTILE)), folder / copy)
    with serving("en-ner", "en-sentiment", folder / "names", folder / "classes") as running:
        yield running


@pytest.fixture
def page(page, server):
    page.goto(server.url)
    expect(page.locator("#status")).to_have_text("4 names, positive")
    return page


def settle(page):
    expect(page.locator("#results")).to_have_attribute("aria-busy", "false")


def enter(page, text):
    page.get_by_label("Type or paste").fill(text)
    settle(page)


def marked(page, selector="#entities mark"):
    page.evaluate("new Promise(requestAnimationFrame)")  # the filters draw in the next frame
    return page.locator(selector).evaluate_all(WORDS)


def answer_with(page, route, text, **record):
    page.route(f"**/{route}", lambda r: r.fulfill(json={"results": [{"text": text, **record}]}))
    enter(page, text)


def span(start, end, label, score=0.9, **more):
    return {"start": start, "end": end, "label": label, "score": score, **more}


def test_the_page_answers_as_one_types(page):
    enter(page, TEXT)
    assert marked(page)[:2] == ["Amina Yusuf", "London"] and marked(page, "#entities") == [TEXT]
    expect(page.locator("#entities small").first).to_contain_text("PER")
    expect(page.locator("#evidence mark", has_text="loved")).to_be_visible()
    colour = page.locator("#entities mark").first.evaluate("mark => mark.style.background")
    assert colour == f"rgb{tuple(bytes.fromhex(label_colours(['PER'])['PER'][1:]))}"
    assert_accessible(page)
    enter(page, " ")
    expect(page.locator("#results")).to_be_hidden()


def test_a_slow_server_gets_one_request_and_old_results_are_marked_as_old(page):
    held, box = [], page.get_by_label("Type or paste")
    page.route("**/tag", lambda route: held.append(route))
    with page.expect_request("**/tag"):
        box.fill("We flew to Lima")
    expect(page.locator("#status")).to_contain_text("out of date")
    assert "grayscale" in page.locator("#entities").evaluate("e => getComputedStyle(e).filter")
    box.press_sequentially(" too.", delay=250)  # slower than the pause before a request
    assert len(held) == 1
    assert_accessible(page)

    with page.expect_request("**/tag"):
        held[0].continue_()
    page.wait_for_timeout(100)
    assert marked(page)[0] == "Amina Yusuf"  # the answer to the earlier text is not drawn
    held[1].continue_()
    settle(page)
    assert marked(page, "#entities") == ["We flew to Lima too."] and len(held) == 2


def test_the_page_recovers_by_itself_from_a_refusal_that_passes(page):
    page.route("**/tag", lambda route: route.fulfill(status=502, body="<p>Bad gateway"), times=1)
    page.get_by_label("Type or paste").fill("We flew to Lima.")
    expect(page.locator("#notices")).to_contain_text("502")
    assert marked(page) == []
    expect(page.locator("#entities")).to_contain_text("Lima")
    expect(page.locator("#notices")).to_be_empty()


def test_a_stopped_server_comes_back_with_another_model_and_a_token(page, serving):
    with serving("en-ner") as first:
        page.goto(first.url)
        expect(page.locator("#status")).to_have_text("4 names")
        expect(page.get_by_label("Tagger")).to_be_hidden()
    enter(page, "A wonderful film.")
    notices = page.locator("#notices")
    expect(notices).to_contain_text("does not answer")
    with serving("en-sentiment", "--token", "芝麻 voilà", "--port", first.address.split(":")[1]):
        expect(notices).to_contain_text("needs its token")
        page.get_by_label("token").fill("芝麻")
        expect(notices).to_contain_text("token is wrong")
        assert_accessible(page)
        page.get_by_label("token").fill("芝麻 voilà")
        expect(page.locator("#verdict")).to_have_text("positive")
        expect(page.locator("#names")).to_be_hidden()


def test_a_script_that_the_models_cannot_read_gets_a_notice_on_the_screen(page):
    enter(page, "Анна уехала в Москву. " * 200)
    expect(page.locator("#notices p").first).to_contain_text("Cyrillic")
    expect(page.locator("#notices p").first).to_be_in_viewport()
    expect(page.locator("#notices")).not_to_contain_text("--model")
    enter(page, "We flew to Lima.")
    expect(page.locator("#notices")).to_be_empty()


def test_a_model_is_chosen_and_its_labels_stay_text(page):
    page.get_by_label("Tagger").select_option("names")
    page.get_by_label("Classifier").select_option("classes")
    settle(page)
    expect(page.locator("#verdict")).to_have_text(HOSTILE)
    for place in "#legend", "#entities", "#probabilities":
        expect(page.locator(place)).to_contain_text(HOSTILE)
    assert page.locator("main :is(img, script)").count() == 0


def test_the_legend_and_the_threshold_filter_without_a_request(page):
    entities = ner_app.load("en-ner")(page.locator("#text").input_value()).entities
    requests = []
    page.on("request", lambda request: requests.append(request))
    page.get_by_label("LOC 2").uncheck()
    assert marked(page) == ["Amina Yusuf", "Kenya Airways"]
    expect(page.locator("#status")).to_contain_text("2 of 4 names")
    page.get_by_label("LOC 2").press("Space")
    threshold = int(100 * min(entity.score for entity in entities) + 1) / 100
    page.get_by_label("Least score").fill(f"{threshold:g}")
    assert marked(page) == [entity.text for entity in entities if entity.score >= threshold]
    assert not requests


def test_the_redacted_view_shows_nothing_that_was_removed(page):
    enter(page, f"Amina Yusuf wrote from amina@example.org. Yusuf loved it. {HOSTILE}")
    page.get_by_label("Redact").check()
    page.get_by_label("Style").select_option("numbered")
    settle(page)
    assert marked(page) == ["[PER_1]", "[EMAIL_1]", "[PER_1]"]
    shown = page.locator("#results").text_content()
    assert HOSTILE in shown and not any(word in shown for word in ("Amina", "Yusuf", "example"))
    assert_accessible(page)
    page.get_by_label("Redact", exact=True).uncheck()
    expect(page.locator("#entities")).to_contain_text("Amina Yusuf")


def test_nested_entities_and_those_of_rules_are_shown(page):
    inner = [span(4, 19, "LOC"), span(12, 19, "LOC", source="rule")]
    entities = [span(4, 19, "ORG"), *inner, span(20, 25, "__proto__")]
    answer_with(page, "tag", "The Bank of England rose😀.", entities=entities)
    assert marked(page) == ["Bank of England", "Bank of England", "England", "rose😀"]
    assert marked(page, "#entities") == ["The Bank of England rose😀."]
    expect(page.locator("mark mark mark small")).to_have_text("LOC rule")
    page.get_by_label("ORG 1").uncheck()
    assert marked(page, "#entities mark mark") == ["England"]
    assert_accessible(page)


@pytest.mark.slow
def test_a_text_of_100_000_characters_leaves_the_page_responsive(page):
    text = ("Amina flew to Lima. " * 500 + "\n") * 10
    enter(page, text)
    assert marked(page, "#entities") == [text] and page.locator("#entities mark").count() == 10_000
    # Only the blocks near the screen are laid out, which is what keeps it quick.
    is_laid_out = "mark => mark.checkVisibility({contentVisibilityAuto: true})"
    assert not page.locator("#entities mark").nth(2000).evaluate(is_laid_out)
    requests = []
    page.on("request", lambda request: requests.append(request.url.rpartition("/")[2]))
    page.get_by_label("Type or paste").press_sequentially("Oslo too", delay=200)
    settle(page)
    assert 1 <= requests.count("tag") <= 3


def drop(page, name, content):
    make = """([name, content]) => {
        const data = new DataTransfer();
        data.items.add(new File([content], name));
        return data;
    }"""
    page.dispatch_event(
        "#text", "drop", {"dataTransfer": page.evaluate_handle(make, [name, content])}
    )


def downloaded(page):
    with page.expect_download(timeout=120_000) as waiting:
        page.get_by_role("button", name="Download").click(timeout=120_000)
    return waiting.value.suggested_filename, waiting.value.path().read_text("utf-8-sig")


def test_a_dropped_file_comes_back_with_its_results(page):
    drop(page, "<img src=x>回信.csv", "id,one,two\n007,Amina flew to Lima.,We flew to Oslo too.\n")
    page.get_by_label("PER 1").uncheck()
    page.get_by_role("button", name="Download").click()
    expect(page.locator("#file-status")).to_contain_text("Text column")
    expect(page.locator("#file-status")).to_contain_text("<img src=x>回信.csv")
    assert_accessible(page)
    page.get_by_label("Text column").fill("one")
    name, content = downloaded(page)
    [row] = csv.DictReader(io.StringIO(content))
    assert name.endswith("回信-tag.csv") and list(row) == ["id", "one", "two", "entities"]
    assert row["id"] == "007" and "Lima" in row["entities"] and "Amina" not in row["entities"]
    assert page.locator("img").count() == 0


def test_a_file_is_redacted_when_the_page_is(page):
    page.get_by_label("Redact", exact=True).check()
    table = "id,subject,body,site\n7,Amina Yusuf called.,Write to amina@example.org,example.org\n"
    drop(page, "Amina Yusuf.csv", table)
    page.get_by_label("Columns to keep").fill("site")
    downloads = []
    page.on("download", lambda download: downloads.append(download))
    page.get_by_role("button", name="Redact the file").click()
    status = page.locator("#file-status")
    expect(status).to_contain_text("Removed 2 details: 1 PER, 1 EMAIL.", timeout=120_000)
    expect(status).to_contain_text("in body: 1 EMAIL")
    assert not downloads
    assert_accessible(page)
    name, content = downloaded(page)
    assert name == "[PER]-redact.csv" and "7,[PER] called.,Write to [EMAIL],example.org" in content


def test_the_job_never_leaves_redact_by_itself(page, server):
    drop(page, "mail.txt", "Amina Yusuf called.")
    job = page.get_by_label("Job")
    job.select_option("redact")
    page.get_by_label("Redact", exact=True).check()
    page.get_by_label("Redact", exact=True).uncheck()
    settle(page)
    expect(job).to_have_value("redact")

    # This tagger is made to look like one of token labels, which cannot redact.
    served = server.ask("/models")[1]
    served["models"][2]["commands"] = ["tag"]
    page.route("**/models", lambda route: route.fulfill(json=served))
    page.reload()
    drop(page, "mail.txt", "Amina Yusuf called.")
    job.select_option("redact")
    page.get_by_label("Tagger").select_option("names")
    settle(page)
    page.get_by_role("button", name="Redact the file").click()
    expect(page.locator("#file-status")).to_contain_text("cannot redact")
    page.get_by_label("Tagger").select_option("en-ner")
    page.get_by_role("button", name="Redact the file").click()
    assert downloaded(page)[1].strip() == "[PER] called."


def test_a_file_that_changed_on_disk_is_not_blamed_on_the_server(page, tmp_path):
    path = tmp_path / "notes.txt"
    path.write_text("We flew to Lima.")
    page.locator("#file").set_input_files(path)
    path.write_text("We flew to Oslo, in the end.")
    os.utime(path, (1, 1))
    page.get_by_role("button", name="Download").click()
    expect(page.locator("#file-status")).to_contain_text("has changed")
    page.locator("#file").set_input_files(path)
    assert "Oslo" in downloaded(page)[1]


def test_a_sheet_of_a_workbook_can_be_chosen(page, tmp_path):
    workbook = openpyxl.Workbook()
    for title, city in ("Spring", "Lima"), ("Autumn", "Oslo"):
        sheet = workbook.create_sheet(title)
        sheet.append(["text"])
        sheet.append([f"We flew to {city}."])
    workbook.save(tmp_path / "trips.xlsx")
    page.locator("#file").set_input_files(tmp_path / "trips.xlsx")
    page.get_by_label("Save as").select_option("csv")
    page.get_by_role("button", name="Download").click()
    expect(page.locator("#file-status")).to_contain_text("Spring, Autumn")
    expect(page.locator("#file-status")).to_contain_text("the field “Sheet”")
    page.get_by_label("Sheet").fill("Autumn")
    content = downloaded(page)[1]
    assert "Oslo" in content and "Lima" not in content


def test_a_text_with_no_label_shows_its_warning_and_no_class(page):
    unread = {"label": None, "score": None, "probabilities": {}, "warnings": ["It is Cyrillic."]}
    answer_with(page, "classify", "Ужасный товар", **unread)
    expect(page.locator("#verdict")).to_have_text("none")
    expect(page.locator("#notices")).to_contain_text("It is Cyrillic.")
    expect(page.locator("#evidence-note")).to_contain_text("cannot read")
    expect(page.locator("#sentiment progress")).to_have_count(0)


IN_PAGE_WORDS = {
    "It has 2 sheets. Choose one with --sheet.": (
        "It has 2 sheets. Choose one with the field “Sheet”."
    ),
    "Quotes are open. If they are text, give --data-format tsv-unquoted.": (
        "Quotes are open. If they are text, give “tsv-unquoted” in the field “Data format”."
    ),
    "Row 3 is 'Hi. See --help.'. --text-column chooses another.": (
        "Row 3 is 'Hi. See --help.'. The field “Text columns” chooses another."
    ),
    "It is Greek. Run `ner-app train --out DIR`, and use it with --model DIR. It's unread.": (
        "It is Greek. It's unread."
    ),
    "It is English: use --model en-ner.": "It is English: choose it in the field “Tagger”.",
    "It is Chinese: use --model zh-ner.": (
        "It is Chinese: start the server with `ner-app serve zh-ner`."
    ),
}


def test_notices_name_the_pages_controls_and_no_flag(page):
    answer_with(page, "tag", "Anything", entities=[], warnings=list(IN_PAGE_WORDS))
    shown = page.locator("#notices p").all_text_contents()
    assert shown == [f"Warning: {words}" for words in IN_PAGE_WORDS.values()]
