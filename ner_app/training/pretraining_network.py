"""The encoder under a softmax head for each set of labels, at each depth (deep supervision).

The lower layers are trained under heads too, so they are a good start for a shallower network.
"""

from collections.abc import Callable, Sequence

import keras
import tensorflow as tf

from ner_app.encoder.keras_encoder import placed_words, word_features
from ner_app.layers import Cell, DeepBidirectional
from ner_app.layers.cells import Shape
from ner_app.layers.pooling import Pooling
from ner_app.runtime.keras_network import Network, NetworkRuntime, Objective, Tensors
from ner_app.store.model import Model
from ner_app.training.mixture import UNKNOWN, HeadLabels

#: The names of the heads' weights begin with one of these.
HEAD_PREFIXES = ("head_", "pooling_")
# The top layer's losses have a weight of 1, and each lower layer's have this one.
_LOWER_LAYER_WEIGHT = 0.3
# A sentence's class counts as much as the tags of this many tokens.
_CLASS_WEIGHT = 3.0


class EveryDepth(DeepBidirectional):
    """A stack that gives every layer's output, side by side: `[batch, time, depth * width]`."""

    def through_layers(
        self,
        steps: tf.Tensor,
        run: Callable[[Cell, tf.Tensor], tf.Tensor],
        reverse: Callable[[tf.Tensor], tf.Tensor],
        training: bool = False,
    ) -> tf.Tensor:
        return tf.concat(self.layer_outputs(steps, run, reverse, training), axis=1)

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return (*input_shape[:2], self.depth * self.width)


class PickRows(keras.layers.Layer):
    """Picks the labelled rows of `[rows, width]`, so that a head computes nothing for the rest."""

    def call(self, states: tf.Tensor, rows: tf.Tensor) -> tf.Tensor:
        return tf.gather(states, rows)

    def compute_output_shape(self, states_shape: Shape, rows_shape: Shape) -> Shape:
        return (rows_shape[0], states_shape[-1])


class PretrainingNetwork(Network):
    """Gives each head's scores at each depth. For example, `head_2_0` is head 2 on layer 0."""

    def __init__(self, model: Model, heads: Sequence[HeadLabels], cells: Sequence[type]) -> None:
        is_mixed = model.settings.precision == "bfloat16"
        super().__init__(model, cells, "mixed_bfloat16" if is_mixed else "float32")
        self.heads = heads

    def functional(self) -> keras.Model:
        encoder = self.model.encoder
        inputs, words = word_features(encoder, self.policy)
        if self.settings.pair_units:
            inputs["uses_pairs"] = keras.Input((1, 1), name="uses_pairs")
        token_vectors = placed_words(encoder, inputs, words, self.policy)
        mask = keras.ops.greater_equal(inputs["tokens"], 0)
        every_depth = self.stack(EveryDepth, "stack")(token_vectors, mask=mask)
        for head_index in range(len(self.heads)):
            inputs[f"rows_{head_index}"] = keras.Input((), dtype="int32", name=f"rows_{head_index}")

        scores = {}
        states_by_layer = keras.ops.split(every_depth, self.settings.layers, axis=2)
        for layer_index, states in enumerate(states_by_layer):
            by_token = keras.ops.reshape(states, [-1, states.shape[-1]])
            by_text = Pooling("attention", name=f"pooling_{layer_index}")(states, mask)
            for head_index, head in enumerate(self.heads):
                rows = inputs[f"rows_{head_index}"]
                picked = PickRows()(by_token if head.is_per_token else by_text, rows)
                layer = keras.layers.Dense(
                    len(head.numbers), name=f"head_{head_index}_{layer_index}"
                )
                scores[layer.name] = layer(picked)
        return keras.Model(inputs, scores)

    def objective(self, network: keras.Model) -> Objective:
        layers = self.settings.layers

        def loss(batch: Tensors, carried: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            scores = network({name: batch[name] for name in network.input}, training=True)
            losses = []
            for head_index, head in enumerate(self.heads):
                labels = batch[f"labels_{head_index}"]
                weights = tf.cast(labels != UNKNOWN, tf.float32)
                weights *= 1.0 if head.is_per_token else _CLASS_WEIGHT
                for layer_index in range(layers):
                    # UNKNOWN is no valid class, so it becomes 0 here. Its weight of 0 cancels it.
                    cross_entropies = tf.nn.sparse_softmax_cross_entropy_with_logits(
                        tf.maximum(labels, 0), scores[f"head_{head_index}_{layer_index}"]
                    )
                    depth_weight = 1.0 if layer_index == layers - 1 else _LOWER_LAYER_WEIGHT
                    losses.append(depth_weight * tf.reduce_sum(weights * cross_entropies))
            return tf.add_n(losses), carried

        signature = {
            name: tf.TensorSpec(tensor.shape, tensor.dtype)
            for name, tensor in network.input.items()
        }
        for head_index in range(len(self.heads)):
            signature[f"labels_{head_index}"] = tf.TensorSpec([None], tf.int32)
        return Objective(signature, loss)

    @staticmethod
    def runtime(network: keras.Model) -> NetworkRuntime:
        return NetworkRuntime(network)
