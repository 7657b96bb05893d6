import os
import pickle
from unittest import mock

import numpy as np
import pytest
from fakes import RHD_CAMERA, save_picture, write_rhd

from mmhandlift.datasets.rhd import RHDDataset, read_annotations
from mmhandlift.errors import InputError
from mmhandlift.geometry import project


@pytest.mark.parametrize('suffix', ['.pickle', '.mat'])
@pytest.mark.parametrize('top', ['', 'RHD_published_v2'])
def test_gives_the_hand_with_more_mask_pixels(tmp_path, suffix, top):
    hands = write_rhd(tmp_path / '手 data' / top, count=12, suffix=suffix)
    dataset = RHDDataset(tmp_path / '手 data')
    assert len(dataset) == 12
    for number, pair in enumerate(hands):
        sample, joints = dataset[number], pair[number % 2]
        assert sample['img_path'].endswith(f'color/{number:05d}.png')
        assert sample['hand_side'] == [number % 2]
        np.testing.assert_allclose(sample['joints_cam_mm'][0], joints, atol=1e-3)
        np.testing.assert_allclose(sample['intrinsics'], RHD_CAMERA)
        pixels = project(joints, RHD_CAMERA)
        np.testing.assert_allclose(sample['keypoints'][0, 1:], pixels[1:], atol=1e-3)


def test_both_hands_and_their_boxes_from_the_mask(tmp_path):
    write_rhd(tmp_path, count=2)
    assert [int(s['hand_side'][0]) for s in RHDDataset(tmp_path, hands='both')] == [0, 1, 0, 1]
    boxes = RHDDataset(tmp_path, data_mode='bottomup')[1]['picture_boxes']
    assert boxes.tolist() == [[80, 100, 99, 119], [200, 100, 229, 119]]


def test_masks_are_read_once_until_one_changes(tmp_path):
    write_rhd(tmp_path, count=2)
    RHDDataset(tmp_path)
    with mock.patch('cv2.imdecode', side_effect=AssertionError):
        assert RHDDataset(tmp_path)[0]['hand_side'] == [0]
    save_picture(tmp_path / 'training/mask/00000.png', np.full((320, 320), 33, np.uint8))
    assert RHDDataset(tmp_path)[0]['hand_side'] == [1]


def test_a_cache_that_cannot_be_written_only_warns(tmp_path, monkeypatch):
    write_rhd(tmp_path, count=2)
    monkeypatch.setenv('MMHANDLIFT_CACHE', str(tmp_path / 'training' / 'anno_training.pickle'))
    with pytest.warns(UserWarning, match='MMHANDLIFT_CACHE'):
        assert len(RHDDataset(tmp_path)) == 2


def test_a_pickle_cannot_run_code(tmp_path):
    class Payload:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / 'ran'),)

    (tmp_path / 'anno.pickle').write_bytes(pickle.dumps({0: Payload()}))
    with pytest.raises(InputError, match=r'anno\.pickle.*only arrays'):
        read_annotations(tmp_path / 'anno.pickle')
    assert not (tmp_path / 'ran').exists()


@pytest.mark.parametrize('name', ['color/00001.png', 'mask/00001.png', 'anno_training.pickle'])
def test_a_missing_file_is_named(tmp_path, name):
    write_rhd(tmp_path, count=2)
    (tmp_path / 'training' / name).unlink()
    with pytest.raises(InputError, match=name):
        RHDDataset(tmp_path)


@pytest.mark.parametrize('suffix', ['.pickle', '.mat'])
def test_a_truncated_label_file_is_named(tmp_path, suffix):
    write_rhd(tmp_path, count=2, suffix=suffix)
    path = tmp_path / 'training' / f'anno_training{suffix}'
    path.write_bytes(path.read_bytes()[:700])
    with pytest.raises(InputError, match=path.name):
        RHDDataset(tmp_path)


def test_no_data_names_the_folder_and_the_source(tmp_path, monkeypatch):
    monkeypatch.setenv('MMHANDLIFT_DATA', str(tmp_path))
    with pytest.raises(InputError, match=rf'{tmp_path}/rhd does not exist.*uni-freiburg'):
        RHDDataset()


def test_real_samples_project_and_match_their_masks(real_data):
    dataset = RHDDataset(real_data / 'rhd')
    assert (len(dataset), len(RHDDataset(real_data / 'rhd', 'test'))) == (90, 30)
    for sample in dataset:
        visible = sample['keypoints_visible'][0, 1:] > 0
        pixels = project(sample['joints_cam_mm'][0, 1:], sample['intrinsics'])
        assert np.abs(pixels - sample['keypoints'][0, 1:])[visible].max() < 0.2
        centre = (sample['bbox'][0, :2] + sample['bbox'][0, 2:]) / 2
        boxes = sample['picture_boxes']
        assert ((boxes[:, :2] - 10 <= centre) & (centre <= boxes[:, 2:] + 10)).all(axis=1).any()


def test_real_mat_and_json(real_data):
    found = read_annotations(real_data / 'rhd_all_test_labels' / 'anno_evaluation.mat')
    assert found['numbers'].tolist() == list(range(2728))
    dataset = RHDDataset(real_data / 'rhd_coco', ann_file='test_rhd.json')
    assert len(dataset) == 3
    for sample in dataset:
        joints = sample['joints_cam_mm'][0]
        # The palm's own bones are longer than any finger's last, so base and tip are not swapped.
        assert 30 < np.linalg.norm(joints[9] - joints[0]) < 70
        pixels = project(joints[1:], sample['intrinsics'])
        np.testing.assert_allclose(pixels, sample['keypoints'][0, 1:], atol=0.2)


def test_labels_without_masks_give_the_hand_with_more_joints_in_view(tmp_path):
    hands = write_rhd(tmp_path, count=2)
    path = tmp_path / 'training' / 'anno_training.pickle'
    samples = pickle.loads(path.read_bytes())
    samples[1]['uv_vis'][30, 2] = 0
    (tmp_path / 'alone.pickle').write_bytes(pickle.dumps(samples))
    dataset = RHDDataset(tmp_path, ann_file='alone.pickle', pictures=False)
    joints = [sample['joints_cam_mm'][0] for sample in dataset]
    np.testing.assert_allclose(joints, [hands[0, 1], hands[1, 0]], atol=1e-3)
