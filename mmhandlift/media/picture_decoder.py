"""From a picture file to upright pixels. Pillow says what a file is, by its content.

Import this module only where a file needs it, since Pillow adds to the time of the first result.
"""

import io
import struct
import threading
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from PIL import ExifTags, Image, ImageFile, ImageSequence, UnidentifiedImageError

from mmhandlift.errors import InputError
from mmhandlift.media.limit import MAX_PIXELS, check_size, too_large
from mmhandlift.media.orientation import oriented

# Pillow recognises these, but cannot decode them or hands them to another program.
_NOT_DECODED = frozenset({'BUFR', 'EPS', 'GRIB', 'HDF5', 'MPEG', 'WMF'})
# The frames of other formats are pages, layers or thumbnails.
_ANIMATED = frozenset({'AVIF', 'GIF', 'PNG', 'WEBP'})
_HEIF_SUFFIXES = ('.heic', '.heif', '.hif')
_EXIF_MATRICES = {
    2: ((-1, 0), (0, 1)),
    3: ((-1, 0), (0, -1)),
    4: ((1, 0), (0, -1)),
    5: ((0, 1), (1, 0)),
    6: ((0, -1), (1, 0)),
    7: ((0, -1), (-1, 0)),
    8: ((0, 1), (-1, 0)),
}
# Pillow's and libheif's decoders report damage with each of these.
_DAMAGE = (OSError, ValueError, SyntaxError, EOFError, RuntimeError, IndexError, struct.error)
# Browsers show a frame for this long if it states no duration, or one of 10 ms or less.
_USUAL_FRAME_MS = 100
_LIMIT_LOCK = threading.Lock()


class UnknownFormatError(InputError):
    """A file is no picture that can be read, as opposed to a broken one."""


class Header(NamedTuple):
    """What is known of a picture without decoding it."""

    pixels: int
    animated: bool


def read_header(path: Path) -> Header:
    """Read the start of a file. It raises as `decode` does."""
    with _explained(str(path)), closing(_open(path, str(path))) as picture:
        animated = picture.format in _ANIMATED and getattr(picture, 'is_animated', False)
        return Header(picture.width * picture.height, animated)


def upright_size(path: Path) -> tuple[int, int]:
    """The width and height that `decode` would give, from the start of a file."""
    with _explained(str(path)), closing(_open(path, str(path))) as picture:
        with suppress(TypeError, *_DAMAGE):
            exif = picture.getexif() if 'exif' in picture.info else Image.Exif()
            if exif.get(ExifTags.Base.Orientation) in (5, 6, 7, 8):
                return picture.height, picture.width
        return picture.size


def has_picture_suffix(path: Path) -> bool:
    """Whether the name says that it is a picture which can be decoded."""
    suffix = path.suffix.lower()
    named = Image.registered_extensions().get(suffix)
    return suffix in _HEIF_SUFFIXES or (named in Image.OPEN and named not in _NOT_DECODED)


def decode(file: Path | bytes, name: str) -> np.ndarray:
    """The upright grey or BGR pixels of a file or of its content, in 8 or 16 bits."""
    with _explained(name), closing(_open(file, name)) as picture:
        if not _suits_opencv(picture):
            return pixels_of(picture, name, close=True)
        data = np.frombuffer(file if isinstance(file, bytes) else file.read_bytes(), np.uint8)
        image = cv2.imdecode(data, cv2.IMREAD_COLOR | cv2.IMREAD_ANYDEPTH)
        if image is None:
            raise InputError(f'{name}: cannot read the picture: it is cut short or damaged')
        return image


def animation(path: Path) -> Generator[tuple[float, np.ndarray]]:
    """Each frame's time in seconds, and its pixels as `decode` gives them.

    FFmpeg would give only the first frame of a GIF that states no durations.
    """
    with _explained(str(path)), closing(_open(path, str(path))) as picture:
        time_ms = 0
        for frame in ImageSequence.Iterator(picture):
            yield time_ms / 1000, pixels_of(frame, str(path))
            duration_ms = frame.info.get('duration', 0)
            time_ms += duration_ms if duration_ms > 10 else _USUAL_FRAME_MS


