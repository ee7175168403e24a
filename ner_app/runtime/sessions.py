"""Running a network on ONNX Runtime, with a core for each batch."""

from collections.abc import Callable, Iterator
from functools import cached_property, partial
from typing import Protocol

import numpy as np
import onnxruntime

from ner_app.encoder import folded_lstm
from ner_app.encoder.head import Head
from ner_app.encoder.int8 import Int8Graph
from ner_app.encoder.lexicon import WordArrays
from ner_app.encoder.onnx_encoder import OnnxStates, encode_in_context, word_vectors
from ner_app.encoder.onnx_file import DOUBLE, FLOAT, Graph, ModelGraph
from ner_app.runtime.threads import in_parallel
from ner_app.store.model import Model
from ner_app.system import core_count
from ner_app.text.windows import LEAST_ROWS

# ONNX Runtime's Windows builds ignore the environment variable that `ner_app.system` sets.
onnxruntime.disable_telemetry_events()

#: A scorer takes `[batch, time]` indices into a list of distinct words, padded with -1, and returns
#: the network's scores.
Scorer = Callable[[np.ndarray], np.ndarray]
_WORDS_AT_ONCE = 256
# The range of int8 is calibrated on a sample of this size, from this many of the commonest words.
_CALIBRATING_WORDS = 400
_COMMON_WORDS = 20_000
# The folded layer is tried on a sentence of this many words.
_TRIAL_WORDS = 100
# The gate activations of this many tokens fit in the processor's second-level cache.
_TOKENS_AT_ONCE = 1024
# A row that is shorter than this share of the longest starts a new part, to spare its padding.
_LEAST_LENGTH_SHARE = 0.85
# The first layer is folded for this many distinct words. Fewer are too seldom repeated, and the
# products of more, at 3 kB a word, would take too much memory.
_FOLDED_WORD_COUNTS = range(400, 16_384)
# OpenBLAS uses several threads for a matrix product with more multiplications than this.
_BLAS_ONE_THREAD = 1 << 18
_LOG_FATAL_ONLY = 4  # ONNX Runtime's log levels run from 0 (verbose) to 4 (fatal).


class Runtime(Protocol):
    """What runs a labelling network: ONNX Runtime, or Keras."""

    name: str
    threads: int

    def word_values(self, ids: WordArrays) -> WordArrays:
        """Work out from distinct words' ids all that depends on each word alone."""

    def scorer(self, words: WordArrays) -> Scorer:
        """Return a `Scorer` for batches of indices into the words that have these values."""


class OnnxRuntime:
    """Runs a labelling network on ONNX Runtime.

    The first half of the network runs once for each distinct word, and the second half once for
    each batch.
    """

    name = "onnxruntime"

    def __init__(self, model: Model, threads: int | None = None, int8: bool = False) -> None:
        self.threads = threads or core_count()
        self.int8 = int8
        self._model = model
        self._new_graph = graph_maker(model, int8)
        self._words = _WordNetwork(self._new_graph(holds_tables=False))
        graph = self._new_graph()
        vectors = graph.input("vectors", FLOAT, "words", "width")
        self._context = _Context(graph, model.head, encode_in_context(graph, vectors))

    def word_values(self, ids: WordArrays) -> WordArrays:
        # Pairs of tokens are hashed from the words' ids, so the second half may read those too.
        values = {name: ids[name] for name in self._context.input_names if name in ids}
        values["vectors"] = self._words(ids, self.threads)
        return values

    def scorer(self, words: WordArrays) -> Scorer:
        score_part = self._context.scorer(words)
        if len(words["vectors"]) in _FOLDED_WORD_COUNTS and self._folded:
            score_part = self._folded.scorer(words, self.threads)
        return partial(_in_parts, score_part)

    @cached_property
    def _folded(self) -> "_FoldedContext | None":
        """The second half for large batches. It is built on first use, to spare the start-up."""
        if not folded_lstm.can_fold(self._model.encoder):
            return None
        folded = _FoldedContext(self._new_graph, self._model.head)
        if self.int8:
            # In 8 bits a text must score exactly the same in any batch. A build of ONNX Runtime
            # that fuses multiplications with additions rounds its LSTM otherwise than the loop.
            spellings = _sample_words(self._model)[:_TRIAL_WORDS]
            words = self.word_values(self._model.encoder.word_inputs(spellings))
            tokens = np.arange(len(spellings), dtype=np.int32)[None]
            scores = folded.scorer(words)(tokens)
            if not np.array_equal(scores, self._context.scorer(words)(tokens)):
                return None
        return folded


