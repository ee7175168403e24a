"""The word features that training never changes: pretrained vectors of words and of subwords.

The module `word_table` describes how the tables are stored.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from ner_app.encoder.feature import WordFeature, Words
from ner_app.encoder.learned_features import WordShape
from ner_app.encoder.lexicon import Lexicon
from ner_app.encoder.onnx_file import FLOAT, INT32
from ner_app.encoder.word_table import (
    INSIDE,
    LETTER_CASES,
    LONGEST_SUBWORD,
    MOST_SUBWORDS,
    Table,
    subword_ids,
)
from ner_app.settings import LabellingSettings

if TYPE_CHECKING:
    import keras
    import tensorflow as tf

    from ner_app.encoder.encoder import Encoder
    from ner_app.encoder.graph_text import GraphWords
    from ner_app.encoder.onnx_file import ModelGraph


class FrozenVectors(WordFeature):
    """A pretrained vector for each folded word."""

    name = "vector_ids"
    is_vocabulary = True
    description = "1 + the folded word's place in `vector_words`, or 0"

    def is_used(self, settings: LabellingSettings, lexicon: Lexicon) -> bool:
        return lexicon.vectors is not None

    def encode(self, lexicon: Lexicon, words: Words) -> np.ndarray:
        return words.rows_in(lexicon.tables["vectors"])

    def lookup(self, lexicon: Lexicon, words: GraphWords) -> tf.Tensor:
        return words.ids_in(lexicon.tables["vectors"].words)

    def layer(self, encoder: Encoder, policy: str) -> keras.Layer:
        from ner_app.layers.words import QuantizedEmbedding

        return table_layer(QuantizedEmbedding, encoder.lexicon.tables["vectors"], "vectors", policy)

    def onnx(self, graph: ModelGraph) -> str:
        table = graph.encoder.lexicon.tables["vectors"]
        return decoded(graph, table, graph.rows_of(table.codes, self.name))

    def dropout(self, settings: LabellingSettings) -> float:
        return settings.vector_dropout


class CasedFrozenVectors(WordFeature):
    """A second pretrained vector, for the word in the letter case that it is written in."""

    name = "cased_ids"
    description = "`cased_rows[v][s % 4]`, where `v` is the word's vector id and `s` its shape id"

    def is_used(self, settings: LabellingSettings, lexicon: Lexicon) -> bool:
        return lexicon.cased is not None

    def encode(self, lexicon: Lexicon, words: Words) -> np.ndarray:
        folded_rows = FrozenVectors().encode(lexicon, words)
        cases = WordShape().encode(lexicon, words) % LETTER_CASES
        return lexicon.tables["cased"].rows(folded_rows, cases)

    def lookup(self, lexicon: Lexicon, words: GraphWords) -> tf.Tensor:
        import tensorflow as tf

        folded_rows = FrozenVectors().lookup(lexicon, words)
        cases = WordShape().lookup(lexicon, words) % LETTER_CASES
        rows = lexicon.tables["cased"].all_rows()
        return tf.gather_nd(rows, tf.stack([folded_rows, cases], axis=1))

    def layer(self, encoder: Encoder, policy: str) -> keras.Layer:
        from ner_app.layers.words import QuantizedEmbedding

        table = encoder.lexicon.tables["cased"]
        return table_layer(QuantizedEmbedding, table, "cased_vectors", policy)

    def onnx(self, graph: ModelGraph) -> str:
        table = graph.encoder.lexicon.tables["cased"]
        return decoded(graph, table, graph.rows_of(table.codes, self.name))

    def dropout(self, settings: LabellingSettings) -> float:
        return settings.vector_dropout


class Subwords(WordFeature):
    """The sum of a word's pretrained subword vectors, divided by the square root of their count."""

    name = "subword_ids"
    shape = (MOST_SUBWORDS,)
    is_segmentation = True
    description = (
        "From the folded word's start, 1 + the place in `subwords` of the longest match, again and "
        f"again, with `{INSIDE}` before all but the first. A character with no match gives 0, and "
        "0 pads on the right"
    )

    def is_used(self, settings: LabellingSettings, lexicon: Lexicon) -> bool:
        return lexicon.subwords is not None

    def encode(self, lexicon: Lexicon, words: Words) -> np.ndarray:
        return subword_ids(lexicon.tables["subwords"], words.folded)

    def lookup(self, lexicon: Lexicon, words: GraphWords) -> tf.Tensor:
        import tensorflow as tf

        # This is greedy longest-match segmentation, as in `subwords_of`, for all words at once.
        table = words.table_of(lexicon.tables["subwords"].words)
        sizes = tf.range(1, LONGEST_SUBWORD + 1)
        lengths = tf.strings.length(words.folded, unit="UTF8_CHAR")
        # Each round tries every size of subword at once, as `[words, sizes]`.
        repeated = tf.repeat(words.folded[:, None], LONGEST_SUBWORD, axis=1)
        zeros = tf.zeros_like(repeated, tf.int32)
        start = tf.zeros_like(lengths)
        ids = []
        for subword_index in range(MOST_SUBWORDS):
            # TensorFlow refuses a start at a word's end, so a finished word rereads a letter.
            starts = tf.minimum(start, lengths - 1)[:, None] + zeros
            candidates = tf.strings.substr(repeated, starts, sizes + zeros, "UTF8_CHAR")
            fits = tf.cast(start[:, None] + sizes <= lengths[:, None], tf.int32)
            if subword_index > 0:
                candidates = INSIDE + candidates
            candidate_ids = table.lookup(candidates) * fits
            # An id of 0 means no match. If no size matches, the word advances by one character.
            longest = tf.maximum(tf.reduce_max(sizes * tf.sign(candidate_ids), axis=1), 1)
            ids.append(tf.gather(candidate_ids, longest - 1, batch_dims=1))
            start += longest
        return tf.stack(ids, axis=1)

    def layer(self, encoder: Encoder, policy: str) -> keras.Layer:
        from ner_app.layers.words import QuantizedEmbeddingBag

        return table_layer(
            QuantizedEmbeddingBag, encoder.lexicon.tables["subwords"], "subwords", policy
        )

    def onnx(self, graph: ModelGraph) -> str:
        """Add the layer's nodes. Most ids are padding, so only the non-zero ones are decoded."""
        table = graph.encoder.lexicon.tables["subwords"]
        ids = self.ids(graph)
        is_known = graph("Greater", ids, np.int32(0))
        # This is `[known subwords, 2]`, with the word and the column of each non-zero id.
        known_positions = graph("Transpose", graph("NonZero", is_known))
        all_codes = graph.rows_of(table.codes, self.name, *self.shape)
        codes = graph("GatherND", all_codes, known_positions)
        width = table.codebooks.shape[0] * table.codebooks.shape[2]
        counts = graph("ReduceSum", graph("Cast", is_known, to=FLOAT), [1])
        zeros = graph("Mul", counts, np.zeros(width, np.float32))
        word_indices = graph("Slice", known_positions, [0], [1], [1])  # the first column
        vectors = decoded(graph, table, codes)
        # ScatterND adds each subword's vector to the row of its word.
        sums = graph("ScatterND", zeros, word_indices, vectors, reduction="add")
        return graph("Div", sums, graph("Sqrt", graph("Max", counts, np.float32(1))))

    def dropout(self, settings: LabellingSettings) -> float:
        return settings.vector_dropout


def table_layer(
    layer_class: type[keras.Layer], table: Table, name: str, policy: str
) -> keras.Layer:
    """Return a Keras layer that holds the table."""
    layer = layer_class(*table.codes.shape, table.codebooks.shape[2], name=name, dtype=policy)
    layer.set_weights([table.codes, table.codebooks.astype(np.float32)])
    return layer


def decoded(graph: ModelGraph, table: Table, codes: str) -> str:
    """Add the nodes that decode `[words, bytes]` product-quantised codes into vectors."""
    codebook_count, _, entry_width = table.codebooks.shape
    # The codebooks are stacked into one table, so byte `j` selects the row `256 * j + its value`.
    first_rows = 256 * np.arange(codebook_count, dtype=np.int32)
    rows = graph("Add", graph("Cast", codes, to=INT32), first_rows)
    subvectors = graph("Gather", table.codebooks.reshape(-1, entry_width).astype(np.float32), rows)
    return graph("Reshape", subvectors, [-1, codebook_count * entry_width])
