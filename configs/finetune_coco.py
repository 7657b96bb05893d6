# The bundled pose estimator, trained further on your own hands in COCO's format.
# It reads train.json and val.json in $MMHANDLIFT_DATA, with file names relative to that folder.
_base_ = ['bundled_pose.py']

load_from = 'mmhandlift://bundled_pose'
model = dict(backbone=dict(pretrained=False))

# Renders keep up what your labels may lack: depth, side, and crops with no hand.
train_cfg = dict(
    phases=[
        dict(
            mix=dict(yours=2, rendered=1),
            epochs=5,
            epoch_size=4000,
            lr_scale=0.15,
            cosine=True,
            warmup_iters=30,
        )
    ]
)
train_dataloader = dict(
    dataset=dict(
        sources=dict(
            photos=None,
            palms=None,
            backs=None,
            rendered=dict(renderer=None, repeats=1),
            yours=dict(type='CocoHandDataset', ann_file='$MMHANDLIFT_DATA/train.json'),
        )
    )
)
_base_.train_dataloader.dataset.pipeline[2].update(renderer=None)  # procedural backdrops
test_dataloader = dict(
    dataset=dict(
        sources=dict(
            _delete_=True, yours=dict(type='CocoHandDataset', ann_file='$MMHANDLIFT_DATA/val.json')
        )
    )
)
val_dataloader = test_dataloader
