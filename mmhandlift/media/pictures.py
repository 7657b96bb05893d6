"""Still pictures. In memory a picture is an upright uint8 ``(H, W, 3)`` array in BGR order."""

import tempfile
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import pillow_heif
from PIL import ExifTags, Image, UnidentifiedImageError

from mmhandlift.errors import InputError
from mmhandlift.files import atomic_path

#: The largest picture or frame that is decoded. The largest from a phone has 200 million.
MAX_PIXELS = 250_000_000

# Pillow knows more formats, but some of them (EPS) hand the file to another program.
_FORMATS = {
    'JPEG': ('.jpg', '.jpeg', '.jfif'),
    'PNG': ('.png',),
    'WEBP': ('.webp',),
    'BMP': ('.bmp',),
    'TIFF': ('.tif', '.tiff'),
    'GIF': ('.gif',),
    'HEIF': ('.heic', '.heif'),
}
PICTURE_SUFFIXES = frozenset(suffix for suffixes in _FORMATS.values() for suffix in suffixes)
_STRIP_PIXELS = 1_000_000
# A larger picture waits in a temporary file until Pillow has freed its own copy.
_IN_MEMORY_PIXELS = 110_000_000


class _Turn(NamedTuple):
    """What makes a picture upright, whether its rows are stored as columns, and if last first."""

    method: Image.Transpose | None = None
    sideways: bool = False
    backwards: bool = False


_TURNS = {
    2: _Turn(Image.Transpose.FLIP_LEFT_RIGHT),
    3: _Turn(Image.Transpose.ROTATE_180, backwards=True),
    4: _Turn(Image.Transpose.FLIP_TOP_BOTTOM, backwards=True),
    5: _Turn(Image.Transpose.TRANSPOSE, sideways=True),
    6: _Turn(Image.Transpose.ROTATE_270, sideways=True),
    7: _Turn(Image.Transpose.TRANSVERSE, sideways=True, backwards=True),
    8: _Turn(Image.Transpose.ROTATE_90, sideways=True, backwards=True),
}

pillow_heif.register_heif_opener()
# Pillow's own limit is below a phone's photograph, and up to twice the limit it only warns.
if Image.MAX_IMAGE_PIXELS is not None:
    Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS, MAX_PIXELS)
warnings.filterwarnings('error', category=Image.DecompressionBombWarning)


