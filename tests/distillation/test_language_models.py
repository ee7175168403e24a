"""A language model as a teacher: against a mock on loopback, and against a real server."""

import json
import logging
import socket
import subprocess
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest
from support import TINY, run

import ner_app
from ner_app.api.loading import read
from ner_app.distillation import chat_server
from ner_app.distillation.passages import Passage
from ner_app.distillation.teachers import TeacherOptions, open_teacher
from ner_app.distillation.types import read_types
from ner_app.errors import NerAppWarning, SettingsError, TrainingError
from ner_app.tasks import get_task
from ner_app.tasks.ner.tags import tag_names
from ner_app.text.tokenizer import Tokenizer
from ner_app.training.encoded_data import TrainingWords

KEY = "made-up-key-for-this-test"
DRUGS = ["aspirin", "codeine", "insulin"]
TEXTS = [f"She took {DRUGS[day % 3]} on day {day}. It helped." for day in range(120)]
QUICK = {**TINY, "layers": 1, "epochs": 3, "learning_rate": 0.03, "batch_size": 8}
TOKENIZER = Tokenizer.build()


def completion(content, finish_reason="stop", **message):
    """A response as the mock takes it: the status, the body and any headers."""
    if not isinstance(content, str | None):
        content = json.dumps(content)
    message = {"role": "assistant", "content": content, **message}
    return 200, {"choices": [{"index": 0, "message": message, "finish_reason": finish_reason}]}, {}


def entities(*pairs):
    return completion({"entities": [{"text": text, "label": label} for text, label in pairs]})


def error(status, message="No.", headers=None, **fields):
    return status, {"error": {"message": message, **fields}}, headers or {}


def find_drugs(text):
    return entities(*[(drug, "DRUG") for drug in DRUGS if drug in text])


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append({**request, "path": self.path, "headers": self.headers})
        status, body, headers = self.server.respond(request["messages"][-1]["content"])
        content = body.encode() if isinstance(body, str) else json.dumps(body).encode()
        self.send_response(status)
        for name, value in {"Content-Length": len(content), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *_):
        pass


class Mock(ThreadingHTTPServer):
    request_queue_size = 64

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.requests = []
        self.respond = find_drugs

    def texts(self):
        return [request["messages"][-1]["content"] for request in self.requests]

    def handle_error(self, *_):
        """A client that has timed out leaves a broken pipe."""


@pytest.fixture
def server(monkeypatch, caplog):
    caplog.set_level(logging.INFO, "ner_app")
    with Mock() as mock:
        threading.Thread(target=mock.serve_forever, args=[0.01], daemon=True).start()
        monkeypatch.setenv("OPENAI_BASE_URL", mock.url)
        monkeypatch.setenv("OPENAI_API_KEY", KEY)
        monkeypatch.setattr(chat_server, "_RETRIES", 0)
        yield mock
        mock.shutdown()


@pytest.fixture
def ask(tmp_path):
    """Opens the teacher anew, as a new run would, and returns its probabilities for the texts."""

    def ask(texts, task="ner", types="DRUG=a medicine's name,WHO", model="tiny", **options):
        options = TeacherOptions(cache=tmp_path, types=read_types(types), **options)
        teacher = open_teacher(get_task(task), f"openai:{model}", None, options)
        passages = [Passage.from_offsets(text, TOKENIZER.tokens(text)) for text in texts]
        teacher.fetch(passages)
        return [teacher([passage]) for passage in passages]

    return ask


def tags_of(probabilities):
    names = tag_names(["DRUG", "WHO"])
    return " ".join(names[row.argmax()] if row.any() else "?" for row in probabilities)


