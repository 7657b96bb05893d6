"""Time what researchers wait for: training beside stock MMPose, opening RHD, and scoring.

It reads rhd/ and stb/labels under $MMHANDLIFT_DATA.
"""

import argparse
import itertools
import os
import pickle
import tempfile
import time
from pathlib import Path

from budget import configured, score
from mmengine import Config
from mmengine.device import get_device
from mmengine.optim import build_optim_wrapper
from mmengine.registry import init_default_scope
from mmengine.runner import Runner
from mmpose.registry import MODELS
from speed import Contender, race
from speed_stock import stock_config

from mmhandlift.datasets.base import data_path
from mmhandlift.datasets.rhd import RHDDataset, read_annotations
from mmhandlift.engine.pipelines import fit_pipelines
from mmhandlift.engine.precision import set_precision

RHD_SAMPLES, STEPS, BATCH = 41_258, 2, 16


def trainer(cfg: Config) -> Contender:
    cfg.train_dataloader.update(num_workers=0, batch_size=BATCH, drop_last=True)
    cfg.train_dataloader.dataset.sources.stb = None
    model = MODELS.build(cfg.model).to(get_device()).train()
    if hasattr(model, 'set_trainable'):
        model.set_trainable('2d')
    optimiser = build_optim_wrapper(model, cfg.optim_wrapper)
    loader = Runner.build_dataloader(cfg.train_dataloader, seed=0)
    fit_pipelines(loader.dataset, model, training=True)
    batches = itertools.chain.from_iterable(itertools.repeat(loader))

    def run(steps: int = STEPS) -> tuple[float, int]:
        start = time.perf_counter()
        for batch in itertools.islice(batches, steps):
            model.train_step(batch, optimiser)['loss'].item()  # which waits for a GPU
        return time.perf_counter() - start, steps * BATCH

    run(1)
    return run


def training(amp: bool | None, rounds: int) -> None:
    ours = configured('hrnet_rhd_stb', {})
    set_precision(ours.optim_wrapper, amp)
    contenders = {'Stock MMPose': trainer(stock_config()), 'ours': trainer(ours)}
    race("Training the paper's 2D network", contenders, STEPS * BATCH, rounds)


def opening(folder: Path) -> None:
    """The real samples, linked over and over until they are as many as RHD's training split."""
    real = next(data_path('$MMHANDLIFT_DATA/rhd').glob('**/anno_training.pickle'))
    labels, split = read_annotations(real), folder / 'training'
    numbers = labels.pop('numbers')
    for kind in ('color', 'mask'):
        (split / kind).mkdir(parents=True)
        for index, number in zip(range(RHD_SAMPLES), itertools.cycle(numbers)):
            source = real.with_name(kind).absolute() / f'{number:05d}.png'
            (split / kind / f'{index:05d}.png').symlink_to(source)
    samples = {
        index: {field: values[index % len(numbers)].copy() for field, values in labels.items()}
        for index in range(RHD_SAMPLES)
    }
    (split / real.name).write_bytes(pickle.dumps(samples))
    os.environ['MMHANDLIFT_CACHE'] = str(folder / 'cache')
    for title in ('at first', 'again'):
        start = time.perf_counter()
        count = len(RHDDataset(str(folder)))
        print(f'| Opening {count:,} RHD samples, {title} | {time.perf_counter() - start:.1f} |')


def scoring(poses: int) -> None:
    sequences = ['B1Random'] * -(-poses // 1500)
    for count in (poses // 10, poses):
        options = {'test_dataloader.dataset.sources.stb': dict(sequences=sequences, indices=count)}
        cfg = configured('lifter_stb_improved', options)
        start = time.perf_counter()
        score(MODELS.build(cfg.model), cfg)
        print(f'| Lifting and scoring {count:,} poses | {time.perf_counter() - start:.1f} |')


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('--amp', action=argparse.BooleanOptionalAction, help='as for train.py')
    parser.add_argument('--rounds', type=int, default=3)
    parser.add_argument('--poses', type=int, default=100_000)
    args = parser.parse_args()
    init_default_scope('mmpose')
    print('| Job | System | ms a picture | Speed-up | Hands a picture |\n|---|---|---|---|---|')
    training(args.amp, args.rounds)
    print('\n| Job | Seconds |\n|---|---|')
    with tempfile.TemporaryDirectory() as folder:
        opening(Path(folder))
    scoring(args.poses)


if __name__ == '__main__':
    main()
