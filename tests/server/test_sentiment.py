"""Each entity's sentiment and span classifiers, on the routes and the page."""

from http.client import HTTPConnection

import pytest
from browsing import assert_accessible
from playwright.sync_api import expect
from support import loaded

import ner_app

TEXT = "Toyota soars while Nissan slumps."


@pytest.fixture(scope="module")
def served(serving, tmp_path_factory):
    judge = loaded("spans", tmp_path_factory.mktemp("models") / "judge")
    with serving(judge.source, "en-ner") as server:
        yield server, judge


def test_a_span_classifier_labels_given_spans_and_judges_a_taggers(served):
    server, judge = served
    reply = server.ask("/tag", {"texts": [TEXT, ""], "spans": [[[0, 6], [19, 25]], []]})[1]
    expected = judge.pipe([(TEXT, [(0, 6), (19, 25)]), ("", [])])
    assert reply["results"] == [document.to_record() for document in expected]

    reply = server.ask("/tag", {"texts": [TEXT], "sentiment_model": "judge"})[1]
    assert reply["results"] == [ner_app.load("en-ner")(TEXT, sentiment=judge).to_record()]


def test_the_shipped_model_judges_when_a_request_asks(served):
    [result] = served[0].ask("/tag", {"texts": [TEXT], "sentiment": True})[1]["results"]
    assert [entity["sentiment"] for entity in result["entities"]] == ["positive", "negative"]


@pytest.mark.parametrize(
    ("body", "status", "cause"),
    [
        ({"spans": []}, 422, "for each text"),
        ({"spans": [[[0, 99]]]}, 422, "no span of it"),
        ({"spans": [[[0]]]}, 422, "spans.0.0"),
        ({"spans": [[[0, 33]] * 70_000]}, 422, "send fewer"),
        ({"spans": [[]], "sentiment": True}, 422, "tagger of entities"),
        ({"model": "judge"}, 422, "needs `spans`"),
        ({"sentiment_model": "en-ner"}, 404, "judge"),
    ],
    ids=range(7),
)
def test_a_refusal_names_its_cause(served, body, status, cause):
    found, reply = served[0].ask("/tag", {"texts": [TEXT], **body})
    assert found == status and cause in reply["detail"]


def test_a_file_comes_back_as_a_summary(served):
    connection = HTTPConnection(served[0].address, timeout=120)
    query = "command=tag&name=news.txt&format=html&counts=true&group=true"
    connection.request("POST", f"/file?{query}", TEXT, {"Content-Type": "application/octet-stream"})
    page = connection.getresponse().read().decode()
    assert "Organisations (ORG)" in page and ">Toyota<" in page


def test_the_page_writes_each_sentiment_in_words(page, served):
    def answer(route):
        request = route.request.post_data_json
        entities = [{"start": 0, "end": 5, "label": "PER", "score": 0.9}]
        if request["sentiment"]:
            entities[0]["sentiment"] = "negative"
        route.fulfill(json={"results": [{"text": request["texts"][0], "entities": entities}]})

    page.route("**/tag", answer)
    page.goto(served[0].url)
    expect(page.locator("#entities small")).to_have_count(1)
    page.get_by_label("Sentiment of each name").check()
    expect(page.locator("#entities .sentiment")).to_have_text("▼negative")
    expect(page.locator("#results")).to_have_attribute("aria-busy", "false")
    assert_accessible(page)
