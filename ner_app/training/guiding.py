"""Tagged data that marks only some labels. The old model says where the others probably are."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from ner_app.data.examples import Corpus, TaggedText
from ner_app.encoding import tags
from ner_app.inference.tagger import Tagger
from ner_app.settings import Settings
from ner_app.text.spans import Span, Tokenised
from ner_app.training.tagging import Tagging

_FLOOR = 1e-6  # leaves a legal path, even where the old model is sure of one that the marks forbid
_RETURN = 0.3


class GuidedTagging(Tagging):
    """Outside the marks, a token may be `O` or belong to an unmarked label.

    The loss sums over all such paths, each weighted by the old model's belief in its tags.
    """

    def __init__(
        self,
        corpus: Corpus[TaggedText],
        settings: Settings,
        old: Tagger,
        unmarked: Collection[str],
    ) -> None:
        super().__init__(corpus, settings, old.tokenizer, old.labels)
        names = tags.tag_names(self.labels)
        becomes = [tag if tag[2:] in unmarked else "O" for tag in tags.tag_names(old.labels)]
        moves = np.equal.outer(becomes, names).astype(np.float32)
        spelt = list(self.spellings)
        beliefs = old._tag_probabilities([[spelt[n] for n in row] for row in self.sequences])
        edges = np.cumsum(list(map(len, self.sequences)))[:-1]
        self._guides = np.split((beliefs + _FLOOR) @ moves, edges)

    def _between_marks(self, row: int, start: int, end: int) -> np.ndarray:
        return self._guides[row][start:end]


def drawn_back(
    first: Mapping[str, np.ndarray], reached: Mapping[str, np.ndarray]
) -> dict[str, np.ndarray]:
    """The encoder, part of the way back to where it began.

    That undoes much of the drift in labels that nothing marked, and little of what was learned.
    """
    return {
        name: now if name.startswith("head/") else now + _RETURN * (first[name] - now)
        for name, now in reached.items()
    }


def completed(
    examples: Sequence[TaggedText], old: Tagger, unmarked: Collection[str]
) -> list[TaggedText]:
    """With the old model's entities of the unmarked labels, so that a score counts forgetting."""
    whole = []
    for example, found in _with_old_spans(examples, old):
        added = [s for s in found if s.label in unmarked and not _overlapped(s, example.spans)]
        whole.append(replace(example, spans=sorted([*example.spans, *added])))
    return whole


def old_readings(examples: Sequence[TaggedText], old: Tagger) -> Counter[tuple[str, str | None]]:
    """How often a mark of each label lies on an entity of each old label, or on none."""
    readings = Counter[tuple[str, str | None]]()
    for example, found in _with_old_spans(examples, old):
        for span in example.spans:
            other = _overlapped(span, found)
            readings[span.label, other.label if other else None] += 1
    return readings


def _with_old_spans(
    examples: Sequence[TaggedText], old: Tagger
) -> Iterator[tuple[TaggedText, list[Span]]]:
    texts = (e.text if e.tokens is None else Tokenised(e.text, e.tokens) for e in examples)
    for example, document in zip(examples, old.pipe(texts), strict=True):
        yield example, [Span(e.start, e.end, e.label) for e in document.entities]


def _overlapped(span: Span, others: Sequence[Span]) -> Span | None:
    after = bisect_right(others, span.start, key=lambda other: other.end)
    return others[after] if after < len(others) and others[after].start < span.end else None
