"""Work in several threads, in order and in bounded memory.

Decoding, the networks and encoding all release the interpreter lock, so threads are enough.
"""

import pickle
import tempfile
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, contextmanager
from queue import SimpleQueue
from typing import Any

_END: Any = object()
# How far a thread may run ahead of the one that it serves.
_DEPTH = 2
# Jobs are queued beyond the workers, so that one long job leaves none of them idle.
_JOBS_PER_WORKER = 4
_SPOOL_BYTES_IN_MEMORY = 2_000_000


def read_ahead[T](items: Iterator[T]) -> Generator[T]:
    """Yield `items`, which another thread makes just before they are asked for."""
    worker = ThreadPoolExecutor(1)
    try:
        pending = deque(worker.submit(next, items, _END) for _ in range(_DEPTH))
        while (item := pending.popleft().result()) is not _END:
            pending.append(worker.submit(next, items, _END))
            yield item
    finally:
        worker.shutdown(cancel_futures=True)


@contextmanager
def write_behind[T](write: Callable[[T], None]) -> Iterator[Callable[[T], None]]:
    """Give a `write` that runs in another thread. The end of the block waits for it."""
    pending: deque[Future[None]] = deque()

    def submit(item: T) -> None:
        pending.append(worker.submit(write, item))
        if len(pending) > _DEPTH:
            pending.popleft().result()

    with ThreadPoolExecutor(1) as worker:
        yield submit
    for future in pending:
        future.result()


def side_by_side[T](
    jobs: Iterable[tuple[int, Generator[T]]], workers: int, budget: int
) -> Generator[T]:
    """Run generators in several threads, and yield their items as if they had run in turn.

    Each job comes with a weight. Those that are under way weigh at most `budget` together, unless
    there is only one. Closing this generator closes them.
    """
    pending: deque[tuple[int, _Spool[T]]] = deque()
    pool, stop = ThreadPoolExecutor(workers), threading.Event()
    try:
        for weight, job in jobs:
            while pending and (
                len(pending) >= _JOBS_PER_WORKER * workers
                or weight + sum(each for each, _ in pending) > budget
            ):
                yield from pending[0][1]
                pending.popleft()[1].close()
            pending.append((weight, _Spool(job, pool, stop)))
        for _, spool in pending:
            yield from spool
    finally:
        stop.set()
        pool.shutdown(cancel_futures=True)
        for _, spool in pending:
            spool.close()


class _Spool[T]:
    """A running job's items. They wait on disk, since a whole clip may be done before its turn."""

    def __init__(self, job: Generator[T], pool: ThreadPoolExecutor, stop: threading.Event) -> None:
        self._file = tempfile.SpooledTemporaryFile(_SPOOL_BYTES_IN_MEMORY)  # noqa: SIM115
        self._lock, self._starts = threading.Lock(), SimpleQueue[int | None]()
        self._future = pool.submit(self._fill, job, stop)
        self._future.add_done_callback(lambda _: self._starts.put(None))

    def _fill(self, job: Generator[T], stop: threading.Event) -> None:
        with closing(job):
            for item in job:
                with self._lock:
                    start = self._file.seek(0, 2)
                    pickle.dump(item, self._file)
                self._starts.put(start)
                if stop.is_set():
                    return

    def __iter__(self) -> Iterator[T]:
        while (start := self._starts.get()) is not None:
            with self._lock:
                self._file.seek(start)
                item = pickle.load(self._file)
            yield item
        self._future.result()

    def close(self) -> None:
        self._file.close()
