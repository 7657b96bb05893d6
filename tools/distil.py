"""Train a bundled network from MediaPipe's for a set time, which is meant to be on a GPU."""

import argparse
import sys
from pathlib import Path

from mmhandlift.errors import InputError
from mmhandlift.extras import require_train_extra

if __name__ == '__main__':
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('configs', nargs='+', type=Path, help='several share the same samples')
    parser.add_argument('--minutes', type=float, required=True)
    parser.add_argument('--workers', type=int, default=8, help='that render and load samples')
    parser.add_argument('--work-dir', type=Path, default=Path('work_dirs/distilled'))
    args = parser.parse_args()
    try:
        require_train_extra('tools/distil.py')
        from mmhandlift.config import read_config
        from mmhandlift.teaching.distilling import distil

        configs = {args.work_dir / f'{path.stem}.pth': read_config(path) for path in args.configs}
        distil(configs, 60 * args.minutes, args.workers)
    except (InputError, OSError) as error:
        sys.exit(f'error: {error}')
