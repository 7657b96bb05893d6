# A small pose model that starts from ImageNet's weights alone, on upright 128 px crops.
# The pose weights of release 0.1.0, and any fine-tuned from them, fit it.
_base_ = ['_base_/runtime.py', '_base_/imagenet.py']

input_size = 128
heatmap_codec = dict(
    type='MSRAHeatmap',
    input_size=(input_size, input_size),
    heatmap_size=(32, 32),
    sigma=1.0,
    unbiased=True,
)

model = dict(
    type='HandPoseEstimator',
    upright=True,
    virtual_camera=True,
    data_preprocessor=dict(type='CropPreprocessor', equalise=True),
    backbone=dict(_base_.mobilenet, out_indices=(1, 2, 3, 4)),
    neck=dict(
        type='TopDownNeck',
        in_channels=(32, 64, 96, 960),
        channels=(32, 64, 128, 192),
        attention=dict(blocks=2, side=input_size // 16),
    ),
    head=dict(
        type='HeatmapHead',
        in_channels=32,
        out_channels=21,
        deconv_out_channels=None,
        loss=dict(type='HeatmapCrossEntropyLoss'),
        decoder=heatmap_codec,
    ),
    side_head=dict(
        type='HandSideHead',
        in_channels=960,
        joint_channels=128,
        joint_map=1,
        presence=True,
        loss_weight=0.5,
    ),
    lifter=dict(
        type='PosePriorHead',
        pose_convs=(),
        pose_hidden=(256,) * 4,
        view_convs=(),
        view_hidden=(192,) * 3,
        residual=True,
        rotation='6d',
        image_channels=256,
        views=dict(count=3, turn_deg=25, noise=0.04),
        joint_loss_weight=0.5,
        loss_weight=4.0,
    ),
)

optim_wrapper = _base_.muon
_epoch = dict(mix=dict(rendered=15, photos=3, palms=1, backs=1), epoch_size=8000)
train_cfg = dict(
    type='PhasedTrainLoop',
    val_interval=4,
    phases=[
        dict(_epoch, epochs=10, warmup_iters=100),
        dict(_epoch, epochs=42, cosine=True),
    ],
)

# Most crops are upright, as they are once the joints are roughly known.
framing = dict(shift=0.05, zoom=0.12, turn_deg=15, mirror=0.5, boxed=0.3)
_rendered = dict(type='RenderedHandDataset', size=input_size, renderer=_base_.open_assets)
_photos = dict(type='CocoHandDataset', ann_file=_base_.open_photos)
train_dataloader = dict(
    batch_size=64,
    num_workers=8,
    sampler=dict(type='MixSampler'),
    dataset=dict(
        type='HandMix',
        sources=dict(
            rendered=dict(
                _rendered, count=10_000_000, seed=0, framing=framing, empty=0.09, repeats=3
            ),
            # Nine in ten show the palm, so side is learnt from equal draws of palms and backs.
            photos=dict(_photos, sides=False),
            palms=dict(_photos, facing='palm'),
            backs=dict(_photos, facing='back'),
        ),
        pipeline=[
            dict(type='LoadPicture'),
            dict(type='CropHand', framing=framing, miss=0.15),
            dict(type='SwapBackdrop', share=0.5, skip=['rendered'], renderer=_base_.open_assets),
            dict(type='CameraJitter', skip=['rendered']),
            dict(type='GenerateHandTarget'),
            dict(type='PackHandInputs'),
        ],
    ),
)
test_dataloader = dict(
    batch_size=32,
    sampler=dict(type='DefaultSampler', shuffle=False, round_up=False),
    dataset=dict(
        type='HandMix',
        sources=dict(rendered=dict(_rendered, count=500, seed=1)),
        pipeline=[dict(type='LoadPicture'), dict(type='CropHand'), dict(type='PackHandInputs')],
    ),
)
# Validation turns the crops upright, as prediction does. Published test scores do not.
val_dataloader = dict(
    test_dataloader,
    dataset=dict(
        test_dataloader['dataset'],
        sources=dict(rendered=dict(_rendered, count=500, seed=1, framing=dict(upright=True))),
    ),
)
