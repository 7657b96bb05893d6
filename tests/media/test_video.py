import socket
from fractions import Fraction

import av
import cv2
import numpy as np
import pytest
from PIL import Image

from mmhandlift.errors import InputError
from mmhandlift.media.sources import list_sources
from mmhandlift.media.video import VideoWriter, open_video

_Y, _X = np.mgrid[:48, :64]
BGR = np.dstack([3 * _X, 4 * _Y, 250 - 2 * _X - _Y]).astype(np.uint8)


def encode(path, images, codec='libx264', prepare=None, sound_s=0, first_pts=0, **options):
    with av.open(str(path), 'w', options=options) as container:
        height, width = images[0].shape[:2]
        stream = container.add_stream(codec, 25, width=width, height=height)
        if prepare:
            prepare(stream)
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
    [source] = list_sources(path)
    with source.open() as clip:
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
        ('a.ts', 'libx264'),
        ('a.ogv', 'libvpx'),
        ('a.mxf', 'mpeg2video'),
        ('a.y4m', 'rawvideo'),
        ('a.h264', 'libx264'),
        ('a.m2v', 'mpeg2video'),
    ],
)
def test_containers(tmp_path, name, codec):
    path = encode(tmp_path / name, [BGR] * 20, codec)
    for frames in decode(path), decode(path.rename(tmp_path / 'no_suffix')):
        times, images = zip(*frames, strict=True)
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
    monkeypatch.setattr('mmhandlift.media.limit.MAX_PIXELS', 48 * 64 - 1)
    with pytest.raises(InputError, match='larger than the limit'), open_video(path):
        pass


@pytest.mark.parametrize('quarters', [1, 2, -1])
def test_rotation_metadata(tmp_path, quarters):
    path = encode(
        tmp_path / 'a.mp4',
        [np.rot90(BGR, -quarters)],
        prepare=lambda stream: stream.set_display_rotation(90 * quarters),
    )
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


@pytest.mark.parametrize('segment', ['{url}', 'b.ts'])
def test_a_playlist_opens_no_segment(tmp_path, segment):
    name = 'list.m3u8'
    text = f'#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\n{segment}\n#EXT-X-ENDLIST\n'
    encode(tmp_path / 'b.ts', noise(3))
    with socket.create_server(('127.0.0.1', 0)) as server:
        server.setblocking(False)
        url = f'http://127.0.0.1:{server.getsockname()[1]}/b.ts'
        (tmp_path / name).write_text(text.format(url=url))
        with pytest.raises(InputError, match='not a video'), open_video(tmp_path / name):
            pass
        with pytest.raises(InputError, match='no such file'):
            list_sources(url)
        with pytest.raises(BlockingIOError):
            server.accept()


