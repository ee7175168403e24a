"""The pieces of text that redaction reads, and what it finds in them.

A miss costs more than a false alarm, so redaction does not take a tagger's best path. It takes
every run of words whose marginal probabilities under the CRF are high enough.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np

from ner_app.rules.matchers import Match
from ner_app.tasks.ner.tags import BEGIN, SINGLE
from ner_app.text.tokenizer import Tokens

#: This table turns "ada_lovelace.txt" into "ada lovelace txt", which has the same offsets.
JOINERS_TO_SPACES = str.maketrans("_.+-/", " " * 5)


class Piece(NamedTuple):
    """A stretch of a document's text, with what its place there says about it.

    `reading` says what kind of text it is, and so how readily it is redacted:

    - `prose` is ordinary text.
    - `title` is a header or a file's name. The tagger must be confident of a name to redact it.
    - `code` is a key or a class. Only a name that was found elsewhere in the document is redacted.
    - `identifier` is an id, an amount or a time. It is not taken for a phone or card number.
    """

    text: str
    reading: Literal["prose", "title", "code", "identifier"] = "prose"
    known: tuple[Match, ...] = ()  # details that a header or the format gives away
    column: str = ""
    #: If this is false, the piece is left out of the output, and is only searched for details.
    is_written: bool = True


@dataclass(slots=True)
class Findings:
    """What the first pass found in one piece."""

    matches: list[Match] = field(default_factory=list)
    #: These are the spans that a user's rule protects from redaction.
    vetoes: list[Match] = field(default_factory=list)
    #: These are among `matches` too, but are not looked for in the rest of a long document.
    doubtful: set[Match] = field(default_factory=set)
    #: This has the start of each everyday word, in order, as an offset in the normalised text.
    everyday_words: list[int] = field(default_factory=list)
    unread_scripts: set[str] = field(default_factory=set)


class WordRun(NamedTuple):
    """Neighbouring words that a tagger may take for one name or detail."""

    text_index: int
    match: Match
    probability: float  # This is the probability of its least probable word.


def word_runs(
    tokens: Tokens, marginals: np.ndarray, labels: Sequence[str], is_chosen: np.ndarray
) -> Iterator[WordRun]:
    """Join the chosen words into runs, and give each run the label that is likeliest over it.

    Args:
        marginals: `[words, labels, 4]`, where the last axis is the tag's prefix: B, I, E or S.
        is_chosen: `[words]`.
    """
    chosen = is_chosen.nonzero()[0]
    if not len(chosen):
        return
    probabilities = marginals.sum(axis=(1, 2))
    # A new run starts after a gap, at a sentence's start, or at a word whose tags B and S hold
    # more than half of its probability.
    follows_gap = np.concatenate([[True], np.diff(chosen) > 1])
    opening_probabilities = marginals[chosen][:, :, [BEGIN, SINGLE]].sum(axis=(1, 2))
    has_opening_tag = opening_probabilities > probabilities[chosen] / 2
    opens_run = follows_gap | has_opening_tag | tokens.opens_sentence[chosen]
    for run in np.split(chosen, opens_run.nonzero()[0][1:]):
        # Punctuation at a run's edge identifies nobody, so it is not redacted.
        words = [word for word in run.tolist() if any(map(str.isalnum, tokens.words[word]))]
        if not words:
            continue
        label = labels[marginals[run].sum(axis=(0, 2)).argmax()]
        match = Match(int(tokens.starts[words[0]]), int(tokens.ends[words[-1]]), label)
        yield WordRun(int(tokens.text[words[0]]), match, float(probabilities[words].min()))
