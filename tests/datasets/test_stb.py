import numpy as np
import pytest
from fakes import write_stb
from scipy.spatial.transform import Rotation

from mmhandlift.datasets.stb import STBDataset
from mmhandlift.errors import InputError

TEST = ('B1Counting', 'B1Random')


@pytest.mark.parametrize(('top', 'images'), [('', 'images'), ('STB', 'images'), ('', '')])
def test_stereo_cameras_in_any_layout(tmp_path, top, images):
    poses = write_stb(tmp_path / top, TEST, frames=3, images=images)
    dataset = STBDataset(tmp_path, 'test', cameras=('BB_left', 'BB_right'))
    assert len(dataset) == 12
    left, right = dataset[8], dataset[11]
    assert left['img_path'].endswith('B1Random/BB_left_2.png')
    assert right['img_path'].endswith('B1Random/BB_right_2.png')
    assert left['hand_side'] == [0]
    np.testing.assert_allclose(left['joints_cam_mm'][0], poses[2], atol=1e-3)
    disparity = (left['keypoints'] - right['keypoints'])[0]
    np.testing.assert_allclose(disparity[:, 0], 822.79041 * 120.054 / poses[2, :, 2], atol=1e-3)
    assert not disparity[:, 1].any()


def test_sk_labels_move_from_the_depth_camera_to_the_colour_one(tmp_path):
    poses = write_stb(tmp_path, TEST)
    colour = STBDataset(tmp_path, 'test')[1]['joints_cam_mm'][0]
    to_depth = Rotation.from_rotvec((0.00531, -0.01196, 0.00301))
    depth = to_depth.apply(colour) + np.array([-24.0381, -0.4563, -1.2326])
    np.testing.assert_allclose(depth, poses[0], atol=1e-3)


def test_a_missing_frame_matters_only_with_pictures(tmp_path):
    write_stb(tmp_path, TEST, frames=2)
    (tmp_path / 'images/B1Random/SK_color_1.png').unlink()
    with pytest.raises(InputError, match=r'B1Random/SK_color_1\.png'):
        STBDataset(tmp_path, 'test')
    assert len(STBDataset(tmp_path, 'test', pictures=False)) == 4
    with pytest.raises(InputError, match=r'B2Counting_SK\.mat'):
        STBDataset(tmp_path, 'train')


def test_real_labels(real_data):
    root = real_data / 'stb'
    sizes = [len(STBDataset(root, split, pictures=False)) for split in ('train', 'test')]
    assert sizes == [15_000, 3_000]
    both = STBDataset(root, sequences='B1Counting', cameras=('SK_color', 'BB_left'), pictures=False)
    sk, bb = (both[index]['joints_cam_mm'][0] for index in (700, 2200))
    # The two rigs saw one hand, from places that are a known rigid motion apart.
    moved = Rotation.from_rotvec((-0.10207, -0.06664, 0.00329)).apply(bb)
    np.testing.assert_allclose(sk, moved + np.array([-16.569, -92.932, -154.391]), atol=0.02)
