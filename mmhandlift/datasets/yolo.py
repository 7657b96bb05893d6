"""Hands in Ultralytics' YOLO-pose folders, as it, CVAT and Roboflow write them."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from mmhandlift.datasets.coco import Json, parse_coco
from mmhandlift.datasets.file_dataset import Labels
from mmhandlift.datasets.label_files import naming_faults
from mmhandlift.errors import InputError
from mmhandlift.media import picture_decoder

# A line starts with a class and a box.
_HEAD = 5


def read_settings(path: Path) -> dict[str, Any]:
    """The contents of a dataset's YAML file."""
    try:
        settings = yaml.safe_load(path.read_bytes())
    except yaml.YAMLError as error:
        raise InputError(f'{path}: not valid YAML: {error}') from error
    return settings if isinstance(settings, dict) else {}


def read_yolo(path: Path, split: str, layout: str | None = None) -> Labels:
    """Read the pictures that a dataset's YAML file lists under the key `split`."""
    settings = read_settings(path)
    with naming_faults(path):
        entries = settings[split] if isinstance(settings[split], list) else [settings[split]]
        # `path` is relative to a setting of the machine that wrote it, so it comes second.
        roots = [path.parent, path.parent / (settings.get('path') or '')]
        pictures = [picture for entry in entries for picture in _pictures(_locate(entry, roots))]
        images = [dict(id=index, file_name=str(each)) for index, each in enumerate(pictures)]
        annotations = [
            dict(annotation, image_id=index)
            for index, picture in enumerate(pictures)
            for annotation in _annotations(picture, *settings['kpt_shape'])
        ]
        joint_names = _by_class(settings.get('kpt_names'))
        categories = [
            dict(id=key, name=name, keypoints=joint_names.get(key) or joint_names.get(name))
            for key, name in _by_class(settings.get('names')).items()
        ]
        coco = dict(images=images, annotations=annotations, categories=categories)
        return parse_coco(coco, Path(), layout)


def _by_class(values: list[Any] | dict[Any, Any] | None) -> dict[Any, Any]:
    return values if isinstance(values, dict) else dict(enumerate(values or ()))


def _locate(entry: str, roots: list[Path]) -> Path:
    """Roboflow starts its paths with ``../``, and CVAT with ``data/``, which are not there."""
    entry = entry.replace('\\', '/')
    for name in (entry.removeprefix('../'), entry, entry.removeprefix('data/')):
        for root in roots:
            if (root / name).exists():
                return (root / name).absolute()
    raise ValueError(f'{entry} is listed, and is not in {roots[0]}')


def _pictures(source: Path) -> list[Path]:
    if source.is_dir():
        return sorted(filter(picture_decoder.has_picture_suffix, source.rglob('[!.]*')))
    lines = map(str.strip, source.read_text(encoding='utf-8-sig').splitlines())
    return [_locate(line, [source.parent]) for line in lines if line]


def _label_file(picture: Path) -> Path:
    """It is under ``labels`` where the picture is under ``images``, or else beside it."""
    beside = picture.with_suffix('.txt')
    for folder in picture.parents:
        if folder.name == 'images' and folder.with_name('labels').is_dir():
            return folder.with_name('labels') / beside.relative_to(folder)
    return beside


def _annotations(picture: Path, count: int, columns: int) -> Iterator[Json]:
    """A picture with no label file holds no hand."""
    path = _label_file(picture)
    if not path.is_file():
        return
    size = np.array(picture_decoder.upright_size(picture))
    for number, line in enumerate(path.read_text(encoding='utf-8-sig').splitlines(), 1):
        if not (fields := line.split()):
            continue
        where, end = f'on line {number} of {path}', _HEAD + count * columns
        # CVAT may add a track's number at the end.
        if len(fields) not in (_HEAD, end, end + 1):
            raise ValueError(f'there are {len(fields)} values {where}, and kpt_shape needs {end}')
        with naming_faults(path):
            values = np.array(fields, float)
        centre, extent = values[1:_HEAD].reshape(2, 2) * size
        points = values[_HEAD:end].reshape(-1, columns)
        if np.nanmax(points[:, :2], initial=0) > 2:
            raise ValueError(f'the joints {where} are pixels, and must be shares of the picture')
        labelled = points[:, 2] > 0 if columns == 3 else (points >= 0).all(1) & points.any(1)
        yield dict(
            id=where,
            category_id=int(values[0]),
            bbox=[*(centre - extent / 2), *extent],
            keypoints=np.column_stack([points[:, :2] * size, labelled]).tolist(),
        )
