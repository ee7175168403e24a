"""From words, and from pairs of neighbouring words, to vectors and scores.

A word's vector does not depend on its context, so it is computed once for each distinct word of a
batch. `tokens`, which is `[batch, time]`, then says which of those words stands at each place, with
-1 for padding. Pairs are too many for a vocabulary, so they get their rows by the hashing trick.
"""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import keras
import tensorflow as tf

from ner_app.layers.cells import Shape, serializable

Ids = TypeVar("Ids", bound=tf.Tensor)  # int64, in TensorFlow or NumPy
_CODEBOOK_SIZE = 256  # so that a code is one byte
# TensorFlow compiles a matrix product anew for each shape, so the count of trigrams is rounded up.
_TRIGRAM_COUNT_MULTIPLE = 128


@serializable
class QuantizedEmbedding(keras.layers.Layer):
    """A frozen table under product quantisation: `[words]` -> `[words, codes * numbers]`.

    A row is `codes` bytes, and each byte picks a vector of `numbers` from a codebook of its own.
    """

    def __init__(self, rows: int, codes: int, numbers: int, **kwargs: object) -> None:
        super().__init__(**kwargs)
        self.codes = self.add_weight((rows, codes), "zeros", "uint8", trainable=False, name="codes")
        shape = (codes, _CODEBOOK_SIZE, numbers)
        self.codebooks = self.add_weight(
            shape, "zeros", trainable=False, autocast=False, name="codebooks"
        )

    def call(self, rows: tf.Tensor) -> tf.Tensor:
        code_count, _, numbers = self.codebooks.shape
        codes = tf.cast(tf.gather(self.codes.value, rows), tf.int32)
        # With the codebooks laid end to end, one look-up serves them all.
        entries = codes + _CODEBOOK_SIZE * tf.range(code_count)
        pieces = tf.gather(tf.reshape(self.codebooks, [-1, numbers]), entries)
        return tf.cast(tf.reshape(pieces, [-1, code_count * numbers]), self.compute_dtype)


@serializable
class CodedEmbedding(QuantizedEmbedding):
    """Older `.keras` files use this name. Keras files weights by class, so an alias won't do."""


@serializable
class QuantizedEmbeddingBag(QuantizedEmbedding):
    """`[words, subwords]` -> `[words, codes * numbers]`, where subword 0 is padding.

    A word's vector is the sum of its subwords' rows, over the square root of their number.
    """

    def call(self, rows: tf.Tensor) -> tf.Tensor:
        places = tf.where(rows > 0)
        vectors = super().call(tf.gather_nd(rows, places))
        sums = tf.math.unsorted_segment_sum(vectors, places[:, 0], tf.shape(rows)[0])
        counts = tf.reduce_sum(tf.cast(rows > 0, sums.dtype), axis=1, keepdims=True)
        return sums * tf.math.rsqrt(tf.maximum(counts, 1))

    def compute_output_shape(self, rows_shape: Shape) -> Shape:
        code_count, _, numbers = self.codebooks.shape
        return (rows_shape[0], code_count * numbers)


@serializable
class CharacterEncoder(keras.layers.Layer):
    """`[words, characters]` -> `[words, units]`: a convolution of width 3, then max pooling."""

    def __init__(self, characters: int, units: int, features: int = 24, **kwargs: object) -> None:
        super().__init__(**kwargs)
        initializer = keras.initializers.RandomNormal(stddev=0.5)
        self.embeddings = self.add_weight((characters, features), initializer, name="embeddings")
        self.kernel = self.add_weight((3 * features, units), "glorot_uniform", name="kernel")

    def call(self, characters: tf.Tensor) -> tf.Tensor:
        # Character 0 is padding, so it also marks where the word starts and ends.
        padded = tf.pad(characters, [[0, 0], [1, 1]])
        all_trigrams = tf.stack([padded[:, :-2], padded[:, 1:-1], padded[:, 2:]], axis=2)
        # Most of a batch's trigrams are repeats, so the filters read each distinct one only once.
        trigrams, places = _distinct_trigrams(all_trigrams, self.embeddings.shape[0])
        # With each window's three vectors side by side, the convolution is one matrix product.
        window_width = self.kernel.shape[0]
        windows = tf.reshape(keras.ops.take(self.embeddings, trigrams, axis=0), [-1, window_width])
        responses = tf.gather(windows @ self.kernel, places)
        return tf.reduce_max(responses, axis=1)

    def compute_output_shape(self, characters_shape: Shape) -> Shape:
        return (characters_shape[0], self.kernel.shape[1])


def _distinct_trigrams(trigrams: tf.Tensor, alphabet_size: int) -> tuple[tf.Tensor, tf.Tensor]:
    """Return the distinct rows of `[words, characters, 3]`, and each row's index among them."""
    # A trigram is read as a number of three digits, in the base `alphabet_size`.
    place_values = tf.constant([alphabet_size**2, alphabet_size, 1], tf.int64)
    numbers = tf.reduce_sum(tf.cast(trigrams, tf.int64) * place_values, axis=2)
    distinct, places = tf.unique(tf.reshape(numbers, [-1]))
    distinct = tf.pad(distinct, [[0, -tf.size(distinct) % _TRIGRAM_COUNT_MULTIPLE]])
    digits = distinct[:, None] // place_values % alphabet_size
    return digits, tf.reshape(places, tf.shape(numbers))


