"""`mmhandlift synth`. Nothing heavy is imported until it runs, so that `--help` is quick."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mmhandlift.extras import require_train_extra

if TYPE_CHECKING:
    from mmhandlift.synth.renderer import Renderer

_FOLDERS = {
    'skins': 'MakeHuman skin textures',
    'backgrounds': 'pictures with no hands',
    'light_probes': 'panoramas of linear light (.npy or .hdr)',
    'poses': 'captured poses (.json)',
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the command's arguments."""
    parser.add_argument('out_dir', type=Path, metavar='OUT_DIR', help='a new or empty folder')
    parser.add_argument('--count', type=int, default=100, help='pictures to draw (default: 100)')
    parser.add_argument('--seed', type=int, default=0, help='fixes every picture (default: 0)')
    parser.add_argument(
        '--size', type=int, nargs=2, default=(640, 480), metavar=('W', 'H'), help='default: 640 480'
    )
    parser.add_argument('--hands', type=int, help='hands in every picture (default: 0 to 4)')
    parser.add_argument('--format', choices=('jpg', 'png'), default='jpg', help='default: jpg')
    add_folder_arguments(parser)


def add_folder_arguments(parser: argparse.ArgumentParser) -> None:
    """Add an option for each of the renderer's folders."""
    for name, contents in _FOLDERS.items():
        parser.add_argument(
            f'--{name.replace("_", "-")}',
            type=Path,
            metavar='DIR',
            help=f'a folder of {contents} (default: procedural ones)',
        )


def renderer_from_arguments(args: argparse.Namespace, **options: Any) -> Renderer:
    """The renderer that `add_folder_arguments` describes."""
    from mmhandlift.synth.renderer import Renderer

    return Renderer(**{name: getattr(args, name) for name in _FOLDERS}, **options)


def run(args: argparse.Namespace) -> None:
    """Write the set, and say where its labels are."""
    require_train_extra('`mmhandlift synth`')
    from mmhandlift.synth.writer import write_set

    renderer = renderer_from_arguments(args)
    labels = write_set(
        args.out_dir, args.count, args.seed, renderer, tuple(args.size), args.hands, args.format
    )
    print(f'Wrote {args.count} pictures, labelled in {labels}')
