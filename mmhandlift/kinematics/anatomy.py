"""The hand as a tree of hinges with limits: the one skeleton of the fit and of the renderer.

Everything here describes a right hand; the left is its mirror image. The palm's frame has y from
the wrist to the middle knuckle, z out of the palm and x to the thumb.
"""

from pathlib import Path
from typing import NamedTuple

#: The baked body, which holds these hinges' axes and pivots and the skin round them.
BODY_ASSET = Path(__file__).parents[1] / 'synth' / 'assets' / 'body.npz'
DIGITS = ('thumb', 'index', 'middle', 'ring', 'little')
#: The 21 joints in the 'coco' layout.
POINTS = ('wrist', *(f'{digit}_{joint}' for digit in DIGITS for joint in range(4)))
#: The arm's last hinge, which carries the palm.
WRIST = 'wrist_spread'


class Hinge(NamedTuple):
    """One angle: the hinge it hangs from, the point it turns about, and its limits in degrees."""

    parent: str | None
    pivot: str
    low: float
    high: float


def _finger(name: str, parent: str, spread: tuple[float, float]) -> dict[str, Hinge]:
    return {
        f'{name}_mcp': Hinge(parent, f'{name}_0', -25, 92),
        f'{name}_spread': Hinge(f'{name}_mcp', f'{name}_0', *spread),
        f'{name}_pip': Hinge(f'{name}_spread', f'{name}_1', -6, 108),
        f'{name}_dip': Hinge(f'{name}_pip', f'{name}_2', -12, 80),
    }


#: At zero the hand is flat with parallel fingers. Spread is positive towards the thumb. The
#: thumb's metacarpal `opens` away from the hand's long axis, and `opposes` by swinging round it.
HINGES = {
    'ring_cup': Hinge(WRIST, 'wrist', -4, 14),
    'little_cup': Hinge(WRIST, 'wrist', -6, 22),
    'thumb_oppose': Hinge(WRIST, 'thumb_0', 0, 105),
    'thumb_open': Hinge('thumb_oppose', 'thumb_0', 14, 62),
    'thumb_mcp': Hinge('thumb_open', 'thumb_1', -18, 62),
    'thumb_spread': Hinge('thumb_mcp', 'thumb_1', -18, 18),
    'thumb_ip': Hinge('thumb_spread', 'thumb_2', -30, 82),
    **_finger('index', WRIST, (-14, 26)),
    **_finger('middle', WRIST, (-15, 16)),
    **_finger('ring', 'ring_cup', (-22, 12)),
    **_finger('little', 'little_cup', (-42, 14)),
}
#: The hinge that moves each point. Joints are the hinges' own pivots, so bones keep their length.
CARRIERS = {
    'wrist': WRIST,
    **{f'{digit}_0': WRIST for digit in DIGITS[:3]},
    **{f'{digit}_0': f'{digit}_cup' for digit in DIGITS[3:]},
    'thumb_1': 'thumb_open',
    'thumb_2': 'thumb_spread',
    'thumb_3': 'thumb_ip',
    **{
        f'{digit}_{joint}': f'{digit}_{hinge}'
        for digit in DIGITS[1:]
        for joint, hinge in enumerate(('spread', 'pip', 'dip'), 1)
    },
}
