"""A workbook keeps all that it held, and what is written opens in other programs.

`workbooks/saved-by-libreoffice.xlsx` was saved by LibreOffice 7.4. Its sheet has a merged title,
number formats, formulas, a hidden column, a drop-down list that draws on a hidden sheet,
sparklines in column H, a comment and a chart.
"""

import csv
import datetime
import io
import re
import shutil
import subprocess
import tempfile
from pathlib import Path
from zipfile import ZipFile

import openpyxl
import pytest
from stand_ins import ListClassifier, ListTagger
from support import run

import ner_app
from ner_app.errors import DataError
from ner_app.formats.workbook_editor import WorkbookEditor
from ner_app.formats.writing import workbook_rows

pytestmark = pytest.mark.filterwarnings("ignore:Sparkline", "ignore:Unknown extension")

SAVED = Path(__file__).parent / "workbooks/saved-by-libreoffice.xlsx"
TITLE = "March & April"
SHEET = "xl/worksheets/sheet1.xml"


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(SAVED, "a.xlsx")
    models = {None: ListTagger(), "en-sentiment": ListClassifier()}
    monkeypatch.setattr(ner_app, "load", lambda name, **_: models[name])


def parts_of(path):
    with ZipFile(path) as package:
        return {name: package.read(name) for name in package.namelist()}


def package_of(parts):
    content = io.BytesIO()
    with ZipFile(content, "w") as package:
        for name, xml in parts.items():
            package.writestr(name, xml)
    return content


def editor_with(*changes):
    """An editor of the saved workbook, after some replacements in its sheet's XML."""
    parts = parts_of(SAVED)
    for pattern, replacement in changes:
        parts[SHEET], count = re.subn(pattern, replacement, parts[SHEET])
        assert count
    return WorkbookEditor(package_of(parts), "a.xlsx")


def saved_sheet(editor, **options):
    editor.save(Path("out.xlsx"))
    return openpyxl.load_workbook("out.xlsx", **options)[TITLE]


@pytest.mark.parametrize("output", ["a.xlsx", "new.xlsx"])
@pytest.mark.parametrize(
    ("command", "titles", "result"),
    [("classify", ["label", "score"], "positive"), ("tag", ["entities"], '"text": "Paris"')],
)
def test_nothing_changes_but_the_added_cells(command, titles, result, output):
    run(command, "--input", "a.xlsx", "--output", output)
    before, after = parts_of(SAVED), parts_of(output)
    without_results = re.sub(rb'<c r="[IJ]\d".*?</c>', b"", after.pop(SHEET))
    assert re.sub(rb'ref="A1:[IJ]5"', b'ref="A1:G5"', without_results) == before.pop(SHEET)
    assert after == before
    sheet = openpyxl.load_workbook(output, data_only=True)[TITLE]
    # Column H holds no value, but the sparklines are there.
    assert [cell.value for cell in sheet[2][7:]] == [None, *titles]
    assert result in sheet["I3"].value and sheet["I4"].value is None
    assert sheet["I2"].font.bold and sheet["D3"].value == 0.512


def test_a_workbook_of_tokens_is_copied_too():
    book = openpyxl.Workbook()
    book.active.title = "Tokens"
    for row in [("sentence_id", "word", "share"), (1, "To", 0.5), (1, "Paris", "=C2/2")]:
        book.active.append(row)
    book.active["C2"].number_format = "0%"
    book.save("tokens.xlsx")
    run("tag", "--input", "tokens.xlsx", "--output", "tokens.xlsx")
    sheet = openpyxl.load_workbook("tokens.xlsx")["Tokens"]
    assert [cell.value for cell in sheet["D"]] == ["tag", "O", "B-LOC"]
    assert (sheet["C2"].number_format, sheet["C3"].value) == ("0%", "=C2/2")


def test_other_tables_show_codes_and_numbers_as_the_workbook_did(capsys):
    run("classify", "--input", "a.xlsx")
    assert "\n02134,A great week in Paris,0.256,0.512,2024-03-02," in capsys.readouterr().out
    run("tag", "--input", "a.xlsx", "--per-entity", "--output", "mentions.xlsx")
    sheet = openpyxl.load_workbook("mentions.xlsx")[TITLE]
    assert (sheet["A2"].value, sheet["I2"].value) == ("02134", "Paris")
    assert (sheet["C2"].value, sheet["C2"].number_format) == (0.256, "0.0%")
    assert sheet.column_dimensions["F"].hidden


def shown_by_libreoffice(path):
    """The first sheet's cells, as LibreOffice shows them."""
    if not shutil.which("soffice"):
        pytest.skip("LibreOffice (soffice) is not installed")
    profile = f"-env:UserInstallation={Path('profile').resolve().as_uri()}"
    # The numbers ask for commas, quotation marks and UTF-8.
    target = "csv:Text - txt - csv (StarCalc):44,34,76"
    command = ["soffice", profile, "--headless", "--convert-to", target, "--outdir", "shown", path]
    subprocess.run(command, check=True, capture_output=True)
    with Path("shown", path).with_suffix(".csv").open(encoding="utf-8", newline="") as file:
        return list(csv.reader(file))


@pytest.mark.slow
def test_libreoffice_opens_a_copy_and_a_new_workbook():
    shown = ["02134", "A great week in Paris", "25.6%", "51.2%"]
    run("tag", "--input", "a.xlsx", "--per-entity", "--output", "mentions.xlsx")
    mention = shown_by_libreoffice("mentions.xlsx")[1]
    assert mention[:4] == shown and mention[8:10] == ["Paris", "LOC"]
    run("classify", "--input", "a.xlsx", "--output", "a.xlsx")
    row = shown_by_libreoffice("a.xlsx")[2]
    assert row == [*shown, "02/03/2024", "20", "open", "", "positive", "0.9"]


