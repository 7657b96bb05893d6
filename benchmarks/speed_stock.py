"""The paper's backbone and head as stock MMPose runs them, with neither lifter nor side."""

from mmengine import Config

from mmhandlift.files import config_path


def stock_config() -> Config:
    cfg = Config.fromfile(config_path('hrnet_rhd_stb'))
    cfg.model = dict(
        type='TopdownPoseEstimator',
        data_preprocessor=dict(type='PoseDataPreprocessor', mean=[124] * 3, std=[58] * 3),
        backbone=cfg.model.backbone,
        head=cfg.model.head,
        test_cfg=dict(flip_test=False),
    )
    cfg.optim_wrapper = dict(optimizer=dict(type='Adam', lr=1e-3))
    load = [dict(type='LoadImage'), dict(type='GetBBoxCenterScale')]
    crop, pack = dict(type='TopdownAffine', input_size=(256, 256)), dict(type='PackPoseInputs')
    target = dict(type='GenerateTarget', encoder=cfg.heatmap_codec)
    cfg.train_dataloader.dataset.pipeline = [*load, dict(type='RandomBBoxTransform'), crop]
    cfg.train_dataloader.dataset.pipeline += [target, pack]
    cfg.test_dataloader.dataset.pipeline = [*load, crop, pack]
    return cfg
