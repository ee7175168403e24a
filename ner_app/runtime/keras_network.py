"""Builds a task's network and loss in Keras, runs it, and gets and sets its weights by name."""

import random
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import NamedTuple

import keras
import numpy as np
import tensorflow as tf

from ner_app.encoder.encoder import Weights
from ner_app.encoder.head import TokenHead
from ner_app.encoder.keras_encoder import (
    Inputs,
    Stack,
    encode_in_context,
    recurrent_stack,
    word_features,
)
from ner_app.encoder.lexicon import WordArrays, select_words
from ner_app.errors import ModelError
from ner_app.layers import Cell, DeepBidirectional
from ner_app.layers.bidirectional import StatefulStack
from ner_app.layers.words import QuantizedEmbedding
from ner_app.runtime.packed_network import PackedNetwork
from ner_app.runtime.sessions import Scorer
from ner_app.store.model import Model

Tensors = dict[str, tf.Tensor]


class Objective(NamedTuple):
    """What training minimises, and the batches that it takes."""

    signature: dict[str, tf.TensorSpec]  # of a batch
    #: Takes a batch and the state carried to it. Gives the loss, as a sum so that workers' shares
    #: add up, and the state to carry on.
    loss: Callable[[Tensors, tf.Tensor], tuple[tf.Tensor, tf.Tensor]]
    #: The width of the recurrent state that is carried between batches, or 0 if there is none.
    carried_width: int = 0
    #: The weights of the layer named `head` learn at this many times the learning rate.
    head_rate_factor: float = 1.0
    #: If it is given, the gradient of the head's kernel is multiplied by this `[columns, columns]`.
    gradient_sharing: np.ndarray | None = None


class Network(ABC):
    """Builds a model's layers and its loss.

    Args:
        cells: The classes of a user's own cells.
        policy: Keras's name for the precision of the layers.
    """

    def __init__(self, model: Model, cells: Sequence[type] = (), policy: str = "float32") -> None:
        self.model = model
        self.settings = model.settings
        self.cells = cells
        self.policy = policy

    @abstractmethod
    def functional(self) -> keras.Model:
        """Return the layers as a Functional model, with new weights."""

    @abstractmethod
    def objective(self, network: keras.Model) -> Objective:
        """Return the loss that training minimises."""

    @staticmethod
    @abstractmethod
    def runtime(network: keras.Model) -> "NetworkRuntime":
        """Return what the task's predictor runs the network with."""

    def decoding_weights(self, weights: Weights) -> Weights:
        """Work out whatever prediction needs besides these trained weights."""
        return {}

    def build(self) -> keras.Model:
        """Return the network with the model's weights, if it has any yet."""
        with _seeded(self.settings.seed):
            network = self.functional()
        # Only a model that has yet to be trained may leave weights as they start.
        if self.model.history and named_weights(network).keys() - self.model.weights.keys():
            raise ModelError(
                "The model lacks weights that its cell needs: give the cell it was made with."
            )
        assign(network, self.model.weights)
        return network

    def stack(self, stack_class: type[Stack], name: str) -> Stack:
        """Make recurrent layers as the model's settings describe them."""
        return recurrent_stack(stack_class, name, self.settings, self.cells, self.policy)


class LabellingNetwork(Network):
    """The model's encoder with its head on top."""

    def functional(self) -> keras.Model:
        inputs, words = word_features(self.model.encoder, self.policy)
        return self.over_words(inputs, words)

    def over_words(self, inputs: Inputs, words: keras.KerasTensor) -> keras.Model:
        """Build the rest of the network on each word's features, which come from `inputs`."""
        model = self.model
        encoded = encode_in_context(model.encoder, inputs, words, self.cells, self.policy)
        return keras.Model(inputs, model.head.layers(model.encoder, encoded), name=model.task.name)

    def objective(self, network: keras.Model) -> Objective:
        if isinstance(self.model.head, TokenHead):
            return self.objective_through(PackedNetwork(network, self.model.encoder), network)
        return self.objective_through(network, network)

    def objective_through(
        self, forward: Callable[..., tf.Tensor], network: keras.Model
    ) -> Objective:
        """Return the head's loss on the scores that `forward` gets from the network's layers."""
        head = self.model.head

        def loss(batch: Tensors, carried: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            scores = forward({name: batch[name] for name in network.input}, training=True)
            return head.loss(network, scores, batch), carried

        targets = tf.TensorSpec(network.output_shape)
        return Objective(
            {**_input_signature(network), "targets": targets},
            loss,
            head_rate_factor=self.model.settings.head_rate_factor,
            gradient_sharing=head.gradient_sharing(),
        )

    def decoding_weights(self, weights: Weights) -> Weights:
        return replace(self.model, weights=weights).head.decoding_weights()

    @staticmethod
    def runtime(network: keras.Model) -> "KerasRuntime":
        return KerasRuntime(network)


class NetworkRuntime:
    """The base of what runs a network on Keras."""

    name = "keras"
    threads = 1  # TensorFlow has threads of its own

    def __init__(self, network: keras.Model) -> None:
        self.network = network


class KerasRuntime(NetworkRuntime):
    """Runs a labelling network for a user's own cell, and as the reference for every export."""

    def __init__(self, network: keras.Model) -> None:
        super().__init__(network)
        signature = [_input_signature(network)]
        self._scores = tf.function(network, input_signature=signature, autograph=False)

    def word_values(self, ids: WordArrays) -> WordArrays:
        return ids

    def scorer(self, words: WordArrays) -> Scorer:
        return lambda tokens: self._scores(select_words(words, tokens)).numpy()


def _input_signature(network: keras.Model) -> dict[str, tf.TensorSpec]:
    return {
        name: tf.TensorSpec(tensor.shape, tensor.dtype, name)
        for name, tensor in network.input.items()
    }


def assign(network: keras.Model, weights: Mapping[str, np.ndarray]) -> None:
    """Set those of the network's weights that `weights` names."""
    for name, variable in named_weights(network).items():
        if name in weights:
            variable.assign(weights[name])


def named_weights(network: keras.Model) -> dict[str, keras.Variable]:
    """Return the weights that training changes, under names that do not depend on the process."""
    named = {}
    for layer in network.layers:
        if isinstance(layer, QuantizedEmbedding):
            continue  # a frozen table is stored with the lexicon
        owners = [layer]
        if isinstance(layer, DeepBidirectional):
            owners = [cell for layer_cells in layer.cells for cell in layer_cells]
        prefix = "decoder_" if isinstance(layer, StatefulStack) else ""
        for owner in owners:
            for weight in owner.weights:
                # Keras numbers the unnamed weights of a user's cell across the whole process. Here
                # "variable_12" becomes "variable", and repeats become "variable'", "variable''".
                name = re.sub(r"^variable_\d+$", "variable", weight.name)
                name = f"{prefix}{owner.name}/{name}"
                while name in named:
                    name += "'"
                named[name] = weight
    return named


def check_cells(cells: Sequence[object]) -> None:
    for cell in cells:
        if not (isinstance(cell, type) and issubclass(cell, Cell)):
            raise ModelError(f"{cell!r} is no cell: give a subclass of ner_app.layers.Cell.")


@contextmanager
def _seeded(seed: int) -> Iterator[None]:
    """Seed Python's `random` for the block, and restore its state afterwards.

    Keras draws the seeds of its initialisers and of dropout from that generator.
    """
    saved_state = random.getstate()
    random.seed(seed)
    try:
        yield
    finally:
        random.setstate(saved_state)
