import json
import os
import subprocess
import sys

import pytest
from support import SAMPLES, run

from ner_app.errors import NerAppWarning, SettingsError
from ner_app.tasks import TASKS
from ner_app.tasks.config import check_architecture, make_settings


def test_flags_override_the_file_which_overrides_the_defaults(tmp_path):
    (tmp_path / "s.toml").write_text(
        '\ufeffCell = "GRU"\r\nunits = 9\r\none-direction = true', "utf-8"
    )
    settings = make_settings("ner", {"units": 7, "seed": None}, tmp_path / "s.toml")
    assert (settings.cell, settings.units, settings.one_direction, settings.seed) == (
        "gru",
        7,
        True,
        0,
    )


@pytest.mark.parametrize(
    ("task", "given", "message"),
    [
        ("pos", {}, "Unknown task 'pos'"),
        ("ner", {"cell": "lsmt"}, "Unknown cell 'lsmt': use rnn, simplified-gru"),
        ("ner", {"epoch": 3}, "did you mean epochs"),
        ("ner", {"size": "big"}, "'fast' or 'accurate'"),
        ("ner", {"layers": 0}, "layers cannot be 0"),
        ("ner", {"dropout": float("nan")}, "dropout cannot be nan"),
        ("ner", {"pooling": "max"}, "for sentiment only"),
        ("ner", {"activation": "relu"}, "--cell rnn"),
    ],
)
def test_mistakes_are_named(task, given, message):
    with pytest.raises(SettingsError, match=message):
        make_settings(task, given)


def test_classification_is_another_name_for_sentiment(capsys):
    assert make_settings("classification", {}) == make_settings("sentiment", {})
    run("inspect", "classification", SAMPLES / "sentiment/dev.csv", "--json", "--vectors", "none")
    assert json.loads(capsys.readouterr().out)["task"] == "sentiment"


@pytest.mark.parametrize(("content", "message"), [("cell = gru", "line 1"), ("unit = 3", "units")])
def test_a_bad_file_is_named(content, message, tmp_path):
    (tmp_path / "s.toml").write_text(content)
    with pytest.raises(SettingsError, match=rf"s\.toml.*{message}"):
        make_settings("ner", {}, tmp_path / "s.toml")


def test_another_keras_backend_is_named():
    script = "import ner_app; ner_app.load('en-ner').keras_model"
    environment = {**os.environ, "KERAS_BACKEND": "jax"}
    ended = subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True)
    assert b"NerAppError: Keras is set to use jax" in ended.stderr.splitlines()[-1]


@pytest.mark.parametrize("task", ["ner", "sentiment", "lm", "seq2seq"])
def test_a_size_gives_defaults_which_other_settings_override(task, tmp_path):
    (tmp_path / "s.toml").write_text('size = "Accurate"')
    fast, accurate = make_settings(task, {}), make_settings(task, {}, tmp_path / "s.toml")
    assert fast == make_settings(task, {"size": "fast"})
    assert accurate.units > fast.units
    narrow = make_settings(task, {"size": "accurate", "units": 7})
    assert narrow == accurate.model_copy(update={"units": 7})


def test_a_model_keeps_its_size_when_training_starts_from_it():
    old = make_settings("ner", {"size": "accurate"})
    assert make_settings("ner", {}, defaults=old.architecture()).units == old.units
    changed = make_settings("ner", {"size": "fast"}, defaults=old.architecture())
    with pytest.raises(SettingsError, match="has size 'accurate'"):
        check_architecture(changed, old.architecture())


@pytest.mark.parametrize("task", TASKS.values(), ids=TASKS)
def test_a_field_s_default_is_the_one_that_training_uses(task):
    flag = {task.flag: True} if task.flag else {}
    assert make_settings(task.name, {}).model_dump() == task.settings_class(**flag).model_dump()


def test_every_setting_is_a_flag_with_its_description(capsys):
    run("train", "--help")
    page = " ".join(capsys.readouterr().out.split())
    for task in TASKS.values():
        for name, field in task.settings_class.model_fields.items():
            if name not in ("tokenizer_version", "extra_features"):
                assert f"--{name.replace('_', '-')} " in page, name
                assert field.description
    assert "Default: 96 for ner, 64 for tokens" in page


def test_a_new_model_cannot_have_the_first_tokenizer():
    with pytest.warns(NerAppWarning, match="tokenizer_version is ignored"):
        assert make_settings("lm", {"tokenizer_version": 1}).tokenizer_version == 3
