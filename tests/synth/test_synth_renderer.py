import pickle
import subprocess
import sys
import zlib

import cv2
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from mmhandlift.crop import Crop, Framing
from mmhandlift.errors import InputError
from mmhandlift.geometry import camera_matrix
from mmhandlift.kinematics.anatomy import BODY_ASSET
from mmhandlift.skeleton import BONES, FINGERS, MIDDLE_MCP, PALM, bone_length
from mmhandlift.synth import Placement, Renderer, rig

RENDERER = Renderer()
CLEAN = Renderer(occluders=False, faults=False)
FLAT = np.zeros(rig.NUM_ANGLES)
FLAT[rig.ANGLE['thumb_open']] = 45
SIZE = 160, 120


@pytest.fixture(scope='module')
def scenes():
    framing = Framing(upright=True, shift=0.05, zoom=0.1, turn_deg=20, mirror=0.5, boxed=0.3)
    crops = [RENDERER.render_crop(seed, 96, framing) for seed in range(80)]
    return crops + [RENDERER.render_scene(seed, SIZE) for seed in range(40)]


def test_labels_project_onto_their_points(scenes):
    for scene in scenes:
        height, width = scene.mask.shape
        for hand in scene.hands:
            zero = np.zeros(3)
            points = cv2.projectPoints(hand.joints_cam_mm, zero, zero, scene.intrinsics, None)[0]
            assert abs(points[:, 0] - hand.keypoints_px).max() < 0.01
            inside = (points[:, 0] >= -0.5) & (points[:, 0] <= (width - 0.5, height - 0.5))
            assert (hand.visible == inside.all(axis=1)).all()


def test_the_mask_holds_exactly_the_listed_hands(scenes):
    for scene in scenes:
        assert scene.image.shape == (*scene.mask.shape, 3)
        assert scene.image.dtype == scene.mask.dtype == np.uint8
        assert set(np.unique(scene.mask)) - {0} == set(range(1, len(scene.hands) + 1))
        assert all(0 <= hand.hidden < 1 for hand in scene.hands)
    assert any(len(scene.hands) > 1 for scene in scenes[:80])
    assert 0.2 < max(scene.hands[0].hidden for scene in scenes[:80]) <= 0.65


def test_joints_lie_inside_the_drawn_hand():
    clear = [s for s in (CLEAN.render_crop(i, 128) for i in range(60)) if s.hands[0].hidden < 0.005]
    assert len(clear) > 25
    # From the elbow's end, the two joints nearest the wrist are seen through the forearm.
    beyond_wrist = [joint for joint in range(21) if joint not in (PALM, FINGERS['thumb'][0])]
    for scene in clear:
        x, y = np.rint(scene.hands[0].keypoints_px[beyond_wrist]).astype(int).T
        assert cv2.dilate(scene.mask, np.ones((3, 3)))[y, x].all()


def test_the_picture_is_the_papers_crop():
    crop = Crop.around_joints(RENDERER.render_crop(0, 64).hands[0].keypoints_px)
    assert (crop.x, crop.y, crop.size) == pytest.approx((31.5, 31.5, 64))
    upright = RENDERER.render_crop(0, 64, Framing(upright=True)).hands[0].keypoints_px
    assert upright[PALM, 0] == pytest.approx(31.5)
    assert upright[PALM, 1] > upright[MIDDLE_MCP, 1]


def test_labels_alone_are_the_crops():
    for seed in range(5):
        hand, intrinsics = RENDERER.sample_labels(seed, 64)
        scene = RENDERER.render_crop(seed, 64)
        assert hand.side == scene.hands[0].side
        assert np.array_equal(hand.joints_cam_mm, scene.hands[0].joints_cam_mm)
        assert np.array_equal(intrinsics, scene.intrinsics)


def test_sides_sizes_and_views_are_varied_and_right():
    hands = [RENDERER.sample_labels(seed)[0] for seed in range(400)]
    joints = np.array([hand.joints_cam_mm - hand.joints_cam_mm[PALM] for hand in hands])
    is_right = np.array([hand.side == 'right' for hand in hands])
    assert 0.4 < is_right.mean() < 0.6
    assert 33 < bone_length(joints).mean() < 45
    assert bone_length(joints).std() > 2
    # The thumb's base is on the palm's side of the knuckles, which tells left from right.
    across = joints[:, FINGERS['index'][0]] - joints[:, FINGERS['little'][0]]
    normal = np.cross(across, joints[:, MIDDLE_MCP])
    assert (((normal * joints[:, FINGERS['thumb'][0]]).sum(axis=1) > 0) == is_right).all()
    facing = normal[:, 2] / np.linalg.norm(normal, axis=1) * np.where(is_right, 1, -1)
    assert np.histogram(facing, 5, (-1, 1))[0].min() > 15


