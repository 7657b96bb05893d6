import numpy as np
import pytest
import torch
from mmpose.codecs import MSRAHeatmap

from mmhandlift.crop import Crop
from mmhandlift.models.peaks import draw_heatmaps, find_peaks, recrop, sample_at

KEYPOINTS = np.random.default_rng(0).uniform(30, 226, (1, 21, 2)).astype(np.float32)


@pytest.mark.parametrize(('sigma', 'logits'), [(2, False), (1, False), (1, True)])
def test_peaks_agree_with_the_labels_and_with_mmposes_decoder(sigma, logits):
    codec = MSRAHeatmap((256, 256), (64, 64), sigma, unbiased=True)
    maps = torch.from_numpy(codec.encode(KEYPOINTS)['heatmaps'])
    cells, scores = find_peaks(
        maps[None].clamp(min=1e-20).log() if logits else maps[None], sigma, logits
    )
    np.testing.assert_allclose(4 * cells, KEYPOINTS, atol=0.1)
    np.testing.assert_allclose(4 * cells, codec.decode(maps.numpy())[0], atol=0.1)
    assert scores.min() > 0.75


def test_a_second_lower_peak_does_not_pull_the_joint():
    maps = torch.zeros(1, 1, 32, 48)
    maps[..., 5, 40], maps[..., 25, 3] = 1, 0.9
    assert find_peaks(maps, 2, logits=False)[0].tolist() == [[[40, 5]]]


@pytest.mark.parametrize('logits', [False, True])
@pytest.mark.parametrize('level', [0.0, -3.0])
def test_a_flat_map_gives_a_finite_joint_with_a_low_score(logits, level):
    cells, scores = find_peaks(torch.full((1, 1, 32, 32), level), 1, logits)
    assert cells.isfinite().all()
    assert 0 <= scores < 0.05


def test_the_lifters_maps_are_drawn_in_the_papers_crop():
    maps = draw_heatmaps(recrop(torch.from_numpy(KEYPOINTS)), 32, 1.0)
    expected = Crop.around_joints(KEYPOINTS[0]).to_crop(KEYPOINTS, 32)
    np.testing.assert_allclose(find_peaks(maps, 1.0, logits=False)[0], expected, atol=0.03)


def test_sampling_is_bilinear():
    torch.manual_seed(0)
    features, joints = torch.randn(2, 3, 5, 8), 2 * torch.rand(2, 21, 2) - 1
    expected = torch.nn.functional.grid_sample(features, joints[:, None], align_corners=True)
    torch.testing.assert_close(sample_at(features, joints), expected[:, :, 0].mT)
