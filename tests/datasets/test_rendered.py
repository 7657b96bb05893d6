import pickle

import numpy as np
import pytest
from torch.utils.data import DataLoader

from mmhandlift.datasets.coco import CocoHandDataset
from mmhandlift.datasets.rendered import RenderedHandDataset
from mmhandlift.datasets.transforms import CropHand
from mmhandlift.geometry import project
from mmhandlift.synth import Renderer
from mmhandlift.synth.writer import write_set


def pictures(seed, workers):
    dataset = RenderedHandDataset(count=4, seed=seed, size=32, empty=0.3)
    # A spawned worker would get this copy too, after many seconds of imports.
    dataset, start = pickle.loads(pickle.dumps(dataset)), 'fork' if workers else None
    loader = DataLoader(
        dataset, num_workers=workers, collate_fn=list, multiprocessing_context=start
    )
    return np.stack([batch[0]['img'] for batch in loader])


def test_a_seed_fixes_the_set_whatever_the_worker_count():
    alone = pictures(seed=1, workers=0)
    np.testing.assert_array_equal(pictures(seed=1, workers=2), alone)
    assert len({image.tobytes() for image in (*alone, *pictures(seed=2, workers=0))}) == 8


def test_a_render_is_its_own_crop_and_has_the_same_labels_without_its_picture():
    dataset = RenderedHandDataset(count=3, seed=0, size=64)
    for index, sample in enumerate(dataset):
        cropped = CropHand(64, dict(turn_deg=90))(dict(sample))
        np.testing.assert_array_equal(cropped['img'], sample['img'])
        assert cropped['transformed_keypoints'][0, 9] == pytest.approx([31.5, 31.5], abs=0.01)
        pixels = project(sample['joints_cam_mm'], sample['intrinsics'])
        np.testing.assert_allclose(pixels, sample['keypoints'], atol=0.01)
        labels = dataset.get_data_info(index, with_picture=False)
        assert 'img' not in labels
        np.testing.assert_array_equal(labels['joints_cam_mm'], sample['joints_cam_mm'])


def test_repeats_share_one_render_and_differ_in_their_crop():
    dataset = RenderedHandDataset(count=1, seed=0, size=32, repeats=3)
    np.random.seed(0)
    first, second = dataset[0], dataset[0]
    assert first['img'] is second['img']
    assert first['crop'] != second['crop']


def test_a_written_set_loads_with_our_reader(tmp_path):
    write_set(tmp_path / 'set', 6, 0, Renderer(), size=(96, 64))
    dataset = CocoHandDataset(tmp_path / 'set' / 'labels.json')
    assert len(dataset) >= 3
    for sample in dataset:
        pixels = project(sample['joints_cam_mm'][0, 1:], sample['intrinsics'])
        seen = sample['keypoints_visible'][0, 1:] > 0
        np.testing.assert_allclose(pixels[seen], sample['keypoints'][0, 1:][seen], atol=0.01)
        assert sample['hand_side'][0] in (0, 1)
