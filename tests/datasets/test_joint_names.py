import pytest

from mmhandlift.datasets.joint_names import match_joints

MMPOSE = ('thumb', 'forefinger', 'middle_finger', 'ring_finger', 'pinky_finger')
PLAIN = ('Thumb', 'Index', 'Middle', 'Ring', 'Little')
MEDIAPIPE = ['WRIST', *(f'THUMB_{joint}' for joint in ('CMC', 'MCP', 'IP', 'TIP'))] + [
    f'{finger}_{joint}'
    for finger in ('INDEX_FINGER', 'MIDDLE_FINGER', 'RING_FINGER', 'PINKY')
    for joint in ('MCP', 'PIP', 'DIP', 'TIP')
]


def hand(root, fingers, joints):
    return [root, *(f'{finger}{joint}' for finger in fingers for joint in joints)]


@pytest.mark.parametrize(
    'names',
    [
        MEDIAPIPE,
        hand('wrist', MMPOSE, '1234'),
        hand('wrist', MMPOSE, '0123'),
        hand('Wrist', PLAIN, ('MCP', 'PIP', 'DIP', 'Tip')),
        [f'new-point-{number}' for number in range(21)],
    ],
)
def test_common_spellings_are_matched_in_any_order(names):
    [columns] = match_joints(names[::-1])
    assert columns.order.tolist() == list(range(20, -1, -1))


def test_a_whole_body_has_a_hand_for_each_side():
    names = ['nose', 'left_wrist', 'right_wrist']
    for side in ('left', 'right'):
        names += [f'{side}_{name}' for name in hand('hand_root', MMPOSE, '1234')]
    found = {columns.side: columns.order.tolist() for columns in match_joints(names)}
    assert found == {0: list(range(3, 24)), 1: list(range(24, 45))}
    assert match_joints(names[:3]) == []
