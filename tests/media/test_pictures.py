import io
import struct
import subprocess
import sys
import zlib

import cv2
import numpy as np
import pillow_heif
import pytest
from PIL import Image

from mmhandlift.errors import InputError
from mmhandlift.media.pictures import (
    as_picture,
    read_picture,
    rescale_points,
    resize,
    write_picture,
)
from mmhandlift.media.sources import list_sources

_Y, _X = np.mgrid[:64, :96]
BGR = np.dstack([2 * _X, 3 * _Y, 250 - _X - _Y]).astype(np.uint8)
GREY = BGR[..., 0]
PICTURE = Image.fromarray(BGR[..., ::-1])


def save(picture, path, **options):
    if path.suffix.lower() == '.heic':
        # Registering the format with Pillow would hide a reader that depends on that.
        pillow_heif.from_bytes(picture.mode, picture.size, picture.tobytes()).save(path, **options)
    else:
        picture.save(path, **options)


def error(path, expected=BGR):
    image = read_picture(path)
    assert (image.dtype, image.shape, image.flags.writeable) == (np.uint8, expected.shape, True)
    return np.abs(image.astype(int) - expected).mean()


@pytest.mark.parametrize(
    ('name', 'mode', 'tolerance'),
    [
        ('手 a.PNG', 'RGB', 0),
        ('a.png', 'RGBA', 0),
        ('a.png', 'P', 20),
        ('a.jpg', 'RGB', 3),
        ('a.jpg', 'CMYK', 2),
        ('a.webp', 'RGB', 3),
        ('a.bmp', 'RGB', 0),
        ('a.tiff', 'CMYK', 0),
        ('a.HEIC', 'RGB', 3),
        ('a.avif', 'RGB', 3),
        ('a.jp2', 'RGB', 0),
        ('a.ppm', 'RGB', 0),
        ('a.tga', 'RGBA', 0),
        ('a.qoi', 'RGB', 0),
    ],
)
def test_formats_and_modes(tmp_path, name, mode, tolerance):
    save(PICTURE.convert(mode), tmp_path / name)
    assert error(tmp_path / name) <= tolerance
    encoded = (tmp_path / name).read_bytes()
    assert (as_picture(encoded, 'a', 'rgb') == read_picture(tmp_path / name)).all()
    assert error((tmp_path / name).rename(tmp_path / 'no_suffix')) <= tolerance


@pytest.mark.parametrize('suffix', ['.png', '.tiff', '.pnm'])
@pytest.mark.parametrize('pixels', [GREY, BGR], ids=['grey', 'colour'])
@pytest.mark.parametrize('bits', [8, 10, 12, 14, 16])
def test_any_depth_stored_in_sixteen_bits(tmp_path, suffix, pixels, bits):
    deep = pixels.astype(np.uint16) << bits - 8
    expected = BGR if pixels.ndim == 3 else np.dstack([GREY] * 3)
    write_picture(tmp_path / f'a{suffix}', deep)
    assert error(tmp_path / f'a{suffix}', expected) == 0
    assert (as_picture(deep, 'a') == expected).all()


@pytest.mark.parametrize('suffix', ['.jpg', '.png', '.webp', '.tiff', '.heic', '.avif'])
@pytest.mark.parametrize(
    ('orientation', 'stored'),
    [
        (2, 'FLIP_LEFT_RIGHT'),
        (3, 'ROTATE_180'),
        (4, 'FLIP_TOP_BOTTOM'),
        (5, 'TRANSPOSE'),
        (6, 'ROTATE_90'),
        (7, 'TRANSVERSE'),
        (8, 'ROTATE_270'),
    ],
)
def test_exif_orientation_is_applied_once(tmp_path, suffix, orientation, stored):
    exif = Image.Exif()
    exif[0x0112] = orientation
    path = tmp_path / f'a{suffix}'
    save(PICTURE.transpose(Image.Transpose[stored]), path, exif=exif.tobytes())
    assert error(path) < 4
    with pillow_heif.HeifImageFile(path) if suffix == '.heic' else Image.open(path) as opened:
        for _ in range(2):
            assert cv2.absdiff(as_picture(opened, 'a'), BGR).mean() < 4


@pytest.mark.filterwarnings('ignore::UserWarning')
@pytest.mark.parametrize('suffix', ['.jpg', '.png', '.webp'])
@pytest.mark.parametrize('block', [b'not a TIFF header', b'II*\0\xff\xff\xff\x7f', b'MM\0*\0'])
def test_broken_exif_is_ignored(tmp_path, suffix, block):
    PICTURE.save(tmp_path / f'a{suffix}', exif=b'Exif\0\0' + block, dpi=(72, 72))
    assert error(tmp_path / f'a{suffix}') < 4


@pytest.mark.filterwarnings('ignore::UserWarning')
@pytest.mark.parametrize('suffix', ['.jpg', '.png', '.webp', '.bmp', '.tiff', '.gif', '.heic'])
@pytest.mark.parametrize('share', [0, 0.02, 0.7, 0.9])
def test_a_truncated_file_is_named(tmp_path, suffix, share):
    path = tmp_path / f'cut{suffix}'
    save(PICTURE, path)
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(InputError, match=rf'cut\{suffix}: '):
        read_picture(path)
    [source] = list_sources(tmp_path)  # it is not skipped
    if source.kind != 'picture':  # FFmpeg is asked about what Pillow does not recognise
        with pytest.raises(InputError, match=rf'cut\{suffix}: '), source.open() as clip:
            next(clip.frames)


