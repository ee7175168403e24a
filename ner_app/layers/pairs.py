"""Pairs of neighbouring tokens, by the hashing trick: as scores, or as the network's inputs."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import keras
import tensorflow as tf

from ner_app.layers.cells import serializable

Ids = TypeVar("Ids", bound=tf.Tensor)  # int64, in TensorFlow or NumPy


def hash_rows(
    ids: Sequence[Ids], previous: Callable[[Ids], Ids], rows: int, primes: Sequence[int]
) -> tuple[Ids, Ids]:
    """The hashing trick: each word's row, and that of the pair which it ends."""
    (within, between), words = primes, ids[0] % rows
    for column in ids[1:]:
        words = (words * within + column) % rows
    return words, ((previous(words) + 1) * between + words) % rows


@serializable
class PairScores(keras.layers.Layer):
    """A linear shortcut: Σ (table[word] + table[word before, word]) / √length + bias.

    Args:
        primes: The hash's two multipliers: to join a word's ids, and to join two words.
    """

    def __init__(self, rows: int, classes: int, primes: Sequence[int], **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.sizes = {"rows": rows, "classes": classes, "primes": list(primes)}
        self.table = self.add_weight((rows, classes), "zeros", trainable=False, name="table")
        self.bias = self.add_weight((classes,), "zeros", trainable=False, name="bias")
        self.rows, self._primes = rows, tuple(primes)

    def call(self, ids: Sequence[tf.Tensor], tokens: tf.Tensor) -> tf.Tensor:
        places = [tf.gather(tf.pad(tf.cast(c, tf.int64), [[1, 0]]), tokens + 1) for c in ids]
        singles, pairs = hash_rows(
            places, lambda words: tf.pad(words[:, :-1], [[0, 0], [1, 0]]), self.rows, self._primes
        )
        mask = tf.cast(tokens >= 0, self.compute_dtype)[..., None]
        scores = (tf.gather(self.table, singles) + tf.gather(self.table, pairs)) * mask
        return tf.reduce_sum(scores, 1) / tf.sqrt(tf.maximum(tf.reduce_sum(mask, 1), 1)) + self.bias

    def compute_output_shape(
        self, ids_shape: object, tokens_shape: Sequence[int]
    ) -> tuple[int | None, ...]:
        return (tokens_shape[0], self.table.shape[1])

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), **self.sizes}


@serializable
class PairEmbedding(keras.layers.Layer):
    """Learned vectors for the pairs that each token makes with its two neighbours, by hashing.

    Where a token is a character, as in Chinese, these bigrams stand in for words.
    """

    def __init__(
        self, rows: int, units: int, prime: int, dropout: float = 0.0, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.sizes = {"rows": rows, "units": units, "prime": prime, "dropout": dropout}
        # Whole pairs are dropped: new text is full of pairs that training never saw.
        self.drop = keras.layers.Dropout(dropout, (None, None, 1), dtype=self.dtype_policy)
        self.table = self.add_weight((rows, units), "zeros", name="table")

    def call(self, ids: tf.Tensor, tokens: tf.Tensor, training: bool = False) -> tf.Tensor:
        keys = tf.cast(tf.reshape(ids, [tf.shape(ids)[0], -1])[:, 0], tf.int64)
        placed = tf.pad(tf.gather(tf.pad(keys, [[1, 0]]), tokens + 1), [[0, 0], [1, 1]])
        rows = (placed[:, :-1] * self.sizes["prime"] + placed[:, 1:]) % self.sizes["rows"]
        pairs = self.drop(tf.gather(self.table, rows), training=training)
        return tf.concat([pairs[:, :-1], pairs[:, 1:]], axis=2)

    def compute_output_shape(self, ids_shape: object, tokens_shape: Sequence[int]) -> tuple:
        return (*tokens_shape, 2 * self.table.shape[1])

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), **self.sizes}
