"""No command loses what a file held, whatever path its output is given."""

import csv
import io
import json
import os
import shutil
import signal
import stat
import subprocess
import sys
import tempfile
import threading
from pathlib import Path
from unittest.mock import patch

import openpyxl
import pandas
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from stand_ins import ListClassifier, ListTagger
from support import run

import ner_app
from ner_app import cli, system
from ner_app.errors import DataError
from ner_app.formats.inputs import open_inputs
from ner_app.formats.outputs import open_output
from ner_app.formats.writing import text_output
from ner_app.tasks.classification.classifier import Classification
from ner_app.text.tokenizer import Tokenizer

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs links, modes and signals")

TESTS = Path(__file__).parents[1]
MODEL = TESTS / "store/format-1/ner"
GOLD = (
    "-DOCSTART- -X- O\n\nAda NNP B-PER\nLovelace NNP I-PER\nsaw VBD O\nParis NNP B-ORG\n\n"
    "# a remark here\nNo DT O\nway NN O\n\n\n"
)


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def stand_ins(monkeypatch):
    models = {None: ListTagger(), "en-sentiment": ListClassifier()}
    monkeypatch.setattr(ner_app, "load", lambda name, **_: models[name])


def refused(capsys, *arguments):
    run(*arguments, status=1)
    return capsys.readouterr().err


def test_an_output_keeps_its_mode_and_owner(stand_ins):
    (out := Path("out.jsonl")).write_text("old")
    out.chmod(0o600)
    if os.geteuid() == 0:
        os.chown(out, 1234, 4321)
    before = out.stat()
    run("tag", "Paris", "--output", out)
    after = out.stat()
    assert "LOC" in out.read_text() and stat.S_IMODE(after.st_mode) == 0o600
    assert (after.st_uid, after.st_gid) == (before.st_uid, before.st_gid)


def test_another_users_file_is_written_into(stand_ins):
    (out := Path("out.jsonl")).write_text("old")
    before = out.stat().st_ino
    with patch("ner_app.system.outputs._copy_permissions", return_value=False):
        run("tag", "Paris", "--output", out)
    assert "LOC" in out.read_text() and out.stat().st_ino == before


@pytest.mark.parametrize("name", ["out.csv", "out.xlsx", "out.html"])
def test_a_read_only_output_is_refused(stand_ins, capsys, name):
    Path(name).write_text("old")
    Path(name).chmod(0o444)
    assert "read-only" in refused(capsys, "tag", "Paris", "--output", name)
    assert Path(name).read_text() == "old"


@pytest.mark.parametrize(
    ("name", "cause"),
    [("loop.csv", "loop"), ("loop.csv/a.csv", "loop"), ("~no-such-user/a.csv", "no user")],
)
def test_an_impossible_output_is_named(stand_ins, capsys, name, cause):
    Path("loop.csv").symlink_to("loop.csv")
    assert cause in refused(capsys, "tag", "Paris", "--output", name)
    assert os.listdir() == ["loop.csv"]  # noqa: PTH208


