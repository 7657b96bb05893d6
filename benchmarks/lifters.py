"""Lifters from true 2D joints, at equal training time.

It reads stb/labels and, for `rhd`, rhd_all_test_labels/anno_evaluation.mat under $MMHANDLIFT_DATA.

    stb  trains on STB's B2-B6 and scores B1
    rhd  trains on our renders and scores RHD's test poses
"""

import argparse
from typing import Any

import numpy as np
from budget import configured, score, train_for

Options = dict[str, Any]
SOURCES = 'train_dataloader.dataset.sources', 'test_dataloader.dataset.sources'
FLAT_CROPS = {'model.virtual_camera': False}
DIRECT = {'model.lifter.direct': True}
RENDERS = dict(type='RenderedHandDataset', count=1_000_000, seed=20, size=256)
RHD_POSES = dict(
    type='RHDDataset',
    data_root='$MMHANDLIFT_DATA/rhd_all_test_labels',
    ann_file='anno_evaluation.mat',
    pictures=False,
)
TRANSFER = {
    SOURCES[0]: dict(stb=None, rendered=RENDERS),
    SOURCES[1]: dict(stb=None, rhd_all=RHD_POSES),
}
PAPER, IMPROVED = 'lifter_stb', 'lifter_stb_improved'

#: For each experiment, the options of all its runs, and each run's config and own options.
EXPERIMENTS: dict[str, tuple[Options, dict[str, tuple[str, Options]]]] = {
    'stb': ({}, {'PosePrior': (PAPER, {}), 'Direct': (PAPER, DIRECT), 'Improved': (IMPROVED, {})}),
    'rhd': (TRANSFER, {'Improved': (IMPROVED, {}), 'No virtual camera': (IMPROVED, FLAT_CROPS)}),
}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument('experiment', choices=EXPERIMENTS)
    parser.add_argument('--seconds', type=float, default=60, help='of CPU time for each run')
    parser.add_argument('--seeds', type=int, default=1)
    args = parser.parse_args()
    shared, runs = EXPERIMENTS[args.experiment]
    print('| Lifter | Samples | Mean, mm | Its range | Median, mm | AUC, 20-50 mm |')
    print('|---|---|---|---|---|---|')
    for name, (config, options) in runs.items():
        cfg, rows = configured(config, shared | options), []
        mix = {source: 1 for source, used in cfg.train_dataloader.dataset.sources.items() if used}
        for seed in range(args.seeds):
            model, seen = train_for(cfg, args.seconds, seed, mix, trains='lifter', pictures=False)
            [scores] = score(model, cfg).values()
            keys = ('error_mean_mm', 'error_median_mm', 'auc_20_50mm')
            rows.append([seen, *(scores[key] for key in keys)])
        seen, mean, median, auc = np.transpose(rows)
        cells = f'{mean.mean():.2f} | {mean.min():.2f} to {mean.max():.2f} | {median.mean():.2f}'
        print(f'| {name} | {seen.mean():,.0f} | {cells} | {auc.mean():.3f} |', flush=True)


if __name__ == '__main__':
    main()
