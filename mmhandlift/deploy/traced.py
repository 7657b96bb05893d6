"""A graph apart from its weights, as it is traced and as the bundled ones ship."""

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np
import onnx


class Traced(NamedTuple):
    """`graph` takes the picture and then each weight as an input, under its name in `weights`."""

    graph: onnx.ModelProto
    weights: Mapping[str, np.ndarray]

    def fits(self) -> bool:
        """Whether every weight is there, in its shape."""
        return all(
            np.shape(self.weights.get(_name(slot), ()))
            == tuple(side.dim_value for side in slot.type.tensor_type.shape.dim)
            for slot in self.graph.graph.input[1:]
        )

    def save(self, path: Path) -> None:
        """Write the graph with its weights inside."""
        model = onnx.ModelProto()
        model.CopyFrom(self.graph)
        del model.graph.input[1:]
        with path.open('wb') as file:
            file.write(model.SerializeToString())
            # Protobuf merges messages that follow each other, so memory holds one weight at a time.
            for slot in self.graph.graph.input[1:]:
                kind = onnx.helper.tensor_dtype_to_np_dtype(slot.type.tensor_type.elem_type)
                tensor = onnx.numpy_helper.from_array(
                    self.weights[_name(slot)].astype(kind), slot.name
                )
                file.write(
                    onnx.ModelProto(graph=onnx.GraphProto(initializer=[tensor])).SerializeToString()
                )


def _name(slot: onnx.ValueInfoProto) -> str:
    return slot.name.removeprefix('network.')
