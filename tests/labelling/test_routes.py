"""The page's routes and files, in this process. The child is replaced by a stand-in."""

import json
from contextlib import ExitStack, contextmanager

import pytest
from scipy.stats import binomtest
from starlette.testclient import TestClient

from ner_app import NerAppWarning
from ner_app.api.loading import read
from ner_app.errors import DataError, SettingsError
from ner_app.labelling.curve import Curve
from ner_app.labelling.pool import key_of
from ner_app.labelling.project import open_project
from ner_app.labelling.rounds import Outcome
from ner_app.labelling.worker import Worker
from ner_app.server.labelling import make_app
from ner_app.text.spans import Span

TEXTS = [f"Ada took aspirin on day {number}." for number in range(60)]
ADA = {"start": 0, "end": 3, "label": "PER"}
ASPIRIN = {"start": 9, "end": 16, "label": "DRUG"}


class Client(TestClient):
    def ask(self, route, status=200, **body):
        reply = self.post(f"/api/{route}", json=body) if body else self.get(f"/api/{route}")
        assert reply.status_code == status, reply.text
        return reply.json()

    def next(self, tab="one"):
        return self.ask("next", tab=tab)["view"]

    def answer(self, marks):
        view = self.next()
        return view | self.ask("answer", key=view["key"], marks=marks)


@pytest.fixture
def opened(tmp_path, monkeypatch):
    monkeypatch.setattr(Worker, "run", lambda self, request: Outcome())

    @contextmanager
    def open_client(task="ner", types=("PER", "DRUG"), texts=TEXTS, **options):
        source = tmp_path / "texts.txt"
        source.write_text("\n".join(texts), "utf-8")
        with open_project(task, str(source), tmp_path / "out", types, **options) as project:
            app = make_app(project, "secret", ())
            client = Client(app, "http://localhost", headers={"Authorization": "Bearer secret"})
            client.project = project
            yield client

    return open_client


@pytest.fixture
def client(opened):
    with opened() as client:
        yield client


def test_train_reads_the_labels_as_they_stand_after_skips_undos_and_edits(client, tmp_path, saved):
    kept, edited, undone, dropped = (client.answer([ADA]) for _ in range(4))
    skipped, revived = client.answer(None), client.answer(None)
    client.ask("answer", key=edited["key"], marks=[ASPIRIN, ADA], replaces=edited["version"])
    client.ask("answer", key=dropped["key"], marks=None, replaces=dropped["version"])
    client.ask("answer", key=revived["key"], marks=[], replaces=revived["version"])
    again = client.ask("undo", tab="one", key=undone["key"], version=undone["version"])

    assert again["marks"] == [ADA] and client.next()["key"] == undone["key"]
    corpus = read("ner", tmp_path / "out/labels.jsonl")
    assert not corpus.findings
    assert {example.text: list(example.spans) for example in corpus.examples} == {
        kept["text"]: [(0, 3, "PER")],
        edited["text"]: [(0, 3, "PER"), (9, 16, "DRUG")],
        revived["text"]: [],
    }
    assert len(corpus.examples) == 3
    assert [one["text"] for one in saved("skipped.jsonl")] == [skipped["text"], dropped["text"]]
    assert [one["key"] for one in client.ask("earlier?search=drug")["texts"]] == [edited["key"]]


@pytest.mark.filterwarnings("ignore:labels that may mean")
def test_train_reads_classes_and_an_added_one(opened, tmp_path):
    with opened("classification", ["1", "None"]) as client:
        assert client.ask("types", name=" 投诉 ")["name"] == "投诉"
        assert client.ask("types", name="NONE")["name"] == "None"
        labels = ["1", "None", "投诉"] * 3
        for label in labels:
            client.answer([{"start": 0, "end": 0, "label": label}])
        client.ask("answer", 422, key=client.next()["key"], marks=[])
    examples = read("sentiment", tmp_path / "out/labels.jsonl").examples
    assert [example.label for example in examples] == labels


def test_every_text_comes_once_across_restarts_and_each_sixth_is_for_scoring(opened, saved):
    for count in 25, 35:
        with opened(texts=[*TEXTS, "", "...", TEXTS[0].upper()]) as client:
            for _ in range(count):
                client.answer([])
            last = client.next()
    assert last is None
    assert sorted(record["text"] for record in saved()) == sorted(TEXTS)
    assert [record["scoring"] for record in saved()] == ([False] * 5 + [True]) * 10


def test_two_tabs_get_two_texts_and_neither_overwrites_the_other(client, saved):
    first, second = client.next("one"), client.next("two")
    assert first["key"] != second["key"] and client.next("one") == first
    version = client.ask("answer", key=first["key"], marks=[ADA])
    assert client.ask("answer", key=first["key"], marks=[ADA]) == version
    client.ask("answer", 409, key=first["key"], marks=[ASPIRIN])
    client.ask("undo", 409, tab="two", key=first["key"], version="older")
    assert [record["entities"] for record in saved()] == [[ADA | {"text": "Ada"}]]