def test_a_replaced_text_leaves_no_trace_and_keeps_its_style():
    editor = editor_with()
    editor.set_cell(TITLE, 5, 2, "=[PER] <&> \x07")
    editor.set_cell(TITLE, 2, 1, "Code")
    editor.set_cell(TITLE, 3, 7, "closed")
    sheet = saved_sheet(editor)
    assert (sheet["B5"].value, sheet["B5"].data_type) == ("=[PER] <&> _x0007_", "s")
    assert sheet["A2"].value == "Code" and sheet["A2"].font.bold
    assert [sheet[name].value for name in ("G3", "G4")] == ["closed", "open"]
    assert b"Lovelace" not in b"".join(parts_of("out.xlsx").values())


def test_a_replaced_formula_leaves_nothing_that_refers_to_it():
    parts = parts_of(SAVED)
    for old, new in [
        (b'<f aca="false">C3*2</f>', b'<f t="shared" ref="D3:D4" si="0">C3*2</f>'),
        (b'<f aca="false">C4*2</f>', b'<f t="shared" si="0"/>'),
    ]:
        parts[SHEET] = parts[SHEET].replace(old, new)
    parts["xl/calcChain.xml"] = b'<calcChain><c r="D3" i="1"/></calcChain>'
    link = b'<Relationship Id="rId99" Type="http://x/calcChain" Target="calcChain.xml"/>'
    links = "xl/_rels/workbook.xml.rels"
    parts[links] = parts[links].replace(b"</Relationships>", link + b"</Relationships>")
    editor = WorkbookEditor(package_of(parts), "a.xlsx")
    editor.set_cell(TITLE, 3, 4, "gone")
    editor.set_cell(TITLE, 5, 4, "stored", keep_formula=True)
    assert [cell.value for cell in saved_sheet(editor)["D"][2:]] == ["gone", 1, "=C5*2"]
    assert saved_sheet(editor, data_only=True)["D5"].value == "stored"
    after = parts_of("out.xlsx")
    assert "xl/calcChain.xml" not in after and b"calcChain" not in after[links]


@pytest.mark.parametrize(
    "changes",
    [
        [(rb' r="[A-Z]?[125]"', b"")],
        [(rb"<(/?)(\w+)(?=[ />])", rb"<\1x:\2"), (rb' xmlns="', b' xmlns:x="')],
        [(rb"(</c>|<row [^>]*>)", rb"\1\n  <!-- </row> -->")],
    ],
    ids=["cells without places", "a namespace prefix", "spaces and comments"],
)
def test_other_programs_spellings_of_a_sheet_are_edited(changes):
    editor = editor_with(*changes)
    [column] = editor.free_columns(TITLE, 1)
    editor.set_cell(TITLE, 5, column, 0.5)
    row = saved_sheet(editor, read_only=True)[5]
    assert (row[0].value, row[6].value, row[8].value) == (90210, "open", 0.5)


@pytest.mark.parametrize(
    ("hidden", "free", "still_hidden"),
    [
        ((9, 10), range(11, 13), [(6, 6), (9, 10)]),
        ((20, 20), range(9, 11), [(6, 6), (20, 20)]),
        ((8, 16384), range(9, 11), [(6, 6), (8, 8), (11, 16384)]),
    ],
)
def test_new_columns_are_never_hidden(hidden, free, still_hidden):
    editor = editor_with((b"</cols>", b'<col min="%d" max="%d" hidden="1"/></cols>' % hidden))
    assert editor.free_columns(TITLE, 2) == free
    columns = saved_sheet(editor).column_dimensions.values()
    assert [(column.min, column.max) for column in columns if column.hidden] == still_hidden


def test_macros_stay_in_a_file_whose_name_allows_them():
    parts = {**parts_of(SAVED), "xl/vbaProject.bin": b"macros"}
    editor = WorkbookEditor(package_of(parts), "a.xlsm")
    with pytest.raises(DataError, match=r"End the name in \.xlsm"):
        editor.save(Path("out.xlsx"))
    editor.save(Path("out.xlsm"))
    after = parts_of("out.xlsm")
    assert (
        after["xl/vbaProject.bin"] == b"macros" and b"macroEnabled" in after["[Content_Types].xml"]
    )


def test_xml_with_a_document_type_is_refused():
    editor = editor_with((b"<worksheet ", b'<!DOCTYPE worksheet [<!ENTITY a "b">]><worksheet '))
    with pytest.raises(DataError, match="document type"):
        editor.free_columns(TITLE, 1)


def test_a_new_workbook_holds_each_type_and_needs_no_temporary_file(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "absent"))
    moment = datetime.datetime(2024, 3, 2, 10, 30)
    with workbook_rows(Path("out.xlsx")) as write_row:
        write_row([" a & b ", 7, 0.5, True, None, moment, 10**16, [1], float("nan"), "=1+1"])
    row = openpyxl.load_workbook("out.xlsx").active[1]
    expected = [" a & b ", 7, 0.5, True, None, moment, "10000000000000000", "[1]", None, "=1+1"]
    assert [cell.value for cell in row] == expected
    assert row[-1].data_type == "s" and row[-1].quotePrefix
