"""The steps that change entities after the network. Each takes documents and gives documents.

In order, they widen entities to the tokens that were given, add the rules' matches, let a
document's mentions vote on its names, and filter by score and by label.
"""

from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from operator import itemgetter

from ner_app.rules.matchers import VETO, Match
from ner_app.tasks.ner.results import Document, Entity
from ner_app.text.scripts import has_unspaced
from ner_app.text.spans import Offsets

Step = Callable[[list[Document]], list[Document]]

#: A mention with this score keeps its label and its score against any vote.
SURE_SCORE = 0.9
#: A mention's vote is its score to this power, so one sure mention outweighs a few doubtful ones.
VOTE_POWER = 3
#: These are the labels of people's names, in lower case.
PERSON_LABELS = ("per", "person")


def widen_to_tokens(matches: Sequence[Sequence[Match]]) -> Step:
    """Make a step that keeps given tokens whole, though the network may have read them in parts."""

    def step(documents: list[Document]) -> list[Document]:
        for document, document_matches in zip(documents, matches, strict=True):
            _widen(document, document_matches)
        return documents

    return step


def _widen(document: Document, matches: Sequence[Match]) -> None:
    """Extend each entity in place."""
    text = document.text
    places = [(entity.start, entity.end) for entity in document.entities]
    matched = [(match.start, match.end) for match in matches]
    widened = widened_places(text, document.tokens or (), places, matched)
    for entity, (start, end) in zip(document.entities, widened, strict=True):
        entity.start = start
        entity.end = end
        entity.text = text[start:end]


def widened_places(
    text: str, tokens: Offsets, places: Offsets, obstacles: Offsets = ()
) -> Iterator[tuple[int, int]]:
    """Extend each place to the edges of the given tokens that it overlaps, where there is room."""
    occupied = sorted([*places, *obstacles])
    for place in places:
        # A token is a pair of offsets, so these search by its start and by its end.
        first_token = bisect_right(tokens, place[0], key=itemgetter(0)) - 1
        last_token = bisect_left(tokens, place[1], key=itemgetter(1))
        start, _ = tokens[first_token]
        _, end = tokens[last_token]
        # In Chinese and the like, a corpus's word boundaries are a guess, so nothing is widened.
        if (start, end) == place or has_unspaced(text[start:end]):
            yield place
            continue

        # An entity never grows over its neighbour, so "Oslo-Bergen" stays two.
        index = bisect_left(occupied, place)
        neighbours = occupied[max(index - 1, 0) : index] + occupied[index + 1 : index + 2]
        if any(other_start < end and start < other_end for other_start, other_end in neighbours):
            yield place
        else:
            yield start, end


def add_matches(matches: Sequence[Sequence[Match]]) -> Step:
    """Make a step that adds the rules' matches. Constrained decoding kept entities off them."""

    def step(documents: list[Document]) -> list[Document]:
        for document, document_matches in zip(documents, matches, strict=True):
            document.has_rules = True
            if not document_matches:
                continue
            for start, end, label, rule_id in document_matches:
                if label != VETO:
                    name = document.text[start:end]
                    document.entities.append(Entity(start, end, label, name, 1.0, "rule", rule_id))
            # Sort by start, and put the longer first where two start together.
            document.entities.sort(key=lambda entity: (entity.start, -entity.end))
        return documents

    return step


def keep(is_wanted: Callable[[Entity], bool]) -> Step:
    """Make a step that drops the entities that are not wanted."""

    def step(documents: list[Document]) -> list[Document]:
        for document in documents:
            document.entities = list(filter(is_wanted, document.entities))
        return documents

    return step


# The document vote


def vote(voting: Iterable[int]) -> Step:
    """Make a step that applies `in_context` to each of the documents with these indices."""

    def step(documents: list[Document]) -> list[Document]:
        for index in voting:
            entities = documents[index].entities
            if len(entities) > 1 and any(entity.score < SURE_SCORE for entity in entities):
                documents[index] = in_context([documents[index]])[0]
        return documents

    return step


def in_context(parts: Sequence[Document]) -> list[Document]:
    """Return the parts of one document, with each doubtful mention settled by a vote of all.

    A name tends to keep one label throughout a document, so its sure mentions correct the others.
    A doubtful mention takes the winner's score even if it had that label already, because it is
    then right as often as the best mention is. `ner_app.tasks.ner.export` has a TensorFlow copy.
    """
    # This holds the mentions of each name. A person's full name also votes for its last word, so
    # "Ada Lovelace" helps to label a lone "Lovelace".
    mentions: dict[str, list[Entity]] = defaultdict(list)
    for part in parts:
        for entity in part.entities:
            name = _normalised_name(entity)
            mentions[name].append(entity)
            if " " in name and entity.label.casefold() in PERSON_LABELS:
                surname = name.split()[-1]
                mentions[surname].append(entity)
    winners: dict[str, tuple[str, float]] = {}

    def settled(entity: Entity) -> Entity:
        name = _normalised_name(entity)
        if len(mentions[name]) == 1:
            return entity  # Its own vote would change nothing.
        if name not in winners:
            winners[name] = _winner(mentions[name])
        label, score = winners[name]
        return replace(entity, label=label, score=score)

    voted_parts = []
    for part in parts:
        # A nested tagger may give one span two labels, and they must stay two.
        labels_on_span = Counter([(entity.start, entity.end) for entity in part.entities])
        entities = []
        for entity in part.entities:
            may_change = entity.score < SURE_SCORE and labels_on_span[entity.start, entity.end] == 1
            entities.append(settled(entity) if may_change else entity)
        voted_parts.append(replace(part, entities=entities))
    return voted_parts


def _normalised_name(entity: Entity) -> str:
    """Return what all the mentions of a name share, whatever their case and spacing."""
    return " ".join(entity.text.casefold().split())


def _winner(mentions: list[Entity]) -> tuple[str, float]:
    """Return the label with the most votes, and its best score times its share of the votes.

    On a tie, the label that comes first in the alphabet wins.
    """
    scores_by_label = defaultdict(list)
    for entity in mentions:
        scores_by_label[entity.label].append(entity.score)
    votes = {}
    for label in sorted(scores_by_label):
        votes[label] = sum(score**VOTE_POWER for score in scores_by_label[label])
    winner = max(votes, key=lambda label: votes[label])
    share = votes[winner] / (sum(votes.values()) or 1)
    return winner, max(scores_by_label[winner]) * share
