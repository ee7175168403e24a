"""The base classes of every task's predictor and results, and the choice of a model's runtime."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np

from ner_app.display.passages import Passage
from ner_app.encoder.int8 import has_int8_operator
from ner_app.errors import ModelError, NerAppError, warn
from ner_app.runtime.sessions import OnnxRuntime
from ner_app.settings import CELL_NAMES
from ner_app.store.files import from_files, to_files
from ner_app.store.folder import save_model
from ner_app.store.model import Model
from ner_app.system import need_tensorflow
from ner_app.task import Task

if TYPE_CHECKING:
    import keras
    import pandas

    from ner_app.runtime.keras_network import NetworkRuntime

Record = dict[str, Any]  # a JSON object


class Result(ABC):
    """A tagger's or a classifier's answer for one text."""

    __slots__ = ()
    text: str
    warnings: list[str]

    def __setstate__(self, state: tuple[None, dict[str, object]]) -> None:
        """Unpickle through `__init__`, so that fields missing from an old pickle get defaults."""
        # The state of a class with `__slots__` is the pair (None, the slots' values).
        slot_values = state[1]
        self.__init__(**slot_values)  # type: ignore[misc]

    def _with_warnings(self, record: Record) -> Record:
        return {**record, "warnings": list(self.warnings)} if self.warnings else record

    @abstractmethod
    def to_record(self) -> Record:
        """Return the record that `--format jsonl` writes."""

    @abstractmethod
    def passage(self) -> Passage:
        """Return the text with its highlighted spans, for a terminal or a page to draw."""

    def _repr_html_(self) -> str:
        from ner_app.display import html

        return html.fragment(html.paragraph(self.passage()))


def as_frame(rows: Sequence[object], columns: Sequence[str]) -> "pandas.DataFrame":
    import pandas

    return pandas.DataFrame(rows, columns=columns)


class TracedText(NamedTuple):
    """One text, as `diagnose` feeds it to the network."""

    inputs: dict[str, np.ndarray]
    tokens: dict[str, list[str]]  # by the name of the recurrent stack that reads them


class Predictor(ABC):
    """A trained model. No answer depends on an earlier call, so threads can share it.

    Args:
        model: The stored model.
        engine: What runs its network, on ONNX Runtime or on Keras.
        cells: The classes of a user's own cells.
        threads: The number of cores that the user asked for, if any.
    """

    #: The folder or address that it came from, by which a report names it.
    source = ""
    #: The options of `load` that change its answers, which a report names too.
    loaded_with: tuple[str, ...] = ()

    def __init__(
        self, model: Model, engine: Any, cells: Sequence[type] = (), threads: int | None = None
    ) -> None:
        self.model = model
        self.engine = engine
        self._cells = tuple(cells)
        self._threads = threads
        self.task = model.task.name
        self.settings = model.settings
        self.history = model.history
        #: Metrics on the dev set, with the teacher's beside them if the model was distilled.
        self.scores = model.scores
        #: `onnxruntime`, or `keras` for a model that writes text or has a cell of the user's own.
        self.runtime: str = engine.name
        #: Whether it computes in 8-bit integers.
        self.int8: bool = getattr(engine, "int8", False)

    def __call__(self, text: str) -> Any:
        return next(self.pipe([text]))

    @abstractmethod
    def pipe(self, texts: Iterable[str]) -> Iterator[Any]:
        """Yield a result for each text, in order."""

    def as_input(self, text: str) -> Any:
        """Make an input for `pipe` out of any text, to time the model or check an export."""
        return text

    def without_rules(self) -> Self:
        """Return the network alone, which is what exports hold and what training starts from."""
        if not self.model.rules:
            return self
        return type(self)(replace(self.model, rules=None), self.engine, self._cells, self._threads)

    @cached_property
    def keras_model(self) -> "keras.Model":
        """The network as a Keras model. The first use loads TensorFlow."""
        if self.runtime == "keras":
            return self.engine.network
        return build_network(self.model, self._cells)

    def save(self, path: str | Path, *, overwrite: bool = False) -> Path:
        """Write the model's folder, which `ner_app.load` opens."""
        return save_model(self.model, path, overwrite)

    def __reduce__(self) -> tuple[object, ...]:
        """Pickle the model's files and how to open them, since a runtime cannot be pickled."""
        files = tuple(to_files(self.model, shares_tables=True).items())
        return open_pickle, (files, type(self.model.task), self._cells, self._threads, self.int8)

    def __repr__(self) -> str:
        shape = f"{self.settings.layers} × {self.settings.units} {self.settings.cell}"
        return f"<{type(self).__name__}: {shape}; {self._summary()}>"

    def _summary(self) -> str:
        return f"{len(self.model.lexicon.words):,} {self.settings.vocabulary_unit}"

    def try_out(self) -> None:  # noqa: B027
        """Run the network once, if needed, so that a damaged model fails when it is loaded."""

    @abstractmethod
    def words_of(self, text: str) -> list[str]:
        """Return the tokens that the model reads in a text."""

    @abstractmethod
    def example_text(self) -> str:
        """Return a text that the model can read, for `diagnose`."""

    @abstractmethod
    def traced(self, text: str) -> TracedText:
        """Return a text as the network's inputs, for `diagnose`."""


