"""Tag schemes: a tag for each token <-> spans that count tokens."""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache

from ner_app.text.spans import Span

OUTSIDE = "O"
UNTYPED = "ENTITY"  # the label of plain B and I tags

# The prefixes of an entity's first, middle and last tokens, and of a one-token entity.
_PREFIXES = {
    "iob2": "BIIB",
    "iob1": "IIII",
    "io": "IIII",
    "ioe2": "IIEE",
    "bioes": "BIES",
    "bilou": "BILU",
    "bmes": "BMES",
}
SCHEMES = tuple(_PREFIXES)

_PREFIXED = re.compile(r"([BIESLUMbieslum])[-_](.+)", re.DOTALL)
_SUFFIXED = re.compile(r"(.+)[-_]([BIESLUM])")


@lru_cache(maxsize=4096)
def parse_tag(tag: str) -> tuple[str, str]:
    """A tag's prefix and label. A bare label has the prefix "", and O has the label ""."""
    if tag in ("O", "o"):
        return OUTSIDE, ""
    if tag in ("B", "I", "E", "S", "L", "U", "M"):
        return tag, UNTYPED
    if match := _PREFIXED.fullmatch(tag):
        return match[1].upper(), match[2].strip()
    if match := _SUFFIXED.fullmatch(tag):
        return match[2], match[1]
    return "", tag


def to_spans(tags: Sequence[str]) -> list[Span]:
    """Read tags of any scheme. As in conlleval, a tag that cannot continue starts an entity."""
    spans: list[Span] = []
    open_until = -1
    for index, tag in enumerate(tags):
        if tag == OUTSIDE:
            continue
        prefix, label = parse_tag(tag)
        if not label:
            continue
        if open_until == index and spans[-1].label == label and prefix not in ("B", "S", "U"):
            spans[-1] = Span(spans[-1].start, index + 1, label)
        else:
            spans.append(Span(index, index + 1, label))
        open_until = -1 if prefix in ("E", "L", "S", "U") else index + 1
    return spans


def to_tags(spans: Sequence[Span], length: int, scheme: str = "iob2") -> list[str]:
    """Write ordered spans that do not overlap. Only "io" cannot part two neighbours."""
    first, middle, last, single = tuple(_PREFIXES[scheme])
    tags = [OUTSIDE] * length
    previous = None
    for start, end, label in spans:
        prefixes = single if end - start == 1 else first + middle * (end - start - 2) + last
        if scheme == "iob1" and previous == (start, label):
            prefixes = "B" + prefixes[1:]
        tags[start:end] = [f"{prefix}-{label}" for prefix in prefixes]
        previous = end, label
    return tags


def detect_scheme(sentences: Iterable[tuple[Sequence[str], Sequence[Span]]]) -> str:
    """The scheme that most entities follow, given each sentence's tags and spans."""
    seen: set[str] = set()
    begun = unbegun = 0
    for tags, spans in sentences:
        seen.update(tags)
        previous = None
        for start, end, label in spans:
            if previous != (start, label):  # IOB1 and IOB2 agree about neighbours
                is_begun = parse_tag(tags[start])[0] in ("B", "S", "U")
                begun += is_begun
                unbegun += not is_begun
            previous = end, label
    prefixes = {parse_tag(tag)[0] for tag in seen}
    if "M" in prefixes:
        return "bmes"
    if prefixes & {"L", "U"}:
        return "bilou"
    if prefixes & {"E", "S"}:
        return "bioes" if prefixes & {"B", "S"} else "ioe2"
    if begun >= unbegun:
        return "iob2"
    return "iob1" if "B" in prefixes else "io"


def illegal_positions(tags: Sequence[str], spans: Sequence[Span], scheme: str) -> Iterator[int]:
    """For each entity that breaks the scheme, the index of its first wrong tag."""
    legal = to_tags(spans, len(tags), scheme)
    if legal == list(tags):
        return
    for start, end, _ in spans:
        for index in range(start, end):
            if (parse_tag(tags[index])[0] or "I") != legal[index][0]:
                yield index
                break
