"""A multi-label classifier through every command."""

import json
import pickle

import keras
import numpy as np
import onnxruntime
import pytest
import tensorflow as tf
from scipy.special import expit
from sklearn import metrics
from support import SAMPLES, run, slow

import ner_app
from ner_app.errors import ModelError
from ner_app.scoring.calibration import (
    best_cuts,
    choose_thresholds,
    fit_scaling,
    sigmoid_likelihood,
)

TRAIN, DEV, TEST = (SAMPLES / f"multi-label/{part}.jsonl" for part in ("train", "dev", "test"))
RECORDS = [json.loads(line) for line in TEST.read_text().splitlines()]
TEXTS = [record["text"] for record in RECORDS]
SMALL = {"units": 16, "input_units": 32}
BOTH = "The parcel is two weeks late, and I was charged twice for one order."


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    out = tmp_path_factory.mktemp("multi-label")
    (out / "s.toml").write_text("multi_label = true\nunits = 16\ninput_units = 32")
    flags = "--config", out / "s.toml", "--epochs", 10, "--class-weights", "billing=2"
    run("train", "classification", TRAIN, "--dev", DEV, "--out", out / "model", *flags)
    return out / "model"


@pytest.fixture(scope="module")
def model(folder):
    return ner_app.load(folder)


def test_a_record_has_the_classes_above_their_thresholds_likeliest_first(model):
    assert sorted(model(BOTH).labels) == ["billing", "delivery"]
    for result in model.pipe(TEXTS):
        record = result.to_record()
        found = record["probabilities"]
        ranked = sorted(found, key=found.get, reverse=True)
        assert record["labels"] == [one for one in ranked if found[one] >= model.thresholds[one]]
        assert (record["label"], record["score"]) == (ranked[0], found[ranked[0]])
    blank = {"text": "", "labels": [], "label": None, "score": None, "probabilities": {}}
    assert model("").to_record() == blank
    assert pickle.loads(pickle.dumps(model(BOTH))) == pickle.loads(pickle.dumps(model))(BOTH)
    assert len(model(BOTH, explain=True).explanation) == 16


def test_the_report_agrees_with_scikit_learn(model, tmp_path):
    report = ner_app.evaluate(model, TEST)
    gold = [[label in r["labels"] for label in model.labels] for r in RECORDS]
    found = [[label in r.labels for label in model.labels] for r in model.pipe(TEXTS)]
    figures = json.loads(json.dumps(report.to_dict()))
    for average in "micro", "macro":
        expected = metrics.f1_score(gold, found, average=average)
        assert figures[f"{average}_f1"] == pytest.approx(expected)
    assert figures["accuracy"] == pytest.approx(metrics.accuracy_score(gold, found))
    assert report.micro_f1 > 0.7
    assert len(report.mistakes) == sum(a != b for a, b in zip(gold, found, strict=True))
    report.save(tmp_path / "report.html")
    assert ner_app.compare(model, model, TEST).difference == 0
    with pytest.raises(ModelError, match="multi-label"):
        ner_app.compare(model, "en-sentiment", TEST)
    on_dev = ner_app.evaluate(model, DEV)
    assert model.scores["dev_score"] == pytest.approx((on_dev.micro_f1 + on_dev.macro_f1) / 2)


def test_int8_is_close(model, folder):
    fast = ner_app.load(folder, int8=True)
    found, expected = ([[*r.probabilities.values()] for r in m.pipe(TEXTS)] for m in (fast, model))
    assert 0 < np.abs(np.subtract(found, expected)).mean() < 0.03


def test_tables_and_the_terminal_show_every_class(folder, capsys):
    for output_format in "text", "csv":
        run("classify", BOTH, "--model", folder, "--format", output_format)
        shown = capsys.readouterr().out
        assert "billing" in shown and "delivery" in shown


def test_audit_finds_a_missing_and_a_wrong_class_and_suggest_gives_all_choices(model):
    rows = [json.loads(line) for line in TRAIN.read_text().splitlines()[:30]]
    rows.append({"text": BOTH, "labels": ["billing", "account"]})
    worst = ner_app.audit(model, rows)[0].to_record()
    assert (worst["given"], worst["suggested"]) == (["billing", "account"], ["billing", "delivery"])
    assert "billing, delivery" in str(ner_app.audit(model, rows))
    (task,) = (one.to_task() for one in ner_app.suggest(model, [BOTH]))
    assert task["predictions"][0]["result"][0]["value"]["choices"] == model(BOTH).labels


