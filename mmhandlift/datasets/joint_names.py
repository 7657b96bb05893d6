"""Which joint, and which hand, a name in a label file stands for."""

import re
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mmhandlift.datasets.base import UNKNOWN
from mmhandlift.skeleton import NUM_JOINTS

#: The column of a joint that a file does not have.
ABSENT = -1
_SIDES = dict(left=0, l=0, lh=0, lefthand=0, right=1, r=1, rh=1, righthand=1)
_FINGERS = dict(thumb=0, index=1, forefinger=1, pointer=1, middle=2, ring=3)
_FINGERS |= dict.fromkeys(('little', 'pinky', 'pinkie', 'small'), 4)
# From the wrist outwards. A finger's four joints are 1 to 4, and so are the thumb's.
_PLACES = dict(metacarpal=0, base=1, mcp=1, proximal=1, pip=2, intermediate=2, ip=3, dip=3)
_PLACES |= dict(cmc=0, distal=3, tip=4, fingertip=4)
_THUMB_PLACES = _PLACES | dict(cmc=1, metacarpal=1, mcp=2, proximal=2)


class Columns(NamedTuple):
    """Where a file keeps one hand's joints.

    Attributes:
        order: (21,) columns in COCO's order, with `ABSENT` for a joint that it lacks.
        side: The side that the names give, or `UNKNOWN`.
        from_palm: Whether the first joint is the palm centre, and not the wrist.
    """

    order: np.ndarray
    side: int = UNKNOWN
    from_palm: bool = False


IN_ORDER = Columns(np.arange(NUM_JOINTS))


def words(name: object) -> list[str]:
    """The lower-case words and numbers of a name, however they are joined."""
    return [word.lower() for word in re.findall(r'[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+', str(name))]


def named_side(name: object) -> int:
    """The side that a name such as ``left_hand`` gives, or `UNKNOWN`."""
    sides = {_SIDES[word] for word in words(name) if word in _SIDES}
    return sides.pop() if len(sides) == 1 else UNKNOWN


def names_a_hand(name: object) -> bool:
    """Whether a category is called a hand, or nothing but a side."""
    parts = set(words(name))
    return bool(parts & {'hand', 'hands'} or (parts and parts <= _SIDES.keys()))


def match_joints(names: Sequence[object]) -> list[Columns]:
    """The hands in a skeleton: one, or two where the names carry sides, or none.

    Twenty-one names that only count, such as ``new-point-0``, are taken to be in COCO's order.

    Raises:
        ValueError: A joint is named twice, or a hand lacks a joint while a name is not understood.
    """
    parts = list(map(words, names))
    if len(names) == NUM_JOINTS and len({tuple(p[:-1]) for p in parts}) == 1:
        numbers = [int(p[-1]) for p in parts if p and p[-1].isdigit()]
        if len(numbers) == NUM_JOINTS:
            counts_through = np.ptp(numbers) + 1 == len(set(numbers)) == NUM_JOINTS
            return [Columns(np.argsort(numbers)) if counts_through else IN_ORDER]
    by_side: dict[int, dict[int, list[str]]] = defaultdict(dict)
    for column, name in enumerate(names):
        by_side[named_side(name)][column] = parts[column]
    hands = [hand for side, own in by_side.items() if (hand := _match_hand(own, side))]
    unused = set(range(len(names))).difference(*(hand.order.tolist() for hand in hands))
    if unused and any(ABSENT in hand.order for hand in hands):
        raise ValueError(
            f'the joint name {names[min(unused)]!r} is not understood; use names such as '
            "'wrist', 'thumb_cmc' and 'index_tip', or 'index1' to 'index4' from base to tip"
        )
    return hands


def _match_hand(parts: dict[int, list[str]], side: int) -> Columns | None:
    fingers: dict[int, dict[int, list[str]]] = defaultdict(dict)
    roots: dict[str, int] = {}
    for column, name in parts.items():
        if found := [_FINGERS[word] for word in name if word in _FINGERS]:
            fingers[found[0]][column] = name
        else:
            roots |= dict.fromkeys({'wrist', 'root', 'palm'}.intersection(name), column)
    index = np.full(NUM_JOINTS, ABSENT)
    for finger, joints in fingers.items():
        for place, column in _places(joints, is_thumb=finger == 0).items():
            index[4 * finger + place] = column
    if (index == ABSENT).all():
        return None
    # A whole body has a wrist for the arm, and a root for the hand.
    index[0] = roots.get('root', roots.get('wrist', roots.get('palm', ABSENT)))
    return Columns(index, side, roots.keys() == {'palm'})


def _places(joints: dict[int, list[str]], is_thumb: bool) -> dict[int, int]:
    """The column of each of a finger's joints, by its place from 1 to 4."""
    # Some sets give the thumb a finger's names.
    is_thumb = is_thumb and not any('pip' in name for name in joints.values())
    table = _THUMB_PLACES if is_thumb else _PLACES
    places: dict[int, int] = {}
    for column, name in joints.items():
        known = [table[word] for word in name if word in table]
        for place in (known or [int(word) for word in name if word.isdigit()])[-1:]:
            if places.setdefault(place, column) != column:
                raise ValueError(f'the joint {" ".join(name)!r} is named twice')
    if len(places) >= 4:  # numbers may start at 0, and a fifth joint lies inside the palm
        return {n: places[place] for n, place in enumerate(sorted(places)[-4:], 1)}
    return {place: column for place, column in places.items() if 1 <= place <= 4}
