# The improved lifter alone, from STB's true 2D joints.
_base_ = ['lifter_stb.py', '_base_/improved_lifter.py']

_views = dict(_base_.improved_lifter.views, noise=_base_.model.label_noise)
model = dict(virtual_camera=True, lifter=dict(_base_.improved_lifter, views=_views))
optim_wrapper = dict(optimizer=dict(_base_.muon, lr=8e-3))
train_dataloader = dict(batch_size=16)
