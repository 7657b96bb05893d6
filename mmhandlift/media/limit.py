"""The largest picture that is decoded."""

from mmhandlift.errors import InputError

#: The limit for a picture or a frame. The largest photograph from a phone has 200 million pixels.
MAX_PIXELS = 250_000_000


def too_large(name: object) -> InputError:
    """The error for a picture that is past the limit."""
    return InputError(f'{name}: larger than the limit of {MAX_PIXELS:,} pixels')


def check_size(width: int, height: int, name: object) -> None:
    """Refuse a picture that is past the limit."""
    if width * height > MAX_PIXELS:
        raise too_large(name)
