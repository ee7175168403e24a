"""Whole runs, through the public calls."""

import logging
import random

import numpy as np
import pytest
import tensorflow as tf
from support import SAMPLES, TINY, random_model, slow

import ner_app
from ner_app.errors import DataError, ModelError, TrainingError
from ner_app.layers import Cell
from ner_app.runtime.keras_network import named_weights
from ner_app.system import exclusive
from ner_app.tasks.ner.training import TaggingData
from ner_app.training.optimiser import Optimiser
from ner_app.training.workers import Workers

NAMES = {"data": SAMPLES / "ner/train.conll", "dev": SAMPLES / "ner/dev.conll"}
QUICK = {**NAMES, **TINY, "layers": 1, "epochs": 2, "batch_size": 32}


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("run") / "model"
    ner_app.train("ner", out=folder, **QUICK)
    return folder


def weights(folder):
    return (folder / "weights.safetensors").read_bytes()


@pytest.mark.parametrize(("sentences", "kept"), [(299, 3), slow(300, 1)])
def test_a_small_dev_set_chooses_among_the_later_epochs(sentences, kept, monkeypatch):
    scores = iter([0.9, 0.8, 0.7, 0.6])
    monkeypatch.setattr(TaggingData, "score", staticmethod(lambda *_: next(scores, 0.5)))
    dev = [{"text": f"Ada won {n}.", "label": [[0, 3, "PER"]]} for n in range(sentences)]
    small = {"layers": 1, "units": 4, "vectors": "none", "batch_size": 128}
    model = ner_app.train("ner", SAMPLES / "ner/dev.conll", dev=dev, epochs=4, **small)
    assert model.scores["epoch"] == kept


@pytest.mark.optimised
def test_the_default_tagger_learns_names_and_keeps_its_best_epoch():
    state = random.getstate()
    model = ner_app.train("ner", epochs=8, **NAMES)
    assert ner_app.evaluate(model, SAMPLES / "ner/test.conll").f1 > 0.75
    best = max(epoch["dev_score"] for epoch in model.history[4:])
    assert ner_app.evaluate(model, NAMES["dev"]).f1 == pytest.approx(model.scores["dev_score"])
    assert (
        model.scores["dev_score"]
        >= best
        == model.history[int(model.scores["epoch"]) - 1]["dev_score"]
    )
    assert {"loss", "gradient_norm", "tokens_per_second"} < model.history[0].keys()
    assert model.settings.layers >= 2
    assert random.getstate() == state


@pytest.mark.slow
def test_a_classifier_learns_sorted_unbalanced_chinese(caplog):
    caplog.set_level(logging.INFO, "ner_app")
    pick = random.Random(0)

    def review(clue):
        return "".join(pick.sample("今天的饭菜送到了我们家里", 4)) + clue + pick.choice("啊呀了")

    counts = {"好吃": 260, "难吃": 30, "一般": 60}
    rows = [{"text": review(clue), "label": clue} for clue, n in counts.items() for _ in range(n)]
    model = ner_app.train("sentiment", rows, epochs=8, word_pairs=False)
    assert [model(review(clue)).label for clue in counts] == list(counts)
    assert "does not look like English" in caplog.text


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.slow
def test_word_pairs_tell_what_an_untrained_network_cannot(classes, tmp_path):
    pick, clues = random.Random(0), ["red green", "green red", "zzqx red"][:classes]
    filler = "the a film was it and of".split()
    rows = [
        {"text": f"{' '.join(pick.choices(filler, k=pick.randrange(4)))} {clue} {n}", "label": clue}
        for n in range(100)
        for clue in clues
    ]
    frozen = {"units": 4, "epochs": 1, "learning_rate": 1e-9}
    model = ner_app.train("sentiment", rows, **frozen)
    assert [model(f"it was {clue}").label for clue in clues] == clues
    assert model.history[0]["dev_score"] < 0.8 < model.scores["dev_score"]
    ner_app.export(model, tmp_path / "saved")  # which checks itself


def test_a_resumed_run_equals_an_unbroken_one(finished, tmp_path, monkeypatch, caplog):
    caplog.set_level(logging.INFO, "ner_app")
    step, calls = Optimiser.step, iter(range(1000))

    def failing(optimiser, *batch):
        if next(calls) == 17:
            raise KeyboardInterrupt
        return step(optimiser, *batch)

    monkeypatch.setattr(Optimiser, "step", failing)
    run = {**QUICK, "out": tmp_path / "model", "checkpoint_steps": 5}
    with pytest.raises(KeyboardInterrupt):
        ner_app.train("ner", resume=True, **run)
    with pytest.raises(TrainingError, match=r"unfinished run.*--resume"):
        ner_app.train("ner", **run)
    with pytest.raises(TrainingError, match="had seed 0, not 1"):
        ner_app.train("ner", resume=True, seed=1, **run)
    with pytest.raises(TrainingError, match="other data"):
        ner_app.train("ner", resume=True, **{**run, "data": NAMES["dev"]})
    ner_app.train("ner", resume=True, **run)
    assert "Resuming from step 15" in caplog.text
    assert weights(tmp_path / "model") == weights(finished)
    assert not (tmp_path / "model/checkpoint.safetensors").exists()


def test_nothing_is_replaced_unasked(finished, tmp_path):
    written = (finished / "manifest.json").stat().st_mtime_ns
    ner_app.train("ner", out=finished, resume=True, **QUICK)
    with pytest.raises(TrainingError, match=r"already holds a model.*--overwrite"):
        ner_app.train("ner", out=finished, **QUICK)
    with exclusive(finished), pytest.raises(TrainingError, match="Another run"):
        ner_app.train("ner", out=finished, overwrite=True, **QUICK)
    assert (finished / "manifest.json").stat().st_mtime_ns == written
    (tmp_path / "thesis.txt").write_text("mine")
    with pytest.raises(TrainingError, match="other than a model"):
        ner_app.train("ner", out=tmp_path, overwrite=True, **QUICK)


