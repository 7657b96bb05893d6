# Recommended: the paper's 2D network and data, with the better lifter of docs/results.md.
# Its optimiser and its virtual camera apply to the 2D phases too.
_base_ = ['hrnet_rhd_stb.py', '_base_/improved_lifter.py']

model = dict(virtual_camera=True, lifter=_base_.improved_lifter)

optim_wrapper = dict(optimizer=dict(_base_.muon, lr=1e-3))
_lifting = dict(trains='lifter', pictures=False, cosine=True, warmup_iters=50)
train_cfg = dict(
    phases=[
        *_base_.train_cfg.phases[:2],
        dict(_lifting, mix=dict(rhd=1), epochs=5, lr_scale=6),
        # With the virtual camera, the two sets' lenses no longer differ.
        dict(_lifting, mix=dict(rhd=1, stb=1), epochs=5, lr_scale=3),
    ]
)
