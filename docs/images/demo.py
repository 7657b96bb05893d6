"""Make demo.webp: two rendered hands, tracked by the bundled model, beside their meshes."""

from pathlib import Path

import numpy as np
from PIL import Image
from scipy.spatial.transform import Rotation

from mmhandlift import HandInferencer
from mmhandlift.synth import Placement, Renderer, rig

SIZE, FPS, FRAMES_A_POSE, SEED = (512, 384), 30, 24, 8
# The seeds of each hand's poses, such as an open hand, a pinch and a fist.
POSES = {'right': (6, 21, 18, 19), 'left': (13, 18, 3, 27)}


def placement(renderer, side, share):
    """A hand at this share of the way round the loop."""
    index, part = divmod(share * len(POSES[side]), 1)
    start, end = (renderer.sample_pose(seed) for seed in np.roll(POSES[side], -int(index))[:2])
    pose = start + (end - start) * np.sin(np.pi / 2 * min(1.4 * part, 1)) ** 2
    pose[: rig.HAND + 1] = renderer.sample_pose(0)[: rig.HAND + 1]
    pose[[rig.ANGLE['wrist_flex'], rig.HAND]] = 0
    outwards, swing = (-1 if side == 'right' else 1), np.sin(2 * np.pi * share)
    turn = Rotation.from_euler('yz', [-22 * swing, 10 * outwards + 6 * swing], degrees=True)
    return Placement(pose, side, (95 * outwards + 12 * swing, 25, 410), turn.as_matrix())


def main():
    renderer, count = Renderer(faults=False), FRAMES_A_POSE * len(POSES['right'])
    frames = [
        renderer.render_hands([placement(renderer, s, n / count) for s in POSES], SEED, SIZE).image
        for n in range(count)
    ]
    # Tracking starts before the loop does, so that its ends meet.
    results = list(HandInferencer()(frames[-FPS:] + frames, fps=FPS, return_vis=True))[FPS::2]
    first, *rest = (Image.fromarray(result['visualization'][0]) for result in results)
    path = Path(__file__).with_suffix('.webp')
    first.save(path, append_images=rest, duration=round(2000 / FPS), loop=0, quality=50)
    print(f'Wrote {path} ({path.stat().st_size / 1e6:.2f} MB)')


if __name__ == '__main__':
    main()
