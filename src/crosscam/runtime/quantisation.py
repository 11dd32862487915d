"""Post-training quantisation of a graph's convolutions to 8 bits, which VNNI multiplies twice as fast as bfloat16.

This only says where to round, and to what range. OpenVINO then chooses and fuses the integer kernels.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from crosscam.core.arrays import Floats
from crosscam.runtime.graphs import Graph, compile_graph, ops, with_output

_HEADROOM = 1.2  # Other pictures reach further than the sample's.
_LEAVES = 1500


def measure_ranges(graph: Graph, sample: NDArray[Any], threads: int | None = None) -> dict[str, Floats]:
    """By the name of the layer that takes it in, each map's lowest and highest value. They are in order of depth."""
    graph = graph.clone()
    if not (maps := _maps(graph)):
        return {}
    flat = [ops.reshape(each, [1, -1], False) for each in maps.values()]
    ends = [reduce(each, [1]) for each in flat for reduce in (ops.reduce_min, ops.reduce_max)]
    measuring = compile_graph(with_output(graph, ops.concat(ends, 0)), True, threads)
    return dict(zip(maps, measuring(sample)[0].reshape(-1, 2), strict=True))


def quantised(graph: Graph, ranges: Mapping[str, Floats]) -> Graph | None:
    """A copy in which the layers that have a range work in integers. None if the ranges are another graph's."""
    graph = graph.clone()
    maps = _maps(graph)
    if not ranges or not maps.keys() >= ranges.keys():
        return None
    for node in graph.get_ordered_ops():
        if _is_convolution(node) and node.friendly_name in ranges:
            weights = node.input_value(1).get_node().get_data()
            steps = np.abs(weights).max((1, 2, 3), keepdims=True).clip(1e-12) / 127
            integers = ops.constant(np.rint(weights / steps).astype(np.int8))
            node.input(1).replace_source_output(ops.multiply(ops.convert(integers, "f32"), steps).output(0))
    for output, (low, high) in {maps[name]: each for name, each in ranges.items()}.items():
        peak, users = _HEADROOM * max(high, -low, 1e-6), output.get_target_inputs()
        bounds = np.array([-peak * 128 / 127 if low < 0 else 0, peak] * 2, np.float32)
        rounded = ops.fake_quantize(output, *bounds, levels=256)
        for user in users:
            user.replace_source_output(rounded.output(0))
    return graph


def dead_leaves(height: int, width: int) -> Floats:
    """A picture from 0 to 1, with the edges and contrasts of a natural one. Unlike a site's night, it holds its day."""
    rng, picture = np.random.default_rng(0), np.zeros((height, width, 3), np.float32)
    rows, columns = np.ogrid[:height, :width]
    for radius in 200 / np.sqrt(np.arange(1, _LEAVES + 1)):
        row, column = rng.integers((height, width))
        picture[(rows - row) ** 2 + (columns - column) ** 2 < radius**2] = (rng.random() + rng.normal(0, 0.12, 3)).clip(
            0, 1
        )
    return picture


def _maps(graph: Graph) -> dict[str, Any]:
    """What enters each convolution, and each shortcut that is added to one's output."""
    maps = {}
    for node in graph.get_ordered_ops():
        if _is_convolution(node):
            source = node.input_value(0)
            maps[node.friendly_name] = source.get_node().input_value(0) if _kind(source) == "MaxPool" else source
        elif node.get_type_name() == "Add" and _is_biased_convolution(node.input_value(0)):
            maps[node.friendly_name] = node.input_value(1)
    return maps


def _is_convolution(node: Any) -> bool:
    return bool(node.get_type_name() == "Convolution" and _kind(node.input_value(1)) == "Constant")


def _is_biased_convolution(output: Any) -> bool:
    return _kind(output) == "Add" and _is_convolution(output.get_node().input_value(0).get_node())


def _kind(output: Any) -> str:
    return str(output.get_node().get_type_name())
