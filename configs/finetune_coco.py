# The bundled pose model, trained further on your own labels, which $MMHANDLIFT_DATA names: a COCO
# keypoint file, or the folder of an export from CVAT, Roboflow or Ultralytics.
_base_ = ['bundled_pose.py']

load_from = 'mmhandlift://bundled_pose'
model = dict(backbone=dict(init_cfg=None))

# Renders keep up what your labels may lack: depth, handedness, and crops with no hand.
train_cfg = dict(
    val_interval=5,
    phases=[
        dict(
            mix=dict(yours=1, rendered=1),
            epochs=5,
            epoch_size=960,
            lr_scale=0.2,
            cosine=True,
            warmup_iters=20,
            norm_eval=True,
        )
    ],
)
custom_hooks = [*_base_.custom_hooks, dict(type='DriftHook')]
default_hooks = dict(logger=dict(interval=20))

# A crop round a few joints shows a finger, which the model must not learn to take for a hand.
_yours = dict(type='LabelledHandDataset', data_root='$MMHANDLIFT_DATA', min_joints=11)
_rendered = dict(type='RenderedHandDataset', size=_base_.input_size)
train_dataloader = dict(
    batch_size=24,
    dataset=dict(
        sources=dict(
            _delete_=True,
            yours=dict(_yours, split='train'),
            rendered=dict(
                _rendered,
                count=10_000_000,
                seed=3,
                framing=_base_.framing,
                empty=0.25,
                repeats=2,
                renderer=dict(faults=False),  # HarshCamera adds them
            ),
        ),
        # Hand-free parts of your pictures stand in for the false hands that it was trained on.
        pipeline=[
            dict(step, miss=0.15) if step['type'] == 'CropHand' else step
            for step in _base_.train_dataloader.dataset.pipeline
        ],
    ),
)

_scored = dict(_delete_=True, yours=dict(_yours, split='val'))
_rendered_val = dict(_rendered, count=400, seed=1, empty=0.25, framing=dict(upright=True))
val_dataloader = dict(dataset=dict(sources=dict(_scored, rendered=_rendered_val)))
test_dataloader = dict(dataset=dict(sources=_scored))
