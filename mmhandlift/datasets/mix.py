"""Several datasets as one, and the sampler that draws from them in set shares."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, ClassVar, NamedTuple

import numpy as np
from mmengine.dataset import Compose
from mmengine.dist import get_dist_info, sync_random_seed
from mmpose.datasets.datasets.utils import parse_pose_metainfo
from mmpose.registry import DATA_SAMPLERS, DATASETS
from torch.utils.data import Dataset, Sampler

from mmhandlift.datasets.base import METAINFO, HandDataset
from mmhandlift.errors import InputError

#: The repeats of a sample stay with one loader worker if the number of workers divides this.
LANES = 8


class Draw(NamedTuple):
    """A training sample. Its seed fixes its augmentation, whichever worker or process makes it."""

    position: int
    seed: int
    with_picture: bool


@DATASETS.register_module()
class HandMix(Dataset):
    """Named datasets, end to end, under one pipeline. Metrics are reported by these names.

    Args:
        sources: Dataset configs by name. None leaves one out, which ``--cfg-options`` can set.
        pipeline: The transforms for a sample with its picture.
        label_pipeline: The transforms for phases that train without pictures.
    """

    METAINFO: ClassVar[dict[str, Any]] = METAINFO

    def __init__(
        self,
        sources: Mapping[str, dict[str, Any] | None],
        pipeline: Sequence[dict[str, Any]] = (),
        label_pipeline: Sequence[dict[str, Any]] = (),
    ) -> None:
        self.metainfo = parse_pose_metainfo(METAINFO)
        self.pipeline, self.label_pipeline = Compose(pipeline), Compose(label_pipeline)
        self.sources: dict[str, HandDataset] = {}
        self.spans: dict[str, range] = {}
        for name, config in sources.items():
            if config is None:
                continue
            source = self.sources[name] = DATASETS.build(config)
            if not isinstance(source, HandDataset):
                raise InputError(
                    f"Source {name!r} is in MMPose's joint order. Wrap it: "
                    f"dict(type='MMPoseHandDataset', dataset=dict(type={config['type']!r}, ...))."
                )
            if len(source):
                self.spans[name] = range(len(self), len(self) + len(source))
            elif not source.may_be_empty:
                raise InputError(
                    f'Source {name!r} has no picture, or no labelled hand of the kind asked for.'
                )

    def __len__(self) -> int:
        return sum(map(len, self.spans.values()))

    def get_data_info(self, position: int, with_picture: bool = True) -> dict[str, Any]:
        """A sample, after its source's own pipeline and before the shared one."""
        position = range(len(self))[position]
        name, span = next(item for item in self.spans.items() if position in item[1])
        source = self.sources[name]
        sample = source.get_data_info(position - span.start, with_picture)
        sample.update(dataset_name=name, position=position)
        return source.pipeline(sample) if with_picture else sample

    def __getitem__(self, item: int | Draw) -> dict[str, Any]:
        if not isinstance(item, Draw):
            return self.pipeline(self.get_data_info(item))
        np.random.seed(item.seed)  # the generator that MMPose's transforms use, and so ours
        pipeline = self.pipeline if item.with_picture else self.label_pipeline
        return pipeline(self.get_data_info(item.position, item.with_picture))


@DATA_SAMPLERS.register_module()
class MixSampler(Sampler):
    """Draws from a `HandMix` in the shares that the training loop sets for each epoch.

    Shares hold over the epoch, not within each batch, where 6 : 1 would round to 7 : 1. A source is
    used up in shuffled order before any of it repeats, across epochs too. The order follows from
    the seed and the epoch alone, so a resumed run goes on as it would have.
    """

    #: The loader's, which the training loop sets.
    batch_size = 1

    def __init__(self, dataset: HandMix, seed: int | None = None) -> None:
        self.dataset = dataset
        self.seed = sync_random_seed() if seed is None else seed
        self.rank, self.world_size = get_dist_info()
        self.plan({name: len(span) for name, span in dataset.spans.items()})

    def plan(
        self,
        mix: Mapping[str, float],
        size: int | None = None,
        with_pictures: bool = True,
        phase: int = 0,
        epoch: int = 0,
    ) -> None:
        """Set what the next pass yields.

        Args:
            mix: Each source's share, on any scale.
            size: Samples in the epoch, over all processes. The default is one pass over the first
                source with a share, and the others in proportion.
            with_pictures: False to draw labels alone.
            phase: Which phase of the run this is.
            epoch: Which epoch of that phase.
        """
        shares = {name: share for name, share in mix.items() if share}
        if not shares or shares.keys() - self.dataset.spans.keys() or min(shares.values()) < 0:
            raise InputError(
                f'The mix {dict(mix)} needs positive shares of these sources: '
                f'{", ".join(self.dataset.spans)}.'
            )
        if not with_pictures and not self.dataset.label_pipeline.transforms:
            raise InputError("A phase without pictures needs the dataset's label_pipeline.")
        total, first = sum(shares.values()), next(iter(shares))
        samples = size or len(self.dataset.spans[first]) * total / shares[first]
        self.counts = {name: max(round(samples * s / total), 1) for name, s in shares.items()}
        self.with_pictures, self.phase, self.epoch = with_pictures, phase, epoch

    def __len__(self) -> int:
        return math.ceil(sum(self.counts.values()) / self.world_size)

    def __iter__(self) -> Iterator[Draw]:
        rng = np.random.default_rng([self.seed, self.phase, self.epoch])
        positions = rng.permutation(np.concatenate([self._draw(name) for name in self.counts]))
        positions = np.resize(positions, len(self) * self.world_size)
        if self.with_pictures and any(self.dataset.sources[n].repeats > 1 for n in self.counts):
            positions = self._gather_repeats(positions, rng)
        seeds = rng.integers(2**32, size=len(positions))
        ours = slice(self.rank, None, self.world_size)
        for position, seed in zip(positions[ours].tolist(), seeds[ours].tolist(), strict=True):
            yield Draw(position, seed, self.with_pictures)

    def _gather_repeats(self, positions: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Send all the repeats of a render to one loader worker, since each keeps its own renders.

        Processes take the samples in turn, and a process's workers take its batches in turn.
        """
        step, rank = np.divmod(np.arange(len(positions)), self.world_size)
        lane = step // self.batch_size % LANES * self.world_size + rank
        distinct, which = np.unique(positions, return_inverse=True)
        grouped = positions[np.argsort(rng.permutation(len(distinct))[which], kind='stable')]
        gathered = np.empty_like(positions)
        gathered[np.argsort(lane + rng.random(len(lane)))] = grouped
        return gathered

    def _draw(self, name: str) -> np.ndarray:
        span = self.dataset.spans[name]
        repeats = self.dataset.sources[name].repeats if self.with_pictures else 1
        count = math.ceil(self.counts[name] / repeats)
        first_pass, start = divmod(self.epoch * count, len(span))
        passes = [
            np.random.default_rng([self.seed, self.phase, n, span.stop]).permutation(len(span))
            for n in range(first_pass, first_pass + math.ceil((start + count) / len(span)))
        ]
        drawn = np.concatenate(passes)[start : start + count]
        return span.start + np.resize(drawn, self.counts[name])
