"""Importing this turns off the runtimes' usage reports. It must come before they load."""

import os
import sys

# ONNX Runtime reads this once, as its library loads.
os.environ['ORT_DISABLE_TELEMETRY'] = '1'
# OpenVINO reports its own import, and uses a silent stub only where this package will not import.
sys.modules.setdefault('openvino_telemetry', None)  # type: ignore[arg-type]
