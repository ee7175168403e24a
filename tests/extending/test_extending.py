"""A task, a word feature and a format, each defined in one file outside the package."""

import random
import runpy
import string
from pathlib import Path
from unittest.mock import patch

import pytest
from support import TINY

import ner_app
from ner_app.encoder.encoder import FEATURES
from ner_app.errors import ModelError, SettingsError
from ner_app.formats import contract
from ner_app.tasks import TASKS

# With no characters and no word seen twice, only the new feature can tell the texts apart.
OPTIONS = {**TINY, "character_units": 0, "extra_features": ["length_ids"], "epochs": 12}


@pytest.fixture
def reviews(tmp_path):
    """Two files, in which a text's one word has twice as many letters as it has stars."""
    contract.format_names()
    with patch.dict(TASKS), patch.dict(FEATURES), patch.dict(contract._FORMATS):
        for name in "rating_task", "length_feature", "stars_format":
            runpy.run_path(str(Path(__file__).with_name(f"{name}.py")))
        pick, paths = random.Random(0), [tmp_path / "train.txt", tmp_path / "test.txt"]
        for path in paths:
            stars = pick.choices(range(2, 6), k=100)
            words = ("".join(pick.choices(string.ascii_lowercase, k=2 * n)) for n in stars)
            path.write_text("".join(f"{'★' * (len(w) // 2)} {w}\n" for w in words), "utf-8")
        yield paths


def test_a_new_task_trains_saves_loads_and_evaluates(reviews, tmp_path):
    train, test = reviews
    ner_app.train("rating", train, out=tmp_path / "model", sharpness=2, **OPTIONS)
    model = ner_app.load(tmp_path / "model")
    assert model.settings.sharpness == 2 and model("abcdefgh").label == "4"
    assert ner_app.evaluate(model, test).mean_error < 0.2  # the mean alone is off by 1

    with pytest.raises(SettingsError, match="sharpness is for rating only"):
        ner_app.train("sentiment", train, sharpness=2)
    ner_app.export(model, tmp_path / "model.onnx", format="onnx")  # kept only if it agrees
    del TASKS["rating"]
    with pytest.raises(ModelError, match=r"needs 'rating'.*register"):
        ner_app.load(tmp_path / "model")


@pytest.mark.slow
def test_a_new_feature_and_format_serve_an_old_task_in_every_runtime(reviews, tmp_path):
    train, test = reviews
    model = ner_app.train("sentiment", train, learning_rate=0.03, word_pairs=False, **OPTIONS)
    assert model.runtime == "onnxruntime" and ner_app.evaluate(model, test).accuracy > 0.95
    # An export is kept only if it agrees with the Keras network.
    ner_app.export(model, tmp_path / "saved")
    ner_app.export(model, tmp_path / "model.onnx", format="onnx")
    assert "length_ids" in (tmp_path / "model.onnx.md").read_text("utf-8")
