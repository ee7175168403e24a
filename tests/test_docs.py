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
from ner_app.settings import STUDENT_DEFAULTS, TASK_DEFAULTS, Settings

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


@pytest.fixture(scope="module")
def clone(tmp_path_factory):
    """What `make demo` leaves, and the files of a user's own that the examples name."""
    folder = tmp_path_factory.mktemp("clone")
    shutil.copytree(SAMPLES, folder / "samples")
    for task, data, name in ("ner", "conll", "tagger"), ("sentiment", "csv", "classifier"):
        out = folder / "runs/demo" / name
        ner_app.train(task, SAMPLES / task / f"train.{data}", out=out, epochs=1, layers=1, **TINY)
    shutil.copytree(SAMPLES / "ner", folder, dirs_exist_ok=True)
    shutil.copy(ROOT / "tests/data/cases/ner/label-studio.json", folder / "export.json")
    (folder / "notes.txt").write_text("Amina flew to London.\n")
    book = openpyxl.Workbook()
    for row in ["review"], ["A fine meal."]:
        book.active.append(row)
    book.save(folder / "reviews.xlsx")
    return folder


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_examples_run(page, clone, monkeypatch):
    monkeypatch.chdir(clone)
    for language, code in re.findall(r"```(sh|python)\n(.*?)```", page.read_text("utf-8"), re.S):
        if language == "python":
            exec(code, {})
        for line in re.findall(r"^ner-app .*", code, re.M):
            monkeypatch.setattr(sys, "argv", shlex.split(line, comments=True))
            with pytest.raises(SystemExit, match=r"^0$"):
                cli.main()


@pytest.mark.parametrize("page", [*PAGES, *ROOT.glob("*/README.md")], ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\(([\w./-]*)#?([\w-]*)\)", page.read_text("utf-8")):
        path = page.parent / (target or page.name)
        assert path.exists()
        if anchor:
            titles = re.findall(r"^#+ (.*)", path.read_text("utf-8"), re.M)
            assert anchor in [title.lower().replace(" ", "-") for title in titles]


def test_the_table_of_settings_has_the_real_defaults():
    page = (ROOT / "docs/training.md").read_text("utf-8")
    rows = {row[0]: row[1:] for row in re.findall(r"^\| `(\w+)` \|(.*?)\|(.*?)\|", page, re.M)}
    assert Settings.model_fields.keys() <= rows.keys()
    for column, task in enumerate(TASK_DEFAULTS):
        plain, student = (Settings(**given[task]) for given in (TASK_DEFAULTS, STUDENT_DEFAULTS))
        for name, value in plain:
            values = dict.fromkeys([value, getattr(student, name)])
            expected = " / ".join(str(one).lower() for one in values)
            assert value in (None, "") or rows[name][column].strip() in (expected, "-"), name
