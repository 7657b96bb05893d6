"""``mmhandlift predict``. Its flags are the keywords of `HandInferencer`."""

import argparse
import json
import signal
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from mmhandlift.errors import InputError

_PLACES = ('out_dir', 'pred_out_dir', 'vis_out_dir', 'bvh_out_dir', 'glb_out_dir', 'csv', 'coco')


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the flags. One that is not given is left out, so each default lives in one place."""
    parser.add_argument(
        'inputs', nargs='+', metavar='INPUT', help='picture, video, folder, glob or webcam[:N]'
    )
    unset = argparse.SUPPRESS

    add = parser.add_argument_group(
        'output',
        'With no place to write, results are printed as JSON lines.',
        argument_default=unset,
    ).add_argument
    add('--out-dir', metavar='D', help='write D/predictions and D/visualizations')
    add('--pred-out-dir', metavar='D', help='write JSON here instead')
    add('--vis-out-dir', metavar='D', help='write drawings here instead')
    add('--bvh-out-dir', metavar='D', help='write a BVH file for each hand')
    add('--glb-out-dir', metavar='D', help='write the hands as animated glTF meshes')
    add('--csv', metavar='FILE', help='write a table with a row for each hand in each frame')
    add('--coco', metavar='FILE', help='write COCO keypoints, as labels to correct and train on')
    add('--overwrite', action='store_true', help='let --csv and --coco replace any file')
    add('--show', action='store_true', help='show drawings in a window; Q or Esc stops')
    add('--angles', action='store_true', help='add joint angles in degrees')
    add('--joint-order', metavar='ORDER', help='stb (default), or wrist first: coco, mediapipe')
    parser.add_argument('--quiet', action='store_true', help='no progress bar and no summary')

    add = parser.add_argument_group('drawing', argument_default=unset).add_argument
    add('--kpt-thr', type=float, metavar='SCORE', help='draw only joints with a higher score')
    add('--draw-bbox', action='store_true', help="draw each hand's box")
    add('--radius', type=float, metavar='PIXELS', help="a joint's radius")
    add('--thickness', type=float, metavar='PIXELS', help="a bone's width")

    add = parser.add_argument_group('scene', argument_default=unset).add_argument
    add(
        '--bbox',
        dest='bboxes',
        action='append',
        nargs=4,
        type=float,
        metavar=('X1', 'Y1', 'X2', 'Y2'),
        help="a hand's box in every picture, which skips the detector; repeat for more hands",
    )
    add(
        '--bbox-thr',
        type=float,
        metavar='SCORE',
        help='lower finds more hands, and more false ones',
    )
    add('--max-hands', type=int, metavar='N', help='keep at most N hands')
    add(
        '--intrinsics',
        nargs=4,
        type=float,
        metavar=('FX', 'FY', 'CX', 'CY'),
        help="the camera in pixels, which adds each palm's position",
    )
    add('--bone-length', type=float, metavar='MM', help="the middle finger's MCP-PIP bone")
    add('--mirrored', action='store_true', help='the pictures are mirror images, as selfies are')
    add('--no-smooth', dest='smooth', action='store_false', help='do not smooth video over time')
    add('--fps', type=float, help='treat the pictures as one video at this rate')

    add = parser.add_argument_group('models', argument_default=unset).add_argument
    add('--model', metavar='FILE', help='pose config or exported graph (default: bundled)')
    add('--weights', metavar='FILE', help="that config's checkpoint")
    add('--finder', metavar='FILE', help='detector config or exported graph (default: bundled)')
    add('--finder-weights', metavar='FILE', help="that config's checkpoint")
    add('--det-model', metavar='FILE', help='MMDetection config, in place of --finder')
    add('--det-weights', metavar='FILE', help="that config's checkpoint")
    add('--det-cat-ids', nargs='+', type=int, metavar='ID', help='its classes that are hands')
    add('--device', help='cpu (default), cuda, cuda:N or another PyTorch device')
    add('--runtime', help='onnxruntime, openvino or torch')
    add('--max-looks', type=int, metavar='N', help='the most passes over one hand; 1 is fastest')
    add('--workers', type=int, metavar='N', help='inputs at once, a core each (default: all cores)')
    add('--batch-size', type=int, metavar='N', help='pictures in one pass')


def run(args: argparse.Namespace) -> int:
    """Predict. The status is 1 if any file could not be read, though the others are done."""
    from mmhandlift.inferencer import HandInferencer

    options = {k: v for k, v in vars(args).items() if k not in ('command', 'inputs', 'quiet')}
    places = dict.fromkeys(options[name] for name in _PLACES if options.get(name))
    printing = not places and 'show' not in options
    pictures = hands = failures = 0
    skipped: list[Path] = []

    def report(error: InputError) -> None:
        nonlocal failures
        failures += 1
        print(f'mmhandlift: {error}', file=sys.stderr)

    inferencer = HandInferencer(**options, show_progress=not (args.quiet or printing))
    results = inferencer(args.inputs, on_error=report, on_skip=skipped.append)
    with _stopping_gently(), closing(results):
        for result in results:
            instances = result.pop('predictions')[0]
            pictures, hands = pictures + 1, hands + len(instances)
            if printing:
                del result['visualization']
                print(json.dumps({**result, 'instances': instances}), flush=True)
    if pictures and not args.quiet and (places or skipped or failures):
        counts = {'files skipped': len(skipped), 'inputs failed': failures}
        summary = f'Pictures: {pictures}, hands: {hands}'
        summary += ''.join(f', {name}: {count}' for name, count in counts.items() if count)
        summary += f'. Results are in {", ".join(places)}' if places else ''
        print(summary, file=sys.stderr if printing else sys.stdout)
    return int(failures > 0)


@contextmanager
def _stopping_gently() -> Iterator[None]:
    """Let the first Ctrl-C or `kill` stop the work, and no later one cut the closing of files."""
    numbers = (signal.SIGINT, signal.SIGTERM)

    def stop(*_: object) -> None:
        for number in numbers:
            signal.signal(number, signal.SIG_IGN)
        raise KeyboardInterrupt

    before = [signal.signal(number, stop) for number in numbers]
    try:
        yield
    finally:
        for number, handler in zip(numbers, before, strict=True):
            signal.signal(number, handler)
