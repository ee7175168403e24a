"""`POST /predict`, and what `suggest` writes."""

import io
import json
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest.mock import patch

import pytest
from fastapi import HTTPException
from hypothesis import given
from hypothesis import strategies as st

import ner_app
from ner_app.display.label_studio import marks
from ner_app.server import bodies, limits
from ner_app.server.label_studio import text_of

TEXT = "😀 Amina Yusuf flew to London."
LABELS = '<Label value="Person" predicted_values="PER"/><Label value="loc"/>'
CHOICES = '<Choice value="Positive"/><Choice value="Negative"/><Choice value="Neutral"/>'
WHO = f'<Labels name="who" toName="body">{LABELS}</Labels>'
MOOD = f'<Choices name="mood" toName="body">{CHOICES}</Choices>'
PER_REGION = MOOD.replace('name="mood"', 'name="mood" perRegion="true"')


def request(*data, controls=WHO, text='value="$review"'):
    tasks = [{"data": one if isinstance(one, dict) else {"review": one}} for one in data]
    return {"tasks": tasks, "label_config": f'<View><Text name="body" {text}/>{controls}</View>'}


def found(server, body):
    status, reply = server.ask("/predict", body)
    assert status == 200, reply
    return [[m["value"].get("text") for m in one["result"]] for one in reply["results"]]


def test_label_studio_gets_the_names_of_its_project(server):
    assert server.ask("/health")[1]["status"] == "UP"
    version = server.ask("/setup", {"access_token": "secret"})[1]["model_version"]
    full, empty = server.ask("/predict", request(TEXT, "", controls=WHO + MOOD))[1]["results"]
    assert [(m["from_name"], m["to_name"], m["value"]) for m in full["result"]] == [
        ("who", "body", {"start": 2, "end": 13, "text": "Amina Yusuf", "labels": ["Person"]}),
        ("who", "body", {"start": 22, "end": 28, "text": "London", "labels": ["loc"]}),
        ("mood", "body", {"choices": ["Positive"]}),
    ]
    assert full["score"] == min(mark["score"] for mark in full["result"])
    assert (empty["result"], full["model_version"]) == ([], version)


def test_a_number_or_a_gap_among_the_texts_fails_no_other_task(server):
    body = request(2024, None, {}, "\ud800 Oslo is cold.", controls=WHO + MOOD)
    assert found(server, body) == [[None], [], [], ["Oslo", None]]
    results = server.ask("/predict", body)[1]["results"]
    assert ["warnings" in one for one in results] == [False, True, True, False]


@pytest.mark.parametrize(
    ("template", "data", "text"),
    [
        ("$meta.body", {"meta": {"body": "a"}}, "a"),
        ("$meta.body", {"meta.body": "a"}, "a"),
        ("$parts[1].text", {"parts": [0, {"text": "a"}]}, "a"),
        ("$parts[2]", {"parts": ["a"]}, None),
        ("Re: $title ($year)", {"title": "$year", "year": 3.0}, "Re: $year (3)"),
        ("$text", {"$undefined$": "a"}, "a"),
        ("$text", {"text": True}, "true"),
        ("$text", {"text": {"a": "b"}}, None),
    ],
)
def test_the_text_is_the_one_that_label_studio_shows(template, data, text):
    assert text_of(template, data) == text


def test_a_template_cannot_multiply_a_text_past_the_limit():
    with pytest.raises(HTTPException, match="2,000,000"):
        text_of("$a " * 80, {"a": "a" * 100_000})


def test_a_prediction_carries_its_warnings(server):
    [prediction] = server.ask("/predict", request("Η Άννα έφυγε."))[1]["results"]
    assert "Greek" in prediction["warnings"][0]


def test_a_task_that_was_not_read_is_not_certain(server):
    results = server.ask("/predict", request("It rained.", None))[1]["results"]
    assert [(one["result"], one["score"]) for one in results] == [([], 1), ([], 0)]


def test_a_nested_field_and_nested_views_are_read(server):
    nested = (
        f"<View><View>{WHO.replace(LABELS, f'<View><View>{LABELS}</View></View>')}</View></View>"
    )
    body = request({"meta": {"body": TEXT}}, controls=nested, text='value="$meta.body"')
    assert found(server, body) == [["Amina Yusuf", "London"]]


def test_choices_for_a_region_get_no_class_of_the_whole_text(server):
    assert found(server, request(TEXT, controls=WHO + PER_REGION)) == [["Amina Yusuf", "London"]]


