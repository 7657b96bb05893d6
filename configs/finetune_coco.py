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
            lr_scale=0.1,
            cosine=True,
            warmup_iters=20,
            norm_eval=True,
        )
    ],
)
custom_hooks = [*_base_.custom_hooks, dict(type='DriftHook')]
default_hooks = dict(logger=dict(interval=20))

_yours = dict(type='LabelledHandDataset', data_root='$MMHANDLIFT_DATA')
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
                empty=0.15,
                repeats=2,
                renderer=dict(faults=False),  # HarshCamera adds them
            ),
        )
    ),
)

_scored = dict(_delete_=True, yours=dict(_yours, split='val'))
_rendered_val = dict(_rendered, count=400, seed=1, empty=0.25, framing=dict(upright=True))
val_dataloader = dict(dataset=dict(sources=dict(_scored, rendered=_rendered_val)))
test_dataloader = dict(dataset=dict(sources=_scored))