def pixels_of(picture: Image.Image, name: str, close: bool = False) -> np.ndarray:
    """Like `decode`, for a PIL image. With `close`, its memory is freed as early as possible."""
    check_size(*picture.size, name)
    with _explained(name):
        # The AVIF decoder consults Pillow's limit again while it decodes.
        with _our_limit() if picture.format == 'AVIF' else nullcontext():
            picture.load()  # which already turns a TIFF
        matrix = None
        # Viewers show a picture whose EXIF is broken as it is stored.
        with suppress(TypeError, *_DAMAGE):
            matrix = _EXIF_MATRICES.get(picture.getexif().get(ExifTags.Base.Orientation, 1))
        if picture.mode not in ('RGB', 'RGBA', 'L', 'F') and not picture.mode.startswith('I'):
            stored = picture
            picture = stored.convert('RGBA' if stored.has_transparency_data else 'RGB')
            if close:
                stored.close()
        image = _samples(picture)
    if close:
        picture.close()
    image = image if matrix is None else oriented(image, np.array(matrix))
    return np.require(image, requirements='W')


def _samples(picture: Image.Image) -> np.ndarray:
    if picture.mode == 'F' or picture.mode.startswith('I'):
        # Pillow's conversion would clip these at 255.
        samples = np.asarray(picture)
        if picture.mode == 'F' or samples.min() < 0 or samples.max() > 0xFFFF:
            raise ValueError('32-bit samples have no agreed white; save it with 8 or 16 bits')
        return samples.astype(np.uint16, copy=False)
    if picture.mode == 'L':
        return np.asarray(picture)
    data = picture.tobytes('raw', 'BGR')
    return np.frombuffer(data, np.uint8).reshape(picture.height, picture.width, 3)


def _suits_opencv(picture: ImageFile.ImageFile) -> bool:
    """OpenCV is quicker on JPEG, and keeps the low byte of 16-bit colour, which Pillow drops."""
    if picture.format in ('JPEG', 'MPO'):
        return True
    deep = any(mark in str(tile.args) for tile in picture.tile for mark in (';16', '65535'))
    return deep and picture.format in ('PNG', 'PPM', 'TIFF') and picture.mode in ('RGB', 'RGBA')


def _open(file: Path | bytes, name: str) -> ImageFile.ImageFile:
    def source() -> Path | io.BytesIO:
        return io.BytesIO(file) if isinstance(file, bytes) else file

    try:
        with _our_limit():
            picture = Image.open(source())
    except UnidentifiedImageError:
        # The class is used directly, since registering it would change the host program's Pillow.
        from pillow_heif import HeifImageFile

        try:
            picture = HeifImageFile(source())
        except SyntaxError:
            raise _unknown(name) from None
    try:
        # A camera's raw file is a TIFF whose first page is only a thumbnail.
        thumbnail = getattr(picture, 'tag_v2', {}).get(ExifTags.Base.NewSubfileType) == 1
        if thumbnail or picture.format in _NOT_DECODED:
            raise _unknown(name)
        check_size(*picture.size, name)
    except InputError:
        picture.close()
        raise
    return picture


def _unknown(name: str) -> InputError:
    return UnknownFormatError(f'{name}: not in a format that can be read')


@contextmanager
def _our_limit() -> Iterator[None]:
    """Lift Pillow's limit for a moment. It is global, and below the size of a phone's picture."""
    with _LIMIT_LOCK:
        # The AVIF decoder allows half of the figure.
        before, Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS, 2 * MAX_PIXELS
        try:
            yield
        finally:
            Image.MAX_IMAGE_PIXELS = before


@contextmanager
def _explained(name: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except Image.DecompressionBombError, Image.DecompressionBombWarning:
        raise too_large(name) from None
    except _DAMAGE as error:
        cause = getattr(error, 'strerror', None) or str(error).strip()
        raise InputError(f'{name}: cannot read the picture: {cause}') from None
