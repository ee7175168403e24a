"""Matrix products in 8-bit integers, whose results do not depend on the rest of the batch.

Dynamic quantisation takes its scale from the minimum and the maximum of a whole batch, so a text's
scores would depend on the other texts in it. To prevent that, a dense layer here scales each row on
its own. The LSTM's inputs and state get two extra constant columns, called *pins*, which are always
the maximum and the minimum, and so fix the scale.
"""

from collections.abc import Mapping
from typing import TypeGuard

import numpy as np

from ner_app.encoder.encoder import Encoder
from ner_app.encoder.onnx_file import DOUBLE, FLOAT, Graph, ModelGraph

#: The number of extra columns. One holds the maximum, and the other the minimum.
PINS = 2
# A dense layer with fewer outputs stays in float32, since quantising would cost more than it saves.
_LEAST_OUTPUTS = 64
# Weights are rounded to −63..63, which is 7 bits. With 8 bits, sums can saturate on a processor
# that lacks the VNNI instructions.
_WEIGHT_LEVELS = 63
# A dense layer's inputs are rounded to −127..127, and stored as unsigned bytes centred on 128.
_INPUT_LEVELS = 127
_INPUT_ZERO_POINT = 128
# The sigmoid and the tanh of this are exactly 1 in float32.
_SATURATED = 30.0
_LSTM_GATES = 4
# A scale is at least this, so that a row or a column of zeros causes no division by zero.
_LEAST_SCALE = np.float32(1e-20)


