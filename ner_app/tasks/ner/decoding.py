"""Decodes a linear-chain CRF: entities by Viterbi, and their probabilities by forward-backward.

`ner_app.tasks.ner.export` and `ner_app.layers.chain` do the same in TensorFlow operations.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ner_app.runtime.sessions import Product
from ner_app.tasks.ner.tags import OUTSIDE, closes_entity, label_of, opens_entity

# The forward algorithm rescales its weights once in this many steps. A float64 holds the product of
# that many steps' weights without overflow or underflow.
_RESCALE_STEPS = 4
# A batch has at most this many tokens, and at most this many scores (tokens × tags). With few tags
# the overhead of calling NumPy dominates each step, so a large batch is quicker.
_BATCH_TOKENS = 4096
_BATCH_SCORES = 1 << 21
# This is added to a divisor that may be 0.
_EPSILON = 1e-300

# A tag with more legal predecessors than this belongs to the dense block of `SparseTransitions`.
_MAX_LINKS = 2
# Up to these sizes, `sum` and `max` use the whole matrix of transitions. That is quicker, as it
# takes fewer calls to NumPy. The first counts tags, and the second rows × tags × tags.
_DENSE_SUM_TAGS = 128
_DENSE_MAX_MOVES = 50_000
# This bounds the memory of a step of Viterbi in which many tags tie.
_PATHS_AT_ONCE = 1 << 21


class FoundEntities(NamedTuple):
    """A batch's entities, in order of row and then of position. Each field is `[entities]`."""

    row: np.ndarray
    first: np.ndarray  # the entity's first token
    last: np.ndarray  # its last token, which belongs to it
    label: np.ndarray
    probability: np.ndarray

    @staticmethod
    def joined(parts: Sequence["FoundEntities"]) -> "FoundEntities":
        columns = zip(*parts, strict=True)
        return FoundEntities(*map(np.concatenate, columns))

    def select(self, chosen: np.ndarray) -> "FoundEntities":
        """Return the entities that a mask or an array of indices picks."""
        return FoundEntities(*[column[chosen] for column in self])

    def moved(self, row: np.ndarray, shift: np.ndarray) -> "FoundEntities":
        """Put each entity in another row, and add `shift` to its tokens. Tensors work too."""
        first = self.first + shift
        last = self.last + shift
        return FoundEntities(row, first, last, self.label, self.probability)


