import numpy as np
import pytest
from fakes import write_interhand

from mmhandlift.datasets.interhand import InterHandDataset
from mmhandlift.errors import InputError
from mmhandlift.skeleton import bone_length, shows_palm


def test_single_and_interacting_hands_can_be_chosen(tmp_path):
    write_interhand(tmp_path)
    single, both = (InterHandDataset(tmp_path, hands=kind) for kind in ('single', 'interacting'))
    assert [len(sample['picture_boxes']) for sample in (*single, *both)] == [1, 2, 2]


def test_a_joint_that_is_not_valid_has_no_label(tmp_path):
    write_interhand(tmp_path, valid=np.isin(range(42), (0, 41), invert=True).tolist())
    left, right, _ = InterHandDataset(tmp_path)
    # The right thumb's tip, and the left wrist, which the palm centre needs.
    for sample, joint in ((right, 20), (left, 0)):
        assert np.flatnonzero(sample['keypoints_visible'] == 0).tolist() == [joint]
        assert np.flatnonzero(np.isnan(sample['joints_cam_mm'][0, :, 0])).tolist() == [joint]


def test_a_missing_download_is_named(tmp_path):
    write_interhand(tmp_path)
    with pytest.raises(InputError, match=r'no annotations/test/.*https://'):
        InterHandDataset(tmp_path, 'test')


def test_real_files(real_data):
    samples = list(InterHandDataset(real_data / 'interhand', 'test'))
    assert [int(sample['hand_side'][0]) for sample in samples] == [0, 1, 0, 1, 0, 1]
    assert all(35 < bone_length(sample['joints_cam_mm'][0]) < 50 for sample in samples)
    assert all(sample['keypoints_visible'].all() for sample in samples)
    back_of_left_hand = samples[4]
    assert not shows_palm(back_of_left_hand['keypoints'][0], False)
