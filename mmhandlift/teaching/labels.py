"""From the teacher's readings of a picture to hands, ignored areas and distractors."""

import json
import zlib
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from mmhandlift.crop import box_gaps, joint_boxes
from mmhandlift.files import atomic_text
from mmhandlift.media.pictures import write_picture
from mmhandlift.skeleton import SIDES, to_layout
from mmhandlift.teaching.teacher import Reading

#: The name of the folder whose pictures are known to hold no hand.
NO_HANDS = 'no_hands'
# One picture in this many is held out, to choose thresholds and checkpoints on.
_HELD_OUT = 7
# Under this presence, a palm that the teacher proposed is no hand.
_MAX_DISTRACTOR_PRESENCE = 0.1
# Two readings whose joints are closer than this on average, in hand sizes, are one hand.
_SAME_HAND = 0.25


class Picture(NamedTuple):
    """A picture of some `group` with its readings. Those of one `source` share a split."""

    group: str
    source: str
    name: str
    image: np.ndarray
    readings: Sequence[Reading]


def is_hand(reading: Reading) -> bool:
    """Whether a reading is fit to learn from. Each line was set by looking at contact sheets."""
    palm, presence, disagreement = reading.proposal.score, reading.presence, reading.disagreement
    return (
        (presence > 0.9 and disagreement < 0.06)
        or (palm > 0 and presence > 0.8 and disagreement < 0.13)
        or (palm > 0.5 and presence > 0.55 and disagreement < 0.1)
    )


def sort_readings(
    readings: Sequence[Reading], holds_none: bool
) -> tuple[list[Reading], list[np.ndarray], list[Reading]]:
    """The hands, the boxes in which the teacher may have missed one, and the false proposals."""
    if holds_none:
        # The pictures were sorted by a model too, so a few do hold a hand.
        clear = [r for r in readings if r.presence > 0.9 and r.disagreement < 0.1]
        return [], list(map(_area, clear)), [] if clear else list(readings)
    hands: list[Reading] = []
    for reading in sorted(filter(is_hand, readings), key=lambda r: r.disagreement):
        if not any(_same_hand(reading, hand) for hand in hands):
            hands.append(reading)
    others = [r for r in readings if not any(_same_hand(r, hand) for hand in hands)]
    # Without a palm, a low presence may only mean that the crop was turned the wrong way.
    false = [r for r in others if r.proposal.score and r.presence < _MAX_DISTRACTOR_PRESENCE]
    ignored = [_area(r) for r in others if not any(r is each for each in false)]
    taken = np.reshape([*ignored, *map(_box, hands)], (-1, 4))
    return hands, ignored, [r for r in false if (box_gaps(taken, _area(r)) > 0).all()]


def write_labels(pictures: Iterable[Picture], out_dir: Path) -> None:
    """Write ``SPLIT/GROUP.json`` in COCO's format, and JPEG copies, which are quicker to read.

    An annotation with a box and no joints is an area to ignore. A picture that should hold a hand
    is left out if none was found.
    """
    files: dict[Path, dict[str, Any]] = defaultdict(
        lambda: dict(info=dict(description='Model-labelled'), images=[], annotations=[])
    )
    for picture in pictures:
        holds_none = picture.group == NO_HANDS
        hands, ignored, distractors = sort_readings(picture.readings, holds_none)
        if bool(ignored) if holds_none else not hands:
            continue
        split = 'train' if zlib.crc32(picture.source.encode()) % _HELD_OUT else 'held_out'
        coco = files[out_dir / split / f'{picture.group}.json']
        name, image_id = f'{picture.group}/{picture.name}.jpg', len(coco['images'])
        write_picture(out_dir / split / name, picture.image)
        crops = [reading.proposal.crop for reading in distractors]
        places = np.round([(c.x, c.y, c.size, c.angle) for c in crops], 2).tolist()
        coco['images'].append(dict(id=image_id, file_name=name, distractors=places))
        areas = [dict(bbox=[*box[:2], *(box[2:] - box[:2])]) for box in ignored]
        for annotation in [*map(_annotation, hands), *areas]:
            coco['annotations'].append(
                dict(annotation, id=len(coco['annotations']), image_id=image_id)
            )
    for path, coco in files.items():
        with atomic_text(path) as file:
            json.dump(coco, file)


def _annotation(hand: Reading) -> dict[str, Any]:
    points = to_layout(hand.keypoints_px, 'coco').round(2)
    annotation = dict(keypoints=np.column_stack([points, np.ones(len(points))]).ravel().tolist())
    is_clear = abs(hand.p_right - 0.5) > 0.4
    return annotation | (dict(hand_type=SIDES[hand.p_right > 0.5]) if is_clear else {})


def _box(reading: Reading) -> np.ndarray:
    return joint_boxes(reading.keypoints_px, np.array(True))


def _area(reading: Reading) -> np.ndarray:
    """The part of a proposal's crop in which its hand would be."""
    crop = reading.proposal.crop
    return np.array([crop.x, crop.y] * 2) + 0.33 * crop.size * np.array([-1, -1, 1, 1])


def _same_hand(one: Reading, other: Reading) -> bool:
    apart_px = np.linalg.norm(one.keypoints_px - other.keypoints_px, axis=1).mean()
    return bool(apart_px < _SAME_HAND * np.ptp(other.keypoints_px, axis=0).max())
