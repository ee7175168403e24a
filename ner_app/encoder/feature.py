"""The contract of a word feature, and the words that it is given."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from itertools import repeat
from typing import TYPE_CHECKING

import numpy as np

from ner_app.encoder.lexicon import Lexicon
from ner_app.encoder.onnx_file import INT32
from ner_app.encoder.word_table import WordVectors
from ner_app.settings import LabellingSettings
from ner_app.text.characters import code_points
from ner_app.text.tokenizer import Tokenizer

if TYPE_CHECKING:
    import keras
    import tensorflow as tf

    from ner_app.encoder.encoder import Encoder
    from ner_app.encoder.graph_text import GraphWords
    from ner_app.encoder.onnx_file import ModelGraph

#: Features read this many characters of a word. Of a longer word, they read the first 8 and the
#: last 8.
WORD_WIDTH = 16


class Words:
    """Distinct words, as features read them. `GraphWords` is the same in TensorFlow operations.

    Attributes:
        spelt, folded: The words as they are written, and in lower case.
        mask: `[words, WORD_WIDTH]`, which is true where a word has a character.
        classes: `[words, WORD_WIDTH]`, each character's class in `ner_app.text.characters`.
        folded_codes: `[words, WORD_WIDTH]`, each folded character's code point.
    """

    def __init__(self, spelt: Sequence[str], tokenizer: Tokenizer) -> None:
        spelt = tokenizer.composed(spelt)
        lengths = np.fromiter(map(len, spelt), np.int64)[:, None]
        columns = np.arange(WORD_WIDTH)
        # The second half of the columns skips the middle of a word that is too long.
        skipped = np.maximum(lengths - WORD_WIDTH, 0) * (columns >= WORD_WIDTH // 2)
        word_starts = lengths.cumsum(axis=0) - lengths  # in all the words joined together
        character_indices = word_starts + columns + skipped
        # Columns past a word's end read whatever follows it, and `mask` marks them as padding.
        # The added space keeps the array from being empty.
        codes = code_points("".join(spelt) + " ").take(character_indices, mode="clip")
        self.spelt = spelt
        self.folded = tokenizer.fold(spelt)
        self.mask = lengths > columns
        self.classes = tokenizer.classes.take(codes)
        self.folded_codes = tokenizer.folds.take(codes)
        self._rows_by_table: dict[int, np.ndarray] = {}

    def rows_in(self, table: WordVectors) -> np.ndarray:
        """Return each folded word's row in a table, or 0. Two features may share the look-up."""
        if id(table) not in self._rows_by_table:
            self._rows_by_table[id(table)] = self.ids_in(table.rows_for(self.folded))
        return self._rows_by_table[id(table)]

    def ids_in(self, vocabulary: Mapping[str, int]) -> np.ndarray:
        """Return each folded word's id in the vocabulary, or 0 for an unknown word."""
        # This calls `vocabulary.get(word, 0)` for each word, without a loop in Python.
        return np.fromiter(map(vocabulary.get, self.folded, repeat(0)), np.int32, len(self.folded))


class WordFeature(ABC):
    """Turns each distinct word into int32 ids, and those into a vector, whatever its context.

    Prediction imports this class's module, so the Keras side imports TensorFlow inside methods.
    """

    #: The name of its input to the network.
    name: str
    #: The shape of one word's ids.
    shape: tuple[int, ...] = ()
    #: Tells the user of an exported network how to compute the ids.
    description: str = ""
    #: Whether its id is the word's index in a vocabulary.
    is_vocabulary = False
    #: Whether its ids are the word's subwords, in order.
    is_segmentation = False

    def is_used(self, settings: LabellingSettings, lexicon: Lexicon) -> bool:
        return self.name in settings.extra_features

    @abstractmethod
    def encode(self, lexicon: Lexicon, words: Words) -> np.ndarray:
        """Return the ids, `[words, *shape]`."""

    @abstractmethod
    def lookup(self, lexicon: Lexicon, words: GraphWords) -> tf.Tensor:
        """Return the same ids in a SavedModel."""

    @abstractmethod
    def layer(self, encoder: Encoder, policy: str) -> keras.layers.Layer:
        """Return the layer that turns ids into `[words, units]`. Its name names its weights."""

    @abstractmethod
    def onnx(self, graph: ModelGraph) -> str:
        """Add the same layer as ONNX nodes, and return the name of its result."""

    def ids(self, graph: ModelGraph) -> str:
        """Add the feature's input to an ONNX graph, and return its name."""
        return graph.input(self.name, INT32, "words", *self.shape)

    def dropout(self, settings: LabellingSettings) -> float:
        """Return the fraction of words whose ids training sets to 0, the unknown word."""
        return 0.0

    def transferred(self, base: Encoder, lexicon: Lexicon) -> dict[str, np.ndarray]:
        """Return those of `base`'s weights that must change to fit a larger lexicon."""
        return {}


def embedding(name: str, rows: int, units: int | None, spread: float, policy: str) -> keras.Layer:
    """Return a learned table whose numbers start at random, with this standard deviation."""
    import keras

    initializer = keras.initializers.RandomNormal(stddev=spread)
    return keras.layers.Embedding(rows, units, initializer, name=name, dtype=policy)
