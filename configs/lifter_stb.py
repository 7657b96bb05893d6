# The paper's lifter alone, from STB's true 2D joints, on a short schedule. It needs only labels/.
_base_ = ['hrnet_rhd_stb.py']

model = dict(label_noise=0.005)
_phase = dict(trains='lifter', pictures=False, mix=dict(stb=1), cosine=True, warmup_iters=50)
train_cfg = dict(val_interval=1, phases=[dict(_phase, epochs=3)])

_sources = dict(rhd=None, stb=dict(pictures=False))
_crop = dict(type='CropHand')
train_dataloader = dict(
    batch_size=8,
    dataset=dict(
        sources=_sources,
        label_pipeline=[
            dict(_crop, framing=dict(turn_deg=5)),
            dict(type='GenerateTarget', encoder=_base_.pose_codec),
            dict(type='PackHandInputs'),
        ],
    ),
)
test_dataloader = dict(
    batch_size=64, dataset=dict(sources=_sources, pipeline=[_crop, dict(type='PackHandInputs')])
)
val_dataloader = test_dataloader
test_cfg = dict(type='LiftingTestLoop')
