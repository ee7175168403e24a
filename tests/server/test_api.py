import asyncio
import json
import subprocess
import sys
import threading
from base64 import b64encode
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection
from types import SimpleNamespace

import pytest
from fastapi import HTTPException
from support import loaded

import ner_app
from ner_app.server import limits
from ner_app.server.models import RequestQueue

TEXTS = ["😀 Amina Yusuf flew to London.", "", "An awful \ud800 film.", "Slow, but worth it."]


def rounded(records):
    return json.loads(json.dumps(records), parse_float=lambda number: round(float(number), 3))


@pytest.mark.parametrize(("route", "name"), [("/tag", None), ("/classify", "en-sentiment")])
def test_each_of_many_clients_gets_its_own_answer(server, route, name):
    requests = [[*TEXTS[n % 4 :], f"Room {n} in Oslo was fine."] for n in range(64)]
    with ThreadPoolExecutor(16) as pool:
        replies = list(pool.map(lambda texts: server.ask(route, {"texts": texts}), requests))
    model = ner_app.load(name)
    for texts, (status, body) in zip(requests, replies, strict=True):
        assert status == 200
        assert rounded(body["results"]) == rounded([r.to_record() for r in model.pipe(texts)])


@pytest.mark.parametrize(
    ("route", "body", "status"),
    [
        ("/tag", {"texts": []}, 200),
        ("/tag", {"texts": "one"}, 422),
        ("/tag", {"text": ["\ud800"]}, 422),
        ("/tag", {"texts": [""] * (limits.TEXTS + 1)}, 422),
        ("/tag", "{", 422),
        ("/tag", "[" * 100_000, 400),
        ("/tag", {"texts": ["a" * limits.BODY_BYTES]}, 413),
        ("/tag", [b" " * limits.BODY_BYTES, b"{}"], 413),  # in chunks, with no stated length
        ("/classify", {"texts": ["a " * 1001], "explain": True}, 422),
        ("/tag", {"texts": [], "model": "en-sentiment"}, 404),
    ],
    ids=range(10),
)
def test_limits_and_wrong_shapes(server, route, body, status):
    found, answer = server.ask(route, body)
    assert found == status
    assert status == 200 or len(answer["detail"]) < 300


@pytest.mark.parametrize("route", ["/tag", "/classify"])
def test_each_text_in_a_script_that_the_model_never_saw_has_a_warning(server, route):
    texts = ["กรุงเทพเป็นเมืองหลวง", "Ada left.", "وصلت ليلى"]
    thai, latin, arabic = server.ask(route, {"texts": texts})[1]["results"]
    assert "Thai" in thai["warnings"][0] and arabic["warnings"] and "warnings" not in latin


def test_each_text_goes_to_the_tagger_for_its_language_unless_one_is_named(server):
    texts = [
        "王小明今天在北京开会。",
        "Ada flew to Oslo.",
        "Gestern hat Anna Schmidt in Köln gesprochen.",
    ]
    results = server.ask("/tag", {"texts": texts})[1]["results"]
    models = [{entity["model"] for entity in result["entities"]} for result in results]
    assert models == [{"zh-ner"}, {"en-ner"}, {"multi-ner"}]
    chinese, english, _ = server.ask("/tag", {"texts": texts, "model": "en-ner"})[1]["results"]
    assert chinese["warnings"] and "model" not in english["entities"][0]


