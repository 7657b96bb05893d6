"""Whatever is written in a format comes back from its reader."""

import json
import tempfile
from pathlib import Path

import numpy as np
import pytest
from fakes import (
    RHD_CAMERA,
    write_coco,
    write_dexter_object,
    write_freihand,
    write_interhand,
    write_rhd,
    write_stb,
)
from hypothesis import given, settings
from hypothesis import strategies as st

from mmhandlift.datasets.coco import CocoHandDataset
from mmhandlift.datasets.dexter_object import DexterObjectDataset
from mmhandlift.datasets.freihand import FreiHANDDataset
from mmhandlift.datasets.interhand import InterHandDataset
from mmhandlift.datasets.labelled import LabelledHandDataset
from mmhandlift.datasets.rhd import RHDDataset
from mmhandlift.datasets.stb import STBDataset
from mmhandlift.errors import InputError
from mmhandlift.geometry import project
from mmhandlift.skeleton import FINGERTIPS, joint_names, to_layout

few = settings(max_examples=8)
seeds, counts = st.integers(0, 2**16), st.integers(1, 4)
tops = st.sampled_from(['.', 'download', '手 (1)'])
newlines = st.sampled_from(['\n', '\r\n'])


def column(dataset, key):
    return np.concatenate([sample[key] for sample in dataset])


@few
@given(seeds, counts, tops, st.sampled_from(['.pickle', '.mat']))
def test_rhd(seed, count, top, suffix):
    with tempfile.TemporaryDirectory() as root:
        hands = write_rhd(Path(root, top), count=count, suffix=suffix, seed=seed).reshape(-1, 21, 3)
        dataset = RHDDataset(root, hands='both')
    np.testing.assert_allclose(column(dataset, 'joints_cam_mm'), hands, atol=1e-3)
    pixels = project(hands, RHD_CAMERA)
    np.testing.assert_allclose(column(dataset, 'keypoints')[:, 1:], pixels[:, 1:], atol=1e-3)


@few
@given(seeds, counts, tops, st.sampled_from(['.', 'images']))
def test_stb(seed, count, top, images):
    with tempfile.TemporaryDirectory() as root:
        poses = write_stb(Path(root, top), ['B1Random'], count, images, seed)
        dataset = STBDataset(root, cameras='BB_left', sequences='B1Random')
    np.testing.assert_allclose(column(dataset, 'joints_cam_mm'), poses, atol=1e-3)


@few
@given(
    seeds, st.permutations(range(4)), newlines, st.sampled_from(['utf-8', 'utf-8-sig', 'utf-16'])
)
def test_coco(seed, order, newline, encoding):
    with tempfile.TemporaryDirectory() as root:
        path, hands = write_coco(Path(root), 4, seed)
        coco = json.loads(path.read_text())
        coco['annotations'] = [coco['annotations'][index] for index in order]
        path.write_text(json.dumps(coco, indent=1), encoding, newline=newline)
        dataset = CocoHandDataset(path)
    np.testing.assert_allclose(column(dataset, 'joints_cam_mm'), hands[order], atol=1e-3)
    assert [int(Path(sample['img_path']).stem) for sample in dataset] == order
    assert column(dataset, 'hand_side').tolist() == [index % 2 for index in order]


@few
@given(
    seeds,
    st.permutations(range(21)),
    st.sampled_from([1, 0.1, 0.001]),
    st.sampled_from([(1, 1, 1), (1, -1, -1)]),
    st.sampled_from([0.5, 1, 3]),
)
def test_coco_in_any_named_order_unit_axes_and_size(seed, order, unit, axes, zoom):
    with tempfile.TemporaryDirectory() as root:
        path, hands = write_coco(Path(root), seed=seed)
        coco = json.loads(path.read_text())
        coco['categories'][0]['keypoints'] = [joint_names('coco')[index] for index in order]
        for image in coco['images']:
            image.update(width=320 * zoom, height=320 * zoom)
        for hand in coco['annotations']:
            keypoints = np.reshape(hand['keypoints'], (21, 3))[order] * (zoom, zoom, 1)
            joints = np.array(hand['joint_cam'])[order] * unit * axes
            hand.update(keypoints=keypoints.ravel().tolist(), joint_cam=joints.tolist())
        path.write_text(json.dumps(coco))
        dataset = CocoHandDataset(path)
    np.testing.assert_allclose(column(dataset, 'joints_cam_mm'), hands, atol=1e-3)
    pixels = project(hands, RHD_CAMERA)
    np.testing.assert_allclose(column(dataset, 'keypoints')[:, 1:], pixels[:, 1:], atol=1e-3)


