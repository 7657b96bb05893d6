"""The command line of ``tools/sweep.py``: the paper's experiment on HRNet's module counts."""

import argparse
import re
import tempfile
from collections.abc import Sequence
from pathlib import Path

from mmhandlift.config import read_config
from mmhandlift.engine import scripts
from mmhandlift.errors import InputError

# The paper tries eleven settings, and its text names only the winner, 1,3,3. These are that one,
# the usual 1,4,3, and their neighbours.
_SETTINGS = '1,1,1 1,2,2 1,2,3 1,3,1 1,3,2 1,3,3 1,3,4 1,4,2 1,4,3 1,4,4 2,3,3'


@scripts.training_script('tools/sweep.py')
def sweep(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(
        description='Train a config with each setting of module counts, and compare the results.',
        epilog='Other options, such as --resume and --cfg-options, go to tools/train.py.',
        allow_abbrev=False,
    )
    parser.add_argument('config', type=Path, help='a config whose backbone is HandHRNet')
    parser.add_argument(
        '--modules',
        nargs='+',
        type=_counts,
        default=list(map(_counts, _SETTINGS.split())),
        metavar='A,B,C',
        help=f'how many modules stages 2, 3 and 4 have (default: {_SETTINGS})',
    )
    parser.add_argument('--work-dir', type=Path, default=Path('work_dirs/sweep'))
    parser.add_argument('--device', default='cpu', help='where the results are scored and timed')
    scripts.add_overwrite(parser)
    args, for_training = parser.parse_known_args(argv)
    if read_config(args.config).model.backbone.type != 'HandHRNet':
        raise InputError(f'{args.config}: module counts need the HandHRNet backbone.')

    runs = []
    for counts in dict.fromkeys(args.modules):
        folder = args.work_dir / 'modules_{}_{}_{}'.format(*counts)
        with tempfile.TemporaryDirectory() as temporary:
            config = Path(temporary, f'{folder.name}.py')
            config.write_text(
                f'_base_ = [{str(args.config.resolve())!a}]\n'
                f'model = dict(backbone=dict(modules={counts}))\n'
                # MMEngine keeps one visualizer for each name, and it holds the folder of the logs.
                f'visualizer = dict(name={folder.name!r})\n'
            )
            scripts.train([str(config), '--work-dir', str(folder), *for_training])
        checkpoint = Path((folder / 'last_checkpoint').read_text(encoding='utf-8').strip())
        runs += [str(folder / config.name), str(folder / checkpoint.name)]
    options = ['--out-dir', str(args.work_dir), '--device', args.device]
    scripts.compare([*runs, *options, *['--overwrite'] * args.overwrite])


def _counts(text: str) -> tuple[int, ...]:
    if not re.fullmatch(r'([1-9]\d*,){2}[1-9]\d*', text):
        raise argparse.ArgumentTypeError(f'{text} is not three counts from 1 up, such as 1,3,3')
    return tuple(map(int, text.split(',')))
