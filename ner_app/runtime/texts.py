"""What a model is given: texts, raw or already cut into tokens, and options for its answers.

Texts are checked, and streamed in chunks.
"""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from itertools import chain, groupby
from typing import Any, TypeVar

import numpy as np

from ner_app.errors import DataError, SettingsError, warn
from ner_app.formats.corpus import listed, quoted
from ner_app.text.spans import Tokenised, join_tokens
from ner_app.text.tokenizer import Tokens
from ner_app.text.windows import SENTENCE_MARGIN, SENTENCE_WINDOW, Windows, cut_windows

Given = TypeVar("Given")  # A string, or something that has one as its `text`.
# A chunk ends at either of these limits. Large chunks let texts of similar length be batched
# together, and share the work for each distinct word. Small ones take less memory.
_CHUNK_CHARACTERS = 125_000
_CHUNK_TEXTS = 4096


def chunks(
    texts: Iterable[object], check: Callable[[object, str], Given], takes_strings: bool = True
) -> Iterator[list[Given]]:
    """Yield the texts, checked, a few thousand at a time. A wrong argument is refused at once.

    With `takes_strings`, a plain string is known to be right, and is spared the check.
    """
    if isinstance(texts, str | bytes | Tokenised):
        raise DataError("`pipe` takes a list of texts, not one string: call model(text) for one.")
    if isinstance(texts, Mapping) or hasattr(texts, "columns") or not isinstance(texts, Iterable):
        raise DataError(
            f"`pipe` takes a list of texts, not a {type(texts).__name__}: of a table, give one "
            'column, such as frame["text"].'
        )

    # The generator is an inner function so that the checks above run before the first `next`.
    def gather() -> Iterator[list[Given]]:
        chunk: list[Given] = []
        characters = 0
        for number, text in enumerate(texts):
            checked: Any = text
            if not (takes_strings and type(text) is str):
                checked = check(text, f"Text {number}")
            chunk.append(checked)
            characters += len(checked if isinstance(checked, str) else checked.text)
            if characters >= _CHUNK_CHARACTERS or len(chunk) == _CHUNK_TEXTS:
                yield chunk
                chunk = []
                characters = 0
        if chunk:
            yield chunk

    return gather()


def checked_text(text: object, name: str) -> str:
    """Return the text if it is a string, and otherwise say what is wrong with it."""
    if isinstance(text, str):
        return str(text)
    # This recognises pandas's NA without importing pandas. Only NaN is unequal to itself.
    if (
        text is None
        or type(text).__name__ == "NAType"
        or (isinstance(text, float) and text != text)
    ):
        raise DataError(
            f"{name} is missing ({text!r}; pandas reads an empty cell as NaN): fill the gaps "
            'first, as with column.fillna("").'
        )
    remedy = "use `pipe` for several texts" if isinstance(text, list) else "give a string"
    raise DataError(f"{name} is a {type(text).__name__}, not a string: {remedy}.")


Text = str | Tokenised | Sequence[str]
Types = str | Iterable[str]  # Labels, as a list or as one string such as "PER,ORG".

_SYNONYMS = {"per": "person", "person": "per"}


def checked_sentence(text: object, name: str) -> str | Tokenised:
    """Return a raw text, or one sentence given as a list of its tokens."""
    if isinstance(text, Tokenised):
        return text
    if not isinstance(text, list | tuple | np.ndarray):
        return checked_text(text, name)
    if not all(isinstance(token, str) for token in text):
        raise DataError(f"{name} is a list, but not of strings: give a text, or its tokens.")
    # A user may pass a list of texts by mistake. Real tokens seldom hold a space ("t ex" does), so
    # this warns if at least half of them do, or if the longest such token has over three words.
    spaced = [token for token in text if " " in token.strip()]
    if spaced and (2 * len(spaced) >= len(text) or len(max(spaced, key=len).split()) > 3):
        warn(
            f"A list is read as one sentence's tokens, and {spaced[0][:40]!r} looks like a text of "
            "its own. For several texts, use `pipe`, with each as a string."
        )
    return join_tokens(list(text))


def runs_of_one_kind(texts: Iterable[Text]) -> Iterator[list]:
    """Yield the texts in chunks, each of which is all raw or all tokenised."""
    batches = chunks(texts, checked_sentence)
    return (list(run) for batch in batches for _, run in groupby(batch, type))


def given_tokens(sentences: Sequence[Tokenised]) -> Tokens:
    """Convert sentences that are already tokenised into the tokenizer's `Tokens`."""
    words = [text[start:end] for text, tokens in sentences for start, end in tokens]
    # The offsets are flattened to start, end, start, end, ... and then split into two arrays.
    offsets = chain.from_iterable(chain.from_iterable(tokens for _, tokens in sentences))
    starts, ends = np.fromiter(offsets, np.int64).reshape(-1, 2).T
    text_ids = np.repeat(np.arange(len(sentences)), [len(tokens) for _, tokens in sentences])
    # Each text is one sentence, so a sentence opens wherever the id changes. The -1 makes the very
    # first token count as a change.
    opens_sentence = np.diff(text_ids, prepend=-1) > 0
    return Tokens(words, starts, ends, text_ids, opens_sentence)


def sentence_windows(tokens: Tokens) -> Windows:
    """Return a window for each sentence, or several for a very long one."""
    boundaries = np.append(tokens.opens_sentence.nonzero()[0], len(tokens.words))
    return cut_windows(boundaries[1:] - boundaries[:-1], SENTENCE_WINDOW, SENTENCE_MARGIN)


def checked_score(min_score: float) -> float:
    if not 0 <= min_score <= 1:
        raise SettingsError(f"The least score is a probability: give 0 to 1, not {min_score}.")
    return min_score


def chosen_labels(types: Types, labels: Collection[str]) -> set[str]:
    """Return the labels that `types` names, in any letter case."""
    raw_names = types.split(",") if isinstance(types, str) else types
    names = [name.strip() for name in raw_names if name.strip()]
    selected_labels = set()
    # Naming no type at all is refused like an unknown one.
    for name in names or [""]:
        spellings = name.casefold(), _SYNONYMS.get(name.casefold())
        matching = {label for label in labels if label.casefold() in spellings}
        if not matching:
            raise SettingsError(
                f"--types names {quoted(name)}, which neither the model nor its rules find. "
                f"Choose among {listed(dict.fromkeys(labels), 60)}."
            )
        selected_labels |= matching
    return selected_labels
