import cv2
import numpy as np
import pytest
import torch

from mmhandlift import HandInferencer
from mmhandlift.errors import InputError
from mmhandlift.inference.detector import NetworkDetector
from mmhandlift.inference.estimator import TopDownEstimator
from mmhandlift.inference.network import Network
from mmhandlift.inference.tracker import Tracker
from mmhandlift.skeleton import MIDDLE_MCP

# Joints that ask for the very crop, 64 pixels wide, that they were seen in.
HAND = np.linspace(-25.6, 25.6, 21)[:, None].repeat(2, axis=1) + 31.5
HAND[MIDDLE_MCP] = 31.5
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
    assert images.shape[1] % 32 == images.shape[2] % 32 == 0
    found = np.zeros((len(images), 20, 5))
    for image, rows in zip(images, found, strict=True):
        count, _, boxes, centres = cv2.connectedComponentsWithStats(np.uint8(image[..., 0] > 127))
        is_square = (boxes[:, 2] > 15) & (np.abs(boxes[:, 2] - boxes[:, 3]) < 2)
        rows[:count] = np.column_stack([centres, boxes[:, 2], np.ones(count), is_square])
        rows[0, 4] = 0.2
    return found[..., :4], found[..., 4]


@pytest.mark.parametrize(
    ('shape', 'size'), [((480, 640), 80), ((1080, 1920), 90), ((900, 300), 70)]
)
def test_crops_come_back_once_each_however_many_and_small(shape, size):
    image = np.zeros((*shape, 3), np.uint8)
    corners = [(20 + 1.3 * size * x, 20 + 1.3 * size * y) for x in range(3) for y in range(4)]
    for x, y in np.int32(corners):
        image[y : y + size, x : x + size] = 255
    image[-250:, -250:] |= np.uint8(255 * (shape[0] == 1080))  # the whole and a tile both see it
    [rois] = NetworkDetector(Network(white_squares, 200, upright=True))([image], 0.5)
    assert len(rois) == 12 + (shape[0] == 1080)
    found = np.array([(roi.crop.x, roi.crop.y, roi.crop.size, roi.crop.angle) for roi in rois])
    for x, y in corners:
        assert np.abs(found - (x + size / 2, y + size / 2, size, 1)).max(axis=1).min() < 5


@pytest.mark.parametrize('corner', [(30, 20), (915, 495), (1800, 500), (900, 980)])
def test_a_tracker_searches_a_large_frame_a_little_at_a_time_and_finds_a_small_hand(corner):
    def counted(images):
        searched[-1] += len(images)
        return white_squares(images)

    def is_white(cuts):
        ones = np.ones((len(cuts), 21, 3))
        return (
            ones[..., :2] * HAND,
            ones[..., 0],
            ones,
            ones[:, 0, 0],
            cuts[:, 32, 32, 0] / 255,
            ones,
        )

    finder = NetworkDetector(Network(counted, 200, upright=True))
    tracker = Tracker(TopDownEstimator(Network(is_white, 64), finder))
    (x, y), searched, counts = corner, [], []
    image = np.zeros((1080, 1920, 3), np.uint8)
    image[100:400, 400:700] = 255
    for frame in range(16):
        image[y : y + 90, x : x + 90] = 255 * (frame > 0)
        searched.append(0)
        counts.append(len(tracker.step(image, frame / 30)))
    assert (counts[0], counts[-1]) == (1, 2)
    assert (searched[0], max(searched[1:])) == (5, 1)


@pytest.mark.parametrize('shape', [(1, 1), (1, 20_000), (5000, 3), (6000, 8000)])
def test_a_picture_of_any_shape_costs_a_bounded_number_of_pixels(shape):
    def nothing(images):
        assert 0 < images.size < 3 * 700 * 700
        return np.zeros((len(images), 1, 4)), np.zeros((len(images), 1))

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
