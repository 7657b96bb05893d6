# The paper's four phases in minutes on a CPU: a narrow HRNet on our own renders, with no download.
_base_ = ['hrnet_rhd_stb.py', '_base_/improved_lifter.py']

input_size = 64
model = dict(
    backbone=dict(
        modules=(1, 1, 1), widths=(24, 48, 64, 96), blocks=1, bottlenecks=1, bottleneck_width=12
    ),
    head=dict(
        in_channels=24,
        loss=dict(_delete_=True, type='HeatmapCrossEntropyLoss'),
        decoder=dict(input_size=(input_size, input_size), heatmap_size=(16, 16), sigma=0.8),
    ),
    side_head=dict(in_channels=24, joint_channels=24, convs=(32,), channels=64, loss_weight=0.2),
    lifter=dict(_base_.improved_lifter, views=dict(count=15, turn_deg=25, noise=0.1)),
    label_noise=0.1,
)

optim_wrapper = dict(optimizer=dict(_base_.muon, lr=6e-3))
# Plain renders stand where the paper has RHD, and ones with occluders and camera faults for STB.
_2d = dict(trains='2d', epoch_size=7000, warmup_iters=20)
_lifting = dict(trains='lifter', epoch_size=4000, cosine=True, warmup_iters=10)
train_cfg = dict(
    val_interval=5,
    phases=[
        dict(_2d, mix=dict(plain=1), epochs=2),
        dict(_2d, mix=dict(plain=1, hard=1), epochs=3, cosine=True),
        dict(_lifting, pictures=False, mix=dict(plain=1), epochs=2),
        dict(_lifting, mix=dict(hard=6, plain=1), epochs=1, lr_scale=0.3),
    ],
)

_hard = dict(type='RenderedHandDataset', size=input_size, count=100_000)
_plain = dict(_hard, renderer=dict(occluders=False, faults=False))
_crop = dict(type='CropHand')
train_dataloader = dict(
    batch_size=32,
    num_workers=0,
    dataset=dict(
        sources=dict(
            _delete_=True,
            plain=dict(_plain, seed=10, repeats=3),
            hard=dict(_hard, seed=11, repeats=3),
        ),
        pipeline=[_crop, dict(type='GenerateHandTarget'), dict(type='PackHandInputs')],
        label_pipeline=[
            _crop,
            dict(type='GenerateTarget', encoder=_base_.pose_codec),
            dict(type='PackHandInputs'),
        ],
    ),
)
test_dataloader = dict(
    num_workers=0,
    dataset=dict(
        sources=dict(
            _delete_=True,
            plain=dict(_plain, seed=12, count=400),
            hard=dict(_hard, seed=13, count=400),
        ),
    ),
)
val_dataloader = test_dataloader
