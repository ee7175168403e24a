"""The deep stack of cells, in which each layer reads both directions of the layer below.

A forward-only form of it carries its state from call to call, for the networks that write text.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import keras
import tensorflow as tf
from keras.src.utils.naming import to_snake_case

from ner_app.layers import recurrence
from ner_app.layers.cells import CELLS, Cell, Gates, Matrices, Shape, State, serializable
from ner_app.layers.dropout import dropout
from ner_app.layers.packing import Packing

DIRECTIONS = ("forward", "backward")


class Container(keras.layers.Layer):
    """One layer's cells, as a sequence. Keras 3.10 saves no weights from a list within a list.

    The class and its attributes have the names under which Keras 3.16 files such a list, so the
    same `.keras` file opens in both.
    """

    def __init__(self, cells: Sequence[Cell]) -> None:
        super().__init__()
        self._cells = list(cells)
        self.built = True
        for cell, suffix in zip(cells, ("", "_1"), strict=False):
            setattr(self, to_snake_case(type(cell).__name__) + suffix, cell)

    def __getitem__(self, direction: int) -> Cell:
        return self._cells[direction]

    def __iter__(self) -> Iterator[Cell]:
        return iter(self._cells)

    def __len__(self) -> int:
        return len(self._cells)


@serializable
class DeepBidirectional(keras.layers.Layer):
    """`[batch, time, features]` -> `[batch, time, 2 * units]`, with zeros at masked steps.

    Args:
        cell: `rnn`, `simplified-gru`, `gru`, `gru-reset-after`, `lstm`, or a subclass of `Cell`.
        units: The size of each direction's state.
        depth: The number of layers.
        dropout: The share of each layer's inputs that training drops.
        one_direction: Read forward only. The output is then `units` wide.
        residual: Add each layer's input to its output, above the first layer.
        cell_options: More arguments for the cell, such as `{"activation": "relu"}`.
        recurrent_dropout: The share of the recurrent weights that training drops, the same ones
            throughout a batch (the weight-drop, or DropConnect, of Merity et al., 2018).
    """

    def __init__(
        self,
        cell: str | type[Cell] = "lstm",
        units: int = 128,
        depth: int = 1,
        dropout: float = 0.0,
        one_direction: bool = False,
        residual: bool = False,
        cell_options: dict[str, object] | None = None,
        recurrent_dropout: float = 0.0,
        **kwargs: object,
    ) -> None:
        super().__init__(**kwargs)
        if depth < 1 or not 0 <= dropout < 1:
            raise ValueError(f"Need depth >= 1 and 0 <= dropout < 1, not {depth} and {dropout}.")
        if not 0 <= recurrent_dropout < 1:
            raise ValueError(f"Need 0 <= recurrent_dropout < 1, not {recurrent_dropout}.")
        self.cell = cell if isinstance(cell, str) else keras.saving.get_registered_name(cell)
        self.units = units
        self.depth = depth
        self.dropout = dropout
        self.one_direction = one_direction
        self.residual = residual
        self.cell_options = dict(cell_options or {})
        self.recurrent_dropout = recurrent_dropout
        self.supports_masking = True
        self.supports_jit = False  # XLA needs fixed shapes, and the batch shrinks as rows end
        self.seed_generator = keras.random.SeedGenerator()

        make_cell = _cell_maker(cell)
        directions = DIRECTIONS[:1] if one_direction else DIRECTIONS
        self.width = units * len(directions)
        options = {"dtype": self.dtype_policy, **self.cell_options}
        layers = []
        for level in range(depth):
            names = [f"{direction}_{level}" for direction in directions]
            layers.append(Container([make_cell(units, name=name, **options) for name in names]))
        #: `cells[layer][direction]`
        self.cells = layers

    def build(self, input_shape: Shape) -> None:
        if len(input_shape) != 3:
            raise ValueError(f"Expected inputs of [batch, time, features], not {input_shape}.")
        for level, cells in enumerate(self.cells):
            for cell in cells:
                cell.build((None, self.width if level else input_shape[-1]))

    def call(
        self, inputs: tf.Tensor, mask: tf.Tensor | None = None, training: bool = False
    ) -> tf.Tensor:
        packing = Packing(inputs, mask)
        return packing.unpack(self.over_packed(packing.pack(inputs), packing, training))

    def over_packed(self, steps: tf.Tensor, packing: Packing, training: bool) -> tf.Tensor:
        """Run the stack over steps that are packed: `[steps, features]` -> `[steps, width]`."""

        def run(cell: Cell, below: tf.Tensor) -> tf.Tensor:
            recurrent = self._recurrent_matrices(cell, training)
            outputs, _ = recurrence.run(cell, below, recurrent, packing)
            return outputs

        return self.through_layers(steps, run, packing.reverse, training)

    def gates(self, inputs: tf.Tensor, mask: tf.Tensor | None = None) -> dict[str, Gates]:
        """Return every gate: `gates(x)["forward_0"]["forget"]` is `[batch, time, units]`."""
        if mask is None:
            mask = getattr(inputs, "_keras_mask", None)
        packing = Packing(inputs, mask)
        gates_by_cell = {}

        def run(cell: Cell, below: tf.Tensor) -> tf.Tensor:
            outputs, gates = recurrence.run_with_gates(cell, below, packing)
            if cell.name.startswith("backward"):
                gates = {name: packing.reverse(gate) for name, gate in gates.items()}
            gates_by_cell[cell.name] = {name: packing.unpack(gate) for name, gate in gates.items()}
            return outputs

        self.through_layers(packing.pack(tf.cast(inputs, self.compute_dtype)), run, packing.reverse)
        return gates_by_cell

    def through_layers(
        self,
        steps: tf.Tensor,
        run: Callable[[Cell, tf.Tensor], tf.Tensor],
        reverse: Callable[[tf.Tensor], tf.Tensor],
        training: bool = False,
    ) -> tf.Tensor:
        """Return the top layer's output: `[steps, features]` -> `[steps, width]`."""
        return self.layer_outputs(steps, run, reverse, training)[-1]

    def layer_outputs(
        self,
        steps: tf.Tensor,
        run: Callable[[Cell, tf.Tensor], tf.Tensor],
        reverse: Callable[[tf.Tensor], tf.Tensor],
        training: bool = False,
    ) -> list[tf.Tensor]:
        """Return each layer's `[steps, width]` output, from the lowest layer to the top one.

        `run` takes one cell forward through time. A backward cell is run on steps that `reverse`
        has turned round, and its outputs are turned back.
        """
        by_layer = []
        for level, cells in enumerate(self.cells):
            below = dropout(steps, self.dropout, self.seed_generator) if training else steps
            halves = [run(cells[0], below)]
            if not self.one_direction:
                halves.append(reverse(run(cells[1], reverse(below))))
            outputs = tf.concat(halves, axis=1)
            steps = steps + outputs if self.residual and level > 0 else outputs
            by_layer.append(steps)
        return by_layer

    def _recurrent_matrices(self, cell: Cell, training: bool) -> Matrices:
        rate = self.recurrent_dropout if training else 0
        return [dropout(matrix, rate, self.seed_generator) for matrix in cell.recurrent_matrices()]

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return (*input_shape[:2], self.width)

    def get_config(self) -> dict[str, object]:
        return {
            **super().get_config(),
            "cell": self.cell,
            "units": self.units,
            "depth": self.depth,
            "dropout": self.dropout,
            "one_direction": self.one_direction,
            "residual": self.residual,
            "cell_options": self.cell_options,
            "recurrent_dropout": self.recurrent_dropout,
        }


