import re
import shutil
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

ROOT = Path(__file__).parents[1]
NOTEBOOKS = sorted((ROOT / "notebooks").glob("*.ipynb"))
BY_HAND = ROOT / "notebooks/0-cells-by-hand.ipynb"
GATES = ROOT / "notebooks/4-gates-and-gradients.ipynb"


def run_notebook(path, tmp_path, epochs=None, last_cell=""):
    """Run a notebook in a folder of its own, followed by `last_cell`, and return it."""
    notebook = nbformat.read(path, as_version=4)
    install, settings, *_ = (cell for cell in notebook.cells if cell.cell_type == "code")
    assert "%pip install" in install.source
    assert "EPOCHS = None" in settings.source
    settings.source = settings.source.replace("EPOCHS = None", f"EPOCHS = {epochs}")
    notebook.cells.append(nbformat.v4.new_code_cell(last_cell))
    shutil.copytree(ROOT / "samples", tmp_path / "samples")
    folder = tmp_path / "notebooks"
    folder.mkdir()

    NotebookClient(notebook, timeout=1800, resources={"metadata": {"path": folder}}).execute()

    assert {child.name for child in tmp_path.iterdir()} <= {"notebooks", "samples", "runs"}
    return notebook


def outputs_of(notebook):
    return [output for cell in notebook.cells for output in cell.get("outputs", [])]


def picture_count(notebook):
    return sum("image/png" in output.get("data", {}) for output in outputs_of(notebook))


def assert_shows_its_training_quietly(notebook):
    outputs = outputs_of(notebook)
    assert any("<progress" in output.get("data", {}).get("text/html", "") for output in outputs)
    if "import keras\n\nimport ner_app" not in "".join(cell.source for cell in notebook.cells):
        assert not [output.text for output in outputs if output.get("name") == "stderr"]


@pytest.mark.slow
@pytest.mark.parametrize(
    "path", sorted({*NOTEBOOKS} - {BY_HAND, GATES}), ids=lambda path: path.stem
)
def test_notebook_runs_and_shows_its_results(path, tmp_path):
    assert_shows_its_training_quietly(run_notebook(path, tmp_path, epochs=1))


# The lessons run at full length, and then these lines check their claims on their own variables.
TEDDY_CHECKS = """
roosevelt, bears = (row[TEDDY] for row in y_hat["forward only"])
assert abs(roosevelt - bears) < 1e-6 and 0.3 < bears < 0.7
roosevelt, bears = (row[TEDDY + 1] for row in y_hat["forward only"])
assert roosevelt > 0.9 and bears < 0.1
roosevelt, bears = (row[TEDDY] for row in y_hat["both ways"])
assert roosevelt > 0.9 and bears < 0.1
assert not {"Teddy Roosevelt", "Teddy bears"} & {*PEOPLE, *THINGS}
"""
CAT_CHECKS = """
for cell in "gru", "lstm":
    assert verbs[f"{cell}: was"].iloc[0] > 0.9 and verbs[f"{cell}: were"].iloc[1] > 0.9, verbs
    assert (by_distance.loc[cell, [0, 6, 12, 18]] > 0.9).all(axis=None), by_distance
# The plain cell learns the rule for a verb beside its subject, but does not always stretch it.
plain = by_distance.loc["rnn"]
assert plain[0].min() > 0.9 and plain[18].min() < 0.6, by_distance

within_the_clause = slice(-9, -1)
[gru], [lstm] = (ner_app.diagnose(models[cell][0], CATS).cells for cell in ("gru", "lstm"))
assert gru.gates["update"][within_the_clause, gru_unit].mean() < 0.2
assert lstm.gates["forget"][within_the_clause, lstm_unit].mean() > 0.8

gradients = pandas.Series(at_the_subject)
gated = gradients[["gru", "lstm"]]
assert gradients["rnn"].min() < 0.005 and gated.min() > 0.05, gradients
assert gradients["rnn"].median() < gated.min(), gradients
"""


@pytest.mark.slow
def test_cells_by_hand_equal_the_layers_and_only_both_directions_tell_teddy(tmp_path):
    notebook = run_notebook(BY_HAND, tmp_path, last_cell=TEDDY_CHECKS)
    printed = "".join(output.get("text", "") for output in outputs_of(notebook))
    assert printed.count("by the layer") == 6  # There are five cells, and the LSTM has two states.
    assert "Warning" not in printed
    assert picture_count(notebook) == 1


@pytest.mark.slow
def test_gated_cells_remember_cat_or_cats_and_the_plain_cell_s_gradient_fades(tmp_path):
    notebook = run_notebook(GATES, tmp_path, last_cell=CAT_CHECKS)
    assert_shows_its_training_quietly(notebook)
    assert picture_count(notebook) == 3


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_saved_outputs_hold_no_machine_path(path):
    pictures = r'(base64,|"image/png": ")[\w+/=]+'
    content = re.sub(pictures, "", path.read_text(encoding="utf-8"))
    assert not re.findall(r"(?<![\w.</])/\w+/[\w./-]+", content)
