"""Eight-bit graphs. Only the convolutional trunk is quantised: decoding needs its precision."""

import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import onnx

from mmhandlift.inference.onnx_runtime import load_runtime

# The first layers of MediaPipe's networks are too narrow to gain from 8 bits, and lose the most.
_EARLY_LAYERS = ('/backbone/stem/', '/backbone/stages.0/')


def quantise(graph: bytes, examples: Sequence[np.ndarray]) -> bytes:
    """Quantise an exported graph, calibrated on ``(H, W, 3)`` inputs such as it will see."""
    load_runtime()
    from onnxruntime import quantization

    model = onnx.load_from_string(graph)
    feeds = ({model.graph.input[0].name: example[None]} for example in examples)

    class Reader(quantization.CalibrationDataReader):
        def get_next(self) -> dict[str, np.ndarray] | None:
            return next(feeds, None)

    # This mark says that the graph was simplified, which the quantiser would otherwise advise.
    model.metadata_props.add(key='onnx.quant.pre_process', value='onnxruntime.quant')
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / 'int8.onnx'
        quantization.quantize_static(
            model,
            path,
            Reader(),
            quant_format=quantization.QuantFormat.QDQ,
            op_types_to_quantize=['Conv', 'Add', 'Relu', 'Clip', 'Resize'],
            nodes_to_quantize=_trunk(model.graph),
            per_channel=True,
            # Without VNNI, x86 sums pairs of products in 16 bits, which full weights overflow.
            reduce_range=True,
            activation_type=quantization.QuantType.QUInt8,
            weight_type=quantization.QuantType.QInt8,
        )
        return path.read_bytes()


def _trunk(graph: onnx.GraphProto) -> list[str]:
    """The nodes from the first convolution up to the last ones before peaks are picked.

    Those last ones, which draw the maps, are left out.
    """
    from_picture: set[str] = set()
    from_peaks: set[str] = set()
    for node in graph.node:
        if node.op_type in ('ArgMax', 'TopK') or from_peaks.intersection(node.input):
            from_peaks.update(node.output)
        elif node.op_type == 'Conv' or (
            node.op_type != 'Shape' and from_picture.intersection(node.input)
        ):
            from_picture.update(node.output)
    needed: set[str] = set()
    for node in reversed(graph.node):
        output = node.output[0]
        if output in needed or (node.op_type == 'Conv' and output in from_picture):
            needed.update(node.input)
    trunk = needed & from_picture
    return [node.name for node in graph.node if node.output[0] in trunk and not _is_early(node)]


def _is_early(node: onnx.NodeProto) -> bool:
    return any(layer in node.output[0] for layer in _EARLY_LAYERS)
