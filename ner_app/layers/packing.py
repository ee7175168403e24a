"""A padded batch without its padding, as in PyTorch's `PackedSequence`.

Rows are sorted, longest first, and their unmasked steps laid end to end in order of time:

    a1 a2 a3
    b1 .  .      ->   a1 c1 b1 | a2 c2 | a3        sizes = [3, 2, 1]
    c1 c2 .

So the rows still running at any step are the first rows of the step before.

A few rows of zeros follow the last step and round the total up. TensorFlow compiles a
multiplication anew for each shape that it meets, which can take longer than running it.
"""

import tensorflow as tf

from ner_app.layers.gradients import custom_gradient

_TOTALS_A_DOUBLING = 16


class Packing:
    """Where each unmasked step of a `[batch, time, width]` tensor lies in its packed form."""

    def __init__(self, padded: tf.Tensor, mask: tf.Tensor | None) -> None:
        mask = tf.ones(tf.shape(padded)[:2], tf.bool) if mask is None else tf.cast(mask, tf.bool)
        self._shape = tf.shape(mask)
        lengths = tf.reduce_sum(tf.cast(mask, tf.int32), axis=1)
        order = tf.argsort(lengths, direction="DESCENDING", stable=True)
        self._order = order
        sorted_lengths = tf.gather(lengths, order)
        # One step even of an empty batch, so that the loop's results have a shape.
        steps = tf.range(tf.maximum(tf.reduce_max(lengths), 1))
        running = steps[:, None] < sorted_lengths
        #: How many rows each step has.
        self.sizes = tf.reduce_sum(tf.cast(running, tf.int32), axis=1)
        offsets = tf.cumsum(self.sizes, exclusive=True)
        total = tf.reduce_sum(lengths)
        # The total is rounded up to a multiple of the grain, a power of two that grows with it.
        powers = tf.constant([2**n for n in range(27)])
        grain = tf.reduce_max(tf.where(powers * _TOTALS_A_DOUBLING <= total, powers, 1))
        #: How many rows of zeros follow the last step.
        self.filler = -total % grain

        step, rank = tf.unstack(tf.cast(tf.where(running), tf.int32), 2, axis=1)
        # Counting unmasked steps, not columns, closes up left padding and holes.
        unmasked = tf.cast(tf.where(tf.reshape(mask, [-1]))[:, 0], tf.int32)
        row_starts = tf.gather(tf.cumsum(lengths, exclusive=True), order)
        self._sources = tf.gather(unmasked, tf.gather(row_starts, rank) + step)
        # A step's mirror is the step that lies as far from its row's other end.
        mirror = tf.gather(offsets, tf.gather(sorted_lengths, rank) - 1 - step) + rank
        self._mirror = tf.concat([mirror, total + tf.range(self.filler)], axis=0)

    def pack(self, padded: tf.Tensor) -> tf.Tensor:
        """[batch, time, width] -> [unmasked steps + filler, width]"""
        steps = tf.gather_nd(tf.reshape(padded, [-1, padded.shape[-1]]), self._sources[:, None])
        return tf.pad(steps, [[0, self.filler], [0, 0]])

    def unpack(self, packed: tf.Tensor) -> tf.Tensor:
        """[unmasked steps + filler, width] -> [batch, time, width], with zeros in the padding."""
        batch, time = self._shape[0], self._shape[1]
        width = packed.shape[-1]
        steps = tf.slice(packed, [0, 0], [tf.size(self._sources), width])
        flat = tf.scatter_nd(self._sources[:, None], steps, [batch * time, width])
        return tf.reshape(flat, [batch, time, width])

    def sort_rows(self, rows: tf.Tensor) -> tf.Tensor:
        """[batch, width] -> the same, longest first"""
        return tf.gather_nd(rows, self._order[:, None])

    def restore_rows(self, rows: tf.Tensor) -> tf.Tensor:
        """The first of the sorted rows -> [batch, width], with zeros for the others."""
        places = self._order[: tf.shape(rows)[0], None]
        return tf.scatter_nd(places, rows, [self._shape[0], rows.shape[1]])

    def reverse(self, packed: tf.Tensor) -> tf.Tensor:
        """Turn each row back to front."""

        @custom_gradient
        def mirrored(values: tf.Tensor) -> tuple[tf.Tensor, object]:
            # Reversing undoes itself, so its gradient is a reversal too, and needs no sums.
            return tf.gather(values, self._mirror), lambda d: tf.gather(d, self._mirror)

        return mirrored(packed)
