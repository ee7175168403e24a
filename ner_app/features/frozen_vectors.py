"""Pretrained word vectors, which training never changes. `word_table` has their format."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from ner_app.features.feature import WordFeature, Words
from ner_app.features.lexicon import Lexicon
from ner_app.features.word_table import WordVectors
from ner_app.runtime.onnx_file import INT32
from ner_app.settings import Settings

if TYPE_CHECKING:
    import keras
    import tensorflow as tf

    from ner_app.exporting.graph_text import GraphWords
    from ner_app.runtime.onnx_file import ModelGraph
    from ner_app.store.model import Model


class FrozenVectors(WordFeature):
    name, is_vocabulary = "vector_ids", True
    description = "1 + the folded word's place in `vector_words`, or 0"

    def is_used(self, settings: Settings, lexicon: Lexicon) -> bool:
        return lexicon.vectors is not None

    def encode(self, lexicon: Lexicon, words: Words) -> np.ndarray:
        return words.ids_in(_table(lexicon).rows)

    def lookup(self, lexicon: Lexicon, words: GraphWords) -> tf.Tensor:
        return words.ids_in(_table(lexicon).words)

    def layer(self, model: Model, policy: str) -> keras.Layer:
        from ner_app.layers.words import QuantizedEmbedding

        return table_layer(QuantizedEmbedding, _table(model.lexicon), "vectors", policy)

    def onnx(self, graph: ModelGraph) -> str:
        table = _table(graph.model.lexicon)
        return decoded(graph, table, graph.rows_of(table.codes, self.name))

    def dropout(self, settings: Settings) -> float:
        return settings.vector_dropout


def table_layer(kind: type[keras.Layer], table: WordVectors, name: str, policy: str) -> keras.Layer:
    layer = kind(*table.codes.shape, table.codebooks.shape[2], name=name, dtype=policy)
    layer.set_weights([table.codes, table.codebooks.astype(np.float32)])
    return layer


def decoded(graph: ModelGraph, table: WordVectors, codes: str) -> str:
    count, _, numbers = table.codebooks.shape
    entries = graph("Add", graph("Cast", codes, to=INT32), 256 * np.arange(count, dtype=np.int32))
    picks = graph("Gather", table.codebooks.reshape(-1, numbers).astype(np.float32), entries)
    return graph("Reshape", picks, [-1, count * numbers])


def _table(lexicon: Lexicon) -> WordVectors:
    assert lexicon.vectors
    return lexicon.vectors
