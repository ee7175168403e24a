"""Measures a model's gates on one text, and the norms of its Jacobians through time.

Each cell is run again one step at a time, which records its states and gates. The Jacobian of the
last state with respect to each earlier one then follows by the chain rule, going back a step at a
time with automatic differentiation.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import keras
import numpy as np
import tensorflow as tf

from ner_app.analysis.diagnosis import CellView, Diagnosis, TrainingView
from ner_app.errors import DataError
from ner_app.generation.symbols import END_NAME
from ner_app.layers import Cell, DeepBidirectional, RNNCell
from ner_app.layers.bidirectional import StatefulStack
from ner_app.runtime.predictor import Predictor
from ner_app.runtime.texts import checked_text

_MAX_TOKENS = 200
# This is each activation's largest derivative, βh. The plain cell's gradient is bounded by
# (βW βh)^(t−k), where βW is the spectral norm of its recurrent matrix.
_MAX_DERIVATIVE = {"tanh": 1.0, "relu": 1.0, "sigmoid": 0.25}


class Trace(NamedTuple):
    """One cell's steps, in the order in which it takes them."""

    stack: str  # the name of the cell's recurrent stack
    level: int  # the index of its layer in that stack, from 0
    is_backward: bool
    cell: Cell
    x: tf.Tensor  # the projected inputs, `[time, width]`
    states: list[Sequence[tf.Tensor]]  # before the first step, and then after each
    gates: dict[str, np.ndarray]  # `[time, units]`


def diagnose(model: Predictor, text: str | None) -> Diagnosis:
    """Measure every cell of a model on `text`, or on an example that suits the model."""
    text = model.example_text() if text is None else checked_text(text, "The text")
    length = len(model.words_of(text))
    if not 2 <= length <= _MAX_TOKENS:
        raise DataError(f"The text has {length:,} tokens: give one of 2 to {_MAX_TOKENS}.")
    inputs, tokens_by_stack = model.traced(text)
    cells = [
        _cell_view(trace, tokens_by_stack[trace.stack])
        for trace in traces(model.keras_model, inputs)
    ]
    return Diagnosis(text, cells, TrainingView.of(model.history, model.settings.clip_norm))


def traces(network: keras.Model, inputs: Mapping[str, np.ndarray]) -> Iterator[Trace]:
    """Yield the trace of every cell in the network, on a batch of one row."""
    for layer in network.layers:
        if isinstance(layer, DeepBidirectional):
            layers_below = keras.Model(network.input, layer.input)
            yield from _stack_traces(layer, layers_below(dict(inputs)))


def _stack_traces(stack: DeepBidirectional, inputs: tf.Tensor | list[tf.Tensor]) -> list[Trace]:
    """Run a stack on its inputs: a batch `[1, time, width]`, and perhaps its first states."""
    batch, *other_inputs = tf.nest.flatten(inputs)
    first_states = stack.split_state(other_inputs[0]) if isinstance(stack, StatefulStack) else {}
    directions = len(stack.cells[0])
    recorded: list[Trace] = []

    def run_cell(cell: Cell, layer_input: tf.Tensor) -> tf.Tensor:
        x = cell.project(layer_input)
        zero_state = [tf.zeros([1, cell.units])] * cell.state_count
        states = [first_states.get(cell.name, zero_state)]
        gates_by_step = []
        for x_t in x:
            state, step_gates = cell.step(x_t[None], states[-1], cell.recurrent_matrices())
            states.append(state)
            gates_by_step.append(step_gates)

        gates = {}
        for name in gates_by_step[0]:
            # A name with an underscore is a value that the cell keeps for its backward step.
            if not name.startswith("_"):
                gates[name] = np.concatenate([step_gates[name] for step_gates in gates_by_step])
        # Cells run layer by layer, forward and then backward, so the count so far identifies this.
        layer_index, direction = divmod(len(recorded), directions)
        recorded.append(Trace(stack.name, layer_index, direction == 1, cell, x, states, gates))
        # The layer's output is h, the first part of each state, after each step.
        return tf.concat([state[0] for state in states[1:]], axis=0)

    # The last argument reverses time, for the backward direction.
    stack.through_layers(batch[0], run_cell, lambda values: values[::-1])
    return recorded


