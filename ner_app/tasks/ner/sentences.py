"""Tagged texts as sentences of tokens, cut the way prediction will cut them."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from ner_app.errors import warn
from ner_app.tasks.ner.examples import TaggedText
from ner_app.text.spans import Offsets
from ner_app.text.tokenizer import Tokenizer
from ner_app.text.windows import SENTENCE_WINDOW


class Mention(NamedTuple):
    first: int
    end: int
    label: str | None  # None where the entity cuts a token, so that its tags are unknown


class Sentence(NamedTuple):
    words: list[str]
    mentions: list[Mention]


def to_sentences(examples: Sequence[TaggedText], tokenizer: Tokenizer) -> Iterator[Sentence]:
    unreachable = []
    for example in examples:
        for sentence, _ in placed_sentences(example, tokenizer):
            unreachable += [example.place for m in sentence.mentions if m.label is None]
            yield sentence
    if unreachable:
        warn(
            f"{len(unreachable):,} entities start or end inside a token (first at "
            f"{unreachable[0]}), so they cannot be learned. `ner-app inspect` suggests "
            "--split-characters that reach them."
        )


def placed_sentences(
    example: TaggedText, tokenizer: Tokenizer
) -> Iterator[tuple[Sentence, Offsets]]:
    """Each sentence, with where its tokens lie in the text."""
    sentences = tokenizer.sentences_of(example.text, example.tokens)
    tokens = [token for sentence in sentences for token in sentence]
    mentions = _mentions(example, tokens)
    firsts = [mention.first for mention in mentions]
    for start, end in pairwise(_edges(sentences, mentions)):
        inside = mentions[bisect_left(firsts, start) : bisect_left(firsts, end)]
        words = [example.text[first:last] for first, last in tokens[start:end]]
        moved = [Mention(first - start, last - start, label) for first, last, label in inside]
        yield Sentence(words, moved), tokens[start:end]


def _mentions(example: TaggedText, tokens: Offsets) -> list[Mention]:
    starts, ends = [start for start, _ in tokens], [end for _, end in tokens]
    mentions: list[Mention] = []
    for span in example.spans:
        first = max(bisect_right(ends, span.start), mentions[-1].end if mentions else 0)
        end = bisect_left(starts, span.end)
        if first < end:
            exact = (starts[first], ends[end - 1]) == (span.start, span.end)
            mentions.append(Mention(first, end, span.label if exact else None))
    return mentions


def _edges(sentences: Sequence[Offsets], mentions: Sequence[Mention]) -> list[int]:
    """Where to cut: between sentences and at the window's length, but never in an entity."""
    within = {place for first, end, _ in mentions for place in range(first + 1, end)}
    edges, place = [0], 0
    for sentence in sentences:
        end = place + len(sentence)
        while place < end:
            place += 1
            if place not in within and (place == end or place - edges[-1] >= SENTENCE_WINDOW):
                edges.append(place)
    return edges
