"""Help with labelling: auditing the labels at hand, and choosing the texts to label next.

An audit looks for wrong labels by comparing them with a model's predictions. With cross-validation,
each example is checked by a model that was not trained on it. The next texts to label are chosen by
uncertainty sampling: they are those that the model is least sure of.
"""

import logging
import math
import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import NamedTuple, cast

from ner_app.display import label_studio
from ner_app.encoder.word_table import CASED_ENGLISH, ENGLISH, MULTILINGUAL
from ner_app.errors import warn
from ner_app.evaluation.audit import Audit, LabelIssue, reviewer
from ner_app.formats.corpus import Corpus, listed
from ner_app.formats.labels import labels_of, match_labels, spelt_as
from ner_app.runtime.labeller import Labeller
from ner_app.runtime.predictor import Predictor, Record, Result
from ner_app.runtime.texts import checked_text, chunks
from ner_app.settings import Group
from ner_app.text.tokenizer import Tokenizer
from ner_app.training.data_sources import fingerprint, fold_splits
from ner_app.training.fine_tuning import is_fresh

log = logging.getLogger(__name__)
# Two texts are near-duplicates if their sets of words have at least this Jaccard similarity, which
# is the number of words in both divided by the number of words in either.
_DUPLICATE_SIMILARITY = 0.7
# A text of up to this many tokens counts as one sentence.
_SENTENCE_TOKENS = 40


def audit_with_model(model: Labeller, corpus: Corpus) -> Audit:
    """Find the corpus's labels that an already trained model disagrees with."""
    if fingerprint(corpus) == model.model.run.get("data"):
        warn(
            "The model was trained on this data, so it has learned most of its mistakes: add "
            "--folds 5 to find them."
        )
    corpus = match_labels(corpus, model.labels)
    data_labels = {label for label, _ in labels_of(corpus.examples)}
    if unknown := data_labels - set(model.labels):
        warn(f"The model lacks {listed(sorted(unknown))}, so only --folds can check those labels.")
    if unused := set(model.labels) - data_labels:
        log.info(f"{corpus.name} never uses {listed(sorted(unused))}, so none is suggested.")
    return Audit(reviewer(model).find_issues(corpus.examples, data_labels))


def audit_by_folds(
    model: Labeller,
    corpus: Corpus,
    count: int,
    from_model: object,
    train: Callable[..., Predictor],
) -> Audit:
    """Find likely wrong labels by cross-validation with `count` folds.

    Each fold is checked by a new model, which `train` trains on the other folds. If `from_model`
    names a model, the new ones are fine-tuned from it. Otherwise they copy `model`'s architecture
    settings, but not its weights.
    """
    options: dict[str, object] = {"from_model": from_model}
    if from_model is not None and not is_fresh(from_model):
        options["replace_labels"] = True
    else:
        options |= model.settings.values_in(Group.ENCODER, Group.HEAD)
        # The model may come from someone else, so a path in its settings is untrusted and is never
        # opened. Only the names of the built-in word vectors are passed on.
        if str(options["vectors"]).lower() not in ("none", ENGLISH, CASED_ENGLISH, MULTILINGUAL):
            warn("The folds cannot use the model's own --vectors: add --from MODEL if they matter.")
            options["vectors"] = None
    issues: list[LabelIssue] = []
    folds = fold_splits(corpus, count, model.settings.seed)
    for number, (training_part, held_out) in enumerate(folds, 1):
        log.info(f"Fold {number} of {count}")
        fold_model = cast(Labeller, train(model.task, training_part, **options))
        # A fine-tuned model may spell a label differently from the data, so the data's labels are
        # respelt to match the model's before the two are compared.
        all_examples = spelt_as(corpus, fold_model.labels).examples
        held_out_examples = spelt_as(held_out, fold_model.labels).examples
        data_labels = {label for label, _ in labels_of(all_examples)}
        issues += reviewer(fold_model).find_issues(held_out_examples, data_labels)
    return Audit(issues)


