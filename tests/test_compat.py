import subprocess
import sys

import pytest
import torch


def python(code, cwd):
    done = subprocess.run([sys.executable, '-c', code], cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.splitlines()[-1]


def test_mmposes_inferencer_runs_our_config_as_a_scripts_first_import(
    tiny_pose, fake_data, tmp_path
):
    picture = next(fake_data.rglob('color/00000.png'))
    code = f"""
from mmpose.apis import MMPoseInferencer
inferencer = MMPoseInferencer(pose2d='{tiny_pose[0]}', pose2d_weights='{tiny_pose[1]}')
result = next(inferencer('{picture}', vis_out_dir='drawn', draw_heatmap=True))
print(len(result['predictions'][0][0]['keypoints']))
"""
    assert python(code, tmp_path) == '21'
    assert (tmp_path / 'drawn' / '00000.png').is_file()


def test_starting_python_imports_nothing_of_ours(tmp_path):
    assert python("import sys; print('mmhandlift' in sys.modules)", tmp_path) == 'False'


def test_the_stand_in_steps_aside_for_a_compiled_mmcv(tmp_path):
    (tmp_path / 'mmcv').mkdir()
    (tmp_path / 'mmcv' / '__init__.py').touch()
    (tmp_path / 'mmcv' / '_ext.py').write_text("nms = 'compiled'")
    assert python('import mmcv._ext; print(mmcv._ext.nms)', tmp_path) == 'compiled'


def test_nms_works_and_other_ops_name_the_cure():
    from mmcv.ops import nms, roi_align

    boxes = torch.tensor([[0.0, 0, 10, 10], [1, 1, 10, 10], [20, 20, 30, 30]])
    assert nms(boxes, torch.tensor([0.5, 0.9, 0.7]), 0.5)[1].tolist() == [1, 2]
    with pytest.raises(NotImplementedError, match=r'roi_align_forward.*pip install'):
        roi_align(torch.zeros(1, 1, 8, 8), torch.zeros(1, 5), 2)
