import cv2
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
    for index, [roi] in enumerate(NetworkDetector(Network(white_box, 192))(images, 0.5)):
        np.testing.assert_allclose(roi.box, [50 * index, 100, 249, 199], atol=3.7)


def white_squares(images):
    """An upright detector, which gives each white square at an angle of 1, and one poor guess."""
    [image] = images
    assert image.shape[0] % 32 == image.shape[1] % 32 == 0
    _, _, boxes, centres = cv2.connectedComponentsWithStats((image[..., 0] > 127).astype(np.uint8))
    rois = np.column_stack([centres, boxes[:, 2], np.ones(len(boxes))])
    return rois[None], np.where(np.arange(len(rois)) == 0, 0.2, boxes[:, 2] > 15)[None]


@pytest.mark.parametrize(
    ('shape', 'size'), [((480, 640), 80), ((1080, 1920), 90), ((900, 300), 70)]
)
def test_crops_come_back_once_each_however_many_and_small(shape, size):
    image = np.zeros((*shape, 3), np.uint8)
    corners = [(20 + 1.3 * size * x, 20 + 1.3 * size * y) for x in range(3) for y in range(4)]
    for x, y in np.int32(corners):
        image[y : y + size, x : x + size] = 255
    image[-250:, -250:] |= np.uint8(255 * (shape[0] == 1080))  # both of its scales see this one
    [rois] = NetworkDetector(Network(white_squares, 200, upright=True))([image], 0.5)
    assert len(rois) == 12 + (shape[0] == 1080)
    found = np.array([(roi.crop.x, roi.crop.y, roi.crop.size, roi.crop.angle) for roi in rois])
    for x, y in corners:
        assert np.abs(found - (x + size / 2, y + size / 2, size, 1)).max(axis=1).min() < 5


@pytest.mark.parametrize('shape', [(1, 1), (1, 20_000), (5000, 3), (6000, 8000)])
def test_a_picture_of_any_shape_costs_a_bounded_number_of_pixels(shape):
    def nothing(images):
        assert 0 < images.size < 3 * 700 * 700
        return np.zeros((1, 1, 4)), np.zeros((1, 1))

    detector = NetworkDetector(Network(nothing, 200, upright=True))
    assert detector([np.zeros((*shape, 3), np.uint8)], 0) == [[]]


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
    pose = oracle.networks['model']
    [result] = HandInferencer(pose, **detector, det_cat_ids=[1])(picture)
    assert sorted(hand['hand_side'] for hand in result['predictions'][0]) == ['left', 'right']
    assert next(HandInferencer(pose, **detector)(picture))['predictions'] == [[]]
    assert not oracle.searched


def test_a_detector_needs_weights_that_fit(detector, tiny_pose):
    with pytest.raises(InputError, match='go together'):
        HandInferencer(det_model=detector['det_model'])
    with pytest.raises(InputError, match='do not fit'):
        HandInferencer(det_model=detector['det_model'], det_weights=tiny_pose[1])
    with pytest.raises(InputError, match='rtmdet-m: no such file'):
        HandInferencer(det_model='rtmdet-m', det_weights=detector['det_weights'])
