import numpy as np
import pytest

from mmhandlift.kinematics.armature import joint_rotations
from mmhandlift.kinematics.forward import MEAN_BONES, REST, Pose
from mmhandlift.skeleton import FINGER_COLOURS_RGB, FINGERS
from mmhandlift.visualization import draw_hands

_ANGLES = np.repeat(np.linspace(-1, 1, 5), 4)
_SPOKES = np.tile([1, 2, 3, 4], 5)[:, None] * np.column_stack([np.sin(_ANGLES), -np.cos(_ANGLES)])
FAN = np.vstack([[0, 0], _SPOKES])


def hand(scale=1.0, **more):
    return {'keypoints': ((60 * FAN + (320, 400)) * scale).tolist(), **more}


def blank(scale=1.0):
    return np.full((round(480 * scale), round(640 * scale), 3), 128, np.uint8)


@pytest.mark.parametrize(('scale', 'drawn'), [(1, 1), (0.2, 0.75), (5, 3)])
def test_joints_are_drawn_where_they_are_at_any_size(scale, drawn):
    image = blank(scale)
    drawing = draw_hands(image, [hand(scale)])
    assert drawing.shape == blank(drawn).shape
    assert (image == 128).all()
    for finger, joints in FINGERS.items():
        x, y = np.rint((np.array(hand(scale)['keypoints'][joints[-1]]) + 0.5) * drawn / scale - 0.5)
        assert tuple(drawing[int(y), int(x), ::-1]) == FINGER_COLOURS_RGB[finger]


def test_the_panel_shows_depth_and_keeps_one_size():
    flat, deep = (hand(keypoints_3d=np.column_stack([FAN, z * FAN[:, 1]])) for z in (0, 0.7))
    drawings = [draw_hands(blank(), hands) for hands in ([flat], [deep], [flat] * 8)]
    assert {each.shape for each in [*drawings, draw_hands(blank(), [], panel=True)]} == {
        (480, 1000, 3)
    }
    assert (drawings[0][:, 640:] != drawings[1][:, 640:]).any(axis=-1).mean() > 0.01


def test_unlabelled_and_wild_joints_do_no_harm():
    assert (draw_hands(blank(), [hand(keypoint_scores=[0] * 21)]) == 128).all()
    wild = hand(1e12, keypoints_3d=np.zeros((21, 3)), hand_side='left', track_id=2)
    wild['keypoints'][3] = [np.nan, np.nan]
    assert draw_hands(np.zeros((1, 900, 3), np.uint8), [wild]).shape[0] == 1


def test_mmpose_s_keywords_choose_what_is_drawn():
    def inked(**options):
        scored = hand(keypoint_scores=[0.9] * 17 + [0.2] * 4, bbox=[20, 30, 600, 450])
        return (draw_hands(blank(), [scored], **options) != 128).any(axis=-1)

    plain, thumb_tip = inked(), tuple(np.rint(hand()['keypoints'][20]).astype(int)[::-1])
    assert plain[thumb_tip]
    assert not inked(kpt_thr=0.3)[thumb_tip]
    assert not plain[30, 20:600].any()
    assert inked(draw_bbox=True)[30, 20:600].all()
    assert inked(radius=1).sum() < plain.sum() < inked(radius=12).sum()
    assert inked(thickness=1).sum() < plain.sum() < inked(thickness=12).sum()


@pytest.mark.parametrize('is_right', [False, True])
def test_a_fitted_hand_is_drawn_as_a_solid_mesh(is_right):
    pose = Pose(is_right, REST, np.diag([1.0, -1, -1]), 40 * MEAN_BONES)
    loose = hand(keypoints_3d=pose.joints_mm)
    solid, thin = (
        (draw_hands(blank(), [each])[:, 640:].max(axis=-1) > 130).sum()
        for each in (loose | {'rotations': joint_rotations(pose)}, loose)
    )
    assert solid > 2 * thin > 0
