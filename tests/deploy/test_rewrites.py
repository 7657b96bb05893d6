import io

import numpy as np
import onnx
import pytest
import torch
from torch import nn

from mmhandlift.deploy.rewrites import halve_exact_weights, rewrite
from mmhandlift.inference.onnx_runtime import load_runtime

INPUT = torch.randn(2, 4, 8, 8, generator=torch.Generator().manual_seed(0))


def padded(pads, value=0.0, conv_pads=0):
    """A graph that pads as ONNX orders it, and then convolves."""
    weights = np.random.default_rng(0).normal(size=(40, 4 + pads[5], 3, 3)).astype('f2')
    constants = dict(pads=np.array(pads), value=np.float32(value), w=weights.astype('f4'))
    nodes = [
        onnx.helper.make_node('Relu', ['x'], ['a']),
        onnx.helper.make_node('Pad', ['a', 'pads', 'value'], ['b']),
        onnx.helper.make_node('Conv', ['b', 'w'], ['y'], pads=[conv_pads] * 4),
    ]
    ends = [onnx.helper.make_tensor_value_info(*e) for e in [('x', 1, INPUT.shape), ('y', 1, None)]]
    tensors = [onnx.numpy_helper.from_array(np.array(v), k) for k, v in constants.items()]
    graph = onnx.helper.make_graph(nodes, 'padded', ends[:1], ends[1:], tensors)
    versions = dict(ir_version=8, opset_imports=[onnx.helper.make_opsetid('', 17)])
    return onnx.shape_inference.infer_shapes(onnx.helper.make_model(graph, **versions))


def run(model):
    session = load_runtime().InferenceSession(model.SerializeToString())
    return session.run(None, {session.get_inputs()[0].name: INPUT.numpy()})[0]


def operators_after_rewriting(model):
    before = run(model)
    rewrite(model)
    np.testing.assert_allclose(run(model), before, atol=1e-4)
    return {node.op_type for node in model.graph.node}


@pytest.mark.parametrize(
    ('arguments', 'stays'),
    [
        (([0, 0, 0, 1, 0, 0, 2, 3],), False),
        (([0, 0, 0, 0, 0, 4, 0, 0], 0.0, 1), False),
        (([0, 0, 0, 1, 0, 0, 2, 3], 5.0), True),
        (([0, 0, 0, 1, 0, 0, 2, 3], 0.0, 1), True),
        (([0, 0, 0, 0, 0, 3, 0, 0],), True),
    ],
)
def test_padding_goes_only_where_that_changes_nothing(arguments, stays):
    assert ('Pad' in operators_after_rewriting(padded(*arguments))) == stays


@pytest.mark.filterwarnings('ignore')
def test_prelu_becomes_convolutions_whatever_its_slopes():
    layer, file = nn.PReLU(4), io.BytesIO()
    layer.weight.data = torch.tensor([-0.7, 0, 0.3, 2.5])
    torch.onnx.export(layer, (INPUT,), file, dynamo=False, opset_version=17)
    assert 'PRelu' not in operators_after_rewriting(onnx.load_from_string(file.getvalue()))


def test_weights_that_fit_in_16_bits_are_stored_so_with_the_same_result():
    model = padded([0] * 8)
    small = halve_exact_weights(model.SerializeToString())
    assert len(small) < 0.6 * model.ByteSize()
    np.testing.assert_array_equal(run(onnx.load_from_string(small)), run(model))
