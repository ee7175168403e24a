"""The encoder in Keras's layers: word features, a projection, and the recurrent stack.

Its inputs describe each distinct word of a batch once, and `tokens` has each token's word index.
"""

from collections.abc import Sequence
from typing import NamedTuple, TypeVar

import keras

from ner_app.encoder.encoder import PAIR_PRIME, PAIR_ROWS, Encoder
from ner_app.layers import DeepBidirectional
from ner_app.layers.dropout import Dropout
from ner_app.layers.words import PairEmbedding, PlaceWords
from ner_app.settings import Settings

Stack = TypeVar("Stack", bound=DeepBidirectional)
Inputs = dict[str, keras.KerasTensor]


class KerasStates(NamedTuple):
    """What a head reads, and the inputs that it was computed from."""

    states: keras.KerasTensor  # [batch, time, width]
    mask: keras.KerasTensor  # [batch, time]
    inputs: Inputs
    policy: str  # Keras's name for the precision of the layers


def word_features(encoder: Encoder, policy: str) -> tuple[Inputs, keras.KerasTensor]:
    """Return the network's inputs, and each distinct word's joined features, `[words, width]`."""
    inputs = {"tokens": keras.Input((None,), dtype="int32", name="tokens")}
    for feature in encoder.features:
        inputs[feature.name] = keras.Input(feature.shape, dtype="int32", name=feature.name)
    vectors = [feature.layer(encoder, policy)(inputs[feature.name]) for feature in encoder.features]
    return inputs, keras.layers.Concatenate(name="features", dtype=policy)(vectors)


def encode_in_context(
    encoder: Encoder, inputs: Inputs, words: keras.KerasTensor, cells: Sequence[type], policy: str
) -> KerasStates:
    """Give each token its word's vector, and run the recurrent stack over the sentences."""
    placed = placed_words(encoder, inputs, words, policy)
    mask = keras.ops.greater_equal(inputs["tokens"], 0)
    stack = recurrent_stack(DeepBidirectional, "stack", encoder.settings, cells, policy)
    return KerasStates(stack(placed, mask=mask), mask, inputs, policy)


def placed_words(
    encoder: Encoder, inputs: Inputs, words: keras.KerasTensor, policy: str
) -> keras.KerasTensor:
    """Project the words' features, and return them by token, as `[batch, time, input_units]`.

    Pretraining adds the input `uses_pairs`, which is 0 for each sentence that gets no pair vectors.
    """
    settings = encoder.settings
    words = Dropout(settings.dropout / 2, name="feature_dropout", dtype=policy)(words)
    words = keras.layers.Dense(settings.input_units, name="projection", dtype=policy)(words)
    placed = PlaceWords(name="place_words", dtype=policy)(words, inputs["tokens"])
    if settings.pair_units:
        pairs = _pair_vectors(encoder, inputs, policy)
        if "uses_pairs" in inputs:
            pairs = keras.layers.Multiply(dtype=policy)([pairs, inputs["uses_pairs"]])
        placed = keras.layers.Add(name="with_pairs", dtype=policy)([placed, pairs])
    return placed


def recurrent_stack(
    stack_class: type[Stack], name: str, settings: Settings, cells: Sequence[type], policy: str
) -> Stack:
    """Make the recurrent layers that the settings describe. `cells` are a user's own classes."""
    cells_by_name = {cell.__name__: cell for cell in cells}
    return stack_class(
        cells_by_name.get(settings.cell, settings.cell),
        settings.units,
        settings.layers,
        settings.dropout,
        one_direction=settings.one_direction,
        residual=True,
        cell_options={"activation": settings.activation} if settings.cell == "rnn" else None,
        recurrent_dropout=settings.recurrent_dropout,
        name=name,
        dtype=policy,
    )


def _pair_vectors(encoder: Encoder, inputs: Inputs, policy: str) -> keras.KerasTensor:
    """Give each token the hashed bigrams on its two sides, as `[batch, time, input_units]`."""
    settings = encoder.settings
    embedding = PairEmbedding(
        PAIR_ROWS,
        settings.pair_units or 0,
        PAIR_PRIME,
        settings.pair_dropout,
        name="token_pairs",
        dtype=policy,
    )
    pairs = embedding(inputs[encoder.pair_key.name], inputs["tokens"])
    pairs = Dropout(settings.dropout, name="pair_dropout", dtype=policy)(pairs)
    return keras.layers.Dense(settings.input_units, name="pair_projection", dtype=policy)(pairs)
