"""A training run of several phases, each with its own data, rate and frozen weights."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from mmengine.dist import broadcast_object_list
from mmengine.hooks import Hook
from mmengine.model import is_model_wrapper
from mmengine.runner import EpochBasedTrainLoop, Runner
from mmpose.registry import LOOPS
from torch.nn.modules.batchnorm import _BatchNorm

from mmhandlift.datasets.mix import MixSampler
from mmhandlift.errors import InputError


@dataclass(frozen=True)
class Phase:
    """One stretch of training.

    Attributes:
        mix: Each source's share of the samples, by its name in the `HandMix`.
        epochs: How long it lasts. 0 skips it.
        trains: ``'2d'``, ``'lifter'`` or ``'all'``.
        pictures: False trains the lifter from noisy 2D labels, and reads no picture. True trains it
            from the 2D network's heatmaps.
        epoch_size: Samples in an epoch. The default is one pass over the first source in `mix`.
        lr_scale: Its learning rate, as a multiple of the optimiser's.
        decay_epochs: The rate falls tenfold after each of these many epochs of the phase.
        cosine: Also lower the rate to zero along half a cosine.
        warmup_iters: Raise the rate from zero over this many steps first.
        norm_eval: Keep the batch-norm statistics as they are, which a small set would pull away.
    """

    mix: Mapping[str, float]
    epochs: int
    trains: str = 'all'
    pictures: bool = True
    epoch_size: int | None = None
    lr_scale: float = 1.0
    decay_epochs: int | Sequence[int] = ()
    cosine: bool = False
    warmup_iters: int = 0
    norm_eval: bool = False

    def __post_init__(self) -> None:
        if self.trains not in ('2d', 'lifter', 'all'):
            raise InputError(f"A phase trains '2d', 'lifter' or 'all', not {self.trains!r}.")
        if not self.pictures and self.trains != 'lifter':
            raise InputError("Only a phase with trains='lifter' can do without pictures.")

    def rate(self, epoch: int, step: int, steps_per_epoch: int) -> float:
        """The multiple of the optimiser's rate at a `step` of one of this phase's epochs."""
        done = epoch * steps_per_epoch + step
        rate = self.lr_scale * 0.1 ** int((epoch >= np.array(self.decay_epochs)).sum())
        if self.cosine:
            rate *= (1 + math.cos(math.pi * done / (self.epochs * steps_per_epoch))) / 2
        return rate * min((done + 1) / (self.warmup_iters + 1), 1)


class _ConfiguredRates(Hook):
    """Notes the optimiser's rates before resuming replaces them, so that the config rules."""

    def before_run(self, runner: Runner) -> None:
        if not hasattr(self, 'rates'):
            self.rates = [group['lr'] for group in runner.optim_wrapper.param_groups]


@LOOPS.register_module()
class PhasedTrainLoop(EpochBasedTrainLoop):
    """Runs phases one after another, with epochs numbered straight through.

    Data, rate and frozen weights all follow from the epoch's number and the seed. There is no state
    to save, so a run resumes anywhere.

    Args:
        phases: The arguments of each `Phase`.
        max_epochs: Stop early, at this epoch.
        **kwargs: ``val_interval`` and ``val_begin``, as in MMEngine.
    """

    def __init__(
        self,
        runner: Runner,
        dataloader: dict[str, Any],
        phases: Sequence[Mapping[str, Any]],
        max_epochs: int | None = None,
        **kwargs: Any,
    ) -> None:
        try:
            self.phases = [Phase(**phase) for phase in phases]
        except TypeError as error:
            raise InputError(f'train_cfg.phases: {error}') from error
        #: For each epoch of the run, its phase and its place in that phase.
        self.schedule = [
            (index, epoch) for index, p in enumerate(self.phases) for epoch in range(p.epochs)
        ][:max_epochs]
        super().__init__(runner, dataloader, max_epochs=len(self.schedule), **kwargs)
        if not isinstance(self.dataloader.sampler, MixSampler):
            raise InputError("PhasedTrainLoop needs train_dataloader.sampler.type='MixSampler'.")
        if runner.param_schedulers:
            raise InputError('The phases set the learning rate, so leave param_scheduler empty.')
        self.dataloader.sampler.batch_size = self.dataloader.batch_size
        self._max_iters = sum(self._plan(epoch) for epoch in range(self.max_epochs))
        for index in sorted({index for index, _ in self.schedule}):
            self._check_labels(index)
        self._entered: int | None = None
        self._configured = _ConfiguredRates()
        runner.register_hook(self._configured)

    def _check_labels(self, index: int) -> None:
        phase, sources = self.phases[index], self.dataloader.dataset.sources
        names = [name for name, share in phase.mix.items() if share]
        if phase.trains == 'lifter' and not any(sources[name].has_3d() for name in names):
            raise InputError(
                f'Phase {index + 1} trains the lifter, but no hand in {" or ".join(names)} has '
                'both 3D joints and a side. Give it a source that has, or skip it with '
                f'--cfg-options train_cfg.phases.{index}.epochs=0.'
            )

    def _plan(self, run_epoch: int) -> int:
        """Set the sampler for an epoch, and return its number of steps."""
        index, epoch = self.schedule[run_epoch]
        phase = self.phases[index]
        self.dataloader.sampler.plan(phase.mix, phase.epoch_size, phase.pictures, index, epoch)
        return len(self.dataloader)

    def run(self) -> torch.nn.Module:
        # Resuming has restored the seed by now. Processes split one order, so they need the same.
        seed = [self.runner.seed]
        broadcast_object_list(seed)
        self.dataloader.sampler.seed = seed[0]
        return super().run()

    @property
    def _model(self) -> Any:
        model = self.runner.model
        return model.module if is_model_wrapper(model) else model

    def run_epoch(self) -> None:
        index, _ = self.schedule[self.epoch]
        if index != self._entered:
            self._enter(index)
        self._plan(self.epoch)
        # Starting loader workers draws from torch's generator, so they get their own.
        self.dataloader.generator = torch.Generator().manual_seed(self.runner.seed + self.epoch)
        torch.manual_seed(hash((self.runner.seed, self.epoch, self.runner.rank)))
        super().run_epoch()

    def _enter(self, index: int) -> None:
        self._entered, phase, runner = index, self.phases[index], self.runner
        runner.logger.info(
            f'Phase {index + 1} of {len(self.phases)} trains {phase.trains} on {dict(phase.mix)}'
            f'{"" if phase.pictures else ", without pictures"}'
        )
        for name in list(runner.message_hub.log_scalars):
            if name.startswith('train/loss'):  # or the last phase's losses stay in the log
                del runner.message_hub.log_scalars[name]
        self._model.set_trainable(phase.trains)
        self._model.train()  # which is where a backbone freezes its own layers
        if is_model_wrapper(runner.model):
            # DDP expects a gradient for every weight that needed one when it was built.
            runner.model = runner.wrap_model(runner.cfg.get('model_wrapper_cfg'), self._model)

    def run_iter(self, idx: int, data_batch: Any) -> None:
        index, epoch = self.schedule[self.epoch]
        if idx == 0 and self.phases[index].norm_eval:  # each epoch starts by undoing this
            for module in self._model.modules():
                if isinstance(module, _BatchNorm):
                    module.eval()
        rate = self.phases[index].rate(epoch, idx, len(self.dataloader))
        groups = self.runner.optim_wrapper.param_groups
        for group, configured in zip(groups, self._configured.rates, strict=True):
            group['lr'] = configured * rate
        super().run_iter(idx, data_batch)
