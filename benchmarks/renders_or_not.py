"""Train the bundled pose config with and without renders, and score each on real pictures.

All start from ImageNet and get the same CPU time, rendering included. Scores use the true crop.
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
# Photographs have no 3D labels, so no run trains the lifter. Backdrops are renders too.
OPTIONS = {'test_dataloader.dataset.sources': REAL, 'train_dataloader.batch_size': 48}
# Smaller crops make the time go further.
SIZE = 96
CODEC = dict(input_size=(SIZE, SIZE), heatmap_size=(SIZE // 4, SIZE // 4))
OPTIONS |= {
    'model.head.decoder': CODEC,
    'model.neck.attention.side': SIZE // 16,
    'train_dataloader.dataset.sources.rendered.size': SIZE,
    'train_dataloader.dataset.pipeline.1.size': SIZE,
    'train_dataloader.dataset.pipeline.4.encoder.0': CODEC,
    'test_dataloader.dataset.pipeline.1.size': SIZE,
}
#: Each run's mixes, in turn, and the share of photographs that get a rendered backdrop.
RUNS = {
    'Photographs': ([dict(photos=1)], 0),
    'With renders, a third throughout': ([dict(photos=2, rendered=1)], 0.5),
    'With renders, from two thirds down to a sixth': (
        [dict(photos=1, rendered=share) for share in (2, 1, 0.2)],
        0.2,
    ),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('--seconds', type=float, default=1500, help='of CPU time for each run')
    parser.add_argument('--seed', type=int, default=0)
    parser.add_argument('--row', type=int, choices=range(len(RUNS)), help='only this run, from 0')
    args = parser.parse_args()
    print('| Trained on | Samples | RHD: PCK, px | real_world: PCK, px |')
    print('|---|---|---|---|')
    for row, (name, (mixes, swapped)) in enumerate(RUNS.items()):
        if args.row not in (None, row):
            continue
        cfg = configured(
            'bundled_pose', OPTIONS | {'train_dataloader.dataset.pipeline.2.share': swapped}
        )
        model, seen = train_for(cfg, args.seconds, args.seed, *mixes, trains='2d')
        scores = score(model, cfg)
        rhd = {key: (3 * v + scores['rhd_30'][key]) / 4 for key, v in scores['rhd_90'].items()}
        cells = (
            f'{each["pck_0.1_box"]:.3f}, {each["epe_mean_px"]:.1f}'
            for each in (rhd, scores['real_world'])
        )
        print(f'| {name} | {seen:,} | {" | ".join(cells)} |', flush=True)


if __name__ == '__main__':
    main()