@serializable
class PlaceWords(keras.layers.Layer):
    """Puts the `[words, width]` vectors where `tokens` says, giving `[batch, time, width]`."""

    def call(self, vectors: tf.Tensor, tokens: tf.Tensor) -> tf.Tensor:
        # A new first row of zeros serves the padding.
        return tf.gather(tf.pad(vectors, [[1, 0], [0, 0]]), tokens + 1)

    def compute_output_shape(self, vectors_shape: Shape, tokens_shape: Shape) -> Shape:
        return (*tokens_shape, vectors_shape[-1])


def _place_ids(ids: tf.Tensor, tokens: tf.Tensor) -> tf.Tensor:
    """Put the `[words]` ids where `tokens` says, giving `[batch, time]` with 0 in the padding."""
    return tf.gather(tf.pad(tf.cast(ids, tf.int64), [[1, 0]]), tokens + 1)


def hash_rows(
    ids: Sequence[Ids], previous: Callable[[Ids], Ids], rows: int, primes: Sequence[int]
) -> tuple[Ids, Ids]:
    """Return each token's row in a table of `rows`, and the row of the pair that it ends.

    Args:
        ids: Each token's id in each vocabulary. The results have the shape of one of these.
        previous: A function that moves values on by one token, with 0 at a text's start.
        primes: The hash's two multipliers: to join a word's ids, and to join two words.
    """
    word_prime, pair_prime = primes
    word_rows = ids[0] % rows
    for further_ids in ids[1:]:
        word_rows = (word_rows * word_prime + further_ids) % rows
    pair_rows = ((previous(word_rows) + 1) * pair_prime + word_rows) % rows
    return word_rows, pair_rows


def _previous_in_row(values: tf.Tensor) -> tf.Tensor:
    return tf.pad(values[:, :-1], [[0, 0], [1, 0]])


@serializable
class PairScores(keras.layers.Layer):
    """A frozen linear classifier: Σ (table[word] + table[word before, word]) / √length + bias.

    It takes the distinct words' ids in each vocabulary, and `tokens`, and gives `[batch, classes]`.
    `primes` is as for `hash_rows`.
    """

    def __init__(self, rows: int, classes: int, primes: Sequence[int], **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.rows = rows
        self.classes = classes
        self.primes = tuple(primes)
        self.table = self.add_weight((rows, classes), "zeros", trainable=False, name="table")
        self.bias = self.add_weight((classes,), "zeros", trainable=False, name="bias")

    def call(self, ids: Sequence[tf.Tensor], tokens: tf.Tensor) -> tf.Tensor:
        token_ids = [_place_ids(word_ids, tokens) for word_ids in ids]
        word_rows, pair_rows = hash_rows(token_ids, _previous_in_row, self.rows, self.primes)
        mask = tf.cast(tokens >= 0, self.compute_dtype)[..., None]
        scores = (tf.gather(self.table, word_rows) + tf.gather(self.table, pair_rows)) * mask
        lengths = tf.maximum(tf.reduce_sum(mask, axis=1), 1)
        return tf.reduce_sum(scores, axis=1) / tf.sqrt(lengths) + self.bias

    def compute_output_shape(self, ids_shape: object, tokens_shape: Shape) -> Shape:
        return (tokens_shape[0], self.classes)

    def get_config(self) -> dict[str, Any]:
        return {
            **super().get_config(),
            "rows": self.rows,
            "classes": self.classes,
            "primes": list(self.primes),
        }


@serializable
class PairEmbedding(keras.layers.Layer):
    """Learned vectors for the pairs that each token makes with its two neighbours.

    It takes the distinct words' ids, and `tokens`, and gives `[batch, time, 2 * units]`. Where a
    token is a character, as in Chinese, these bigrams stand in for words.
    """

    def __init__(
        self, rows: int, units: int, prime: int, dropout: float = 0.0, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.rows = rows
        self.units = units
        self.prime = prime
        # Whole pairs are dropped, since new text is full of pairs that training never saw.
        self.drop = keras.layers.Dropout(dropout, (None, None, 1), dtype=self.dtype_policy)
        self.table = self.add_weight((rows, units), "zeros", name="table")

    def call(self, ids: tf.Tensor, tokens: tf.Tensor, training: bool = False) -> tf.Tensor:
        # Where a word has several ids, as it has for its subwords, the first one stands for it.
        word_ids = tf.reshape(ids, [tf.shape(ids)[0], -1])[:, 0]
        token_ids = tf.pad(_place_ids(word_ids, tokens), [[0, 0], [1, 1]])
        rows = (token_ids[:, :-1] * self.prime + token_ids[:, 1:]) % self.rows  # [batch, time + 1]
        pairs = self.drop(tf.gather(self.table, rows), training=training)
        with_previous, with_next = pairs[:, :-1], pairs[:, 1:]
        return tf.concat([with_previous, with_next], axis=2)

    def compute_output_shape(self, ids_shape: object, tokens_shape: Shape) -> Shape:
        return (*tokens_shape, 2 * self.units)

    def get_config(self) -> dict[str, Any]:
        return {
            **super().get_config(),
            "rows": self.rows,
            "units": self.units,
            "prime": self.prime,
            "dropout": self.drop.rate,
        }
