"""Files that release 0.1.0 wrote still open, and give the joints that they gave then."""

import json
from pathlib import Path

import numpy as np
import pytest

from mmhandlift import HandInferencer

WEIGHTS = Path(__file__).parent / 'stored'
POSE, FINDER = WEIGHTS / 'pose_0.1.0.safetensors', WEIGHTS / 'finder_0.1.0.safetensors'
BOX = [175, 10, 365, 250]


@pytest.fixture
def stored(shared, monkeypatch):
    monkeypatch.chdir(shared / 'stored' / '0.1.0')


@pytest.mark.usefixtures('stored')
@pytest.mark.parametrize(
    ('name', 'models', 'options'),
    [
        ('checkpoint', dict(model='saved_config.py', weights='epoch_1.pth'), dict(max_looks=1)),
        ('pose_graph', dict(model='small.onnx'), dict(max_looks=1)),
        ('bundled_weights', dict(weights=POSE), {}),
        ('finder_graph', dict(weights=POSE, finder='finder.onnx'), dict(bboxes=None)),
        ('finder_graph', dict(weights=POSE, finder_weights=FINDER), dict(bboxes=None)),
    ],
)
def test_models(name, models, options):
    expected = json.loads(Path('expected_keypoints.json').read_text())[name]
    [result] = HandInferencer(**models)('sample.jpg', **{'bboxes': [BOX], **options})
    found = np.array([hand['keypoints'] for hand in result['predictions'][0]])
    assert np.median(np.linalg.norm(found - expected, axis=-1), axis=-1).min() < 3


@pytest.mark.usefixtures('stored', 'mmpose_scope')
def test_a_rendered_set():
    from mmhandlift.datasets.coco import CocoHandDataset
    from mmhandlift.media.pictures import read_picture

    labels = json.loads(Path('rendered_set/labels.json').read_text())['annotations']
    dataset = CocoHandDataset('rendered_set/labels.json', test_mode=True)
    assert len(dataset) == len(labels) > 0
    for index, label in enumerate(labels):
        sample = dataset.get_data_info(index)
        assert read_picture(sample['img_path']).shape == (256, 256, 3)
        # The file has the wrist and then thumb to little finger; STB's order has the palm centre.
        fingers_px = np.reshape(label['keypoints'], (21, 3))[1:, :2].reshape(5, 4, 2)
        expected_px = fingers_px[::-1].reshape(20, 2)
        np.testing.assert_allclose(sample['keypoints'][0, 1:], expected_px, atol=0.01)
