# The paper's recipe and lifter on two stacked hourglasses, each with its own loss.
_base_ = ['hrnet_rhd_stb.py']

model = dict(
    backbone=dict(_delete_=True, type='HourglassNet', num_stacks=2, init_cfg=None),
    head=dict(type='CPMHead', in_channels=256, num_stages=2),
    side_head=dict(in_channels=256, joint_channels=256),
)
