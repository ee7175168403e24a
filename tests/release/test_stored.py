"""What each release stored opens with the same answers, and its unfinished runs resume.

These tests use the public API alone, so that they hold however the package is arranged.
"""

import pickle
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from release import usage
from support import run

import ner_app

FIRST, SECOND = usage.RELEASES
# Resuming compiles a network, so the quick suite resumes only these.
QUICK_RUNS = {
    FIRST: ["train-lm", "train-from"],
    SECOND: ["train-multi-label", "distill"],
}
every_release = pytest.mark.parametrize("release", usage.RELEASES)


def every(field):
    """Run a test for each name that each release lists under `field`."""
    cases = []
    for release, contents in usage.RELEASES.items():
        for name in getattr(contents, field):
            is_slow = field == "runs" and name not in QUICK_RUNS[release]
            cases.append(pytest.param(release, name, marks=[pytest.mark.slow] if is_slow else []))
    return pytest.mark.parametrize(("release", "name"), cases)


def assert_holds(actual, recorded, tolerance=1e-3, place=""):
    """`actual` may have gained keys, and numbers differ a little between processors."""
    if isinstance(recorded, dict):
        assert not recorded.keys() - actual.keys(), place
        for key, inner in recorded.items():
            assert_holds(actual[key], inner, tolerance, f"{place}.{key}")
    elif isinstance(recorded, list):
        assert len(actual) == len(recorded), place
        for number, inner in enumerate(recorded):
            assert_holds(actual[number], inner, tolerance, f"{place}[{number}]")
    elif isinstance(recorded, float):
        assert actual == pytest.approx(recorded, rel=tolerance, abs=tolerance), place
    else:
        assert actual == recorded, place


def assert_same_answers(model, recorded, tolerance=1e-3):
    for record in recorded:
        record.pop("warnings", None)
    texts = [record.get("source", record["text"]) for record in recorded]
    assert_holds(usage.answers(model, texts), recorded, tolerance)


def assert_same_settings(settings, recorded):
    """The releases gave every task every setting. Those that the model still has must agree."""
    kept = {name: value for name, value in recorded.items() if hasattr(settings, name)}
    assert {"cell", "layers", "units", "epochs", "learning_rate", "seed"} <= kept.keys()
    assert {name: usage.plain(getattr(settings, name)) for name in kept} == kept


def unpickled(path):
    return pickle.loads(Path(f"{path}.pickle").read_bytes())


@every("folders")
def test_a_model_folder_gives_the_same_answers_and_can_be_saved_again(name, expected, tmp_path):
    model = ner_app.load(f"models/{name}")
    assert_same_answers(model, expected["models"][name])
    if model.runtime != "keras":  # which is slow to load twice
        model.save(tmp_path / "again")
        assert_same_answers(ner_app.load(tmp_path / "again"), expected["models"][name])


@every("pickled_models")
def test_a_pickled_model_gives_the_same_answers_and_can_be_pickled_again(name, expected):
    model = unpickled(f"pickled-models/{name}")
    assert_same_answers(model, expected["models"][name])
    assert_same_answers(pickle.loads(pickle.dumps(model)), expected["models"][name])


@pytest.mark.parametrize("release", [SECOND])
def test_a_pickled_estimator_gives_the_same_answers(expected):
    from sklearn.base import clone

    estimator = unpickled("estimator")
    assert_holds(usage.estimator_answers(estimator), expected["estimator"])
    assert clone(estimator).get_params()["epochs"] == 2


@every_release
def test_pickled_results_open_whole(expected):
    for name, recorded in expected["results"].items():
        result = unpickled(f"pickled-results/{name}")
        if name.endswith("settings"):
            assert_same_settings(result, recorded)
        else:
            assert_holds(usage.plain(result), recorded, place=name)
        assert repr(result)
        if hasattr(result, "_repr_html_"):
            assert "<" in result._repr_html_()


