import numpy as np
import onnx
import pytest

from mmhandlift.deploy.cache import cached_graph
from mmhandlift.deploy.quantise import quantise
from mmhandlift.errors import InputError
from mmhandlift.inference.network import ModelFiles
from mmhandlift.inference.onnx_runtime import open_graph
from mmhandlift.inference.runtimes import open_network

OUTPUTS = ('keypoints', 'scores', 'joints', 'right', 'presence', 'mirror_joints')


def pictures(count, height, width):
    coarse = np.random.default_rng(0).integers(
        0, 255, (count, height // 8, width // 8, 3), np.uint8
    )
    return coarse.repeat(8, axis=1).repeat(8, axis=2)


@pytest.fixture(scope='module')
def pose(tiny_pose):
    return ModelFiles.of('pose', *tiny_pose)


def test_the_pose_graph_agrees_with_pytorch_for_any_batch(pose):
    fast, reference = open_network(pose), open_network(pose, runtime='torch')
    assert (fast.input_size, fast.upright) == (reference.input_size, reference.upright)
    for count in (1, 3):
        crops = pictures(count, fast.input_size, fast.input_size)
        for name, *pair in zip(OUTPUTS, fast.run(crops), reference.run(crops), strict=True):
            np.testing.assert_allclose(*pair, atol=2e-3, err_msg=name)


def test_the_finder_graph_agrees_with_pytorch_for_any_shape(tiny_finder):
    files = ModelFiles.of('finder', *tiny_finder)
    fast, reference = open_network(files), open_network(files, runtime='torch')
    for images in (pictures(1, 192, 96), pictures(2, 160, 192), pictures(1, 32, 192)):
        (boxes, scores), (true_boxes, true_scores) = fast.run(images), reference.run(images)
        np.testing.assert_allclose(scores, true_scores, atol=1e-6)
        np.testing.assert_allclose(boxes[:, 0], true_boxes[:, 0], atol=0.01)


def test_a_graph_is_plain_onnx_with_a_free_batch(pose):
    model = onnx.load_from_string(cached_graph(pose))
    onnx.checker.check_model(model, full_check=True)
    assert {node.domain for node in model.graph.node} == {''}
    ends = [*model.graph.input, *model.graph.output]
    assert [end.name for end in ends] == ['crops', *OUTPUTS]
    assert {end.type.tensor_type.shape.dim[0].dim_param for end in ends} == {'batch'}


def test_int8_quantises_the_trunk_and_leaves_decoding_alone(pose):
    graph, network = cached_graph(pose), open_network(pose)
    crops = pictures(4, network.input_size, network.input_size)
    small = quantise(graph, list(crops))
    nodes = onnx.load_from_string(small).graph.node
    assert sum(node.op_type == 'QuantizeLinear' for node in nodes) > 10
    decoded = set()
    for node in nodes:
        if node.op_type == 'ArgMax' or decoded.intersection(node.input):
            assert node.op_type != 'QuantizeLinear'
            decoded.update(node.output)
    scores = open_graph(small, 'pose', 'int8').run(crops)[1]
    np.testing.assert_allclose(scores, network.run(crops)[1], atol=0.02)


def test_files_that_do_not_belong_together(tiny_pose, tiny_finder, pose, tmp_path):
    (tmp_path / 'pose.onnx').write_bytes(cached_graph(pose))
    (tmp_path / 'cut.onnx').write_bytes(cached_graph(pose)[:5000])
    (tmp_path / 'broken.py').write_text('model = dict(')
    for kind, model, weights, message in [
        ('pose', tiny_pose[0], None, 'needs its weights'),
        ('pose', tiny_pose[0], tmp_path / 'no.pth', r'no\.pth: no such file'),
        ('pose', tiny_pose[0], tiny_finder[1], 'do not fit'),
        ('pose', tiny_pose[1], None, 'a model is a'),
        ('pose', *tiny_finder, 'not the config of a pose'),
        ('pose', tmp_path / 'broken.py', tiny_pose[1], r'broken\.py: cannot read'),
        ('pose', tmp_path / 'cut.onnx', None, r'cut\.onnx: ONNX Runtime cannot run'),
        ('pose', tmp_path / 'pose.onnx', tiny_pose[1], 'holds its own weights'),
        ('finder', tmp_path / 'pose.onnx', None, 'not a finder graph'),
    ]:
        with pytest.raises(InputError, match=message):
            open_network(ModelFiles.of(kind, model, weights))


@pytest.mark.parametrize(
    ('device', 'runtime', 'message'),
    [
        ('cpu', 'tensorrt', 'give one of'),
        ('cuda', 'onnxruntime', 'pip install .onnxruntime-gpu'),
        ('mps', 'onnxruntime', "runtime='torch'"),
        ('cuda', 'openvino', 'for the CPU'),
        ('cuda:99', None, 'cuda:99'),
    ],
)
def test_devices_and_runtimes_that_cannot_be_had(pose, device, runtime, message):
    with pytest.raises(InputError, match=message):
        open_network(pose, device, runtime)
