"""DETR as a graph for the CPU, with its ResNet in 8-bit integers where the processor is fast at those."""

from typing import Any

import numpy as np
import torch
from torch import nn

from crosscam.core.arrays import Floats
from crosscam.runtime.devices import has_fast_integers
from crosscam.runtime.graphs import Graph, convert
from crosscam.runtime.quantisation import measure_ranges, quantised
from crosscam.video.detection.networks import NetworkDetector

_SAMPLE_SHAPE = (1, 3, 384, 512)
_LEAVES = 1500


class _Finished(nn.Module):
    """From pixels between 0 and 1, to each query's corners in pixels, its score and its class."""

    def __init__(self, detector: NetworkDetector) -> None:
        super().__init__()
        self.network = detector.network
        self.mean = nn.Buffer(torch.tensor(detector.processor.image_mean)[:, None, None])
        self.deviation = nn.Buffer(torch.tensor(detector.processor.image_std)[:, None, None])

    def forward(self, images: torch.Tensor) -> Any:
        outputs = self.network(pixel_values=(images - self.mean) / self.deviation)
        scores, classes = outputs.logits.softmax(-1)[..., :-1].max(-1)
        x, y, width, height = outputs.pred_boxes.unbind(-1)
        rows, columns = images.shape[2:]
        sides = [(x - width / 2) * columns, (y - height / 2) * rows, (x + width / 2) * columns, (y + height / 2) * rows]
        return torch.stack([*sides, scores, classes.float()], -1)


def is_compilable(detector: NetworkDetector) -> bool:
    """Other kinds refine their boxes in steps, which would have to be checked in bfloat16 and in integers."""
    return detector.device.type == "cpu" and detector.scalable and detector.network.config.model_type == "detr"


def compile_detector(detector: NetworkDetector) -> Graph:
    sample = _dead_leaves()
    graph = convert(_Finished(detector).eval(), (torch.from_numpy(sample),), varying=(2, 3))
    if has_fast_integers(detector.device):
        graph = quantised(graph, measure_ranges(graph, sample)) or graph
    graph.set_rt_info(repr(detector.names), ["framework", "names"])
    return graph


def _dead_leaves() -> Floats:
    """A picture with the edges and contrasts of a natural one. Ranges from a site's night would not hold its day."""
    rng, picture = np.random.default_rng(0), np.zeros(_SAMPLE_SHAPE, np.float32)
    rows, columns = np.ogrid[: _SAMPLE_SHAPE[2], : _SAMPLE_SHAPE[3]]
    for radius in 200 / np.sqrt(np.arange(1, _LEAVES + 1)):
        row, column = rng.integers(_SAMPLE_SHAPE[2:])
        leaf = (rows - row) ** 2 + (columns - column) ** 2 < radius**2
        picture[0][:, leaf] = (rng.random() + rng.normal(0, 0.12, (3, 1))).clip(0, 1)
    return picture
