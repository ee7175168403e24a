"""What a model with `pair_units` hashes for each pair of neighbours, and the ONNX twin of that."""

from typing import TYPE_CHECKING

import numpy as np

from ner_app.runtime.onnx_file import INT32, INT64, ModelGraph

if TYPE_CHECKING:
    from ner_app.features.feature import WordFeature
    from ner_app.store.model import Model

ROWS, PRIME = 65_521, 1_000_003


def key_feature(model: "Model") -> "WordFeature":
    """The feature whose first id stands for a token: its frozen table's, or the learned words'."""
    return [f for f in model.features if f.is_vocabulary or f.is_segmentation][-1]


def pair_vectors(graph: ModelGraph, tokens: str, mask: str) -> str:
    """`[time, batch, input_units]`, as `PairEmbedding` and its projection give."""
    feature = key_feature(graph.model)
    keys = graph.input(feature.name, INT32, "words", *feature.shape)
    keys = graph("Gather", keys, np.int64(0), axis=1) if feature.shape else keys
    placed = graph("Where", mask, graph("Gather", keys, tokens), np.int32(0))
    placed = graph("Pad", graph("Cast", placed, to=INT64), [1, 0, 1, 0])

    def neighbours(values: str) -> tuple[str, str]:
        return graph("Slice", values, [0], [-1]), graph("Slice", values, [1], [1 << 31])

    before, after = neighbours(placed)
    rows = graph("Mod", graph("Add", graph("Mul", before, np.int64(PRIME)), after), np.int64(ROWS))
    pairs = graph(
        "Concat", *neighbours(graph("Gather", graph.weights["token_pairs/table"], rows)), axis=2
    )
    return graph.dense(pairs, "pair_projection")
