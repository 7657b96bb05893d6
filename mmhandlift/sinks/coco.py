"""COCO keypoints, as labels for people to correct and for `CocoHandDataset` to read."""

import hashlib
import itertools
import json
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from mmhandlift import __version__
from mmhandlift.files import open_text
from mmhandlift.geometry import in_picture
from mmhandlift.media.pictures import write_picture
from mmhandlift.media.sources import Source
from mmhandlift.options import Options
from mmhandlift.results import Result
from mmhandlift.sinks.frame import Frame, Row
from mmhandlift.sinks.json_list import json_list
from mmhandlift.sinks.names import shortened
from mmhandlift.skeleton import SIDES, bones, joint_names, to_layout

_HEAD = {
    'info': {
        'description': f'Hands model-labelled by mmhandlift {__version__}',
        'model_labelled': True,
    },
    'licenses': [],
    'categories': [
        {
            'id': 1,
            'name': 'hand',
            'supercategory': '',
            'keypoints': joint_names('coco'),
            'skeleton': [[parent + 1, child + 1] for parent, child in bones('coco')],
        }
    ],
}
_VISIBLE = 2


@contextmanager
def coco_sink(path: Path, options: Options) -> Iterator[Callable[[Row], None]]:
    """Write the labels, with pictures named from the folder of ``options['coco']``."""
    root = _labels_path(options).parent.resolve()
    images, ids = list[dict[str, Any]](), itertools.count(1)

    def write(row: Row) -> None:
        assert row.file is not None
        name = Path(os.path.relpath(row.file.parent.resolve() / row.file.name, root)).as_posix()
        width, height = row.size
        images.append({'id': len(images) + 1, 'file_name': name, 'width': width, 'height': height})
        for hand in row.result['predictions'][0]:
            append({'id': next(ids), 'image_id': len(images), **_label(hand, row.size, options)})

    with open_text(path) as file:
        file.write(json.dumps(_HEAD).removesuffix('}') + ',\n"annotations": ')
        with json_list(file) as append:
            yield write
        file.write(',\n"images": ')
        with json_list(file) as append:
            for image in images:
                append(image)
        file.write('}\n')


def labelled_file(source: Source, frame: Frame) -> Path:
    """The picture file that a frame's labels are for. If it has none, one is saved beside them."""
    frame_id = frame.result.get('frame_id', 0)
    own = source.parts[frame_id] if len(source.parts) > 1 else source.parts[0]
    if own.kind == 'picture' and own.path:
        return own.path
    # Other pixels get another name, so labels that were corrected never lose their picture.
    content = hashlib.sha256(np.ascontiguousarray(frame.image).data).hexdigest()[:12]
    name = shortened(source.path.stem if source.path else source.kind)
    labels = _labels_path(frame.options)
    path = labels.with_name(f'{labels.stem}_images') / f'{name}_{frame_id:06d}_{content}.jpg'
    if not os.path.lexists(path):
        write_picture(path, frame.image)
    return path


def _labels_path(options: Options) -> Path:
    return Path(options['coco'] or '').expanduser()


def _label(hand: Result, size: tuple[int, int], options: Options) -> dict[str, Any]:
    keypoints = np.array(hand['keypoints'])
    if options['joint_order'] == 'stb':
        keypoints = to_layout(keypoints, 'coco')
    inside = in_picture(keypoints, *size)
    corners = np.clip([keypoints.min(axis=0), keypoints.max(axis=0)], 0, size).round(2)
    x, y, width, height = np.concatenate([corners[0], corners[1] - corners[0]]).round(2).tolist()
    points = zip(keypoints.clip(0).round(2).tolist(), inside, strict=True)
    # A label says what the picture shows, which in a mirror is the other hand.
    side = SIDES[(hand['hand_side'] == 'right') != bool(options['mirrored'])]
    return {
        'category_id': 1,
        'keypoints': [n for xy, seen in points for n in ([*xy, _VISIBLE] if seen else [0, 0, 0])],
        'num_keypoints': int(inside.sum()),
        'bbox': [x, y, width, height],
        'area': round(width * height, 2),
        'iscrowd': 0,
        'segmentation': [],
        'score': hand['bbox_score'],
        'hand_type': side,
        'attributes': {'hand_type': side},  # where CVAT looks
    }
