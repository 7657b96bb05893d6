# The paper's data, pipelines and phases, with a tiny network and two epochs a phase.
_base_ = ['../../configs/hrnet_rhd_stb.py']

model = dict(
    backbone=dict(modules=(1, 1, 1), widths=(4,) * 4, blocks=1, bottlenecks=1, bottleneck_width=4),
    head=dict(in_channels=4),
    side_head=dict(in_channels=4, joint_channels=4, convs=(4,), channels=8),
    lifter=dict(pose_convs=(4, 4, 4), pose_hidden=(8,), view_convs=(4, 4, 4), view_hidden=(8,)),
)
train_cfg = dict(
    val_interval=8,
    phases=[dict(phase, epochs=2, decay_epochs=[1]) for phase in _base_.train_cfg.phases],
)
train_dataloader = dict(batch_size=4, num_workers=0)
test_dataloader = dict(batch_size=2, num_workers=0)
val_dataloader = test_dataloader