def quantized(matrices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Quantise symmetrically, and return the integers and a scale for each column."""
    scales = np.maximum(np.abs(matrices).max(axis=-2) / _WEIGHT_LEVELS, _LEAST_SCALE)
    return np.rint(matrices / scales[..., None, :]).astype(np.int8), scales.astype(np.float32)


class Int8Graph(ModelGraph):
    """A graph whose products are in 8 bits. The LSTM's word vectors are clipped at `bound`."""

    def __init__(
        self,
        encoder: Encoder,
        head_weights: Mapping[str, np.ndarray],
        bound: float,
        holds_tables: bool = True,
    ) -> None:
        super().__init__(encoder, head_weights, holds_tables)
        self.bound = bound

    def product(self, values: str, matrix: np.ndarray) -> str:
        """Add `values @ matrix` in integers, with a scale for each row of `values`."""
        if matrix.shape[1] < _LEAST_OUTPUTS:
            return super().product(values, matrix)
        integer_weights, scales = quantized(matrix)
        zero_point = np.uint8(_INPUT_ZERO_POINT)
        row_maxima = self("Max", self("ReduceMax", self("Abs", values), axes=[-1]), _LEAST_SCALE)
        normalised = self("Div", values, row_maxima)
        integer_values = self(
            "QuantizeLinear", normalised, np.float32(1 / _INPUT_LEVELS), zero_point
        )
        sums = self(
            "Cast", self("MatMulInteger", integer_values, integer_weights, zero_point), to=FLOAT
        )
        return self("Mul", self("Mul", sums, scales / _INPUT_LEVELS), row_maxima)

    def over_padding(
        self, operator: str, values: str, *others: object, **attributes: object
    ) -> str:
        """Sum in float64, whose rounding errors do not reach float32's last digit."""
        as_float64 = self("Cast", values, to=DOUBLE)
        result = super().over_padding(operator, as_float64, *others, **attributes)
        return self("Cast", result, to=FLOAT)


def has_int8_operator(encoder: Encoder) -> bool:
    """Say whether ONNX Runtime has an int8 operator for the cell. Only the LSTM has one."""
    return encoder.settings.cell == "lstm"


def is_pinned(graph: ModelGraph) -> TypeGuard[Int8Graph]:
    """Say whether the graph's recurrent layers run in 8 bits, and so carry pins."""
    return isinstance(graph, Int8Graph) and has_int8_operator(graph.encoder)


def pinned(graph: Int8Graph, vectors: str, rank: int) -> str:
    """Clip the vectors, and add the pins at the end of their last axis."""
    high = np.float32(graph.bound)
    low = -high
    clipped = graph("Clip", vectors, low, high)
    pad_one_column = [0] * (2 * rank - 1) + [1]  # This pads only the end of the last axis.
    return graph("Pad", graph("Pad", clipped, pad_one_column, high), pad_one_column, low)


def state_pins(graph: Graph, tokens: str) -> str:
    """Add the pins of one direction's outputs, `[time, batch, PINS]`."""
    shape = graph("Concat", graph("Shape", tokens), [PINS], axis=0)
    return graph("Expand", np.array([1, -1], np.float32), shape)


def bounded_product(graph: Graph, values: str, matrix: np.ndarray, bound: float) -> str:
    """Add `values @ matrix`, rounded as `lstm` rounds it where the pins are at ±`bound`."""
    # This is dynamic quantisation's rule, which spreads the range over the 256 unsigned bytes.
    scale = np.float32(2 * bound) / np.float32(255)
    zero_point = np.rint(np.float32(bound) / scale).astype(np.uint8)
    integer_values = graph("QuantizeLinear", values, scale, zero_point)
    integer_weights, scales = quantized(matrix)
    operands = integer_values, integer_weights, scale, scales, zero_point
    return graph("com.microsoft.MatMulIntegerToFloat", *operands)


def unpinned(graph: Graph, states: str, units: int) -> str:
    """Take the pins out of `lstm`'s outputs, which are `[time, batch, width]`."""
    # In ONNX's Reshape, a 0 keeps that axis's size. The Slice is `by_direction[:, :, :, :units]`.
    by_direction = graph("Reshape", states, [0, 0, -1, units + PINS])
    return graph("Reshape", graph("Slice", by_direction, [0], [units], [3]), [0, 0, -1])


def lstm(
    graph: Graph, inputs: str, lengths: str, weights: list[np.ndarray], pinned_parts: int
) -> str:
    """Add ONNX's LSTM, given its kernel W, its recurrent kernel R and its bias B.

    Each direction gains two pin units, whose outputs are always +1 and −1.

    The inputs have `pinned_parts` equal parts, each followed by pins. So the outputs can be read
    by the next layer as they are, and so can a residual sum of them.
    """
    kernel, recurrent, bias = weights
    directions = len(kernel)
    units = recurrent.shape[2]

    def widened(matrices: np.ndarray, parts: int) -> np.ndarray:
        """Return `[directions, inputs, gates]`, with zeros for weights from or to a pin."""
        blocks = matrices.reshape(directions, _LSTM_GATES, units, parts, -1)
        blocks = np.pad(blocks, [(0, 0), (0, 0), (0, PINS), (0, 0), (0, PINS)])
        return blocks.reshape(directions, _LSTM_GATES * (units + PINS), -1).transpose(0, 2, 1)

    # ONNX has two biases for each gate, and its first three gates are input, output and forget.
    # The pins' input gate is closed and the other two are open, so their cell state never changes.
    biases = np.pad(bias.reshape(directions, 2 * _LSTM_GATES, units), [(0, 0), (0, 0), (0, PINS)])
    biases[:, :3, units:] = np.array([[-_SATURATED], [_SATURATED], [_SATURATED]])
    # The real units start at 0, and the pins at +1 and −1.
    initial_row = np.r_[np.zeros(units), 1, -1].astype(np.float32)
    initial_h = np.tile(initial_row, (directions, 1, 1))
    shape = graph("Concat", [directions], graph("Shape", lengths), [units + PINS], axis=0)
    W, W_scales = quantized(widened(kernel, pinned_parts))
    R, R_scales = quantized(widened(recurrent, 1))
    zero_points = np.zeros(W_scales.shape, np.int8)
    return graph(
        "com.microsoft.DynamicQuantizeLSTM",
        inputs,
        W,
        R,
        biases.reshape(directions, -1),
        lengths,
        graph("Expand", initial_h, shape),
        graph("Expand", _SATURATED * initial_h, shape),  # the cell state, whose tanh is ±1 at a pin
        "",  # no peepholes
        W_scales,
        zero_points,
        R_scales,
        zero_points,
        hidden_size=units + PINS,
        direction="forward" if directions == 1 else "bidirectional",
    )
