"""The command lines of ``tools/train.py``, ``test.py``, ``compare.py`` and ``publish.py``.

mim runs ``train.py -h`` before every run, so the heavy imports wait until the arguments are read.
"""

import argparse
import json
import os
import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from numbers import Real
from pathlib import Path
from typing import Any

from mmengine.config import Config, DictAction

from mmhandlift.config import read_config
from mmhandlift.engine.settings import fit_workers, resume_from
from mmhandlift.errors import InputError
from mmhandlift.files import atomic_text

_MISSPELT = re.compile(
    r'__init__\(\) (got an unexpected keyword|missing)|is not in the .* registry'
)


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
    with _plain_errors():
        cfg = _run_config(args)
        if args.resume:
            resume_from(cfg, args.resume)
        if cfg.load_from and cfg.model.backbone.get('pretrained'):
            cfg.model.backbone.pretrained = False  # they would be downloaded only to be replaced
        if args.no_validate:
            cfg.val_cfg = cfg.val_dataloader = cfg.val_evaluator = None
        from mmhandlift.engine.precision import set_precision

        set_precision(cfg.optim_wrapper, args.amp)
        _runner(cfg).train()


def score(argv: Sequence[str] | None = None) -> None:
    parser = _parser("Score a checkpoint on its config's test sets.")
    parser.add_argument('checkpoint', help='a .pth or .safetensors file')
    parser.add_argument('--out', metavar='FILE', help='save the metrics as JSON')
    parser.add_argument('--show-dir', metavar='DIR', help='draw the predictions there')
    parser.add_argument('--interval', type=int, default=1, help='draw every so many samples')
    args = parser.parse_args(argv)
    with _plain_errors():
        if args.out:
            _check_metrics_file(Path(args.out))
        cfg = _run_config(args)
        cfg.load_from, cfg.resume = args.checkpoint, False
        cfg.work_dir = str(Path(cfg.work_dir, 'test'))  # or it would replace the run's saved config
        if args.show_dir:
            cfg.default_hooks.visualization.update(
                enable=True, out_dir=args.show_dir, interval=args.interval
            )
        runner = _runner(cfg)
        metrics = runner.test()
        if args.out and runner.rank == 0:
            with atomic_text(args.out) as file:
                file.write(json.dumps(metrics, indent=2) + '\n')


def compare(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(
        description="Score several checkpoints into one table, and draw the paper's figures."
    )
    parser.add_argument('runs', nargs='+', metavar='CONFIG CHECKPOINT')
    parser.add_argument('--out-dir', type=Path, default=Path('work_dirs/comparison'))
    parser.add_argument('--examples', type=int, default=6, help='hands to draw from each set')
    parser.add_argument('--device', default='cpu')
    _add_cfg_options(parser)
    args = parser.parse_args(argv)
    if len(args.runs) % 2 or args.examples < 1:
        parser.error('give a checkpoint after each config, and 1 or more examples')
    from mmhandlift.engine import comparison

    with _plain_errors():
        configs = [_read_config(path, args.cfg_options) for path in args.runs[::2]]
        runs = list(zip(configs, args.runs[1::2], strict=True))
        print(comparison.compare(runs, args.out_dir, args.examples, args.device))
        print(f'The table and the figures are in {args.out_dir}.')


def publish(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description="Keep only a checkpoint's weights.")
    parser.add_argument('checkpoint')
    parser.add_argument('out', help='a .safetensors file')
    args = parser.parse_args(argv)
    from mmhandlift.models import weights

    with _plain_errors():
        weights.publish(args.checkpoint, args.out)


def _check_metrics_file(path: Path) -> None:
    if path.suffix.lower() != '.json':
        raise InputError(f'{path}: the name of the metrics file must end in .json')
    if not path.exists() or not path.stat().st_size:
        return
    with suppress(ValueError, AttributeError):
        if all(isinstance(value, Real) for value in json.loads(path.read_bytes()).values()):
            return
    raise InputError(f'{path}: holds something other than metrics, so it is not replaced')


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


def _add_cfg_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        '--cfg-options',
        nargs='+',
        action=DictAction,
        metavar='KEY=VALUE',
        help='override settings, such as train_cfg.phases.0.epochs=2',
    )


def _read_config(path: str, options: Mapping[str, Any] | None) -> Config:
    cfg = read_config(path)
    fit_workers(cfg)
    try:
        cfg.merge_from_dict(options or {})
    except (KeyError, TypeError) as error:
        raise InputError(f'--cfg-options: {error.args[0]}') from error
    return cfg


def _run_config(args: argparse.Namespace) -> Config:
    os.environ.setdefault('LOCAL_RANK', str(args.local_rank))
    cfg = _read_config(args.config, args.cfg_options)
    cfg.launcher = args.launcher
    cfg.work_dir = args.work_dir or cfg.get('work_dir') or f'work_dirs/{Path(args.config).stem}'
    return cfg


def _runner(cfg: Config) -> Any:
    from mmhandlift.engine.runner import HandRunner

    return HandRunner.from_cfg(cfg)


@contextmanager
def _plain_errors() -> Iterator[None]:
    try:
        yield
    except (InputError, OSError) as error:
        # A loader's worker puts its whole traceback in front of the message.
        sys.exit(f'error: {str(error).rpartition("InputError: ")[2].strip()}')
    except (TypeError, KeyError) as error:
        # Any other is a fault in code, whose author needs the traceback.
        if not _MISSPELT.search(str(error)):
            raise
        sys.exit(f'error: in the config, {str(error.args[0]).split(". ")[0]}')
