"""Train the bundled pose config briefly with and without renders, and score both on real pictures.

Each run has one thread and no loader worker, so its CPU time is its training time, rendering
included. Scores use the true crop.
"""

import argparse
import json
import os
import resource
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]
CONFIG = """
_base_ = [{base!r}]
phase = dict(mix={mix!r}, epochs=4, epoch_size={size}, cosine=True, warmup_iters=50)
train_cfg = dict(phases=[phase])
train_dataloader = dict(num_workers=0)
real_world = '$MMHANDLIFT_DATA/validation/real_world/labels.json'
val_dataloader = dict(num_workers=0, dataset=dict(sources=dict(
    _delete_=True,
    rhd_90=dict(type='RHDDataset', split='train'),
    rhd_30=dict(type='RHDDataset', split='test'),
    real_world=dict(type='CocoHandDataset', ann_file=real_world),
)))
"""
#: Each arm's mix, and the samples that it gets through in the time that photographs alone do one.
ARMS = {'photos': (dict(photos=1), 1.0), 'both': (dict(photos=1, rendered=1), 0.88)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('--samples', type=int, default=32_000, help='for photographs alone')
    parser.add_argument('--work-dir', type=Path, default=Path('work_dirs/renders_or_not'))
    args = parser.parse_args()
    args.work_dir.mkdir(parents=True, exist_ok=True)
    for name, (mix, share) in ARMS.items():
        config, samples = args.work_dir / f'{name}.py', round(share * args.samples)
        base = str(ROOT / 'configs' / 'bundled_pose.py')
        config.write_text(CONFIG.format(base=base, mix=mix, size=samples // 4))
        before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        subprocess.run(
            [sys.executable, ROOT / 'tools/train.py', config, '--work-dir', args.work_dir / name],
            env=os.environ | dict(OMP_NUM_THREADS='1'),
            stdout=subprocess.DEVNULL,
            check=True,
        )
        seconds = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before
        log = max((args.work_dir / name).glob('*/vis_data/scalars.json'))
        scores = json.loads(log.read_text().splitlines()[-1])
        print(f'{name}: {samples} samples in {seconds:.0f} s of CPU time')
        for metric in ('pck_0.1_box', 'epe_mean_px', 'side_accuracy'):
            rhd = (3 * scores[f'rhd_90/{metric}'] + scores[f'rhd_30/{metric}']) / 4
            print(f'  {metric}: RHD {rhd:.3f}, real_world {scores[f"real_world/{metric}"]:.3f}')


if __name__ == '__main__':
    main()
