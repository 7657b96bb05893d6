custom_imports = dict(imports=['mmhandlift.plugin'])
default_scope = 'mmpose'

# MMPose's inferencer reads these two.
dataset_type = 'HandMix'
data_mode = 'topdown'

default_hooks = dict(
    logger=dict(type='LoggerHook', interval=50),
    checkpoint=dict(type='SafeCheckpointHook', interval=1, max_keep_ckpts=1),
    visualization=dict(type='HandVisualizationHook', enable=False),
    # Gives the pipelines the model's crop size, camera mode and codec.
    pipelines=dict(type='FitPipelinesHook'),
)
# Gives every process the same batch-norm statistics before they are saved, scored or frozen.
custom_hooks = [dict(type='SyncBuffersHook')]

env_cfg = dict(
    cudnn_benchmark=True,
    mp_cfg=dict(mp_start_method='fork', opencv_num_threads=0),
    dist_cfg=dict(backend='nccl'),
)
visualizer = dict(
    type='PoseLocalVisualizer', name='visualizer', vis_backends=[dict(type='LocalVisBackend')]
)
log_processor = dict(window_size=50, by_epoch=True, num_digits=5)
randomness = dict(seed=0)
load_from = None
resume = False

param_scheduler = []  # the phases in train_cfg set the learning rate
val_cfg = dict()
test_cfg = dict()
val_evaluator = dict(type='HandMetric')
test_evaluator = val_evaluator
