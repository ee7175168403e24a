"""The token tagger, which takes raw text to a label for each token, and its results."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np

from ner_app.display.passages import Passage, label_mark
from ner_app.errors import SettingsError
from ner_app.runtime.labeller import Labeller
from ner_app.runtime.predictor import Record, Result, as_frame
from ner_app.runtime.texts import (
    Text,
    Types,
    checked_score,
    checked_sentence,
    chosen_labels,
    given_tokens,
    runs_of_one_kind,
    sentence_windows,
)
from ner_app.runtime.threads import pipelined
from ner_app.text.spans import Offsets, Tokenised
from ner_app.text.tokenizer import Tokens

if TYPE_CHECKING:
    import pandas


@dataclass(slots=True)
class TokenTag:
    """A token and its label. Its `text` is the document's `text[start:end]`."""

    start: int
    end: int
    label: str
    text: str
    score: float


@dataclass(slots=True)
class TokenDocument(Result):
    """A text and a tag for each of its tokens, in order."""

    text: str
    tags: list[TokenTag]
    tokens: Offsets | None = None  # only when the source was tokenised
    warnings: list[str] = field(default_factory=list)

    def to_record(self) -> Record:
        """Return the record that `tag --format jsonl` writes."""
        record: Record = {"text": self.text}
        if self.tokens is not None:
            record["tokens"] = [self.text[start:end] for start, end in self.tokens]
        record["tags"] = [
            {
                "start": tag.start,
                "end": tag.end,
                "label": tag.label,
                "text": tag.text,
                "score": tag.score,
            }
            for tag in self.tags
        ]
        return self._with_warnings(record)

    def to_frame(self) -> "pandas.DataFrame":
        """Return a pandas frame with a row for each token."""
        return as_frame(self.to_record()["tags"], ["start", "end", "label", "text", "score"])

    def passage(self) -> Passage:
        marks = [label_mark(tag.start, tag.end, tag.label, tag.score) for tag in self.tags]
        return Passage(self.text, marks)


class TokenTagger(Labeller):
    """Labels every token of texts. Call it with one text, or its `pipe` with many."""

    def __call__(
        self, text: Text, min_score: float = 0.0, *, types: Types | None = None
    ) -> TokenDocument:
        """Tag each token of a text, or of one sentence given as a list of its tokens.

        `min_score` leaves out the less probable tags, and `types` those with other labels.
        """
        return next(self.pipe([checked_sentence(text, "The text")], min_score, types=types))

    def pipe(
        self,
        texts: Iterable[Text],
        min_score: float = 0.0,
        *,
        context: bool | None = None,
        types: Types | None = None,
    ) -> Iterator[TokenDocument]:
        """Yield a document for each text, in order. `texts` is read only a little ahead."""
        if context:
            raise SettingsError(
                "--context gives a name one label throughout a document, but a word may rightly "
                "have several: with a token tagger, leave it out."
            )
        documents = pipelined(self._tag, runs_of_one_kind(texts), self.threads)
        if checked_score(min_score) == 0 and types is None:
            return documents
        labels = self.labels if types is None else chosen_labels(types, self.labels)
        return (_filtered(document, min_score, labels) for document in documents)

    def log_probabilities(self, sentences: Sequence[Sequence[str]]) -> np.ndarray:
        """Return the logs of `probabilities` for these sentences end to end, `[words, labels]`."""
        probabilities = np.concatenate(self.probabilities(sentences))
        # The smallest normal float32 stands in for 0, whose log is infinite.
        return np.log(np.maximum(probabilities, np.finfo(np.float32).tiny))

    def _tag(self, texts: list[Any]) -> list[TokenDocument]:
        """Tag a batch of texts, which are all raw or all tokenised."""
        if isinstance(texts[0], Tokenised):
            documents = [TokenDocument(sentence.text, [], sentence.tokens) for sentence in texts]
            tokens = given_tokens(texts)
        else:
            documents = [TokenDocument(text, []) for text in texts]
            tokens = self.tokenizer.split(texts)

        tags = self._tags(tokens)
        # `tokens.text` holds each token's text index, in ascending order. Searching it gives the
        # first token of each text, and finally the number of tokens.
        text_boundaries = tokens.text.searchsorted(np.arange(len(texts) + 1)).tolist()
        for document, (first, end) in zip(documents, pairwise(text_boundaries), strict=True):
            document.tags = tags[first:end]
        self.add_warnings(documents)
        return documents

    def _tags(self, tokens: Tokens) -> list[TokenTag]:
        scorer = self.window_scorer(tokens.words, sentence_windows(tokens))
        # The result is `[tokens, 2]`, and transposing it lets its two columns be unpacked.
        label_ids, scores = scorer.by_token(self._likeliest, width=2).T
        labels = [self.labels[label_id] for label_id in label_ids.astype(int).tolist()]
        starts = tokens.starts.tolist()
        ends = tokens.ends.tolist()
        return list(map(TokenTag, starts, ends, labels, tokens.words, scores.tolist()))

    def _likeliest(self, scores: np.ndarray, lengths: np.ndarray) -> np.ndarray:
        """Return each token's best label and its probability, as `[batch, time, 2]`."""
        probabilities = self.head.probabilities(scores, lengths)
        best = probabilities.argmax(axis=2, keepdims=True)
        return np.concatenate([best, np.take_along_axis(probabilities, best, axis=2)], axis=2)


def _filtered(document: TokenDocument, min_score: float, labels: Collection[str]) -> TokenDocument:
    document.tags = [tag for tag in document.tags if tag.score >= min_score and tag.label in labels]
    return document
