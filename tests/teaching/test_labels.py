import json
import os
import zipfile
from pathlib import Path

import numpy as np
import pytest

from mmhandlift.crop import Crop
from mmhandlift.datasets.coco import CocoHandDataset
from mmhandlift.datasets.distractors import DistractorDataset
from mmhandlift.errors import InputError
from mmhandlift.inference.detector import ROI
from mmhandlift.teaching.import_mediapipe import import_wheel
from mmhandlift.teaching.labelling import label_folders
from mmhandlift.teaching.labels import Picture, write_labels
from mmhandlift.teaching.mining import mine
from mmhandlift.teaching.teacher import Proposal, Reading

SHAPE = np.random.default_rng(0).uniform(-20, 20, (21, 2))
IMAGE = np.zeros((100, 400, 3), np.uint8)


def reading(x, presence, palm=0.8, disagreement=0.03):
    return Reading(
        SHAPE + np.array([x, 50]), 0.99, presence, Proposal(Crop(x, 50, 60), palm), disagreement
    )


def written(folder, *pictures):
    write_labels([Picture(g, 'a', str(i), IMAGE, r) for i, (g, r) in enumerate(pictures)], folder)
    return {path.stem: path for path in folder.glob('*/*.json')}


def test_readings_become_hands_ignored_areas_and_distractors(tmp_path):
    sure, twin, unsure = reading(50, 0.99), reading(52, 0.95, disagreement=0.05), reading(150, 0.4)
    unturned, false = reading(250, 0, palm=0), reading(350, 0.01)
    files = written(tmp_path, ('wild', [twin, sure, unsure, unturned, false]), ('wild', [unsure]))
    [hand] = CocoHandDataset(files['wild'])
    np.testing.assert_allclose(hand['keypoints'][0], sure.keypoints_px, atol=0.02)
    assert hand['hand_side'] == [1]
    [picture] = CocoHandDataset(files['wild'], data_mode='bottomup')
    assert len(picture['picture_keypoints']) == 1
    np.testing.assert_allclose(picture['ignored_boxes'][:, ::2].mean(axis=1), (150, 250))
    assert len(DistractorDataset(files['wild'])) == 1


def test_a_picture_without_hands_gives_distractors_unless_a_hand_is_clear_in_it(tmp_path):
    files = written(tmp_path, ('no_hands', [reading(50, 0.7)]), ('no_hands', [reading(50, 0.99)]))
    [picture] = CocoHandDataset(files['no_hands'], data_mode='bottomup')
    assert not len(picture['picture_boxes'])
    assert len(DistractorDataset(files['no_hands'])) == 1


def test_mined_distractors_lie_where_the_detector_saw_them_in_the_picture(tmp_path):
    image = np.zeros((300, 400, 3), np.uint8)
    image[130:150, 215:235] = 255
    write_labels([Picture('no_hands', 'a', 'a', image, [])], tmp_path)

    def white_square(images, min_score):
        rows, columns = np.nonzero(images[0][..., 0] > 127)
        return [[ROI(Crop(columns.mean(), rows.mean(), np.sqrt(len(rows))), 1)]]

    assert mine(tmp_path, white_square) == 3
    [listed] = json.loads((tmp_path / 'train/no_hands.json').read_text())['images']
    places = np.array(listed['distractors'])[:, :3]
    np.testing.assert_allclose(places, [(224.5, 139.5, 20)] * 3, atol=1.5)


def test_earlier_labels_are_never_replaced(tmp_path):
    written(tmp_path / 'out', ('wild', [reading(50, 0.99)]))
    (tmp_path / 'wild').mkdir()
    with pytest.raises(InputError, match='exists'):
        label_folders([tmp_path / 'wild'], tmp_path / 'out', tmp_path, None, None)


def test_only_googles_own_files_are_imported(tmp_path):
    with zipfile.ZipFile(tmp_path / 'a.whl', 'w') as wheel:
        wheel.writestr('mediapipe/modules/hand_landmark/hand_landmark_full.tflite', b'other')
    with pytest.raises(InputError, match='not the wheel of mediapipe'):
        import_wheel(tmp_path / 'a.whl', tmp_path)


@pytest.mark.skipif('MEDIAPIPE_WHEEL' not in os.environ, reason='MEDIAPIPE_WHEEL names no wheel')
def test_the_imported_teacher_labels_the_sample_picture(tmp_path):
    import_wheel(Path(os.environ['MEDIAPIPE_WHEEL']), tmp_path)
    (tmp_path / 'wild').mkdir()
    (Path(__file__).parents[2] / 'docs/images/sample.jpg').copy_into(tmp_path / 'wild')
    label_folders([tmp_path / 'wild'], tmp_path / 'out', tmp_path, None, None)
    [labels] = (tmp_path / 'out').glob('*/wild.json')
    hands = {int(hand['hand_side'][0]): hand['keypoints'][0] for hand in CocoHandDataset(labels)}
    assert hands[0][20] == pytest.approx((194, 86), abs=15)  # the left thumb
