"""Forward-backward and Viterbi: sums and maxima over all paths through a chain of tags.

`scores` is float64 `[batch, time, tags]`, padded on the right. `transitions` is `[from, to]`,
and its last row and column stand for the edges of the sequence. Inside the loops through time,
values are `[time, tags, batch]`.
"""

from typing import NamedTuple

import tensorflow as tf

from ner_app.layers.gradients import custom_gradient

_TIME_FIRST = (1, 2, 0)
_BATCH_FIRST = (2, 0, 1)
# A tag that more tags than this lead to belongs to the dense block of transitions.
_MOST_LINKS = 2
# With up to this many tags, one product with the whole matrix is quicker than several small ones.
_FEW_TAGS = 40


class Sweeps(NamedTuple):
    """The forward-backward algorithm's results, `[batch, time, tags]`, each up to a scale."""

    forward: tf.Tensor  # the weight of all paths from the start up to and including this tag
    backward: tf.Tensor  # the weight of all paths from this tag, included, to the end
    marginals: tf.Tensor  # each tag's probability; zero in the padding
    log_z: tf.Tensor  # [batch]


def forward_backward(scores: tf.Tensor, transitions: tf.Tensor, lengths: tf.Tensor) -> Sweeps:
    sums = _ForwardBackward(scores, transitions, lengths)
    return Sweeps(
        forward=tf.transpose(sums.forward, _BATCH_FIRST),
        backward=tf.transpose(sums.backward, _BATCH_FIRST),
        marginals=tf.transpose(sums.marginals, _BATCH_FIRST),
        log_z=sums.log_z,
    )


def log_partition(scores: tf.Tensor, transitions: tf.Tensor, lengths: tf.Tensor) -> tf.Tensor:
    """Return each row's log Z. Its gradient is the marginals, so no loop is differentiated."""

    @custom_gradient
    def log_z(scores: tf.Tensor, transitions: tf.Tensor) -> tuple[tf.Tensor, object]:
        sums = _ForwardBackward(scores, transitions, lengths)
        return sums.log_z, sums.gradients

    return log_z(scores, transitions)


def path_score(
    scores: tf.Tensor, transitions: tf.Tensor, tags: tf.Tensor, lengths: tf.Tensor
) -> tf.Tensor:
    """Return the score of one path in each row, which is given as `[batch, time]` tags."""
    mask = tf.sequence_mask(lengths, tf.shape(tags)[1])
    edge = tf.shape(transitions)[0] - 1
    zero = tf.zeros((), scores.dtype)
    tag_scores = tf.where(mask, tf.gather_nd(scores, tags[..., None], batch_dims=2), zero)

    # The edge stands before each path, after it, and in all of its padding.
    path = tf.pad(tf.where(mask, tags, edge), [[0, 0], [1, 1]], constant_values=edge)
    before, after = path[:, :-1], path[:, 1:]
    transition_scores = tf.gather_nd(transitions, tf.stack([before, after], axis=2))
    is_in_path = (before != edge) | (after != edge)
    transition_scores = tf.where(is_in_path, transition_scores, zero)
    return tf.reduce_sum(tag_scores, axis=1) + tf.reduce_sum(transition_scores, axis=1)


def best_path(scores: tf.Tensor, transitions: tf.Tensor, lengths: tf.Tensor) -> tf.Tensor:
    """Return the best `[batch, time]` tags by Viterbi's algorithm, with 0 in the padding."""
    between_tags = SparseTransitions(transitions[:-1, :-1])
    edge = tf.shape(transitions)[0] - 1
    scores_by_time = tf.transpose(scores, _TIME_FIRST)
    mask = tf.transpose(tf.sequence_mask(lengths, tf.shape(scores)[1]))
    start = tf.broadcast_to(transitions[-1, :-1, None], tf.shape(scores_by_time)[1:])

    def extend(previous: tuple[tf.Tensor, ...], step: tuple[tf.Tensor, ...]) -> tuple:
        arriving, _ = previous
        step_scores, step_mask = step
        best_here = arriving + step_scores
        arriving_next = tf.reshape(between_tags.best(best_here, step_mask), tf.shape(best_here))
        return arriving_next, tf.transpose(best_here)

    # best[t, row, tag] is the score of the best path that reaches that tag at step t.
    _, best = tf.scan(extend, (scores_by_time, mask), (start, tf.transpose(start)))
    transitions_into = tf.transpose(transitions[:-1])

    # No back-pointers are kept. Once the next tag is known, the best one before it is found again.
    def step_back(next_tags: tf.Tensor, step: tuple[tf.Tensor, tf.Tensor]) -> tf.Tensor:
        best_here, step_mask = step
        tags = tf.argmax(best_here + tf.gather(transitions_into, next_tags), 1, tf.int32)
        return tf.where(step_mask, tags, edge)

    path = tf.scan(step_back, (best, mask), tf.fill(tf.shape(lengths), edge), reverse=True)
    return tf.transpose(tf.where(mask, path, 0))


