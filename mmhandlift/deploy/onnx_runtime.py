"""Graphs on ONNX Runtime. It is loaded through this module, which turns off its telemetry."""

import os
from pathlib import Path

import numpy as np

from mmhandlift.deploy.network import CROP_FLAGS, INPUTS, OUTPUTS, Kind, Network
from mmhandlift.errors import InputError
from mmhandlift.machine import usable_cores

# Its library reads this once, as it loads. The call below is for a program that loaded it earlier.
os.environ['ORT_DISABLE_TELEMETRY'] = '1'
import onnxruntime

onnxruntime.disable_telemetry_events()

# Networks this small stop gaining from more.
_MAX_THREADS = 8
_ERRORS_ONLY = 3


def open_graph(graph: bytes, kind: Kind, name: str) -> Network:
    """Run an exported graph on the CPU. `name` is what messages call it."""
    options = _options()
    # Threads spin just long enough to catch the next layer. Longer would starve decoding and
    # writing, and collapse on a busy machine.
    options.add_session_config_entry('session.intra_op.spin_duration_us', '50')
    options.add_session_config_entry('session.force_spinning_stop', '1')
    try:
        session = onnxruntime.InferenceSession(graph, options, ['CPUExecutionProvider'])
    # Its errors have no narrower base class.
    except Exception as error:
        raise InputError(f'{name}: damaged, or not an ONNX graph: {error}') from None
    facts = session.get_modelmeta().custom_metadata_map
    if facts.get('kind') != kind:
        raise InputError(f'{name}: not a {kind} graph from `mmhandlift export`')

    def run(images: np.ndarray) -> list[np.ndarray]:
        return session.run(OUTPUTS[kind], {INPUTS[kind]: images})

    flags = {flag: facts.get(flag) == 'True' for flag in CROP_FLAGS}
    return Network(run, int(facts['input_size']), **flags)


def simplify(path: Path) -> bytes:
    """Fold the constants of a saved graph and drop idle nodes, keeping to standard operators."""
    import onnx

    options = _options()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    options.optimized_model_filepath = str(path.with_suffix('.simple.onnx'))
    onnxruntime.InferenceSession(path, options, ['CPUExecutionProvider'])
    simple = onnx.load(options.optimized_model_filepath)
    # The runtime lists every operator set that it knows, which other tools would refuse.
    standard = [each for each in simple.opset_import if not each.domain]
    del simple.opset_import[:]
    simple.opset_import.extend(standard)
    return simple.SerializeToString()


def _options() -> onnxruntime.SessionOptions:
    options = onnxruntime.SessionOptions()
    options.log_severity_level = _ERRORS_ONLY
    # Left alone, it counts the machine's cores rather than those that this process may use.
    asked = os.environ.get('OMP_NUM_THREADS', '')
    options.intra_op_num_threads = (
        int(asked) if asked.isdigit() else min(usable_cores(), _MAX_THREADS)
    )
    return options
