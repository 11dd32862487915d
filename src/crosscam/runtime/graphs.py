"""Networks as OpenVINO graphs, for fast inference on a CPU. Running one needs no torch."""

import sys
import tempfile
import warnings
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from crosscam.core.files import flush
from crosscam.core.launch import allowed_threads

# Importing OpenVINO reports to its makers, unless it fails to import its telemetry.
_BLOCKED = {"openvino_telemetry": None} if "openvino_telemetry" not in sys.modules else {}
sys.modules.update(_BLOCKED)  # type: ignore[arg-type]
try:
    import openvino
    from openvino import opset13 as ops
    from openvino import passes
finally:
    for _name in _BLOCKED:
        del sys.modules[_name]

if TYPE_CHECKING:
    import torch

__all__ = ["Graph", "compile_graph", "convert", "core", "openvino", "ops", "save_graph", "with_constants"]

type Graph = openvino.Model


@cache
def core() -> Any:
    return openvino.Core()


def convert(module: torch.nn.Module, inputs: tuple[Any, ...], varying: tuple[int, ...]) -> Graph:
    """`varying` are the dimensions of the first input that may differ from the example's."""
    import torch

    shapes = torch.export.ShapesCollection()
    shapes[inputs[0]] = dict.fromkeys(varying, torch.export.Dim.AUTO)
    with torch.no_grad(), warnings.catch_warnings(action="ignore"):
        graph = openvino.convert_model(torch.export.export(module, inputs, dynamic_shapes=shapes))
    graph.reshape({0: [-1 if axis in varying else length for axis, length in enumerate(inputs[0].shape)]})
    return graph


def with_output(graph: Graph, output: Any) -> Graph:
    """The part of the graph that computes `output`, from the same inputs."""
    return openvino.Model([output], graph.get_parameters())


def with_constants(graph: Graph, values: list[Any]) -> Graph:
    """A copy in which all inputs but the first are fixed."""
    fixed = graph.clone()
    for parameter, value in zip(fixed.get_parameters()[1:], values, strict=True):
        parameter.output(0).replace(ops.constant(value).output(0))
        fixed.remove_parameter(parameter)
    folding = passes.Manager()
    folding.register_pass(passes.ConstantFolding())
    folding.run_passes(fixed)
    return fixed


def save_graph(graph: Graph, path: Path) -> None:
    """At `path`, which ends in .xml, with its weights beside it. Whoever finds the first finds both whole."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
        openvino.save_model(graph, Path(scratch, path.name), compress_to_fp16=False)
        for name in (path.with_suffix(".bin").name, path.name):
            flush(Path(scratch, name))
            Path(scratch, name).replace(path.with_name(name))


def compile_graph(graph: Graph, precise: bool, threads: int | None = None, streams: int = 1) -> Any:
    """Unless `precise`, floating point is bfloat16 where the processor has that. `streams` run side by side."""
    fast = not precise and "BF16" in core().get_property("CPU", "OPTIMIZATION_CAPABILITIES")
    settings = {
        "INFERENCE_PRECISION_HINT": "bf16" if fast else "f32",
        "INFERENCE_NUM_THREADS": threads or allowed_threads() or 0,
        "NUM_STREAMS": streams,
        "ENABLE_CPU_PINNING": False,  # Several processes would all pin themselves to the first cores.
    }
    return core().compile_model(graph, "CPU", settings)
