"""Still pictures. In memory a picture is an upright uint8 ``(H, W, 3)`` array in BGR order."""

from pathlib import Path
from typing import Any, Literal

import cv2
import numpy as np

from mmhandlift.crop import halved
from mmhandlift.errors import InputError
from mmhandlift.files import atomic_path
from mmhandlift.media.limit import check_size

type Color = Literal['bgr', 'rgb']
#: The types that hold the content of a picture file.
Encoded = bytes | bytearray | memoryview

_TO_BGR = {
    'bgr': {1: cv2.COLOR_GRAY2BGR, 4: cv2.COLOR_BGRA2BGR},
    'rgb': {1: cv2.COLOR_GRAY2BGR, 3: cv2.COLOR_RGB2BGR, 4: cv2.COLOR_RGBA2BGR},
}


def read_picture(path: str | Path) -> np.ndarray:
    """Decode a file and turn it as its EXIF says. An alpha channel is dropped.

    Raises:
        InputError: The file is missing, damaged, too large or in a format that cannot be read.
    """
    from mmhandlift.media import picture_decoder

    return _from_array(picture_decoder.decode(Path(path), str(path)), str(path), 'bgr')


def as_picture(value: Any, name: str, color: Color = 'bgr') -> np.ndarray:
    """Bring a picture that is in memory into the form that `read_picture` gives.

    Args:
        value: A grey, colour or colour-and-alpha array of 8 or 16 bits, a PIL image, or the bytes
            of a picture file. It is never changed, but a BGR array may be returned as it is.
        name: What an error calls it.
        color: The order of an array's channels. The other kinds state their own.

    Raises:
        InputError: It is none of those, or it is damaged or too large.
    """
    if isinstance(value, np.ndarray):
        return _from_array(value, name, color)
    if not is_picture(value):
        raise InputError(
            f'{name} is of type {type(value).__name__}; give an array, a PIL image or encoded bytes'
        )
    from mmhandlift.media import picture_decoder

    if isinstance(value, Encoded):
        return _from_array(picture_decoder.decode(bytes(value), name), name, 'bgr')
    return _from_array(picture_decoder.pixels_of(value, name), name, 'bgr')


def is_picture(value: object) -> bool:
    """Whether it is of a type that `as_picture` takes."""
    if isinstance(value, np.ndarray | Encoded):
        return True
    from PIL import Image

    return isinstance(value, Image.Image)


def _from_array(array: np.ndarray, name: str, color: Color) -> np.ndarray:
    if array.dtype.kind != 'u' or array.dtype.itemsize > 2:
        raise InputError(f'{name}: the array holds {array.dtype}; give uint8, from 0 to 255')
    channels = array.shape[2] if array.ndim == 3 else 1
    if array.ndim not in (2, 3) or channels not in (1, 3, 4) or array.size == 0:
        raise InputError(f'{name}: the array has shape {array.shape}; give (height, width, 3)')
    check_size(array.shape[1], array.shape[0], name)
    if array.dtype.itemsize == 2:
        # Cameras store 10, 12 or 14 bits in 16. The brightest value, alpha aside, shows how many.
        bits = int(np.atleast_3d(array)[..., :3].max()).bit_length()
        shift = max(bits + bits % 2 - 8, 0)
        array = np.right_shift(array, shift, out=np.empty(array.shape, np.uint8), casting='unsafe')
    array = np.ascontiguousarray(array)
    conversion = _TO_BGR[color].get(channels)
    return array if conversion is None else cv2.cvtColor(array, conversion)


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
    halvings = 0 if scale > 0.7 or scale == 0.5 else 1 if scale > 0.25 else 2
    finer = cv2.resize(image, (size << halvings).tolist(), interpolation=cv2.INTER_LINEAR)
    return halved(finer, halvings)


def rescale_points(points_px: np.ndarray, source: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Map ``(..., 2)`` pixels from one picture to another size of the same picture."""
    return (points_px + 0.5) * np.divide(target.shape[1::-1], source.shape[1::-1]) - 0.5
