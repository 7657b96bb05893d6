"""Hands in COCO's keypoint format: a user's own, or a set that ``mmhandlift synth`` wrote."""

import json
from pathlib import Path
from typing import Any

import numpy as np
from mmpose.registry import DATASETS

from mmhandlift.datasets.base import UNKNOWN, FileDataset, Labels, data_path, require_labels
from mmhandlift.errors import InputError
from mmhandlift.geometry import camera_matrix
from mmhandlift.skeleton import NUM_JOINTS, SIDES, from_layout, visibility_from_layout


@DATASETS.register_module()
class CocoHandDataset(FileDataset):
    """COCO keypoints, with the wrist first and then thumb to little finger, base to tip.

    An annotation may add ``hand_type`` (``'left'`` or ``'right'``) and ``joint_cam`` (21 x 3 mm),
    and an image ``cam_param`` (``focal`` and ``princpt``). The lifter learns only from hands with
    both of the first two.

    Args:
        ann_file: The JSON file.
        image_root: What ``file_name`` is relative to. The default is the JSON's folder.
        sides: False to ignore ``hand_type``. A set that shows only palms would otherwise teach that
            the back of a hand is the other hand's palm.
    """

    NAME = 'coco'

    def __init__(
        self, ann_file: str, image_root: str | None = None, sides: bool = True, **kwargs: Any
    ) -> None:
        self.json, self.sides = data_path(ann_file), sides
        self.image_root = data_path(image_root) if image_root else self.json.parent
        super().__init__(**kwargs)

    def load_labels(self) -> Labels:
        labels = read_coco(self.json, self.image_root, layout='coco')
        if not self.sides:
            labels.side[:] = UNKNOWN
        return labels


def read_coco(path: Path, image_root: Path, layout: str) -> Labels:
    """Read a COCO keypoint file whose joints are in a wrist-first `layout`."""
    require_labels(path)
    try:
        return _parse(json.loads(path.read_bytes()), image_root, layout)
    except KeyError as error:
        raise InputError(f'{path} is not COCO keypoints: it lacks {error}.') from error
    except (ValueError, TypeError, AttributeError) as error:
        raise InputError(f'{path} is not COCO keypoints: {error}.') from error


def _parse(coco: dict[str, Any], image_root: Path, layout: str) -> Labels:
    images = coco['images']
    index_of = {image['id']: index for index, image in enumerate(images)}
    hands = [hand for hand in coco['annotations'] if not hand.get('iscrowd')]
    for hand in hands:
        if hand['image_id'] not in index_of:
            raise ValueError(f'annotation {hand.get("id")} names an image that is not listed')
    picture = np.array([index_of[hand['image_id']] for hand in hands], dtype=int)
    keypoints = _joint_rows(hands, 'keypoints')
    visible = (keypoints[..., 2] > 0) & np.isfinite(keypoints).all(axis=-1)
    only_boxes = [
        (index, hand['bbox'])
        for index, hand, seen in zip(picture, hands, visible, strict=True)
        if not seen.any() and any(hand.get('bbox') or ())
    ]
    # Windows tools write backslashes.
    names = (image['file_name'].replace('\\', '/') for image in images)
    return Labels(
        pictures=[str(image_root / name) for name in names],
        picture=picture,
        keypoints_px=from_layout(np.nan_to_num(keypoints[..., :2]), layout),
        visible=visibility_from_layout(visible, layout),
        joints_cam_mm=from_layout(_joint_rows(hands, 'joint_cam'), layout),
        side=np.array([_side(hand) for hand in hands], dtype=int),
        intrinsics=np.array([_intrinsics(image) for image in images])[picture],
        other_boxes=[(index, (x, y, x + w, y + h)) for index, (x, y, w, h) in only_boxes],
    )


def _joint_rows(hands: list[dict[str, Any]], key: str) -> np.ndarray:
    """Gather flat or nested triples as (N, 21, 3), with NaN where an annotation has none."""
    rows = np.full((len(hands), NUM_JOINTS, 3), np.nan)
    for row, hand in zip(rows, hands, strict=True):
        values = np.array(hand.get(key) or [], dtype=float)
        if values.size == row.size:
            row[:] = values.reshape(row.shape)
        elif values.size:
            raise ValueError(
                f'annotation {hand.get("id")} has {values.size / 3:g} joints under "{key}", '
                f'and a hand has {NUM_JOINTS}'
            )
    return rows


def _side(hand: dict[str, Any]) -> int:
    name = (hand.get('hand_type') or '').lower()
    if name and name not in SIDES:
        raise ValueError(f'annotation {hand.get("id")} has hand_type {name!r}, not left or right')
    return SIDES.index(name) if name else UNKNOWN


def _intrinsics(image: dict[str, Any]) -> np.ndarray:
    camera = image.get('cam_param')
    return (
        camera_matrix(*camera['focal'], *camera['princpt']) if camera else np.full((3, 3), np.nan)
    )