REFUSED = {
    "plain XML": {**request(TEXT), "label_config": "<!DOCTYPE a><a/>"},
    "needs a <Labels>": request(TEXT, controls=""),
    "not perRegion": request(TEXT, controls=PER_REGION),
    "fetches nothing": request("texts/1.txt", text='value="$review" valueType="url"'),
    "over 8 controls": request(TEXT, controls=WHO * 9),
    "256 characters": request(TEXT, controls=WHO.replace("Person", "x" * 50_000)),
    "shorten it": request(TEXT, controls=WHO.replace("who", "x" * 50_000)),
    "reply would be over": request(
        "Amina flew. " * 200, controls=WHO.replace("who", "名" * 256) * 8
    ),
    "no text or number for '$review'": request({"text": TEXT}),
    "task 2 has no": {**request(), "tasks": [{"data": {}}, 3]},
    "at most 100,000 tasks": request(*[{}] * (limits.TASKS + 1)),
    "within 5,000,000": request("a" * limits.TASK_CHARACTERS),
    "lacks one": {"tasks": []},
    "cut off": json.dumps(request(TEXT))[:-9],
    "too deeply": '{"tasks": ' + "[" * 100_000,
    "not UTF-8": b'{"tasks": "\xff"}',
}


@pytest.mark.parametrize("cause", REFUSED)
def test_a_refusal_names_its_cause(server, cause):
    status, reply = server.ask("/predict", REFUSED[cause])
    assert status == 422 and cause in reply["detail"] and len(reply["detail"]) < 300


def test_ten_thousand_tasks_come_back_in_order_while_others_are_answered(server):
    cities = ["Oslo", "Lima", "Paris"]
    data = [{"review": f"We flew to {cities[n % 3]}.", "notes": "x" * 300} for n in range(10_001)]
    with ThreadPoolExecutor(1) as pool:
        bulk, answered = pool.submit(found, server, request(*data)), 0
        while not bulk.done():
            answered += found(server, request("We flew to Rome.")) == [["Rome"]]
    assert bulk.result() == [[cities[n % 3]] for n in range(10_001)]
    assert answered > 5


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_memory_does_not_grow_with_the_number_of_tasks(serving):
    with serving("en-ner") as server:
        peaks = []
        for count in 5000, 50_000:
            body = request(*[{"review": TEXT, "notes": "x" * 2000}] * count)
            assert len(found(server, body)) == count
            status = Path(f"/proc/{server.process.pid}/status").read_text()
            peaks.append(int(status.partition("VmHWM:")[2].split()[0]))
    assert peaks[1] - peaks[0] < 30_000  # kB, for 95 MB more of request


JSON = st.recursive(
    st.none() | st.booleans() | st.floats(allow_nan=False) | st.integers() | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=2), inner),
    max_leaves=6,
)


@given(st.lists(JSON, max_size=5), JSON, st.integers(1, 9), st.sampled_from([None, 3]))
def test_the_stream_reads_what_json_wrote_wherever_its_window_ends(items, other, block, indent):
    written = json.dumps({"other": other, "items": items}, indent=indent, ensure_ascii=False)
    with patch.object(bodies, "_READ_BLOCK_BYTES", block):
        stream = bodies.JsonStream(io.BytesIO(written.encode("utf-8-sig")), 100_000)
        keys = stream.keys()
        read = {key: list(stream.items()) if key == "items" else stream.value() for key in keys}
    assert read == json.loads(written)


def test_token_labels_and_several_classes_become_marks():
    names = {"X": "x", "a": "A", "b": "B"}
    tags = {"tags": [{"start": 0, "end": 2, "text": "Hi", "label": "X", "score": 0.5}]}
    assert [m["value"]["labels"] for m in marks(tags, "c", "t", names)] == [["x"]]
    record = {"label": "b", "labels": ["b", "a"], "probabilities": {"a": 0.6, "b": 0.9}}
    for several, chosen, score in (True, ["B", "A"], 0.6), (False, ["B"], 0.9):
        [mark] = marks(record, "c", "t", names, several)
        assert (mark["value"], mark["score"]) == ({"choices": chosen}, score)
    assert not list(marks({**record, "labels": []}, "c", "t", names))


def test_suggestions_have_the_letter_case_of_label_studios_template():
    [suggestion] = ner_app.suggest("en-sentiment", ["A wonderful film."])
    [mark] = suggestion.to_task()["predictions"][0]["result"]
    assert (mark["from_name"], mark["value"]) == ("sentiment", {"choices": ["Positive"]})


@pytest.mark.slow
def test_label_studios_own_validation_passes(server):
    from label_studio_sdk.label_interface import LabelInterface

    body = request(TEXT, "", controls=WHO + MOOD)
    interface = LabelInterface(body["label_config"])
    full, empty = server.ask("/predict", body)[1]["results"]
    assert interface.validate_prediction(full) and interface.validate_prediction(empty)
    full["result"][0]["value"]["labels"] = ["PER"]
    assert not interface.validate_prediction(full)