@dataclass(frozen=True, slots=True)
class Suggestion:
    """A text, with the model's answer for someone to correct."""

    result: Result
    uncertainty: float

    @property
    def text(self) -> str:
        return self.result.text

    def to_task(self) -> Record:
        """Return a Label Studio task, which is the text and the model's prediction for it."""
        prediction = {
            "model_version": "ner-app",
            # This maps uncertainty to a confidence from 0 to 1. Sorting by it in Label Studio puts
            # the most uncertain texts first.
            "score": math.exp(-self.uncertainty),
            "result": label_studio.template_marks(self.result.to_record()),
        }
        return {"data": {"text": self.text}, "predictions": [prediction]}


class _Candidate(NamedTuple):
    """A text that may be suggested."""

    text: str
    uncertainty: float


def suggest(model: Labeller, texts: Iterable[str], count: int) -> list[Suggestion]:
    """Return the `count` most uncertain texts, without near-duplicates.

    The texts are read in chunks, and only the top `count` so far stay in memory between chunks.
    """
    most_uncertain: list[_Candidate] = []
    for chunk in chunks(texts, checked_text):
        # Once the list is full, a text must be more uncertain than its last entry to get in.
        cutoff = most_uncertain[-1].uncertainty if len(most_uncertain) == count else -math.inf
        texts_with_words = [text for text in chunk if _has_letter_or_digit(text)]
        chunk_uncertainties = uncertainties(model, texts_with_words)
        for text, uncertainty in zip(texts_with_words, chunk_uncertainties, strict=True):
            if uncertainty > cutoff:
                most_uncertain.append(_Candidate(text, uncertainty))
        most_uncertain.sort(key=lambda candidate: -candidate.uncertainty)
        most_uncertain = _drop_near_duplicates(most_uncertain, model.tokenizer, count)

    results = model.pipe(candidate.text for candidate in most_uncertain)
    return [
        Suggestion(result, candidate.uncertainty)
        for result, candidate in zip(results, most_uncertain, strict=True)
    ]


def uncertainties(model: Labeller, texts: list[str]) -> list[float]:
    """Measure how unsure the model is of each text, by the entropy of its head's probabilities.

    A sentence's uncertainty is the sum over its tokens, since a mean would choose fragments, which
    teach little. A plain sum would choose the longest documents, which take longest to label. So
    the sum of a longer text is divided by the square root of its length in sentences.
    """
    values = []
    for rows in model.probabilities(texts):
        length_in_sentences = max(len(rows) / _SENTENCE_TOKENS, 1)
        values.append(float(model.head.entropy(rows).sum() / math.sqrt(length_in_sentences)))
    return values


def _drop_near_duplicates(
    candidates: Iterable[_Candidate], tokenizer: Tokenizer, count: int
) -> list[_Candidate]:
    """Return the first `count` candidates that are no near-duplicate of an earlier one.

    Prefix filtering avoids comparing every pair. Each text's words are sorted in the same way, and
    the first few are its prefix. A text of 10 words has at most 3 that a near-duplicate lacks, so
    its prefix is 4 words. Two near-duplicates always share a word of their prefixes, so only texts
    that do are compared. The longest words sort first, since few texts share them.
    """
    distinct = []
    word_sets_by_word: dict[str, list[set[str]]] = defaultdict(list)
    for candidate in candidates:
        words = _word_set(candidate.text, tokenizer)
        prefix_length = int((1 - _DUPLICATE_SIMILARITY) * len(words)) + 1
        prefix = sorted(words, key=lambda word: (-len(word), word))[:prefix_length]
        if any(
            _is_near_duplicate(words, word_sets_by_word.get(prefix_word, []))
            for prefix_word in prefix
        ):
            continue
        for prefix_word in prefix:
            word_sets_by_word[prefix_word].append(words)
        distinct.append(candidate)
        if len(distinct) == count:
            break
    return distinct


def _word_set(text: str, tokenizer: Tokenizer) -> set[str]:
    """Return a text's words, without regard to case, punctuation or the values of numbers."""
    # Every number becomes 0, so "Order 123" and "order 45" have the same words.
    normalised = re.sub(r"\d+", "0", text.casefold())
    return {word for word in tokenizer.split([normalised]).words if _has_letter_or_digit(word)}


def _is_near_duplicate(words: set[str], others: Iterable[set[str]]) -> bool:
    return any(len(words & other) >= _DUPLICATE_SIMILARITY * len(words | other) for other in others)


def _has_letter_or_digit(text: str) -> bool:
    return any(map(str.isalnum, text))
