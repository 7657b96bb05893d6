"""Check tracking, smoothing and memory with the bundled model.

It renders its own clips, and reads those of validation/ under $MMHANDLIFT_DATA.
"""

import argparse
import subprocess
import tempfile
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import video_clips
from speed_inputs import VALIDATION, clip_frames, framed, run_command, write_clip

from mmhandlift import HandInferencer
from mmhandlift.synth import Scene

Result = dict[str, Any]

# Prints how many hands MediaPipe, with its defaults, tracks in each frame of a clip.
_MEDIAPIPE = """
import sys, cv2, mediapipe
model, video = mediapipe.solutions.hands.Hands(), cv2.VideoCapture(sys.argv[1])
while (frame := video.read()[1]) is not None:
    print(len(model.process(cv2.cvtColor(frame, cv2.COLOR_BGR2RGB)).multi_hand_landmarks or []))
"""


def play(inferencer: HandInferencer, scenes: Sequence[Scene], **options: Any) -> list[list[Result]]:
    return [r['predictions'][0] for r in inferencer(video_clips.noisy(scenes), fps=30, **options)]


def nearest(hands: list[Result], keypoints_px: np.ndarray, within: float = 0.5) -> Result | None:
    """The result nearest to true joints, if its mean error is `within` that share of their size."""
    errors = [np.linalg.norm(hand['keypoints'] - keypoints_px, axis=-1).mean() for hand in hands]
    if hands and min(errors) < within * np.ptp(keypoints_px, axis=0).max():
        return hands[int(np.argmin(errors))]
    return None


def real_clips(inferencer: HandInferencer, mediapipe: str | None) -> None:
    for name in ('clips/two_hands.mp4', 'clips/blur.mp4', 'hand.mp4'):
        frames = [result['predictions'][0] for result in inferencer(VALIDATION / name)]
        pairs = sum(sorted(h['hand_side'] for h in hands) == ['left', 'right'] for hands in frames)
        identities = len({hand['track_id'] for hands in frames for hand in hands})
        cells = f'{sum(map(bool, frames))}, {pairs} of {len(frames)}; {identities}'
        print(f'| {name}: frames with a hand, with a left and a right; identities | {cells} |')
        if mediapipe:
            command = [mediapipe, '-c', _MEDIAPIPE, VALIDATION / name]
            done = subprocess.run(command, capture_output=True, check=True)
            counts = list(map(int, done.stdout.split()))
            cells = f'{np.count_nonzero(counts)}, {counts.count(2)}'
            print(f'| MediaPipe there: frames with a hand, with two | {cells} |')


def crossing(inferencer: HandInferencer, seeds: range) -> None:
    swapped = borrowed = kept = 0
    for seed in seeds:
        scenes = video_clips.crossing(seed)
        identities = defaultdict(list)
        for scene, hands in zip(scenes, play(inferencer, scenes), strict=True):
            for hand in hands:
                apart = [np.abs(hand['keypoints'] - t.keypoints_px).mean() for t in scene.hands]
                index = int(np.argmin(apart))
                # A result is of the nearer hand, unless that one is mostly covered by the other.
                truth = scene.hands[index]
                if truth.hidden < 0.5 and nearest([hand], truth.keypoints_px):
                    identities[index].append(hand['track_id'])
        front, back = identities[0], identities[1]
        swapped += bool(front and back and (front[-1] == back[0] or back[-1] == front[0]))
        borrowed += bool(set(front) & set(back))
        kept += len(set(front)) == len(set(back)) == 1 and front[0] != back[0]
    print(f"| Crossing: clips that end with a hand under the other's identity | {swapped} |")
    print(f'| Crossing: clips with that in any frame | {borrowed} |')
    print(f'| Crossing: clips in which both hands keep one identity | {kept} of {len(seeds)} |')


def leaving(inferencer: HandInferencer, seeds: range) -> None:
    lingering = []
    for seed in seeds:
        scenes = video_clips.leaving(seed)
        frames = play(inferencer, scenes)
        if leaver := nearest(frames[0], scenes[0].hands[1].keypoints_px):
            gone = [h for h, scene in zip(frames, scenes, strict=True) if len(scene.hands) == 1]
            there = [any(h['track_id'] == leaver['track_id'] for h in hands) for hands in gone]
            lingering.append(max(np.flatnonzero(there) + 1, default=0))
    worst = max(lingering, default=np.nan)
    print(f'| Leaving: frames until dropped, worst of {len(lingering)} clips | {worst} |')


def followed(inferencer: HandInferencer, scenes: Sequence[Scene], **options: Any) -> Result | None:
    """A lone hand's joints after its first third of the clip, unless it was lost in any frame."""
    pairs = list(zip(play(inferencer, scenes, **options), scenes, strict=True))[len(scenes) // 3 :]
    hands = [nearest(hands, scene.hands[0].keypoints_px) for hands, scene in pairs]
    if not all(hands):
        return None
    return {key: np.array([hand[key] for hand in hands]) for key in ('keypoints', 'keypoints_3d')}


def smoothing(inferencer: HandInferencer, seeds: range) -> None:
    cuts, lags = [], []
    for seed in seeds:
        scenes = video_clips.still(seed)
        raw, smooth = followed(inferencer, scenes, smooth=False), followed(inferencer, scenes)
        if raw and smooth:
            cuts.append(
                [raw[key].std(axis=0).mean() / smooth[key].std(axis=0).mean() for key in raw]
            )
        scenes = video_clips.fast(seed)
        if smooth := followed(inferencer, scenes):
            truth = np.array([scene.hands[0].keypoints_px for scene in scenes])
            count = len(smooth['keypoints'])
            error, velocity = (
                truth[-count:] - smooth['keypoints'],
                np.gradient(truth, axis=0)[-count:],
            )
            # A lag of n frames makes an error of n times the velocity, beside any steady error.
            lags.append(((error - error.mean(axis=0)) * velocity).sum() / (velocity**2).sum())
    for name, values in zip(('2D', '3D'), np.transpose(cuts), strict=True):
        cells = f'{np.median(values):.1f}x, {values.min():.1f}x'
        print(f'| Still hand: cut in {name} jitter, median and worst of {len(cuts)} | {cells} |')
    print(f'| Fast hand: lag in frames, worst of {len(lags)} | {max(lags):.2f} |')


def memory(folder: Path, frames: int) -> None:
    peaks_mb = []
    for count in (frames, 10 * frames):
        clip = write_clip(
            folder / 'a.mp4', (framed(image, 640, 480) for image in clip_frames(count))
        )
        places = ('--out-dir', folder, '--bvh-out-dir', folder, '--csv', folder / 'a.csv')
        peaks_mb.append(run_command('predict', clip, *places, '--quiet')[1])
    cells = '{:.0f} MB, {:.0f} MB'.format(*peaks_mb)
    print(f'| Peak memory for {frames} and {10 * frames} frames, with four outputs | {cells} |')


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('--clips', type=int, default=10, help='how many of each kind to render')
    parser.add_argument('--frames', type=int, default=150, help='in the shorter clip for memory')
    parser.add_argument('--mediapipe', metavar='PYTHON', help='an interpreter with MediaPipe')
    args = parser.parse_args()
    inferencer = HandInferencer()
    print('| Check | Result |\n|---|---|')
    with tempfile.TemporaryDirectory() as folder:
        real_clips(inferencer, args.mediapipe)
        for check in (crossing, leaving, smoothing):
            check(inferencer, range(args.clips))
        memory(Path(folder), args.frames)


if __name__ == '__main__':
    main()
