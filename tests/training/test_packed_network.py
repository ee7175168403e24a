"""Training's short cuts give what the plain network gives."""

import numpy as np
import pytest
import tensorflow as tf
from support import random_model, slow

from ner_app.layers.words import CharacterEncoder
from ner_app.runtime.packed_network import PackedNetwork
from ner_app.runtime.predictor import runnable


@pytest.mark.parametrize(
    ("task", "settings"),
    [("ner", {"pair_units": 3}), slow("ner", {"has_subwords": True, "dense_layers": 1})],
)
def test_the_packed_network_has_the_scores_and_gradients_of_the_padded_one(task, settings):
    tagger = runnable(random_model(task, **settings))
    network = tagger.keras_model
    # With 33 tokens, the packing has a row of filler.
    texts = ["Teddy Roosevelt visited Oslo", "", "good", "the film of a " * 7]
    inputs = {name: tf.constant(array) for name, array in tagger.encode(texts).items()}
    is_token = inputs["tokens"] >= 0
    seeds = [variable for variable in network.variables if "seed_generator" in variable.name]
    first_seeds = [seed.numpy() for seed in seeds]

    def scores_and_gradients(forward):
        for seed, value in zip(seeds, first_seeds, strict=True):
            seed.assign(value)
        with tf.GradientTape() as tape:
            scores = forward(inputs, training=True)[is_token]
            loss = tf.reduce_sum(tf.sin(scores))
        weights = [weight.value for weight in network.trainable_weights]
        gradients = tape.gradient(loss, weights, unconnected_gradients="zero")
        return [scores, *map(tf.convert_to_tensor, gradients)]

    packed = scores_and_gradients(PackedNetwork(network, tagger.encoder))
    for actual, expected in zip(packed, scores_and_gradients(network), strict=True):
        np.testing.assert_allclose(actual, expected, atol=1e-4 * (1 + np.abs(expected).max()))


def test_reading_each_trigram_once_equals_a_convolution():
    layer = CharacterEncoder(characters=5, units=4, features=3)
    characters = np.random.default_rng(0).integers(5, size=(30, 6), dtype=np.int32)
    embedded = tf.gather(layer.embeddings, np.pad(characters, [(0, 0), (1, 1)]))
    responses = tf.nn.conv1d(embedded, tf.reshape(layer.kernel, [3, 3, 4]), 1, "VALID")
    np.testing.assert_allclose(layer(characters), np.max(responses, axis=1), atol=1e-5)
