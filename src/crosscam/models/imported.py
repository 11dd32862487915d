"""A user's own re-identification model, or its vectors. They are standardised for each camera, as CBN would."""

from pathlib import Path
from typing import Any

import numpy as np
import torch
from timm.data.constants import IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD
from torch import nn
from torch.nn import functional

from crosscam.core.arrays import Floats
from crosscam.core.errors import InputError
from crosscam.models.encoder import Network
from crosscam.recipes.options import EncoderOptions
from crosscam.runtime.devices import fast_dtype
from crosscam.runtime.graphs import Graph, compile_graph, core, with_output

_USUAL_SIZE = (256, 128)
_PRIOR_TRACKS = 10
_IMAGENET = (255 * np.array(IMAGENET_DEFAULT_MEAN), 255 * np.array(IMAGENET_DEFAULT_STD))
#: What a graph may expect to have been taken from its pixels, and what they were then divided by.
_CONVENTIONS = (_IMAGENET, (0, 255), (0, 1))


class Standardiser(Network):
    """It takes (crops, width) vectors in place of pixels."""

    def __init__(self, width: int, size: tuple[int, int] = (128, 64)) -> None:
        super().__init__(EncoderOptions(backbone="", size=size, norm="camera", prior_tracks=_PRIOR_TRACKS), width)
        self.neck = nn.BatchNorm1d(width)

    def forward(self, vectors: torch.Tensor) -> Any:
        # At this length, the neck's first statistics leave them as they are.
        return self.neck(functional.normalize(vectors.to(self.device)) * self.width**0.5)


class OnnxNetwork(Standardiser):
    def __init__(self, path: Path) -> None:
        try:
            runner = _Runner(core().read_model(path))
            width = runner(np.zeros((2, *runner.size, 3))).shape[1]
        except (RuntimeError, ValueError) as error:
            raise InputError(
                f"Cannot use {path} ({str(error).strip().splitlines()[-1][:200]}). Give an ONNX file that takes "
                "(batch, 3, height, width) pictures, and gives a vector for each."
            ) from None
        super().__init__(width, runner.size)
        self._runner = runner

    def forward(self, pixels: torch.Tensor) -> Any:
        return super().forward(torch.from_numpy(self._runner(pixels.cpu().numpy())))


class _Runner:
    def __init__(self, graph: Graph) -> None:
        batch, channels, *sides = (each.get_length() if each.is_static else 0 for each in graph.input().partial_shape)
        if len(sides) != 2 or channels not in (0, 3):
            raise ValueError(f"its input is {graph.input().partial_shape}")
        self.size, self._batch = (sides[0] or _USUAL_SIZE[0], sides[1] or _USUAL_SIZE[1]), batch
        graph.reshape([batch or -1, 3, *self.size])
        self._convention = self._find_convention(graph)
        precise = fast_dtype(torch.device("cpu")) == torch.float32
        self._request = compile_graph(graph, precise, torch.get_num_threads()).create_infer_request()

    def __deepcopy__(self, _: object) -> _Runner:
        return self

    def __call__(self, pixels: Any) -> Floats:
        step, vectors = self._batch or len(pixels), []
        for start in range(0, len(pixels), step):
            part = pixels[start : start + step]
            outputs = self._request.infer(_supplied(np.resize(part, (step, *part.shape[1:])), self._convention))[0]
            if outputs.size != step * max(outputs.shape[1:], default=0):
                raise ValueError(f"its output is {outputs.shape}")
            vectors.append(outputs.reshape(step, -1)[: len(part)])
        return np.concatenate(vectors, dtype=np.float32)

    def _find_convention(self, graph: Graph) -> tuple[Any, Any]:
        """The one under which the first convolution gets standardised pixels. A wrong one would raise no error."""
        graph = graph.clone()
        first = next((node for node in graph.get_ordered_ops() if "Convolution" in node.get_type_name()), None)
        if first is None:
            return _IMAGENET
        opening = compile_graph(with_output(graph, first.input_value(0)), True)
        noise = np.random.default_rng(0).normal(*_IMAGENET, (self._batch or 1, *self.size, 3))
        seen = [opening(_supplied(noise, each))[0] for each in _CONVENTIONS]
        return _CONVENTIONS[int(np.argmin([abs(each.mean()) + abs(np.log(each.std() + 1e-9)) for each in seen]))]


def _supplied(pixels: Any, convention: tuple[Any, Any]) -> Floats:
    offset, scale = (np.asarray(each, np.float32).reshape(-1, 1, 1) for each in convention)
    return (np.ascontiguousarray(pixels.transpose(0, 3, 1, 2), np.float32) - offset) / scale


def takes_pictures(network: Network) -> bool:
    return type(network) is not Standardiser