def read_picture(path: str | Path) -> np.ndarray:
    """Decode a file and turn it as its EXIF says. An alpha channel is dropped.

    Raises:
        InputError: The file is missing, damaged, not a picture or larger than `MAX_PIXELS`.
    """
    with _opened(path) as picture:
        if picture.mode in ('I', 'F'):
            raise ValueError('32-bit samples have no agreed white; save it with 8 or 16 bits')
        picture.load()  # which already turns a TIFF
        turn = _TURNS.get(picture.getexif().get(ExifTags.Base.Orientation, 1), _Turn())
        height, width = picture.size if turn.sideways else picture.size[::-1]
        image = np.empty((height, width, 3), np.uint8)
        rows = max(_STRIP_PIXELS // width, 1)
        strips = _upright_strips(picture, turn, rows)
        if height * width <= _IN_MEMORY_PIXELS:
            for top, strip in zip(range(0, height, rows), strips, strict=True):
                cv2.cvtColor(strip, cv2.COLOR_RGB2BGR, image[top : top + rows])
            return image
        with tempfile.TemporaryFile() as file:
            file.writelines(cv2.cvtColor(strip, cv2.COLOR_RGB2BGR).data for strip in strips)
            picture.close()
            file.seek(0)
            file.readinto(image.data)
        return image


def count_pixels(path: str | Path) -> int:
    """A file's width times its height, from the header. It raises as `read_picture` does."""
    with _opened(path) as picture:
        return picture.width * picture.height


@contextmanager
def _opened(path: str | Path) -> Iterator[Image.Image]:
    try:
        with Image.open(path, formats=list(_FORMATS)) as picture:
            if picture.width * picture.height > MAX_PIXELS:
                raise Image.DecompressionBombError
            yield picture
    except Image.DecompressionBombError, Image.DecompressionBombWarning:
        raise InputError(f'{path}: larger than the limit of {MAX_PIXELS:,} pixels') from None
    except UnidentifiedImageError:
        raise InputError(f'{path}: damaged, or not one of {", ".join(_FORMATS)}') from None
    # Besides OSError, Pillow's and libheif's decoders report damage with each of these.
    except (OSError, ValueError, SyntaxError, EOFError, RuntimeError) as error:
        cause = getattr(error, 'strerror', None) or str(error).strip()
        raise InputError(f'{path}: cannot read the picture: {cause}') from None


def _upright_strips(picture: Image.Image, turn: _Turn, rows: int) -> Iterator[np.ndarray]:
    """RGB strips from the top down. Whole, Pillow would copy the picture at every step."""
    picture.info.pop('transparency', None)
    width, height = picture.size
    length = width if turn.sideways else height
    for start in range(0, length, rows):
        end = min(start + rows, length)
        if turn.backwards:
            start, end = length - end, length - start
        strip = picture.crop((start, 0, end, height) if turn.sideways else (0, start, width, end))
        if turn.method is not None:
            strip = strip.transpose(turn.method)
        if strip.mode.startswith('I;16'):
            # Pillow's conversion clips 16-bit grey at 255 where it should scale it.
            yield as_picture(np.asarray(strip).astype(np.uint16), 'strip')
        else:
            yield np.asarray(strip if strip.mode == 'RGB' else strip.convert('RGB'))


def as_picture(array: np.ndarray, name: str) -> np.ndarray:
    """Bring a grey, BGR or BGRA array of 8 or 16 bits into the form that `read_picture` gives."""
    if array.dtype not in (np.uint8, np.uint16):
        raise InputError(f'{name}: the array holds {array.dtype}; give uint8 BGR, from 0 to 255')
    channels = array.shape[2] if array.ndim == 3 else 1
    if array.ndim not in (2, 3) or channels not in (1, 3, 4) or array.size == 0:
        raise InputError(f'{name}: the array has shape {array.shape}; give (height, width, 3)')
    if array.shape[0] * array.shape[1] > MAX_PIXELS:
        raise InputError(f'{name}: larger than the limit of {MAX_PIXELS:,} pixels')
    if array.dtype == np.uint16:
        array = (array >> 8).astype(np.uint8)
    array = np.ascontiguousarray(array)
    if channels == 3:
        return array
    return cv2.cvtColor(array, cv2.COLOR_GRAY2BGR if channels == 1 else cv2.COLOR_BGRA2BGR)


def write_picture(path: str | Path, image: np.ndarray) -> None:
    """Write a picture atomically, in the format of its suffix."""
    # cv2.imwrite fails silently on a full disk, and on Windows for names that are not ASCII.
    _, encoded = cv2.imencode(Path(path).suffix, image)
    with atomic_path(path) as partial:
        partial.write_bytes(encoded.tobytes())


def resize(image: np.ndarray, longer_side: int) -> np.ndarray:
    """Scale a picture without aliasing, at a cost that does not grow with the picture."""
    height, width = image.shape[:2]
    scale = longer_side / max(height, width)
    size = np.maximum(np.rint([width * scale, height * scale]), 1).astype(int)
    # INTER_AREA is slow unless it halves, so sample a finer grid first and halve that.
    halvings = 0 if scale > 0.7 else 1 if scale > 0.25 else 2
    resized = cv2.resize(image, (size << halvings).tolist(), interpolation=cv2.INTER_LINEAR)
    for left in reversed(range(halvings)):
        resized = cv2.resize(resized, (size << left).tolist(), interpolation=cv2.INTER_AREA)
    return resized


def rescale_points(points_px: np.ndarray, source: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Map ``(..., 2)`` pixels from one picture to another size of the same picture."""
    return (points_px + 0.5) * np.divide(target.shape[1::-1], source.shape[1::-1]) - 0.5
