"""A network as an ONNX graph, with one set of statistics folded in, checked against the network itself."""

import copy
import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import onnxruntime
import torch
from torch import nn
from torch.nn import functional

from crosscam.core.arrays import Floats
from crosscam.core.errors import CrosscamError
from crosscam.deployment.targets import ExportTarget
from crosscam.models.encoder import Network, encoders_in, forward_mirrored
from crosscam.models.folding import fold
from crosscam.models.statistics import Statistics, set_statistics

_INPUT, _OUTPUT = "images", "output0"
_OPSET = 18
_CHECKED_BATCHES = (1, 2, 33)
_LEAST_COSINE = 0.999


class _Embedder(nn.Module):
    """From what a target supplies to unit vectors."""

    def __init__(self, network: Network, target: ExportTarget) -> None:
        super().__init__()
        self.network = network
        self.offset, self.scale = nn.Buffer(torch.tensor(target.offset)), nn.Buffer(torch.tensor(target.scale))

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        return _unit_vectors(self.network, images.permute(0, 2, 3, 1) * self.scale + self.offset)


def _unit_vectors(network: Network, pixels: torch.Tensor) -> torch.Tensor:
    return functional.normalize(forward_mirrored(network, pixels, network.options.mirror))


class Graph:
    """Raises unless it matches the float32 network, when fed as its target feeds it."""

    def __init__(self, network: Network, statistics: Statistics, target: ExportTarget) -> None:
        network, self._target = copy.deepcopy(network).eval(), target
        set_statistics(network, statistics)
        for encoder in encoders_in(network):
            encoder.precise = True
        with _quiet():
            program = torch.onnx.export(
                _Embedder(fold(network, statistics).to(memory_format=torch.contiguous_format), target).eval(),
                (torch.zeros(2, 3, *network.options.size),),
                input_names=[_INPUT],
                output_names=[_OUTPUT],
                dynamic_shapes=({0: "batch"},),
                opset_version=_OPSET,
                verbose=False,
            )
        assert program is not None
        for node in program.model.graph:
            node.metadata_props.clear()  # Stack traces, with the paths of this machine.
        self.content: bytes = program.model_proto.SerializeToString()
        self._session = onnxruntime.InferenceSession(self.content, providers=["CPUExecutionProvider"])
        self.lowest_cosine = self._check(network)

    def __call__(self, pixels: torch.Tensor) -> Floats:
        supplied = (pixels.numpy() - np.array(self._target.offset)) / self._target.scale
        images = np.ascontiguousarray(supplied.transpose(0, 3, 1, 2), np.float32)
        return np.asarray(self._session.run([_OUTPUT], {_INPUT: images})[0])

    @torch.no_grad()
    def _check(self, network: Network) -> float:
        # Patches of colour, since white noise looks much the same to a network whatever is done to it.
        patches = torch.rand(sum(_CHECKED_BATCHES), 3, 8, 4, generator=torch.Generator().manual_seed(0))
        pixels = (255 * functional.interpolate(patches, network.options.size, mode="bilinear")).byte()
        batches = pixels.permute(0, 2, 3, 1).split(_CHECKED_BATCHES)
        cosines = [np.vecdot(self(batch), _unit_vectors(network, batch).numpy()) for batch in batches]
        lowest = float(np.concatenate(cosines).min())
        if not lowest > _LEAST_COSINE:
            raise CrosscamError(
                f"The exported graph differs from the network (cosine {lowest:.4f}), so nothing was written. "
                f"The backbone {network.options.backbone} may hold a layer that ONNX does not reproduce."
            )
        return lowest


@contextmanager
def _quiet() -> Iterator[None]:
    """The exporter warns of its own internals. What matters is checked afterwards."""
    logger = logging.getLogger("torch.onnx")
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logger.setLevel(level)
