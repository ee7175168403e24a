"""From a word to its vector. None of this depends on context, so it runs once a distinct word."""

import keras
import tensorflow as tf

from ner_app.layers.cell import Shape
from ner_app.layers.cells import serializable


@serializable
class QuantizedEmbedding(keras.layers.Layer):
    """A frozen table under product quantisation: a row's bytes each pick from their codebook."""

    def __init__(self, rows: int, codes: int, numbers: int, **kwargs: object) -> None:
        super().__init__(**kwargs)
        self.codes = self.add_weight((rows, codes), "zeros", "uint8", trainable=False, name="codes")
        self.codebooks = self.add_weight(
            (codes, 256, numbers), "zeros", trainable=False, autocast=False, name="codebooks"
        )

    def call(self, rows: tf.Tensor) -> tf.Tensor:
        codes, _, numbers = self.codebooks.shape
        entries = tf.cast(tf.gather(self.codes.value, rows), tf.int32) + 256 * tf.range(codes)
        picks = tf.gather(tf.reshape(self.codebooks, [-1, numbers]), entries)
        return tf.cast(tf.reshape(picks, [-1, codes * numbers]), self.compute_dtype)


@serializable
class QuantizedEmbeddingBag(QuantizedEmbedding):
    """`[words, subwords]` -> the sum of a word's rows over the root of their count. 0 is none."""

    def call(self, rows: tf.Tensor) -> tf.Tensor:
        places = tf.where(rows > 0)
        vectors = super().call(tf.gather_nd(rows, places))
        sums = tf.math.unsorted_segment_sum(vectors, places[:, 0], tf.shape(rows)[0])
        counts = tf.reduce_sum(tf.cast(rows > 0, sums.dtype), axis=1, keepdims=True)
        return sums * tf.math.rsqrt(tf.maximum(counts, 1))

    def compute_output_shape(self, rows_shape: Shape) -> Shape:
        return (rows_shape[0], self.codebooks.shape[0] * self.codebooks.shape[2])


@serializable
class CharacterEncoder(keras.layers.Layer):
    """`[words, characters]` -> `[words, units]`: a convolution of width 3, then max pooling."""

    def __init__(self, characters: int, units: int, features: int = 24, **kwargs: object) -> None:
        super().__init__(**kwargs)
        spread = keras.initializers.RandomNormal(stddev=0.5)
        self.embeddings = self.add_weight((characters, features), spread, name="embeddings")
        self.kernel = self.add_weight((3 * features, units), "glorot_uniform", name="kernel")

    def call(self, characters: tf.Tensor) -> tf.Tensor:
        # Character 0 is padding, so it also marks where the word starts and ends.
        padded = tf.pad(characters, [[0, 0], [1, 1]])
        triples = tf.stack([padded[:, :-2], padded[:, 1:-1], padded[:, 2:]], axis=2)
        features, units = self.kernel.shape
        windows = tf.reshape(keras.ops.take(self.embeddings, triples, axis=0), [-1, features])
        matches = tf.reshape(windows @ self.kernel, [-1, characters.shape[1], units])
        return tf.reduce_max(matches, axis=1)


@serializable
class PlaceWords(keras.layers.Layer):
    """Put the distinct words' vectors where `tokens` says. A token of -1 is padding."""

    def call(self, vectors: tf.Tensor, tokens: tf.Tensor) -> tf.Tensor:
        return tf.gather(tf.pad(vectors, [[1, 0], [0, 0]]), tokens + 1)

    def compute_output_shape(self, vectors_shape: Shape, tokens_shape: Shape) -> Shape:
        return (*tokens_shape, vectors_shape[-1])