def test_a_request_has_one_text_a_strict_schema_and_the_descriptions(server, ask, caplog):
    def respond(text):
        assert f"Sending 1 texts to {server.url} for llama3:8b" in caplog.text
        return find_drugs(text)

    server.respond = respond
    found = ask(["Take aspirin now", "Take aspirin now"], model="llama3:8b")
    assert list(map(tags_of, found)) == ["O S-DRUG O"] * 2
    [request] = server.requests
    assert request["path"] == "/v1/chat/completions"
    assert request["headers"]["Authorization"] == f"Bearer {KEY}"
    assert request["model"] == "llama3:8b"
    assert "DRUG: a medicine's name" in request["messages"][0]["content"]
    assert request["messages"][-1] == {"role": "user", "content": "Take aspirin now"}
    assert request["response_format"]["type"] == "json_schema"
    assert request["response_format"]["json_schema"]["strict"]
    assert request["response_format"]["json_schema"]["schema"]["properties"]["entities"][
        "items"
    ] == {
        "type": "object",
        "properties": {
            "text": {"type": "string"},
            "label": {"type": "string", "enum": ["DRUG", "WHO"]},
        },
        "required": ["text", "label"],
        "additionalProperties": False,
    }


@pytest.mark.parametrize(
    ("text", "response", "tags"),
    [
        ("No drug here", entities(), "O O O"),
        ("Ann met Ann at Annual", entities(("Ann", "who")), "S-WHO O S-WHO O O"),
        ("May may come", entities(("May", "WHO")), "S-WHO ? O"),
        ("Take Folic  Acid", entities((" folic acid", "DRUG")), "O B-DRUG E-DRUG"),
        ("Ann Lee saw Ann", entities(("Ann", "WHO"), ("Ann Lee", "WHO")), "B-WHO E-WHO O S-WHO"),
        ("Yaz took Yaz", entities(("Yaz", "WHO"), ("Yaz", "DRUG")), "S-WHO O S-DRUG"),
        ("An aspirin-induced rash", entities(("aspirin", "DRUG")), "O S-DRUG O O O"),
        ("An aspirin-free diet", entities(("aspirin", "DRUG")), "O ? O"),
        ("王明吃了药", entities(("王明", "WHO")), "B-WHO E-WHO O O O"),
        ("Ann \ud800", entities(("Ann", "WHO")), "S-WHO O"),
        ("Fenced in", completion('```json\n{"entities": []}\n```'), "O O"),
    ],
)
def test_mentions_are_found_in_the_text(server, ask, text, response, tags):
    server.respond = lambda _: response
    assert tags_of(ask([text])[0]) == tags


@pytest.mark.parametrize(
    ("response", "fault", "is_asked_again"),
    [
        (completion("Sure! Here they are."), "garbled", False),
        (completion(None), "garbled", False),
        (completion("[" * 100_000), "garbled", False),
        (completion({}), "garbled", False),
        (completion([]), "garbled", False),
        (completion({"entities": None}), "garbled", False),
        (completion({"entities": ["Yaz"]}), "garbled", False),
        (completion({"entities": []}, "length"), "cut off", False),
        (completion({"entities": []}, "content_filter"), "refused", False),
        (completion(None, refusal="I cannot help."), "refused", False),
        (entities(("Yaz", "DRUG"), ("morphine", "DRUG")), "naming what is not in the text", False),
        (entities(("Ya", "DRUG")), "naming what is not in the text", False),
        (entities(("", "DRUG")), "naming what is not in the text", False),
        (entities(("Yaz", "PLACE")), "with a label that was not asked for", False),
        (entities(("Yaz", "DRUG"), ("Yaz", "WHO")), "with two labels for one mention", False),
        (error(400, "Too long."), "rejected by the server", True),
        (error(503), "unanswered", True),
        ((200, "<html>Log in</html>", {}), "unanswered", True),
        ((200, {"choices": []}, {}), "unanswered", True),
    ],
)
def test_a_bad_reply_is_counted_and_left_out(server, ask, response, fault, is_asked_again):
    server.respond = lambda text: response if "Yaz" in text else find_drugs(text)
    for _ in range(2):
        with pytest.warns(NerAppWarning, match=f"Left out 1 of 2 texts.*: 1 {fault}"):
            bad, good = ask(["Take Yaz", "Take codeine"])
        assert np.isnan(bad).all()
        assert tags_of(good) == "O S-DRUG"
    assert server.texts().count("Take codeine") == 1
    assert server.texts().count("Take Yaz") == 1 + is_asked_again


