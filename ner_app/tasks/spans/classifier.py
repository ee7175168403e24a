"""The span classifier, which gives a class to each span that comes with a text, and its results."""

import operator
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ner_app.display.passages import Passage, label_mark
from ner_app.errors import DataError
from ner_app.formats.corpus import quoted
from ner_app.runtime.labeller import Labeller
from ner_app.runtime.predictor import Record, Result, as_frame
from ner_app.runtime.texts import checked_text, chunks, sentence_windows
from ner_app.runtime.threads import pipelined
from ner_app.scoring.probabilities import softmax
from ner_app.tasks.spans.alignment import align
from ner_app.text.spans import Offsets, Span, nest

if TYPE_CHECKING:
    import pandas

_RECORD_FIELDS = ("start", "end", "label", "text", "score")
# A record or an object may hold its spans under either of these names.
_SPAN_FIELDS = ("spans", "entities")


@dataclass(slots=True)
class ClassifiedSpan:
    """A span and its likeliest class. Its `text` is the document's `text[start:end]`.

    A span that is blank, or in a text that the model cannot read, has no label and no score.
    """

    start: int
    end: int
    label: str | None
    text: str
    score: float | None
    probabilities: dict[str, float]


@dataclass(slots=True)
class SpanDocument(Result):
    """A text and its spans, in the order in which they were given."""

    text: str
    spans: list[ClassifiedSpan]
    warnings: list[str] = field(default_factory=list)

    def to_record(self) -> Record:
        spans = [{name: getattr(span, name) for name in _RECORD_FIELDS} for span in self.spans]
        return self._with_warnings({"text": self.text, "spans": spans})

    def to_frame(self) -> "pandas.DataFrame":
        """Return a pandas frame with a row for each span."""
        return as_frame(self.to_record()["spans"], _RECORD_FIELDS)

    def passage(self) -> Passage:
        """Mark the spans. One that crosses another's edge cannot be drawn, and is left out."""
        scores = {
            Span(span.start, span.end, span.label): span.score for span in self.spans if span.label
        }
        drawable, _crossing = nest(scores)
        return Passage(self.text, [label_mark(*span, scores[span]) for span in drawable])


class TextWithSpans(NamedTuple):
    """A text, and the offsets of the spans that are to be classified."""

    text: str
    spans: Offsets


class SpanClassifier(Labeller):
    """Classifies spans by the sentence around them. Call it with one text, or `pipe` with many."""

    def __call__(self, text: str, spans: Iterable[Any] | None = None) -> SpanDocument:
        """Classify the spans of a text.

        Each span is a pair `(start, end)`, a record with those two fields, or an entity.
        """
        return self._classify([checked_input((text, spans), "The text")])[0]

    def pipe(self, texts: Iterable[Any]) -> Iterator[SpanDocument]:
        """Yield a document for each text, in order. `texts` is read only a little ahead.

        Each is a pair `(text, spans)`, a record with `text` and `spans`, or a tagger's document.
        """
        batches = chunks(texts, checked_input, takes_strings=False)
        return pipelined(self._classify, batches, self.threads)

    def as_input(self, text: str) -> TextWithSpans:
        """Make a span of every two words."""
        return TextWithSpans(text, [match.span() for match in re.finditer(r"\S+(\s+\S+)?", text)])

    def span_probabilities(self, texts: Sequence[str], offsets: Sequence[Offsets]) -> np.ndarray:
        """Return `[spans, labels]`, for the spans of all the texts in turn. Nothing is checked.

        `offsets` has the spans of each text. A span with no token gets a row of zeros.
        """
        tokens, first, end = align(self.tokenizer, texts, offsets)
        scorer = self.window_scorer(tokens.words, sentence_windows(tokens))
        token_scores = scorer.by_token(lambda scores, _lengths: scores, self.head.columns)

        # A span's sum is the difference of two running sums, however long it is.
        running_sums = np.zeros((len(token_scores) + 1, self.head.columns))
        np.cumsum(token_scores, axis=0, dtype=np.float64, out=running_sums[1:])
        lengths = (end - first)[:, None]
        means = (running_sums[end] - running_sums[first]) / np.maximum(lengths, 1)
        probabilities = softmax(means / self.head.calibration.temperature)
        return np.where(lengths > 0, probabilities, 0).astype(np.float32)

    def _classify(self, batch: list[TextWithSpans]) -> list[SpanDocument]:
        documents = [SpanDocument(text, []) for text, _ in batch]
        notices = self.add_warnings(documents)
        texts, offsets = zip(*batch, strict=True)
        rows = iter(self.span_probabilities(texts, offsets).tolist())
        for document, spans, notice in zip(documents, offsets, notices, strict=True):
            is_readable = notice is None or not notice.is_whole_text
            for start, end in spans:
                row = next(rows)
                span = ClassifiedSpan(start, end, None, document.text[start:end], None, {})
                if is_readable and any(row):
                    span.score = max(row)
                    span.label = self.labels[row.index(span.score)]
                    span.probabilities = dict(zip(self.labels, row, strict=True))
                document.spans.append(span)
        return documents


def checked_input(item: Any, name: str) -> TextWithSpans:
    """Return any of the inputs that `pipe` takes as a text and offsets, or say what is wrong."""
    if isinstance(item, tuple | list) and len(item) == 2:
        text, spans = item
    else:
        text = _field(item, "text")
        candidates = (_field(item, span_field) for span_field in _SPAN_FIELDS)
        spans = next((candidate for candidate in candidates if candidate is not None), None)
    if not isinstance(spans, Iterable) or isinstance(spans, str):
        raise DataError(
            f"{name} comes with no list of spans, and this model classifies only spans that it is "
            "given. Give their offsets, as in (text, [(5, 9)]), or let `ner-app tag --sentiment` "
            "find the names."
        )
    text = checked_text(text, name)
    return TextWithSpans(text, [_checked_offsets(span, text, name) for span in spans])


def _checked_offsets(span: Any, text: str, name: str) -> tuple[int, int]:
    is_sequence = isinstance(span, tuple | list | np.ndarray)
    edges = span[:2] if is_sequence else (_field(span, "start"), _field(span, "end"))
    try:
        start, end = map(operator.index, edges)
    except (TypeError, ValueError):
        raise DataError(
            f"{name} has {quoted(span)} among its spans. Give a list with the start and the end "
            "of each, as in [(5, 9), (16, 21)]."
        ) from None
    if not 0 <= start < end <= len(text):
        raise DataError(
            f"{name} has {len(text):,} characters, so {start} to {end} is no span of it. Offsets "
            "count characters from 0, and the end is the first one after the span."
        )
    return start, end


def _field(item: object, name: str) -> Any:
    """Return a record's field or an object's attribute, or None if there is none."""
    return item.get(name) if isinstance(item, Mapping) else getattr(item, name, None)
