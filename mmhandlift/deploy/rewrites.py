"""Exact rewrites of an ONNX graph, which make it faster or smaller.

ONNX Runtime converts a map to and from its fast layout round every operator that it has no such
kernel for, so `rewrite` removes those operators.
"""

from collections.abc import Iterator

import numpy as np
import onnx
from onnx import helper, numpy_helper


def rewrite(model: onnx.ModelProto) -> None:
    """Fold padding into convolutions, and write PReLU and added channels as convolutions."""
    graph = model.graph
    constants = {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}
    readers: dict[str, list[onnx.NodeProto]] = {}
    for node in graph.node:
        for name in node.input:
            readers.setdefault(name, []).append(node)

    def per_channel(source: str, factors: np.ndarray, name: str) -> onnx.NodeProto:
        weights = factors.astype(np.float32).reshape(-1, 1, 1, 1)
        graph.initializer.append(numpy_helper.from_array(weights, f'{name}.factors'))
        inputs = [source, f'{name}.factors']
        return helper.make_node('Conv', inputs, [name], name, group=len(weights))

    def replacements(node: onnx.NodeProto) -> Iterator[onnx.NodeProto]:
        source, out = node.input[0], node.output[0]
        if node.op_type == 'PRelu' and np.ndim(constants.get(node.input[1], 0)) == 3:
            slopes = constants[node.input[1]]
            yield helper.make_node('Relu', [source], [f'{out}.relu'], f'{out}.relu')
            yield per_channel(source, slopes, f'{out}.all')
            yield per_channel(f'{out}.relu', 1 - slopes, f'{out}.positive')
            yield helper.make_node('Add', [f'{out}.positive', f'{out}.all'], [out], out)
        elif (pads := _zero_pads(node, constants)) is None:
            yield node
        elif not pads[:, :2].any() and all(map(_is_unpadded_conv, readers.get(out, [node]))):
            for conv in readers[out]:
                conv.input[0] = source
                next(a for a in conv.attribute if a.name == 'pads').ints[:] = pads[:, 2:].ravel()
        elif np.count_nonzero(pads) == 1 and _channels(graph, source) == pads[1, 1] > 0:
            yield per_channel(source, np.zeros(pads[1, 1]), f'{out}.zeros')
            yield helper.make_node('Concat', [source, f'{out}.zeros'], [out], out, axis=1)
        else:
            yield node

    nodes = [new for node in graph.node for new in replacements(node)]
    graph.CopyFrom(
        helper.make_graph(nodes, graph.name, graph.input, graph.output, graph.initializer)
    )
    used = {name for node in graph.node for name in node.input}
    for tensor in [tensor for tensor in graph.initializer if tensor.name not in used]:
        graph.initializer.remove(tensor)


def halve_exact_weights(graph: bytes) -> bytes:
    """Store in 16 bits each weight that loses nothing by it. A runtime widens it as it loads."""
    model = onnx.load_from_string(graph)
    for tensor in model.graph.initializer:
        values, name = numpy_helper.to_array(tensor), tensor.name
        if (
            values.dtype == np.float32
            and values.size > 1000
            and (values.astype('f2') == values).all()
        ):
            tensor.CopyFrom(numpy_helper.from_array(values.astype('f2'), f'{name}.half'))
            cast = helper.make_node('Cast', [tensor.name], [name], to=onnx.TensorProto.FLOAT)
            model.graph.node.insert(0, cast)
    return model.SerializeToString()


def _zero_pads(node: onnx.NodeProto, constants: dict[str, np.ndarray]) -> np.ndarray | None:
    """What a node adds before and after each of four axes, if it pads with zeros."""
    if node.op_type != 'Pad' or any(
        a.name == 'mode' and a.s != b'constant' for a in node.attribute
    ):
        return None
    pads, values = constants.get(node.input[1]), [n for n in node.input[2:] if n]
    if pads is None or pads.size != 8 or any(np.any(constants.get(n, 1)) for n in values):
        return None
    return pads.reshape(2, 4) if pads.min() >= 0 else None


def _is_unpadded_conv(node: onnx.NodeProto) -> bool:
    return node.op_type == 'Conv' and any(
        a.name == 'pads' and not any(a.ints) for a in node.attribute
    )


def _channels(graph: onnx.GraphProto, name: str) -> int:
    shapes = (value.type.tensor_type.shape.dim for value in graph.value_info if value.name == name)
    return next((dims[1].dim_value for dims in shapes if len(dims) == 4), 0)