@pytest.mark.parametrize('seed', range(24))
def test_a_point_is_shown_where_the_display_matrix_and_the_pixel_shape_put_it(tmp_path, seed):
    random = np.random.default_rng(seed)
    angle = np.radians(90 * seed if seed < 16 else random.uniform(5, 85) + 90 * seed)
    linear = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    linear = linear @ np.diag([(-1) ** (seed // 4), 1])
    aspect = Fraction(*[(1, 1), (4, 3), (3, 4), (2, 1)][random.integers(4)])
    height, width = 2 * random.integers(40, 60), 12 * random.integers(7, 10)
    offset = random.uniform(5, 13, 2) * random.choice([-1, 1], 2)
    y, x = np.mgrid[:height, :width] - np.array([height - 1, width - 1])[:, None, None] / 2
    spot = 255 * np.exp(-((x - offset[0]) ** 2 + (y - offset[1]) ** 2) / 18)

    def prepare(stream):
        (a, c), (b, d) = np.rint(linear * 2**16).astype(int).tolist()
        stream.set_display_matrix([a, b, 0, c, d, 0, *random.integers(0, 2**22, 2).tolist(), 2**30])
        stream.codec_context.sample_aspect_ratio = aspect

    stored = np.dstack([spot.astype(np.uint8)] * 3)
    [(_, image)] = decode(encode(tmp_path / 'a.mp4', [stored], prepare=prepare))
    size = (int(width * aspect), height)[:: -1 if seed < 16 and seed % 2 else 1]
    assert image.shape[1::-1] == size
    moments = cv2.moments(image[..., 1] * (image[..., 1] > 30))
    found = np.array([moments['m10'], moments['m01']]) / moments['m00'] - (np.array(size) - 1) / 2
    np.testing.assert_allclose(found, linear @ (offset * (float(aspect), 1)), atol=0.4)


def ramp(count):
    return [np.roll(BGR, index, axis=1) for index in range(count)]


def test_reordered_frames_in_avi_are_evenly_spaced(tmp_path):
    def prepare(stream):
        stream.codec_context.options = {'x264-params': 'bframes=3:b-adapt=0:scenecut=0'}

    times = [time_s for time_s, _ in decode(encode(tmp_path / 'a.avi', ramp(16), prepare=prepare))]
    assert times == pytest.approx(np.arange(16) / 25)


def test_a_browsers_recording_keeps_its_stamps_and_gets_their_mean_rate(tmp_path):
    stamps_ms = np.r_[0, np.random.default_rng(0).integers(24, 43, 40).cumsum()]
    with av.open(str(tmp_path / 'a.webm'), 'w') as container:
        stream = container.add_stream('libvpx', 1000, width=64, height=48)
        for stamp in stamps_ms.tolist():
            frame = av.VideoFrame.from_ndarray(BGR, format='bgr24')
            frame.pts = stamp
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    with open_video(tmp_path / 'a.webm') as clip:
        assert clip.fps == pytest.approx(40_000 / stamps_ms[-1])
        assert [time_s for time_s, _ in clip.frames] == pytest.approx(stamps_ms / 1000)


@pytest.mark.parametrize('second_pts', [0, 100_000])
def test_joined_streams_play_on_and_may_change_size(tmp_path, second_pts):
    first = encode(tmp_path / 'a.mts', ramp(8))
    second = encode(tmp_path / 'b.mts', [BGR[::2, ::2]] * 8, first_pts=second_pts)
    first.write_bytes(first.read_bytes() + second.read_bytes())
    times, images = zip(*decode(first), strict=True)
    assert times == pytest.approx(np.arange(16) / 25)
    assert [image.shape[0] for image in images] == [48] * 8 + [24] * 8


@pytest.mark.parametrize('suffix', ['.gif', '.webp', '.png', '.avif'])
def test_an_animated_picture_is_a_clip(tmp_path, suffix):
    first, *rest = [Image.fromarray(image[..., ::-1]) for image in ramp(5)]
    first.save(tmp_path / f'a{suffix}', save_all=True, append_images=rest, duration=80, loop=0)
    times, images = zip(*decode(tmp_path / f'a{suffix}'), strict=True)
    assert times == pytest.approx(np.arange(5) * 0.08)
    assert cv2.absdiff(images[-1], ramp(5)[-1]).mean() < 6


@pytest.mark.parametrize(
    ('options', 'times'),
    [({}, [0, 0.1, 0.2, 0.3]), ({'duration': [50, 10, 200, 50]}, [0, 0.05, 0.15, 0.35])],
)
def test_a_gif_is_timed_as_a_browser_plays_it(tmp_path, options, times):
    first, *rest = [Image.fromarray(image[..., 0]) for image in ramp(4)]
    first.save(tmp_path / 'a.gif', save_all=True, append_images=rest, optimize=False, **options)
    frames = decode(tmp_path / 'a.gif')
    assert [time_s for time_s, _ in frames] == pytest.approx(times)
    for (_, image), stored in zip(frames, ramp(4), strict=True):
        assert (image == stored[..., :1]).all()


@pytest.mark.parametrize('suffix', ['.gif', '.jpg'])
def test_a_video_may_have_the_name_of_a_picture(tmp_path, suffix):
    path = encode(tmp_path / 'a.mp4', ramp(5))
    assert len(decode(path.rename(path.with_suffix(suffix)))) == 5


def test_colours_that_cannot_be_converted_are_the_files_own_fault(tmp_path):
    def prepare(stream):
        stream.codec_context.colorspace = 8  # YCgCo

    with pytest.raises(InputError, match=r'a\.mp4: .*colours'):
        decode(encode(tmp_path / 'a.mp4', [BGR], prepare=prepare))


def test_a_time_lapse_of_one_frame_an_hour_is_written(tmp_path):
    with VideoWriter.open(tmp_path / 'a.mp4', 1 / 3600) as writer:
        for hour in range(3):
            writer.write(3600 * hour, BGR)
    assert [time_s for time_s, _ in decode(tmp_path / 'a.mp4')] == [0, 3600, 7200]


def test_motion_jpeg_is_a_clip(tmp_path):
    encoded = (cv2.imencode('.jpg', image)[1].tobytes() for image in ramp(5))
    (tmp_path / 'a.mjpeg').write_bytes(b''.join(encoded))
    assert len(decode(tmp_path / 'a.mjpeg')) == 5


def test_frames_after_damage_are_read_before_it_is_reported(tmp_path):
    path = encode(tmp_path / 'a.mov', noise(10), 'png', lambda s: setattr(s, 'pix_fmt', 'rgb24'))
    pieces = path.read_bytes().split(b'\x89PNG')
    path.write_bytes(b'\x89PNG'.join(pieces[:4]) + b'junk' + b'\x89PNG'.join(pieces[4:]))
    frames = []
    with pytest.raises(InputError, match='damaged; 9 frames'), open_video(path) as clip:
        frames.extend(clip.frames)
    assert frames[-1][0] == pytest.approx(9 / 25)


def test_what_is_written_suits_a_browser(tmp_path):
    times = [0, 0.04, 0.05, 0.3, 0.34]
    with VideoWriter.open(tmp_path / 'a.mp4', 25) as writer:
        for time_s in times:
            writer.write(time_s, BGR[:47, :63] if time_s < 0.32 else BGR[:20])
    with av.open(str(tmp_path / 'a.mp4')) as container:
        stream = container.streams.video[0].codec_context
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
