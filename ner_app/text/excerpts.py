"""Finds the sentence around a mention, for a table or a page that cannot repeat a whole text."""

from bisect import bisect_left, bisect_right

from ner_app.text.tokenizer import Tokenizer

# A sentence is cut this many characters from the mention, since some texts have no full stops.
MAX_CONTEXT_CHARACTERS = 300


class Sentences:
    """A text's sentences, as a model's tokenizer finds them. With none, the text is one."""

    def __init__(self, text: str, tokenizer: Tokenizer | None) -> None:
        self._text = text
        starts = []
        if tokenizer is not None:
            tokens = tokenizer.split([text])
            starts = tokens.starts[tokens.opens_sentence].tolist()
        self._boundaries = [0, *starts, len(text)]

    def offsets_around(self, start: int, end: int) -> tuple[int, int]:
        """Return the sentence that holds `text[start:end]`, or the sentences that it runs over."""
        # Binary search finds the last boundary at or before `start`, and the first from `end` on.
        first = self._boundaries[bisect_right(self._boundaries, start) - 1]
        last = self._boundaries[bisect_left(self._boundaries, end)]
        return max(first, start - MAX_CONTEXT_CHARACTERS), min(last, end + MAX_CONTEXT_CHARACTERS)

    def around(self, start: int, end: int) -> str:
        """Return the same as text, without the white space at its edges."""
        first, last = self.offsets_around(start, end)
        return self._text[first:last].strip()
