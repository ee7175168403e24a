"""Keras's own callbacks, early stopping, and an interrupted run."""

import csv
import importlib
import signal

import keras
import numpy as np
import pytest
import tensorflow as tf
from keras.callbacks import CSVLogger, EarlyStopping, LambdaCallback
from support import SAMPLES, TINY
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import ner_app
from ner_app.errors import SettingsError, TrainingError
from ner_app.tasks.classification.training import ClassificationData

DATA = SAMPLES / "sentiment/dev.csv"
QUICK = {**TINY, "dev": DATA, "epochs": 9, "batch_size": 20, "word_pairs": False}
SCORES = [0.3, 0.5, 0.4, 0.45, 0.9, 0.9, 0.9, 0.9, 0.9]


@pytest.fixture
def train(monkeypatch):
    """With dev scores that are known in advance: the second epoch is the best of the first four."""

    def trained(first_epoch=0, **options):
        scores = iter(SCORES[first_epoch:])
        monkeypatch.setattr(ClassificationData, "score", staticmethod(lambda *_: next(scores)))
        return ner_app.train("sentiment", DATA, **QUICK, **options)

    return trained


def rows_of(path):
    with path.open() as lines:
        return [(int(row["epoch"]), float(row["dev_score"])) for row in csv.DictReader(lines)]


def test_stock_callbacks_see_every_epoch_and_a_resumed_run_equals_an_unbroken_one(train, tmp_path):
    plain = train(patience=2, tensorboard=tmp_path / "board")
    assert (len(plain.history), plain.scores["epoch"]) == (4, 2)
    events = EventAccumulator(str(tmp_path / "board/train")).Reload()
    for name in "loss", "dev_score":
        logged = {e.step: tf.make_ndarray(e.tensor_proto) for e in events.Tensors(f"epoch_{name}")}
        assert logged == pytest.approx({n: epoch[name] for n, epoch in enumerate(plain.history)})

    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it

    def interrupt(epoch, logs):
        if epoch == 2:
            signal.raise_signal(signal.SIGINT)

    def watched(*more, **options):
        stock = (
            EarlyStopping(patience=2, restore_best_weights=True),
            CSVLogger(tmp_path / "log.csv"),
        )
        return train(callbacks=[*stock, *more], out=tmp_path / "model", **options)

    with pytest.raises(KeyboardInterrupt) as stopped:
        watched(LambdaCallback(on_epoch_end=interrupt))
    assert "best_so_far" in stopped.value.__notes__[0]
    early, steps = ner_app.best_so_far(), []
    counting = LambdaCallback(on_train_batch_end=lambda batch, logs: steps.append(batch))
    resumed = watched(counting, first_epoch=3, resume=True)

    assert steps == [0, 1, 2] and rows_of(tmp_path / "log.csv") == list(enumerate(SCORES[:4]))
    assert [e["loss"] for e in resumed.history] == [e["loss"] for e in plain.history]
    for model in resumed, early:
        np.testing.assert_equal(model.model.weights, plain.model.weights)
    with pytest.raises(TrainingError, match="not interrupted"):
        ner_app.best_so_far()


def test_a_callback_sees_the_weights_that_dev_scored_and_may_stop_within_an_epoch(train):
    class Impatient(keras.callbacks.Callback):
        def on_train_batch_end(self, batch, logs):
            self.model.stop_training = batch == 1

        def on_epoch_end(self, epoch, logs):
            self.bias = self.model.get_layer("head").bias.numpy()

    model = train(callbacks=[callback := Impatient(), EarlyStopping("dev_score")])
    assert [epoch["step"] for epoch in model.history] == [2]
    np.testing.assert_equal(model.model.weights["head/bias"], callback.bias)


class WatchesDevBatches(keras.callbacks.Callback):
    def on_test_batch_end(self, batch, logs):
        pass


@pytest.mark.parametrize(
    ("callback", "reason"),
    [
        (keras.callbacks.ReduceLROnPlateau(), "our own schedule"),
        (keras.callbacks.LearningRateScheduler(lambda epoch: 0.1), "our own schedule"),
        (keras.callbacks.BackupAndRestore("backup"), "resume=True"),
        (EarlyStopping("val_auc"), "nothing logs 'val_auc'"),
        (EarlyStopping("loss", restore_best_weights=True), "best epoch on dev"),
        (WatchesDevBatches(), "on_test_batch_end is never called"),
        (print, "an instance of keras"),
    ],
)
def test_a_callback_that_cannot_work_is_refused(train, callback, reason):
    with pytest.raises(SettingsError, match=reason):
        train(callbacks=[callback])


@pytest.mark.parametrize(
    ("monitor", "is_higher_better"),
    [
        ("loss", False),
        ("val_loss", False),
        ("dev_score", True),
        ("gradient_norm", False),
        ("clipped_share", False),
        ("tokens_per_second", True),
    ],
)
def test_every_monitor_that_is_offered_knows_which_way_is_better(monitor, is_higher_better):
    from ner_app.training.callbacks import checked

    (stopping,) = checked([keras.callbacks.EarlyStopping(monitor, patience=1)], None)
    stopping.set_model(keras.Sequential())
    stopping.on_train_begin()
    for epoch, value in enumerate([1.0, 2.0]):
        stopping.on_epoch_end(epoch, {monitor: value})
    assert stopping.best == (2.0 if is_higher_better else 1.0)


@pytest.mark.optimised
@pytest.mark.parametrize("is_deterministic", [False, True])
def test_the_update_is_compiled_only_where_keras_would_use_xla(is_deterministic, monkeypatch):
    from ner_app.training.optimiser import _may_use_xla

    config = importlib.import_module("tensorflow.python.framework.config")
    monkeypatch.setattr(config, "is_op_determinism_enabled", lambda: is_deterministic)
    assert _may_use_xla() != is_deterministic
