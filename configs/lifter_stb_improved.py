# The improved lifter alone, from STB's true 2D joints.
_base_ = ['lifter_stb.py', '_base_/improved_lifter.py']

_views = dict(_base_.improved_lifter.views, noise=_base_.model.label_noise)
model = dict(virtual_camera=True, lifter=dict(_base_.improved_lifter, views=_views))
optim_wrapper = dict(optimizer=dict(_base_.muon, lr=8e-3))
train_dataloader = dict(batch_size=16)

_base_.train_dataloader.dataset.pipeline[1].update(virtual_camera=True)
_base_.train_dataloader.dataset.label_pipeline[0].update(virtual_camera=True)
_base_.test_dataloader.dataset.pipeline[0].update(virtual_camera=True)
val_dataloader = _base_.test_dataloader
