"""Finds the tokens of spans that are given in characters, and the sentences that hold them."""

from collections.abc import Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np

from ner_app.text.spans import Offsets
from ner_app.text.tokenizer import Tokenizer, Tokens


class AlignedSpans(NamedTuple):
    """The sentences that hold a span, and where each span lies among their tokens.

    A span has every token that it overlaps, so one that cuts a word has that whole word. If it
    holds nothing but blanks, its `end` equals its `first`.
    """

    tokens: Tokens
    first: np.ndarray  # [spans], the index of each span's first token
    end: np.ndarray  # [spans], the index after its last token


def align(tokenizer: Tokenizer, texts: Sequence[str], offsets: Sequence[Offsets]) -> AlignedSpans:
    """Tokenise the texts, and locate their spans. `offsets` has the spans of each text."""
    tokens = tokenizer.split(
        [text if len(spans) else "" for text, spans in zip(texts, offsets, strict=True)]
    )

    # With the texts laid end to end, one binary search finds the tokens of all the spans.
    origins = np.cumsum([0, *map(len, texts)])
    span_origins = np.repeat(origins[:-1], [len(spans) for spans in offsets])
    edges = np.array([span for spans in offsets for span in spans], np.int64).reshape(-1, 2)
    token_origins = origins[tokens.text]
    first = np.searchsorted(token_origins + tokens.ends, span_origins + edges[:, 0], "right")
    end = np.searchsorted(token_origins + tokens.starts, span_origins + edges[:, 1], "left")
    return _without_other_sentences(AlignedSpans(tokens, first, np.maximum(first, end)))


def _without_other_sentences(spans: AlignedSpans) -> AlignedSpans:
    """Drop the sentences that hold no part of a span, since nobody needs their scores."""
    tokens, first, end = spans
    # The running sum of the spans that begin, less those that end, counts the spans at each token.
    size = len(tokens.words) + 1
    changes = np.bincount(first, minlength=size) - np.bincount(end, minlength=size)
    is_in_span = changes.cumsum()[:-1] > 0

    sentence_ids = tokens.opens_sentence.cumsum()
    is_kept = np.isin(sentence_ids, sentence_ids[is_in_span])
    kept_tokens = Tokens(
        list(compress(tokens.words, is_kept.tolist())),
        tokens.starts[is_kept],
        tokens.ends[is_kept],
        tokens.text[is_kept],
        tokens.opens_sentence[is_kept],
    )
    # A token's new index is the number of kept tokens before it.
    kept_before = np.append(0, is_kept.cumsum())
    return AlignedSpans(kept_tokens, kept_before[first], kept_before[end])
