"""The command lines of ``tools/train.py``, ``test.py``, ``compare.py`` and ``publish.py``.

mim runs ``train.py -h`` before every run, and the train extra may be missing, so the heavy imports
wait until they are needed.
"""

import argparse
import json
import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mmhandlift.config import read_config
from mmhandlift.engine.settings import fit_workers, resume_from
from mmhandlift.errors import InputError
from mmhandlift.extras import require_train_extra
from mmhandlift.sinks.replacing import replacing

if TYPE_CHECKING:
    from mmengine.config import Config


@contextmanager
def training_script(name: str) -> Iterator[None]:
    """Run a script that needs the train extra. What a user can mend ends it with no traceback."""
    try:
        require_train_extra(name)
        yield
    except (InputError, OSError) as error:
        sys.exit(f'error: {error}')


@training_script('tools/train.py')
def train(argv: Sequence[str] | None = None) -> None:
    parser = _parser('Train a model through all the phases of its config.')
    parser.add_argument(
        '--resume',
        nargs='?',
        const='latest',
        metavar='CHECKPOINT',
        help="go on from a checkpoint, by default the work folder's latest",
    )
    parser.add_argument(
        '--amp',
        action=argparse.BooleanOptionalAction,
        help='train in mixed precision (default: on a CPU that has bfloat16)',
    )
    parser.add_argument('--no-validate', action='store_true', help='never score during training')
    args = parser.parse_args(argv)
    cfg = _run_config(args)
    if args.resume or (cfg.get('resume') and not cfg.get('load_from')):
        resume_from(cfg, args.resume or 'latest')
    if cfg.get('load_from') and cfg.model.backbone.get('pretrained'):
        cfg.model.backbone.pretrained = False  # they would be downloaded only to be replaced
    if args.no_validate:
        cfg.val_cfg = cfg.val_dataloader = cfg.val_evaluator = None
    from mmhandlift.engine.precision import set_precision

    set_precision(cfg.optim_wrapper, args.amp)
    _runner(cfg).train()


@training_script('tools/test.py')
def score(argv: Sequence[str] | None = None) -> None:
    parser = _parser("Score a checkpoint on its config's test sets, or on any others.")
    parser.add_argument('checkpoint', help='a .pth or .safetensors file')
    _add_dataset(parser)
    parser.add_argument('--out', metavar='FILE', help='save the metrics as JSON')
    parser.add_argument('--show-dir', metavar='DIR', help='draw the predictions there')
    parser.add_argument('--interval', type=int, default=1, help='draw every so many samples')
    add_overwrite(parser)
    args = parser.parse_args(argv)
    if args.out and Path(args.out).suffix.lower() != '.json':
        raise InputError(f'{args.out}: the name of the metrics file must end in .json')
    cfg = _run_config(args)
    cfg.load_from, cfg.resume = args.checkpoint, False
    cfg.work_dir = str(Path(cfg.work_dir, 'test'))
    if args.show_dir:
        hook = cfg.default_hooks.visualization
        hook.update(enable=True, out_dir=args.show_dir, interval=args.interval)
        if hook.type == 'HandVisualizationHook':  # MMPose's own numbers its files instead
            hook.overwrite = args.overwrite
    runner = _runner(cfg)
    if not args.out or runner.rank:
        runner.test()
        return
    with replacing(args.out, args.overwrite) as path:
        path.write_text(json.dumps(runner.test(), indent=2) + '\n')


@training_script('tools/compare.py')
def compare(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(
        description="Score several checkpoints into one table, and draw the paper's figures."
    )
    parser.add_argument('runs', nargs='+', metavar='CONFIG CHECKPOINT')
    parser.add_argument('--out-dir', type=Path, default=Path('work_dirs/comparison'))
    parser.add_argument('--examples', type=int, default=6, help='hands to draw from each set')
    parser.add_argument('--device', default='cpu')
    _add_dataset(parser)
    _add_cfg_options(parser)
    add_overwrite(parser)
    args = parser.parse_args(argv)
    if len(args.runs) % 2 or args.examples < 1:
        parser.error('give a checkpoint after each config, and 1 or more examples')
    from mmhandlift.engine import comparison

    configs = [_read_config(path, args.cfg_options, args.dataset) for path in args.runs[::2]]
    runs = list(zip(configs, args.runs[1::2], strict=True))
    print(comparison.compare(runs, args.out_dir, args.examples, args.device, args.overwrite))
    print(f'The table and the figures are in {args.out_dir}.')


@training_script('tools/publish.py')
def publish(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description="Keep only a checkpoint's weights.")
    parser.add_argument('checkpoint')
    parser.add_argument('out', help='a .safetensors file')
    add_overwrite(parser)
    args = parser.parse_args(argv)
    from mmhandlift.models import weights

    weights.publish(args.checkpoint, args.out, args.overwrite)


def add_overwrite(parser: argparse.ArgumentParser) -> None:
    """The option that lets `replacing` replace a file of the user's."""
    parser.add_argument(
        '--overwrite',
        action='store_true',
        help='replace files that mmhandlift did not write, or that have changed since',
    )


def _parser(description: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument('config', help='a config file')
    parser.add_argument('--work-dir', help='for logs and checkpoints (default: work_dirs/CONFIG)')
    _add_cfg_options(parser)
    parser.add_argument('--launcher', choices=['none', 'pytorch', 'slurm', 'mpi'], default='none')
    parser.add_argument(
        '--local-rank', '--local_rank', type=int, default=0, help='set by launchers'
    )
    return parser


def _add_dataset(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        '--dataset',
        action='append',
        metavar='NAME_OR_PATH',
        help='score on rhd, stb, dexter_object, freihand, interhand, or a file or folder of '
        'labels; it may be repeated',
    )


def _add_cfg_options(parser: argparse.ArgumentParser) -> None:
    from mmengine.config import DictAction

    parser.add_argument(
        '--cfg-options',
        nargs='+',
        action=DictAction,
        metavar='KEY=VALUE',
        help='override settings, such as train_cfg.phases.0.epochs=2',
    )


def _read_config(
    path: str, options: Mapping[str, Any] | None, datasets: Sequence[str] | None = None
) -> Config:
    import mmhandlift.plugin  # noqa: F401 (a stock config does not name it)
    from mmhandlift.engine.dataset_choice import use_test_sets

    cfg = read_config(path)
    if datasets:
        use_test_sets(cfg, datasets)
    fit_workers(cfg)
    try:
        cfg.merge_from_dict(options or {})
    except (KeyError, TypeError) as error:
        raise InputError(f'--cfg-options: {error.args[0]}') from error
    return cfg


def _run_config(args: argparse.Namespace) -> Config:
    os.environ.setdefault('LOCAL_RANK', str(args.local_rank))
    cfg = _read_config(args.config, args.cfg_options, vars(args).get('dataset'))
    cfg.launcher = args.launcher
    cfg.work_dir = args.work_dir or cfg.get('work_dir') or f'work_dirs/{Path(args.config).stem}'
    return cfg


def _runner(cfg: Config) -> Any:
    from mmhandlift.engine.runner import HandRunner

    return HandRunner.from_cfg(cfg)