@pytest.mark.parametrize(
    ("release", "models", "is_retrained"),
    [
        (FIRST, ["en-ner", "ner", "sentiment"], True),
        (SECOND, ["rules", "train-nested", "train-multi-label"], False),
    ],
)
def test_pickles_open_in_a_process_that_has_imported_nothing(models, is_retrained):
    """A pickle that only names a shipped model says so if that has been retrained since."""
    script = "import pickle, sys\nfor path in sys.argv[1:]: pickle.load(open(path, 'rb'))"
    paths = [f"pickled-models/{name}.pickle" for name in models]
    paths += Path("pickled-results").iterdir()
    ended = subprocess.run([sys.executable, "-c", script, *paths], capture_output=True, text=True)
    assert ended.returncode == 0, ended.stderr
    assert ("en-ner, which has been retrained" in ended.stderr) == is_retrained


@pytest.mark.parametrize("release", [FIRST])
def test_keras_files_give_the_same_scores_once_the_layers_are_imported(unpack):
    """One new process opens the files of both releases, since TensorFlow is slow to import."""
    script = """
import sys, keras, numpy as np, ner_app.layers
for name in sys.argv[1:]:
    inputs = dict(np.load(f"{name}.npz"))
    recorded = inputs.pop("scores")
    scores = keras.models.load_model(f"{name}.keras")(inputs.get("words", inputs))
    np.testing.assert_allclose(scores, recorded, rtol=1e-4, atol=1e-4, err_msg=name)
"""
    exports = ["exports/layers"]
    for release, contents in usage.RELEASES.items():
        exports += [unpack(release) / "exports" / name for name in contents.exported_models]
    subprocess.run([sys.executable, "-c", script, *exports], check=True)


@every("exported_models")
def test_encode_still_makes_the_inputs_of_an_export(name):
    with np.load(f"exports/{name}.npz") as arrays:
        recorded = {key: array for key, array in arrays.items() if key != "scores"}
    model = ner_app.load(f"models/{name}")
    np.testing.assert_equal(model.encode(usage.texts_for(name)), recorded)


def cached_labels():
    return {path: path.stat().st_mtime_ns for path in Path("teacher-cache").rglob("*.safetensors")}


@every("runs")
def test_an_unfinished_run_resumes_and_ends_as_the_release_did(release, name, expected, capsys):
    """Some runs take all their settings from a file, and `distill` has the teacher's cache."""
    recorded = expected["runs"][name]
    labels = cached_labels()
    run(*usage.command(release, name))
    assert f"Resuming from step {recorded['step']}" in capsys.readouterr().err
    assert labels
    assert cached_labels() == labels

    model = ner_app.load(f"runs/{name}")
    assert_same_settings(model.settings, recorded["settings"])
    assert_holds([epoch["loss"] for epoch in model.history], recorded["losses"], tolerance=2e-3)
    assert_same_answers(model, recorded["answers"], tolerance=0.02)

    run(*usage.command(release, name))
    assert "nothing to resume" in capsys.readouterr().err


@pytest.mark.parametrize("release", [SECOND])
@pytest.mark.parametrize("name", usage.RELEASES[SECOND].runs)
def test_the_command_of_a_finished_run_still_names_it(release, name, capsys):
    run(*usage.command(release, name), "--out", f"models/{name}")
    assert "nothing to resume" in capsys.readouterr().err


@pytest.mark.parametrize("release", [SECOND])
def test_a_pickle_of_an_unknown_version_gets_the_installed_weights():
    content = Path("pickled-models/en-sentiment.pickle").read_bytes()
    content, replacements = re.subn(rb"[0-9a-f]{16}", b"0" * 16, content)  # the weights' digest
    assert replacements == 1
    with pytest.warns(ner_app.NerAppWarning, match="installed weights"):
        model = pickle.loads(content)
    assert_same_answers(model, usage.answers(ner_app.load("en-sentiment")))


@pytest.mark.parametrize("release", [FIRST])
def test_a_run_from_a_shipped_model_goes_on_from_the_weights_that_it_began_with(tmp_path):
    earlier = usage.MODELS / "earlier/en-sentiment-1"
    options = {"out": tmp_path / "run", "epochs": 1, "resume": True}
    begun = ner_app.train("sentiment", "sentiment.csv", from_model=earlier, **options)
    with pytest.warns(ner_app.NerAppWarning, match="retrained since this run began"):
        again = ner_app.train("sentiment", "sentiment.csv", from_model="en-sentiment", **options)
    assert usage.answers(again) == usage.answers(begun)
