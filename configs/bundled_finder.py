# The bundled hand detector: MediaPipe's palm network under our head.
_base_ = ['_base_/runtime.py', '_base_/bundled.py']

data_mode = 'bottomup'
train_size = 192

model = dict(
    type='HandDetector',
    input_size=200,
    backbone=dict(
        type='MediaPipePalmBackbone',
        init_cfg=dict(
            type='Pretrained',
            checkpoint=f'{_base_.mediapipe}/palms.safetensors',
            prefix='backbone.',
        ),
        frozen=['stem'],
    ),
    head=dict(type='RegionHead', in_channels=(128, 256)),
)

optim_wrapper = dict(
    optimizer=dict(
        type='MuonAdamW', lr=1.5e-3, betas=(0.9, 0.99), weight_decay=0.01, full_rate_rms=0.06
    ),
    paramwise_cfg=dict(custom_keys=dict(backbone=dict(lr_mult=0.25))),
    clip_grad=dict(max_norm=10),
)
_epoch = dict(
    mix=dict(rendered=35, unlabelled=33, photos=11, clips=4, no_hands=17), epoch_size=8000
)
train_cfg = dict(
    type='PhasedTrainLoop',
    val_interval=4,
    phases=[
        dict(_epoch, epochs=4, warmup_iters=150),
        dict(_epoch, epochs=18, warmup_iters=60, cosine=True),
    ],
)

_rendered = dict(
    type='RenderedHandDataset', data_mode=data_mode, size=train_size, renderer=_base_.renderer
)
_coco = dict(type='CocoHandDataset', data_mode=data_mode)
_train, _held_out = f'{_base_.labels}/train', f'{_base_.labels}/held_out'
train_dataloader = dict(
    batch_size=32,
    num_workers=1,
    sampler=dict(type='MixSampler'),
    dataset=dict(
        type='HandMix',
        sources=dict(
            rendered=dict(_rendered, count=10_000_000, seed=2, repeats=4),
            unlabelled=dict(_coco, ann_file=f'{_train}/unlabelled.json'),
            photos=dict(_coco, ann_file=f'{_train}/photos.json'),
            clips=dict(_coco, ann_file=f'{_train}/clips.json'),
            no_hands=dict(_coco, ann_file=f'{_train}/no_hands.json'),
        ),
        pipeline=[
            dict(type='LoadPicture'),
            dict(
                type='CropForDetector', size=train_size, augment=True, backgrounds=_base_.no_hands
            ),
            dict(type='CameraJitter', strength=0.7, blur=0.03, skip=['rendered']),
            dict(type='HarshCamera', share=0.25, extremes=0.11),
            dict(type='PackDetectorInputs'),
        ],
    ),
)
test_dataloader = dict(
    batch_size=16,
    sampler=dict(type='DefaultSampler', shuffle=False, round_up=False),
    dataset=dict(
        type='HandMix',
        sources=dict(
            rendered=dict(_rendered, count=150, seed=3),
            unlabelled=dict(_coco, ann_file=f'{_held_out}/unlabelled.json'),
            no_hands=dict(_coco, ann_file=f'{_held_out}/no_hands.json'),
        ),
        pipeline=[
            dict(type='LoadPicture'),
            dict(type='CropForDetector', size=224),
            dict(type='PackDetectorInputs'),
        ],
    ),
)
val_dataloader = test_dataloader
val_evaluator = dict(type='DetectorMetric')
test_evaluator = val_evaluator
