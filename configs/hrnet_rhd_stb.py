# The paper: HRNet heatmaps, then the PosePrior lifter, in four phases on RHD and STB.
_base_ = ['_base_/runtime.py']

input_size = 256
heatmap_codec = dict(
    type='MSRAHeatmap',
    input_size=(input_size, input_size),
    heatmap_size=(64, 64),
    sigma=2,
    unbiased=True,  # the Gaussian sits on the joint, not on the nearest cell
)
pose_codec = dict(type='ViewpointInvariantPose')

model = dict(
    type='HandPoseEstimator',
    backbone=dict(type='HandHRNet', modules=(1, 3, 3)),
    head=dict(
        type='HeatmapHead',
        in_channels=32,
        out_channels=21,
        deconv_out_channels=None,
        loss=dict(type='KeypointMSELoss', use_target_weight=True),
        decoder=heatmap_codec,
    ),
    # Not in the paper, which is told the side. The weight brings it to the heatmap loss's scale.
    side_head=dict(
        type='HandSideHead',
        in_channels=32,
        joint_channels=32,
        convs=(32, 64, 128),
        loss_weight=2e-4,
    ),
    lifter=dict(type='PosePriorHead'),
    test_cfg=dict(true_side=True),
)

optim_wrapper = dict(optimizer=dict(type='Adam', lr=1e-3, fused=True))
train_cfg = dict(
    type='PhasedTrainLoop',
    val_interval=5,
    phases=[
        # 1e-3, then 1e-4.
        dict(trains='2d', mix=dict(rhd=1), epochs=20, decay_epochs=[10]),
        dict(trains='2d', mix=dict(rhd=1, stb=1), epochs=20, decay_epochs=[10]),
        # 1e-5, then 1e-6. With pictures=True the lifter learns from the 2D network's joints.
        dict(
            trains='lifter',
            pictures=False,
            mix=dict(rhd=1),
            epochs=25,
            lr_scale=0.01,
            decay_epochs=[15],
        ),
        dict(
            trains='lifter',
            pictures=False,
            mix=dict(stb=6, rhd=1),
            epochs=25,
            lr_scale=0.01,
            decay_epochs=[15],
        ),
    ],
)

# The paper does not state its augmentation. Crops and targets take their size from the model.
train_crop = dict(
    type='CropHand', framing=dict(shift=0.04, zoom=0.12, turn_deg=20, mirror=0.5, boxed=0.15)
)
train_dataloader = dict(
    batch_size=16,
    num_workers=8,
    sampler=dict(type='MixSampler'),
    dataset=dict(
        type='HandMix',
        sources=dict(
            rhd=dict(type='RHDDataset', data_root='$MMHANDLIFT_DATA/rhd', split='train'),
            stb=dict(type='STBDataset', data_root='$MMHANDLIFT_DATA/stb', split='train'),
        ),
        pipeline=[
            dict(type='LoadPicture'),
            train_crop,
            dict(type='CameraJitter'),
            dict(type='GenerateHandTarget'),
            dict(type='PackHandInputs'),
        ],
        label_pipeline=[
            train_crop,
            dict(type='GenerateTarget', encoder=pose_codec),
            dict(type='PackHandInputs'),
        ],
    ),
)
test_dataloader = dict(
    batch_size=16,
    num_workers=2,
    sampler=dict(type='DefaultSampler', shuffle=False, round_up=False),
    dataset=dict(
        type='HandMix',
        sources=dict(
            rhd=dict(type='RHDDataset', data_root='$MMHANDLIFT_DATA/rhd', split='test'),
            stb=dict(type='STBDataset', data_root='$MMHANDLIFT_DATA/stb', split='test'),
        ),
        pipeline=[dict(type='LoadPicture'), dict(type='CropHand'), dict(type='PackHandInputs')],
    ),
)
val_dataloader = test_dataloader
