"""Places in a text. Offsets count code points, and the end is exclusive."""

from collections.abc import Sequence
from typing import NamedTuple

Offsets = Sequence[tuple[int, int]]


class Span(NamedTuple):
    start: int
    end: int
    label: str


class Tokenised(NamedTuple):
    """One sentence whose tokens were given by its source, and must be kept."""

    text: str
    tokens: Offsets
