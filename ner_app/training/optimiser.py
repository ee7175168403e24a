"""One step of learning: gradients, clipping, AdamW, and a running average of the weights."""

import keras
import numpy as np
import tensorflow as tf

from ner_app.networks.build import named_weights
from ner_app.networks.runtime import input_signature
from ner_app.settings import Settings
from ner_app.training.batches import Batch
from ner_app.training.losses import summed_loss

_WARM_UP_SHARE, _AVERAGED_SHARE = 0.03, 0.05  # of all steps


class Optimiser:
    def __init__(self, network: keras.Model, settings: Settings, steps: int) -> None:
        self._network, self._settings, self._steps = network, settings, steps
        self._weights = named_weights(network)
        self._averages = {name: tf.Variable(w.value) for name, w in self._weights.items()}
        self._adam = keras.optimizers.AdamW(self._learning_rate, settings.weight_decay)
        self._adam.exclude_from_weight_decay(var_names=["bias", "transitions"])
        self._adam.build(network.trainable_weights)
        self._signature = {
            **input_signature(network),
            "targets": tf.TensorSpec(network.output_shape),
            "count": tf.TensorSpec(()),
        }
        # The update has fixed shapes, so XLA can fuse it into one pass over the weights.
        self._update = tf.function(self._apply, jit_compile=True, autograph=False)
        self._step = tf.function(self._learn, input_signature=[self._signature], autograph=False)

    def step(self, batch: Batch) -> tuple[float, float]:
        """Learn from a batch. Gives the mean loss, and the gradient's norm before clipping."""
        loss, norm = self._step({name: batch[name] for name in self._signature})
        return float(loss), float(norm)

    def averaged_weights(self) -> dict[str, np.ndarray]:
        return {name: average.numpy() for name, average in self._averages.items()}

    def state(self) -> dict[str, tf.Variable | keras.Variable]:
        """All that a step changes, dropout's seeds included."""
        seeds = [v for v in self._network.variables if "seed_generator" in v.name]
        return {
            **{f"weights/{name}": weight for name, weight in self._weights.items()},
            **{f"averages/{name}": average for name, average in self._averages.items()},
            **{f"adam/{number}": v for number, v in enumerate(self._adam.variables)},
            **{f"seeds/{number}": v for number, v in enumerate(seeds)},
        }

    def _learning_rate(self) -> tf.Tensor:
        """Up in a straight line, then down in one."""
        done = (tf.cast(self._adam.iterations, tf.float32) + 0.5) / self._steps
        return self._settings.learning_rate * tf.minimum(done / _WARM_UP_SHARE, 1 - done)

    def _learn(self, batch: dict[str, tf.Tensor]) -> tuple[tf.Tensor, tf.Tensor]:
        with tf.GradientTape() as tape:
            scores = self._network(
                {name: batch[name] for name in self._network.input}, training=True
            )
            loss = summed_loss(self._network, scores, batch) / batch["count"]
        weights = [weight.value for weight in self._network.trainable_weights]
        gradients = tape.gradient(loss, weights, unconnected_gradients="zero")
        # An embedding's gradient comes as a row a use. They must be summed before any squaring.
        return loss, self._update([tf.convert_to_tensor(gradient) for gradient in gradients])

    def _apply(self, gradients: list[tf.Tensor]) -> tf.Tensor:
        clipped, norm = tf.clip_by_global_norm(gradients, self._settings.clip_norm)
        self._adam.apply(clipped)
        taken = tf.cast(self._adam.iterations, tf.float32)
        share = 1 / tf.clip_by_value(taken / 4, 1, max(1, _AVERAGED_SHARE * self._steps))
        for name, average in self._averages.items():
            average.assign_add(share * (self._weights[name].value - average))
        return norm