@few
@given(seeds, tops, st.permutations(range(21)), st.sampled_from([2, 3]), newlines)
def test_yolo(seed, top, order, columns, newline):
    with tempfile.TemporaryDirectory() as root:
        _, hands = write_coco(folder := Path(root, top), seed=seed)
        (folder / 'labels.json').unlink()
        pixels = project(to_layout(hands, 'coco'), RHD_CAMERA)
        for index, points in enumerate(pixels):
            values = np.column_stack([points[order] / 320, np.full(21, 2)])[:, :columns]
            line = ' '.join(map(str, [index % 2, 0.5, 0.5, 0.4, 0.4, *values.ravel()]))
            (folder / 'pictures' / f'{index}.txt').write_text(line + '\n\n', newline=newline)
        names = [joint_names('coco')[index] for index in order]
        settings = f'train: pictures\nkpt_shape: [21, {columns}]\nnames: [Left, Right]\n'
        (folder / 'data.yaml').write_text(f'{settings}kpt_names: {dict.fromkeys((0, 1), names)}')
        dataset = LabelledHandDataset(root)
    np.testing.assert_allclose(to_layout(column(dataset, 'keypoints'), 'coco'), pixels, atol=1e-3)
    assert column(dataset, 'hand_side').tolist() == [0, 1, 0]


@few
@given(seeds, counts, tops, st.sampled_from([('train', 'training', 4), ('test', 'evaluation', 1)]))
def test_freihand(seed, count, top, split):
    with tempfile.TemporaryDirectory() as root:
        hands = write_freihand(Path(root, top), split[1], count, seed)
        dataset = FreiHANDDataset(root, split[0])
    expected = np.concatenate([hands] * split[2])
    np.testing.assert_allclose(column(dataset, 'joints_cam_mm'), expected, atol=1e-3)
    pixels = project(expected, dataset[0]['intrinsics'])
    np.testing.assert_allclose(column(dataset, 'keypoints')[:, 1:], pixels[:, 1:], atol=1e-3)
    assert set(column(dataset, 'hand_side')) == {1}


@few
@given(seeds, tops, st.sampled_from(['train', 'val', 'test']))
def test_interhand(seed, top, split):
    with tempfile.TemporaryDirectory() as root:
        hands = write_interhand(Path(root, top), split, seed).reshape(4, 21, 3)[[0, 1, 3]]
        dataset = InterHandDataset(root, split)
    np.testing.assert_allclose(column(dataset, 'joints_cam_mm'), hands, atol=1e-3)
    pixels = project(hands, RHD_CAMERA)
    np.testing.assert_allclose(column(dataset, 'keypoints')[:, 1:], pixels[:, 1:], atol=1e-3)
    assert column(dataset, 'hand_side').tolist() == [0, 1, 1]
    assert ('crop' in dataset[0]) == (split != 'train')


@few
@given(seeds, counts, tops, newlines, st.sampled_from(['', ' ', '\t']), st.booleans())
def test_dexter_object(seed, count, top, newline, space, marked):
    tips = np.random.default_rng(seed).uniform((-80, -80, 400), (80, 80, 700), (count, 8, 3))
    lines = (''.join(f'{x},{space}{y},{space}{z};{space}' for x, y, z in frame) for frame in tips)
    text = ''.join(line + newline for line in lines).encode('utf-8-sig' if marked else 'utf-8')
    with tempfile.TemporaryDirectory() as root:
        write_dexter_object(Path(root, top), 'Pinch', text)
        read = column(DexterObjectDataset(root, 'Pinch'), 'joints_cam_mm')[:, FINGERTIPS]
    # The move to the colour camera is rigid, so it keeps the distances between fingertips.
    spans = (np.linalg.norm(np.diff(each, axis=1), axis=2) for each in (read, tips[:, :5]))
    np.testing.assert_allclose(*spans, rtol=1e-3)


@pytest.mark.parametrize(
    ('read', 'name'),
    [
        (lambda root: CocoHandDataset(root / 'a.json'), 'a.json'),
        (STBDataset, 'B2Counting_SK.mat'),
        (DexterObjectDataset, 'Grasp13D.txt'),
    ],
)
def test_a_missing_label_file_is_named(tmp_path, read, name):
    for folder in ('labels', 'data'):
        (tmp_path / folder).mkdir()
    with pytest.raises(InputError, match=f'label file is missing: .*{name}'):
        read(tmp_path)
