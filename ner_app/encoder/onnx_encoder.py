"""The encoder in ONNX's operators. It must give the same results as `keras_encoder`.

Time comes first in the arrays here, as ONNX's recurrent operators have it.
"""

from typing import NamedTuple

import numpy as np

from ner_app.encoder import int8
from ner_app.encoder.encoder import PAIR_PRIME, PAIR_ROWS
from ner_app.encoder.onnx_file import INT32, INT64, ModelGraph

# A gate with this bias is always open, because σ(30) is 1 in float32.
_ALWAYS_OPEN = 30.0
# ONNX's Slice needs an end index. One that is past any real length means "to the end".
_TO_THE_END = 1 << 31


class OnnxStates(NamedTuple):
    """The names of what a head reads in the graph."""

    states: str  # [time, batch, width]
    tokens: str  # [time, batch], with -1 in the padding
    mask: str  # [time, batch]
    lengths: str  # [batch]


def word_vectors(graph: ModelGraph) -> str:
    """Join each distinct word's features, and project them to `[words, input_units]`."""
    features = [feature.onnx(graph) for feature in graph.encoder.features]
    vectors = graph.dense(graph("Concat", *features, axis=1), "projection")
    if int8.is_pinned(graph) and not graph.settings.pair_units:
        return int8.pinned(graph, vectors, rank=2)
    return vectors


def token_inputs(graph: ModelGraph) -> tuple[str, str, str]:
    """Add the input `tokens`. Return it with time first, and then its mask and its lengths."""
    tokens = graph("Transpose", graph.input("tokens", INT32, "batch", "time"))
    mask = graph("GreaterOrEqual", tokens, np.int32(0))
    lengths = graph("ReduceSum", graph("Cast", mask, to=INT32), [0], keepdims=0)
    return tokens, mask, lengths


def directions_of(graph: ModelGraph) -> list[str]:
    return ["forward"] if graph.settings.one_direction else ["forward", "backward"]


def encode_in_context(graph: ModelGraph, vectors: str) -> OnnxStates:
    """Give each token its word's vector, and run the recurrent stack over the sentences."""
    tokens, mask, lengths = token_inputs(graph)
    token_vectors = graph("Gather", vectors, tokens)
    if graph.settings.pair_units:
        token_vectors = graph("Add", token_vectors, pair_vectors(graph, tokens, mask))
        if int8.is_pinned(graph):
            token_vectors = int8.pinned(graph, token_vectors, rank=3)
    return OnnxStates(recurrent_stack(graph, token_vectors, lengths), tokens, mask, lengths)


def recurrent_stack(graph: ModelGraph, states: str, lengths: str, first_layer: int = 0) -> str:
    """Turn `[time, batch, features]` into the top layer's states, `[time, batch, width]`."""
    for layer_index in range(first_layer, graph.settings.layers):
        by_direction = graph(
            "Transpose", _layer(graph, states, lengths, layer_index), perm=[0, 2, 1, 3]
        )
        # This joins the directions. In ONNX's Reshape, a 0 keeps that axis's size.
        outputs = graph("Reshape", by_direction, [0, 0, -1])
        # Every layer above the first has a residual connection.
        states = graph("Add", states, outputs) if layer_index else outputs
    return int8.unpinned(graph, states, graph.settings.units) if int8.is_pinned(graph) else states


