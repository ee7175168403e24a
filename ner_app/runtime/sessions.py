"""Running a network on many batches, a core each."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property, partial
from typing import Protocol, TypeVar

import numpy as np
import onnxruntime

from ner_app.features import encode_words
from ner_app.features.lexicon import WordArrays
from ner_app.runtime.int8 import Int8Graph
from ner_app.runtime.onnx_file import DOUBLE, Graph, ModelGraph
from ner_app.runtime.onnx_graph import context_network, word_network
from ner_app.store.model import Model
from ner_app.system import core_count
from ner_app.text.windows import LEAST_ROWS

Item = TypeVar("Item")
Answer = TypeVar("Answer")
# From `[batch, time]` places, padded with -1, to scores.
Scorer = Callable[[np.ndarray], np.ndarray]
_WORDS_AT_ONCE, _CALIBRATING_WORDS, _COMMON_WORDS = 512, 400, 20_000
_TOKENS_AT_ONCE = 768  # their gates stay in the processor's second-level cache
_BLAS_ONE_THREAD = 1 << 18  # multiplications, above which OpenBLAS shares a product out


class Runtime(Protocol):
    name: str
    threads: int

    def scorer(self, words: WordArrays) -> Scorer:
        """For batches of places in `words`."""


class OnnxRuntime:
    name = "onnxruntime"

    def __init__(self, model: Model, threads: int | None = None, int8: bool = False) -> None:
        self.threads, self.int8, graph = threads or core_count(), int8, graph_maker(model, int8)
        self._words = _WordNetwork(graph(holds_tables=False))
        self._context = session(context_network(graph()))
        self._also_read = {node.name for node in self._context.get_inputs()}

    def scorer(self, words: WordArrays) -> Scorer:
        vectors = self._words(words, self.threads)
        fixed = {"vectors": vectors, **{n: words[n] for n in self._also_read & words.keys()}}
        return partial(self._scores, fixed)

    def _scores(self, fixed: WordArrays, tokens: np.ndarray) -> np.ndarray:
        """A large batch goes in parts, each cut to its own longest row."""
        rows = max(_TOKENS_AT_ONCE // tokens.shape[1], LEAST_ROWS)
        if len(tokens) < 2 * rows:
            return self._context.run(["scores"], {**fixed, "tokens": tokens})[0]
        parts = []
        for some in np.array_split(tokens, len(tokens) // rows):
            longest = max(np.count_nonzero(some.max(axis=0) >= 0), 1)
            parts += self._context.run(["scores"], {**fixed, "tokens": some[:, :longest].copy()})
        if parts[0].ndim == 2:  # a row of scores for each text
            return np.concatenate(parts)
        scores, first = np.zeros((*tokens.shape, parts[0].shape[2]), np.float32), 0
        for part in parts:
            scores[first : first + len(part), : part.shape[1]] = part
            first += len(part)
        return scores


class _WordNetwork:
    def __init__(self, graph: ModelGraph) -> None:
        self._session, self._tables = session(word_network(graph)), graph.fed_tables
        self._inputs = [node.name for node in self._session.get_inputs()]

    def __call__(self, words: WordArrays, threads: int = 1) -> np.ndarray:
        words = words | {f"{ids}/rows": t.take(words[ids], 0) for ids, t in self._tables.items()}

        def encode(first: int) -> np.ndarray:
            some = {name: words[name][first : first + _WORDS_AT_ONCE] for name in self._inputs}
            return self._session.run(["vectors"], some)[0]

        firsts = range(0, len(words["word_ids"]), _WORDS_AT_ONCE)
        return np.concatenate(in_parallel(encode, firsts, threads))


def graph_maker(model: Model, int8: bool) -> Callable[..., ModelGraph]:
    """For int8, it calibrates the range of the word vectors on a sample of the model's words."""
    if not int8:
        return partial(ModelGraph, model)
    known = model.lexicon.common_words(_COMMON_WORDS)
    sample = ["xq0", *known[:: len(known) // _CALIBRATING_WORDS + 1]]  # the first is unknown
    spelt = [case(word) for word in sample for case in (str.lower, str.title, str.upper)]
    network = _WordNetwork(ModelGraph(model, holds_tables=False))
    vectors = network(encode_words(model.features, model.lexicon, spelt))
    return partial(Int8Graph, model, float(np.abs(vectors).max()))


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
        graph, (height, width) = Graph(), self._matrix.shape
        product = graph("MatMul", graph.input("rows", DOUBLE, "count", height), self._matrix)
        return session(graph.finish(product, "product", "count", width, kind=DOUBLE))


def session(graph: bytes | str) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    # A recurrent step is too small to share out, so each thread takes whole batches.
    options.intra_op_num_threads = 1
    options.enable_mem_pattern = False  # it would remember a plan for every shape of batch
    options.log_severity_level = 4
    return onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])


def in_parallel(
    work: Callable[[Item], Answer], items: Iterable[Item], threads: int
) -> list[Answer]:
    items = list(items)
    if threads == 1 or len(items) < 2:
        return [work(item) for item in items]
    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(work, items))
