"""Tags from a teacher that gives only spans, and what a student learns where it says nothing.

A list of phrases names some entities and is silent on the rest, so this is positive-unlabelled
learning. The CRF sums over every path that fits the matches. A path may put an entity on unknown
words, at a price for each word.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence

import numpy as np

from ner_app.distillation.soft_labels import Name
from ner_app.rules.matchers import Match
from ner_app.tasks.ner import tags
from ner_app.text.schemes import OUTSIDE
from ner_app.text.spans import Offsets, Span
from ner_app.training.encoded_data import EncodedExample

# This is the weight of an entity's tag on an unknown word, where `O` has 1. At 0 the student would
# only copy the list, and at 1 nothing would keep it from calling every word an entity.
_UNLISTED_WEIGHT = 0.5


def span_probabilities(
    tokens: Offsets,
    spans: Iterable[Span | Match],
    labels: Sequence[str],
    unknown: Iterable[Span | Match] = (),
) -> np.ndarray:
    """Return one-hot `[words, tags]`, in which a span takes every word that it overlaps.

    A word outside the spans is `O`, or else a row of zeros if it lies in a stretch of `unknown`. A
    span with the label `O` makes its words `O`.
    """
    starts, ends = np.array(tokens).T
    word_tags = np.full(len(tokens), tags.OUTSIDE)
    for span in unknown:
        first = ends.searchsorted(span.start, "right")
        word_tags[first : starts.searchsorted(span.end)] = tags.UNKNOWN

    first_free = 0  # A word that two spans touch goes to the first of them.
    for span in sorted(spans, key=lambda span: span.start):
        first = max(ends.searchsorted(span.start, "right"), first_free)
        end = starts.searchsorted(span.end)
        if first >= end:
            continue
        if span.label == OUTSIDE:
            word_tags[first:end] = tags.OUTSIDE
        else:
            word_tags[first:end] = tags.entity_tags(labels.index(span.label), end - first)
        first_free = end
    # `UNKNOWN` equals no tag, which leaves its row all zeros.
    return np.equal.outer(word_tags, np.arange(tags.tag_count(len(labels)))).astype(np.float32)


def unknown_targets(tag_count: int) -> np.ndarray:
    """Return the `[tags]` weights of a word whose tag is unknown."""
    targets = np.full(tag_count, _UNLISTED_WEIGHT, np.float32)
    targets[tags.OUTSIDE] = 1
    return targets


class MatchSwapper:
    """Mention replacement for partly labelled sentences: swaps matches for others of their label.

    Every distinct name is drawn as often as any other. The rare ones resemble the names that the
    list lacks more than the common ones do.
    """

    def __init__(self, names: Iterable[Name], fraction: float) -> None:
        self._fraction = fraction
        self._names: dict[int, list[tuple[int, ...]]] = defaultdict(list)
        for label, name in sorted({(int(label), tuple(name.tolist())) for label, name in names}):
            self._names[label].append(name)

    def __call__(self, example: EncodedExample, rng: np.random.Generator) -> EncodedExample:
        sequence, targets = example
        word_tags = targets.argmax(axis=1)
        firsts = np.flatnonzero(tags.opens_entity(word_tags))
        ends = np.flatnonzero(tags.closes_entity(word_tags)) + 1
        one_hot = np.eye(targets.shape[1], dtype=np.float32)
        # Going from right to left keeps the earlier matches' places valid.
        for first, end in zip(firsts[::-1], ends[::-1], strict=True):
            if rng.random() >= self._fraction:
                continue
            label = int(tags.label_of(word_tags[first]))
            name = self._names[label][rng.integers(len(self._names[label]))]
            name_targets = one_hot[tags.entity_tags(label, len(name))]
            sequence = np.concatenate([sequence[:first], name, sequence[end:]])
            targets = np.concatenate([targets[:first], name_targets, targets[end:]])
        return EncodedExample(sequence, targets)
