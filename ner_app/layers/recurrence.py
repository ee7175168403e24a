"""The one loop through time, and back-propagation through time (BPTT), for every cell.

Only what depends on the previous step is inside it. The input product comes before the forward
loop and each weight's gradient after the backward loop, as one large multiplication each.
"""

from collections.abc import Callable
from typing import Any, TypeAlias

import tensorflow as tf

from ner_app.layers.cells import Cell, Gates, Matrices, State
from ner_app.layers.gradients import custom_gradient
from ner_app.layers.packing import Packing

Nest: TypeAlias = Any  # tensors, or arrays of them, in any structure that `tf.nest` walks


def run(
    cell: Cell, inputs: tf.Tensor, recurrent: Matrices, packing: Packing, first: State | None = None
) -> tuple[tf.Tensor, State]:
    """Return the cell's output at each packed step, and the last state, which has no gradient.

    `first` is the state to start from, in the packing's order of rows, or else zeros.
    """
    x = cell.project(inputs)
    count = cell.state_count
    first = first or _zero_state(cell, x, packing)
    # A step that reads weights of its own has gradients that `Backward` has no place for.
    if not cell.has_backward_step or len(cell.weights) > len(recurrent) + 2:
        outputs, last, _ = _forward(cell, x, first, recurrent, packing, lambda state, gates: ())
        return outputs, list(map(tf.stop_gradient, last))

    @custom_gradient
    def through_time(x: tf.Tensor, *others: tf.Tensor) -> tuple[list[tf.Tensor], object]:
        first, recurrent = others[:count], others[count:]
        outputs, last, tape = _forward(cell, x, first, recurrent, packing, lambda *both: both)

        def gradients(d_outputs: tf.Tensor, *_: tf.Tensor) -> list[tf.Tensor]:
            d_x, d_first, d_recurrent = _backward(cell, d_outputs, tape, recurrent, packing)
            return [d_x, *(_with_rows(d, tf.shape(first[0])[0]) for d in d_first), *d_recurrent]

        return [outputs, *last], gradients

    outputs, *last = through_time(x, *first, *recurrent)
    return outputs, list(map(tf.stop_gradient, last))


def run_with_gates(cell: Cell, inputs: tf.Tensor, packing: Packing) -> tuple[tf.Tensor, Gates]:
    """Return the output and each gate at each packed step. Names that start with `_` are hidden."""
    x = cell.project(inputs)
    recurrent = cell.recurrent_matrices()
    first = _zero_state(cell, x, packing)
    outputs, _, tape = _forward(cell, x, first, recurrent, packing, lambda state, gates: gates)
    return outputs, {name: gate.concat() for name, gate in tape.items() if name[0] != "_"}


def _forward(
    cell: Cell,
    x: tf.Tensor,
    first: State,
    recurrent: Matrices,
    packing: Packing,
    record: Callable[[State, Gates], Nest],
) -> tuple[tf.Tensor, State, Nest]:
    """Return the outputs, the last state, and a tape of whatever `record` picks at each step."""
    x_steps = _split_steps(x, packing)

    def advance(t: tf.Tensor, state: State) -> tuple[State, Nest]:
        x_t = x_steps.read(t)
        running = tf.shape(x_t, tf.int32)[0]
        state = [_first_rows(part, running) for part in state]
        new, gates = cell.step(x_t, state, recurrent)
        return list(new), (new[0], record(state, gates))

    last, (outputs, tape) = _scan(advance, first, packing, backwards=False)
    return outputs.concat(), last, tape


