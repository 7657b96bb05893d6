# The recommended recipe on FreiHAND.
_base_ = ['hrnet_rhd_stb_improved.py', '_base_/test_sets.py']

model = dict(test_cfg=dict(true_side=False))
train_cfg = dict(
    phases=[dict(phase, mix=dict(freihand=1)) for phase in _base_.train_cfg.phases[1:3]]
)
train_dataloader = dict(
    dataset=dict(sources=dict(_delete_=True, freihand=dict(type='FreiHANDDataset')))
)
test_dataloader = dict(dataset=dict(sources=dict(_base_.test_sets.freihand, _delete_=True)))
val_dataloader = test_dataloader