@pytest.mark.parametrize('mode', ['RGB', 'RGBA', 'CMYK', 'YCbCr', 'HSV', 'L', 'LA', 'P', '1'])
def test_a_pil_image_of_any_mode_ignores_color_and_is_left_alone(mode):
    picture = PICTURE.convert(mode)
    before = picture.tobytes()
    image = as_picture(picture, 'a', color='rgb')
    assert (image == np.asarray(picture.convert('RGB'))[..., ::-1]).all()
    image[:] = 0
    assert picture.tobytes() == before


@pytest.mark.parametrize('alpha', [[], [GREY]])
def test_color_describes_an_array(alpha):
    assert (as_picture(np.dstack([BGR[..., ::-1], *alpha]), 'a', 'rgb') == BGR).all()
    assert (as_picture(np.dstack([BGR, *alpha]), 'a') == BGR).all()


@pytest.mark.parametrize(
    ('value', 'cause'),
    [
        (None, 'frame is of type NoneType'),
        (io.BytesIO(), 'encoded bytes'),
        (b'', 'frame: not in a format'),
        (BGR / 255, 'float64'),
        (BGR.transpose(2, 0, 1), 'shape'),
    ],
)
def test_what_is_no_picture(value, cause):
    with pytest.raises(InputError, match=cause):
        as_picture(value, 'frame')


@pytest.mark.parametrize('suffix', ['.jpg', '.png', '.tiff', '.webp', '.avif'])
def test_pillows_own_limit_neither_applies_nor_changes(tmp_path, monkeypatch, suffix):
    PICTURE.save(tmp_path / f'a{suffix}')
    monkeypatch.setattr(Image, 'MAX_IMAGE_PIXELS', 100)
    assert error(tmp_path / f'a{suffix}') < 4
    assert Image.MAX_IMAGE_PIXELS == 100


_HOST = """
import sys, warnings
import cv2, numpy
filters = list(warnings.filters)
import mmhandlift.media.sources as sources
assert not {'PIL', 'pillow_heif', 'av'} & set(sys.modules)
sources.list_sources(numpy.zeros((4, 4), 'uint8'))[0].read()
assert 'PIL' not in sys.modules
from PIL import Image
limit = Image.MAX_IMAGE_PIXELS
sources.list_sources(sys.argv[1])[0].read()
assert not {'pillow_heif', 'av'} & set(sys.modules)
sources.list_sources(sys.argv[2])[0].read()
assert warnings.filters == filters
from mmhandlift import HandInferencer
assert Image.MAX_IMAGE_PIXELS == limit and 'HEIF' not in Image.OPEN
assert not any(each[2] is Image.DecompressionBombWarning for each in warnings.filters)
"""


def test_the_host_program_is_unchanged_and_decoders_load_only_when_needed(tmp_path):
    paths = [tmp_path / 'a.jpg', tmp_path / 'a.heic']
    for path in paths:
        save(PICTURE, path)
    subprocess.run([sys.executable, '-c', _HOST, *paths], check=True)


def test_files_that_cannot_be_read_get_their_own_cause(tmp_path):
    PICTURE.convert('F').save(tmp_path / 'float.tiff')
    PICTURE.save(tmp_path / 'script.jpg', format='EPS')
    PICTURE.save(tmp_path / 'raw.nef', format='TIFF', tiffinfo={254: 1})
    for name, cause in [
        ('no.jpg', 'No such'),
        ('float.tiff', '32-bit'),
        ('script.jpg', 'not in a format that can be read'),
        ('raw.nef', 'not in a format that can be read'),
    ]:
        with pytest.raises(InputError, match=f'{name}.*{cause}'):
            read_picture(tmp_path / name)


@pytest.mark.filterwarnings('ignore::PIL.Image.DecompressionBombWarning')
@pytest.mark.parametrize(
    ('side', 'cause'), [(14_200, 'cannot read'), (16_000, 'limit'), (60_000, 'limit')]
)
def test_the_size_limit_is_above_phones_and_read_from_the_header(tmp_path, side, cause):
    data = bytearray(cv2.imencode('.png', GREY)[1].tobytes()[:-40])
    data[16:24] = struct.pack('>II', side, side)
    data[29:33] = struct.pack('>I', zlib.crc32(data[12:29]))
    (tmp_path / 'huge.png').write_bytes(data)
    with pytest.raises(InputError, match=cause):
        read_picture(tmp_path / 'huge.png')


def test_a_grey_array_is_a_picture_and_a_huge_one_is_refused():
    grey = np.arange(12, dtype=np.uint8).reshape(3, 4)
    assert (as_picture(grey, 'a') == grey[..., None].repeat(3, axis=2)).all()
    with pytest.raises(InputError, match='a: larger than the limit'):
        as_picture(np.broadcast_to(grey[0, 0], (20_000, 20_000)), 'a')


@pytest.mark.parametrize('side', [50, 150, 400, 1000])
def test_resizing_and_its_points_agree(side):
    y, x = np.mgrid[:301, :500]
    image = np.exp(-((x - 333) ** 2 + (y - 100) ** 2) / 800).astype(np.float32)
    resized = resize(image, side)
    moments = cv2.moments(resized)
    centre = np.array([moments['m10'], moments['m01']]) / moments['m00']
    assert resized.shape[1] == side
    np.testing.assert_allclose(rescale_points(centre, resized, image), (333, 100), atol=0.1)
