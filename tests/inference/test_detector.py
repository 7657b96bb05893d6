import numpy as np
import pytest
import torch

from mmhandlift import HandInferencer
from mmhandlift.errors import InputError
from mmhandlift.inference.detector import NetworkDetector
from mmhandlift.inference.network import Network

DETECTOR = """
default_scope = 'mmdet'
model = dict(
    type='YOLOX',
    data_preprocessor=dict(type='DetDataPreprocessor', pad_size_divisor=32),
    backbone=dict(type='CSPDarknet', deepen_factor=0.1, widen_factor=0.125),
    neck=dict(type='YOLOXPAFPN', in_channels=[32, 64, 128], out_channels=16, num_csp_blocks=1),
    bbox_head=dict(type='YOLOXHead', num_classes=2, in_channels=16, feat_channels=16),
    test_cfg=dict(score_thr=0.1, nms=dict(type='nms', iou_threshold=0.5)),
)
test_dataloader = dict(dataset=dict(type='CocoDataset', pipeline=[
    dict(type='LoadImageFromFile'),
    dict(type='Resize', scale=(64, 64), keep_ratio=True),
    dict(type='PackDetInputs', meta_keys=('ori_shape', 'img_shape', 'scale_factor')),
]))
"""


def test_boxes_come_back_in_each_pictures_own_pixels():
    def white_box(images):
        assert images.shape[1] % 32 == images.shape[2] % 32 == 0
        spots = [np.argwhere(image[..., 0] > 127)[:, ::-1] for image in images]
        boxes = np.array([[[*spot.min(axis=0), *spot.max(axis=0)]] for spot in spots], np.float32)
        return boxes, np.ones((len(images), 1))

    images = [np.zeros((*shape, 3), np.uint8) for shape in [(480, 640), (700, 300), (470, 640)]]
    for index, image in enumerate(images):
        image[100:200, 50 * index : 250] = 255
    for index, boxes in enumerate(NetworkDetector(Network(white_box, 192))(images)):
        np.testing.assert_allclose(boxes, [[50 * index, 100, 249, 199, 1]], atol=3.7)


@pytest.fixture(scope='module')
def detector(tmp_path_factory):
    """A detector that is sure of class 1 in each cell of its coarsest map, and of nothing else."""
    from mmdet.apis import init_detector

    folder = tmp_path_factory.mktemp('detector')
    (folder / 'yolox.py').write_text(DETECTOR)
    with pytest.warns(UserWarning, match='checkpoint is None'):
        state = init_detector(str(folder / 'yolox.py'), palette='random', device='cpu').state_dict()
    for name, tensor in state.items():
        if 'multi_level_conv_' in name:
            tensor.fill_(-9 if name.endswith('bias') and '_reg' not in name else 0)
    state['bbox_head.multi_level_conv_cls.2.bias'][1] = 9
    state['bbox_head.multi_level_conv_obj.2.bias'][0] = 9
    state['bbox_head.multi_level_conv_reg.2.bias'][:2] = 0.5
    torch.save({'state_dict': state}, folder / 'yolox.pth')
    return {'det_model': folder / 'yolox.py', 'det_weights': folder / 'yolox.pth'}


def test_an_mmdet_detector_proposes_its_hand_classes(oracle, detector):
    picture = oracle.picture(oracle.hand(64, 80), oracle.hand(192, 80, right=False))
    [result] = HandInferencer(**detector, det_cat_ids=[1])(picture)
    assert sorted(hand['hand_side'] for hand in result['predictions'][0]) == ['left', 'right']
    assert next(HandInferencer(**detector)(picture))['predictions'] == [[]]
    assert not oracle.searched


@pytest.mark.usefixtures('oracle')
def test_a_detector_needs_weights_that_fit(detector, tiny_pose):
    with pytest.raises(InputError, match='go together'):
        HandInferencer(det_model=detector['det_model'])
    with pytest.raises(InputError, match='do not fit'):
        HandInferencer(det_model=detector['det_model'], det_weights=tiny_pose[1])
    with pytest.raises(InputError, match='rtmdet-m: no such file'):
        HandInferencer(det_model='rtmdet-m', det_weights=detector['det_weights'])
