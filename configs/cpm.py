# The paper's recipe and lifter on a Convolutional Pose Machine of three stages.
_base_ = ['hrnet_rhd_stb.py']

# Its maps have a stride of 8.
heatmap_codec = dict(_base_.heatmap_codec, heatmap_size=(32, 32), sigma=1)
_base_.train_dataloader.dataset.pipeline[-2].encoder[0] = heatmap_codec

model = dict(
    backbone=dict(
        _delete_=True, type='CPM', in_channels=3, out_channels=21, num_stages=3, init_cfg=None
    ),
    head=dict(
        type='CPMHead', in_channels=21, num_stages=3, final_layer=None, decoder=heatmap_codec
    ),
    side_head=dict(in_channels=21, joint_channels=21),
)