def test_a_diverging_run_stops_with_advice(tmp_path):
    with pytest.raises(TrainingError, match=r"NaN.*--learning-rate"):
        ner_app.train(
            "ner", out=tmp_path / "m", cell="rnn", activation="relu", learning_rate=1e20, **QUICK
        )
    assert not list(tmp_path.iterdir())


def test_data_with_nothing_to_learn_is_refused():
    with pytest.raises(DataError, match="only one class"):
        ner_app.train("sentiment", [{"text": f"fine {n}", "label": "good"} for n in range(20)])
    with pytest.raises(DataError, match="no entity"):
        ner_app.train("ner", [{"tokens": [f"a{n}"], "ner_tags": ["O"]} for n in range(20)])


class MinimalGatedCell(Cell):
    recurrent_blocks = (1, 1)

    def step(self, x, state, recurrent):
        (h,), (Uf, Uc) = state, recurrent
        xf, xc = tf.split(x, 2, axis=-1)
        f = tf.sigmoid(xf + h @ Uf)
        return [f * tf.tanh(xc + (f * h) @ Uc) + (1 - f) * h], {"forget": f}


@pytest.mark.slow
def test_a_users_cell_trains_loads_and_exports(tmp_path):
    folder = tmp_path / "model"
    model = ner_app.train("ner", out=folder, cell=MinimalGatedCell, head="softmax", **QUICK)
    assert model.runtime == "keras"
    assert model.history[1]["loss"] < 0.8 * model.history[0]["loss"]
    with pytest.raises(ModelError, match=r"cells=\[MinimalGatedCell\]"):
        ner_app.load(folder)
    with pytest.raises(ModelError, match="ONNX has no operator"):
        ner_app.export(model, tmp_path / "onnx", format="onnx")
    assert ner_app.export(model, tmp_path / "saved").joinpath("saved_model.pb").exists()
    assert ner_app.export(model, tmp_path / "m.keras", format="keras").exists()


@pytest.mark.slow
def test_a_quicker_head_takes_longer_steps_and_the_tags_of_a_type_share_theirs():
    def first_step(**settings):
        model = random_model("ner", dropout=0.0, weight_decay=0.0, **settings)
        kind = model.task.network(model)
        network = kind.build()
        batch = model.encoder.word_inputs(["Teddy", "visited", "Oslo"])
        targets = np.eye(len(model.head.tags), dtype="f4")[[[4, 0, 8]]]
        batch |= {"tokens": np.int32([[0, 1, 2]]), "targets": targets, "count": np.float32(3)}
        Optimiser(network, kind.objective(network), model.settings, 100, Workers()).step([batch])
        weights = named_weights(network)
        return {name: weights[name].numpy() - model.weights[name] for name in weights}

    plain = first_step()
    quick = first_step(head_rate_factor=3, share_tags=True)
    np.testing.assert_allclose(quick["head/bias"], 3 * plain["head/bias"], rtol=0.01)
    np.testing.assert_allclose(quick["projection/bias"], plain["projection/bias"], rtol=0.01)
    # After `O` come the four tags of each type.
    for steps, are_shared in (plain, False), (quick, True):
        by_type = steps["head/kernel"][:, 1:].reshape(len(steps["head/kernel"]), -1, 4)
        # Adam's first step has the sign of the gradient, which a type's tags now mostly share.
        agreement = (np.sign(by_type) == np.sign(by_type[:, :, :1])).all(axis=2).mean()
        assert (agreement > 0.6) == are_shared, agreement


def test_repeated_rows_are_summed_before_clipping():
    model = random_model("sentiment", dropout=0.0, clip_norm=1e-3)
    kind = model.task.network(model)
    network, names = kind.build(), [feature.name for feature in model.encoder.features]
    batch = {name: np.zeros((16, *network.input[name].shape[1:]), "i4") for name in names}
    batch["tokens"] = np.arange(16, dtype="i4").reshape(2, 8)
    batch |= {"targets": np.array([[0.7, 0.2, 0.1]] * 2, "f4"), "count": np.float32(4)}
    with tf.GradientTape() as tape:
        scores = network({name: batch[name] for name in ["tokens", *names]})
        loss = model.head.loss(network, scores, batch) / 4
    gradients = [
        np.asarray(tf.convert_to_tensor(g)) for g in tape.gradient(loss, network.trainable_weights)
    ]
    norm = np.sqrt(sum(np.square(gradient).sum() for gradient in gradients))
    entropy = -(batch["targets"] * np.log(tf.nn.softmax(scores))).sum() / 4

    optimiser = Optimiser(network, kind.objective(network), model.settings, 100, Workers())
    assert optimiser.step([batch])[:2] == pytest.approx((entropy, norm), rel=1e-4)
    # Adam's first moment is now a tenth of the gradient that it was given.
    moments = [v.numpy() for v in optimiser.state().values() if "momentum" in v.name]
    assert np.sqrt(sum(np.square(moment).sum() for moment in moments)) == pytest.approx(
        1e-4, rel=1e-3
    )


@pytest.mark.slow
def test_bfloat16_learns_as_float32_does(finished):
    exact = ner_app.load(finished)
    rough = ner_app.train("ner", precision="bfloat16", **QUICK)
    assert rough.history[-1]["loss"] == pytest.approx(exact.history[-1]["loss"], rel=0.05)
