"""Decoding, inference and writing at the same time, in order and in bounded memory.

The libraries that do that work release the interpreter lock, so threads are enough.
"""

from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

_END: Any = object()


def read_ahead[T](items: Iterator[T], depth: int) -> Generator[T]:
    """Yield `items`, making up to `depth` of them in another thread before they are asked for."""
    if depth == 0:
        yield from items
        return
    worker = ThreadPoolExecutor(1)
    try:
        pending = deque(worker.submit(next, items, _END) for _ in range(depth))
        while (item := pending.popleft().result()) is not _END:
            pending.append(worker.submit(next, items, _END))
            yield item
    finally:
        worker.shutdown(cancel_futures=True)


def write_behind[T](jobs: Iterable[Callable[[], T]], depth: int) -> Generator[T]:
    """Run jobs in another thread while up to `depth` more are made, and yield what they return.

    Python interrupts only the main thread, so Ctrl-C never cuts a job short. When making a job
    fails, those before it are still yielded.
    """
    pending: deque[Future[T]] = deque()
    jobs = iter(jobs)
    with ThreadPoolExecutor(1) as worker:
        while True:
            try:
                pending.append(worker.submit(next(jobs)))
            except Exception as error:
                yield from (future.result() for future in pending)
                if isinstance(error, StopIteration):
                    return
                raise
            if len(pending) > depth:
                yield pending.popleft().result()
