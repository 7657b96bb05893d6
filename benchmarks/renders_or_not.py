"""Train the bundled pose config with and without renders, and score both on real pictures.

Both start from ImageNet and get the same CPU time, rendering included. Scores use the true crop.
"""

import argparse

from budget import configured, score, train_for

REAL = dict(
    rendered=None,
    rhd_90=dict(type='RHDDataset', split='train'),
    rhd_30=dict(type='RHDDataset', split='test'),
    real_world=dict(
        type='CocoHandDataset', ann_file='$MMHANDLIFT_DATA/validation/real_world/labels.json'
    ),
)
# Photographs have no 3D labels, so neither run trains the lifter. Backdrops are renders too.
OPTIONS = {'test_dataloader.dataset.sources': REAL, 'train_dataloader.batch_size': 48}
RUNS = {
    'Photographs': (dict(photos=1), {'train_dataloader.dataset.pipeline.2.share': 0}),
    'Photographs and renders, 1 : 1': (dict(photos=1, rendered=1), {}),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('--seconds', type=float, default=600, help='of CPU time for each run')
    parser.add_argument('--seed', type=int, default=0)
    args = parser.parse_args()
    print('| Trained on | Samples | RHD: PCK, px | real_world: PCK, px |')
    print('|---|---|---|---|')
    for name, (mix, options) in RUNS.items():
        cfg = configured('bundled_pose', OPTIONS | options)
        model, seen = train_for(cfg, args.seconds, args.seed, mix, trains='2d')
        scores = score(model, cfg)
        rhd = {key: (3 * v + scores['rhd_30'][key]) / 4 for key, v in scores['rhd_90'].items()}
        cells = (
            f'{each["pck_0.1_box"]:.3f}, {each["epe_mean_px"]:.1f}'
            for each in (rhd, scores['real_world'])
        )
        print(f'| {name} | {seen:,} | {" | ".join(cells)} |', flush=True)


if __name__ == '__main__':
    main()
