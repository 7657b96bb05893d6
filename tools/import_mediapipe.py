"""Save the weights of MediaPipe's hand networks, from which the bundled configs start."""

import argparse
import sys
from pathlib import Path

from mmhandlift.errors import InputError
from mmhandlift.extras import require_train_extra

if __name__ == '__main__':
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('wheel', type=Path, help='any wheel of mediapipe 0.10.14')
    parser.add_argument('--out-dir', type=Path, default=Path('work_dirs/mediapipe'))
    args = parser.parse_args()
    try:
        require_train_extra('tools/import_mediapipe.py')
        from mmhandlift.teaching.import_mediapipe import import_wheel

        import_wheel(args.wheel, args.out_dir)
    except (InputError, OSError) as error:
        sys.exit(f'error: {error}')