def test_a_time_out_is_left_out_and_asked_again_by_the_next_run(server, ask):
    is_over = threading.Event()
    server.respond = lambda text: find_drugs(text) if "codeine" in text or is_over.wait(60) else 0
    ask(["Take codeine"])
    with pytest.warns(NerAppWarning, match="1 unanswered.*0.2 seconds of --teacher-timeout"):
        assert np.isnan(ask(["Take codeine", "Take insulin"], timeout=0.2)[1]).all()
    is_over.set()
    assert tags_of(ask(["Take insulin"])[0]) == "O S-DRUG"


def test_requests_run_side_by_side(server, ask):
    all_three = threading.Barrier(3, timeout=60)
    server.respond = lambda text: (all_three.wait(), find_drugs(text))[1]
    assert not np.isnan(ask(TEXTS[:6], requests=3)).any()


def test_retry_after_is_honoured(server, ask, monkeypatch):
    monkeypatch.setattr(chat_server, "_RETRIES", 1)
    times = []

    def respond(text):
        times.append(time.monotonic())
        return error(429, headers={"Retry-After": "1.5"}) if len(times) == 1 else find_drugs(text)

    server.respond = respond
    assert tags_of(ask(["Take codeine"])[0]) == "O S-DRUG"
    assert times[1] - times[0] >= 1.5


def test_a_model_that_refuses_a_temperature_is_asked_without_one(server, ask):
    def respond(text):
        has_temperature = "temperature" in server.requests[-1]
        return error(400, param="temperature") if has_temperature else find_drugs(text)

    server.respond = respond
    assert not np.isnan(ask(TEXTS[:3], requests=1)).any()
    assert len(server.requests) == 4


@pytest.mark.parametrize(
    ("response", "message"),
    [
        (error(401, f"The key {KEY} is wrong."), r"The key \[key\] is wrong.*OPENAI_API_KEY"),
        (error(404, "No such model."), "No such model.*the model's name"),
        (error(429, "No credit."), "No credit.*later"),
        ((307, "", {"Location": "/elsewhere"}), "status 307"),
        (error(500, "Out of memory."), "8 texts in a row.*Out of memory"),
        (error(400, "No schemas."), "no usable reply to the first 40.*No schemas"),
        (completion(f"Your key is {KEY}"), "no usable reply to the first 40.*replies.jsonl"),
    ],
)
def test_a_hopeless_run_stops_early_and_never_shows_the_key(
    server, ask, tmp_path, caplog, response, message
):
    server.respond = lambda _: response
    with pytest.raises(TrainingError, match=message) as raised:
        ask([f"Text {number}" for number in range(5000)], requests=1)
    assert len(server.requests) < 1000
    assert {request["path"] for request in server.requests} == {"/v1/chat/completions"}
    written = [path.read_text() for path in tmp_path.rglob("*.jsonl")]
    assert KEY not in " ".join([str(raised.value), caplog.text, *written])


def test_a_stopped_run_pays_for_nothing_twice(server, ask, tmp_path, caplog):
    server.respond = lambda text: find_drugs(text) if text in TEXTS[:5] else error(401)
    with pytest.raises(TrainingError):
        ask(TEXTS[:8], requests=1)
    [replies] = tmp_path.rglob("replies.jsonl")
    replies.write_bytes(replies.read_bytes()[:-9])  # A kill tore the fifth reply.
    server.respond = find_drugs
    for _ in range(2):
        assert not np.isnan(ask(TEXTS[:8])).any()
    assert [server.texts().count(text) for text in TEXTS[:5]] == [1, 1, 1, 1, 2]
    assert "Sending 4 texts" in caplog.text and "Sending 0 texts" in caplog.text
    ask(TEXTS[:1], types="DRUG=any remedy,WHO")
    ask(TEXTS[:1], model="other")
    assert server.texts().count(TEXTS[0]) == 3


