import argparse
import json
import subprocess
import sys

import cv2
import numpy as np
import pytest

from mmhandlift.cli import synth as command
from mmhandlift.errors import InputError
from mmhandlift.geometry import camera_matrix, project
from mmhandlift.skeleton import from_layout
from mmhandlift.synth import Renderer


def synth(*arguments):
    parser = argparse.ArgumentParser()
    command.add_arguments(parser)
    command.run(parser.parse_args([*map(str, arguments)]))


def test_a_written_set_holds_the_scenes(tmp_path):
    synth(tmp_path, '--count', 6, '--seed', 3, '--size', 96, 64, '--format', 'png')
    labels = json.loads((tmp_path / 'labels.json').read_text())
    assert (labels['info']['format_version'], labels['info']['seed']) == (1, 3)
    assert len(labels['images']) == 6
    assert len({hand['id'] for hand in labels['annotations']}) == len(labels['annotations']) > 0
    for index, image in enumerate(labels['images']):
        scene = Renderer().render_scene((3, index), (96, 64))
        assert np.array_equal(cv2.imread(str(tmp_path / image['file_name'])), scene.image)
        assert np.array_equal(cv2.imread(str(tmp_path / image['mask_file']), -1), scene.mask)
        intrinsics = camera_matrix(*image['cam_param']['focal'], *image['cam_param']['princpt'])
        written = [hand for hand in labels['annotations'] if hand['image_id'] == image['id']]
        assert len(written) == len(scene.hands)
        for hand in written:
            truth, joints = scene.hands[hand['mask_value'] - 1], np.array(hand['joint_cam'])
            keypoints = np.reshape(hand['keypoints'], (21, 3))
            assert hand['hand_type'] == truth.side
            assert from_layout(joints, 'coco') == pytest.approx(truth.joints_cam_mm, abs=1e-3)
            assert project(joints, intrinsics) == pytest.approx(keypoints[:, :2], abs=0.01)


def test_a_users_files_are_left_alone(tmp_path):
    mine = tmp_path / 'labels.json'
    mine.write_text('mine')
    for target in (tmp_path, mine, mine / 'inside'):
        with pytest.raises(InputError, match=tmp_path.name):
            synth(target, '--count', 1, '--size', 32, 32)
    assert mine.read_text() == 'mine'
    assert list(tmp_path.iterdir()) == [mine]


@pytest.mark.parametrize(
    'arguments', [('--count', 0), ('--seed', -1), ('--size', 0, 5), ('--hands', 99)]
)
def test_bad_arguments_write_nothing(tmp_path, arguments):
    with pytest.raises(InputError):
        synth(tmp_path / 'set', *arguments)
    assert not (tmp_path / 'set').exists()


def test_the_command_imports_nothing_heavy():
    code = 'import sys, mmhandlift.cli.synth; assert "numpy" not in sys.modules'
    subprocess.run([sys.executable, '-c', code], check=True)
