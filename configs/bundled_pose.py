# The bundled pose model: MediaPipe's landmark network under our head, on upright 192 px crops.
_base_ = ['_base_/runtime.py', '_base_/bundled.py']

input_size = 192
model = dict(
    type='HandRegressor',
    input_size=input_size,
    upright=True,
    virtual_camera=True,
    data_preprocessor=dict(type='CropPreprocessor', equalise=True),
    backbone=dict(
        type='MediaPipeLandmarkBackbone',
        init_cfg=dict(type='Pretrained', checkpoint=f'{_base_.mediapipe}/landmarks.safetensors'),
        # The fine maps have few weights and the slowest gradients.
        frozen=['stem', 'stages.0', 'stages.1', 'stages.2.0.0'],
    ),
    head=dict(type='JointCorrectionHead'),
)

optim_wrapper = dict(
    optimizer=dict(
        type='MuonAdamW', lr=1e-3, betas=(0.9, 0.99), weight_decay=0.01, full_rate_rms=0.06
    ),
    paramwise_cfg=dict(custom_keys=dict(backbone=dict(lr_mult=0.4))),
    clip_grad=dict(max_norm=10),
)
_epoch = dict(
    mix=dict(rendered=55, unlabelled=20, photos=12, clips=3, distractors=2, no_hands=8),
    epoch_size=8000,
)
train_cfg = dict(
    type='PhasedTrainLoop',
    val_interval=4,
    phases=[
        dict(_epoch, epochs=7, warmup_iters=150),
        dict(_epoch, epochs=9, lr_scale=0.45),
        dict(_epoch, epochs=18, lr_scale=0.25, cosine=True),
    ],
)

# Most crops are upright, as the detector's are. A box from the user comes at any angle.
framing = dict(upright=True, shift=0.06, zoom=0.15, turn_deg=16, mirror=0.5, boxed=0.12)
_rendered = dict(type='RenderedHandDataset', size=input_size, renderer=_base_.renderer)
_train, _held_out = f'{_base_.labels}/train', f'{_base_.labels}/held_out'
train_dataloader = dict(
    batch_size=48,
    num_workers=1,
    sampler=dict(type='MixSampler'),
    dataset=dict(
        type='HandMix',
        sources=dict(
            rendered=dict(
                _rendered, count=10_000_000, seed=0, framing=framing, empty=0.04, repeats=3
            ),
            unlabelled=dict(type='CocoHandDataset', ann_file=f'{_train}/unlabelled.json'),
            photos=dict(type='CocoHandDataset', ann_file=f'{_train}/photos.json'),
            clips=dict(type='CocoHandDataset', ann_file=f'{_train}/clips.json'),
            distractors=dict(type='DistractorDataset', ann_file=f'{_train}/unlabelled.json'),
            no_hands=dict(type='DistractorDataset', ann_file=f'{_train}/no_hands.json'),
        ),
        pipeline=[
            dict(type='LoadPicture'),
            dict(type='CropHand', framing=framing, miss=0.04),
            dict(type='CameraJitter', blur=0.1, skip=['rendered']),
            dict(type='HarshCamera'),
            dict(type='CutOffHand', share=0.1),
            dict(type='GenerateTarget', encoder=dict(type='ViewpointInvariantPose')),
            dict(type='PackHandInputs'),
        ],
    ),
)
val_dataloader = dict(
    batch_size=32,
    sampler=dict(type='DefaultSampler', shuffle=False, round_up=False),
    dataset=dict(
        type='HandMix',
        sources=dict(
            rendered=dict(_rendered, count=250, seed=1, framing=dict(upright=True)),
            unlabelled=dict(type='CocoHandDataset', ann_file=f'{_held_out}/unlabelled.json'),
        ),
        pipeline=[
            dict(type='LoadPicture'),
            dict(type='CropHand', framing=dict(upright=True)),
            dict(type='PackHandInputs'),
        ],
    ),
)
# Published scores use a crop that is not turned, since turning it upright takes the true joints.
# These renders need no file, and `tools/test.py --dataset` puts any other set in their place.
test_dataloader = dict(
    val_dataloader,
    dataset=dict(
        type='HandMix',
        sources=dict(rendered=dict(type='RenderedHandDataset', size=input_size, count=250, seed=1)),
        pipeline=[
            dict(type='LoadPicture'),
            dict(type='CropHand'),
            dict(type='PackHandInputs'),
        ],
    ),
)
