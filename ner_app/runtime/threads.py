"""Sharing prediction among cores.

Only one thread at a time can run Python, but ONNX Runtime lets go of that lock while it computes.
So worker threads run the network's batches, while the Python before and after the network runs for
another chunk of texts. That is a pipeline of two stages.
"""

import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import chain, islice
from typing import TypeVar

Item = TypeVar("Item")
Answer = TypeVar("Answer")
# One chunk is in the network, while the other is being tokenised or turned into results.
_CHUNKS_AT_ONCE = 2
# In a thread that handles a pipeline's chunks, this has the `workers` that the chunks share.
_pipeline = threading.local()


def in_parallel(
    work: Callable[[Item], Answer], items: Iterable[Item], threads: int
) -> list[Answer]:
    """Do the work for each item on several threads, and return the answers in order."""
    items = list(items)
    if threads == 1 or len(items) < 2:
        return [work(item) for item in items]
    if hasattr(_pipeline, "workers"):
        return list(_pipeline.workers.map(work, items))
    with ThreadPoolExecutor(threads) as workers:
        return list(workers.map(work, items))


def pipelined(
    work: Callable[[Item], list[Answer]], chunks: Iterable[Item], threads: int
) -> Iterator[Answer]:
    """Yield the answers for each chunk in order, while the next chunks are already under way.

    The chunks are read on the calling thread, since a source such as a database may demand that.
    """
    chunks = iter(chunks)
    first_chunks = list(islice(chunks, _CHUNKS_AT_ONCE if threads > 1 else 0))
    if len(first_chunks) < _CHUNKS_AT_ONCE:
        for chunk in chain(first_chunks, chunks):
            yield from work(chunk)
        return

    workers = ThreadPoolExecutor(threads)
    handlers = ThreadPoolExecutor(_CHUNKS_AT_ONCE, initializer=_share, initargs=(workers,))
    try:
        under_way: deque[Future] = deque(handlers.submit(work, chunk) for chunk in first_chunks)
        while under_way:
            answers = under_way.popleft().result()
            under_way.extend(handlers.submit(work, chunk) for chunk in islice(chunks, 1))
            yield from answers
    finally:
        # After Ctrl-C, or if the caller stops reading, the batches that have not begun are dropped.
        for pool in handlers, workers:
            pool.shutdown(wait=False, cancel_futures=True)


def _share(workers: ThreadPoolExecutor) -> None:
    _pipeline.workers = workers
