"""Targeted sentiment: a span classifier, the "judge", says how a text speaks of each entity."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import chain
from typing import TYPE_CHECKING

from ner_app.tasks.ner.results import Document, Entity

if TYPE_CHECKING:
    from ner_app.tasks.spans.classifier import SpanClassifier

SHIPPED_JUDGE = "en-entity-sentiment"
UNJUDGED_WARNING = (
    "Some entities have no sentiment, because the model that judges it never learned the language "
    "around them. Train one with `ner-app train spans DATA --out DIR`, and use it with "
    "--sentiment-model DIR."
)


def readable_entities(judge: SpanClassifier, document: Document) -> list[Entity]:
    """Return the entities that lie in text which the judge can read."""
    if not document.entities:
        return []
    [notice] = judge.reading_notices([document.text])
    if notice is None:
        return document.entities
    if notice.is_whole_text:
        return []
    is_unread = bytearray(len(document.text))
    for start, end, _ in notice.unread.spans:
        is_unread[start:end] = b"\1" * (end - start)
    return [entity for entity in document.entities if not is_unread[entity.start]]


def add_sentiments(
    judge: SpanClassifier, documents: Sequence[Document], readable: Sequence[list[Entity]]
) -> None:
    """Give each document's readable entities their likeliest sentiment, in one pass over them."""
    for document, entities in zip(documents, readable, strict=True):
        document.sentiments = judge.labels
        if len(entities) < len(document.entities):
            document.warnings.append(UNJUDGED_WARNING)
    if not any(readable):
        return

    texts = [document.text for document in documents]
    offsets = [[(entity.start, entity.end) for entity in entities] for entities in readable]
    probabilities = judge.span_probabilities(texts, offsets)
    labels = probabilities.argmax(axis=1).tolist()
    scores = probabilities.max(axis=1).tolist()
    for entity, label, score in zip(chain.from_iterable(readable), labels, scores, strict=True):
        if score > 0:  # A rule may match only white space, which has no probabilities.
            entity.sentiment = judge.labels[label]
            entity.sentiment_score = score