class _Context:
    """The recurrent stack and the head."""

    def __init__(self, graph: ModelGraph, head: Head, encoded: OnnxStates) -> None:
        self._session = session(_with_scores(graph, head, encoded))
        self.input_names = {node.name for node in self._session.get_inputs()}

    def scorer(self, words: WordArrays) -> Scorer:
        inputs = {name: array for name, array in words.items() if name in self.input_names}
        return lambda tokens: self._session.run(["scores"], {**inputs, "tokens": tokens})[0]


class _FoldedContext:
    """The same, with the first layer's input product done once for each word."""

    def __init__(self, new_graph: Callable[..., ModelGraph], head: Head) -> None:
        graph = new_graph()
        vectors = graph.input("vectors", FLOAT, "words", "width")
        products = folded_lstm.input_products(graph, vectors)
        self._products = session(graph.finish(products, "products", "words", "gates"))
        self._padding = folded_lstm.padding_products(graph)
        graph = new_graph()
        self._context = _Context(graph, head, folded_lstm.encode_folded(graph))

    def scorer(self, words: WordArrays, threads: int = 1) -> Scorer:
        vectors = words["vectors"]
        tables = {}
        for direction, padding in self._padding.items():
            tables[direction] = np.empty((len(vectors) + 1, len(padding)), np.float32)
            tables[direction][-1] = padding

        def fill(start: int) -> None:
            some_vectors = vectors[start : start + _WORDS_AT_ONCE]
            products = self._products.run(["products"], {"vectors": some_vectors})[0]
            for table, half in zip(tables.values(), np.hsplit(products, len(tables)), strict=True):
                table[start : start + len(half)] = half

        in_parallel(fill, range(0, len(vectors), _WORDS_AT_ONCE), threads)
        return self._context.scorer(words | tables)


def _in_parts(score_part: Scorer, tokens: np.ndarray) -> np.ndarray:
    """Score a batch. A large one is split into parts, each trimmed to its longest row."""
    if len(tokens) < 2 * LEAST_ROWS:
        return score_part(tokens)
    lengths = np.count_nonzero(tokens >= 0, axis=1)  # Padding is -1.
    parts = []
    for rows in _rows_of_parts(lengths):
        longest = max(lengths[rows].max(), 1)
        parts.append((rows, score_part(tokens[rows, :longest].copy())))
    _, first_scores = parts[0]
    if first_scores.ndim == 2:  # each text has one row of scores
        return np.concatenate([part_scores for _, part_scores in parts])
    # A tagger's parts differ in length, so they are padded back to the batch's length.
    scores = np.zeros((*tokens.shape, first_scores.shape[2]), np.float32)
    for rows, part_scores in parts:
        scores[rows, : part_scores.shape[1]] = part_scores
    return scores