def test_a_local_server_needs_no_key_and_is_not_reached_through_a_proxy(
    server, ask, monkeypatch, caplog
):
    monkeypatch.delenv("OPENAI_API_KEY")
    for name in "no_proxy", "NO_PROXY":
        monkeypatch.setenv(name, "")
    # The mock is its own proxy, which would be given the whole URL as the path.
    monkeypatch.setenv("http_proxy", server.url.removesuffix("/v1"))
    monkeypatch.setenv("OPENAI_BASE_URL", server.url.replace("//", "//me:hush@"))
    ask(["Take codeine"])
    assert server.requests[0]["path"] == "/v1/chat/completions"
    assert f"to {server.url} " in caplog.text and "hush" not in caplog.text


def test_classifiers_ask_for_a_label_or_for_several(server, ask):
    answers = {"Fine": {"label": "Good"}, "Odd": {"label": "odd"}}
    server.respond = lambda text: completion(answers[text])
    with pytest.warns(NerAppWarning, match="1 with a label that was not asked for"):
        found = ask(list(answers), "sentiment", "good,bad")
    np.testing.assert_array_equal(found, [[[0, 1]], [[np.nan, np.nan]]])
    answers = {"Both": {"labels": ["good", "bad"]}, "Neither": {"labels": []}}
    np.testing.assert_array_equal(
        ask(list(answers), "multi-label", "good,bad"), [[[1, 1]], [[0, 0]]]
    )


@pytest.mark.parametrize(
    ("types", "expected"),
    [
        ("DRUG=a medicine's name,SYMPTOM", {"DRUG": "a medicine's name", "SYMPTOM": ""}),
        ("A=one, such as x, y, B, C=a=b,", {"A": "one, such as x, y", "B": "", "C": "a=b"}),
        ("good=liked, bad,not sure", {"good": "liked", "bad": "", "not sure": ""}),
        (["A=x,y", "B"], {"A": "x,y", "B": ""}),
        ({"A": "x", "B": None}, {"A": "x", "B": ""}),
    ],
)
def test_types_may_have_descriptions(types, expected):
    assert read_types(types) == expected


@pytest.mark.parametrize(
    ("environment", "given", "message"),
    [
        ({"OPENAI_BASE_URL": ""}, {}, "no default host"),
        ({"OPENAI_BASE_URL": "localhost:80/v1"}, {}, "no http"),
        ({"OPENAI_BASE_URL": "http://localhost:port"}, {}, "no http"),
        ({"OPENAI_API_KEY": "two\nlines"}, {}, "OPENAI_API_KEY holds"),
        ({}, {"types": None}, "--types"),
        ({}, {"types": "DRUG,drug"}, "twice"),
        ({}, {"types": "=x"}, "cannot have the label"),
        ({}, {"teacher": "openai:"}, "names no model"),
        ({}, {"task": "tokens"}, "cannot teach tokens"),
        ({}, {"teacher_requests": 0}, "--teacher-requests"),
        ({}, {"teacher_timeout": float("nan")}, "--teacher-timeout"),
    ],
)
def test_mistakes_are_refused_before_any_request(server, monkeypatch, environment, given, message):
    for name, value in environment.items():
        monkeypatch.setenv(name, value)
    usual = {"task": "ner", "text": TEXTS, "teacher": "openai:tiny", "types": "DRUG"}
    with pytest.raises(SettingsError, match=message):
        ner_app.distill(**{**usual, **given})
    assert not server.requests


def test_a_student_never_learns_from_a_bad_reply(server, tmp_path, monkeypatch, capsys):
    # Were these read as "no entity", they would teach that insulin is none.
    server.respond = lambda text: completion("{") if "insulin" in text else find_drugs(text)
    entity_counts = set()
    batch = TrainingWords.batch

    def watching(words, examples, rng):
        entity_counts.update(np.count_nonzero(one.targets.argmax(axis=1)) for one in examples)
        return batch(words, examples, rng)

    monkeypatch.setattr(TrainingWords, "batch", watching)
    (tmp_path / "notes.txt").write_text("\n".join(TEXTS))
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in QUICK.items()]
    command = ["distill", "ner", tmp_path / "notes.txt", "--teacher", "openai:tiny"]
    run(*command, "--types", "DRUG=a medicine", "--out", tmp_path / "model", *flags)

    assert entity_counts == {1}
    assert sorted(server.texts()) == sorted(TEXTS)
    student = ner_app.load(tmp_path / "model")
    assert [entity.text for entity in student("She took codeine on day 7.").entities] == ["codeine"]
    printed = capsys.readouterr()
    assert "warning: Left out 40 of 120 texts" in printed.err
    card = (tmp_path / "model/MODEL_CARD.md").read_text()
    for shown in printed.out, printed.err, card:
        assert "agreement with the teacher" in shown.lower() and "F1" not in shown
    for path in tmp_path.rglob("*"):
        assert path.is_dir() or KEY.encode() not in path.read_bytes()