def jacobians(trace: Trace) -> Iterator[np.ndarray]:
    """Yield ∂s_t/∂s_k for the last step t, and k = t − 1, t − 2, and so on.

    The state s is h, followed by c if the cell has one. Each Jacobian is `[size of s, size of s]`.
    """
    cell = trace.cell
    size = cell.state_count * cell.units
    # The Jacobian is `product * scale`. Its size is kept apart in a float64, since float32 would
    # soon run out of range.
    product = tf.eye(size)
    scale = 1.0
    for step in range(len(trace.x) - 1, 0, -1):
        # The step is repeated in a batch of `size` copies, one for each row of the product. One
        # backward pass then multiplies every row by this step's Jacobian.
        state_before = tf.tile(tf.concat(trace.states[step], axis=1), [size, 1])
        x_t = tf.tile(trace.x[step][None], [size, 1])
        with tf.GradientTape(watch_accessed_variables=False) as tape:
            tape.watch(state_before)
            parts_before = tf.split(state_before, cell.state_count, axis=1)
            parts_after, _ = cell.step(x_t, parts_before, cell.recurrent_matrices())
            state_after = tf.concat(parts_after, axis=1)
        product = tape.gradient(state_after, state_before, product, unconnected_gradients="zero")
        largest = float(tf.reduce_max(tf.abs(product))) or 1.0
        product /= largest
        scale *= largest
        yield product.numpy().astype(np.float64) * scale


def _cell_view(trace: Trace, tokens: list[str]) -> CellView:
    cell = trace.cell
    has_memory = cell.state_count > 1

    # At distance 0 the Jacobian is the identity.
    state_norms = [1.0]
    memory_norms = [1.0]
    # The Jacobian's top left block is ∂h_t/∂h_k, and its bottom right block is ∂c_t/∂c_k.
    for jacobian in jacobians(trace):
        state_norms.append(_spectral_norm(jacobian[: cell.units, : cell.units]))
        if has_memory:
            memory_norms.append(_spectral_norm(jacobian[cell.units :, cell.units :]))

    bound = None
    spectral_radius = None
    if type(cell) is RNNCell:
        matrix = cell.recurrent_kernels[0].numpy().astype(np.float64)
        max_growth_per_step = _spectral_norm(matrix) * _MAX_DERIVATIVE[cell.activation]
        bound = max_growth_per_step ** np.arange(len(state_norms))
        spectral_radius = float(np.abs(np.linalg.eigvals(matrix)).max())

    def in_text_order(values: np.ndarray) -> np.ndarray:
        return values[::-1] if trace.is_backward else values

    def state_part(index: int) -> np.ndarray:
        return in_text_order(np.concatenate([state[index] for state in trace.states[1:]]))

    gates = {name: in_text_order(gate) for name, gate in trace.gates.items() if name != "candidate"}
    return CellView(
        name=_cell_name(trace, tokens),
        tokens=tokens,
        gates=gates,
        norms=np.array(state_norms),
        memory_norms=np.array(memory_norms) if has_memory else None,
        bound=bound,
        spectral_radius=spectral_radius,
        states=state_part(0),
        memories=state_part(1) if has_memory else None,
    )


def _cell_name(trace: Trace, tokens: list[str]) -> str:
    """Name a cell by its layer and direction, and in an encoder-decoder by its stack too."""
    direction = "backward" if trace.is_backward else "forward"
    name = f"layer {trace.level + 1} {direction}"
    # A language model's one stack is called "decoder" too, but only an encoder-decoder's starts
    # with the end symbol.
    if trace.stack == "encoder" or (trace.stack == "decoder" and tokens[0] == END_NAME):
        return f"{trace.stack}, {name}"
    return name


def _spectral_norm(matrix: np.ndarray) -> float:
    """Return the most that the matrix stretches any vector."""
    return float(np.linalg.norm(matrix, 2))
