"""The folders of skins, backgrounds, light probes and poses that a user names.

Files are listed at once, so a wrong folder fails early, and are read on first use. What has been
read is kept by the process and not by the library, which therefore pickles as a few paths.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import cv2
import numpy as np

from mmhandlift.errors import InputError
from mmhandlift.synth.captured import read_captured

Folder = str | Path | Sequence[str | Path] | None
_PICTURES = ('.jpg', '.jpeg', '.png', '.webp', '.bmp')
# MakeHuman keeps normal and specular maps beside its skins.
_NOT_SKINS = ('_nrm', '_normal', '_spec', '_specular')
_SKIN_PX = 2048
_MAX_BACKGROUND_PX = 1280


@dataclass(frozen=True)
class Library:
    """The files of each kind, and the captured poses. An empty kind is made up procedurally."""

    skins: tuple[Path, ...]
    backgrounds: tuple[Path, ...]
    light_probes: tuple[Path, ...]
    poses: tuple[np.ndarray, ...]

    @classmethod
    def from_folders(
        cls, skins: Folder, backgrounds: Folder, light_probes: Folder, poses: Folder
    ) -> Library:
        """List each folder and those inside it."""
        captured = tuple(
            p for file in _list('poses', poses, ('.json',)) for p in read_captured(file)
        )
        if poses is not None and not captured:
            raise InputError(f'The poses folder {poses} holds no list of poses with "joints_mm"')
        return cls(
            _list('skins', skins, _PICTURES, lambda stem: not stem.endswith(_NOT_SKINS)),
            _list('backgrounds', backgrounds, _PICTURES),
            _list('light probes', light_probes, ('.npy', '.hdr')),
            captured,
        )


@lru_cache(maxsize=32)
def read_skin(path: Path) -> np.ndarray:
    """A skin as a square whose side is a power of two."""
    image = _read(path)
    side = min(_SKIN_PX, 1 << (max(image.shape[:2]) - 1).bit_length())
    return cv2.resize(image, (side, side), interpolation=cv2.INTER_AREA)


@lru_cache(maxsize=128)
def read_background(path: Path) -> np.ndarray:
    """A picture, shrunk if it is large."""
    image = _read(path)
    shrink = _MAX_BACKGROUND_PX / max(image.shape[:2])
    if shrink >= 1:
        return image
    size = [max(round(side * shrink), 1) for side in image.shape[1::-1]]
    return cv2.resize(image, size, interpolation=cv2.INTER_AREA)


def read_probe(path: Path) -> np.ndarray:
    """A panorama of linear light, as ``(H, W, 3)`` BGR. A `.npy` file holds RGB."""
    try:
        probe = np.load(path)[..., ::-1] if path.suffix == '.npy' else _read(path, -1)
        probe = probe.astype(np.float32)
    except (OSError, ValueError, EOFError, IndexError) as error:
        raise InputError(f'Cannot read the light probe {path}: {error}') from error
    if probe.ndim != 3 or probe.shape[2] != 3 or not np.isfinite(probe).all() or not probe.any():
        raise InputError(f'The light probe {path} must be finite light of shape (H, W, 3)')
    return np.maximum(probe, 0)


def _read(path: Path, flags: int = cv2.IMREAD_COLOR) -> np.ndarray:
    image = cv2.imread(str(path), flags)
    if image is None:
        raise InputError(f'Cannot read {path} as a picture')
    return image


def _list(
    kind: str,
    folder: Folder,
    suffixes: tuple[str, ...],
    wanted: Callable[[str], bool] = lambda stem: True,
) -> tuple[Path, ...]:
    if folder is None:
        return ()
    if not isinstance(folder, str | Path):
        return tuple(file for each in folder for file in _list(kind, each, suffixes, wanted))
    root = Path(folder).expanduser().resolve()
    if not root.is_dir():
        raise InputError(f'The {kind} folder {folder} does not exist')
    files = sorted(
        path
        for path in root.rglob('[!.]*')
        if path.suffix.lower() in suffixes and wanted(path.stem.lower())
    )
    if not files:
        raise InputError(f'The {kind} folder {folder} holds no {", ".join(suffixes)} file')
    return tuple(files)
