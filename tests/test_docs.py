"""The manual's `sh` and `python` examples run. Those marked `console` need more than a clone."""

import re
import shlex
import shutil
import sys
from pathlib import Path

import openpyxl
import pytest
from support import SAMPLES, TINY

import ner_app
from ner_app import cli
from ner_app.settings import Group
from ner_app.tasks import TASKS, get_task
from ner_app.tasks.config import make_settings

ROOT = Path(__file__).parents[1]
PAGES = [*sorted(ROOT.glob("README*.md")), *sorted(ROOT.glob("docs/*.md"))]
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
