"""One step of learning: gradients, clipping, AdamW, and a moving average of the weights."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import NamedTuple

import keras
import numpy as np
import tensorflow as tf

from ner_app.runtime.keras_network import Objective, Tensors, named_weights
from ner_app.settings import Settings
from ner_app.training.batches import Batch
from ner_app.training.workers import Workers

# The learning rate rises for this share of all steps.
_WARM_UP_SHARE = 0.03
# The running average of the weights reaches back over about this share of all steps.
_AVERAGED_SHARE = 0.05
# Each step moves a replica's dropout seeds on by this much. That is more than the random draws of
# any one dropout layer in a step, so two steps never use the same seed.
_DRAWS_A_STEP = 256


class Step(NamedTuple):
    """What came of one step."""

    loss: float  # the batch's mean loss
    norm: float  # the gradient's norm, before clipping
    is_last: bool  # whether any worker wants to stop


class Optimiser:
    """Takes the steps of a run of `steps` steps, and keeps a running average of the weights."""

    def __init__(
        self,
        network: keras.Model,
        objective: Objective,
        settings: Settings,
        steps: int,
        workers: Workers,
    ) -> None:
        self.network = network
        self._objective = objective
        self._settings = settings
        self._steps = steps
        self._workers = workers
        self._weights = named_weights(network)
        self._seeds = [
            variable for variable in network.variables if "seed_generator" in variable.name
        ]
        self._averages = {name: tf.Variable(weight.value) for name, weight in self._weights.items()}
        # A language model carries each row's state on from one step to the next.
        self._carried = tf.Variable(tf.zeros([settings.batch_size or 1, objective.carried_width]))

        self.adam = keras.optimizers.AdamW(self._learning_rate, settings.weight_decay)
        self.adam.exclude_from_weight_decay(var_names=["bias", "transitions"])
        self.adam.build(network.trainable_weights)

        # The update has fixed shapes, so XLA can fuse it into one pass over the weights.
        self._update = tf.function(self._apply, jit_compile=_may_use_xla(), autograph=False)
        self._signature = {**objective.signature, "count": tf.TensorSpec(())}
        arguments = [[self._signature] * len(workers.shards), tf.TensorSpec(())]
        self._step = tf.function(self._learn, input_signature=arguments, autograph=False)

    def step(self, shards: Sequence[Batch], stopping: bool = False) -> Step:
        """Learn from a batch, of which this worker has these shards."""
        batches = [{name: shard[name] for name in self._signature} for shard in shards]
        with self._workers.communicating():
            loss, norm, stop_votes = self._step(batches, np.float32(stopping))
            return Step(float(loss), float(norm), bool(stop_votes))

    def averaged_weights(self) -> dict[str, np.ndarray]:
        return {name: average.numpy() for name, average in self._averages.items()}

    def state(self) -> dict[str, tf.Variable | keras.Variable]:
        """Return all that a step changes, dropout's seeds included."""
        return {
            **{f"weights/{name}": weight for name, weight in self._weights.items()},
            **{f"averages/{name}": average for name, average in self._averages.items()},
            **{f"adam/{index}": variable for index, variable in enumerate(self.adam.variables)},
            **{f"seeds/{index}": variable for index, variable in enumerate(self._seeds)},
            **({"carried": self._carried} if self._objective.carried_width else {}),
        }

    def _learning_rate(self) -> tf.Tensor:
        """Warm the rate up linearly, and then let it decay linearly to 0."""
        # Adding 0.5 takes the middle of the step, so neither the first nor the last rate is 0.
        fraction_done = (tf.cast(self.adam.iterations, tf.float32) + 0.5) / self._steps
        return self._settings.learning_rate * tf.minimum(
            fraction_done / _WARM_UP_SHARE, 1 - fraction_done
        )

    def _learn(self, shards: list[Tensors], stopping: tf.Tensor) -> tuple[tf.Tensor, ...]:
        """Apply all replicas' summed gradients. Return the loss, their norm and the stop votes."""
        stop_votes, loss, carried, *gradients = self._workers.summed(
            lambda shard: [stopping, *self._gradients(shard)], shards
        )
        self._carried.assign(carried)
        return loss, self._update(gradients), stop_votes

    def _gradients(self, batch: Tensors) -> list[tf.Tensor]:
        """Return this shard's part of the mean loss, the state to carry, and each gradient."""
        with tf.GradientTape() as tape, self._replica_dropout():
            total, carried = self._objective.loss(batch, self._carried.value())
            loss = total / batch["count"]
        weights = [weight.value for weight in self.network.trainable_weights]
        gradients = tape.gradient(loss, weights, unconnected_gradients="zero")
        # An embedding's gradient comes as a row for each use of a word. Making it dense sums those
        # rows, which must happen before Adam or the clipping squares them.
        dense_gradients = [
            tf.ensure_shape(tf.convert_to_tensor(gradient), weight.shape)
            for gradient, weight in zip(gradients, weights, strict=True)
        ]
        return [loss, tf.ensure_shape(carried, self._carried.shape), *dense_gradients]

    def _replica_dropout(self) -> AbstractContextManager:
        """Shift the dropout seeds by the replica and the step, so replicas drop different units."""
        if self._workers.replicas == 1:
            return nullcontext()
        replica = tf.distribute.get_replica_context().replica_id_in_sync_group
        # A Keras seed is a pair of numbers: the seed itself, and a counter of draws.
        shift = [
            tf.cast(replica, tf.int64),
            tf.cast(self.adam.iterations, "int64") * _DRAWS_A_STEP,
        ]
        shifted_seeds = [(seed, seed.value + tf.cast(shift, seed.dtype)) for seed in self._seeds]
        return keras.StatelessScope(shifted_seeds)

    def _apply(self, gradients: list[tf.Tensor]) -> tf.Tensor:
        """Clip the gradients, update the weights and their average, and return the norm."""
        clipped, norm = tf.clip_by_global_norm(self._shared(gradients), self._settings.clip_norm)
        with self._quicker_head():
            self.adam.apply(clipped)
        steps_taken = tf.cast(self.adam.iterations, tf.float32)
        # Early on, the average reaches back over only a quarter of the steps taken.
        averaged_steps = tf.clip_by_value(steps_taken / 4, 1, max(1, _AVERAGED_SHARE * self._steps))
        update_rate = 1 / averaged_steps
        for name, average in self._averages.items():
            average.assign_add(update_rate * (self._weights[name].value - average))
        return norm

    def _shared(self, gradients: list[tf.Tensor]) -> list[tf.Tensor]:
        """Mix the columns of the gradient of the head's kernel, if the objective asks for that."""
        sharing = self._objective.gradient_sharing
        if sharing is None:
            return gradients
        kernel = self._weights["head/kernel"]
        pairs = zip(gradients, self.network.trainable_weights, strict=True)
        return [gradient @ sharing if weight is kernel else gradient for gradient, weight in pairs]

    @contextmanager
    def _quicker_head(self) -> Iterator[None]:
        """Lengthen the step that the head's weights take inside this block.

        Adam divides a gradient by its own size, so scaling the gradient would change nothing.
        """
        factor = self._objective.head_rate_factor
        head = self.network.get_layer("head").trainable_weights if factor != 1 else []
        old_values = [tf.identity(weight.value) for weight in head]
        yield
        for weight, old in zip(head, old_values, strict=True):
            weight.assign(old + factor * (weight.value - old))


def _may_use_xla() -> bool:
    """Ask Keras whether XLA works here. It fails on Apple's GPU, and with op determinism on."""
    from keras.src.trainers.trainer import model_supports_jit

    return model_supports_jit(keras.Sequential())
