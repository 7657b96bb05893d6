from fractions import Fraction

import av
import numpy as np
import pytest

from mmhandlift.errors import InputError
from mmhandlift.media.video import VideoWriter, open_video

_Y, _X = np.mgrid[:48, :64]
BGR = np.dstack([3 * _X, 4 * _Y, 250 - 2 * _X - _Y]).astype(np.uint8)


def encode(path, images, codec='libx264', rotation=0, sound_s=0, first_pts=0, **options):
    with av.open(str(path), 'w', options=options) as container:
        height, width = images[0].shape[:2]
        stream = container.add_stream(codec, 25, width=width, height=height)
        stream.set_display_rotation(rotation)
        sound = container.add_stream('aac', 8000, layout='mono') if sound_s else None
        for index, image in enumerate(images):
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(image), format='bgr24')
            frame.pts = first_pts + index
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
        if sound:
            silence = np.zeros((1, 8000 * sound_s), np.float32)
            frame = av.AudioFrame.from_ndarray(silence, 'fltp', 'mono')
            frame.sample_rate, frame.pts, frame.time_base = 8000, 0, Fraction(1, 8000)
            container.mux(sound.encode(frame) + sound.encode())
    return path


def decode(path):
    with open_video(path) as clip:
        return list(clip.frames)


def noise(count):
    return list(np.random.default_rng(0).integers(0, 255, (count, 48, 64, 3), np.uint8))


@pytest.mark.parametrize(
    ('name', 'codec'),
    [
        ('a: 手.MP4', 'libx264'),
        ('a%03d.mkv', 'libx264'),
        ('a.avi', 'mpeg4'),
        ('a.webm', 'libvpx'),
        ('a.mts', 'libx264'),
        ('a.mpg', 'mpeg2video'),
        ('a.wmv', 'wmv2'),
        ('a.flv', 'flv'),
    ],
)
def test_containers(tmp_path, name, codec):
    times, images = zip(*decode(encode(tmp_path / name, [BGR] * 20, codec)), strict=True)
    assert times == pytest.approx(np.arange(20) / 25)
    assert np.abs(images[-1].astype(int) - BGR).mean() < 4


def test_odd_sides_are_kept(tmp_path):
    [(_, image)] = decode(encode(tmp_path / 'a.webm', [BGR[:47, :63]], 'libvpx'))
    assert np.abs(image.astype(int) - BGR[:47, :63]).mean() < 4


@pytest.mark.parametrize('name', ['a.avi', 'a.mkv', 'a.mp4'])
def test_tags_need_not_be_utf8(tmp_path, name):
    path = encode(tmp_path / name, [BGR] * 3, 'mpeg4')
    # FFmpeg signs its files with 'Lavf' and its version.
    assert b'Lavf' in path.read_bytes()
    path.write_bytes(path.read_bytes().replace(b'Lavf', 'Café'.encode('latin-1')))
    assert len(decode(path)) == 3


def test_frames_past_the_limit_are_refused_from_the_header(tmp_path, monkeypatch):
    path = encode(tmp_path / 'a.mkv', [BGR])
    monkeypatch.setattr('mmhandlift.media.video.MAX_PIXELS', 48 * 64 - 1)
    with pytest.raises(InputError, match='larger than the limit'), open_video(path):
        pass


@pytest.mark.parametrize('quarters', [1, 2, -1])
def test_rotation_metadata(tmp_path, quarters):
    path = encode(tmp_path / 'a.mp4', [np.rot90(BGR, -quarters)], rotation=90 * quarters)
    assert np.abs(decode(path)[0][1].astype(int) - BGR).mean() < 4


@pytest.mark.parametrize('name', ['a.mp4', 'a.mkv'])
@pytest.mark.parametrize('oddity', [{'sound_s': 3}, {'first_pts': 100}])
def test_longer_sound_and_a_late_start_are_not_taken_for_a_cut(tmp_path, name, oddity):
    times = [time_s for time_s, _ in decode(encode(tmp_path / name, noise(10), **oddity))]
    assert times == pytest.approx(np.arange(10) / 25)


@pytest.mark.parametrize(
    ('name', 'options'),
    [('a.mp4', {}), ('a.mp4', {'movflags': 'faststart'}), ('a.mkv', {}), ('a.avi', {})],
)
@pytest.mark.parametrize('share', [0, 0.5, 0.8])
def test_a_truncated_video_is_an_error(tmp_path, name, options, share):
    path = encode(tmp_path / name, noise(60), **options)
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(InputError, match=f'{name}: .*(cut short|damaged)'):
        decode(path)


def test_a_playlist_cannot_open_other_files(tmp_path):
    encode(tmp_path / 'other.mp4', noise(3))
    (tmp_path / 'list.mp4').write_text('ffconcat version 1.0\nfile other.mp4\n')
    with pytest.raises(InputError, match='not a video'):
        decode(tmp_path / 'list.mp4')


def test_what_is_written_suits_a_browser(tmp_path):
    times = [0, 0.04, 0.05, 0.3, 0.34]
    with VideoWriter.open(tmp_path / 'a.mp4', 25) as writer:
        for time_s in times:
            writer.write(time_s, BGR[:47, :63] if time_s < 0.32 else BGR[:20])
    with av.open(str(tmp_path / 'a.mp4')) as container:
        stream = container.streams.video[0]
        assert (stream.name, stream.pix_fmt, stream.width, stream.height) == (
            'h264',
            'yuv420p',
            64,
            48,
        )
        assert container.duration / av.time_base == pytest.approx(0.38)
    data = (tmp_path / 'a.mp4').read_bytes()
    assert data.index(b'moov') < data.index(b'mdat')
    frames = decode(tmp_path / 'a.mp4')
    assert [time_s for time_s, _ in frames] == pytest.approx(times)
    assert np.abs(frames[0][1].astype(int) - BGR).mean() < 4