def _backward(
    cell: Cell, d_outputs: tf.Tensor, tape: Nest, recurrent: Matrices, packing: Packing
) -> tuple[tf.Tensor, State, Matrices]:
    """Return the gradients of the projected inputs, the first state and each recurrent matrix."""
    d_outputs = tf.ensure_shape(tf.convert_to_tensor(d_outputs), [None, cell.units])
    d_output_steps = _split_steps(d_outputs, packing)
    # Each step multiplies by Uᵀ, which is far quicker if Uᵀ lies row by row in memory. So it is
    # made once, here. In the loop, TensorFlow cancels (Uᵀ)ᵀ against the product's own transpose.
    transposed = [tf.transpose(matrix) for matrix in recurrent]

    def retreat(t: tf.Tensor, d_state: State) -> tuple[State, Nest]:
        d_output = d_output_steps.read(t)
        # Rows that end here join the loop, with no gradient from later steps.
        running = tf.shape(d_output, tf.int32)[0]
        d_h, *d_rest = (_with_rows(part, running) for part in d_state)
        state, gates = tf.nest.map_structure(lambda steps: steps.read(t), tape)
        matrices = [tf.transpose(matrix) for matrix in transposed]
        d_x, d_old, products = cell.backward_step([d_h + d_output, *d_rest], state, gates, matrices)
        # Where a product's `d_y` is `d_x` itself, it is not collected a second time.
        return list(d_old), (d_x, [(a,) if d_y is d_x else (a, d_y) for a, d_y in products])

    nothing = [tf.zeros([0, cell.units], d_outputs.dtype)] * cell.state_count
    d_first, steps = _scan(retreat, nothing, packing, backwards=True)
    d_x, products = tf.nest.map_structure(lambda steps: steps.concat(), steps)
    pairs = (pair if len(pair) == 2 else (*pair, d_x) for pair in products)
    return d_x, d_first, [tf.matmul(a, d_y, transpose_a=True) for a, d_y in pairs]


def _scan(
    step: Callable[[tf.Tensor, State], tuple[State, Nest]],
    state: State,
    packing: Packing,
    backwards: bool,
) -> Nest:
    """Carry a state through `step`. Return the last, and the other results in order of time."""
    count = tf.size(packing.sizes)
    first, stride = (count - 1, -1) if backwards else (tf.constant(0), 1)

    def write(t: tf.Tensor, collected: Nest, results: Nest) -> Nest:
        return tf.nest.map_structure(lambda steps, now: steps.write(t, now), collected, results)

    def body(t: tf.Tensor, state: State, collected: Nest) -> tuple[tf.Tensor, State, Nest]:
        state, results = step(t, state)
        return t + stride, state, write(t, collected, results)

    # The first step, taken outside the loop, shows what there is to collect.
    state, results = step(first, state)
    collected = tf.nest.map_structure(lambda like: _step_array(like, packing), results)
    any_rows = [tf.TensorShape([None, part.shape[1]]) for part in state]
    return tf.while_loop(
        lambda t, *_: t >= 0 if backwards else t < count,
        body,
        (first + stride, state, write(first, collected, results)),
        shape_invariants=(first.shape, any_rows, tf.nest.map_structure(lambda _: None, collected)),
        parallel_iterations=1,
    )[1:]


def _step_array(like: tf.Tensor, packing: Packing) -> tf.TensorArray:
    """Return an array with a place for each step, and after them the packing's filler."""
    count = tf.size(packing.sizes)
    shape = tf.TensorShape([None, *like.shape[1:]])
    steps = tf.TensorArray(
        like.dtype, count + 1, element_shape=shape, infer_shape=False, clear_after_read=False
    )
    return steps.write(count, tf.zeros([packing.filler, *like.shape[1:]], like.dtype))


def _split_steps(packed: tf.Tensor, packing: Packing) -> tf.TensorArray:
    sizes = tf.concat([packing.sizes, [packing.filler]], axis=0)
    return _step_array(packed, packing).split(packed, sizes)


def _first_rows(matrix: tf.Tensor, count: tf.Tensor) -> tf.Tensor:
    return tf.slice(matrix, [0, 0], [count, matrix.shape[1]])


def _with_rows(matrix: tf.Tensor, count: tf.Tensor) -> tf.Tensor:
    return tf.pad(matrix, [[0, count - tf.shape(matrix, tf.int32)[0]], [0, 0]])


def _zero_state(cell: Cell, x: tf.Tensor, packing: Packing) -> State:
    return [tf.zeros([packing.sizes[0], cell.units], x.dtype)] * cell.state_count