def test_a_tilde_is_the_home_folder_or_else_a_character(stand_ins, monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    Path("~notes.txt").write_text("Paris\n")
    run("tag", "--input", "~notes.txt", "--output", "~/out.txt")
    run("tag", "Paris", "--output", "~out.txt")
    assert Path("home/out.txt").read_text() == Path("~out.txt").read_text() == "[Paris](LOC 0.65)\n"


@pytest.mark.parametrize("format", ["jsonl", "xlsx"])
def test_an_open_descriptor_is_appended_to(stand_ins, format):
    (log := Path("log")).write_bytes(b"earlier\n")
    with log.open("ab") as held:
        run("tag", "Paris", "--format", format, "--output", f"/dev/fd/{held.fileno()}")
    assert log.read_bytes().startswith(b"earlier\n" + (b"{" if format == "jsonl" else b"PK"))


def test_standard_output_can_be_named(stand_ins, capfd):
    print("earlier", flush=True)
    run("tag", "Paris", "--output", "/dev/stdout")
    assert capfd.readouterr().out == "earlier\n[Paris](LOC 0.65)\n"


def test_a_named_pipe_is_written_to(stand_ins):
    os.mkfifo(pipe := Path("pipe.jsonl"))
    received = []
    reader = threading.Thread(target=lambda: received.append(pipe.read_text()), daemon=True)
    reader.start()
    run("tag", "Paris", "--output", pipe)
    reader.join(10)
    assert json.loads(received[0])["text"] == "Paris" and pipe.is_fifo()


def test_sigterm_leaves_nothing_behind():
    Path("out.jsonl").write_text("old")
    command = [sys.executable, TESTS / "stand_ins.py", "tag", "--output", "out.jsonl"]
    with subprocess.Popen(command, stdin=subprocess.PIPE) as process:
        process.stdin.write(b"To Paris\n" * 100_000)  # returns once most of it has been read
        process.stdin.flush()
        assert len(list(Path().glob(".*.partial"))) == 1
        process.terminate()
        assert process.wait() == -signal.SIGTERM
    assert [path.read_text() for path in Path().iterdir()] == ["old"]


def test_no_escape_character_reaches_a_terminal():
    import pty

    screen, terminal = pty.openpty()
    with text_output(Path(os.ttyname(terminal))) as stream:
        csv.writer(stream).writerow(["\x1b[2J\x9b", "b"])
    assert os.read(screen, 100).strip() == rb"\x1b[2J\x9b,b"
    os.close(screen), os.close(terminal)


def test_a_column_file_comes_back_with_a_column_added(stand_ins):
    (gold := Path("gold.conll")).write_text(GOLD)
    run("tag", "--input", gold, "--output", gold)
    assert gold.read_text() == (
        "-DOCSTART- -X- O O\n\nAda NNP B-PER B-PER\nLovelace NNP I-PER I-PER\nsaw VBD O O\n"
        "Paris NNP B-ORG B-LOC\n\n# a remark here\nNo DT O O\nway NN O O\n\n\n"
    )


def test_other_tokenised_input_keeps_its_columns(stand_ins, capsys):
    Path("gold.conll").write_text(GOLD)
    run("tag", "--input", "gold.conll", "--format", "jsonl")
    assert json.loads(capsys.readouterr().out.splitlines()[1])["column 2"] == ["DT", "NN"]
    Path("a.jsonl").write_text('{"tokens": ["To", "Paris"], "ner_tags": ["O", "B-ORG"]}\n')
    run("tag", "--input", "a.jsonl", "--format", "conll")
    assert capsys.readouterr().out == "To\tO\tO\nParis\tB-ORG\tB-LOC\n\n"
    Path("a.csv").write_text("Sentence #,Word,Tag\nS1,To,O\n,Paris,B-geo\nS2,No,O\n")
    run("tag", "--input", "a.csv", "--output", "a.csv")
    assert Path("a.csv").read_text("utf-8-sig").split("\n") == [
        *("Sentence #,Word,Tag,predicted_tag", "S1,To,O,O", ",Paris,B-geo,B-LOC", "S2,No,O,O", "")
    ]


CONLLU = (
    "# text = To Paris\n1\tTo\tto\t{}\tIN\t_\t2\tcase\t_\t_\n"
    "2\tParis\tParis\t{}\tNNP\t_\t0\troot\t_\t{}\n\n"
)


@pytest.mark.filterwarnings("ignore::ner_app.errors.NerAppWarning")
@pytest.mark.parametrize(
    ("key", "found", "expected"),
    [
        ("tags", [(0, 2, "ADP"), (3, 8, "NOUN")], ("ADP", "NOUN", "A=b")),
        ("entities", [(3, 8, "LOC"), (3, 8, "GPE")], ("_", "PROPN", "A=b|NER=B-LOC,B-GPE")),
    ],
)
def test_conllu_keeps_its_ten_columns(key, found, expected):
    Path("a.conllu").write_text(CONLLU.format("_", "PROPN", "A=b"))
    record = {key: [dict(zip(("start", "end", "label"), one, strict=True)) for one in found]}
    with (
        open_inputs("a.conllu") as inputs,
        open_output("conllu", Path("b.conllu"), inputs, {key: []}, ["ADP", "NOUN"]) as write,
    ):
        for row in inputs:
            write(row, record)
    assert Path("b.conllu").read_text() == CONLLU.format(*expected)


def test_new_conllu_says_where_no_space_follows(stand_ins, capsys):
    run("tag", "(Paris), then  home.", "--format", "conllu")
    comment, *lines = capsys.readouterr().out.strip().splitlines()
    words = [(cells[1], cells[9]) for cells in (line.split("\t") for line in lines)]
    assert words[1] == ("Paris", "NER=B-LOC|SpaceAfter=No")
    rebuilt = "".join(word if "SpaceAfter=No" in misc else f"{word} " for word, misc in words)
    assert f"{comment} " == f"# text = {rebuilt}" == "# text = (Paris), then home. "


@pytest.mark.parametrize("title", ["Comment", "What they told us"])
def test_excels_unicode_text_comes_back_with_every_column(stand_ins, title):
    rows = [
        ["No", "Shop", title],
        ["007", "Zürich", "A great week,\nin Paris"],
        ["008", "", "It was an awful trip"],
    ]
    with Path("export.txt").open("w", encoding="utf-16", newline="") as export:
        csv.writer(export, delimiter="\t").writerows(rows)
    run("classify", "--input", "export.txt", "--output", "out.txt")
    with Path("out.txt").open(encoding="utf-8-sig", newline="") as output:
        written = list(csv.reader(output, delimiter="\t"))
    assert [row[:3] for row in written] == rows
    assert [row[3] for row in written] == ["label", "positive", "negative"]


class EnglishOnly(ListClassifier):
    """Gives no label to a text that is not in ASCII, and says why."""

    def pipe(self, texts, explain=False):
        for result in super().pipe(texts, explain):
            if result.text.isascii():
                yield result
            else:
                yield Classification(result.text, None, None, {}, warnings=["It is in Cyrillic."])


@pytest.mark.parametrize("source", ["in.csv", "in.xlsx"])
@pytest.mark.parametrize("suffix", ["csv", "tsv", "xlsx"])
def test_a_table_says_why_a_text_has_no_label(monkeypatch, source, suffix):
    monkeypatch.setattr(ner_app, "load", lambda name, **_: EnglishOnly())
    frame = pandas.DataFrame({"id": [1, 2], "text": ["great", "ужасно"]})
    frame.to_csv("in.csv", index=False)
    frame.to_excel("in.xlsx", index=False)
    run("classify", "--input", source, "--explain", "--output", f"out.{suffix}")
    if suffix == "xlsx":
        written = pandas.read_excel("out.xlsx")
    else:
        written = pandas.read_csv(f"out.{suffix}", sep="," if suffix == "csv" else "\t")
    assert written.astype(object).fillna("")[
        ["label", "score", "warnings"]
    ].to_numpy().tolist() == [
        ["positive", 0.9, ""],
        ["", "", "It is in Cyrillic."],
    ]


@pytest.mark.parametrize(
    ("format", "expected"),
    [
        ("text", "(no label)\tужасно"),
        ("csv", "ужасно,,\r\n"),
        ("jsonl", '"label": null, "score": null, "probabilities": {}, "warnings": ["It is in'),
        ("html", "It is in Cyrillic."),
    ],
)
def test_standard_output_shows_a_text_with_no_label(monkeypatch, capsys, format, expected):
    monkeypatch.setattr(ner_app, "load", lambda name, **_: EnglishOnly())
    run("classify", "ужасно", "--format", format)
    assert expected in capsys.readouterr().out


@pytest.fixture
def real_tokenizer(stand_ins, monkeypatch):
    monkeypatch.setattr(ListTagger, "tokenizer", Tokenizer.build())


@pytest.mark.parametrize("unit", ["file", "paragraph"])
def test_a_mention_in_a_document_comes_with_its_sentence(real_tokenizer, capsys, unit):
    text = "It rained. We left for Paris at noon. Nobody came.\nThen Ada Lovelace did.\n" * 200
    Path("a.txt").write_text(text)
    run("tag", "--input", "a.txt", "--text-unit", unit, "--per-entity")
    rows = list(csv.DictReader(io.StringIO(capsys.readouterr().out)))
    assert len(rows) == 400 and "text" not in rows[0]
    assert [(row["row"], row["sentence"]) for row in rows[-2:]] == [
        ("399", "We left for Paris at noon."),
        ("400", "Then Ada Lovelace did."),
    ]
    assert all(text[int(row["start"]) : int(row["end"])] == row["entity"] for row in rows)


@pytest.mark.parametrize(("name", "content"), [("a.txt", "{}\n"), ("a.csv", "id,text\n1,{}\n")])
def test_a_long_line_or_cell_is_not_repeated_for_each_mention(
    real_tokenizer, capsys, name, content
):
    Path(name).write_text(content.format("We left for Paris. " + "and Paris " * 1000))
    run("tag", "--input", name, "--per-entity")
    texts = [row["text"] for row in csv.DictReader(io.StringIO(capsys.readouterr().out))]
    assert len(texts) == 1001 and texts[0].startswith("… We left for Paris.")
    assert max(map(len, texts)) < 700


def test_a_table_with_a_title_is_not_replaced_by_one_without(stand_ins, capsys):
    (table := Path("a.csv")).write_text(before := "Confidential\nid,text,label\n1,Paris,x\n")
    assert "Confidential" in refused(capsys, "tag", "--input", table, "--output", table)
    assert table.read_text() == before


@pytest.mark.parametrize("is_loss", [True, False])
def test_a_findings_field_and_not_its_words_decides_on_replacing(stand_ins, monkeypatch, is_loss):
    def with_a_finding(table):
        words = "rows that went missing" if is_loss else "nothing was left out"
        table.notes.add(words, table.place(), is_loss=is_loss)
        return table

    monkeypatch.setattr("ner_app.formats.inputs.in_plain_fields", with_a_finding)
    (table := Path("a.csv")).write_text("id,text\n1,Paris\n")
    run("tag", "--input", table, "--output", table, status=1 if is_loss else 0)
    assert ("LOC" not in table.read_text()) == is_loss


def test_redirected_streams_count_as_files(stand_ins, capsys, monkeypatch):
    (notes := Path("notes.txt")).write_text("Paris\n")
    with notes.open() as stdin, patch("sys.stdin", stdin):
        assert "standard input" in refused(capsys, "tag", "--output", notes)
    with notes.open("a") as stdout, patch("sys.stdout", stdout):
        assert "standard output" in refused(capsys, "tag", "--input", notes)
    assert notes.read_text() == "Paris\n"


@pytest.mark.parametrize(
    ("arguments", "output", "victim"),
    [
        (["evaluate", "m", "gold.conll", "--report"], "r.html", "gold.conll"),
        (["evaluate", "m", "gold.conll", "--report"], "r.html", "m/vocabulary.json"),
        (["suggest", "m", "--input", "gold.conll", "--output"], "r.json", "gold.conll"),
        (["suggest", "m", "--input", "gold.conll", "--output"], "m/history.json", None),
        (["tag", "x", "--model", "m", "--output"], "r.csv", "m/manifest.json"),
        (["convert", "ner", "gold.conll", "--output"], "gold.conll", None),
        (["export", "m", "--format", "onnx", "--overwrite", "--out"], "r.onnx", "m/history.json"),
        (["diagnose", "m", "a b", "--out", "."], "diagnosis.html", "m/history.json"),
    ],
)
def test_no_command_replaces_what_it_reads(capsys, monkeypatch, arguments, output, victim):
    monkeypatch.setattr(system.backend, "before_tensorflow", set())
    shutil.copytree(MODEL, "m")
    Path("gold.conll").write_text(GOLD)
    if victim:
        Path(output).symlink_to(victim)
    before = Path(output).read_bytes()
    named = [] if arguments[-1] == "." else [output]
    assert "which this command reads" in refused(capsys, *arguments, *named)
    assert Path(output).read_bytes() == before


def test_a_folder_that_holds_an_input_is_not_replaced():
    Path("data").mkdir()
    (kept := Path("data/a.txt")).write_text("x")
    with system.guarding_files(), pytest.raises(DataError, match=r"destroy data.a\.txt"):
        system.note_input(kept)
        with system.replacing("data") as new:
            new.mkdir()
    assert kept.read_text() == "x"


@pytest.mark.parametrize(
    ("unit", "expected"),
    [
        ("line", [("a.txt", "To: Ada"), ("a.txt", ""), ("a.txt", "x,y"), ("a.txt", "z,w")]),
        ("paragraph", [("a.txt", "To: Ada"), ("a.txt", "x,y\r\nz,w")]),
        ("file", [("a.txt", "To: Ada\r\n\r\nx,y\r\nz,w\r\n"), ("b/c.eml", "")]),
    ],
)
def test_each_text_of_a_folder_names_its_file(stand_ins, capsys, unit, expected):
    Path("mail/b").mkdir(parents=True)
    Path("mail/a.txt").write_bytes(b"To: Ada\r\n\r\nx,y\r\nz,w\r\n")
    Path("mail/b/c.eml").touch()
    run("tag", "--input", "mail", "--text-unit", unit, "--format", "jsonl")
    found = map(json.loads, capsys.readouterr().out.splitlines())
    assert [(record["file"], record["text"]) for record in found] == expected
    run("classify", "--input", "mail", "--text-unit", unit)
    assert capsys.readouterr().out.startswith("a.txt: positive 0.50\tTo: Ada")


def _workbook(w):
    book = openpyxl.Workbook()
    for row in ("id", "text", "label"), (w[0], f"Paris {w[1]}", w[2]):
        book.active.append(row)
    book.create_sheet("other", 1).sheet_state = "hidden"
    book["other"]["A1"] = w[3]
    book.save(content := io.BytesIO())
    return content.getvalue()


def _held(path):
    content = path.read_bytes()
    if not content.startswith(b"PK"):
        return content.decode()
    return str([list(sheet.values) for sheet in openpyxl.load_workbook(io.BytesIO(content))])


# Each holds four words, in places that a careless output would drop.
SOURCES = {
    "a.txt": "{} Paris\n\n{} {} {}\n",
    "a.csv": "id,text,label\n{},Paris {},{}\n2,{},b\n",
    "titled.csv": "{}\nid,text,label\n{},Paris,{}\n2,{},b\n",
    "a.tsv": "id\ttext\tlabel\n{}\tParis {}\t{}\n2\t{}\tb\n",
    "a.jsonl": '{{"text": "{}", "label": "{}", "entities": ["{}"], "x": {{"y": "{}"}}}}\n',
    "remarks.jsonl": '{{"text": "{}", "label": "{}"}}\n// {}\n{{"text": "{}", "label": "b"}}\n',
    "a.json": '{{"about": "{}", "rows": [{{"text": "{} {}", "label": "{}"}}]}}',
    "a.conll": "-DOCSTART- {} O\n\n# id = {}\nParis {} B-LOC\nis X O\n\n{} X O\n",
    "a.conllu": "# id = {}\n1\t{}\t{}\tX\t_\t_\t0\troot\t_\t{}\n\n",
    "tokens.csv": "sentence_id,word,pos,tag\n1,{},{},O\n1,Paris,{},B-LOC\n2,{},X,O\n",
    "a.xlsx": _workbook,
}
FORMATS = ["jsonl", "csv", "tsv", "xlsx", "conll"]
COMMANDS = [
    *(["tag", "--format", one, "--input"] for one in (*FORMATS, "conllu", "text", "html")),
    *(["classify", "--format", one, "--input"] for one in (*FORMATS[:4], "text")),
    *(["convert", task, "--to", one] for task in ("ner", "sentiment") for one in FORMATS),
    ["tag", "--input"],
    ["classify", "--input"],
]


def _other_name(source, way):
    link = source.with_name(f"link{source.suffix}")
    if way == "symbolic":
        link.symlink_to(source.name)
    elif way == "hard":
        link.hardlink_to(source)
    elif way == "linked folder":
        link.symlink_to(source.parent)
        return link / source.name
    return {"same": source, "roundabout": source.parent / "new/.." / source.name}.get(way, link)


@pytest.mark.parametrize("name", SOURCES)
@settings(max_examples=20)
@given(
    words=st.lists(st.from_regex("q[a-zé]{4}q", fullmatch=True), min_size=4, max_size=4),
    command=st.sampled_from(COMMANDS) | st.just(["tag", "--input"]),
    way=st.sampled_from(["same", "symbolic", "hard", "linked folder", "roundabout"]),
    as_folder=st.booleans(),
)
def test_an_input_loses_nothing(name, words, command, way, as_folder):
    models = {None: ListTagger(), "en-sentiment": ListClassifier()}
    with tempfile.TemporaryDirectory() as folder:
        source, form = Path(folder, name), SOURCES[name]
        source.write_bytes(form(words) if callable(form) else form.format(*words).encode())
        output = _other_name(source, way)
        arguments = [*command, folder if as_folder else str(source), "--output", str(output)]
        with (
            patch("ner_app.load", lambda name, **_: models[name]),
            patch("sys.argv", ["ner-app", *arguments]),
            pytest.raises(SystemExit),
        ):
            cli.main()
        assert all(word in _held(source) for word in words)
        assert not list(Path(folder).glob(".*"))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_comments_keep_a_file_from_being_replaced_in_any_encoding(stand_ins, capsys, encoding):
    content = '{"text": "Paris"}\n// Checked by two people.\n{"text": "Oslo"}\n'.encode(encoding)
    (path := Path("a.jsonl")).write_bytes(content)
    assert "a.jsonl" in refused(capsys, "tag", "--input", path, "--output", path)
    assert path.read_bytes() == content
