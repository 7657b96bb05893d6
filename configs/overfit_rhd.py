# A check that the paper's network learns: fit 16 RHD samples, unaugmented, and score those 16.
_base_ = ['hrnet_rhd_stb.py']

model = dict(label_noise=0.01)
optim_wrapper = dict(
    optimizer=dict(betas=(0.9, 0.95)),
    paramwise_cfg=dict(custom_keys={'head.final_layer': dict(lr_mult=0.1)}),
)
_phase = dict(mix=dict(rhd=1), cosine=True, warmup_iters=10)
train_cfg = dict(
    val_interval=2,
    phases=[
        dict(_phase, trains='2d', epochs=6, epoch_size=128, lr_scale=3),
        dict(_phase, trains='lifter', pictures=False, epochs=1, epoch_size=2400, lr_scale=0.3),
    ],
)

_sources = dict(stb=None, rhd=dict(split='train', indices=16))
_labels = [dict(type='CropHand'), dict(type='GenerateHandTarget'), dict(type='PackHandInputs')]
train_dataloader = dict(
    batch_size=2,
    dataset=dict(
        sources=_sources, pipeline=[dict(type='LoadPicture'), *_labels], label_pipeline=_labels
    ),
)
test_dataloader = dict(dataset=dict(sources=_sources))
val_dataloader = test_dataloader
