"""Writes rendered pictures with masks and COCO keypoints."""

import json
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from rich.console import Console
from rich.progress import track

from mmhandlift import __version__
from mmhandlift.errors import InputError
from mmhandlift.files import atomic_path
from mmhandlift.geometry import in_picture, project
from mmhandlift.skeleton import joint_names, to_layout
from mmhandlift.synth.renderer import Renderer
from mmhandlift.synth.scene import Scene

FORMAT_VERSION = 1


def write_set(
    out_dir: str | Path,
    count: int,
    seed: int,
    renderer: Renderer,
    size: tuple[int, int] = (640, 480),
    num_hands: int | None = None,
    image_format: str = 'jpg',
) -> Path:
    """Draw `count` scenes into a new or empty folder, and return the path of their labels.

    Picture ``i`` is ``renderer.render_scene((seed, i), size, num_hands)``. The labels are written
    last, so a folder that has them is complete.
    """
    out_dir = Path(out_dir)
    if count < 1:
        raise InputError(f'The count must be at least 1, not {count}')
    if seed < 0:
        raise InputError(f'The seed must be 0 or more, not {seed}')
    if image_format not in ('jpg', 'png'):
        raise InputError(f"The format must be 'jpg' or 'png', not {image_format!r}")
    images: list[dict[str, Any]] = []
    annotations: list[dict[str, Any]] = []
    console = Console(stderr=True)
    try:
        if out_dir.exists() and (not out_dir.is_dir() or any(out_dir.iterdir())):
            raise InputError(f'{out_dir} exists and is not an empty folder; name a new one')
        for index in track(range(count), 'Rendering', console=console):
            scene = renderer.render_scene((seed, index), size, num_hands)
            image = _describe_image(scene, index, image_format)
            _write_new(out_dir / image['file_name'], scene.image)
            _write_new(out_dir / image['mask_file'], scene.mask)
            images.append(image)
            for value in range(1, len(scene.hands) + 1):
                ids = {'id': len(annotations) + 1, 'image_id': image['id']}
                annotations.append(ids | _describe_hand(scene, value))
        labels = {
            'info': {
                'description': f'Rendered by mmhandlift {__version__}',
                'format_version': FORMAT_VERSION,
                'seed': int(seed),
            },
            'images': images,
            'annotations': annotations,
            'categories': [{'id': 1, 'name': 'hand', 'keypoints': joint_names('coco')}],
        }
        with atomic_path(out_dir / 'labels.json') as partial:
            partial.write_text(json.dumps(labels))
    except OSError as error:
        raise InputError(f'Cannot write to {out_dir}: {error}') from error
    return out_dir / 'labels.json'


def _write_new(path: Path, image: np.ndarray) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    # Exclusive creation also stops a second run that found the folder empty at the same moment.
    with path.open('xb') as file:
        file.write(cv2.imencode(path.suffix, image)[1].tobytes())


def _describe_image(scene: Scene, index: int, image_format: str) -> dict[str, Any]:
    height, width = scene.mask.shape
    return {
        'id': index + 1,
        'file_name': f'images/{index:06}.{image_format}',
        'mask_file': f'masks/{index:06}.png',
        'width': width,
        'height': height,
        'cam_param': {
            'focal': scene.intrinsics.diagonal()[:2].tolist(),
            'princpt': scene.intrinsics[:2, 2].tolist(),
        },
    }


def _describe_hand(scene: Scene, mask_value: int) -> dict[str, Any]:
    hand = scene.hands[mask_value - 1]
    height, width = scene.mask.shape
    joints_cam_mm = to_layout(hand.joints_cam_mm, 'coco').round(4)
    keypoints_px = project(joints_cam_mm, scene.intrinsics).round(4)
    inside = in_picture(keypoints_px, width, height)
    corner, far = np.clip([keypoints_px.min(axis=0), keypoints_px.max(axis=0)], 0, (width, height))
    return {
        'category_id': 1,
        'iscrowd': 0,
        'bbox': np.round([*corner, *(far - corner)], 4).tolist(),
        'area': round(float(np.prod(far - corner)), 2),
        'keypoints': [
            value
            for (x, y), flag in zip(keypoints_px.tolist(), inside, strict=True)
            for value in (x, y, int(flag))
        ],
        'num_keypoints': int(inside.sum()),
        'hand_type': hand.side,
        'joint_cam': joints_cam_mm.tolist(),
        'mask_value': mask_value,
        'hidden': round(hand.hidden, 4),
    }
