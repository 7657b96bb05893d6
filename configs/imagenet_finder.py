# A small hand detector that starts from ImageNet's weights alone, and gives boxes.
# The finder weights of release 0.1.0, and any fine-tuned from them, fit it.
_base_ = ['_base_/runtime.py', '_base_/imagenet.py']

data_mode = 'bottomup'
input_size = 224
train_size = 192

model = dict(
    type='HandFinder',
    data_preprocessor=dict(type='CropPreprocessor', equalise=True),
    backbone=dict(_base_.mobilenet, out_indices=(2, 3, 4)),
    neck=dict(type='TopDownNeck', in_channels=(64, 96, 960), channels=(48, 96, 128)),
    channels=48,
    stride=8,
    input_size=input_size,
)

optim_wrapper = _base_.muon
_epoch = dict(mix=dict(rendered=4, photos=1), epoch_size=4000)
train_cfg = dict(
    type='PhasedTrainLoop',
    val_interval=4,
    phases=[dict(_epoch, epochs=5, warmup_iters=50), dict(_epoch, epochs=23, cosine=True)],
)

_rendered = dict(type='RenderedHandDataset', data_mode=data_mode, renderer=_base_.open_assets)
_photos = dict(type='CocoHandDataset', ann_file=_base_.open_photos)
_paste = dict(type='PasteHands', skip=['photos'])
train_dataloader = dict(
    batch_size=32,
    num_workers=8,
    sampler=dict(type='MixSampler'),
    dataset=dict(
        type='HandMix',
        sources=dict(
            rendered=dict(_rendered, count=10_000_000, seed=2, size=train_size, repeats=3),
            photos=dict(_photos, data_mode=data_mode),
        ),
        pipeline=[
            dict(type='LoadPicture'),
            dict(type='CropScene', size=train_size, zoom=(0.5, 1.6), turn=0.25),
            dict(_paste, dataset=dict(_photos, facing='palm'), mean_count=0.4),
            dict(_paste, dataset=dict(_photos, facing='back'), mean_count=0.2),
            dict(type='CameraJitter', strength=0.7, blur=0.03),
            dict(type='PackSceneInputs'),
        ],
    ),
)
test_dataloader = dict(
    batch_size=16,
    num_workers=2,
    sampler=dict(type='DefaultSampler', shuffle=False, round_up=False),
    dataset=dict(
        type='HandMix',
        sources=dict(rendered=dict(_rendered, count=300, seed=3, size=input_size)),
        pipeline=[
            dict(type='LoadPicture'),
            dict(type='CropScene', size=input_size),
            dict(type='PackSceneInputs'),
        ],
    ),
)
val_dataloader = test_dataloader
val_evaluator = dict(type='FinderMetric')
test_evaluator = val_evaluator
