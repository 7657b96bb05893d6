# The paper's recipe and lifter on RTMPose-m, laid out so that MMPose's hand checkpoints fit it.
_base_ = ['hrnet_rhd_stb.py']

_size = (_base_.input_size, _base_.input_size)
_simcc = dict(type='SimCCLabel', input_size=_size, sigma=5.66, normalize=False)
model = dict(
    backbone=dict(
        _delete_=True,
        _scope_='mmdet',
        type='CSPNeXt',
        deepen_factor=0.67,
        widen_factor=0.75,
        out_indices=(4,),
        norm_cfg=dict(type='BN'),
        act_cfg=dict(type='SiLU'),
    ),
    head=dict(
        _delete_=True,
        type='RTMCCHead',
        in_channels=768,
        out_channels=21,
        input_size=_size,
        in_featuremap_size=(_base_.input_size // 32, _base_.input_size // 32),
        final_layer_kernel_size=7,
        gau_cfg=dict(
            hidden_dims=256,
            s=128,
            expansion_factor=2,
            dropout_rate=0.0,
            drop_path=0.0,
            act_fn='SiLU',
            use_rel_bias=False,
            pos_enc=False,
        ),
        loss=dict(type='KLDiscretLoss', beta=10.0, label_softmax=True),
        decoder=dict(type='WristFirst', layout='coco', codec=_simcc),
    ),
    side_head=dict(in_channels=768, joint_channels=768, convs=(), loss_weight=0.02),
)
