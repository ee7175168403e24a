"""The rounds of training, and the child process that runs them."""

import json
import sys
import time
import urllib.request
from pathlib import Path

import numpy as np
import pytest
from support import SAMPLES

import ner_app
from ner_app.api.loading import read
from ner_app.labelling import learner
from ner_app.labelling.answers import class_marks, record_of
from ner_app.labelling.pool import key_of
from ner_app.tasks import get_task

pytestmark = pytest.mark.slow


def test_a_round_forgets_the_one_before(monkeypatch):
    monkeypatch.setattr(learner, "_FEWEST_STEPS", 10)

    def reviews(*labels):
        texts = "A fine film.", "A dull film."
        pairs = zip(texts, labels, strict=True)
        return read("sentiment", [record_of(text, class_marks(one), False) for text, one in pairs])

    one = learner.Learner(get_task("sentiment"), [], "none")
    first, other, again = (one.train(reviews(*labels)).weights for labels in ("ab", "ba", "ab"))
    assert not np.allclose(first["head/kernel"], other["head/kernel"])
    for name in first:
        np.testing.assert_allclose(first[name], again[name], atol=1e-6)


def is_alive(process_id):
    status = Path(f"/proc/{process_id}/status")
    return status.exists() and "zombie" not in status.read_text()


@pytest.mark.skipif(sys.platform != "linux", reason="it finds the child in /proc")
def test_the_model_learns_chooses_as_suggest_does_and_dies_with_the_server(
    labelling, tmp_path, saved
):
    gold = {one.text: one.spans for one in read("ner", SAMPLES / "ner/train.conll").examples[:120]}
    types = ",".join({span.label for spans in gold.values() for span in spans})
    server = labelling("ner", gold, "--types", types)

    def ask(route, **body):
        headers = {"Authorization": f"Bearer {server.token}", "Content-Type": "application/json"}
        content = json.dumps(body).encode() if body else None
        request = urllib.request.Request(f"{server.origin}api/{route}", content, headers)
        return json.load(urllib.request.urlopen(request, timeout=60))

    for _ in range(36):
        view = ask("next", tab="one")["view"]
        ask("answer", key=view["key"], marks=[span._asdict() for span in gold[view["text"]]])
    while (summary := ask("summary"))["training"] != "idle":
        time.sleep(1)
    assert not summary["failure"]

    model = ner_app.load(tmp_path / "out/model")
    assert "30 texts" in model.model.origin.sources["Data"]
    scoring = [record for record in saved() if record["scoring"]]
    score = summary["curve"][-1]["score"]
    assert score == pytest.approx(ner_app.evaluate(model, scoring).f1) and score > 0.5

    view = ask("next", tab="one")["view"]
    marks = [(mark["start"], mark["end"], mark["label"]) for mark in view["marks"]]
    assert marks == [(one.start, one.end, one.label) for one in model(view["text"]).entities]
    # A sixth of the pool is for scoring, and may rank above the text that is shown.
    unanswered = gold.keys() - {record["text"] for record in saved()}
    ranked = [one.text for one in ner_app.suggest(model, sorted(unanswered), count=20)]
    views = (ask(f"texts/{key_of(text)}") for text in ranked)
    assert view["text"] == next(one["text"] for one in views if not one["scoring"])

    lists = Path(f"/proc/{server.process.pid}/task").glob("*/children")
    children = [child for path in lists for child in path.read_text().split()]
    assert children
    server.process.kill()
    deadline = time.monotonic() + 30
    while any(map(is_alive, children)):
        assert time.monotonic() < deadline
        time.sleep(0.2)
