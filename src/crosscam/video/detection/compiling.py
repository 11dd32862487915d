"""DETR as a graph for the CPU, with its ResNet in 8-bit integers where the processor is fast at those."""

from typing import Any

import torch
from torch import nn

from crosscam.runtime.devices import has_fast_integers
from crosscam.runtime.graphs import Graph, convert
from crosscam.runtime.quantisation import dead_leaves, measure_ranges, quantised
from crosscam.video.detection.networks import NetworkDetector

_SAMPLE_SIZE = (384, 512)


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
    sample = dead_leaves(*_SAMPLE_SIZE).transpose(2, 0, 1)[None].copy()
    graph = convert(_Finished(detector).eval(), (torch.from_numpy(sample),), varying=(2, 3))
    if has_fast_integers(detector.device):
        graph = quantised(graph, measure_ranges(graph, sample)) or graph
    graph.set_rt_info(repr(detector.names), ["framework", "names"])
    return graph
