"""`tag`, `classify` and `evaluate` as a user runs them, around models with known answers."""

import csv
import io
import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import openpyxl
import pytest

COMMAND = [sys.executable, str(Path(__file__).parents[1] / "stand_ins.py")]
posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX terminals and signals")


@pytest.fixture(autouse=True)
def as_a_user_has_it(tmp_path, monkeypatch):
    monkeypatch.delenv("PYTHONUNBUFFERED", raising=False)  # it would hide a missing flush
    monkeypatch.chdir(tmp_path)


def run(*arguments, stdin="", status=0, **environment):
    done = subprocess.run(
        [*COMMAND, *arguments],
        input=stdin,
        capture_output=True,
        encoding="utf-8",
        env={**os.environ, "PYTHONIOENCODING": "utf-8", **environment},
    )
    assert done.returncode == status, done.stderr
    assert "Traceback" not in done.stderr
    return done


def records(text):
    return [json.loads(line) for line in text.splitlines()]


def test_texts_are_tagged_in_place_above_the_least_score():
    done = run("tag", "Ada Lovelace in Paris", "nobody", "--min-score", "0.7")
    assert (done.stdout, done.stderr) == ("[Ada Lovelace](PER 0.95) in Paris\nnobody\n", "")


@pytest.mark.parametrize("source", [[], ["--input", "-"]])
def test_every_line_of_standard_input_gets_a_record(source):
    found = records(run("classify", "--format", "jsonl", *source, stdin="great\n\nawful\n").stdout)
    assert [(r["text"], r["label"]) for r in found] == [
        ("great", "positive"),
        ("", None),
        ("awful", "negative"),
    ]


def test_a_table_comes_back_as_a_table_and_records_as_records():
    Path("in.csv").write_text("id,text\n007,great food\n008,\n009,awful food\n")
    rows = csv.DictReader(io.StringIO(run("classify", "--input", "in.csv").stdout.lstrip("\ufeff")))
    assert [(r["id"], r["label"]) for r in rows] == [
        ("007", "positive"),
        ("008", ""),
        ("009", "negative"),
    ]
    Path("in.jsonl").write_text('{"id": 1, "text": "in Paris"}\n')
    [record] = records(run("tag", "--input", "in.jsonl").stdout)
    assert (record["id"], record["entities"][0]["start"]) == (1, 3)


def test_tokens_are_kept_from_the_source_or_made_by_the_model():
    Path("in.conll").write_text("Paris B-LOC\nisn't O\nfar O\n\nNo O\nway O\n")
    first, _ = records(run("tag", "--input", "in.conll", "--format", "jsonl").stdout)
    assert first["tokens"] == ["Paris", "isn't", "far"]
    columns = run("tag", "Ada Lovelace!", "--format", "conll").stdout.split()
    assert columns == ["Ada", "B-PER", "Lovelace", "I-PER", "!", "O"]


def test_the_suffix_of_the_output_chooses_its_format():
    for name in ("out.html", "out.txt", "out.jsonl", "out.xlsx"):
        assert run("tag", "<b>北京</b>", "--output", name).stdout == ""
    page = Path("out.html").read_text(encoding="utf-8")
    assert page.startswith("<!doctype html>") and page.endswith("</html>\n")
    assert "&lt;b&gt;<mark" in page
    assert Path("out.txt").read_text(encoding="utf-8") == "<b>[北京](LOC 0.85)</b>\n"
    assert records(Path("out.jsonl").read_text(encoding="utf-8"))[0]["text"] == "<b>北京</b>"
    assert openpyxl.load_workbook("out.xlsx").active["A2"].value == "<b>北京</b>"


@pytest.mark.parametrize("name", ["out.html", "out.jsonl"])
def test_a_run_that_fails_leaves_the_old_output(name):
    Path("in.jsonl").write_text('{"text": "Paris"}\n' * 5000 + '{"text": \n')
    Path(name).write_text("precious")
    done = run("tag", "--input", "in.jsonl", "--output", name, status=1)
    assert done.stderr.startswith("error: in.jsonl:5001")
    assert Path(name).read_text() == "precious"


@pytest.mark.parametrize(
    ("output_format", "expected"),
    [("text", "[great](+0.40) but [awful](-0.30)"), ("jsonl", "-0.3"), ("csv", "-0.3")],
)
def test_explanations_reach_each_format(output_format, expected):
    arguments = "classify", "great but awful", "--format", output_format
    assert expected in run(*arguments, "--explain").stdout
    assert expected not in run(*arguments).stdout


