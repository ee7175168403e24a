"""A graph in ONNX's file format.

Importing the `onnx` package takes longer than all else that tagging a sentence does, so the few
messages that we need are written directly. The field numbers are those of onnx.proto, and the
tests validate the result with `onnx.checker`.
"""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from ner_app.encoder.encoder import Encoder

# These are the values of `TensorProto.DataType`.
_ELEMENT_TYPES = {
    "float32": 1,
    "uint8": 2,
    "int8": 3,
    "int32": 6,
    "int64": 7,
    "bool": 9,
    "float64": 11,
}
FLOAT, UINT8, INT8, INT32, INT64, BOOL, DOUBLE = _ELEMENT_TYPES.values()
# This is the version of each operator set that we use. The standard set's name is empty.
_OPSETS = {"": 17, "com.microsoft": 1}
# This is the version of the file format.
_IR_VERSION = 8


class Graph:
    """Collects nodes, inputs and constants. A value in the graph is known by its name.

    A loop's body is a graph of its own, whose `prefix` keeps its names apart from the outer ones.
    """

    def __init__(self, prefix: str = "") -> None:
        self._prefix = prefix
        self._nodes: list[bytes] = []
        self._inputs: dict[str, bytes] = {}
        self._constants: list[bytes] = []
        self._domains = {""}

    def input(self, name: str, element_type: int, *shape: int | str) -> str:
        """Declare an input, and return its name. A size that is a string may vary."""
        self._inputs[name] = _value_info(name, element_type, shape)
        return name

    def __call__(
        self, operator: str, *operands: object, result: str = "", **attributes: object
    ) -> str:
        """Add a node, and return the name of its result, as in `graph("Add", x, bias)`.

        An operand that is a string names an earlier result. Any other becomes a constant.
        """
        result = result or self._new_name(operator)
        self._add_node(operator, operands, [result], attributes)
        return result

    def with_results(
        self, count: int, operator: str, *operands: object, **attributes: object
    ) -> list[str]:
        """Add a node that has several results, and return their names."""
        results = [f"{self._new_name(operator)}_{index}" for index in range(count)]
        self._add_node(operator, operands, results, attributes)
        return results

    def _new_name(self, operator: str) -> str:
        return f"{self._prefix}{operator.rpartition('.')[2]}_{len(self._nodes)}"

    def _add_node(
        self,
        operator: str,
        operands: Sequence[object],
        results: list[str],
        attributes: Mapping[str, object],
    ) -> None:
        names = [
            operand if isinstance(operand, str) else self._constant(operand) for operand in operands
        ]
        domain, _, operator = operator.rpartition(".")
        self._domains.add(domain)
        encoded_attributes = [_attribute(name, value) for name, value in attributes.items()]
        # NodeProto's fields are 1: input, 2: output, 4: op_type, 5: attribute and 7: domain.
        self._nodes.append(
            _message({1: names, 2: results, 4: operator, 5: encoded_attributes, 7: domain})
        )

    def _constant(self, value: object) -> str:
        name = f"{self._prefix}constant_{len(self._constants)}"
        array = np.array(value, np.int64) if isinstance(value, list) else np.asarray(value)
        element_type = _ELEMENT_TYPES[array.dtype.name]
        # TensorProto's fields are 1: dims, 2: data_type, 8: name and 9: raw_data.
        self._constants.append(
            _message({1: list(array.shape), 2: element_type, 8: name, 9: array.tobytes()})
        )
        return name

    def finish(self, result: str, name: str, *shape: int | str, kind: int = FLOAT) -> bytes:
        """Return the file, whose one output is `result` under this name and shape."""
        output = _value_info(self("Identity", result, result=name), kind, shape)
        opsets = [{1: domain, 2: _OPSETS[domain]} for domain in sorted(self._domains)]
        # ModelProto's fields are 1: ir_version, 2: producer_name, 7: graph and 8: opset_import.
        return _message({1: _IR_VERSION, 2: "ner-app", 7: self._encoded([output]), 8: opsets})

    def as_body(self, results: Sequence[str], shape: tuple[int | str, ...]) -> bytes:
        """Return the graph as the body of a loop, whose results all have this shape."""
        return self._encoded([_value_info(result, FLOAT, shape) for result in results])

    def _encoded(self, outputs: list[bytes]) -> bytes:
        inputs = list(self._inputs.values())
        # GraphProto's fields are 1: node, 2: name, 5: initializer, 11: input and 12: output.
        return _message({1: self._nodes, 2: "ner-app", 5: self._constants, 11: inputs, 12: outputs})


