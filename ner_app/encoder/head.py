"""The contract of a head, which turns the encoder's states into scores and probabilities.

A head has its Keras layers, its loss, its ONNX nodes and its probabilities side by side. Prediction
imports this module, so the Keras side imports TensorFlow inside its methods.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, PositiveFloat

from ner_app.encoder.encoder import Weights
from ner_app.encoder.onnx_encoder import OnnxStates
from ner_app.encoder.onnx_file import ModelGraph
from ner_app.scoring.probabilities import softmax

if TYPE_CHECKING:
    import keras
    import tensorflow as tf

    from ner_app.encoder.encoder import Encoder
    from ner_app.encoder.keras_encoder import KerasStates

# Probabilities are raised to this before their logarithm is taken, which avoids log(0).
_LEAST_PROBABILITY = 1e-12

Level = Literal["token", "span", "text"]


class Calibration(BaseModel):
    """The numbers, fitted on dev, that make a head's probabilities come true as often as they say.

    A span's score is σ(slope · logit(p) + shift), and classes' are softmax(logits / temperature).
    """

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    slope: float = 1.0
    shift: float = 0.0
    temperature: float = Field(default=1.0, gt=0)
    # These have a number for each class, where a classifier has several labels or class weights.
    class_weights: tuple[PositiveFloat, ...] = ()
    slopes: tuple[PositiveFloat, ...] = ()
    shifts: tuple[float, ...] = ()
    thresholds: tuple[PositiveFloat, ...] = ()


@dataclass(frozen=True, repr=False)
class Head(ABC):
    """The layers above the encoder, with their labels, weights and calibration."""

    #: What it gives a row of probabilities for: each token, or each text. A head that finds or
    #: classifies spans scores each token too, and a span's answer comes from its tokens' scores.
    level: ClassVar[Level]
    #: How the names of its weights begin. A model's other weights are the encoder's.
    weight_prefixes: ClassVar[tuple[str, ...]] = ("head/", "dense_")

    settings: Any  # of the task's own class
    labels: tuple[str, ...]
    weights: Weights
    calibration: Calibration

    @property
    def columns(self) -> int:
        """The number of probabilities in a row."""
        return len(self.labels)

    @abstractmethod
    def layers(self, encoder: Encoder, encoded: KerasStates) -> keras.KerasTensor:
        """Add the Keras layers, and return their scores. The last layer is named `head`."""

    @abstractmethod
    def loss(
        self, network: keras.Model, scores: tf.Tensor, batch: Mapping[str, tf.Tensor]
    ) -> tf.Tensor:
        """Return the loss, summed over the batch. Its `targets` have the shape of the scores."""

    @abstractmethod
    def onnx(self, graph: ModelGraph, encoded: OnnxStates) -> str:
        """Add the same layers as ONNX nodes, and return the name of the batch-first scores."""

    @abstractmethod
    def probabilities(self, scores: np.ndarray, lengths: np.ndarray) -> np.ndarray:
        """Turn the network's scores into probabilities.

        For a text's head, both are `[batch, columns]`. For any other they are
        `[batch, time, columns]`, and `lengths` says where each row's padding begins.
        """

    def entropy(self, probabilities: np.ndarray) -> np.ndarray:
        """Measure how unsure each row of probabilities is, in nats."""
        logs = np.log(np.clip(probabilities, _LEAST_PROBABILITY, 1))
        return np.abs((probabilities * logs).sum(axis=-1))

    def decoding_weights(self) -> Weights:
        """Work out from the trained weights whatever else prediction needs."""
        return {}

    def gradient_sharing(self) -> np.ndarray | None:
        """Say which of the last layer's columns learn from each other's gradients, if any do."""
        return None

    def check(self) -> None:
        """Raise a ValueError if a stored head's parts do not fit together."""
        if len(self.weights["head/bias"]) != self.columns:
            raise ValueError("the weights are for another number of labels")

    def hidden_layers(self, states: keras.KerasTensor, policy: str) -> keras.KerasTensor:
        """Add the setting `dense_layers` and the dropout, which come before the last layer."""
        import keras

        from ner_app.layers.dropout import Dropout

        for depth in range(self.settings.dense_layers):
            dense = keras.layers.Dense(
                self.settings.units, "relu", name=f"dense_{depth}", dtype=policy
            )
            states = dense(states)
        return Dropout(self.settings.dropout, name="output_dropout", dtype=states.dtype)(states)

    def onnx_dense_layers(self, graph: ModelGraph, states: str) -> str:
        """Add the ONNX form of `hidden_layers`, and then the last dense layer, named `head`."""
        for depth in range(self.settings.dense_layers):
            states = graph("Relu", graph.dense(states, f"dense_{depth}"))
        return graph.dense(states, "head")


class TokenHead(Head):
    """A softmax over the labels at each token.

    A subclass must also score each token from its own state alone, since training packs them.
    """

    level: ClassVar[Level] = "token"

    def layers(self, encoder: Encoder, encoded: KerasStates) -> keras.KerasTensor:
        import keras

        dense = keras.layers.Dense(self.columns, name="head", dtype="float32")
        return dense(self.hidden_layers(encoded.states, encoded.policy))

    def loss(
        self, network: keras.Model, scores: tf.Tensor, batch: Mapping[str, tf.Tensor]
    ) -> tf.Tensor:
        import tensorflow as tf

        losses = soft_cross_entropy(scores, batch["targets"])
        is_token = batch["tokens"] >= 0  # Padding is -1.
        return tf.reduce_sum(tf.where(is_token, losses, 0.0))

    def onnx(self, graph: ModelGraph, encoded: OnnxStates) -> str:
        time_first = self.onnx_dense_layers(graph, encoded.states)
        return graph("Transpose", time_first, perm=[1, 0, 2])

    def probabilities(self, scores: np.ndarray, lengths: np.ndarray) -> np.ndarray:
        return softmax(scores / self.calibration.temperature)


def soft_cross_entropy(scores: tf.Tensor, targets: tf.Tensor) -> tf.Tensor:
    """Return −Σ target × log softmax(score) over the last axis. Gold targets are one-hot."""
    import tensorflow as tf

    return -tf.reduce_sum(targets * tf.nn.log_softmax(scores), axis=-1)
