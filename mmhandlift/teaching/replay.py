"""Recent training samples, kept on the device and drawn again, since a GPU outruns any loader."""

import itertools
import os
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from queue import Queue
from typing import Any

import torch
from torch import Tensor
from torch.utils.data import DataLoader

from mmhandlift.datasets.mix import LANES, Draw, HandMix, MixSampler

#: The pictures, as ``inputs``, and each kind of label, with one row for each sample.
type Batch = dict[str, Tensor]

# An epoch is short enough for each worker to keep the renders that it repeats.
_LOADED_BATCH, _EPOCH_BATCHES = 64, 64 * LANES


def load_batches(
    dataset: HandMix, mix: Mapping[str, float], gather: Callable[..., Batch], workers: int
) -> Iterator[Batch]:
    """Endless batches of a mix, with their labels stacked by `gather` in the loader's workers."""
    sampler = MixSampler(dataset, seed=0)
    sampler.batch_size = _LOADED_BATCH

    def draws() -> Iterator[Sequence[Draw]]:
        for epoch in itertools.count():
            sampler.plan(mix, _LOADED_BATCH * _EPOCH_BATCHES, epoch=epoch)
            batches = itertools.batched(sampler, _LOADED_BATCH, strict=False)
            yield from itertools.islice(batches, _EPOCH_BATCHES)

    loader = DataLoader(
        dataset,
        batch_sampler=draws(),
        num_workers=workers,
        collate_fn=partial(_stack, gather),
        worker_init_fn=_yield_to_training,
        multiprocessing_context='fork' if workers else None,
    )
    return iter(loader)


def _stack(gather: Callable[..., Batch], packed: Sequence[dict[str, Any]]) -> Batch:
    labels = gather([each['data_samples'] for each in packed], torch.device('cpu'))
    return dict(labels, inputs=torch.stack([each['inputs'] for each in packed]))


def _yield_to_training(worker: int) -> None:
    os.nice(10)


class Replay:
    """Draws from the newest samples of a stream, which another thread keeps reading.

    Args:
        capacity: How many samples are kept.
        most_uses: Drawing waits for the stream rather than use each sample more often than this.

    Attributes:
        loaded: How many samples have come from the stream.
        drawn: How many have been drawn.
    """

    def __init__(
        self, batches: Iterator[Batch], capacity: int, most_uses: float, device: torch.device
    ) -> None:
        self._capacity, self._most_uses, self._device = capacity, most_uses, device
        self._kept: Batch = {}
        self._arrived: Queue[Batch | Exception] = Queue(64)
        self.loaded = self.drawn = 0
        threading.Thread(target=self._read, args=(batches,), daemon=True).start()

    def draw(self, count: int) -> Batch:
        """So many samples at random."""
        self.drawn += count
        for _ in range(self._arrived.qsize()):
            self._keep_next()
        while self.loaded < max(count, self.drawn / self._most_uses):
            self._keep_next()
        rows = torch.randint(min(self.loaded, self._capacity), (count,), device=self._device)
        return {name: kept[rows] for name, kept in self._kept.items()}

    def _read(self, batches: Iterator[Batch]) -> None:
        try:
            for batch in batches:
                self._arrived.put(batch)
        except Exception as error:
            self._arrived.put(error)

    def _keep_next(self) -> None:
        if isinstance(batch := self._arrived.get(), Exception):
            raise batch
        start, self.loaded = self.loaded, self.loaded + len(batch['inputs'])
        rows = torch.arange(start, self.loaded, device=self._device) % self._capacity
        for name, values in batch.items():
            if name not in self._kept:
                shape = self._capacity, *values.shape[1:]
                self._kept[name] = values.new_empty(shape, device=self._device)
            self._kept[name][rows] = values.to(self._device)
