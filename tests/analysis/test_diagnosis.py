import json

import numpy as np
import pytest
from support import loaded, random_writer, run

import ner_app
from ner_app.analysis.diagnosis import CellView, Diagnosis, TrainingView
from ner_app.analysis.gradient_flow import jacobians, traces
from ner_app.errors import DataError

TEXT = "Teddy Roosevelt visited the good film of Oslo <b> $a$"


@pytest.mark.parametrize("cell", ["rnn", "gru", "lstm"])
def test_the_jacobian_matches_finite_differences(cell, tmp_path):
    model = loaded("ner", tmp_path, cell=cell)
    *_, trace = traces(model.keras_model, model.encode([TEXT]))

    def four_steps_on(flat):
        state = np.split(flat.astype("f4"), trace.cell.state_count, axis=1)
        for x in trace.x[-4:]:
            state, _ = trace.cell.step(x[None], state, trace.cell.recurrent_matrices())
        return np.hstack(state)

    start = np.hstack(trace.states[-5])
    nudges = 0.01 * np.eye(start.shape[1])
    expected = (four_steps_on(start + nudges) - four_steps_on(start - nudges)).T / 0.02
    found = list(jacobians(trace))[3]
    np.testing.assert_allclose(found, expected, atol=0.02 * np.abs(expected).max())


@pytest.mark.parametrize("activation", ["tanh", "relu", "sigmoid"])
def test_the_plain_cell_never_passes_its_bound(activation, tmp_path):
    model = loaded("sentiment", tmp_path, cell="rnn", activation=activation)
    for view in ner_app.diagnose(model, TEXT).cells:
        assert view.norms[1] > 0
        assert (view.norms <= view.bound * (1 + 1e-5)).all()
        matrix = model.model.weights[f"{view.name.split()[-1]}_0/recurrent_0"]
        power = np.linalg.matrix_power(matrix.astype(float), 200)
        assert view.spectral_radius == pytest.approx(np.abs(power).max() ** (1 / 200), rel=0.02)


def test_gates_and_states_are_those_of_the_stack_in_the_order_of_the_text(tmp_path):
    import keras

    model = loaded("ner", tmp_path, cell="lstm")
    stack = model.keras_model.get_layer("stack")
    below = keras.Model(model.keras_model.input, stack.input)(model.encode([TEXT]))
    expected = stack.gates(below[0] if isinstance(below, list) else below)["backward_1"]
    view = ner_app.diagnose(model, TEXT).cells[-1]
    assert list(view.gates) == ["input", "forget", "output"]
    np.testing.assert_allclose(view.gates["forget"], expected["forget"][0], atol=1e-5)
    np.testing.assert_allclose(
        view.states, expected["output"][0] * np.tanh(view.memories), atol=1e-5
    )
    # This cell reads backwards, so the memory before a token is that of the next one in the text.
    written = expected["input"][0] * expected["candidate"][0]
    kept = view.gates["forget"][:-1] * view.memories[1:]
    np.testing.assert_allclose(view.memories[:-1], kept + written[:-1], atol=1e-5)
    with pytest.raises(DataError, match="2 to 200"):
        ner_app.diagnose(model, "one")


@pytest.mark.parametrize(("task", "cells"), [("lm", 2), ("seq2seq", 6)])
def test_models_that_write_are_diagnosed_too(task, cells):
    found = ner_app.diagnose(random_writer(task))
    assert len({view.name for view in found.cells}) == cells
    assert all(len(v.tokens) == len(v.gates["forget"]) == len(v.norms) for v in found.cells)


def test_the_command_draws_pictures_and_prints_numbers(tmp_path, capsys):
    run("diagnose", "en-sentiment", TEXT, "--out", tmp_path, "--json")
    assert json.loads(capsys.readouterr().out)["cells"][0]["norms"][0] == 1
    assert {p.name for p in tmp_path.glob("*.png")} == {"flow.png", "gates.png", "training.png"}
    assert "<b>" not in (tmp_path / "diagnosis.html").read_text("utf-8")


@pytest.mark.parametrize(
    ("norms", "losses", "word"),
    [
        ([2, 3, 2], [2, 1, 0.5], "neither"),
        ([2, 1e-3, 1e-7], [2, 0.1, 1e-6], "neither"),
        ([2, 3, 4000], [2, 1, 9], "Gradients exploded"),
        ([0.1, 1e-6, 1e-8], [2, 2, 2], "Gradients vanished"),
    ],
)
def test_the_verdict_on_training(norms, losses, word):
    history = [
        {"step": step, "gradient_norm": norm, "loss": loss, "clipped_share": norm > 1}
        for step, (norm, loss) in enumerate(zip(norms, losses, strict=True))
    ]
    assert word in TrainingView.of(history, 1.0).verdict


def test_each_verdict_describes_the_norms_beside_it():
    fading = 0.88 ** np.arange(193)
    lstm = CellView("layer 1 forward", [], {}, fading, np.ones(193), None, None)
    assert lstm.verdict == "fades: under 0.001 after 55 steps"
    assert lstm.memory_verdict == "lasts all 192 steps"
    rows = [line for line in str(Diagnosis("", [lstm], None)).splitlines() if "layer 1" in line]
    assert rows[0].endswith(f"{fading[100]:.2g}  {lstm.verdict}")
    assert rows[1].endswith(lstm.memory_verdict)

    dipping = CellView("", [], {}, np.array([1, 0.1, 1e-4, 0.1]), None, None, None)
    assert dipping.verdict == "dips under 0.001 at 2 steps, then rises"
