# The paper's recipe and lifter on a Convolutional Pose Machine of three stages.
_base_ = ['hrnet_rhd_stb.py']

model = dict(
    backbone=dict(
        _delete_=True, type='CPM', in_channels=3, out_channels=21, num_stages=3, init_cfg=None
    ),
    head=dict(
        type='CPMHead',
        in_channels=21,
        num_stages=3,
        final_layer=None,
        decoder=dict(heatmap_size=(32, 32), sigma=1),  # its maps have a stride of 8
    ),
    side_head=dict(in_channels=21, joint_channels=21),
)
