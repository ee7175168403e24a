"""The first LSTM layer, with its input product done once for each distinct word.

A step computes `x @ W + h @ U + b`. In the first layer `x` is a word's vector, so `x @ W` depends
on the word alone, and is two thirds of the arithmetic. ONNX's LSTM operator repeats it for every
token, so here the layer is written out as a loop that looks the product up. The loop has a fixed
cost for each step, and so pays only for a large batch.

The operations are those of ONNX Runtime's own LSTM, in its order, so that in 8 bits even the
rounding is the same.
"""

import numpy as np

from ner_app.encoder import int8
from ner_app.encoder.encoder import Encoder
from ner_app.encoder.onnx_encoder import (
    OnnxStates,
    cell_weights,
    directions_of,
    recurrent_stack,
    token_inputs,
)
from ner_app.encoder.onnx_file import FLOAT, INT32, Graph, ModelGraph

_GATES = 4


def can_fold(encoder: Encoder) -> bool:
    """Say whether the first layer is an LSTM whose input depends on the word alone."""
    return encoder.settings.cell == "lstm" and not encoder.settings.pair_units


def input_products(graph: ModelGraph, vectors: str) -> str:
    """Add each word's `x @ W`, with the directions side by side: `[words, directions × gates]`."""
    kernel = np.hstack([_weights(graph, direction)[0] for direction in directions_of(graph)])
    if int8.is_pinned(graph):
        zeros_for_pins = [(0, int8.PINS), (0, 0)]
        return int8.bounded_product(graph, vectors, np.pad(kernel, zeros_for_pins), graph.bound)
    return graph("MatMul", vectors, kernel)


def padding_products(graph: ModelGraph) -> dict[str, np.ndarray]:
    """Return what stands for `x @ W` in the padding, by the name of each direction's input.

    It cancels the bias. From a state of zeros the candidate is then tanh(0) = 0, so the backward
    direction reaches a row's last token with its state still at zero.
    """
    return {direction: -_weights(graph, direction)[2] for direction in directions_of(graph)}


def encode_folded(graph: ModelGraph) -> OnnxStates:
    """Add what `encode_in_context` does, but read the words' products in place of their vectors.

    Each direction has an input of its own name. Its last row, which the token -1 picks, is for the
    padding.
    """
    tokens, mask, lengths = token_inputs(graph)
    batch_size = graph("Shape", lengths)
    zeros = graph("ConstantOfShape", graph("Concat", batch_size, [graph.settings.units], axis=0))
    halves = []
    for direction in directions_of(graph):
        products = graph.input(direction, FLOAT, "rows", _GATES * graph.settings.units)
        is_reversed = [int(direction == "backward")]
        # Scan calls the step for each row of `tokens`. It gives the last h and c, and every h.
        _, _, outputs = graph.with_results(
            3,
            "Scan",
            zeros,
            zeros,
            tokens,
            body=_step(graph, direction, products),
            num_scan_inputs=1,
            scan_input_directions=is_reversed,
            scan_output_directions=is_reversed,
        )
        halves.append(outputs)
        if int8.is_pinned(graph):
            halves.append(int8.state_pins(graph, tokens))
    states = graph("Concat", *halves, axis=2)
    return OnnxStates(recurrent_stack(graph, states, lengths, first_layer=1), tokens, mask, lengths)


def _step(graph: ModelGraph, direction: str, products: str) -> bytes:
    """Return the loop's body: i, o, f = σ(z);  c' = f * c + i * tanh(z);  h' = o * tanh(c')."""
    _, recurrent, bias = _weights(graph, direction)
    state_shape = ("batch", graph.settings.units)
    step = Graph(prefix=f"{direction}/")
    h = step.input("h", FLOAT, *state_shape)
    c = step.input("c", FLOAT, *state_shape)
    tokens_now = step.input("tokens_now", INT32, "batch")

    if int8.is_pinned(graph):
        from_state = int8.bounded_product(step, h, recurrent, bound=1)
    else:
        from_state = step("MatMul", h, recurrent)
    from_word = step("Gather", products, tokens_now)
    z = step("Add", step("Add", from_state, from_word), bias)
    zi, zo, zf, zc = step.with_results(_GATES, "Split", z, axis=1)
    kept = step("Mul", step("Sigmoid", zf), c)
    written = step("Mul", step("Sigmoid", zi), step("Tanh", zc))
    new_c = step("Add", kept, written)
    new_h = step("Mul", step("Sigmoid", zo), step("Tanh", new_c))
    return step.as_body([new_h, new_c, step("Identity", new_h)], state_shape)


def _weights(graph: ModelGraph, direction: str) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the first layer's W, U and b, with their columns in ONNX's order of gates."""
    kernel, recurrent, biases = cell_weights(graph, f"{direction}_0")
    return kernel.T, recurrent.T, biases[: len(kernel)]