def build_network(model: Model, cells: Sequence[type] = ()) -> "keras.Model":
    """Load TensorFlow, and return the model's Keras network with its weights."""
    need_tensorflow(model.task.directions(model.settings))
    return model.task.network(model, cells).build()


def runnable(
    model: Model, cells: Sequence[type] = (), threads: int | None = None, int8: bool = False
) -> Predictor:
    """Return the model's predictor, on ONNX Runtime where that has the operators, or on Keras."""
    task = model.task
    cell = model.settings.cell
    if task.head and cell in CELL_NAMES:
        if int8 and not has_int8_operator(model.encoder):
            warn(
                f"ONNX Runtime has no int8 operator for the {cell} cell, so only the dense layers "
                "are quantised, which gains little speed. An LSTM gains most."
            )
        return task.predictor(model, OnnxRuntime(model, threads, int8), cells, threads)
    if int8:
        subject = f"a model with the cell {cell}" if task.head else task.noun
        raise ModelError(f"--int8 needs ONNX Runtime, and {subject} runs on Keras: leave it out.")
    network = build_network(model, cells)
    return task.predictor(model, task.network.runtime(network), cells)


@lru_cache(4)
def open_pickle(
    files: tuple[tuple[str, bytes], ...],
    task_class: type[Task],
    cells: tuple[type, ...],
    threads: int | None,
    int8: bool,
) -> Predictor:
    """Open what `Predictor.__reduce__` stored. Pickles name this function, so it must stay here.

    Spark unpickles a model for every task, so the cache lets a process open each only once.
    """
    read_file = dict(files).__getitem__  # This returns a file's bytes, given its name.
    model = from_files(read_file, {task_class.name: task_class()}, "in this pickle")
    return runnable(model, cells, threads, int8)


@contextmanager
def refusing_misfits(name: object) -> Iterator[None]:
    """Report a failure to build or to try a stored model's network as damage to that model."""
    try:
        yield
    except (NerAppError, ImportError):
        raise
    except Exception as error:  # NumPy, Keras and ONNX Runtime each raise kinds of their own
        raise ModelError(
            f"The model {name} is damaged (its settings do not fit its weights): copy it again, or "
            "retrain it."
        ) from error


class Predictors:
    """Makes a predictor for one set of weights after another, as training does after each epoch.

    Keras is slow to compile, so its network is used again while the weights keep their shapes.
    """

    def __init__(self, cells: Sequence[type]) -> None:
        self._cells = cells
        self._shapes: list[tuple[int, ...]] = []
        self._keras_runtime: NetworkRuntime | None = None

    def __call__(self, model: Model) -> Predictor:
        shapes = [weight.shape for weight in model.weights.values()]
        if self._keras_runtime and shapes == self._shapes:
            from ner_app.runtime.keras_network import assign

            assign(self._keras_runtime.network, model.weights)
            return model.task.predictor(model, self._keras_runtime, self._cells)
        predictor = runnable(model, self._cells)
        self._shapes = shapes
        self._keras_runtime = predictor.engine if predictor.runtime == "keras" else None
        return predictor
