"""The progress of a long redaction."""

import io
from pathlib import Path

import openpyxl
import pytest
from support import run

import ner_app
from ner_app.formats.contract import ReadOptions
from ner_app.redaction import files
from ner_app.redaction.progress import Progress

LINES = [f"Write to person{number:03}@example.org about it.\n" for number in range(800)]


def shares_while_redacting(source, output):
    shares = {"Searching": [], "Writing": []}
    progress = Progress(lambda title, share: shares[title].append(share))
    with files.redacting(ner_app.redactor(types="EMAIL"), ReadOptions(), (), progress) as redaction:
        files.rewrite_path(redaction, Path(source), Path(output))
    return shares


@pytest.mark.parametrize(("source", "output"), [("in", "out"), ("in/b.xlsx", "out.xlsx")])
def test_each_pass_rises_in_small_steps_to_its_end(monkeypatch, source, output):
    monkeypatch.setattr(files, "_BATCH_CHARACTERS", 2000)
    Path("in").mkdir()
    Path("in/a.csv").write_text("".join(["note\n", *LINES]))
    book = openpyxl.Workbook()
    for line in LINES:
        book.active.append([line])
    book.save("in/b.xlsx")

    for shares in shares_while_redacting(source, output).values():
        assert shares == sorted(shares) and shares[-1] == pytest.approx(1)
        assert len({round(share, 1) for share in shares}) >= 4


@pytest.mark.parametrize("output", ["out.txt", "out.jsonl"])
@pytest.mark.parametrize("is_terminal", [True, False])
def test_bars_are_drawn_only_on_a_terminal(monkeypatch, output, is_terminal):
    messages = io.StringIO()
    messages.isatty = lambda: is_terminal
    monkeypatch.setattr("sys.stderr", messages)
    monkeypatch.setattr("ner_app.redaction.progress._SECONDS_BEFORE_BAR", 0)
    monkeypatch.setenv("TERM", "xterm")
    Path("a.txt").write_text("".join(LINES[:5]))
    run("redact", "--input", "a.txt", "--output", output, "--types", "EMAIL")
    drawn = messages.getvalue()
    assert ("Searching" in drawn and "100%" in drawn) == is_terminal
    assert "person0" not in drawn + Path(output).read_text()
