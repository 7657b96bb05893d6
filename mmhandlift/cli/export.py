"""``mmhandlift export``."""

import argparse
from pathlib import Path

from mmhandlift.errors import InputError
from mmhandlift.extras import require_train_extra


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the flags."""
    add = parser.add_argument
    add('config', nargs='?', metavar='CONFIG', help='a pose or finder config (default: bundled)')
    add('checkpoint', nargs='?', metavar='CHECKPOINT', help='its weights')
    add('--out', required=True, type=Path, metavar='FILE.onnx', help='where to write the graph')
    add('--overwrite', action='store_true', help='replace that file, whatever it is')
    add('--finder', action='store_true', help='export the bundled finder, not the pose network')
    add('--int8', nargs='+', metavar='PICTURES', help='quantise, calibrating on these pictures')


def run(args: argparse.Namespace) -> None:
    """Write the graph."""
    require_train_extra('`mmhandlift export`')
    from mmhandlift.config import read_config
    from mmhandlift.deploy.calibration import calibration_inputs
    from mmhandlift.deploy.export import export
    from mmhandlift.deploy.quantise import quantise
    from mmhandlift.deploy.rewrites import halve_exact_weights
    from mmhandlift.inference.network import Kind, ModelFiles
    from mmhandlift.inference.onnx_runtime import open_graph
    from mmhandlift.sinks.replacing import replacing

    if args.out.suffix != '.onnx':
        raise InputError(f'{args.out}: the name of the graph must end in .onnx')
    is_finder = args.config and read_config(args.config, False).model.get('type') in (
        'HandFinder',
        'HandDetector',
    )
    kind: Kind = 'finder' if args.finder or is_finder else 'pose'
    files = ModelFiles.of(kind, args.config, args.checkpoint)
    with replacing(args.out, args.overwrite) as partial:
        graph = export(files)
        if args.int8:
            network = open_graph(graph, kind, str(args.out))
            graph = quantise(graph, calibration_inputs(network, kind, args.int8))
        graph = halve_exact_weights(graph)
        partial.write_bytes(graph)
    print(f'The {kind} graph is in {args.out} ({len(graph) / 1e6:.1f} MB)')
