"""A tagger's Keras network, run without its padding, which is how training runs it.

Training shuffles its sentences, so about two thirds of a `[batch, time]` array is padding. The
recurrent stack always skips it. Here the layers below and above the stack skip it too.
"""

from collections.abc import Mapping

import keras
import tensorflow as tf

from ner_app.encoder.encoder import Encoder
from ner_app.layers.packing import Packing


class PackedNetwork:
    """Gives the scores of `network` from the same layers, with zeros in the padding.

    It also drops the same units. The head must score each token from that token's state alone.
    """

    def __init__(self, network: keras.Model, encoder: Encoder) -> None:
        self._layer = network.get_layer
        self._stack = network.get_layer("stack")
        feature_ids = {feature.name: network.input[feature.name] for feature in encoder.features}
        self._features = keras.Model(feature_ids, self._layer("features").input)
        depths = range(encoder.settings.dense_layers)
        self._dense_layers = [self._layer(f"dense_{depth}") for depth in depths]
        self._last_layers = keras.Model(self._layer("output_dropout").output, network.output)
        self._pairs = None
        if encoder.settings.pair_units:
            pair_inputs = {name: network.input[name] for name in (encoder.pair_key.name, "tokens")}
            self._pairs = keras.Model(pair_inputs, self._layer("pair_projection").output)

    def __call__(self, batch: Mapping[str, tf.Tensor], training: bool) -> tf.Tensor:
        """Return `[batch, time, columns]`. In between, values are `[packed steps, width]`."""
        tokens = batch["tokens"]
        packing = Packing(tokens, tokens >= 0)
        word_indices = packing.pack(tokens[..., None])[:, 0]
        steps = tf.gather(self._word_vectors(batch, training), word_indices)
        if self._pairs:
            steps += packing.pack(_called(self._pairs, batch, training))
        states = self._stack.over_packed(steps, packing, training)
        for dense in self._dense_layers:
            states = dense(states)
        padded_shape = tf.stack([*tf.unstack(tf.shape(tokens)), states.shape[1]])
        states *= self._layer("output_dropout").factors(padded_shape, training, packing.pack)
        # To the last layers, the packed steps are a batch of one long row.
        scores = self._last_layers(states[None], training=training)
        return packing.unpack(tf.squeeze(scores, axis=0))

    def _word_vectors(self, batch: Mapping[str, tf.Tensor], training: bool) -> tf.Tensor:
        """Project each distinct word's features, to `[words, input_units]`.

        This is a block product: [a, b] @ [[A], [B]] = a @ A + b @ B. With each feature kept apart,
        no gradient is computed for the frozen vectors, which are most of the width.
        """
        features = _called(self._features, batch, training)
        widths = [feature.shape[1] for feature in features]
        joined_shape = tf.stack([tf.shape(features[0])[0], sum(widths)])
        factors = self._layer("feature_dropout").factors(joined_shape, training)
        projection = self._layer("projection")
        kernel = tf.cast(projection.kernel, projection.compute_dtype)
        parts = zip(features, tf.split(factors, widths, 1), tf.split(kernel, widths), strict=True)
        products = [(feature * dropout) @ block for feature, dropout, block in parts]
        return tf.add_n(products) + tf.cast(projection.bias, kernel.dtype)


def _called(part: keras.Model, batch: Mapping[str, tf.Tensor], training: bool) -> tf.Tensor:
    """Call a part of the network on those of the batch's arrays that it takes."""
    return part({name: batch[name] for name in part.input}, training=training)
