"""What the release stored opens with the same answers, and its unfinished runs resume."""

import json
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from release import usage
from support import run

import ner_app
from ner_app.config import make_settings
from ner_app.loading import _unpickled
from ner_app.system import shipped_models
from ner_app.tasks import get_task


def assert_holds(found, recorded, tolerance=1e-3, place=""):
    """`found` may have gained keys. Numbers differ a little between processors."""
    if isinstance(recorded, dict):
        assert not recorded.keys() - found.keys(), place
        for key, inner in recorded.items():
            assert_holds(found[key], inner, tolerance, f"{place}.{key}")
    elif isinstance(recorded, list):
        assert len(found) == len(recorded), place
        for number, inner in enumerate(recorded):
            assert_holds(found[number], inner, tolerance, f"{place}[{number}]")
    elif isinstance(recorded, float):
        assert found == pytest.approx(recorded, rel=tolerance, abs=tolerance), place
    else:
        assert found == recorded, place


@pytest.mark.parametrize("name", usage.PICKLED_MODELS)
def test_a_pickled_model_gives_the_same_answers(name, expected):
    model = pickle.loads(Path(f"pickled-models/{name}.pickle").read_bytes())
    assert_holds(usage.answers(model), expected["models"][name])
    assert_holds(usage.answers(pickle.loads(pickle.dumps(model))), expected["models"][name])


def test_pickled_results_open_whole(expected):
    for name, recorded in expected["results"].items():
        result = pickle.loads(Path(f"pickled-results/{name}.pickle").read_bytes())
        assert_holds(usage.plain(result), recorded, place=name)
        assert repr(result)
        if hasattr(result, "_repr_html_"):
            assert "<" in result._repr_html_()


def test_pickles_open_in_a_process_that_has_imported_nothing():
    script = """
import pathlib, pickle
models = (pathlib.Path(f"pickled-models/{name}.pickle") for name in ("en-ner", "ner", "sentiment"))
for path in *models, *pathlib.Path("pickled-results").iterdir():
    pickle.loads(path.read_bytes())
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_keras_files_give_the_same_scores_once_the_layers_are_imported():
    script = """
import sys, keras, numpy as np, ner_app.layers
for name in sys.argv[1:]:
    inputs = dict(np.load(f"exports/{name}.npz"))
    recorded = inputs.pop("scores")
    scores = keras.models.load_model(f"exports/{name}.keras")(inputs.get("words", inputs))
    np.testing.assert_allclose(scores, recorded, rtol=1e-4, atol=1e-4, err_msg=name)
"""
    subprocess.run([sys.executable, "-c", script, *usage.EXPORTED_MODELS, "layers"], check=True)


@pytest.mark.parametrize("name", usage.EXPORTED_MODELS)
def test_encode_still_makes_the_inputs_of_an_export(name):
    with np.load(f"exports/{name}.npz") as arrays:
        recorded = {key: array for key, array in arrays.items() if key != "scores"}
    np.testing.assert_equal(ner_app.load(f"models/{name}").encode(usage.TEXTS), recorded)


def cached_labels():
    return {path: path.stat().st_mtime_ns for path in Path("teacher-cache").rglob("*.safetensors")}


@pytest.mark.parametrize("name", usage.RUNS)
def test_an_unfinished_run_resumes_and_ends_as_the_release_ended_it(name, expected, capsys):
    """`train-ner` takes all its settings from a file, and `distill` has the teacher's cache."""
    recorded, labels = expected["runs"][name], cached_labels()
    run(*usage.command(name))
    assert f"Resuming from step {recorded['step']}" in capsys.readouterr().err
    assert labels
    assert cached_labels() == labels
    model = ner_app.load(f"runs/{name}")
    assert_holds(usage.plain(model.settings), recorded["settings"], tolerance=0)
    assert_holds([epoch["loss"] for epoch in model.history], recorded["losses"], tolerance=2e-3)
    assert_holds(usage.answers(model), recorded["answers"], tolerance=0.02)
    run(*usage.command(name))
    assert "nothing to resume" in capsys.readouterr().err


def test_a_command_that_relied_on_the_defaults_still_names_its_run():
    """`--resume` compares every setting that the run had, and the user may have given none."""
    recorded = json.loads((Path(__file__).with_name("fixtures") / "defaults.json").read_bytes())
    for case in recorded:
        defaults = get_task(case["task"]).student_defaults if case["is_student"] else None
        settings = make_settings(case["task"], case["given"], defaults=defaults)
        assert_holds(settings.model_dump(), case["settings"], tolerance=0, place=case["task"])


def test_a_pickle_of_a_shipped_model_says_that_it_was_retrained_and_keeps_its_answers(expected):
    _unpickled.cache_clear()
    with pytest.warns(ner_app.NerAppWarning, match="en-ner, which has been retrained"):
        model = pickle.loads(Path("pickled-models/en-ner.pickle").read_bytes())
    assert_holds(usage.answers(model), expected["models"]["en-ner"])


def test_a_pickle_of_an_unknown_version_gets_the_installed_weights():
    current = ner_app.load("en-sentiment")
    content = pickle.dumps(current).replace(current._reopening[1][0]._identity.encode(), b"0" * 16)
    with pytest.warns(ner_app.NerAppWarning, match="installed weights"):
        assert usage.answers(pickle.loads(content)) == usage.answers(current)


def test_a_run_from_a_shipped_model_goes_on_from_the_weights_that_it_began_with(tmp_path):
    earlier = shipped_models() / "earlier/en-sentiment-1"
    options = {"out": tmp_path / "run", "epochs": 1, "resume": True}
    begun = ner_app.train("sentiment", "sentiment.csv", from_model=earlier, **options)
    with pytest.warns(ner_app.NerAppWarning, match="retrained since this run began"):
        again = ner_app.train("sentiment", "sentiment.csv", from_model="en-sentiment", **options)
    assert usage.answers(again) == usage.answers(begun)
