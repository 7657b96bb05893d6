"""Still pictures. In memory a picture is an upright uint8 ``(H, W, 3)`` array in BGR order."""

import warnings
from pathlib import Path

import cv2
import numpy as np
import pillow_heif
from PIL import Image, ImageOps, UnidentifiedImageError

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
    try:
        with Image.open(path, formats=list(_FORMATS)) as picture:
            if picture.width * picture.height > MAX_PIXELS:
                raise Image.DecompressionBombError
            ImageOps.exif_transpose(picture, in_place=True)
            if picture.mode.startswith('I;16'):
                # Pillow's conversion clips 16-bit grey at 255 where it should scale it.
                pixels = np.asarray(picture).astype(np.uint16)
            elif picture.mode in ('I', 'F'):
                raise ValueError('32-bit samples have no agreed white; save it with 8 or 16 bits')
            else:
                return _to_bgr(picture)
    except (Image.DecompressionBombError, Image.DecompressionBombWarning):
        raise InputError(f'{path}: larger than the limit of {MAX_PIXELS:,} pixels') from None
    except UnidentifiedImageError:
        raise InputError(f'{path}: damaged, or not one of {", ".join(_FORMATS)}') from None
    # Besides OSError, Pillow's and libheif's decoders report damage with each of these.
    except (OSError, ValueError, SyntaxError, EOFError, RuntimeError) as error:
        cause = getattr(error, 'strerror', None) or str(error).strip()
        raise InputError(f'{path}: cannot read the picture: {cause}') from None
    return as_picture(pixels, str(path))


def _to_bgr(picture: Image.Image) -> np.ndarray:
    """Convert in strips, since Pillow copies what it hands over twice."""
    picture.info.pop('transparency', None)
    width, height = picture.size
    image = np.empty((height, width, 3), np.uint8)
    rows = max(_STRIP_PIXELS // width, 1)
    for top in range(0, height, rows):
        strip = picture.crop((0, top, width, min(top + rows, height)))
        rgb = strip if strip.mode == 'RGB' else strip.convert('RGB')
        cv2.cvtColor(np.asarray(rgb), cv2.COLOR_RGB2BGR, image[top : top + rows])
    return image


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