def test_a_request_chooses_among_the_models_and_the_first_is_the_default(serving, tmp_path):
    folders = tmp_path / "a/model", tmp_path / "b/model", tmp_path / "last"
    models = [loaded("ner", folder, units=n) for n, folder in enumerate(folders, 4)]
    with serving(*folders, "en-ner") as server:
        names = [model["name"] for model in server.ask("/models")[1]["models"]]
        assert names == [str(folders[0]), str(folders[1]), "last", "en-ner"]
        for name, model in zip([None, *names[1:3]], models, strict=True):
            results = server.ask("/tag", {"texts": TEXTS, "model": name})[1]["results"]
            assert rounded(results) == rounded([r.to_record() for r in model.pipe(TEXTS)])
        assert "'last', 'en-ner'" in server.ask("/tag", {"texts": [], "model": "x"})[1]["detail"]
        assert server.ask("/health")[1]["labels"] == {"ner": list(models[0].labels)}

        # Label Studio cannot name a model, and gets the one that has its labels.
        config = """<View><Text name="t" value="$t"/><Labels name="l" toName="t">
            <Label value="ORG"/><Label value="LOC"/></Labels></View>"""
        body = {"tasks": [{"data": {"t": "She works at IBM."}}], "label_config": config}
        [mark] = server.ask("/predict", body)[1]["results"][0]["result"]
        assert mark["value"]["labels"] == ["ORG"]


def test_a_token_is_demanded_and_a_stop_drops_no_accepted_request(serving):
    with serving("en-sentiment", "--token", "sesame") as server:
        basic = f"Basic {b64encode(b'anyone:sesame').decode()}"
        for offered, status in ("", 401), ("Bearer sésame", 401), ("Basic !", 401), (basic, 200):
            assert server.ask("/classify", {"texts": []}, Authorization=offered)[0] == status
        assert server.ask("/tag", {"texts": []}, Authorization="Bearer sesame")[0] == 404

        slow = HTTPConnection(server.address)
        headers = {"Content-Type": "application/json", "Authorization": "Bearer sesame"}
        slow.request(
            "POST", "/classify", json.dumps({"texts": ["private words " * 60_000]}), headers
        )
        assert server.ask("/health")[0] == 200
        server.process.terminate()
        assert json.load(slow.getresponse())["results"][0]["label"]
        assert "private" not in server.process.communicate(timeout=60)[1]


def test_waiting_requests_share_a_batch_up_to_the_limit_and_large_ones_wait_apart():
    class Held:
        def __init__(self):
            self.batches, self.release = [], threading.Event()

        def pipe(self, texts):
            if texts == ["first"]:
                self.release.wait(60)
            self.batches.append(len(texts))
            return (SimpleNamespace(to_record=text.__str__) for text in texts)

    async def scene(model):
        queue = RequestQueue(model.pipe)
        first = asyncio.create_task(queue.records(["first"]))
        await asyncio.sleep(0.01)
        rest = [asyncio.create_task(queue.records([str(n)])) for n in range(limits.WAITING_SMALL)]
        assert await queue.records(["large" * 5000]) == ["large" * 5000]
        with pytest.raises(HTTPException, match="429"):
            await queue.records(["one too many"])
        model.release.set()
        assert await asyncio.gather(*rest) == [[str(n)] for n in range(limits.WAITING_SMALL)]
        assert (await first, model.batches) == (["first"], [1, 1, limits.WAITING_SMALL])

    asyncio.run(scene(Held()))


def test_enough_waiting_requests_run_beside_a_batch_and_a_few_wait_for_it():
    release = threading.Event()

    def pipe(texts):
        if texts == ["first"]:
            release.wait(60)
        return (SimpleNamespace(to_record=text.__str__) for text in texts)

    async def scene():
        queue = RequestQueue(pipe, threads=2)
        first = asyncio.create_task(queue.records(["first"]))
        await asyncio.sleep(0.01)
        many = await asyncio.gather(*(queue.records([str(n)]) for n in range(20)))
        assert many == [[str(n)] for n in range(20)]
        last = asyncio.create_task(queue.records(["last"]))
        await asyncio.sleep(0.05)
        assert not (first.done() or last.done())
        release.set()
        assert await asyncio.gather(first, last) == [["first"], ["last"]]

    asyncio.run(scene())


@pytest.mark.slow
def test_generated_requests_cause_no_server_error(server, tmp_path):
    checks = "not_a_server_error,status_code_conformance,response_schema_conformance"
    command = [sys.executable, "-m", "schemathesis.cli", "run", f"{server.url}/openapi.json"]
    command += ["--exclude-path", "/file"]  # which would start a process for each request
    subprocess.run([*command, "--checks", checks, "--seed", "0"], cwd=tmp_path, check=True)
