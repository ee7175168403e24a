"""Losses as sums. Targets are probabilities, of which gold labels are the one-hot case."""

import keras
import tensorflow as tf

from ner_app.layers import CRF


def summed_loss(network: keras.Model, scores: tf.Tensor, batch: dict[str, tf.Tensor]) -> tf.Tensor:
    head, targets, real = network.get_layer("head"), batch["targets"], batch["tokens"] >= 0
    if isinstance(head, CRF):
        return -tf.reduce_sum(head.log_likelihood(scores, targets, real))
    losses = -tf.reduce_sum(targets * tf.nn.log_softmax(scores), axis=-1)
    if losses.shape.rank == 1:
        return tf.reduce_sum(losses)
    # A token that allows every tag says nothing.
    known = real & (tf.reduce_sum(targets, axis=-1) < 1.5)
    return tf.reduce_sum(tf.where(known, losses, 0.0))
