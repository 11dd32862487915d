"""A model as ONNX, for the trackers that load one."""

import os

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # ONNX Runtime reports to its makers from the moment that it is imported.
