# The paper's lifter alone, from STB's true 2D joints, on a short schedule. It needs only labels/.
_base_ = ['hrnet_rhd_stb.py']

model = dict(label_noise=0.005)
train_cfg = dict(
    val_interval=1,
    phases=[
        dict(
            trains='lifter',
            pictures=False,
            mix=dict(stb=1),
            epochs=3,
            lr_scale=0.7,
            cosine=True,
            warmup_iters=100,
        )
    ],
)

_sources = dict(rhd=None, stb=dict(pictures=False))
train_dataloader = dict(
    batch_size=32,
    dataset=dict(
        sources=_sources,
        label_pipeline=[
            dict(type='CropHand', size=256, framing=dict(turn_deg=5)),
            dict(type='GenerateTarget', encoder=_base_.pose_codec),
            dict(type='PackHandInputs'),
        ],
    ),
)
test_dataloader = dict(
    dataset=dict(
        sources=_sources, pipeline=[dict(type='CropHand', size=256), dict(type='PackHandInputs')]
    )
)
val_dataloader = test_dataloader