@serializable
class StatefulStack(DeepBidirectional):
    """A forward stack that starts from a given state: `(inputs, state)` -> `(outputs, state)`.

    A state is `[batch, state_width]`, with every layer's parts side by side. The state that comes
    out has no gradient, which makes training truncated BPTT. It is zeros for a row that ends before
    the longest.
    """

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **{**kwargs, "one_direction": True})
        self.supports_masking = False
        self.state_width = self.depth * self.cells[0][0].state_count * self.units

    def build(self, inputs_shape: Shape) -> None:
        # Keras matches this argument's name to that of `call`, which here takes several tensors.
        super().build(inputs_shape)

    def call(  # type: ignore[override]
        self,
        inputs: tf.Tensor,
        state: tf.Tensor,
        inputs_mask: tf.Tensor | None = None,
        training: bool = False,
    ) -> tuple[tf.Tensor, tf.Tensor]:
        packing = Packing(inputs, inputs_mask)
        last_states: list[tf.Tensor] = []
        first_states = self.split_state(packing.sort_rows(state))

        def run(cell: Cell, below: tf.Tensor) -> tf.Tensor:
            recurrent = self._recurrent_matrices(cell, training)
            first = first_states[cell.name]
            outputs, last = recurrence.run(cell, below, recurrent, packing, first)
            last_states.extend(last)
            return outputs

        outputs = self.through_layers(packing.pack(inputs), run, packing.reverse, training)
        return packing.unpack(outputs), packing.restore_rows(tf.concat(last_states, axis=1))

    def split_state(self, state: tf.Tensor) -> dict[str, State]:
        """Return each cell's part of a state, by the cell's name."""
        states = {}
        for (cell,), part in zip(self.cells, tf.split(state, self.depth, axis=1), strict=True):
            states[cell.name] = tf.split(part, cell.state_count, axis=1)
        return states

    def compute_output_shape(self, inputs_shape: Shape) -> tuple[Shape, Shape]:  # type: ignore[override]
        return (*inputs_shape[:2], self.width), (inputs_shape[0], self.state_width)


@serializable
class CarryingStack(StatefulStack):
    """Older `.keras` files use this name. Keras files weights by class, so an alias won't do."""


def _cell_maker(cell: str | type[Cell]) -> Callable[..., Cell]:
    """Return what makes a cell of this name, of this registered name or of this class."""
    if isinstance(cell, str) and cell in CELLS:
        return CELLS[cell]
    cell_class = keras.saving.get_registered_object(cell) if isinstance(cell, str) else cell
    if not (isinstance(cell_class, type) and issubclass(cell_class, Cell)):
        raise ValueError(
            f"Unknown cell {cell!r}: use {', '.join(CELLS)}, or a subclass of Cell. To load a "
            "model with your own cell, name its class in `custom_objects`."
        )
    return cell_class