def _layer(graph: ModelGraph, inputs: str, lengths: str, layer_index: int) -> str:
    """Add one recurrent layer, whose output is `[time, directions, batch, units]`."""
    settings = graph.settings
    directions = directions_of(graph)
    by_direction = [cell_weights(graph, f"{direction}_{layer_index}") for direction in directions]
    # This gives W, R and B, each with a first axis for the directions.
    weights = [np.stack(arrays) for arrays in zip(*by_direction, strict=True)]
    if int8.is_pinned(graph):
        # Word vectors have one pair of pins. A lower layer's outputs have one for each direction.
        pinned_parts = len(directions) if layer_index else 1
        return int8.lstm(graph, inputs, lengths, weights, pinned_parts)
    operators: dict[str, tuple[str, dict[str, object]]] = {
        "rnn": ("RNN", {"activations": [settings.activation.capitalize()] * len(directions)}),
        "simplified-gru": ("GRU", {"linear_before_reset": 1}),
        "gru": ("GRU", {"linear_before_reset": 0}),
        "gru-reset-after": ("GRU", {"linear_before_reset": 1}),
        "lstm": ("LSTM", {}),
    }
    operator, attributes = operators[settings.cell]
    attributes["direction"] = "forward" if settings.one_direction else "bidirectional"
    return graph(
        operator, inputs, *weights, lengths, result="", hidden_size=settings.units, **attributes
    )


def cell_weights(graph: ModelGraph, name: str) -> tuple[np.ndarray, ...]:
    """Return one direction's kernel W, recurrent kernel R and bias B, in ONNX's order of gates."""
    cell = graph.settings.cell
    units = graph.settings.units
    weights = graph.weights
    recurrent = [weights[n] for n in sorted(weights) if n.startswith(f"{name}/recurrent")]
    # The kernel, the recurrent kernel and the bias are stacked, so that one reordering of the
    # gates' columns serves all three.
    stacked = np.vstack([weights[f"{name}/kernel"], np.hstack(recurrent), weights[f"{name}/bias"]])
    blocks = np.hsplit(stacked, stacked.shape[1] // units)
    if cell == "lstm":
        input_gate, forget_gate, candidate, output_gate = blocks
        blocks = [input_gate, output_gate, forget_gate, candidate]
    elif cell != "rnn":
        # The simplified GRU is a GRU whose reset gate is always open.
        no_reset = np.zeros_like(blocks[0])
        no_reset[-1] = _ALWAYS_OPEN
        if cell == "simplified-gru":
            blocks = [blocks[0], no_reset, blocks[1]]
        update_gate, reset_gate, candidate = blocks
        # ONNX's update gate is 1 minus ours. Negating the weights gives that: σ(−a) = 1 − σ(a).
        blocks = [-update_gate, reset_gate, candidate]
    # The last row is the bias, and the `units` rows above it are the recurrent kernel.
    kernel, recurrent_kernel, (bias,) = np.vsplit(np.hstack(blocks), [-units - 1, -1])
    # ONNX adds a second, recurrent bias, which our cells do not have.
    return kernel.T, recurrent_kernel.T, np.concatenate([bias, np.zeros_like(bias)])


def pair_vectors(graph: ModelGraph, tokens: str, mask: str) -> str:
    """Add the ONNX form of `PairEmbedding` and its projection: `[time, batch, input_units]`."""
    feature = graph.encoder.pair_key
    word_keys = graph.input(feature.name, INT32, "words", *feature.shape)
    word_keys = graph("Gather", word_keys, np.int64(0), axis=1) if feature.shape else word_keys
    token_keys = graph("Where", mask, graph("Gather", word_keys, tokens), np.int32(0))
    # An id of 0 goes before the first token and after the last, so every token has two neighbours.
    token_keys = graph("Pad", graph("Cast", token_keys, to=INT64), [1, 0, 1, 0])

    def neighbours(values: str) -> tuple[str, str]:
        """Return `values[:-1]` and `values[1:]`, along the time axis."""
        return graph("Slice", values, [0], [-1]), graph("Slice", values, [1], [_TO_THE_END])

    left_keys, right_keys = neighbours(token_keys)
    hashes = graph("Add", graph("Mul", left_keys, np.int64(PAIR_PRIME)), right_keys)
    rows = graph("Mod", hashes, np.int64(PAIR_ROWS))
    vectors = graph("Gather", graph.weights["token_pairs/table"], rows)
    pairs = graph("Concat", *neighbours(vectors), axis=2)
    return graph.dense(pairs, "pair_projection")