class _ForwardBackward:
    """The scaled forward-backward algorithm, whose results are `[time, tags, batch]`.

    It works on weights, the exponentials of scores, so that a step is one matrix product. Each
    step's weights are rescaled to sum to 1, which keeps them in range.
    """

    def __init__(self, scores: tf.Tensor, transitions: tf.Tensor, lengths: tf.Tensor) -> None:
        steps = tf.range(tf.shape(scores)[1])[:, None, None]
        zero = tf.zeros((), scores.dtype)
        self._mask = steps < lengths
        self._is_last = steps == lengths - 1

        # Taking off each step's highest score keeps the exponentials from overflowing.
        scores = tf.where(self._mask, tf.transpose(scores, _TIME_FIRST), zero)
        peaks = tf.reduce_max(scores, axis=1, keepdims=True)
        weights = tf.exp(scores - peaks)
        self._between_tags = SparseTransitions(transitions[:-1, :-1])
        start = tf.broadcast_to(tf.exp(transitions[-1, :-1])[:, None], tf.shape(scores)[1:])
        end = tf.broadcast_to(tf.exp(transitions[:-1, -1])[:, None], tf.shape(scores)[1:])

        def advance(previous: tuple[tf.Tensor, ...], weight: tf.Tensor) -> tuple[tf.Tensor, ...]:
            arriving, _, _ = previous
            forward, total = _normalised(arriving * weight)
            arriving_next = tf.reshape(self._between_tags.forward(forward), tf.shape(weight))
            return arriving_next, forward, total

        def retreat(following: tuple[tf.Tensor, ...], step: tuple[tf.Tensor, ...]) -> tuple:
            next_backward, _ = following
            weight, is_last = step
            leaving = tf.where(is_last, end, self._between_tags.backward(next_backward))
            backward, _ = _normalised(leaving * weight)
            return backward, leaving

        _, self.forward, totals = tf.scan(advance, weights, (start, start, start[:1]))
        # `leaving` is the weight of all paths from a tag, not included, to the end.
        self.backward, leaving = tf.scan(
            retreat, (weights, self._is_last), (end, end), reverse=True
        )
        self.marginals, self._marginal_totals = _normalised(self.forward * leaving, self._mask)

        # Z is the product of all that was divided out. At a row's last step, the transition to the
        # edge counts too.
        scales = tf.where(self._is_last, totals * self._marginal_totals, totals)
        log_scales = tf.math.log(scales) + peaks
        self.log_z = tf.reduce_sum(tf.where(self._mask, log_scales, zero), axis=[0, 1])

    def gradients(self, d_log_z: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Return how often each tag and each transition is expected to be used, times `d_log_z`."""
        d_scores = self.marginals * d_log_z

        has_next = tf.cast(self._mask & ~self._is_last, d_log_z.dtype)
        before = self.forward * tf.math.divide_no_nan(has_next * d_log_z, self._marginal_totals)
        d_between = self._between_tags.expected_counts(before[:-1], self.backward[1:])

        # A transition from or to the edge is used as often as its tag comes first or last.
        is_last = tf.transpose(tf.cast(self._is_last, d_log_z.dtype), (0, 2, 1))
        d_end = tf.reduce_sum(d_scores @ is_last, axis=0)
        d_start = tf.pad(tf.reduce_sum(d_scores[:1], axis=[0, 2]), [[0, 1]])
        d_from_tags = tf.concat([d_between, d_end], axis=1)
        d_transitions = tf.concat([d_from_tags, d_start[None]], axis=0)
        return tf.transpose(d_scores, _BATCH_FIRST), d_transitions


def _normalised(weights: tf.Tensor, mask: tf.Tensor | float = 1.0) -> tuple[tf.Tensor, tf.Tensor]:
    """Return weights that sum to 1 over the tags, or to 0 where masked, and their sum before."""
    total = tf.reduce_sum(weights, axis=-2, keepdims=True)
    return weights * tf.math.divide_no_nan(tf.cast(mask, total.dtype), total), total


class SparseTransitions:
    """Takes one step along a chain of tags, at a cost that follows the legal transitions.

    In BIOES only `B-x` and `I-x` lead to `I-x` or `E-x`. So the legal transitions are a dense
    block, from the tags that close an entity to those that open one, and a few single links beside
    it. That is a quarter of the whole matrix.

    Args:
        transitions: Scores, `[from, to]`. A transition is illegal if its exponential is 0.
    """

    def __init__(self, transitions: tf.Tensor) -> None:
        self._tag_count = transitions.shape[0]
        self._weights = tf.exp(transitions)
        is_legal = self._weights > 0

        # The block leads from its sources to its targets.
        is_target = tf.math.count_nonzero(is_legal, axis=0) > _MOST_LINKS
        is_source = tf.reduce_any(is_legal & is_target, axis=1)
        self._block_sources = tf.where(is_source)[:, 0]
        self._block_targets = tf.where(is_target)[:, 0]
        source_rows = tf.gather(transitions, self._block_sources)
        self._block_scores = tf.gather(source_rows, self._block_targets, axis=1)
        self._block_weights = tf.exp(self._block_scores)

        # Each other legal transition is a link.
        links = tf.where(is_legal & ~is_target)
        self._link_sources, self._link_targets = links[:, 0], links[:, 1]
        self._link_scores = tf.gather_nd(transitions, links)[:, None]
        self._link_weights = tf.exp(self._link_scores)

        # Results for the block are followed by those for the links, and these say where each goes.
        self._all_sources = tf.concat([self._block_sources, self._link_sources], axis=0)
        self._all_targets = tf.concat([self._block_targets, self._link_targets], axis=0)
        self._all_pairs = tf.concat([tf.where(is_source[:, None] & is_target), links], axis=0)

        # These bound how a source's transition to any target compares with the best one there.
        shortfalls = self._block_scores - tf.reduce_max(self._block_scores, axis=0)
        self._upper_bounds = tf.reduce_max(shortfalls, axis=1)
        self._lower_bounds = tf.reduce_min(shortfalls, axis=1)

    def forward(self, weights: tf.Tensor) -> tf.Tensor:
        """Return Σ over i of weights[i] × exp(transitions[i, j]). Both are `[tags, batch]`."""
        if self._tag_count <= _FEW_TAGS:
            return tf.matmul(self._weights, weights, transpose_a=True)
        sources = tf.gather(weights, self._block_sources)
        block = tf.matmul(self._block_weights, sources, transpose_a=True)
        links = self._link_weights * tf.gather(weights, self._link_sources)
        terms = tf.concat([block, links], axis=0)
        return tf.math.unsorted_segment_sum(terms, self._all_targets, self._tag_count)

    def backward(self, weights: tf.Tensor) -> tf.Tensor:
        """Return Σ over j of exp(transitions[i, j]) × weights[j]. Both are `[tags, batch]`."""
        if self._tag_count <= _FEW_TAGS:
            return self._weights @ weights
        block = self._block_weights @ tf.gather(weights, self._block_targets)
        links = self._link_weights * tf.gather(weights, self._link_targets)
        terms = tf.concat([block, links], axis=0)
        return tf.math.unsorted_segment_sum(terms, self._all_sources, self._tag_count)

    def expected_counts(self, before: tf.Tensor, after: tf.Tensor) -> tf.Tensor:
        """Return Σ over time and batch of before[i] × exp(transitions[i, j]) × after[j].

        The arguments are `[time, tags, batch]`, and the result is `[from, to]`.
        """
        if self._tag_count <= _FEW_TAGS:
            return tf.einsum("tib,tjb->ij", before, after) * self._weights

        def summed(equation: str, sources: tf.Tensor, targets: tf.Tensor) -> tf.Tensor:
            at_sources = tf.gather(before, sources, axis=1)
            at_targets = tf.gather(after, targets, axis=1)
            return tf.einsum(equation, at_sources, at_targets)

        block = summed("tib,tjb->ij", self._block_sources, self._block_targets)
        links = summed("tkb,tkb->k", self._link_sources, self._link_targets)
        block_counts = tf.reshape(block * self._block_weights, [-1])
        link_counts = links * self._link_weights[:, 0]
        counts = tf.concat([block_counts, link_counts], axis=0)
        return tf.scatter_nd(self._all_pairs, counts, [self._tag_count, self._tag_count])

    def best(self, scores: tf.Tensor, mask: tf.Tensor) -> tf.Tensor:
        """Return the maximum over i of scores[i] + transitions[i, j], as `[tags, batch]`.

        Only the rows of the `[batch]` mask count. The block is pruned, and the pruning is exact: a
        source is left out only if another beats it whatever tag comes next.
        """
        sources = tf.transpose(tf.gather(scores, self._block_sources))  # [batch, sources]
        guaranteed = tf.reduce_max(sources + self._lower_bounds, axis=1, keepdims=True)
        contenders = tf.where((sources + self._upper_bounds >= guaranteed) & mask[:, None])
        rows, source_numbers = contenders[:, 0], contenders[:, 1]

        onward = tf.gather(self._block_scores, source_numbers)  # [contenders, targets]
        paths = onward + tf.gather_nd(sources, contenders)[:, None]
        block = tf.transpose(tf.math.unsorted_segment_max(paths, rows, tf.size(mask)))
        links = self._link_scores + tf.gather(scores, self._link_sources)
        terms = tf.concat([block, links], axis=0)
        return tf.math.unsorted_segment_max(terms, self._all_targets, self._tag_count)