def _rows_of_parts(lengths: np.ndarray) -> Iterator[slice]:
    """Cut a batch, whose longest rows come first, into parts that have little padding."""
    first = 0
    while first < len(lengths):
        longest = max(int(lengths[first]), 1)
        similar_count = int(np.sum(lengths[first:] >= _LEAST_LENGTH_SHARE * longest))
        end = first + max(min(similar_count, _TOKENS_AT_ONCE // longest), LEAST_ROWS)
        yield slice(first, end)
        first = end


class _WordNetwork:
    """The word features and their projection. The large tables stay outside its graph."""

    def __init__(self, graph: ModelGraph) -> None:
        self._session = session(graph.finish(word_vectors(graph), "vectors", "words", "width"))
        self._tables = graph.fed_tables
        self._inputs = [node.name for node in self._session.get_inputs()]

    def __call__(self, words: WordArrays, threads: int = 1) -> np.ndarray:
        """Return the words' vectors, `[words, input_units]`."""
        inputs = dict(words)
        for name, table in self._tables.items():
            inputs[f"{name}/rows"] = table.take(words[name], 0)

        def encode(start: int) -> np.ndarray:
            part = {name: inputs[name][start : start + _WORDS_AT_ONCE] for name in self._inputs}
            return self._session.run(["vectors"], part)[0]

        chunk_starts = range(0, len(words["word_ids"]), _WORDS_AT_ONCE)
        return np.concatenate(in_parallel(encode, chunk_starts, threads))


def graph_maker(model: Model, int8: bool) -> Callable[..., ModelGraph]:
    """Return a function that starts a new graph of the model.

    For int8, the range of the word vectors is first calibrated on a sample of the model's words.
    """
    encoder = model.encoder
    head_weights = model.head.weights
    if not int8:
        return partial(ModelGraph, encoder, head_weights)
    network = _WordNetwork(ModelGraph(encoder, head_weights, holds_tables=False))
    vectors = network(encoder.word_inputs(_sample_words(model)))
    largest_magnitude = float(np.abs(vectors).max())
    return partial(Int8Graph, encoder, head_weights, largest_magnitude)


def _sample_words(model: Model) -> list[str]:
    """Return an unknown word and a sample of the common ones, each in three letter cases."""
    common_words = model.lexicon.common_words(_COMMON_WORDS)
    stride = len(common_words) // _CALIBRATING_WORDS + 1
    unknown_word = "xq0"
    sample = [unknown_word, *common_words[::stride]]
    return [case(word) for word in sample for case in (str.lower, str.title, str.upper)]


def whole_network(graph: ModelGraph, head: Head) -> bytes:
    """Finish a graph that has the Keras network's inputs and its scores, for the ONNX export."""
    return _with_scores(graph, head, encode_in_context(graph, word_vectors(graph)))


def _with_scores(graph: ModelGraph, head: Head, encoded: OnnxStates) -> bytes:
    """Finish a graph by putting the head on the encoder's states."""
    scores = head.onnx(graph, encoded)
    if head.level == "text":
        return graph.finish(scores, "scores", "batch", head.columns)
    # A nested tagger has several levels of scores side by side.
    return graph.finish(scores, "scores", "batch", "time", len(graph.weights["head/bias"]))


class Product:
    """`rows @ matrix` in float64, on the calling thread alone.

    NumPy would give a large product to threads of its own, which compete with ours.
    """

    def __init__(self, matrix: np.ndarray) -> None:
        self._matrix = matrix

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        if len(rows) * self._matrix.size <= _BLAS_ONE_THREAD:
            return rows @ self._matrix
        return self._session.run(["product"], {"rows": rows})[0]

    @cached_property
    def _session(self) -> onnxruntime.InferenceSession:
        graph = Graph()
        height, width = self._matrix.shape
        product = graph("MatMul", graph.input("rows", DOUBLE, "count", height), self._matrix)
        return session(graph.finish(product, "product", "count", width, kind=DOUBLE))


def session(graph: bytes | str) -> onnxruntime.InferenceSession:
    """Open a graph, or the file that holds one, to run on the calling thread."""
    options = onnxruntime.SessionOptions()
    # A recurrent step is too small to split among threads, so each thread takes whole batches.
    options.intra_op_num_threads = 1
    # With this on, ONNX Runtime would cache a memory plan for every shape of batch.
    options.enable_mem_pattern = False
    # With this on, each session would keep the most memory that it ever needed.
    options.enable_cpu_mem_arena = False
    options.log_severity_level = _LOG_FATAL_ONLY
    return onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