def test_a_legacy_console_spoils_no_format():
    assert r"[\u5317\u4eac](LOC" in run("tag", "北京", PYTHONIOENCODING="cp1252").stdout
    assert r"\uc11c\uc6b8" in run("tag", "서울", PYTHONIOENCODING="gbk").stdout
    for output_format in ("jsonl", "csv", "conll", "html"):
        done = run("tag", "北京", "--format", output_format, PYTHONIOENCODING="cp1252")
        assert "北京" in done.stdout


def test_a_file_name_given_as_text_gets_a_hint():
    Path("notes.txt").write_text("Paris\n")
    hint = run("tag", "notes.txt").stderr
    assert hint.startswith("warning: ") and "--input notes.txt" in hint


@pytest.mark.parametrize(
    ("arguments", "remedy"),
    [
        (["tag", "x", "--model", "en-sentiment"], "ner-app classify"),
        (["classify", "x", "--model", "en-ner"], "ner-app tag"),
        (["tag", "x", "--input", "-"], "not both"),
        (["tag", "--input", "absent.txt"], "absent.txt"),
        (["tag", "x", "--output", "out.pdf"], "--format"),
        (["tag", "x", "--output", ".", "--format", "html"], "folder"),
        (["tag", "x", "--format", "xlsx"], "--output"),
        (["classify", "x", "--output", "out.conll"], "--format"),
    ],
)
def test_mistakes_get_one_line_with_a_remedy(arguments, remedy):
    done = run(*arguments, status=1)
    [message] = done.stderr.splitlines()
    assert message.startswith("error: ") and remedy in message
    assert done.stdout == ""


def test_evaluate_scores_several_files_as_one_set():
    Path("a.csv").write_text("text,label\ngreat,5\nawful,1\nfine,1\n")
    Path("b.csv").write_text("text,label\ngreat day,5\nawful day,1\n")
    arguments = "evaluate", "en-sentiment", "a.csv", "b.csv", "--label-map", "1=negative,5=positive"
    assert json.loads(run(*arguments, "--json").stdout)["accuracy"] == 0.8
    assert "Accuracy 80.00%" in run(*arguments).stdout


def test_tagging_a_sentence_imports_nothing_heavy():
    log = run("tag", "Paris", PYTHONPROFILEIMPORTTIME="1").stderr
    imported = {line.rpartition("|")[2].strip() for line in log.splitlines()}
    assert "typer" in imported
    assert not imported & {"tensorflow", "rich", "seqeval", "pandas", "chardet", "openpyxl"}


def test_help_lists_every_command_and_version_names_the_package():
    listed = set(run("--help").stdout.split())
    assert listed >= {"train", "evaluate", "tag", "classify", "export", "convert", "inspect"}
    assert run("--version").stdout.startswith("ner-app ")


@posix_only
@pytest.mark.parametrize("output_format", ["text", "jsonl"])
@pytest.mark.parametrize("status", [141, 130])
def test_a_closed_pipe_or_ctrl_c_ends_quietly(output_format, status):
    Path("many.txt").write_text("We went to Paris for a day.\n" * 50_000)
    with subprocess.Popen(
        [*COMMAND, "tag", "--input", "many.txt", "--format", output_format],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        # A test run in the background would pass on an ignored SIGINT.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        process.stdout.readline()
        if status == 130:
            process.send_signal(signal.SIGINT)
            process.stdout.read()
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", status)


def on_terminal(*arguments):
    pexpect = pytest.importorskip("pexpect")
    environment = {**os.environ, "TERM": "xterm", "NO_COLOR": ""}
    return pexpect.spawn(COMMAND[0], [COMMAND[1], *arguments], env=environment, timeout=60)


@posix_only
@pytest.mark.parametrize(
    ("output_format", "answer"),
    [("text", r"To \x1b\[[\d;]+m\[Paris\]\(LOC 0.65\)"), ("jsonl", '"LOC"')],
)
def test_each_line_typed_at_a_terminal_is_answered_at_once(output_format, answer):
    with on_terminal("tag", "--format", output_format) as session:
        session.sendline("To Paris")
        session.expect(answer)
        session.sendeof()
        session.read()
        assert session.wait() == 0


@posix_only
def test_a_terminal_shows_progress_through_a_file():
    Path("many.txt").write_text("We went to Paris for a day.\n" * 1000)
    with on_terminal("tag", "--input", "many.txt", "--output", "out.jsonl") as session:
        assert b"100%" in session.read()
    assert len(records(Path("out.jsonl").read_text())) == 1000
