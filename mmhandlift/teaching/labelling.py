"""The teacher's walk through folders of photographs and clips."""

import glob
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

import numpy as np
from rich.progress import track

from mmhandlift.errors import InputError
from mmhandlift.inference.detector import Detector, NetworkDetector
from mmhandlift.inference.network import ModelFiles
from mmhandlift.inference.runtimes import open_network
from mmhandlift.media.pictures import read_picture
from mmhandlift.media.video import open_video
from mmhandlift.teaching.labels import Picture, write_labels
from mmhandlift.teaching.teacher import Proposal, Reading, Teacher, distinct, mediapipe_crop

# Neighbouring frames teach little more than one of them.
_FRAME_STEP = 3
_MIN_DETECTOR_SCORE, _MIN_PRESENCE_TO_TRACK = 0.3, 0.8


def label_folders(
    folders: Sequence[Path], out_dir: Path, teacher: Path, finder: str | None, weights: str | None
) -> None:
    """Label each folder as a new group of `out_dir`, with the help of a detector of ours."""
    for folder in folders:
        if not folder.is_dir():
            raise InputError(f'{folder}: no such folder')
        for earlier in out_dir.glob(f'*/{glob.escape(folder.name)}*'):
            raise InputError(f'{earlier} exists; remove it, or name another --out-dir')
    ours = NetworkDetector(open_network(ModelFiles.of('finder', finder, weights)))
    pictures = read_folders(folders, Teacher(teacher), ours)
    write_labels(track(pictures, 'Labelling', total=None), out_dir)


def read_folders(folders: Sequence[Path], teacher: Teacher, ours: Detector) -> Iterator[Picture]:
    """Every photograph and some frames of every clip. A folder's name is their group."""
    for folder in folders:
        for path in sorted(folder.rglob('*')):
            source = path.relative_to(folder).with_suffix('').as_posix()
            if path.suffix in ('.jpg', '.png', '.webp'):
                image = read_picture(path)
                yield Picture(folder.name, source, source, image, _read(image, teacher, ours))
            elif path.suffix in ('.mkv', '.mp4'):
                readings: list[Reading] = []
                with open_video(path) as clip:
                    for index, (_, image) in islice(enumerate(clip.frames), 0, None, _FRAME_STEP):
                        readings = _read(image, teacher, ours, readings)
                        yield Picture(folder.name, source, f'{source}_{index:05}', image, readings)


def _read(
    image: np.ndarray, teacher: Teacher, ours: Detector, before: Sequence[Reading] = ()
) -> list[Reading]:
    """Read the teacher's own proposals and the last frame's hands, then what only we detect."""
    tracked = [
        Proposal(mediapipe_crop(reading.keypoints_px), reading.proposal.score)
        for reading in before
        if reading.presence > _MIN_PRESENCE_TO_TRACK
    ]
    readings = teacher.read(image, distinct([*teacher.propose(image), *tracked]))
    for roi in ours([image], _MIN_DETECTOR_SCORE)[0]:
        crop = roi.crop
        hands = (each.keypoints_px.mean(axis=0) for each in readings if each.presence > 0.5)
        if all(np.hypot(x - crop.x, y - crop.y) >= 0.3 * crop.size for x, y in hands):
            upright = Proposal(crop) if roi.box is None else teacher.turn_upright(image, crop)
            readings += teacher.read(image, [upright])
    return readings