@pytest.mark.slow
def test_gold_data_gives_the_labels_the_examples_and_the_dev_set(server, tmp_path, caplog):
    def respond(text):
        if text.startswith("Gold: a bad"):
            return completion("Hmm.")
        return completion({"label": "good" if "good" in text else "bad"})

    server.respond = respond
    moods = ["good", "bad"] * 53
    gold = [{"text": f"Gold: a {mood} day {n}", "label": mood} for n, mood in enumerate(moods)]
    texts = [f"A {mood} day {n}" for n, mood in enumerate(moods)]
    given = {"teacher": "openai:tiny", "gold": gold, "cache": tmp_path, "units": 16}
    with pytest.warns(NerAppWarning, match="garbled"):
        student = ner_app.distill("sentiment", texts, epochs=5, batch_size=8, **given)

    _, *turns, _ = [message["content"] for message in server.requests[0]["messages"]]
    shown = dict(zip(turns[::2], map(json.loads, turns[1::2]), strict=True))
    assert len(shown) == 6
    assert all(f" {answer['label']} " in text for text, answer in shown.items())
    assert {answer["label"] for answer in shown.values()} == {"good", "bad"}
    dev = set(server.texts()) - set(texts)
    assert len(dev) == 10 and dev.isdisjoint(shown)
    assert f"Sending {len(server.requests)} texts" in caplog.text
    assert student.scores["teacher_accuracy"] == sum("good" in text for text in dev) / 10
    assert student.scores["accuracy"] == 1 and "agreement" not in student.scores

    with pytest.warns(NerAppWarning, match="garbled"):
        ner_app.distill("sentiment", texts, seed=1, epochs=1, **given)
    assert server.texts().count(texts[0]) == 1


@pytest.mark.slow
def test_the_exchange_works_with_a_real_server(ask, tmp_path, monkeypatch):
    if not all(map(find_spec, ["transformers", "torch", "accelerate"])):
        pytest.skip("`transformers serve` needs transformers, torch and accelerate")
    model = "HuggingFaceTB/SmolLM2-135M-Instruct"
    with socket.create_server(("127.0.0.1", 0)) as placeholder:
        address = placeholder.getsockname()
    command = [Path(sys.executable).with_name("transformers"), "serve", model, "--dtype", "float32"]
    command += ["--device", "cpu", "--host", address[0], "--port", str(address[1])]
    monkeypatch.setenv("OPENAI_BASE_URL", f"http://{address[0]}:{address[1]}/v1")
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    # This server ignores the schema, so a small model needs examples, and may ramble even then.
    monkeypatch.setattr(chat_server, "_MOST_REPLY_TOKENS", 32)
    gold = [
        {"text": f"He takes {drug}.", "entities": [{"start": 9, "end": 16, "label": "DRUG"}]}
        for drug in DRUGS
    ]
    texts = ["She takes heparin.", "He takes ibuprofen.", "They take warfarin."]

    with subprocess.Popen(command) as process:
        try:
            while not is_listening(address):
                assert process.poll() is None
                time.sleep(1)
            found = ask(texts, model=model, gold=read("ner", gold), requests=1, timeout=600)
        finally:
            process.terminate()
    [replies] = tmp_path.rglob("replies.jsonl")
    print(replies.read_text())
    assert [json.loads(line)[0] for line in replies.read_text().strip().split("\n")] == texts
    assert any(not np.isnan(probabilities).any() for probabilities in found)


def is_listening(address):
    with socket.socket() as client:
        return client.connect_ex(address) == 0
