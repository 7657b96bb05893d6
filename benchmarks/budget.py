"""Training for a set CPU time on one thread, which is how the experiments are made fair."""

import itertools
import time
from collections.abc import Mapping
from typing import Any

import torch
from mmengine import Config
from mmengine.logging import MMLogger
from mmengine.optim import build_optim_wrapper
from mmengine.registry import init_default_scope
from mmengine.runner import Runner, set_random_seed
from mmpose.registry import MODELS

from mmhandlift.engine.comparison import predict
from mmhandlift.engine.phases import Phase
from mmhandlift.engine.pipelines import fit_pipelines
from mmhandlift.files import config_path
from mmhandlift.models.estimator import HandPoseEstimator

# The schedule runs over this many ticks of the clock.
_TICKS, _WARMUP_TICKS = 1000, 40
_EPOCH_SIZE = 6000


def configured(name: str, options: Mapping[str, Any]) -> Config:
    """One of our configs, with options as ``--cfg-options`` takes them."""
    cfg = Config.fromfile(config_path(name))
    cfg.merge_from_dict({'train_dataloader.num_workers': 0, 'test_dataloader.num_workers': 0})
    cfg.merge_from_dict(dict(options))
    return cfg


def train_for(
    cfg: Config, seconds: float, seed: int, mix: Mapping[str, float], **phase: Any
) -> tuple[HandPoseEstimator, int]:
    """Train one phase, with a warm-up and a cosine that follow the clock. Loading data counts.

    Returns:
        The model, and how many samples it saw.
    """
    init_default_scope('mmpose')
    MMLogger.get_current_instance().setLevel('ERROR')
    torch.set_num_threads(1)
    set_random_seed(seed)
    schedule = Phase(mix, 1, cosine=True, warmup_iters=_WARMUP_TICKS, **phase)
    model, loader = MODELS.build(cfg.model), Runner.build_dataloader(cfg.train_dataloader, seed)
    fit_pipelines(loader.dataset, model, training=True)
    model.init_weights()
    model.set_trainable(schedule.trains)
    model.train()
    optimiser = build_optim_wrapper(model, cfg.optim_wrapper)
    start, seen = None, 0
    for epoch in itertools.count():
        loader.sampler.plan(mix, _EPOCH_SIZE, schedule.pictures, epoch=epoch)
        for batch in loader:
            start = start or time.process_time()  # the first batch compiles the renderer
            tick = int(_TICKS * (time.process_time() - start) / seconds)
            if tick >= _TICKS:
                return model, seen
            for group in optimiser.param_groups:
                group['lr'] = cfg.optim_wrapper.optimizer.lr * schedule.rate(0, tick, _TICKS)
            model.train_step(batch, optimiser)
            seen += len(batch['inputs'])


def score(model: HandPoseEstimator, cfg: Config) -> dict[str, dict[str, float]]:
    """The metrics of each of a config's test sources."""
    results = predict(model, Runner.build_dataloader(cfg.test_dataloader))
    return {source: scored.scores() for source, scored in results.items()}
