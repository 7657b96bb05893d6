"""A PyTorch network as one ONNX graph, decoding included."""

import io
import warnings

import onnx
import torch

from mmhandlift.deploy.network import FINDER_STRIDE, INPUTS, OUTPUTS, ModelFiles
from mmhandlift.deploy.pytorch import Graph
from mmhandlift.deploy.traced import Traced
from mmhandlift.errors import InputError

_OPSET = 17


def trace(files: ModelFiles) -> Traced:
    """Trace a config with its weights. The batch is free, and so are a finder's height and width.

    The graph's metadata holds its `kind`, `input_size` and `CROP_FLAGS`, so it needs no config.
    """
    graph, kind = Graph(files), files.kind
    free = {name: {0: 'batch'} for name in (INPUTS[kind], *OUTPUTS[kind])}
    if kind == 'finder':
        free[INPUTS[kind]] |= {1: 'height', 2: 'width'}
    side = graph.input_size if kind == 'pose' else 4 * FINDER_STRIDE
    traced = io.BytesIO()
    try:
        with warnings.catch_warnings(), torch.no_grad():
            # The tracer warns of every check of a shape. It is deprecated, but its successor needs
            # another package and a compiler's start-up, and a first call waits for this.
            warnings.simplefilter('ignore')
            torch.onnx.export(
                graph,
                (torch.zeros(1, side, side, 3, dtype=torch.uint8),),
                traced,  # type: ignore[arg-type]
                input_names=[INPUTS[kind]],
                output_names=list(OUTPUTS[kind]),
                dynamic_axes=free,
                opset_version=_OPSET,
                export_params=False,
                do_constant_folding=False,
                dynamo=False,
            )
    except torch.onnx.OnnxExporterError as error:
        cause = str(error).splitlines()[0]
        raise InputError(f"{files.model}: {cause}. It can still run with runtime='torch'") from None
    model = onnx.load_from_string(traced.getvalue())
    facts = {'kind': kind, 'input_size': graph.input_size, **graph.flags}
    onnx.helper.set_model_props(model, {key: str(value) for key, value in facts.items()})
    return Traced(model, {name: t.numpy() for name, t in graph.network.state_dict().items()})
