"""Train the bundled pose config with and without renders, and score each on real pictures.

All start from ImageNet and get the same CPU time, rendering included. Scores use the true crop.
"""

import argparse

import numpy as np
from budget import configured, score, train_for

from mmhandlift.datasets.base import UNKNOWN
from mmhandlift.datasets.transforms import Sample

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
# Plain renders teach only what photographs do: the joints of one hand in clear view.
PLAIN = {
    'train_dataloader.dataset.sources.rendered.empty': 0,
    'train_dataloader.dataset.sources.rendered.renderer.occluders': False,
    'train_dataloader.dataset.pipeline.2.share': 0,
}
#: Each run's mixes, in turn, and whether its renders are plain.
RUNS = {
    'Photographs': ([dict(photos=1)], True),
    'A third renders, as the bundled model has them': ([dict(photos=2, rendered=1)], False),
    'A sixth plain renders': ([dict(photos=5, rendered=1)], True),
    'Plain renders, from a half down to a twentieth': (
        [dict(photos=share, rendered=1) for share in (1, 4, 19)],
        True,
    ),
}


def without_side(sample: Sample) -> Sample:
    return sample | dict(crop_side=np.array([UNKNOWN]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('--seconds', type=float, default=3600, help='of CPU time for each run')
    parser.add_argument('--seed', type=int, default=0)
    parser.add_argument('--row', type=int, choices=range(len(RUNS)), help='only this run, from 0')
    args = parser.parse_args()
    print('| Trained on | Samples | RHD: PCK, px | real_world: PCK, px |')
    print('|---|---|---|---|')
    for row, (name, (mixes, plain)) in enumerate(RUNS.items()):
        if args.row not in (None, row):
            continue
        cfg = configured('bundled_pose', OPTIONS | PLAIN if plain else OPTIONS)
        if plain:
            cfg.train_dataloader.dataset.pipeline.insert(-1, without_side)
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
