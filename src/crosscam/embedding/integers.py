"""An encoder in 8-bit integers, under one set of statistics."""

import copy
from typing import Any

import torch
from torch import nn
from torch.func import functional_call
from torch.nn import functional

from crosscam.models.encoder import Network, encoders_in
from crosscam.models.folding import fold
from crosscam.models.statistics import RANGE, WHITENING, Statistics
from crosscam.runtime.graphs import Graph, compile_graph, convert, with_constants
from crosscam.runtime.quantisation import measure_ranges, quantised

# The mean agreement asked of integers throughout; and, failing that, of integers after the stem.
_LEAST_COSINES = (0.997, 0.985)

#: By the kind of network: its graph with the weights as inputs, or None. Converting takes longer than all the rest.
_OUTLINES: dict[tuple[str, int], Graph | None] = {}


class _Compiled(Network):
    def __init__(self, like: Network, graph: Graph) -> None:
        super().__init__(like.options, like.width)
        self._request = compile_graph(graph, False, torch.get_num_threads()).create_infer_request()

    @property
    def device(self) -> torch.device:
        return torch.device("cpu")

    def forward(self, pixels: torch.Tensor) -> torch.Tensor:
        return torch.from_numpy(self._request.infer(pixels.contiguous().numpy(), share_inputs=True)[0])


@torch.no_grad()
def fit_ranges(encoder: Network, statistics: Statistics, sample: torch.Tensor) -> Statistics:
    """Each map's range on these pixels; or none, where integers cannot stand in for this network."""
    statistics = {name: each for name, each in statistics.items() if name != WHITENING}  # The maps come before it.
    if (graph := _graph(encoder, statistics)) is None:
        return {}
    ranges = measure_ranges(graph, sample.numpy(), torch.get_num_threads())
    expected = fold(encoder, statistics)(sample)
    # Most error arises in the stem, and a deep network magnifies it.
    for floating, least in enumerate(_LEAST_COSINES):
        kept = dict(list(ranges.items())[floating:])
        integers = quantised(graph, kept)
        if integers and functional.cosine_similarity(_Compiled(encoder, integers)(sample), expected).mean() > least:
            return {RANGE + name: torch.tensor(each) for name, each in kept.items()}
    return {}


def in_integers(encoder: Network, statistics: Statistics) -> Network | None:
    """None unless the statistics hold ranges that fit. Another release of a library may name the layers otherwise."""
    ranges = {name.removeprefix(RANGE): each.numpy() for name, each in statistics.items() if name.startswith(RANGE)}
    graph = _graph(encoder, statistics) if ranges else None
    integers = graph and quantised(graph, ranges)
    return _Compiled(encoder, integers) if integers else None


class _TakingWeights(nn.Module):
    def __init__(self, network: Network) -> None:
        super().__init__()
        self._call = lambda pixels, weights: functional_call(network, weights, (pixels,))

    def forward(self, pixels: torch.Tensor, weights: dict[str, torch.Tensor]) -> Any:
        return self._call(pixels, weights)  # type: ignore[no-untyped-call]


def _graph(encoder: Network, statistics: Statistics) -> Graph | None:
    if not encoders_in(encoder):
        return None
    precise = copy.deepcopy(encoder)
    for member in encoders_in(precise):
        member.precise = True
    folded = fold(precise, statistics)
    tensors = (*folded.named_parameters(), *folded.named_buffers())
    weights = {name: each.detach().contiguous() for name, each in tensors if each.is_floating_point()}
    if (kind := (encoder.options.model_dump_json(), encoder.width)) not in _OUTLINES:
        pixels = torch.zeros(2, *encoder.options.size, 3, dtype=torch.uint8)
        try:
            _OUTLINES[kind] = convert(_TakingWeights(folded), (pixels, weights), varying=(0,))
        except Exception:  # A backbone may hold anything, and each stage of converting has error types of its own.
            _OUTLINES[kind] = None
    outline = _OUTLINES[kind]
    return outline and with_constants(outline, [each.numpy() for each in weights.values()])