class Decoder:
    """Finds the entities in a batch of tags' scores.

    `transitions` is `[from, to]`, with minus infinity for an illegal move. Its last row and column
    stand for the edges of the sentence.
    """

    def __init__(self, transitions: np.ndarray) -> None:
        transitions = transitions.astype(np.float64)
        self._edge = len(transitions) - 1  # the index that stands for the sentence's start or end
        self._start_scores = transitions[-1, :-1]
        self._scores_into = np.ascontiguousarray(transitions[:-1].T)  # `[to, from]`
        # A weight is the exponential of a score. Scores add up along a path, and weights multiply.
        self._transition_weights = np.exp(transitions)
        self._forward = SparseTransitions(transitions[:-1, :-1])
        self._backward = SparseTransitions(transitions[:-1, :-1].T)
        all_tags = np.arange(self._edge)
        self._opens = opens_entity(all_tags)
        self._closes = closes_entity(all_tags)
        #: The number of tokens to decode at once.
        self.batch_tokens = min(_BATCH_TOKENS, _BATCH_SCORES // len(transitions))

    def __call__(self, scores: np.ndarray, lengths: np.ndarray) -> FoundEntities:
        """Return the entities on each row's best path. `scores` is `[batch, time, tags]`."""
        path = self._viterbi(scores, lengths)
        row, step = (path != OUTSIDE).nonzero()
        tags = path[row, step]
        opens = self._opens[tags]
        closes = self._closes[tags]

        # P(entity) = P(its first tag) × P(each later tag | the tag before it). So any path may
        # lead to a first token, and only the best path's own tag may lead to a later one.
        arriving, onward = self._forward_backward(scores, lengths, row, step)
        previous_tags = path[row, step - 1]
        arriving[~opens] = self._transition_weights[previous_tags[~opens], :-1]
        through = arriving * onward
        conditionals = through[np.arange(len(tags)), tags] / (through.sum(axis=1) + _EPSILON)
        # `reduceat` multiplies the conditionals from each entity's first token up to the next's.
        probability = np.multiply.reduceat(conditionals, opens.nonzero()[0])

        labels = label_of(tags[opens])
        return FoundEntities(row[opens], step[opens], step[closes], labels, probability)

    def tag_probabilities(self, scores: np.ndarray, lengths: np.ndarray) -> np.ndarray:
        """Return the marginals, `[batch, time, tags]`: the share of all paths through each tag."""
        row, step = (np.arange(scores.shape[1]) < lengths[:, None]).nonzero()
        arriving, onward = self._forward_backward(scores, lengths, row, step)
        through = arriving * onward
        marginals = np.zeros(scores.shape)
        marginals[row, step] = through / (through.sum(axis=1, keepdims=True) + _EPSILON)
        return marginals

    def _viterbi(self, scores: np.ndarray, lengths: np.ndarray) -> np.ndarray:
        """Return each row's best path, `[batch, time]`, with `OUTSIDE` in the padding."""
        if self._is_lone_row(scores, lengths):
            return self._viterbi_of_row(scores[0])[None]
        packing = _Packing(lengths)

        # Going forward, find the score of the best path to each tag of each token.
        best = scores[packing.row, packing.step].astype(np.float64)
        best[packing.step == 0] += self._start_scores
        for (previous_start, _), (start, end) in pairwise(packing.step_ranges):
            # The rows that are still running are the first ones of the step before.
            row_count = end - start
            best[start:end] += self._forward.max(best[previous_start : previous_start + row_count])

        # Going back, choose the tag that leads best to the tag that was chosen after it.
        tags = np.empty(len(best), np.intp)
        next_tags = np.full(len(lengths), self._edge)
        for start, end in reversed(packing.step_ranges):
            row_count = end - start
            totals = self._scores_into.take(next_tags[:row_count], axis=0)
            totals += best[start:end]
            next_tags[:row_count] = totals.argmax(axis=1, out=tags[start:end])

        path = np.full(scores.shape[:2], OUTSIDE)
        path[packing.row, packing.step] = tags
        return path

    def _forward_backward(
        self, scores: np.ndarray, lengths: np.ndarray, row: np.ndarray, step: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Weigh the paths that pass the tokens at `row` and `step`.

        Each sweep stops at the furthest token that is asked for, so a row with none costs nothing.

        Returns:
            The weight of all paths that arrive at each tag, and that of all paths onward from it,
            which includes the tag's own. Both are `[tokens, tags]`, up to a scale for each token.
        """
        if self._is_lone_row(scores, lengths):
            return self._forward_backward_of_row(scores[0], step)
        forward = _Packing(_steps_needed(len(lengths), row, step))
        tag_weights = _scaled_exponentials(scores[forward.row, forward.step])
        arriving = _sweep(self._forward, self._transition_weights[-1, :-1], tag_weights, forward)

        # The backward sweep is the same, with its steps counted from each row's end.
        step_from_end = lengths[row] - 1 - step
        backward = _Packing(_steps_needed(len(lengths), row, step_from_end))
        backward_steps = lengths[backward.row] - 1 - backward.step
        tag_weights = _scaled_exponentials(scores[backward.row, backward_steps])
        leaving = _sweep(self._backward, self._transition_weights[:-1, -1], tag_weights, backward)

        packed_indices = backward.index(row, step_from_end)
        onward = tag_weights[packed_indices] * leaving[packed_indices]
        return arriving[forward.index(row, step)], onward

    # A lone sentence needs no packing, whose calls to NumPy would cost more than its arithmetic.
    # These are the same algorithms in their textbook form, for scores of `[time, tags]`.

    def _is_lone_row(self, scores: np.ndarray, lengths: np.ndarray) -> bool:
        rows, steps, tags = scores.shape
        return rows == 1 and lengths[0] == steps > 0 and tags <= _DENSE_SUM_TAGS

    def _viterbi_of_row(self, scores: np.ndarray) -> np.ndarray:
        best = scores.astype(np.float64)
        best[0] += self._start_scores
        scores_into_tags = self._scores_into[:-1]
        for previous, here in pairwise(best):
            here += np.maximum.reduce(previous + scores_into_tags, axis=1)

        path = []
        tag = self._edge
        for here in best[::-1]:
            tag = (here + self._scores_into[tag]).argmax()
            path.append(tag)
        return np.array(path[::-1])

    def _forward_backward_of_row(
        self, scores: np.ndarray, step: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        tag_weights = _scaled_exponentials(scores)
        weights = self._transition_weights
        arriving = _sweep_of_row(weights, tag_weights[: step.max(initial=0)])
        step_from_end = len(scores) - 1 - step
        leaving = _sweep_of_row(weights.T, tag_weights[::-1][: step_from_end.max(initial=0)])
        return arriving[step], tag_weights[step] * leaving[step_from_end]


def _sweep_of_row(transition_weights: np.ndarray, tag_weights: np.ndarray) -> np.ndarray:
    """Return the weight that arrives at each tag of these tokens, and of the token after them."""
    between_tags = np.ascontiguousarray(transition_weights[:-1, :-1])
    arriving = [transition_weights[-1, :-1]]
    for step, weights_here in enumerate(tag_weights):
        weights = (arriving[-1] * weights_here).dot(between_tags)
        if step % _RESCALE_STEPS == 0:
            weights /= np.add.reduce(weights) + _EPSILON
        arriving.append(weights)
    return np.array(arriving)


class _Packing:
    """Lays out a batch's tokens step by step with no padding, as a packed sequence.

    Within a step the longest rows come first. So the rows that take a step are the first rows of
    the step before, and a slice reaches them.
    """

    def __init__(self, lengths: np.ndarray) -> None:
        longest_first = np.argsort(-lengths, kind="stable")
        # This is `[time, batch]`, and says whether a row has a token at a step. A row's rank is its
        # position in `longest_first`.
        is_running = np.arange(lengths.max(initial=0))[:, None] < lengths[longest_first]
        step, rank = is_running.nonzero()
        #: The step and the row of each packed token.
        self.step = step
        self.row = longest_first[rank]
        self._rank_of_row = longest_first.argsort()
        self._step_starts = np.concatenate([[0], is_running.sum(axis=1).cumsum()])
        #: The start and the end of each step's tokens.
        self.step_ranges = list(pairwise(self._step_starts.tolist()))

    def index(self, row: np.ndarray, step: np.ndarray) -> np.ndarray:
        """Return where these tokens lie among the packed ones."""
        return self._step_starts[step] + self._rank_of_row[row]


def _steps_needed(row_count: int, row: np.ndarray, step: np.ndarray) -> np.ndarray:
    """Count the steps that each row must take to pass all these tokens."""
    counts = np.zeros(row_count, np.intp)
    # `maximum.at` keeps the largest value for each row, even if a row occurs several times.
    np.maximum.at(counts, row, step + 1)
    return counts


def _scaled_exponentials(scores: np.ndarray) -> np.ndarray:
    """Return exp of `[tokens, tags]` scores, scaled so that each token's greatest is 1."""
    # On such short rows, `argmax` is quicker than `max`.
    peaks = scores[np.arange(len(scores)), scores.argmax(axis=1), None]
    weights = scores.astype(np.float64)
    weights -= peaks
    return np.exp(weights, out=weights)


def _sweep(
    transitions: "SparseTransitions",
    entry_weights: np.ndarray,
    tag_weights: np.ndarray,
    packing: _Packing,
) -> np.ndarray:
    """Run the forward algorithm over packed tokens, whose `tag_weights` are `[tokens, tags]`.

    The result is the weight that arrives at each tag from the steps before, up to a scale.
    """
    arriving = np.empty_like(tag_weights)
    arriving[packing.step == 0] = entry_weights
    for step, ((previous_start, _), (start, end)) in enumerate(pairwise(packing.step_ranges)):
        previous = slice(previous_start, previous_start + end - start)
        weights = transitions.sum(arriving[previous] * tag_weights[previous])
        if step % _RESCALE_STEPS == 0:
            weights *= 1 / (np.add.reduce(weights, axis=1, keepdims=True) + _EPSILON)
        arriving[start:end] = weights
    return arriving


class SparseTransitions:
    """Takes one step of Viterbi or of the forward algorithm, at the cost of the legal moves alone.

    In BIOES, `O` and the tags that open an entity can follow many tags, and those moves make a
    dense *block*. Every other tag can follow just two, which are its *links*.

    `transitions` is `[from, to]`, with minus infinity for an illegal move.
    """

    def __init__(self, transitions: np.ndarray) -> None:
        self._transitions = np.ascontiguousarray(transitions, np.float64)
        self._times_all_weights = Product(np.exp(self._transitions))
        is_legal = np.isfinite(transitions)
        is_in_block = is_legal.sum(axis=0) > _MAX_LINKS

        block_targets = is_in_block.nonzero()[0]
        self._block_sources = is_legal[:, block_targets].any(axis=1).nonzero()[0]
        self._block = self._transitions[np.ix_(self._block_sources, block_targets)]
        self._times_block_weights = Product(np.exp(self._block))

        link_targets = (~is_in_block).nonzero()[0]
        # False sorts first, so this lists each target's legal sources. It is `[2, linked tags]`.
        self._link_sources = np.argsort(~is_legal[:, link_targets], axis=0)[:_MAX_LINKS]
        self._link_scores = self._transitions[self._link_sources, link_targets]
        self._link_weights = np.exp(self._link_scores)

        # This puts the block's targets, followed by the links', back in the order of the tags.
        self._tag_order = np.concatenate([block_targets, link_targets]).argsort()

        # These bound how each source's moves compare with the best move to the same target.
        gaps = self._block - self._block.max(axis=0, initial=-np.inf)
        self._upper_bounds = gaps.max(axis=1, initial=-np.inf)
        self._lower_bounds = gaps.min(axis=1, initial=0)

    def sum(self, weights: np.ndarray) -> np.ndarray:
        """Return Σ over i of weights[i] × exp(transitions[i, j]). Both are `[rows, tags]`."""
        if weights.shape[1] <= _DENSE_SUM_TAGS:
            return self._times_all_weights(weights)
        through_block = self._times_block_weights(weights.take(self._block_sources, axis=1))
        links = weights.take(self._link_sources, axis=1)  # `[rows, 2, linked tags]`
        links *= self._link_weights
        through_links = links[:, 0] + links[:, 1]
        return np.concatenate([through_block, through_links], axis=1).take(self._tag_order, axis=1)

    def max(self, scores: np.ndarray) -> np.ndarray:
        """Return the maximum over i of scores[i] + transitions[i, j]. Both are `[rows, tags]`."""
        if scores.size * scores.shape[1] <= _DENSE_MAX_MOVES or not self._block.size:
            # NumPy is quickest with the rows as the last axis, so this is `[from, to, rows]`.
            paths = scores.T.copy()[:, None] + self._transitions[:, :, None]
            return np.maximum.reduce(paths).T
        through_block = self._block_max(scores.take(self._block_sources, axis=1))
        links = scores.take(self._link_sources, axis=1)
        links += self._link_scores
        through_links = np.maximum(links[:, 0], links[:, 1])
        return np.concatenate([through_block, through_links], axis=1).take(self._tag_order, axis=1)

    def _block_max(self, scores: np.ndarray) -> np.ndarray:
        """Take `[rows, sources]` to `[rows, targets]` by branch and bound, which is exact.

        A row's leader is the source with the best lower bound. Another source is tried only if its
        upper bound passes that, since otherwise the leader beats it whatever tag follows.
        """
        source_count = scores.shape[1]
        lower_bounds = scores + self._lower_bounds
        leaders = lower_bounds.argmax(axis=1)
        # `take` without an axis reads the flattened array, which is quicker than two indices.
        flat_leaders = leaders + np.arange(0, scores.size, source_count)
        best = self._block.take(leaders, axis=0)
        best += scores.take(flat_leaders)[:, None]

        upper_bounds = scores + self._upper_bounds
        is_rival = (upper_bounds > lower_bounds.take(flat_leaders)[:, None]).ravel()
        is_rival[flat_leaders] = False
        all_rivals = is_rival.nonzero()[0]

        rivals_at_once = max(_PATHS_AT_ONCE // best.shape[1], 1)
        for start in range(0, len(all_rivals), rivals_at_once):
            flat_rivals = all_rivals[start : start + rivals_at_once]
            rows, sources = np.divmod(flat_rivals, source_count)
            paths = self._block.take(sources, axis=0)
            paths += scores.take(flat_rivals)[:, None]
            # The rivals are sorted by row, so `reduceat` takes the maximum over each row's rivals.
            contested_rows = np.bincount(rows).nonzero()[0]
            best_of_rivals = np.maximum.reduceat(paths, rows.searchsorted(contested_rows))
            best[contested_rows] = np.maximum(best_of_rivals, best.take(contested_rows, axis=0))
        return best
