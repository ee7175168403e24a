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


def widen_to_tokens(documents: list[Document]) -> list[Document]:
    """Tokens that were given stay whole, but for Chinese and the like, whose words are a guess."""
    for document in documents:
        tokens, text, found = document.tokens or (), document.text, document.entities
        places = [(e.start, e.end) for e in found]
        for number, entity in enumerate(found):
            start = tokens[bisect_right(tokens, entity.start, key=itemgetter(0)) - 1][0]
            end = tokens[bisect_left(tokens, entity.end, key=itemgetter(1))][1]
            if (start, end) == places[number] or has_unspaced(text[start:end]):
                continue
            others = places[max(number - 1, 0) : number] + places[number + 1 : number + 2]
            if not any(a < end and start < b for a, b in others):  # "Oslo-Bergen" stays two
                entity.start, entity.end, entity.text = start, end, text[start:end]
    return documents


def vote(documents: list[Document]) -> list[Document]:
    return [in_context([document])[0] for document in documents]


def keep(test: Callable[[Entity], bool]) -> Step:
    def step(documents: list[Document]) -> list[Document]:
        for document in documents:
            document.entities = list(filter(test, document.entities))
        return documents

    return step