def test_the_models_choice_comes_next_and_rules_win_over_its_answer(opened, tmp_path):
    (tmp_path / "rules.csv").write_text("pattern,label\naspirin,drug\nday,O\n")
    with opened(rules=[str(tmp_path / "rules.csv")]) as client:
        assert client.answer([])["marks"] == [ASPIRIN]
        last_key, _ = list(client.project.pool.training_texts())[-1]
        predicted = [Span(0, 3, "PER"), Span(4, 16, "PER"), Span(20, 23, "PER")]
        client.project.retraining.outcome = Outcome({last_key: predicted})
        view = client.next()
        assert (view["key"], view["marks"]) == (last_key, [ADA, ASPIRIN])


@pytest.mark.parametrize(
    "mark",
    [ADA | {"end": 99}, ADA | {"start": -1}, ADA | {"label": "NEW"}, ASPIRIN | {"start": 12}],
)
def test_impossible_marks_are_refused(client, saved, mark):
    client.ask("answer", 422, key=client.next()["key"], marks=[ASPIRIN, mark])
    assert saved() == []


def test_no_route_but_the_pages_files_answers_without_the_token(client, saved):
    key = client.answer([ADA])["key"]
    routes = client.app.openapi()["paths"]
    assert len(routes) == 7
    for path, methods in routes.items():
        for method in *methods, "head", "options":
            for authorization in "", "Bearer wrong":
                headers = {"Authorization": authorization, "Origin": "http://other.example"}
                reply = client.request(method, path.format(key=key), headers=headers)
                assert reply.status_code == 401
                assert "access-control-allow-origin" not in reply.headers
    page = client.get("/", headers={"Authorization": ""})
    assert page.status_code == 200 and "secret" not in page.text
    assert "frame-ancestors 'none'" in page.headers["content-security-policy"]
    assert client.get("/api/earlier", headers={"Host": "other.example"}).status_code == 403
    assert client.get("/api/earlier").headers["cache-control"] == "no-store"
    assert len(saved()) == 1


def test_a_cut_off_line_is_dropped_and_the_users_own_lines_are_kept(opened, tmp_path, saved):
    own = {"text": "Bo slept.", "entities": [{"start": 0, "end": 2, "label": "CAT"}], "id": 7}
    path = tmp_path / "out/labels.jsonl"
    path.parent.mkdir()
    path.write_text(
        f'\ufeff{json.dumps(own)}\r\n\r\n{json.dumps(own)}\r\n{{"text": "Ada to', "utf-8"
    )
    with pytest.warns(NerAppWarning, match="labels.jsonl:4"), opened() as client:
        assert [one["name"] for one in client.ask("summary")["types"]] == ["PER", "DRUG", "CAT"]
        answered = client.answer([ADA])
        with path.open("a") as file:
            file.write(json.dumps(own | {"text": "Jo slept."}))
        client.ask("undo", tab="one", key=answered["key"], version=answered["version"])
    assert saved() == [own, own, own | {"text": "Jo slept."}]


def test_mistakes_are_refused_by_name(opened, tmp_path):
    def refused(error, message, **arguments):
        with pytest.raises(error, match=message), ExitStack() as stack:
            stack.enter_context(opened(**arguments))

    refused(SettingsError, "for ner and classification", task="lm")
    refused(SettingsError, "--types", types=[])
    refused(SettingsError, "'O'", types=["O"])
    refused(SettingsError, "one label", task="sentiment", types=["a|b"])
    refused(DataError, "no text to label", texts=["..."])
    with opened():
        refused(SettingsError, "Another command")
    refused(SettingsError, "holds labels for ner", task="sentiment")
    (tmp_path / "out/labels.jsonl").write_text('{"text": "Ada", "label": "PER"}\n')
    refused(DataError, "labels.jsonl:1")
    (tmp_path / "out/types.json").unlink()
    (tmp_path / "out/model").mkdir()
    refused(SettingsError, "did not make")


def test_earlier_models_are_scored_on_later_labels(tmp_path):
    gold = {key_of(text): [Span(0, 3, "PER"), Span(9, 16, "DRUG")] for text in TEXTS[:20]}
    half_right = dict(list(gold.items())[:10]) | {key: [] for key in list(gold)[10:]}
    curve = Curve(tmp_path)
    curve.add(10, half_right, "first")
    curve.add(30, half_right, "undone")
    curve.add(29, gold, "last")

    assert Curve(tmp_path).points(dict(list(gold.items())[:4])) == []
    early, late = Curve(tmp_path).points(gold)
    # Precision is 1 and recall 0.5. The binomial's 95% interval of the recall is 0.3 to 0.7.
    assert early == pytest.approx((10, 2 / 3, 0.6 / 1.3, 1.4 / 1.7, 20), abs=0.065)
    assert early.score == pytest.approx(2 / 3)
    # Being right on all 40 entities does not make a model certain to be perfect.
    low, high = binomtest(40, 40).proportion_ci(method="wilson")
    assert late == pytest.approx((29, 1, low, high, 20), abs=1e-4)
