"""The span classifier's head: a token tagger's layers, with a loss on each span's mean scores."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

from ner_app.encoder.head import TokenHead, soft_cross_entropy

if TYPE_CHECKING:
    import keras
    import tensorflow as tf


class SpanHead(TokenHead):
    """A softmax over the mean of a span's tokens' scores.

    The network itself ends at the tokens' scores, so it needs no input that says where spans are.
    """

    level = "span"

    def loss(
        self, network: keras.Model, scores: tf.Tensor, batch: Mapping[str, tf.Tensor]
    ) -> tf.Tensor:
        """Return the cross-entropy, summed over the spans.

        A token outside every span has targets of zero, so each run of other tokens is one span.
        """
        import tensorflow as tf

        targets = batch["targets"]  # [batch, time, labels]
        is_token = batch["tokens"] >= 0  # Padding is -1.
        is_in_span = is_token & (tf.reduce_sum(targets, axis=-1) > 0)
        follows_span = tf.pad(is_in_span[:, :-1], [[0, 0], [1, 0]])
        opens_span = tf.cast(is_in_span & ~follows_span, tf.int32)

        # Counting the openings numbers the batch's spans from 0. The means ignore the number -1.
        openings_so_far = tf.cumsum(tf.reshape(opens_span, [-1]))
        span_ids = tf.where(tf.reshape(is_in_span, [-1]), openings_so_far - 1, -1)
        span_count = tf.reduce_sum(opens_span)

        def span_means(by_token: tf.Tensor) -> tf.Tensor:
            rows = tf.reshape(by_token, [-1, self.columns])
            return tf.math.unsorted_segment_mean(rows, span_ids, span_count)

        return tf.reduce_sum(soft_cross_entropy(span_means(scores), span_means(targets)))
