import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch


def python(code, cwd, *options):
    command = [sys.executable, *options, '-c', code]
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.splitlines()[-1]


def test_mmposes_inferencer_draws_as_a_scripts_first_import(tiny_pose, fake_data, tmp_path):
    picture = next(fake_data.rglob('color/00000.png'))
    code = f"""
from mmpose.apis import MMPoseInferencer
inferencer = MMPoseInferencer('{tiny_pose[0]}', '{tiny_pose[1]}', det_model='whole_image')
result = next(inferencer('{picture}', vis_out_dir='drawn', draw_heatmap=True, kpt_thr=0))
print(len(result['predictions'][0][0]['keypoints']))
"""
    assert python(code, tmp_path) == '21'
    assert (tmp_path / 'drawn' / '00000.png').is_file()


def test_a_program_that_never_imports_openmmlab_loads_and_changes_nothing(tmp_path):
    code = """
import importlib.util, pkgutil, sys
assert importlib.util.find_spec('mmengine') and importlib.util.find_spec('mmpose')
print('mmhandlift' in sys.modules, hasattr(pkgutil, 'find_loader'))
"""
    assert python(code, tmp_path) == 'False False'


def test_the_hook_imports_nothing_but_itself():
    startup = Path(__file__).parents[1] / 'startup'
    code = f"""
import sys
before = set(sys.modules)
{(startup / 'mmhandlift.pth').read_text()}
print(*set(sys.modules) - before)
"""
    assert python(code, startup, '-SB') == '_mmhandlift_startup'


def test_a_compiled_mmcv_keeps_its_ops_and_mmengine_can_find_them(tmp_path):
    (tmp_path / 'mmcv').mkdir()
    (tmp_path / 'mmcv' / '__init__.py').touch()
    (tmp_path / 'mmcv' / '_ext.py').write_text("nms = 'compiled'")
    code = """
from mmengine.utils.dl_utils import mmcv_full_available
available = mmcv_full_available()
import mmcv._ext
print(available, mmcv._ext.nms)
"""
    assert python(code, tmp_path) == 'True compiled'


def test_mmcv_can_ask_for_its_ops():
    from mmcv.utils.ext_loader import check_ops_exist

    assert check_ops_exist()


@pytest.mark.parametrize('radius', [np.array([3]), torch.tensor([3]), 3])
def test_the_opencv_visualizer_draws_a_circle(radius):
    from mmpose.visualization import PoseLocalVisualizer

    visualizer = PoseLocalVisualizer(backend='opencv')
    visualizer.set_image(np.zeros((9, 9, 3)))
    visualizer.draw_circles(np.array([4, 4]), radius=radius, face_colors=(255, 0, 0))
    assert visualizer.get_image()[4, :, 0].nonzero()[0].tolist() == [1, 2, 3, 4, 5, 6, 7]


def test_the_3d_visualizer_reads_its_figure():
    from mmengine.structures import InstanceData
    from mmpose.structures import PoseDataSample
    from mmpose.visualization import Pose3dLocalVisualizer

    sample = PoseDataSample(pred_instances=InstanceData(keypoints=np.zeros((1, 1, 3))))
    visualizer = Pose3dLocalVisualizer(kpt_color=np.array([[255, 0, 0]]))
    picture = np.zeros((200, 200, 3), np.uint8)
    drawn = visualizer.add_datasample('joint', picture, sample, draw_gt=False, draw_2d=False)
    assert drawn.shape == picture.shape
    assert (drawn == (255, 0, 0)).all(axis=2).any()


def test_mpjpe_still_scores_mmposes_own_samples():
    from mmpose.evaluation import MPJPE

    true = dict(lifting_target=np.zeros((1, 17, 3)), lifting_target_visible=np.ones((1, 17, 1)))
    found, metric = dict(keypoints=np.full((1, 17, 3), (3, 4, 0))), MPJPE()
    sample = dict(pred_instances=found, gt_instances=true, target_img_path=['S9_Walking.1.jpg'])
    metric.process(None, [sample])
    assert metric.evaluate(1) == dict(MPJPE=5, MPJPE_Walking=5)


def test_nms_works_and_other_ops_name_the_cure():
    from mmcv.ops import nms, roi_align

    boxes = torch.tensor([[0.0, 0, 10, 10], [1, 1, 10, 10], [20, 20, 30, 30]])
    assert nms(boxes, torch.tensor([0.5, 0.9, 0.7]), 0.5)[1].tolist() == [1, 2]
    with pytest.raises(NotImplementedError, match=r'roi_align_forward.*pip install'):
        roi_align(torch.zeros(1, 1, 8, 8), torch.zeros(1, 5), 2)
