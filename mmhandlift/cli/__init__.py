"""The ``mmhandlift`` command. Each subcommand imports its libraries only once it runs."""

import argparse
import os
import sys
from collections.abc import Sequence

from mmhandlift import __version__
from mmhandlift.cli import export, install_train, predict, synth
from mmhandlift.errors import InputError
from mmhandlift.extras import require_opencv

_COMMANDS = {
    'predict': (predict, 'find hands and their joints in pictures and video'),
    'synth': (synth, 'render labelled pictures of hands'),
    'export': (export, 'write a network as one ONNX graph'),
    'install-train': (install_train, 'add PyTorch, MMPose and the rest of what training needs'),
}
_INTERRUPTED = 130


def main(argv: Sequence[str] | None = None) -> int:
    """Run a subcommand and return the exit status."""
    parser = argparse.ArgumentParser(
        prog='mmhandlift', description="A hand's 21 joints in 2D and 3D from one colour picture."
    )
    parser.add_argument('--version', action='version', version=__version__)
    subparsers = parser.add_subparsers(dest='command', required=True)
    for name, (module, summary) in _COMMANDS.items():
        module.add_arguments(subparsers.add_parser(name, help=summary, description=summary))
    args = parser.parse_args(argv)
    try:
        if args.command != 'install-train':
            require_opencv()
        return _COMMANDS[args.command][0].run(args) or 0
    except BrokenPipeError:
        # The reader, such as `head`, has had enough. Python would complain as it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except (InputError, OSError) as error:
        print(f'mmhandlift: {error}', file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print('mmhandlift: stopped', file=sys.stderr)
        return _INTERRUPTED
