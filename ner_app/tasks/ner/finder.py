"""What users call on a tagger, be it one model or the shipped ones that are chosen by language."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from ner_app.errors import SettingsError, UnreadTextWarning, warn
from ner_app.rules.rule_set import RuleSet
from ner_app.runtime.predictor import Predictor, refusing_misfits, runnable
from ner_app.runtime.texts import (
    Text,
    Types,
    checked_score,
    checked_sentence,
    chosen_labels,
    runs_of_one_kind,
)
from ner_app.runtime.threads import pipelined
from ner_app.store.folder import read_model
from ner_app.system import shipped_models
from ner_app.tasks import TASKS, expect
from ner_app.tasks.ner.results import Document, Documents, Entity, pandas_index
from ner_app.tasks.ner.sentiment import (
    SHIPPED_JUDGE,
    UNJUDGED_WARNING,
    add_sentiments,
    readable_entities,
)
from ner_app.tasks.ner.steps import Step, keep

if TYPE_CHECKING:
    from ner_app.tasks.ner.redactor import Redactor
    from ner_app.tasks.ner.results import AnyTagger
    from ner_app.tasks.spans.classifier import SpanClassifier
    from ner_app.text.tokenizer import Tokenizer


class EntityFinder(ABC):
    """The calls and options of a tagger. A subclass says how a batch of texts is tagged."""

    int8: bool
    _threads: int | None
    _has_warned_of_sentiment = False

    if TYPE_CHECKING:

        @property
        def tokenizer(self) -> Tokenizer: ...
        @property
        def labels(self) -> tuple[str, ...]: ...
        @property
        def all_labels(self) -> tuple[str, ...]: ...
        @property
        def threads(self) -> int: ...

    def __call__(
        self,
        text: Text,
        min_score: float = 0.0,
        *,
        context: bool | None = None,
        types: Types | None = None,
        sentiment: bool | SpanClassifier = False,
    ) -> Document:
        """Find the entities in a text, or in one sentence given as a list of its tokens.

        Args:
            text: The text or the tokens.
            min_score: Leave out the entities whose score is lower.
            context: Whether a doubtful name takes the label that it has elsewhere in the text. By
                default it does in a text of several sentences, if `settings.context` is true.
            types: Keep only the entities with these labels.
            sentiment: Give each entity its `sentiment` and `sentiment_score`. True uses the shipped
                model for English, and a `spans` model of your own may stand in its place.
        """
        steps = self._last_steps(min_score, types, sentiment)
        return self._tag([checked_sentence(text, "The text")], context, steps)[0]

    def pipe(
        self,
        texts: Iterable[Text],
        min_score: float = 0.0,
        *,
        context: bool | None = None,
        types: Types | None = None,
        sentiment: bool | SpanClassifier = False,
    ) -> Documents:
        """Yield a document for each text, in order. `texts` is read only a little ahead."""
        steps = self._last_steps(min_score, types, sentiment)
        tag = partial(self._tag, context=context, steps=steps)
        documents = pipelined(tag, runs_of_one_kind(texts), self.threads)
        return Documents(documents, index=pandas_index(texts))

    def redactor(
        self,
        types: Types | None = None,
        style: str | None = None,
        key: str | bytes | None = None,
        min_score: float | None = None,
        *,
        add_types: Types | None = None,
        keep_types: Types | None = None,
        mapping: str | Path | None = None,
    ) -> Redactor:
        """Return a redactor for personal details. Call it with a text, or its `pipe` with many.

        Args:
            types: The labels to remove, in place of the default ones.
            style: `label`, `numbered`, `mask` or `hash`. By default it is `label`, or `numbered`
                where there is a mapping.
            key: The hash's secret; `$NER_APP_HASH_KEY` by default.
            min_score: Remove a word that is at least this likely to be part of a name.
            add_types: More labels to remove.
            keep_types: Labels to leave in the text.
            mapping: A file in which to record what each placeholder stands for.
        """
        from ner_app.tasks.ner.redactor import Redactor

        return Redactor(
            cast("AnyTagger", self),
            self.labels,
            types,
            style,
            key,
            min_score,
            add_types=add_types,
            keep_types=keep_types,
            mapping=mapping,
        )

    @abstractmethod
    def _documents(self, texts: list[Any], context: bool | None) -> list[Document]:
        """Return a document for each text of a batch, which is all raw or all tokenised."""

    def _last_steps(
        self, min_score: float, types: Types | None, sentiment: bool | SpanClassifier
    ) -> list[Step]:
        """Check a call's options, and list the steps that filter its entities and judge them."""
        steps: list[Step] = []
        if checked_score(min_score):
            steps.append(keep(lambda entity: entity.score >= min_score))
        if types is not None:
            labels = chosen_labels(types, self.all_labels)
            steps.append(keep(lambda entity: entity.label in labels))
        if sentiment:
            steps.append(partial(self._judged, self.judge(sentiment)))
        return steps

    def judge(self, sentiment: bool | SpanClassifier = True) -> SpanClassifier:
        """Return the model that the option `sentiment` stands for. The shipped one loads once."""
        if sentiment is True:
            return self._shipped_judge
        if not isinstance(sentiment, Predictor):
            raise SettingsError(
                f"`sentiment` takes True, or a model from `ner_app.load`, not {sentiment!r}."
            )
        return expect(sentiment, "--sentiment-model", lambda task: task.name == "spans")

    @cached_property
    def _shipped_judge(self) -> SpanClassifier:
        return cast("SpanClassifier", open_shipped(SHIPPED_JUDGE, self._threads, self.int8))

    def _judged(self, judge: SpanClassifier, documents: list[Document]) -> list[Document]:
        add_sentiments(judge, documents, [self._readable(judge, doc) for doc in documents])
        has_unjudged = any(UNJUDGED_WARNING in document.warnings for document in documents)
        if has_unjudged and not self._has_warned_of_sentiment:
            self._has_warned_of_sentiment = True
            warn(UNJUDGED_WARNING, UnreadTextWarning)
        return documents

    def _readable(self, judge: SpanClassifier, document: Document) -> list[Entity]:
        return readable_entities(judge, document)

    def _tag(self, texts: list[Any], context: bool | None, steps: list[Step]) -> list[Document]:
        documents = self._documents(texts, context)
        for step in steps:
            documents = step(documents)
        for document in documents:
            document.tagged_by = cast("AnyTagger", self)
        return documents


def open_shipped(
    name: str, threads: int | None, int8: bool, rules: RuleSet | None = None
) -> Predictor:
    """Open a shipped model, even if the working folder has another model of that name."""
    folder = shipped_models() / name
    model = replace(read_model(folder, TASKS), rules=rules)
    with refusing_misfits(name):
        predictor = runnable(model, (), threads, int8)
    predictor.source = str(folder.resolve())
    return predictor
