"""Ask MediaPipe, as an outside judge, whether renders are hands and whether their labels are right.

MediaPipe Hands 0.10.14 needs an environment of its own, and sees only files. It gets each picture
alone, and is scored as a whole pipeline is: the wrist is left out of `found` and `PCK`, and every
joint of a missed hand is wrong. A hand is judged if it is wholly in the picture and no more than
5 % hidden; its own fingers may still cover each other.

A joint's bias is a share of the hand's size. The mean and the median are of its errors in the
picture, turned upright with the thumb to the right. The 3D fit is the shift along the joint's own
axes that best explains them, and is what `CALIBRATION` should be moved by.
"""

import argparse
import tempfile
from collections.abc import Callable
from dataclasses import replace
from itertools import count, islice
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from mediapipe_peer import find_hands

from mmhandlift.cli.synth import add_folder_arguments, renderer_from_arguments
from mmhandlift.crop import Crop, Framing
from mmhandlift.datasets.base import hand_sample
from mmhandlift.evaluation.whole_picture import match, summarise
from mmhandlift.geometry import project
from mmhandlift.skeleton import SIDES, to_layout
from mmhandlift.synth import Hand, Scene, rig
from mmhandlift.synth.bake.joints import joint_axes
from mmhandlift.synth.vectors import direction


class Portrait(Framing):
    """Twice the paper's crop, since MediaPipe's detector looks for a hand within a picture."""

    def __call__(self, *arguments: Any) -> Crop:
        crop = super().__call__(*arguments)
        return replace(crop, size=2 * crop.size)


def is_face_on(hand: Hand) -> bool:
    """Whether the palm or the back is within 35 degrees of facing the camera."""
    normal = rig.hand_frame(to_layout(hand.joints_cam_mm, 'coco'))[:, 2]
    return abs(normal @ direction(hand.joints_cam_mm.mean(axis=0))) > np.cos(np.radians(35))


def ask(python: Path, scenes: list[Scene]) -> list[list[dict[str, Any]]]:
    """MediaPipe's hands in each picture."""
    with tempfile.TemporaryDirectory() as folder:
        paths = [f'{folder}/{index}.png' for index in range(len(scenes))]
        for path, scene in zip(paths, scenes, strict=True):
            cv2.imwrite(path, scene.image)
        return find_hands(python, paths)


def unoccluded(render: Callable[[int], Scene], number: int) -> list[Scene]:
    scenes = map(render, count())
    clear = (s for s in scenes if s.hands[0].hidden <= 0.05 and s.hands[0].visible.all())
    return list(islice(clear, number))


def report(name: str, scenes: list[Scene], answers: list[Any], verbose: bool) -> None:
    matches, errors, slopes, flat, lengths = [], [], [], [], []
    for scene, answer in zip(scenes, answers, strict=True):
        hand = scene.hands[0]
        joints_mm = to_layout(hand.joints_cam_mm, 'coco')
        truth = project(joints_mm, scene.intrinsics)
        size = np.ptp(truth, axis=0).max()
        side = SIDES.index(hand.side)
        labels = hand.keypoints_px, hand.visible, hand.joints_cam_mm, side, scene.intrinsics
        matches.append(match(hand_sample(*labels), answer))
        if (best := matches[-1].nearest) is None:
            continue
        errors.append((to_layout(answer[best]['keypoints'], 'coco') - truth) / size)
        # How the picture of each joint moves, in hand sizes, along each of the joint's own axes.
        mirror = np.array([1 if hand.side == 'right' else -1, 1, 1])
        axes = mirror[:, None] * joint_axes(joints_mm * mirror)
        moved = project(joints_mm[:, None] + axes.swapaxes(1, 2), scene.intrinsics)
        slopes.append((moved - truth[:, None]).swapaxes(1, 2) / size)
        lengths.append(size * joints_mm[:, 2].mean() / scene.intrinsics[0, 0])
        # The picture's axes, turned so that the hand points up and flipped so the thumb is right.
        across, up = slopes[-1][0].T[:2]
        up = up / np.linalg.norm(up)
        right = np.array([-up[1], up[0]])
        flat.append(errors[-1] @ np.column_stack([right * np.sign(right @ across), up]))
    if len(errors) < 10:
        print(f'{name}: {len(scenes)} hands, of which too few were found to judge')
        return
    offsets_mm = fit_offsets(np.array(slopes), np.array(errors))
    biases = {
        'mean': np.mean(flat, axis=0),
        'median': np.median(flat, axis=0),
        '3D fit': offsets_mm / np.mean(lengths),
    }
    found, pck = (summarise(matches)[key] for key in ('found', 'pck'))
    print(
        f'{name}: {len(scenes)} hands, found {found:.3f}, '
        f'PCK {pck:.3f} ({pck / found:.3f} of those found)'
    )
    for kind, bias in biases.items():
        percent = 100 * np.linalg.norm(bias, axis=1)
        print(f'    worst {kind} bias {percent.max():.1f} % ({rig.POINTS[percent.argmax()]})')
    if verbose:
        for joint, offset_mm in zip(rig.POINTS, offsets_mm, strict=False):
            print(f'  {joint:9}', *(f'{value:6.1f}' for value in offset_mm), 'mm')


def fit_offsets(slopes: np.ndarray, errors: np.ndarray) -> np.ndarray:
    """The ``(21, 3)`` shifts in mm that best explain the errors, with little weight on blunders."""
    offsets = np.zeros((errors.shape[1], 3))
    for _ in range(10):
        left = np.linalg.norm(errors - np.einsum('njab,jb->nja', slopes, offsets), axis=2)
        weights = 1 / np.maximum(left, 0.05)
        normal = np.einsum('nj,njab,njac->jbc', weights, slopes, slopes)
        moment = np.einsum('nj,njab,nja->jb', weights, slopes, errors)
        offsets = np.linalg.solve(normal, moment[..., None])[..., 0]
    return offsets


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('--mediapipe-python', type=Path, required=True)
    parser.add_argument('--count', type=int, default=1500, help='hands of each kind')
    parser.add_argument('--seed', type=int, default=0)
    parser.add_argument('--no-faults', action='store_true', help='no blur, noise or dimming')
    parser.add_argument('--offsets', action='store_true', help="print each joint's offset")
    add_folder_arguments(parser)
    args = parser.parse_args()
    cv2.setNumThreads(1)
    renderer = renderer_from_arguments(args, occluders=False, faults=not args.no_faults)
    for name, render in {
        'portraits': lambda index: renderer.render_crop((args.seed, index), 256, Portrait()),
        'scenes': lambda index: renderer.render_scene((args.seed, index), (640, 480), 1),
    }.items():
        scenes = unoccluded(render, args.count)
        answers = ask(args.mediapipe_python, scenes)
        report(name, scenes, answers, args.offsets)
        flat = [index for index, scene in enumerate(scenes) if is_face_on(scene.hands[0])]
        report('  face on', [scenes[i] for i in flat], [answers[i] for i in flat], False)


if __name__ == '__main__':
    main()