def _value_info(name: str, element_type: int, shape: tuple[int | str, ...]) -> bytes:
    """Describe an input or an output."""
    # A dimension is either 1: dim_value, a fixed size, or 2: dim_param, the name of a varying one.
    dimensions = [{2 if isinstance(size, str) else 1: size} for size in shape]
    tensor_type = {1: element_type, 2: {1: dimensions}}  # 1: elem_type, 2: shape
    return _message({1: name, 2: {1: tensor_type}})  # 1: name, 2: type


def _attribute(name: str, value: object) -> bytes:
    """Describe a node's attribute. Field 20 says which other field holds the value."""
    if isinstance(value, list) and isinstance(value[0], str):
        return _message({1: name, 9: value, 20: 8})  # STRINGS
    if isinstance(value, list):
        return _message({1: name, 8: value, 20: 7})  # INTS
    if isinstance(value, str):
        return _message({1: name, 4: value, 20: 3})  # STRING
    if isinstance(value, bytes):
        return _message({1: name, 6: value, 20: 5})  # GRAPH
    return _message({1: name, 3: value, 20: 2})  # INT


def _message(fields: Mapping[int, Any]) -> bytes:
    """Encode a protocol buffer. A list is a repeated field, and a dict an inner message."""
    # A field starts with `number << 3 | wire type`. The wire type is 0 for an integer, and 2 for
    # bytes that follow their length. `% 2**64` gives a negative integer's two's complement.
    parts = []
    for number, values in fields.items():
        for value in values if isinstance(values, list) else [values]:
            if isinstance(value, int):
                parts += [_varint(number << 3), _varint(value % 2**64)]
                continue
            if not isinstance(value, bytes):
                value = value.encode() if isinstance(value, str) else _message(value)
            parts += [_varint(number << 3 | 2), _varint(len(value)), value]
    return b"".join(parts)


def _varint(number: int) -> bytes:
    """Encode a number seven bits at a time. A high bit says that more follow."""
    if number < 128:
        return bytes([number])
    return bytes([number & 127 | 128]) + _varint(number >> 7)


class ModelGraph(Graph):
    """A graph that is built from an encoder's weights, and from those of the head on it."""

    def __init__(
        self, encoder: "Encoder", head_weights: Mapping[str, np.ndarray], holds_tables: bool = True
    ) -> None:
        super().__init__()
        self.encoder = encoder
        self.settings = encoder.settings
        self.weights = {**encoder.weights, **head_weights}
        self._holds_tables = holds_tables
        #: The tables that the graph does not hold, by the name of their ids. The caller looks up
        #: the rows, and feeds them to the input `NAME/rows`.
        self.fed_tables: dict[str, np.ndarray] = {}

    def rows_of(self, table: np.ndarray, ids: str, *shape: int) -> str:
        """Add a lookup of the table's rows for the input named `ids`, and return its name.

        Without `holds_tables`, the rows themselves become an input. The graph then loads sooner,
        and keeps no second copy of a large table.
        """
        if self._holds_tables:
            return self("Gather", table, self.input(ids, INT32, "words", *shape))
        self.fed_tables[ids] = table
        return self.input(
            f"{ids}/rows", _ELEMENT_TYPES[table.dtype.name], "words", *shape, table.shape[1]
        )

    def dense(self, values: str, name: str) -> str:
        """Add the dense layer whose weights have this name."""
        product = self.product(values, self.weights[f"{name}/kernel"])
        return self("Add", product, self.weights[f"{name}/bias"])

    def product(self, values: str, matrix: np.ndarray) -> str:
        return self("MatMul", values, matrix)

    def over_padding(
        self, operator: str, values: str, *others: object, **attributes: object
    ) -> str:
        """Add a node that sums over time. The amount of padding may change its rounding."""
        return self(operator, values, *others, result="", **attributes)
