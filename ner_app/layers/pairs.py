"""A linear shortcut past the recurrent layers: a score for each word and each pair of words."""

from collections.abc import Sequence
from typing import Any

import keras
import tensorflow as tf

from ner_app.layers.cells import serializable


@serializable
class PairScores(keras.layers.Layer):
    """Σ (table[word] + table[word before, word]) / √length + bias. Rows are found by hashing.

    Args:
        primes: The hash's two multipliers: to join a word's ids, and to join two words.
    """

    def __init__(self, rows: int, classes: int, primes: Sequence[int], **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.sizes = {"rows": rows, "classes": classes, "primes": list(primes)}
        self.table = self.add_weight((rows, classes), "zeros", trainable=False, name="table")
        self.bias = self.add_weight((classes,), "zeros", trainable=False, name="bias")
        self._primes = tuple(primes)

    def call(self, ids: Sequence[tf.Tensor], tokens: tf.Tensor) -> tf.Tensor:
        rows, (within, between) = self.table.shape[0], self._primes
        words = tf.zeros_like(ids[0], tf.int64)
        for column in ids:
            words = (words * within + tf.cast(column, tf.int64)) % rows
        singles = tf.gather(tf.pad(words, [[1, 0]]), tokens + 1)
        pairs = ((tf.pad(singles[:, :-1], [[0, 0], [1, 0]]) + 1) * between + singles) % rows
        real = tf.cast(tokens >= 0, self.compute_dtype)[..., None]
        scores = (tf.gather(self.table, singles) + tf.gather(self.table, pairs)) * real
        return tf.reduce_sum(scores, 1) / tf.sqrt(tf.maximum(tf.reduce_sum(real, 1), 1)) + self.bias

    def compute_output_shape(self, ids_shape: Any, tokens_shape: Any) -> tuple[int | None, ...]:
        return (tokens_shape[0], self.table.shape[1])

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), **self.sizes}
