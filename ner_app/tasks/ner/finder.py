"""What users call on a tagger, be it one model or the shipped ones that are chosen by language."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ner_app.runtime.texts import (
    Text,
    Types,
    checked_score,
    checked_sentence,
    chosen_labels,
    runs_of_one_kind,
)
from ner_app.tasks.ner.results import Document, Documents, pandas_index
from ner_app.tasks.ner.steps import Step, keep

if TYPE_CHECKING:
    from ner_app.tasks.ner.redactor import Redactor


class EntityFinder(ABC):
    """The calls and options of a tagger. A subclass says how a batch of texts is tagged."""

    if TYPE_CHECKING:

        @property
        def labels(self) -> tuple[str, ...]: ...
        @property
        def all_labels(self) -> tuple[str, ...]: ...

    def __call__(
        self,
        text: Text,
        min_score: float = 0.0,
        *,
        context: bool | None = None,
        types: Types | None = None,
    ) -> Document:
        """Find the entities in a text, or in one sentence given as a list of its tokens.

        Args:
            text: The text or the tokens.
            min_score: Leave out the entities whose score is lower.
            context: Whether a doubtful name takes the label that it has elsewhere in the text. By
                default it does in a text of several sentences, if `settings.context` is true.
            types: Keep only the entities with these labels.
        """
        filters = self._filters(min_score, types)
        return self._tag([checked_sentence(text, "The text")], context, filters)[0]

    def pipe(
        self,
        texts: Iterable[Text],
        min_score: float = 0.0,
        *,
        context: bool | None = None,
        types: Types | None = None,
    ) -> Documents:
        """Yield a document for each text, in order. `texts` is read only a little ahead."""
        filters = self._filters(min_score, types)
        batches = (self._tag(batch, context, filters) for batch in runs_of_one_kind(texts))
        return Documents(chain.from_iterable(batches), index=pandas_index(texts))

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
            self,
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

    def _filters(self, min_score: float, types: Types | None) -> list[Step]:
        """Check a call's options, and list the steps that drop the entities it does not want."""
        steps: list[Step] = []
        if checked_score(min_score):
            steps.append(keep(lambda entity: entity.score >= min_score))
        if types is not None:
            labels = chosen_labels(types, self.all_labels)
            steps.append(keep(lambda entity: entity.label in labels))
        return steps

    def _tag(self, texts: list[Any], context: bool | None, filters: list[Step]) -> list[Document]:
        documents = self._documents(texts, context)
        for step in filters:
            documents = step(documents)
        for document in documents:
            document.tagged_by = self
        return documents
