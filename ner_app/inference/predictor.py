"""What taggers and classifiers share."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import chain
from typing import Any

import numpy as np

from ner_app.encoding.lexicon import number_words
from ner_app.encoding.windows import padded
from ner_app.errors import DataError, warn
from ner_app.inference.loaded import Loaded
from ner_app.inference.runtime import Runtime
from ner_app.store.model import Model
from ner_app.text.scripts import script_counts
from ner_app.text.spans import Tokenised

# Enough texts at once that batches can be of like length, and words are encoded seldom.
_CHUNK_CHARACTERS, _CHUNK_TEXTS = 400_000, 8192
_SAMPLED_WORDS = 2000  # enough to tell which script most of a chunk is in


class Predictor(Loaded):
    def __init__(
        self, model: Model, runtime: Runtime, build_network: Callable[[], Any] | None = None
    ) -> None:
        super().__init__(model, runtime, build_network)
        self.labels, self.tokenizer = model.labels, model.lexicon.tokenizer
        self._checks_script = bool(model.lexicon.scripts)

    def encode(self, texts: Iterable[str]) -> dict[str, np.ndarray]:
        """The inputs of `keras_model`, and of ONNX and `.keras` exports, with a row a text."""
        texts = list(chain.from_iterable(chunks(texts, checked_text)))
        tokens = self.tokenizer.split(texts)
        if not tokens.words:
            raise DataError("There is nothing to encode: give at least one text with a word in it.")
        distinct: dict[str, int] = {}
        numbers = number_words(tokens.words, distinct)
        lengths = np.bincount(tokens.text, minlength=len(texts))
        arrays = self._model.lexicon.encode(list(distinct))
        arrays["tokens"] = padded(numbers, lengths.cumsum() - lengths, lengths)
        return {name: arrays[name] for name in self._model.inputs}

    def _summary(self) -> str:
        return ", ".join(self.labels)

    def _read(self, words: Sequence[str]) -> tuple[np.ndarray, Callable[[np.ndarray], np.ndarray]]:
        """A number for each of these words, and a function that scores batches of the numbers."""
        if self._checks_script:
            self._check_script("".join(words[:: len(words) // _SAMPLED_WORDS + 1]))
        distinct: dict[str, int] = {}
        numbers = number_words(words, distinct)
        return numbers, self._runtime.scorer(self._model.lexicon.encode(list(distinct)))

    def _check_script(self, sample: str) -> None:
        known = self._model.lexicon.scripts
        if sample.isascii() and "LATIN" in known:
            return
        counts = script_counts(Counter(sample))
        unseen = Counter({script: n for script, n in counts.items() if script not in known})
        if 2 * unseen.total() > counts.total():
            self._checks_script = False
            warn(
                f"Most of this text is in {unseen.most_common(1)[0][0].title()} script, which this "
                "model never learned, so its answers mean little. Train one on such text with "
                f"`ner-app train {self.task} DATA --out DIR`, and use it with --model DIR."
            )


def chunks(texts: Iterable[Any], check: Callable[[Any, str], Any]) -> Iterator[list[Any]]:
    """The texts, checked, a few thousand at a time. A wrong argument is refused at once."""
    if isinstance(texts, str | bytes | Tokenised):
        raise DataError("`pipe` takes a list of texts, not one string: call model(text) for one.")
    if isinstance(texts, Mapping) or hasattr(texts, "columns") or not isinstance(texts, Iterable):
        raise DataError(
            f"`pipe` takes a list of texts, not a {type(texts).__name__}: of a table, give one "
            'column, such as frame["text"].'
        )

    def gather() -> Iterator[list[Any]]:
        chunk, size = [], 0
        for number, text in enumerate(texts):
            chunk.append(text if type(text) is str else check(text, f"Text {number}"))
            size += len(chunk[-1].text if isinstance(chunk[-1], Tokenised) else chunk[-1])
            if size >= _CHUNK_CHARACTERS or len(chunk) == _CHUNK_TEXTS:
                yield chunk
                chunk, size = [], 0
        if chunk:
            yield chunk

    return gather()


def checked_text(text: Any, name: str) -> str:
    if isinstance(text, str):
        return str(text)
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
