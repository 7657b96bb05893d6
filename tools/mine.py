"""Add a detector's false hands in the pictures without any to the pose model's hard negatives."""

import argparse
import sys
from pathlib import Path

from mmhandlift.errors import InputError
from mmhandlift.extras import require_train_extra

if __name__ == '__main__':
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('weights', nargs='?', help="a detector's checkpoint (default: bundled)")
    parser.add_argument('--labels', type=Path, default=Path('work_dirs/labels'))
    args = parser.parse_args()
    try:
        require_train_extra('tools/mine.py')
        from mmhandlift.inference.detector import NetworkDetector
        from mmhandlift.inference.network import ModelFiles
        from mmhandlift.inference.runtimes import open_network
        from mmhandlift.teaching.mining import mine

        detector = NetworkDetector(open_network(ModelFiles.of('finder', None, args.weights)))
        print(f'Added {mine(args.labels, detector)} distractors.')
    except (InputError, OSError) as error:
        sys.exit(f'error: {error}')