@pytest.mark.slow
def test_the_saved_model_agrees_with_python(model, tmp_path):
    saved = tf.saved_model.load(str(ner_app.export(model, tmp_path / "saved")))
    found = saved.signatures["serving_default"](text=tf.constant(["", *TEXTS]))
    for row, result in enumerate(model.pipe(["", *TEXTS])):
        labels = [label.decode() for label in found["labels"][row].numpy()]
        assert labels == result.labels + [""] * (4 - found["count"][row].numpy())
        expected = list(result.probabilities.values()) or 0
        np.testing.assert_allclose(found["probabilities"][row], expected, atol=1e-4)


@pytest.mark.parametrize("kind", ["onnx", slow("keras")])
def test_the_other_exports_agree_when_read_as_their_page_says(kind, model, tmp_path):
    path, inputs = ner_app.export(model, tmp_path / f"m.{kind}", format=kind), model.encode(TEXTS)
    if kind == "onnx":
        (scores,) = onnxruntime.InferenceSession(path).run(None, inputs)
    else:
        scores = keras.models.load_model(path)(inputs).numpy()
    assert "sigmoid(scores * scale + offset)" in next(tmp_path.glob("*.md")).read_text()
    tables = json.loads(next(tmp_path.glob("*.json")).read_text("utf-8"))
    expected = [list(result.probabilities.values()) for result in model.pipe(TEXTS)]
    np.testing.assert_allclose(
        expit(scores * tables["scale"] + tables["offset"]), expected, atol=1e-4
    )
    assert tables["thresholds"] == list(model.thresholds.values())


@pytest.mark.filterwarnings("ignore::ner_app.NerAppWarning")
@pytest.mark.slow
def test_fine_tuning_stays_multi_label_and_keeps_the_classes_it_knows(model):
    rows = [json.loads(line) for line in TRAIN.read_text().splitlines()[:60]]
    tuned = ner_app.train("sentiment", rows, from_model=model, epochs=1, label_map="account=login")
    assert tuned.labels == ("billing", "delivery", "login", "product")
    assert {"billing", "delivery"} <= {*tuned(BOTH).labels}


@pytest.mark.slow
def test_a_student_follows_a_multi_label_teacher(model, tmp_path):
    texts = [json.loads(line)["text"] for line in TRAIN.read_text().splitlines()]
    student = ner_app.distill(
        "classification", texts, teacher=model, out=tmp_path / "student", epochs=10, **SMALL
    )
    assert student.scores["agreement"] > 0.8
    found, taught = ([[*r.probabilities.values()] for r in m.pipe(texts)] for m in (student, model))
    assert np.abs(np.subtract(found, taught)).mean() < 0.12
    with pytest.raises(ModelError, match="multi-label"):
        ner_app.distill("sentiment", texts, teacher="en-sentiment", multi_label=True)


def test_scaling_recovers_each_class_s_true_probabilities():
    random = np.random.default_rng(0)
    true = random.normal([-3, -1, 0], 2, (20_000, 3))
    targets = random.random(true.shape) < expit(true)
    distorted = true * [2, 0.7, 1.3] + [1.5, -1, 0]
    slopes, shifts = fit_scaling(distorted, targets, sigmoid_likelihood, own_slopes=True)
    np.testing.assert_allclose(expit(distorted * slopes + shifts), expit(true), atol=0.03)

    best, cuts = best_cuts(expit(true), targets)
    for column in range(3):
        precision, recall, _ = metrics.precision_recall_curve(targets[:, column], true[:, column])
        assert best[column] == pytest.approx(
            np.max(2 / (1 / (precision + 1e-12) + 1 / (recall + 1e-12)))
        )
    for thresholds in cuts, choose_thresholds(expit(true), targets):
        reached = metrics.f1_score(targets, expit(true) >= thresholds, average=None)
        np.testing.assert_allclose(reached, best, atol=0.01)
