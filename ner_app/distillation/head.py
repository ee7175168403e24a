"""The task's own network, trained on an encoder's features in place of our word features.

This module imports TensorFlow, so it is imported only when a head is fitted or loaded.
"""

import math
from collections import Counter
from collections.abc import Callable
from dataclasses import replace

import keras
import numpy as np
import tensorflow as tf

from ner_app.distillation.subwords import lengths_of
from ner_app.encoder.lexicon import Lexicon
from ner_app.runtime.keras_network import KerasRuntime, LabellingNetwork, Network, Objective, assign
from ner_app.settings import Settings
from ner_app.store.model import Epoch, Model
from ner_app.task import LabellingTask
from ner_app.text.windows import batches_by_length
from ner_app.training.batches import Batch, Batches
from ner_app.training.checkpoint import Arrays, Checkpoint, Progress
from ner_app.training.encoded_data import EncodedData, with_targets
from ner_app.training.progress import showing_bar
from ner_app.training.trainer import Trainer
from ner_app.training.workers import Workers

# The features already hold the context, so one layer is enough. They are computed only once, so
# the augmentation that swaps names is turned off.
_SETTINGS = {"layers": 1, "units": 128, "learning_rate": 0.002, "name_swap": 0, "pair_units": 0}
# There is less to learn than in plain training, so a head gets this share of its epochs.
_SHARE_OF_EPOCHS = 0.5
_FEWEST_EPOCHS = 3
# The features' means and deviations are estimated from about this many words.
_SAMPLED_WORDS = 20_000
# This is added to each deviation, so that a constant feature causes no division by zero.
_LEAST_DEVIATION = 1e-3
# TensorFlow compiles a matrix product anew for each shape. To keep the shapes few, the number of
# words in a batch is padded to a multiple of this.
_WORD_COUNT_MULTIPLE = 64


def head_settings(settings: Settings) -> Settings:
    return settings.model_copy(update=_SETTINGS)


class FeatureHead(Network):
    """A recurrent layer and the task's head. Features are `[words, width]`, with no padding."""

    runtime = staticmethod(KerasRuntime)

    def __init__(
        self, task: LabellingTask, settings: Settings, data: EncodedData, width: int
    ) -> None:
        empty_lexicon = Lexicon.build(data.tokenizer, Counter(), 0, None)
        model = Model(task, head_settings(settings), data.labels, empty_lexicon)
        super().__init__(replace(model, weights=data.initialised(model).weights))
        self._labelling_network = LabellingNetwork(self.model)
        self._data = data
        self._width = width
        self._is_per_text = task.head.level == "text"
        self._keras_model = self.build()
        signature = {
            name: tf.TensorSpec(tensor.shape, tensor.dtype)
            for name, tensor in self._keras_model.input.items()
        }
        self._scores = tf.function(self._keras_model, input_signature=[signature], autograph=False)

    def functional(self) -> keras.Model:
        inputs = {
            "tokens": keras.Input((None,), dtype="int32", name="tokens"),
            "features": keras.Input((self._width,), name="features"),
        }
        return self._labelling_network.over_words(inputs, inputs["features"])

    def objective(self, network: keras.Model) -> Objective:
        return self._labelling_network.objective_through(network, network)

    def load(self, weights: Arrays) -> None:
        """Take the weights that `fit` returned."""
        self._mean = weights["feature_mean"]
        self._scale = weights["feature_scale"]
        all_weights = {**weights, **self._labelling_network.decoding_weights(weights)}
        self._head = replace(self.model, weights=all_weights).head
        assign(self._keras_model, weights)

    def __call__(self, features: np.ndarray, lengths: np.ndarray) -> np.ndarray:
        """Return `[rows, columns]` probabilities for sentences of these `[sentences]` lengths."""
        starts = lengths.cumsum() - lengths
        by_sentence = {}
        for rows in batches_by_length(lengths):
            scores = self._scores(self._inputs(features, starts[rows], lengths[rows])).numpy()
            batch = self._head.probabilities(scores, lengths[rows])
            for row, probabilities in zip(rows, batch, strict=True):
                if self._is_per_text:
                    by_sentence[row] = probabilities[None]  # one row for the whole text
                else:
                    by_sentence[row] = probabilities[: lengths[row]]
        in_order = [by_sentence[row] for row in range(len(lengths))]
        return np.concatenate(in_order).astype(np.float32)

    def fit(self, features: np.ndarray, dev_score: Callable[[], float]) -> Arrays:
        """Train on the gold data's features, and return the best weights with their `dev_score`."""
        # A transformer has a few dimensions far larger than the rest, so each is standardised.
        stride = math.ceil(len(features) / _SAMPLED_WORDS)
        sample = features[::stride].astype(np.float32)
        self._mean = sample.mean(axis=0)
        self._scale = 1 / (sample.std(axis=0) + _LEAST_DEVIATION)
        scaling = {"feature_mean": self._mean, "feature_scale": self._scale}

        def score_epoch(weights: Arrays) -> float:
            self.load({**weights, **scaling})
            return dev_score()

        def report(progress: Progress) -> None:
            bar.reach(progress.step)

        batch_size, plain_epochs = self._data.schedule(len(self._data.sequences), len(features))
        batches = self._batches(features, batch_size)
        epochs = max(round(_SHARE_OF_EPOCHS * plain_epochs), _FEWEST_EPOCHS)
        steps = epochs * batches.steps_an_epoch
        checkpoint = Checkpoint(Progress({}))
        with showing_bar("Fitting", steps, "steps") as bar:
            trainer = Trainer(self, batches, steps, Workers(), score_epoch, report, _best_epoch)
            trainer.fit(checkpoint, None)
        best_score = _best_epoch(checkpoint.progress.history)["dev_score"]
        return {**checkpoint.best, **scaling, "dev_score": np.array(best_score)}

    def _batches(self, features: np.ndarray, batch_size: int) -> Batches:
        lengths = lengths_of(self._data.sequences)
        starts = lengths.cumsum() - lengths

        def assemble(rows: np.ndarray, rng: np.random.Generator) -> Batch:
            targets = [self._data.example(row, rng).targets for row in rows]
            return with_targets(self._inputs(features, starts[rows], lengths[rows]), targets)

        # The loss is a mean over answers: one for each text, or one for each word.
        answer_counts = np.ones_like(lengths) if self._is_per_text else lengths
        return Batches(lengths, answer_counts, assemble, batch_size, self.settings.seed)

    def _inputs(self, features: np.ndarray, starts: np.ndarray, lengths: np.ndarray) -> Batch:
        """Make the network's inputs for some sentences.

        `features` has the standardised rows of their words. `tokens` is `[batch, time]`, with the
        number of each word's row, and -1 as padding.
        """
        columns = np.arange(lengths.max())
        is_word = columns < lengths[:, None]
        word_indices = (starts[:, None] + columns)[is_word]
        rows = (features[word_indices].astype(np.float32) - self._mean) * self._scale
        tokens = np.full(is_word.shape, -1, np.int32)
        tokens[is_word] = np.arange(len(rows))
        # `-n % m` is what must be added to n to reach a multiple of m.
        padding_rows = -len(rows) % _WORD_COUNT_MULTIPLE
        return {"tokens": tokens, "features": np.pad(rows, [(0, padding_rows), (0, 0)])}


def _best_epoch(history: list[Epoch]) -> Epoch:
    """Return the epoch with the highest dev score. If several share it, the latest wins."""
    return max(reversed(history), key=lambda epoch: epoch["dev_score"])
