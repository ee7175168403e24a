"""Dropout that spends eight random bits on a number, where Keras's spends thirty-two."""

from collections.abc import Callable

import keras
import tensorflow as tf

from ner_app.layers.cells import serializable


def dropout(values: tf.Tensor, rate: float, seeds: keras.random.SeedGenerator) -> tf.Tensor:
    """Zero a share of `values`, `rate` rounded to 256ths, and scale up the rest to match."""
    threshold = _threshold(rate)
    if not threshold:
        return values
    return values * _factors(_random_bytes(tf.shape(values), seeds), threshold, values.dtype)


@serializable
class Dropout(keras.layers.Dropout):
    """Keras's layer, with the cheaper random numbers of `dropout`."""

    def call(self, inputs: tf.Tensor, training: bool = False) -> tf.Tensor:
        if training and self.rate:
            return dropout(inputs, self.rate, self.seed_generator)
        return inputs

    def factors(
        self,
        shape: tf.Tensor,
        training: bool,
        select: Callable[[tf.Tensor], tf.Tensor] = tf.identity,
    ) -> tf.Tensor:
        """Return what `call` multiplies inputs of this shape by, or what `select` takes of it."""
        threshold = _threshold(self.rate) if training else 0
        if not threshold:
            return select(tf.ones(shape, self.compute_dtype))
        random_bytes = select(_random_bytes(shape, self.seed_generator))
        return _factors(random_bytes, threshold, self.compute_dtype)


def _threshold(rate: float) -> int:
    """Return the least random byte with which a number is kept."""
    return min(round(rate * 256), 255)


def _random_bytes(shape: tf.Tensor, seeds: keras.random.SeedGenerator) -> tf.Tensor:
    count = tf.reduce_prod(shape)
    seed = tf.cast(seeds.next(), tf.int32)
    # With no bounds, each integer has 32 random bits, which serve four numbers.
    integers = tf.random.stateless_uniform(
        [count // 4 + 1], seed, minval=None, maxval=None, dtype=tf.int32, alg="philox"
    )
    return tf.reshape(tf.reshape(tf.bitcast(integers, tf.uint8), [-1])[:count], shape)


def _factors(random_bytes: tf.Tensor, threshold: int, dtype: tf.DType) -> tf.Tensor:
    """Return 0 for each number that is dropped, and for the rest a scale that keeps the mean."""
    scale = 256 / (256 - threshold)
    return tf.cast(random_bytes >= threshold, dtype) * scale
