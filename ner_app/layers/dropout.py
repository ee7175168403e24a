"""Dropout that spends eight random bits on a number, where Keras's spends thirty-two."""

import keras
import tensorflow as tf

from ner_app.layers.cells import serializable


def dropout(values: tf.Tensor, rate: float, seeds: keras.random.SeedGenerator) -> tf.Tensor:
    """Zero a share of `values`, `rate` rounded to 256ths, and scale up the rest to match."""
    threshold = min(round(rate * 256), 255)
    if not threshold:
        return values
    count = tf.size(values)
    seed = tf.cast(seeds.next(), tf.int32)
    words = tf.random.stateless_uniform([count // 4 + 1], seed, None, None, tf.int32, alg="philox")
    draws = tf.reshape(tf.reshape(tf.bitcast(words, tf.uint8), [-1])[:count], tf.shape(values))
    return values * (tf.cast(draws >= threshold, values.dtype) * (256 / (256 - threshold)))


@serializable
class Dropout(keras.layers.Dropout):
    def call(self, inputs: tf.Tensor, training: bool = False) -> tf.Tensor:
        return dropout(inputs, self.rate, self.seed_generator) if training and self.rate else inputs
