"""The manual's `sh` and `python` examples run. Those marked `console` need more than a clone."""

import json
import re
import shlex
import shutil
import subprocess
import sys
import time
from pathlib import Path
from urllib.request import Request, urlopen

import openpyxl
import pytest
from support import SAMPLES, TINY, run

import ner_app
from ner_app import cli
from ner_app.settings import Group
from ner_app.tasks import TASKS, get_task
from ner_app.tasks.config import make_settings

ROOT = Path(__file__).parents[1]
PAGES = [*sorted(ROOT.glob("README*.md")), *sorted(ROOT.glob("docs/*.md"))]
README = ROOT / "README.md"
TUTORIAL = ROOT / "docs/tutorial.md"


@pytest.fixture(scope="module")
def clone(tmp_path_factory):
    """The samples, and the files of a user's own that the examples name."""
    folder = tmp_path_factory.mktemp("clone")
    shutil.copytree(SAMPLES, folder / "samples")
    shutil.copytree(SAMPLES / "ner", folder, dirs_exist_ok=True)
    shutil.copy(ROOT / "tests/formats/cases/ner/label-studio.json", folder / "export.json")
    (folder / "notes.txt").write_text("Amina flew to London.\n")
    book = openpyxl.Workbook()
    for row in ["review"], ["A fine meal."]:
        book.active.append(row)
    book.save(folder / "reviews.xlsx")
    return folder


@pytest.fixture(scope="module")
def demo(clone):
    """Small stand-ins for the two models that `make demo` leaves in the clone."""
    for task, data, name in ("ner", "conll", "tagger"), ("sentiment", "csv", "classifier"):
        out = clone / "runs/demo" / name
        ner_app.train(task, SAMPLES / task / f"train.{data}", out=out, epochs=1, layers=1, **TINY)


def examples_of(page):
    """Return the language and the code of each block that a clone can run."""
    return re.findall(r"```(sh|python)\n(.*?)```", page.read_text("utf-8"), re.S)


def slow_if_it_trains(page):
    """A page whose examples train or export takes long, so it runs with the slow tests.

    So does one that uses the models of `make demo`, which must be trained first.
    """
    training = r"ner[-_]app[ .](train|pretrain|distill|sweep|export)\b|runs/demo"
    is_slow = any(re.search(training, code) for _, code in examples_of(page))
    return pytest.param(page, marks=[pytest.mark.slow] if is_slow else [], id=page.stem)


def run_examples(page, monkeypatch, training_options=()):
    for language, code in examples_of(page):
        if language == "python":
            exec(code, {})
        for line in re.findall(r"^ner-app .*", code, re.M):
            options = training_options if line.startswith("ner-app train") else ()
            monkeypatch.setattr(sys, "argv", [*shlex.split(line, comments=True), *options])
            with pytest.raises(SystemExit, match=r"^0$"):
                cli.main()


@pytest.mark.parametrize("page", [slow_if_it_trains(page) for page in PAGES if page != TUTORIAL])
def test_examples_run(page, clone, monkeypatch, request):
    if any("runs/demo" in code for _, code in examples_of(page)):
        request.getfixturevalue("demo")
    monkeypatch.chdir(clone)
    run_examples(page, monkeypatch, training_options=["--epochs", "1"])


@pytest.mark.slow
def test_the_tutorial_ends_in_a_saved_model_that_works(tmp_path, monkeypatch, capsys):
    shutil.copytree(SAMPLES, tmp_path / "samples")
    monkeypatch.chdir(tmp_path)
    run_examples(TUTORIAL, monkeypatch)

    printed = capsys.readouterr()
    print(printed.err, printed.out)  # This shows the whole run if an assertion fails.
    # `tag` prints the first form, and the SavedModel's client the second.
    assert "[perindopril](DRUG" in printed.out and "\nperindopril DRUG\n" in printed.out
    assert Path("runs/pharmacy-report.html").is_file()
    assert ner_app.evaluate("runs/pharmacy", "samples/pharmacy/test.txt").f1 > 0.8


