"""What changes entities after the network: steps that each take documents and give documents."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Sequence
from operator import itemgetter

from ner_app.rules.rule import VETO, Match
from ner_app.tasks.ner.context import in_context
from ner_app.tasks.ner.results import Document, Entity
from ner_app.text.scripts import has_unspaced

Step = Callable[[list[Document]], list[Document]]


def add_matches(matches: Sequence[Sequence[Match]]) -> Step:
    """Each document's matches join its entities, which constrained decoding kept clear of them."""

    def step(documents: list[Document]) -> list[Document]:
        for document, own in zip(documents, matches, strict=True):
            document.has_rules = True
            if own:
                document.entities += (
                    Entity(start, end, label, document.text[start:end], 1.0, "rule", id)
                    for start, end, label, id in own
                    if label != VETO
                )
                document.entities.sort(key=lambda entity: (entity.start, -entity.end))
        return documents

    return step


def widen_to_tokens(matches: Sequence[Sequence[Match]]) -> Step:
    """Tokens that were given stay whole, but for Chinese and the like, whose words are a guess."""

    def step(documents: list[Document]) -> list[Document]:
        for document, own in zip(documents, matches, strict=True):
            _widen(document, own)
        return documents

    return step


def _widen(document: Document, matches: Sequence[Match]) -> None:
    tokens, text = document.tokens or (), document.text
    places = sorted([(e.start, e.end) for e in document.entities] + [m[:2] for m in matches])
    for entity in document.entities:
        start = tokens[bisect_right(tokens, entity.start, key=itemgetter(0)) - 1][0]
        end = tokens[bisect_left(tokens, entity.end, key=itemgetter(1))][1]
        if (start, end) == (entity.start, entity.end) or has_unspaced(text[start:end]):
            continue
        at = bisect_left(places, (entity.start, entity.end))
        others = places[max(at - 1, 0) : at] + places[at + 1 : at + 2]
        if not any(a < end and start < b for a, b in others):  # "Oslo-Bergen" stays two
            entity.start, entity.end, entity.text = start, end, text[start:end]


def vote(documents: list[Document]) -> list[Document]:
    return [in_context([document])[0] for document in documents]


def keep(test: Callable[[Entity], bool]) -> Step:
    def step(documents: list[Document]) -> list[Document]:
        for document in documents:
            document.entities = list(filter(test, document.entities))
        return documents

    return step
