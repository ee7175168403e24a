"""The classifiers and their results: raw text in, and one class or several out."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from ner_app.display.passages import Mark, Passage, verdict
from ner_app.runtime.labeller import Labeller, WindowScorer
from ner_app.runtime.predictor import Record, Result, as_frame
from ner_app.runtime.texts import checked_text, chunks
from ner_app.runtime.threads import pipelined
from ner_app.tasks.classification.explanation import word_effects
from ner_app.tasks.classification.word_pairs import PAIR_BIAS
from ner_app.text.tokenizer import Tokens
from ner_app.text.windows import TEXT_WINDOW, cut_windows

if TYPE_CHECKING:
    import pandas

# A word is marked only if its effect is more than this fraction of the strongest in the text.
# Marking every word would hide the evidence.
_MIN_MARKED_STRENGTH = 0.1


@dataclass(slots=True)
class WordEffect:
    """How much one word moved the answer.

    `effect` is the word's share (its Shapley value) of the predicted label's log-odds, so a
    positive effect supports the answer.
    """

    start: int
    end: int
    text: str
    effect: float


@dataclass(slots=True)
class Classification(Result):
    """A text and its most probable class.

    A text that is empty, or in a script or a language that the model never learned, has no label
    and no score.
    """

    text: str
    label: str | None
    score: float | None
    probabilities: dict[str, float]
    explanation: list[WordEffect] | None = None
    warnings: list[str] = field(default_factory=list)

    def to_record(self) -> Record:
        """Return the record that `classify --format jsonl` writes."""
        record: Record = {
            "text": self.text,
            "label": self.label,
            "score": self.score,
            "probabilities": dict(self.probabilities),
        }
        if self.explanation is not None:
            record["explanation"] = [
                {"start": word.start, "end": word.end, "text": word.text, "effect": word.effect}
                for word in self.explanation
            ]
        return self._with_warnings(record)

    def to_frame(self) -> "pandas.DataFrame":
        """Return a pandas frame with a row for each class."""
        return as_frame(list(self.probabilities.items()), ["label", "probability"])

    def passage(self) -> Passage:
        """Mark the words that moved the answer most: in green for it, and in red against it."""
        words = self.explanation or []
        strongest = max((abs(word.effect) for word in words), default=0.0)
        marks = []
        for word in words:
            strength = abs(word.effect) / (strongest or 1)
            if strength > _MIN_MARKED_STRENGTH:
                colour = "green" if word.effect > 0 else "red"
                marks.append(Mark(word.start, word.end, f"{word.effect:+.2f}", colour, strength))
        return Passage(self.text, marks, self._heading())

    def _heading(self) -> str:
        return verdict(self.label, self.score)


@dataclass(slots=True)
class MultiLabelClassification(Classification):
    """`labels` are the classes that reach their thresholds, likeliest first, and may be none.

    `label` is the likeliest class, whether or not it is among them.
    """

    labels: list[str] = field(default_factory=list)

    def to_record(self) -> Record:
        record = Classification.to_record(self)
        return {"text": record.pop("text"), "labels": list(self.labels), **record}

    def _heading(self) -> str:
        named = ", ".join(verdict(label, self.probabilities[label]) for label in self.labels)
        return named or verdict(None, None)


class Classifier(Labeller):
    """Gives a text one class."""

    result_class: ClassVar[type[Classification]] = Classification

    def __call__(self, text: str, explain: bool = False) -> Classification:
        """Return the text's class. `explain` also shares the credit for it among the words."""
        return self._classify([checked_text(text, "The text")], explain)[0]

    def pipe(self, texts: Iterable[str], explain: bool = False) -> Iterator[Classification]:
        """Yield a result for each text, in order. `texts` is read only a little ahead."""
        classify = partial(self._classify, explain=explain)
        return pipelined(classify, chunks(texts, checked_text), self.threads)

    def logits(self, texts: Iterable[str]) -> tuple[np.ndarray, np.ndarray]:
        """Return the calibrated logits, `[texts, classes]`, and whether each text has any words."""
        scores = [np.empty((0, len(self.labels)))]
        lengths = [np.empty(0, int)]
        for batch in chunks(texts, checked_text):
            tokens = self.tokenizer.split(batch)
            lengths.append(np.bincount(tokens.text, minlength=len(batch)))
            scores.append(self.text_scores(tokens.words, lengths[-1]))
        return self.head.logits(np.concatenate(scores)), np.concatenate(lengths) > 0

    def _classify(self, texts: list[str], explain: bool) -> list[Classification]:
        results = [
            self.result_class(text, None, None, {}, [] if explain else None) for text in texts
        ]
        notices = self.add_warnings(results)
        tokens = self.tokenizer.split(texts)
        lengths = np.bincount(tokens.text, minlength=len(texts))
        scorer = self.window_scorer(tokens.words, cut_windows(lengths, TEXT_WINDOW))
        scores = scorer.by_text(lengths, len(self.labels))
        probabilities = self.head.probabilities(scores, lengths).tolist()
        best = self.head.best_classes(scores).tolist()
        ends = lengths.cumsum().tolist()
        texts_with_words = np.flatnonzero(lengths).tolist()
        for index in texts_with_words:
            notice = notices[index]
            if notice and notice.is_whole_text:
                continue  # the network knows so few of its words that a label would be made up
            self._answer(results[index], probabilities[index], best[index])
            if explain:
                token_range = slice(ends[index] - lengths[index], ends[index])
                results[index].explanation = self._explain(scorer, tokens, token_range, best[index])
        return results

    def _answer(self, result: Classification, probabilities: list[float], best: int) -> None:
        result.label = self.labels[best]
        result.score = probabilities[best]
        result.probabilities = dict(zip(self.labels, probabilities, strict=True))

    def _explain(
        self, scorer: WindowScorer, tokens: Tokens, token_range: slice, column: int
    ) -> list[WordEffect]:
        """Share the log-odds of a class among the words of the text at `token_range`."""
        words = tokens.words[token_range]
        word_ids = scorer.numbers[token_range]
        # The scores of an empty subset of the words are the biases alone.
        biases = self.head.weights["head/bias"] + self.head.weights.get(PAIR_BIAS, 0)

        def log_odds(kept_indices: np.ndarray, lengths: np.ndarray) -> np.ndarray:
            subsets = replace(
                scorer, numbers=word_ids[kept_indices], windows=cut_windows(lengths, TEXT_WINDOW)
            )
            scores = subsets.by_text(lengths, len(self.labels))
            scores[lengths == 0] = biases
            return self.head.log_odds(scores, column)

        effects = word_effects(words, log_odds).tolist()
        starts = tokens.starts[token_range].tolist()
        ends = tokens.ends[token_range].tolist()
        return list(map(WordEffect, starts, ends, words, effects))


class MultiLabelClassifier(Classifier):
    """Gives a text every class whose probability reaches that class's threshold."""

    result_class = MultiLabelClassification

    @cached_property
    def thresholds(self) -> dict[str, float]:
        """The least probability at which each class is among a result's `labels`."""
        return dict(zip(self.labels, self.head.thresholds, strict=True))

    def _answer(self, result: Classification, probabilities: list[float], best: int) -> None:
        super()._answer(result, probabilities, best)
        assert isinstance(result, MultiLabelClassification)
        by_label = result.probabilities
        reached = [label for label in self.labels if by_label[label] >= self.thresholds[label]]
        result.labels = sorted(reached, key=lambda label: by_label[label], reverse=True)


def labels_given(result: Classification) -> list[str]:
    """Return the classes of a multi-label classifier's result."""
    assert isinstance(result, MultiLabelClassification)
    return result.labels
