"""Tells a line break that only wraps a paragraph from one that ends an item of a list.

A line was wrapped if, with the next word, it would be about as long as the lines beside it, and
if it is long or reads as prose. `ner_app.exporting.graph_text` has the twin.
"""

from typing import TypeVar

import numpy as np

from ner_app.text.characters import CASELESS, LOWER, UNSPACED, membership

Numbers = TypeVar("Numbers", bound=np.ndarray)  # in NumPy or TensorFlow
OPENS_PROSE_WORD = membership(LOWER | {CASELESS, UNSPACED}).astype(np.int32)
CELL_GAP = 3  # this many spaces part two cells, as a tab does
_NARROWEST, _WIDE, _WIDEST = 30, 62, 130  # columns
_PROSE_WORDS = 2


def is_wrapped(reach: Numbers, beside: Numbers, prose_words: Numbers) -> np.ndarray:
    """`reach` is a line's length with the next word, and `beside` its longer neighbour's."""
    is_full = (reach >= _WIDE) | ((reach >= _NARROWEST) & (prose_words >= _PROSE_WORDS))
    return is_full & (reach <= _WIDEST) & (5 * reach >= 4 * beside)


def ends_item(
    starts: np.ndarray, ends: np.ndarray, breaks: np.ndarray, cells: np.ndarray, first: np.ndarray
) -> np.ndarray:
    """Whether each token follows the end of a cell, or of a line that was not wrapped.

    Args:
        breaks, cells: The line ends before each token, and whether its gap would part two cells.
        first: The class of its first character.
    """
    opens = breaks.nonzero()[0]
    found = cells & (breaks == 0)
    if (breaks[opens] == 1).any():
        edges = np.append(opens, len(starts))
        widths = ends[edges[1:] - 1] - starts[opens]
        prose, in_table = (
            np.add.reduceat(own, opens) for own in (OPENS_PROSE_WORD[first], 1 * found)
        )
        before = np.append(0, widths[:-1]) * (breaks[opens] == 1)
        reach = widths[:-1] + 1 + (ends - starts)[opens[1:]]
        wrapped = is_wrapped(reach, np.maximum(before[:-1], widths[1:]), prose[:-1])
        found[opens[1:]] = ~wrapped | (in_table[:-1] + in_table[1:] > 0)
    return found
