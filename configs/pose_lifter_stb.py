# The paper's lifter as the head of MMPose's PoseLifter, with MMEngine's loop and MMPose's metric.
# It lifts STB's true 2D joints, and needs only labels/.
_base_ = ['_base_/runtime.py']

model = dict(
    type='PoseLifter', backbone=dict(type='torch.nn.Identity'), head=dict(type='PosePriorHead')
)

optim_wrapper = dict(optimizer=dict(type='Adam', lr=1e-3))
param_scheduler = [dict(type='CosineAnnealingLR', convert_to_iter_based=True)]
train_cfg = dict(by_epoch=True, max_epochs=3)

_stb = dict(type='STBDataset', pictures=False)
_pack = dict(type='PackLifterInputs')
train_dataloader = dict(
    batch_size=8,
    sampler=dict(type='DefaultSampler'),
    dataset=dict(
        _stb,
        split='train',
        pipeline=[
            dict(type='CropHand', framing=dict(turn_deg=5)),
            dict(type='GenerateTarget', encoder=dict(type='ViewpointInvariantPose')),
            _pack,
        ],
    ),
)
test_dataloader = dict(
    batch_size=64,
    sampler=dict(type='DefaultSampler', shuffle=False, round_up=False),
    dataset=dict(_stb, split='test', pipeline=[dict(type='CropHand'), _pack]),
)
val_dataloader = test_dataloader
val_evaluator = [dict(type='MPJPE'), dict(type='MPJPE', mode='p-mpjpe')]
test_evaluator = val_evaluator
