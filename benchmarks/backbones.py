"""The paper's fusion and backbone comparisons in miniature: 64 px renders, equal training time."""

import argparse

from budget import configured, score, train_for

from mmhandlift.engine.comparison import cost

CPM_CODEC = dict(heatmap_size=(8, 8), sigma=0.5)
HOURGLASS = dict(
    backbone=dict(
        _delete_=True,
        type='HourglassNet',
        num_stacks=1,
        downsample_times=3,
        stage_channels=(256, 64, 64, 96),
        stage_blocks=(1, 1, 1, 1),
        feat_channel=24,
        init_cfg=None,
    ),
    head=dict(type='CPMHead', num_stages=1),
)
CPM = dict(
    backbone=dict(
        _delete_=True,
        type='CPM',
        in_channels=3,
        out_channels=21,
        feat_channels=32,
        num_stages=2,
        init_cfg=None,
    ),
    head=dict(type='CPMHead', in_channels=21, num_stages=2, final_layer=None, decoder=CPM_CODEC),
    side_head=dict(in_channels=21, joint_channels=21),
)
# MMPose's hourglass and CPM have wide stems that no option narrows.
RUNS = {
    'HRNet, all fusion units': {},
    'HRNet, last fusion unit only': {'model.backbone.fusion': 'last'},
    'Hourglass': {'model': HOURGLASS, 'train_dataloader.batch_size': 16},
    'CPM': {
        'model': CPM,
        'train_dataloader.dataset.pipeline.1.encoder.0': CPM_CODEC,
        'train_dataloader.batch_size': 8,
    },
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('--seconds', type=float, default=120, help='of CPU time for each run')
    parser.add_argument('--seed', type=int, default=0)
    args = parser.parse_args()
    print('| Backbone | Multiply-adds, M | Samples | Mean error, px | AUC |\n|---|---|---|---|---|')
    for name, options in RUNS.items():
        cfg = configured('hrnet_rendered', options)
        model, seen = train_for(cfg, args.seconds, args.seed, dict(plain=1), trains='2d')
        scores, work = score(model, cfg)['plain'], 1000 * cost(model)['multiply_adds_g']
        cells = f'{scores["epe_mean_px"]:.2f} | {scores["auc_0_30px"]:.3f}'
        print(f'| {name} | {work:.0f} | {seen:,} | {cells} |', flush=True)


if __name__ == '__main__':
    main()
