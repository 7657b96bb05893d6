"""MediaPipe Hands 0.10.14 on picture files. It needs an environment of its own.

`find_hands` runs this same file there, so nothing of ours is imported at the top.
"""

import json
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

_JOINTS = ('keypoints', 'keypoints_3d')


def find_hands(
    python: str | Path, pictures: Sequence[str | Path], max_hands: int = 2
) -> list[list[dict[str, Any]]]:
    """Each picture's hands, with the keys and the joint order of our own results."""
    from mmhandlift.skeleton import from_layout

    done = subprocess.run(
        [python, __file__, str(max_hands)],
        input=json.dumps(list(map(str, pictures))),
        capture_output=True,
        text=True,
    )
    if done.returncode:
        raise SystemExit(f'{python} could not run MediaPipe:\n{done.stderr[-2000:]}')
    found = json.loads(done.stdout)
    for hand in (hand for hands in found for hand in hands):
        hand |= {key: from_layout(np.array(hand[key]), 'coco') for key in _JOINTS}
    return found


def open_model(stills: bool = True, max_hands: int = 2) -> Any:
    """The full model, for still pictures or for tracking."""
    import mediapipe

    return mediapipe.solutions.hands.Hands(static_image_mode=stills, max_num_hands=max_hands)


def _hands_in(model: Any, path: str) -> list[dict[str, Any]]:
    import cv2

    image = cv2.imread(path)
    height, width = image.shape[:2]
    found = model.process(cv2.cvtColor(image, cv2.COLOR_BGR2RGB))
    if not found.multi_hand_landmarks:
        return []
    hands = found.multi_hand_landmarks, found.multi_hand_world_landmarks, found.multi_handedness
    return [
        dict(
            keypoints=[(p.x * width, p.y * height) for p in flat.landmark],
            keypoints_3d=[(1000 * p.x, 1000 * p.y, 1000 * p.z) for p in world.landmark],
            # It names sides as they look in a mirror.
            hand_side='right' if side.classification[0].label == 'Left' else 'left',
        )
        for flat, world, side in zip(*hands, strict=True)
    ]


if __name__ == '__main__':
    with open_model(max_hands=int(sys.argv[1])) as peer:
        json.dump([_hands_in(peer, path) for path in json.load(sys.stdin)], sys.stdout)
