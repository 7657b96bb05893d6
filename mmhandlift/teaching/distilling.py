"""Training the bundled networks for a set time, at the pace of a GPU.

MMEngine's loop moves each sample between processes on its own, which feeds a GPU a twentieth of
what these small networks can take. This one uses the same models and pipelines on stacked batches.
"""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from time import monotonic
from typing import Any

import cv2
import torch
from mmengine import Config, MMLogger
from mmengine.device import get_device
from mmengine.registry import init_default_scope
from mmpose.registry import DATASETS, OPTIMIZERS
from torch import Tensor

from mmhandlift.engine.pipelines import fit_pipelines
from mmhandlift.errors import InputError
from mmhandlift.files import atomic_path
from mmhandlift.teaching.replay import Batch, Replay, load_batches
from mmhandlift.teaching.student import Student

_WARMUP_SHARE, _MOST_NORM, _REPORT_PERIOD_S = 0.03, 10.0, 30.0
# A replayed picture's colours are scaled by factors of this spread, so that no two uses are alike.
_GAIN_SPREAD = 0.06


class _Lesson:
    """One config's student and optimiser."""

    def __init__(self, cfg: Config, out: Path, device: torch.device) -> None:
        if out.exists():
            raise InputError(f'{out} exists; move it, or name another --work-dir')
        self.out, self._copying_share = out, cfg.distilling.copying
        self.student = Student(cfg.model, **cfg.distilling.student)
        self.student.to(device).to(memory_format=torch.channels_last).train()
        self._optimiser = _optimiser(self.student, cfg.distilling.optimizer, cfg.distilling.lr_mult)
        self._rates = [group['lr'] for group in self._optimiser.param_groups]
        self._losses: dict[str, list[Tensor]] = defaultdict(list)

    def step(self, batch: Batch, progress: float) -> None:
        """Learn from a batch, at this share of the way through the run."""
        copying = progress < self._copying_share
        since = progress if copying else progress - self._copying_share
        scale = min(since / _WARMUP_SHARE, 1) * (1 + math.cos(math.pi * progress)) / 2
        for group, rate in zip(self._optimiser.param_groups, self._rates, strict=True):
            group['lr'] = rate * scale
        on_gpu = batch['inputs'].is_cuda
        with torch.autocast('cuda', torch.bfloat16, enabled=on_gpu):
            losses = self.student(batch, copying)
        self._optimiser.zero_grad()
        sum(losses.values()).backward()
        if torch.nn.utils.clip_grad_norm_(self.student.parameters(), _MOST_NORM).isfinite():
            self._optimiser.step()
        for name, loss in losses.items():
            self._losses[name].append(loss.detach())

    def save(self) -> str:
        """Write the weights, and give the mean losses since the last time."""
        tensors = {name: tensor.cpu() for name, tensor in self.student.model.state_dict().items()}
        with atomic_path(self.out) as partial:
            torch.save(dict(state_dict=tensors), partial)
        losses, self._losses = self._losses, defaultdict(list)
        return ' '.join(f'{name} {torch.stack(each).mean():.3f}' for name, each in losses.items())


def distil(configs: Mapping[Path, Config], seconds: float, workers: int) -> None:
    """Train each config's model into its file. All learn from the samples of the first."""
    init_default_scope('mmpose')
    MMLogger.get_current_instance().setLevel('ERROR')  # or it lists every tensor that it loads
    torch.manual_seed(0)
    torch.backends.cudnn.benchmark = torch.backends.cuda.matmul.allow_tf32 = True
    cv2.setNumThreads(0)
    device, first = torch.device(get_device()), next(iter(configs.values()))
    lessons = [_Lesson(cfg, out, device) for out, cfg in configs.items()]
    model, settings = lessons[0].student.model, first.distilling
    dataset = DATASETS.build(first.train_dataloader.dataset)
    fit_pipelines(dataset, model, training=True)
    dataset[0]  # which compiles the renderer once, for every worker
    batches = load_batches(dataset, first.train_cfg.phases[0].mix, model.gather_labels, workers)
    replay = Replay(batches, settings.kept, settings.most_uses, device)
    replay.draw(settings.batch_size)  # the clock starts once samples are coming
    start, progress = monotonic(), 0.0
    next_report = start + _REPORT_PERIOD_S
    while progress < 1:
        batch = _regraded(replay.draw(settings.batch_size))
        for lesson in lessons:
            lesson.step(batch, progress)
        progress = ((now := monotonic()) - start) / seconds
        if now >= next_report or progress >= 1:
            next_report = now + _REPORT_PERIOD_S
            done = f'{now - start:.0f} s, {replay.drawn:,} drawn of {replay.loaded:,} loaded'
            for lesson in lessons:
                print(f'{lesson.out.stem}, {done}: {lesson.save()}', flush=True)


def _regraded(batch: Batch) -> Batch:
    pictures = batch['inputs']
    gains = 1 + _GAIN_SPREAD * torch.randn(len(pictures), 3, 1, 1, device=pictures.device)
    return dict(batch, inputs=(pictures * gains).clamp(0, 255))


def _optimiser(student: Student, config: dict[str, Any], lr_mult: Mapping[str, float]) -> Any:
    """One group for each rate, since MMEngine's group for each tensor is slow to step."""
    groups: dict[float, list[Tensor]] = defaultdict(list)
    for name, weight in student.named_parameters():
        if weight.requires_grad:
            prefixes: Sequence[str] = [key for key in lr_mult if name.startswith(f'model.{key}')]
            groups[lr_mult[max(prefixes, key=len)] if prefixes else 1].append(weight)
    params = [dict(params=weights, lr=config['lr'] * mult) for mult, weights in groups.items()]
    return OPTIMIZERS.build(dict(config, params=params))