@pytest.mark.slow
def test_the_tutorials_page_saves_answers_and_trains_a_model(tmp_path):
    shutil.copytree(SAMPLES, tmp_path / "samples")
    (arguments,) = re.findall(r"^\$ ner-app (label .*)", TUTORIAL.read_text("utf-8"), re.M)
    command = [sys.executable, "-m", "ner_app.cli", *shlex.split(arguments), "--port", "0"]
    labelled = ner_app.read("ner", SAMPLES / "pharmacy/labelled.txt").examples
    spans_of = {example.text: example.spans for example in labelled}
    folder = tmp_path / "runs/labelling"
    answer_count = 15

    def post(route, **body):
        headers = {"Content-Type": "application/json", "Authorization": f"Bearer {token}"}
        request = Request(f"{origin}api/{route}", json.dumps(body).encode(), headers)
        return json.load(urlopen(request, timeout=60))

    with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE, text=True) as server:
        try:
            origin, token = re.search(r"(http\S+)#token=(\S+)", server.stderr.readline()).groups()
            for _ in range(answer_count):
                view = post("next", tab="tutorial")["view"]
                marks = [span._asdict() for span in spans_of[view["text"]]]
                post("answer", key=view["key"], marks=marks)
            deadline = time.monotonic() + 600
            while not (folder / "model/manifest.json").exists():
                assert time.monotonic() < deadline and server.poll() is None
                time.sleep(1)
        finally:
            server.terminate()

    answers = ner_app.read("ner", folder / "labels.jsonl").examples
    assert len(answers) == answer_count
    assert all(answer.spans == spans_of[answer.text] for answer in answers)
    assert set(ner_app.load(folder / "model").labels) == {"DRUG", "SYMPTOM"}


def test_the_tutorials_labels_are_those_of_its_messages():
    folder = SAMPLES / "pharmacy"
    messages = (folder / "messages.txt").read_text("utf-8").splitlines()
    labelled, test = (
        [example.text for example in ner_app.read("ner", folder / name).examples]
        for name in ("labelled.txt", "test.txt")
    )
    assert labelled == messages
    assert set(test).isdisjoint(messages)


@pytest.mark.parametrize("page", [*PAGES, *ROOT.glob("*/README.md")], ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`\n]+`", "", page.read_text("utf-8"), flags=re.S)
    for target, anchor in re.findall(r"\]\(([\w./-]*)#?([\w-]*)\)", prose):
        path = page.parent / (target or page.name)
        assert path.exists()
        if anchor:
            titles = re.findall(r"^#+ (.*)", path.read_text("utf-8"), re.M)
            assert anchor in [title.lower().replace(" ", "-").replace("`", "") for title in titles]


def test_the_readme_lists_every_page():
    manual = README.read_text("utf-8").split("## Manual")[1]
    assert {*re.findall(r"docs/([\w-]+\.md)", manual)} == {p.name for p in ROOT.glob("docs/*.md")}


def test_the_reference_lists_every_command():
    page = (ROOT / "docs/reference.md").read_text("utf-8")
    assert {*cli._COMMANDS} <= {*re.findall(r"^\| \[?`(\w+)", page, re.M)}


def test_the_chinese_readme_has_the_same_examples_links_and_figures():
    def facts(page):
        text = page.read_text("utf-8")
        blocks = re.findall(r"```.*?```", text, re.S)
        links = re.findall(r"\]\((?!README)([^ )]+)\)", text)
        numbers = re.findall(r"\d+(?:[.,]\d+)*", text)
        return [re.sub(r" +#.*", "", block) for block in blocks], links, sorted(numbers)

    assert facts(ROOT / "README.zh-CN.md") == facts(README)


def test_the_readme_shows_what_the_commands_print(capsys):
    def without_scores(text):
        return re.sub(r"\d\.\d\d", "", text)

    shown = re.findall(r"^\$ ner-app (.*)\n((?:[^$`].*\n)+)", README.read_text("utf-8"), re.M)
    assert shown
    for arguments, output in shown:
        run(*shlex.split(arguments))
        assert without_scores(capsys.readouterr().out) == without_scores(output)


def test_the_tables_of_settings_have_the_real_defaults():
    page = (ROOT / "docs/training.md").read_text("utf-8")
    labelling, generating = (
        {
            name: cells.split(" | ")
            for name, cells in re.findall(r"^\| `(\w+)` \| (.*)", table, re.M)
        }
        for table in page.split("| Setting | Words |")
    )
    for task in TASKS.values():
        chosen_by_users = task.settings_class.names_in(Group.ENCODER, Group.HEAD, Group.TRAINING)
        assert {*chosen_by_users} <= {*labelling, *generating}

    def spelt(*values):
        return " / ".join(dict.fromkeys(str(v).lower().removesuffix(".0") for v in values))

    for column, task in enumerate(["ner", "sentiment"]):
        plain, student = (
            make_settings(task, {}, defaults=d)
            for d in ({}, get_task(task).settings_class.student_defaults)
        )
        for name, value in plain:
            if name != "tokenizer_version" and value not in (None, "", ()):
                assert spelt(labelling[name][column]) == spelt(value, getattr(student, name)), name
    for column, (task, level) in enumerate([("lm", "word"), ("lm", "char"), ("seq2seq", None)]):
        for name, value in make_settings(task, {"level": level}):
            if name != "tokenizer_version" and value not in (None, "", ()):
                stated = generating[name][column] if name in generating else labelling[name][0]
                assert spelt(stated.split(" / ")[0]) == spelt(value), name
