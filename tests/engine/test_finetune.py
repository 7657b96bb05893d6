"""Predict, correct a label, fine-tune and predict, as docs/training.md gives it."""

import json
import shutil
from pathlib import Path

import numpy as np
import torch

from mmhandlift import HandInferencer
from mmhandlift.engine import scripts
from mmhandlift.engine.drift import compare_scores, report
from mmhandlift.files import config_path
from mmhandlift.models.weights import read_checkpoint

SAMPLE = Path(__file__).parents[2] / 'docs' / 'images' / 'sample.jpg'
BRIEF = [
    'train_cfg.phases.0.epochs=1',
    'train_cfg.phases.0.epoch_size=8',
    'train_cfg.phases.0.warmup_iters=0',
    'train_dataloader.batch_size=4',
    'val_dataloader.dataset.sources.rendered.count=8',
]


def test_the_labelling_loop_needs_nothing_but_the_users_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv('MMHANDLIFT_DATA', 'mine')
    Path('mine').mkdir()
    picture, labels = shutil.copy(SAMPLE, 'mine'), Path('mine/labels.json')
    [before] = HandInferencer()(picture, coco=labels)
    coco = json.loads(labels.read_text())
    coco['annotations'][0]['keypoints'][3 * 8] += 5
    labels.write_text(json.dumps(coco))

    scripts.train([str(config_path('finetune_coco')), '--cfg-options', *BRIEF])
    work_dir = Path('work_dirs/finetune_coco')
    rows = json.loads((work_dir / 'drift.json').read_text())
    assert {row['ability'] for row in rows.values()} == {'2D', 'handedness', 'presence', '3D'}
    assert rows['rendered/mpjpe_mm']['before'] != rows['rendered/mpjpe_mm']['after']
    first, last = (
        read_checkpoint(name)['state_dict']['head.pool_norm.running_mean']
        for name in ('mmhandlift://bundled_pose', str(work_dir / 'epoch_1.pth'))
    )
    torch.testing.assert_close(last, first, rtol=0, atol=0)

    [after] = HandInferencer(weights=work_dir / 'epoch_1.pth')(picture)
    old, new = (
        np.array([h['keypoints'] for h in sorted(r['predictions'][0], key=lambda h: h['bbox'])])
        for r in (before, after)
    )
    assert 0 < np.abs(new - old).mean() < 3


def test_only_a_change_for_the_worse_is_drift():
    before = {'a/side_accuracy': 0.95, 'a/mpjpe_mm': 20, 'a/hands_accepted': 0.9, 'a/other': 1}
    after = {'a/side_accuracy': 0.9, 'a/mpjpe_mm': 15, 'a/hands_accepted': 0.89, 'a/other': 0}
    assert 'These have drifted: handedness.' in report(compare_scores(before, after))
    assert 'These have drifted: 3D.' in report(compare_scores(after, before))
    assert 'None of these has drifted: handedness, 3D, pres' in report(compare_scores(after, after))
