"""The folders that labelling tools export."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from fakes import write_coco

from mmhandlift.datasets.coco import CocoHandDataset
from mmhandlift.datasets.labelled import LabelledHandDataset
from mmhandlift.datasets.mix import HandMix
from mmhandlift.errors import InputError

pytestmark = pytest.mark.usefixtures('mmpose_scope')


@pytest.fixture(scope='module')
def source(tmp_path_factory):
    return write_coco(tmp_path_factory.mktemp('source'), count=20)[0]


def copy_pictures(source, folder, numbers):
    folder.mkdir(parents=True, exist_ok=True)
    for number in numbers:
        shutil.copy(source.parent / 'pictures' / f'{number}.png', folder)


def export_coco(source, path, pictures, numbers, categories):
    copy_pictures(source, pictures, numbers)
    coco = json.loads(source.read_text())
    images = [dict(coco['images'][n], file_name=f'{n}.png') for n in numbers]
    hands = [coco['annotations'][n] for n in numbers]
    path.parent.mkdir(exist_ok=True)
    path.write_text(json.dumps(dict(images=images, annotations=hands, categories=categories)))


def export_yolo(source, pictures, numbers, track=''):
    copy_pictures(source, pictures, numbers)
    labels = Path(*('labels' if part == 'images' else part for part in pictures.parts))
    labels.mkdir(parents=True)
    for number in numbers:
        hand = json.loads(source.read_text())['annotations'][number]
        values = (np.reshape(hand['keypoints'], (21, 3)) / (320, 320, 1)).ravel()
        line = f'0 0.5 0.5 0.3 0.3 {" ".join(map(str, values))}{track}'
        (labels / f'{number}.txt').write_text(line)


def plain(source, root, train, val):
    for name, numbers in dict(train=train, val=val).items():
        export_coco(source, root / f'{name}.json', root, numbers, [])


def cvat(source, root, train, val):
    categories = [dict(id=1, name='skeleton', keypoints=[str(n + 1) for n in range(21)])]
    for name, numbers in dict(Train=train, Validation=val).items():
        path = root / 'annotations' / f'person_keypoints_{name}.json'
        export_coco(source, path, root / 'images' / name, numbers, categories)


def roboflow(source, root, train, val):
    points = [f'new-point-{n}' for n in range(21)]
    categories = [dict(id=0, name='my-hands'), dict(id=1, name='fist', keypoints=points)]
    for name, numbers in dict(train=train, valid=val, test=[9]).items():
        path = root / 'archive' / name / '_annotations.coco.json'
        export_coco(source, path, path.parent, numbers, categories)


def yolo(pictures, entry):
    def export(source, root, train, val):
        for name, numbers in dict(train=train, val=val).items():
            export_yolo(source, root / pictures.format(name), numbers, ' 5' * ('txt' in entry))
            listed = [f'data/{pictures.format(name)}/{number}.png\n' for number in numbers]
            (root / f'{name}.txt').write_text(''.join(listed))
        splits = f'train: {entry.format("train")}\nval: {entry.format("val")}\ntest:\n'
        rest = 'path: ../datasets/hands\nkpt_shape: [21, 3]\nnames:\n  0: hand\n'
        (root / 'data.yaml').write_text(splits + rest)

    return export


EXPORTS = dict(
    plain=plain,
    cvat=cvat,
    roboflow=roboflow,
    ultralytics=yolo('images/{}', 'images/{}'),
    ultralytics_by_split=yolo('{}/images', '{}'),
    roboflow_yolo=yolo('{}/images', '../{}/images'),
    cvat_yolo=yolo('images/{}', '{}.txt'),
)


def numbers(dataset):
    return [int(Path(sample['img_path']).stem) for sample in dataset]


@pytest.mark.parametrize('kind', EXPORTS)
def test_an_export_is_read_as_it_comes(source, tmp_path, kind):
    EXPORTS[kind](source, tmp_path, [0, 1, 2], [3, 4])
    true = CocoHandDataset(source)
    for split, wanted in dict(train=[0, 1, 2], val=[3, 4]).items():
        dataset = LabelledHandDataset(tmp_path, split)
        assert numbers(dataset) == wanted
        for sample, number in zip(dataset, wanted, strict=True):
            np.testing.assert_allclose(sample['keypoints'], true[number]['keypoints'], atol=1e-3)
    assert numbers(LabelledHandDataset(tmp_path, 'test')) == ([9] if kind == 'roboflow' else [3, 4])


def test_a_single_split_is_shared_nine_to_one(source):
    train, val, test = (LabelledHandDataset(source, split) for split in ('train', 'val', 'test'))
    assert (len(train), len(val)) == (18, 2)
    assert sorted(numbers(train) + numbers(val)) == numbers(test) == list(range(20))
    for sample, number in zip(val, numbers(val), strict=True):
        np.testing.assert_array_equal(sample['joints_cam_mm'], test[number]['joints_cam_mm'])


def test_a_few_pictures_all_go_to_training(tmp_path):
    path, _ = write_coco(tmp_path, count=2)
    yours = dict(type='LabelledHandDataset', data_root=tmp_path)
    mix = HandMix(dict(train=yours, val=dict(yours, split='val')))
    assert mix.spans == dict(train=range(2))
    shutil.copy(path, tmp_path / 'corrected.json')
    with pytest.raises(InputError, match=r'corrected\.json and .*labels\.json could each be'):
        LabelledHandDataset(tmp_path)


def test_a_folder_with_no_labels_says_what_it_needs(tmp_path):
    (tmp_path / 'photo.json').write_text('[]')
    with pytest.raises(InputError, match='has no labels: neither COCO'):
        LabelledHandDataset(tmp_path)


@pytest.mark.parametrize(
    ('line', 'cause'),
    [
        ('0 1 1 1 1 0.5 0.5 2', r'8 values on line 1 of .*1\.txt'),
        ('0 1 1 1 1' + ' 90 80 2' * 21, r'line 1 of .*1\.txt are pixels'),
        ('0 a b c d', r"1\.txt.*'a'"),
    ],
)
def test_a_bad_yolo_line_is_named(source, tmp_path, line, cause):
    EXPORTS['ultralytics'](source, tmp_path, [0, 1], [2])
    (tmp_path / 'labels' / 'train' / '1.txt').write_text(line)
    with pytest.raises(InputError, match=cause):
        LabelledHandDataset(tmp_path)
