"""A PyTorch network as one ONNX graph, decoding included."""

import tempfile
import warnings
from pathlib import Path

import onnx
import torch

from mmhandlift.deploy.pytorch import Graph
from mmhandlift.deploy.rewrites import rewrite
from mmhandlift.errors import InputError
from mmhandlift.inference.detector import DETECTOR_STRIDE
from mmhandlift.inference.network import ModelFiles
from mmhandlift.inference.onnx_runtime import load_runtime, session_options

_OPSET = 17
_INPUTS = {'pose': 'crops', 'finder': 'images'}


def export(files: ModelFiles) -> bytes:
    """Trace a network. The batch is free, and so are a detector's height and width.

    The graph's metadata holds its `kind`, `input_size` and `CROP_FLAGS`, so it needs no config.
    """
    graph = Graph(files)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, 'traced.onnx')
        try:
            _trace(graph, path)
        except torch.onnx.OnnxExporterError as error:
            cause = str(error).splitlines()[0]
            raise InputError(f"{files.name}: {cause}. It can run with runtime='torch'") from None
        model = _simplify(path)
    model = onnx.shape_inference.infer_shapes(model)
    rewrite(model)
    facts = {'kind': files.kind, 'input_size': graph.input_size, **graph.flags}
    onnx.helper.set_model_props(model, {key: str(value) for key, value in facts.items()})
    return model.SerializeToString()


@torch.no_grad()
def _trace(graph: Graph, path: Path) -> None:
    edge = graph.input_size if graph.kind == 'pose' else 4 * DETECTOR_STRIDE
    example, name = torch.zeros(1, edge, edge, 3, dtype=torch.uint8), _INPUTS[graph.kind]
    outputs = graph(example)._fields
    free = {each: {0: 'batch'} for each in (name, *outputs)}
    if graph.kind == 'finder':
        free[name] |= {1: 'height', 2: 'width'}
    with warnings.catch_warnings(action='ignore'):
        # The tracer warns of every check of a shape. It is deprecated, but its successor needs
        # another package and a compiler's start-up, and a first call waits for this.
        torch.onnx.export(
            graph,
            (example,),
            str(path),
            input_names=[name],
            output_names=list(outputs),
            dynamic_axes=free,
            opset_version=_OPSET,
            dynamo=False,
        )


def _simplify(path: Path) -> onnx.ModelProto:
    """Fold the constants of a saved graph and drop idle nodes, keeping to standard operators."""
    runtime, options = load_runtime(), session_options()
    options.graph_optimization_level = runtime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    options.optimized_model_filepath = str(path.with_suffix('.simple.onnx'))
    runtime.InferenceSession(path, options, ['CPUExecutionProvider'])
    simple = onnx.load(options.optimized_model_filepath)
    # The runtime lists every operator set that it knows, which other tools would refuse.
    standard = [each for each in simple.opset_import if not each.domain]
    del simple.opset_import[:]
    simple.opset_import.extend(standard)
    return simple
