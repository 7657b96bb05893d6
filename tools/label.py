"""Label folders of photographs and clips with MediaPipe's networks, for the bundled configs."""

import argparse
import sys
from pathlib import Path

from mmhandlift.errors import InputError
from mmhandlift.extras import require_train_extra

if __name__ == '__main__':
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('folders', nargs='+', type=Path, help='one named no_hands holds no hand')
    parser.add_argument('--out-dir', type=Path, default=Path('work_dirs/labels'))
    parser.add_argument('--teacher', type=Path, default=Path('work_dirs/mediapipe'))
    parser.add_argument('--finder', help='a graph whose guesses are read too (default: bundled)')
    parser.add_argument('--finder-weights', help='or the weights of a detector')
    args = parser.parse_args()
    try:
        require_train_extra('tools/label.py')
        from mmhandlift.teaching.labelling import label_folders

        label_folders(args.folders, args.out_dir, args.teacher, args.finder, args.finder_weights)
    except (InputError, OSError) as error:
        sys.exit(f'error: {error}')
