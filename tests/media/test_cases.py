"""The example files in the shared folder read as the clean file beside them does."""

import cv2
import numpy as np
import pytest

from mmhandlift import HandInferencer
from mmhandlift.media.sources import list_sources


def frames(shared, name):
    with list_sources(shared / 'cases' / 'video' / name)[0].open() as clip:
        assert clip.fps == pytest.approx(30, abs=0.1)
        return list(clip.frames)


@pytest.mark.parametrize(
    'name',
    [
        *('mirrored_matrix.mp4', 'wide_pixels.mp4', 'b_frames.avi', 'size_changes.mkv'),
        *('stream.ts', 'theora.ogv', 'no_extension', 'joined.mts'),
    ],
)
def test_videos(shared, name):
    pairs = zip(frames(shared, name), frames(shared, 'clean.mp4'), strict=True)
    for (time_s, image), (clean_s, clean) in pairs:
        assert time_s == pytest.approx(clean_s, abs=0.001)
        assert image.shape[1] / image.shape[0] == 4 / 3
        assert cv2.absdiff(cv2.resize(image, (640, 480)), clean).mean() < 3


def test_a_browsers_recording_gives_a_bvh_frame_for_each_of_its_own(shared, tmp_path):
    assert len(frames(shared, 'browser_no_rate.webm')) == 64
    path = shared / 'cases' / 'video' / 'browser_no_rate.webm'
    list(HandInferencer()(path, bvh_out_dir=tmp_path))
    text = (tmp_path / 'browser_no_rate.hand_0.bvh').read_text()
    assert 'Frames: 64\nFrame Time: 0.033' in text


def test_identities_and_sides_carry_on_through_a_change_of_size(shared):
    def hands(name):
        results = HandInferencer()(shared / 'cases' / 'video' / name)
        return [{hand['hand_side']: hand for hand in each['predictions'][0]} for each in results]

    changing, clean = hands('size_changes.mkv'), hands('clean.mp4')
    widths = [image.shape[1] for _, image in frames(shared, 'size_changes.mkv')]
    for side in ('left', 'right'):
        assert len({each[side]['track_id'] for each in changing}) == 1
        for found, true, width in zip(changing, clean, widths, strict=True):
            scaled = np.multiply(found[side]['keypoints'], 640 / width)
            assert np.linalg.norm(scaled - true[side]['keypoints'], axis=1).mean() < 20


@pytest.mark.parametrize(
    ('name', 'clean'),
    [
        ('photo.avif', 'clean.jpg'),
        ('bad_exif.jpg', 'clean.jpg'),
        ('grey_10_bits_in_16.png', 'grey_8_bits.png'),
    ],
)
def test_pictures(shared, name, clean):
    sources = list_sources([shared / 'cases' / 'pictures' / each for each in (name, clean)])
    assert np.mean(cv2.absdiff(*(source.read() for source in sources))) < 2
