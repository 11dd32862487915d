"""A model as ONNX, for the trackers that load one."""
