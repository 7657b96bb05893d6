import struct
import zlib

import cv2
import numpy as np
import pytest
from PIL import Image, ImageOps

from mmhandlift.errors import InputError
from mmhandlift.media.pictures import (
    as_picture,
    read_picture,
    rescale_points,
    resize,
    write_picture,
)

_Y, _X = np.mgrid[:64, :96]
BGR = np.dstack([2 * _X, 3 * _Y, 250 - _X - _Y]).astype(np.uint8)
GREY = BGR[..., 0]
PICTURE = Image.fromarray(BGR[..., ::-1])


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
    ],
)
def test_formats_and_modes(tmp_path, name, mode, tolerance):
    PICTURE.convert(mode).save(tmp_path / name)
    assert error(tmp_path / name) <= tolerance


@pytest.mark.parametrize('suffix', ['.png', '.tiff'])
@pytest.mark.parametrize(
    'pixels', [GREY, GREY.astype(np.uint16) * 257, BGR.astype(np.uint16) * 257]
)
def test_grey_and_sixteen_bits(tmp_path, suffix, pixels):
    write_picture(tmp_path / f'a{suffix}', pixels)
    assert error(tmp_path / f'a{suffix}', BGR if pixels.ndim == 3 else np.dstack([GREY] * 3)) == 0


@pytest.mark.parametrize('suffix', ['.jpg', '.png', '.webp', '.tiff', '.heic'])
@pytest.mark.parametrize(
    ('orientation', 'stored'),
    [(2, 'FLIP_LEFT_RIGHT'), (3, 'ROTATE_180'), (6, 'ROTATE_90'), (8, 'ROTATE_270')],
)
def test_exif_orientation_is_applied_once(tmp_path, suffix, orientation, stored):
    exif = Image.Exif()
    exif[0x0112] = orientation
    PICTURE.transpose(Image.Transpose[stored]).save(tmp_path / f'a{suffix}', exif=exif.tobytes())
    assert error(tmp_path / f'a{suffix}') < 4


@pytest.mark.filterwarnings('ignore::UserWarning')
@pytest.mark.parametrize('suffix', ['.jpg', '.png', '.webp', '.bmp', '.tiff', '.gif', '.heic'])
@pytest.mark.parametrize('share', [0, 0.02, 0.7])
def test_a_truncated_file_is_named(tmp_path, suffix, share):
    path = tmp_path / f'cut{suffix}'
    PICTURE.save(path)
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(InputError, match=rf'cut\{suffix}: '):
        read_picture(path)


@pytest.mark.parametrize('in_memory', [10_000, 0])
@pytest.mark.parametrize('mode', ['RGB', 'P'])
@pytest.mark.parametrize('orientation', range(10))
def test_a_large_picture_is_put_together_from_its_strips(
    tmp_path, monkeypatch, orientation, mode, in_memory
):
    monkeypatch.setattr('mmhandlift.media.pictures._STRIP_PIXELS', 700)
    monkeypatch.setattr('mmhandlift.media.pictures._IN_MEMORY_PIXELS', in_memory)
    exif = Image.Exif()
    exif[0x0112] = orientation
    PICTURE.convert(mode).save(tmp_path / 'a.png', exif=exif)
    with Image.open(tmp_path / 'a.png') as stored:
        upright = np.asarray(ImageOps.exif_transpose(stored).convert('RGB'))
    assert error(tmp_path / 'a.png', upright[..., ::-1]) == 0


def test_missing_float_and_postscript_files(tmp_path):
    PICTURE.convert('F').save(tmp_path / 'float.tiff')
    PICTURE.save(tmp_path / 'script.jpg', format='EPS')
    for name, cause in [
        ('no.jpg', 'No such'),
        ('float.tiff', '32-bit'),
        ('script.jpg', 'not one of'),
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
