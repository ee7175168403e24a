"""`POST /redact`, and `serve --rules`."""

import json
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection

import pytest
from support import run

import ner_app

TEXT = "Amina Yusuf (amina@example.org) flew to Oslo with a Zorblax. Yusuf liked it."


def test_clients_with_different_choices_each_get_what_python_gives(server):
    choices = [{}, {"style": "numbered"}, {"types": ["loc"], "style": "mask"}, {"min_score": 0.9}]

    def ask(chosen):
        return server.ask("/redact", {"texts": [TEXT, ""], **chosen})[1]["results"]

    with ThreadPoolExecutor(8) as pool:
        replies = list(pool.map(ask, choices * 6))
    tagger = ner_app.load("en-ner")
    expected = [[r.to_record() for r in tagger.redactor(**c).pipe([TEXT, ""])] for c in choices]
    assert replies == expected * 6
    assert replies[1][0]["text"].startswith("[PER_1] ([EMAIL_1]) flew to Oslo")


@pytest.mark.parametrize(
    ("chosen", "status", "cause"),
    [
        ({"style": "blur"}, 422, "numbered"),
        ({"types": ["PLANET"]}, 422, "EMAIL"),
        ({"types": []}, 422, "`types`"),
        ({"key": "secret"}, 422, "key"),
        ({"texts": TEXT}, 422, "list"),
        ({"model": "en-sentiment"}, 404, "en-ner"),
    ],
)
def test_a_refusal_names_its_cause_and_quotes_no_text(server, chosen, status, cause):
    found, reply = server.ask("/redact", {"texts": [TEXT], **chosen})
    assert found == status and cause in reply["detail"] and "Amina" not in reply["detail"]


def test_each_language_gets_its_tagger_and_what_none_reads_is_removed(server):
    texts = ["وصلت ليلى", "王小明今天在北京开会。"]
    arabic, chinese = server.ask("/redact", {"texts": texts})[1]["results"]
    assert arabic["text"] == "[UNREAD]" and "Arabic" in arabic["warnings"][0]
    assert chinese["text"].startswith("[PER]今天")


def test_a_mail_comes_back_as_a_mail_with_its_count(server):
    mail = "From: a@example.org\nContent-Transfer-Encoding: base64\n\nQXNrIEFtaW5hIFl1c3VmLg==\n"
    upload = HTTPConnection(server.address, timeout=120)
    headers = {"Content-Type": "application/octet-stream"}
    upload.request("POST", "/file?command=redact&name=note.eml", mail, headers)
    reply = upload.getresponse()
    assert reply.read().endswith(b"\n\nAsk [PER].")
    assert reply.headers["Content-Disposition"].endswith("note-redact.eml")
    assert json.loads(reply.headers["X-Notes"]) == ["Removed 2 details: 1 EMAIL, 1 PER."]


def test_rules_reach_every_route_and_nothing_removed_reaches_a_reply_or_the_log(serving, tmp_path):
    (tmp_path / "rules.csv").write_text("pattern,label\nzorblax,GADGET\n")
    with serving("--rules", tmp_path / "rules.csv") as server:
        entities = server.ask("/tag", {"texts": [TEXT]})[1]["results"][0]["entities"]
        assert {(e["label"], e["source"]) for e in entities} >= {
            ("GADGET", "rule"),
            ("LOC", "model"),
        }
        *taggers, classifier = server.ask("/models")[1]["models"]
        assert ["GADGET" in tagger["colours"] for tagger in taggers] == [True, True]
        assert classifier["commands"] == ["classify"]
        config = """<View><Text name="t" value="$t"/><Labels name="l" toName="t">
            <Label value="Gadget"/></Labels></View>"""
        tasks = {"tasks": [{"data": {"t": TEXT}}], "label_config": config}
        [mark] = server.ask("/predict", tasks)[1]["results"][0]["result"]
        assert mark["value"]["text"] == "Zorblax"

        said = json.dumps(server.ask("/redact", {"texts": [TEXT], "style": "hash"})[1])
        upload = HTTPConnection(server.address, timeout=120)
        headers = {"Content-Type": "application/octet-stream"}
        upload.request("POST", "/file?command=redact&name=a.txt&style=numbered", TEXT, headers)
        reply = upload.getresponse()
        content = reply.read().decode()
        assert content.startswith("[PER_1] ([EMAIL_1]) flew to Oslo")
        server.process.terminate()
        said += content + str(reply.headers) + server.process.communicate(timeout=60)[1]
    assert not any(word in said.lower() for word in ("amina", "yusuf", "example", "zorblax"))


def test_rules_that_no_model_takes_are_refused(capsys):
    run("serve", "en-sentiment", "--rules", "personal", status=1)
    assert "--rules" in capsys.readouterr().err