def test_a_seed_gives_the_same_scene_in_another_process():
    renderer = pickle.loads(pickle.dumps(RENDERER))
    code = (
        'import sys, zlib; from mmhandlift.synth import Renderer;'
        'print(zlib.crc32(Renderer().render_scene((3, 4), (96, 64)).image));'
        'assert not {"torch", "mmengine"} & set(sys.modules)'
    )
    done = subprocess.run([sys.executable, '-c', code], capture_output=True, text=True, check=True)
    assert int(done.stdout) == zlib.crc32(renderer.render_scene([3, 4], (96, 64)).image)


def test_seeds_differ():
    seeds = 7, 8, (7, 0), (0, 7), (7, 0, 0)
    assert len({RENDERER.render_crop(seed, 32).image.tobytes() for seed in seeds}) == len(seeds)


def test_empty_crops_have_no_hand():
    for seed in range(40):
        scene = RENDERER.render_crop(seed, 48, empty=True)
        assert not scene.hands
        assert not scene.mask.any()


@pytest.mark.parametrize('count', [0, 1, 2, 6])
def test_a_forced_count_is_met(count):
    for seed in range(3):
        assert len(RENDERER.render_scene(seed, SIZE, count).hands) == count


def test_without_occluders_a_crop_has_one_hand():
    assert all(len(CLEAN.render_crop(seed, 32).hands) == 1 for seed in range(60))


@pytest.mark.parametrize(('side', 'thumb_towards'), [('right', 1), ('left', -1)])
def test_a_placed_hand_faces_the_camera(side, thumb_towards):
    (hand,) = CLEAN.render_hands([Placement(FLAT, side, (20, 10, 500))], 0, SIZE).hands
    offsets = hand.joints_cam_mm - (20, 10, 500)
    assert offsets[PALM] == pytest.approx(0, abs=1e-9)
    assert offsets[FINGERS['middle'][3], 1] < -80
    # Someone's right palm, held up to us, has its thumb on our right.
    assert offsets[FINGERS['thumb'][3], 0] * thumb_towards > 40


def test_bones_keep_their_length_in_any_pose():
    lengths = []
    for seed in range(10):
        turned = Rotation.random(random_state=seed).as_matrix()
        placement = Placement(RENDERER.sample_pose(seed), 'left', (0, 0, 4000), turned)
        for hand in CLEAN.render_hands(
            [placement], 1, (64, 64), camera_matrix(900, 900, 32, 32)
        ).hands:
            starts, ends = hand.joints_cam_mm[np.transpose(BONES)]
            lengths.append(np.linalg.norm(ends - starts, axis=1))
    assert len(lengths) > 5
    assert np.ptp(lengths, axis=0).max() < 1e-6


def test_a_clip_keeps_its_looks_while_hands_cross_and_leave():
    def frame(x_mm):
        hands = [Placement(FLAT, 'right', (x_mm, 0, 450)), Placement(FLAT, 'left', (0, 0, 600))]
        return CLEAN.render_hands(hands, 2, SIZE)

    apart, crossing, gone = frame(-150), frame(-30), frame(-900)
    assert [hand.hidden for hand in apart.hands] == [0, 0]
    assert crossing.hands[0].hidden == 0
    assert crossing.hands[1].hidden > 0.3
    assert [hand.side for hand in gone.hands] == ['left']
    assert np.array_equal(gone.mask == 1, apart.mask == 2)
    assert np.array_equal(gone.image[:, -20:], apart.image[:, -20:])


def test_pixels_are_drawn_where_the_camera_says():
    """A mask's centroid must scale about the principal point, to well within half a pixel."""
    centroids = []
    for size in (96, 384):
        scene = CLEAN.render_hands([Placement(FLAT, 'left', (10, 20, 300))], 0, (size, size))
        centroid = np.argwhere(scene.mask).mean(axis=0)
        centroids.append((centroid - (size - 1) / 2) * 96 / size)
    assert centroids[0] == pytest.approx(centroids[1], abs=0.3)


@pytest.mark.parametrize(
    ('call', 'message'),
    [
        (lambda: RENDERER.render_crop(-1, 64), 'seed'),
        (lambda: RENDERER.render_crop(0.5, 64), 'seed'),
        (lambda: RENDERER.render_crop(0, 0), 'side'),
        (lambda: RENDERER.render_scene(0, (64, 64.0)), 'side'),
        (lambda: RENDERER.render_scene(0, num_hands=7), 'num_hands'),
        (lambda: RENDERER.render_hands([Placement(FLAT, 'both', (0, 0, 1))], 0), 'side'),
        (lambda: RENDERER.render_hands([Placement(FLAT[1:], 'left', (0, 0, 1))], 0), 'pose'),
        (
            lambda: RENDERER.render_hands([Placement(FLAT, 'left', (0, 0, 1), -np.eye(3))], 0),
            'mirror',
        ),
        (lambda: RENDERER.render_hands([], 0, intrinsics=np.zeros((3, 3))), 'intrinsics'),
    ],
)
def test_bad_arguments_are_named(call, message):
    with pytest.raises(InputError, match=message):
        call()


def test_the_asset_is_small_and_credited():
    assert BODY_ASSET.stat().st_size < 3e6
    assert 'CC0' in BODY_ASSET.with_name('CREDITS.md').read_text()
