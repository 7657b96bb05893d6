# The recommended recipe on InterHand2.6M, one hand at a time.
_base_ = ['hrnet_rhd_stb_improved.py', '_base_/test_sets.py']

model = dict(test_cfg=dict(true_side=False))
# Many cameras see each pose, so an epoch takes only a part of the set.
_epoch = dict(mix=dict(interhand=1), epoch_size=200_000)
train_cfg = dict(phases=[dict(phase, **_epoch) for phase in _base_.train_cfg.phases[1:3]])

_hands = dict(type='InterHandDataset')
train_dataloader = dict(dataset=dict(sources=dict(_delete_=True, interhand=_hands)))
val_dataloader = dict(
    dataset=dict(sources=dict(_delete_=True, interhand=dict(_hands, split='val')))
)
test_dataloader = dict(dataset=dict(sources=dict(_base_.test_sets.interhand, _delete_=True)))
