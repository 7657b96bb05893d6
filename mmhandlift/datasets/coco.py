"""Hands in COCO's keypoint format, as people and labelling tools write it."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from mmengine import print_log
from mmpose.registry import DATASETS

from mmhandlift.datasets import checks
from mmhandlift.datasets.base import UNKNOWN, data_path
from mmhandlift.datasets.file_dataset import FileDataset, Labels
from mmhandlift.datasets.joint_names import (
    ABSENT,
    IN_ORDER,
    Columns,
    match_joints,
    named_side,
    names_a_hand,
)
from mmhandlift.datasets.label_files import naming_faults, read_json
from mmhandlift.errors import InputError
from mmhandlift.geometry import camera_matrix
from mmhandlift.media import picture_decoder
from mmhandlift.skeleton import (
    MIDDLE_MCP,
    NUM_JOINTS,
    SIDES,
    WRIST_LAYOUTS,
    from_layout,
    visibility_from_layout,
)

Json = dict[str, Any]
# What labelling tools put in an attribute that nobody has set.
_NO_SIDE = ('', 'none', 'unknown', '__undefined__')


@DATASETS.register_module()
class CocoHandDataset(FileDataset):
    """One COCO keypoint file. docs/datasets.md lists the fields that it reads.

    Args:
        ann_file: The JSON file.
        image_root: What ``file_name`` is relative to. By default the pictures are looked for
            beside the file, and then where CVAT and COCO keep them.
        sides: False to ignore handedness. A set that shows only palms would otherwise teach that
            the back of a hand is the other hand's palm.
        layout: ``'coco'`` or ``'rhd'`` states the order of the joints, whatever their names and
            their geometry say.
    """

    NAME = 'coco'

    def __init__(
        self,
        ann_file: str,
        image_root: str | None = None,
        sides: bool = True,
        layout: str | None = None,
        **kwargs: Any,
    ) -> None:
        if layout not in (None, *WRIST_LAYOUTS):
            raise InputError(f"layout is 'coco' or 'rhd', not {layout!r}.")
        self.path, self.sides, self.layout = data_path(ann_file), sides, layout
        self.image_root = data_path(image_root) if image_root else None
        super().__init__(**kwargs)

    def load_labels(self) -> Labels:
        labels = self.read_file()
        if not self.sides:
            labels.side[:] = UNKNOWN
        return labels

    def read_file(self) -> Labels:
        return read_coco(self.path, self.image_root, self.layout)


def read_coco(path: Path, image_root: Path | None = None, layout: str | None = None) -> Labels:
    """Read a COCO keypoint file. The arguments are those of `CocoHandDataset`."""
    with naming_faults(path):
        coco = read_json(path)
        for image in coco['images']:
            image['file_name'] = image['file_name'].replace('\\', '/')  # as Windows tools write it
        return parse_coco(coco, image_root or _find_pictures(path, coco['images']), layout)


def _find_pictures(path: Path, images: Sequence[Json]) -> Path:
    subset, above = path.stem.removeprefix('person_keypoints_'), path.absolute().parent.parent
    folders = [path.parent, path.parent / 'images']
    if path.absolute().parent.name == 'annotations':
        folders += [above / 'images' / subset, above / 'images', above / subset, above]
    sample = [image['file_name'] for image in images[:: len(images) // 16 + 1]]
    return max(folders, key=lambda folder: sum((folder / name).is_file() for name in sample))


def parse_coco(coco: Json, image_root: Path, layout: str | None = None) -> Labels:
    """Turn the contents of a COCO file into labels. Call it inside `naming_faults`."""
    images = coco['images']
    pictures = [str(image_root / image['file_name']) for image in images]
    index_of = _index_images(images)
    scales = np.array(list(map(_scale, images, pictures, strict=True))).reshape(-1, 2)
    rows, only_boxes = [], []
    for annotation, category, hands in _hand_annotations(coco, layout):
        try:
            if (picture := index_of.get(str(annotation['image_id']))) is None:
                raise ValueError('names an image that is not listed')
            is_crowd = str(annotation.get('iscrowd')).lower() in ('1', '1.0', 'true')
            read = [] if is_crowd else [_read_hand(annotation, category, hand) for hand in hands]
            read = [hand for hand in read if hand[0][:, 2].any()]
            rows += [(picture, *hand) for hand in read]
            if not read and any(box := annotation.get('bbox') or ()):
                corner, size = np.array(box, float).reshape(2, 2) * scales[picture]
                only_boxes.append((picture, (*corner, *(corner + size))))
        except ValueError as error:
            raise ValueError(f'annotation {annotation.get("id")} {error}') from error

    index, side = (np.array([row[n] for row in rows], int) for n in (0, 3))
    points, joints = (np.reshape([row[n] for row in rows], (-1, NUM_JOINTS, 3)) for n in (1, 2))
    order, points, flags = layout or 'coco', points[..., :2], points[..., 2:]
    labelled = from_layout(np.where(flags, points, np.nan), order)
    joints = from_layout(joints, order)
    checks.check_pixels(labelled)
    if not layout:
        checks.check_order(labelled, joints)
    intrinsics = np.reshape(list(map(_intrinsics, images)), (-1, 3, 3))
    intrinsics[:, :2] *= scales[..., None]
    return Labels(
        pictures=pictures,
        picture=index,
        keypoints_px=from_layout(points, order) * scales[index, None],
        visible=visibility_from_layout(flags[..., 0], order),
        joints_cam_mm=checks.to_camera_mm(joints, labelled),
        side=side,
        intrinsics=intrinsics[index],
        other_boxes=only_boxes,
    )


def _index_images(images: Sequence[Json]) -> dict[str, int]:
    index_of: dict[str, int] = {}
    for index, image in enumerate(images):
        if (first := index_of.setdefault(str(image['id']), index)) != index:
            raise ValueError(
                f'{images[first]["file_name"]} and {image["file_name"]} share the image id '
                f'{image["id"]}'
            )
    return index_of


def _scale(image: Json, path: str) -> np.ndarray:
    """From the size that the labels were made at to the size of the picture on disk."""
    if not (image.get('width') and image.get('height') and Path(path).is_file()):
        return np.ones(2)
    listed = np.array([image['width'], image['height']], float)
    actual = picture_decoder.upright_size(Path(path))
    scale = actual / listed
    if np.ptp(scale) > (np.maximum(scale, 1) / listed).sum():  # more than rounding explains
        raise ValueError(
            f'{image["file_name"]} is listed with width {listed[0]:g} and height {listed[1]:g}, '
            f'but upright it is {actual[0]} by {actual[1]}; it has been cropped, stretched or '
            'turned since it was labelled'
        )
    return scale


def _hand_annotations(coco: Json, layout: str | None) -> Iterator[tuple[Json, Json, list[Columns]]]:
    """Each annotation of a hand, with its category and the columns of its joints."""
    categories = defaultdict(dict, {str(c['id']): c for c in coco.get('categories') or ()})
    keys = [str(annotation.get('category_id')) for annotation in coco['annotations']]
    with_joints = {
        key
        for key, annotation in zip(keys, coco['annotations'], strict=True)
        if len(annotation.get('keypoints') or ()) in (NUM_JOINTS, 2 * NUM_JOINTS, 3 * NUM_JOINTS)
    }
    hands = {}
    for key in dict.fromkeys(keys):
        names = categories[key].get('keypoints') or ()
        if columns := [] if layout else match_joints(names):
            hands[key] = columns
        elif names_a_hand(categories[key].get('name', 'hand')) or (
            key in with_joints and not names
        ):
            hands[key] = [IN_ORDER]
    # Where nothing says which category is a hand, each one is.
    hands = hands or dict.fromkeys(with_joints or keys, [IN_ORDER])  # noqa: RUF024
    if others := Counter(categories[key]['name'] for key in keys if key not in hands):
        print_log(f'These annotations are not hands, and are left out: {dict(others)}', 'current')
    for key, annotation in zip(keys, coco['annotations'], strict=True):
        if key in hands:
            yield annotation, categories[key], hands[key]


def _read_hand(
    annotation: Json, category: Json, columns: Columns
) -> tuple[np.ndarray, np.ndarray, int]:
    """Keypoints with flags of 0 or 1, 3D joints with NaN for no label, and the side."""
    count = NUM_JOINTS if columns is IN_ORDER else len(category['keypoints'])
    both = np.hstack([_rows(annotation, key, count) for key in ('keypoints', 'joint_cam')])
    both = np.where(columns.order[:, None] == ABSENT, np.nan, both[columns.order])
    labelled = (both[:, 2] > 0) & np.isfinite(both[:, :3]).all(axis=1)
    if columns.from_palm:
        knuckle = WRIST_LAYOUTS['coco'][MIDDLE_MCP]
        both[0], labelled[0] = 2 * both[0] - both[knuckle], labelled[0] & labelled[knuckle]
    points = np.column_stack([np.nan_to_num(both[:, :2], posinf=0, neginf=0), labelled])
    return points, both[:, 3:], _side(annotation, category, columns)


def _rows(annotation: Json, key: str, count: int) -> np.ndarray:
    """Flat or nested triples as (count, 3). Keypoints may come without their flags."""
    values = np.array(annotation.get(key) or [], float)
    if not values.any():
        return np.full((count, 3), np.nan)
    if key == 'keypoints' and values.size == 2 * count:
        pairs = values.reshape(count, 2)
        return np.column_stack([pairs, pairs.any(axis=1)])
    if values.size != 3 * count:
        raise ValueError(f'has {values.size / 3:g} joints under "{key}", and {count} are expected')
    return values.reshape(count, 3)


def _side(annotation: Json, category: Json, columns: Columns) -> int:
    if columns.side != UNKNOWN:
        return columns.side
    sides = {named_side(category.get('name'))}
    for fields in (annotation, annotation.get('attributes') or {}):  # CVAT uses the second
        for key in ('hand_type', 'hand_side', 'handedness'):
            if (value := str(fields.get(key)).lower()) in SIDES:
                sides.add(SIDES.index(value))
            elif value not in _NO_SIDE:
                raise ValueError(f'has {key} {value!r}, not left or right')
    if sides >= {0, 1}:
        raise ValueError('is both left and right: its category, hand_type and attributes disagree')
    return max(sides)


def _intrinsics(image: Json) -> np.ndarray:
    camera = image.get('cam_param')
    return (
        camera_matrix(*camera['focal'], *camera['princpt']) if camera else np.full((3, 3), np.nan)
    )
