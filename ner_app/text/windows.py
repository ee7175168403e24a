"""Cuts runs of tokens into windows of a bounded length, and puts windows into padded batches."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

#: A tagger reads at most this many tokens at once. Where it must cut a sentence, the margin on
#: each side of a window only gives context.
SENTENCE_WINDOW = 256
SENTENCE_MARGIN = 32
#: A classifier reads at most this many tokens at once.
TEXT_WINDOW = 1024
#: A batch holds about this many tokens, with its padding.
BATCH_TOKENS = 2048
#: A batch has at least this many rows. With fewer, a recurrent step spends most of its time loading
#: its weights from memory.
LEAST_ROWS = 8


class Windows(NamedTuple):
    """Windows over a sequence of tokens, each made of a core and a margin on either side.

    Every token is in the core of exactly one window, which gives its prediction. The margins
    overlap the neighbouring cores, and only give context. Each field is `[windows]`, and offsets
    count from the start of the whole sequence.
    """

    owner: np.ndarray  # This is the index of the run that each window is from.
    start: np.ndarray
    length: np.ndarray
    core_start: np.ndarray
    core_end: np.ndarray


def cut_windows(lengths: np.ndarray, most: int, margin: int = 0) -> Windows:
    """Cut runs of tokens, such as sentences, into windows of at most `most` tokens.

    The runs lie end to end, and `lengths` is `[runs]`. A long run gets cores of nearly equal
    length, and an empty run gets no window.
    """
    if len(lengths) and lengths.min() > 0 and lengths.max() <= most:
        # As a rule each run is one window, and a lone sentence is spared the steps below.
        ends = lengths.cumsum()
        starts = ends - lengths
        return Windows(np.arange(len(lengths)), starts, lengths, starts, ends)

    longest_core = most - 2 * margin
    cores_needed = (lengths + longest_core - 1) // longest_core  # This rounds up.
    window_counts = np.where(lengths > most, cores_needed, np.minimum(lengths, 1))

    # From here on, each array has an entry for each window.
    owner = np.repeat(np.arange(len(lengths)), window_counts)
    # A cumulative sum less the counts themselves gives where each run starts.
    first_window = (window_counts.cumsum() - window_counts)[owner]
    index_in_run = np.arange(len(owner)) - first_window
    windows_in_run = window_counts[owner]
    run_start = (lengths.cumsum() - lengths)[owner]
    run_length = lengths[owner]

    core_start = index_in_run * run_length // windows_in_run
    core_end = (index_in_run + 1) * run_length // windows_in_run
    start = np.maximum(core_start - margin, 0)
    end = np.minimum(core_end + margin, run_length)
    return Windows(
        owner, run_start + start, end - start, run_start + core_start, run_start + core_end
    )


def batches_by_length(lengths: np.ndarray, tokens: int = BATCH_TOKENS) -> Iterator[np.ndarray]:
    """Yield the rows of each batch, longest first. Rows of like length waste little on padding."""
    order = np.argsort(-lengths, kind="stable")
    first = 0
    while first < len(order):
        longest = lengths[order[first]]
        rows = order[first : first + max(tokens // longest, LEAST_ROWS)]
        yield rows
        first += len(rows)


def padded(tokens: np.ndarray, starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """Return these stretches of `[tokens]` as `[rows, longest]`, with -1 after each row's end."""
    columns = np.arange(lengths.max())
    # Indices past the end of `tokens` are clipped. They are padding, and are overwritten below.
    rows = tokens.take(starts[:, None] + columns, mode="clip")
    return np.where(columns < lengths[:, None], rows, -1)
