"""A folded ResNet in 8-bit integers, which a processor with VNNI multiplies twice as fast as bfloat16.

The operators are those that PyTorch's compiler emits for oneDNN. Compiling, or exporting to ONNX Runtime, would take
longer than embedding a camera.
"""

import copy
import operator
from typing import Any, NamedTuple

import torch
from torch import fx, nn
from torch.nn import functional

from crosscam.models.encoder import Encoder, Network
from crosscam.models.folding import trace
from crosscam.models.statistics import RANGE, Statistics

_HEADROOM = 1.2  # Other crops reach further than the sample's.
# The mean agreement asked of integers throughout; and, failing that, of integers after the stem.
_LEAST_COSINES = (0.997, 0.985)
_USUAL_BATCH = 16  # Kernels are laid out for it.


@torch.no_grad()
def fit_ranges(folded: Network, sample: torch.Tensor) -> Statistics:
    """Each map's range on these pixels; or none, where integers cannot stand in for this network."""
    if not isinstance(folded, Encoder) or (resnet := _ResNet.of(folded.backbone)) is None:
        return {}
    expected = folded.finish(folded.pool(sample, resnet.run))
    # Most error arises in the stem, and a deep network magnifies it.
    for floating, least in zip(([], resnet.stem()[:-1]), _LEAST_COSINES, strict=True):
        ranges = {RANGE + node.name: resnet.ranges[node] for node in resnet.ranges if node not in floating}
        if functional.cosine_similarity(quantised(folded, ranges)(sample), expected).mean() > least:
            return ranges
    return {}


@torch.no_grad()
def quantised(folded: Network, statistics: Statistics) -> Network:
    """A copy in integers, if the statistics hold the ranges for it. Otherwise the network itself."""
    if not isinstance(folded, Encoder) or not any(name.startswith(RANGE) for name in statistics):
        return folded
    if (resnet := _ResNet.of(folded.backbone)) is None:
        return folded
    folded.pool(torch.zeros(1, *folded.options.size, 3), resnet.run)
    ranges = {node: statistics[RANGE + node.name] for node in resnet.ranges if RANGE + node.name in statistics}
    floating = [node for node in resnet.ranges if node not in ranges]
    if floating not in ([], resnet.stem()[:-1]):  # Another release of timm may lay the network out otherwise.
        return folded
    return copy.deepcopy(folded, {id(folded.backbone): resnet.in_integers(ranges)})


class _Code(NamedTuple):
    """A byte b stands for scale * (b - zero)."""

    scale: float
    zero: int

    @classmethod
    def covering(cls, low: float, high: float) -> "_Code":
        peak = _HEADROOM * max(high, -low, 1e-6)
        return cls(peak / 127, 128) if low < 0 else cls(peak / 255, 0)


class _ResNet(fx.Interpreter):
    """A backbone's graph. Running it notes each map's range and shape."""

    def __init__(self, backbone: nn.Module, graph: fx.Graph) -> None:
        self._layers = {node: backbone.get_submodule(node.target) for node in graph.nodes if node.op == "call_module"}
        for node, layer in self._layers.items():
            if isinstance(layer, nn.Identity):
                node.replace_all_uses_with(node.all_input_nodes[0])
                graph.erase_node(node)
        super().__init__(backbone, graph=graph)
        self.ranges: dict[fx.Node, torch.Tensor] = {}
        self._shapes: dict[fx.Node, torch.Size] = {}

    @classmethod
    def of(cls, backbone: nn.Module) -> "_ResNet | None":
        if (graph := trace(backbone)) is None:
            return None
        resnet = cls(backbone, graph)
        return resnet if all(map(resnet._belongs, graph.nodes)) else None

    def run_node(self, n: fx.Node) -> Any:
        maps = super().run_node(n)
        if isinstance(maps, torch.Tensor):
            self.ranges[n] = torch.stack(maps.permute(0, 2, 3, 1).aminmax()).float()
            self._shapes[n] = maps.shape
        return maps

    def _kind(self, node: fx.Node) -> object:
        if node in self._layers:
            return type(self._layers[node])
        return node.target if node.op == "call_function" else node.op

    def _fused(self, node: fx.Node) -> bool:
        """Whether the node is computed as part of the ReLU that it leads to."""
        user = next(iter(node.users))
        return len(node.users) == 1 and self._kind(user) in (nn.ReLU, operator.add) and user.args[0] is node

    def _belongs(self, node: fx.Node) -> bool:
        """A ResNet has convolutions, max pooling, and ReLUs after a convolution or its sum with a shortcut."""
        kind, sources = self._kind(node), node.all_input_nodes
        if kind is nn.ReLU:
            return self._kind(sources[0]) in (nn.Conv2d, operator.add) and self._fused(sources[0])
        if kind is operator.add:
            return (
                len(sources) == 2 and self._kind(sources[0]) is nn.Conv2d and all(map(self._fused, (sources[0], node)))
            )
        return kind in ("placeholder", "output", nn.Conv2d, nn.MaxPool2d)

    def stem(self) -> list[fx.Node]:
        """From the images to the map at which the network first branches."""
        nodes = list(self.graph.nodes)
        return nodes[: 1 + next((at for at, node in enumerate(nodes) if len(node.users) > 1), 0)]

    def in_integers(self, ranges: dict[fx.Node, torch.Tensor]) -> nn.Module:
        """It stays in floating point up to the first map that has a range."""
        graph, codes = fx.Graph(), {node: _Code.covering(*each.tolist()) for node, each in ranges.items()}
        layers: dict[str, nn.Module] = {}
        made: dict[fx.Node, fx.Node] = {}
        for node in self.graph.nodes:
            kind, sources = self._kind(node), node.all_input_nodes
            if not any(each in codes for each in sources):
                layers |= {str(node.target): self._layers[node]} if node in self._layers else {}
                copied = graph.node_copy(node, made.__getitem__)
                made[node] = graph.call_function(_to_bytes, (copied, *codes[node])) if node in codes else copied
            elif kind == "output":
                graph.output([graph.call_function(_from_bytes, (made[each], *codes[each])) for each in sources])
            elif isinstance(pool := self._layers.get(node), nn.MaxPool2d):
                settings: Any = [[each] * 2 for each in (pool.kernel_size, pool.stride, pool.padding, pool.dilation)]
                arguments = (made[sources[0]], *settings, pool.ceil_mode)
                made[node] = graph.call_function(torch.ops.quantized.max_pool2d.default, arguments)
                codes[node] = codes[sources[0]]
            elif kind is nn.ReLU or not self._fused(node):
                start = sources[0] if kind is nn.ReLU else node
                convolution, *shortcut = start.all_input_nodes if self._kind(start) is operator.add else [start]
                inputs = [*convolution.all_input_nodes, *shortcut]
                shape, given = self._shapes[inputs[0]], [codes[each] for each in inputs]
                layers[node.name] = _Convolution(self._layers[convolution], shape, given, codes[node], kind is nn.ReLU)
                made[node] = graph.call_module(node.name, tuple(made[each] for each in inputs))
        return fx.GraphModule(layers, graph)


def _to_bytes(maps: torch.Tensor, scale: float, zero: int) -> torch.Tensor:
    return (maps.float() / scale).add_(zero + 0.5).clamp_(0, 255).byte()


def _from_bytes(maps: torch.Tensor, scale: float, zero: int) -> torch.Tensor:
    return maps.float().sub_(zero).mul_(scale)


class _Convolution(nn.Module):
    """With any shortcut and ReLU that follow. A shortcut's bytes are overwritten."""

    def __init__(self, layer: Any, shape: torch.Size, inputs: list[_Code], output: _Code, relu: bool) -> None:
        super().__init__()
        weight = layer.weight.float()
        scales = weight.abs().amax((1, 2, 3)).clamp(min=1e-12) / 127
        integers = (weight / scales[:, None, None, None]).round().to(torch.int8).contiguous()
        layout = (layer.stride, layer.padding, layer.dilation, layer.groups)
        packed = torch.ops.onednn.qconv_prepack(integers, scales, *inputs[0], *layout, (_USUAL_BATCH, *shape[1:]))
        self.bias = None if layer.bias is None else nn.Parameter(layer.bias.float(), requires_grad=False)
        self._kernel = (*inputs[0], packed, scales, torch.zeros(len(scales), dtype=torch.int64))
        self._output = (self.bias, *layout, *output, None)
        self._shortcut = inputs[-1]
        self._activation: tuple[str, list[float], str] = ("relu" if relu else "none", [], "")

    def forward(self, maps: torch.Tensor, shortcut: torch.Tensor | None = None) -> Any:
        if shortcut is None:
            return torch.ops.onednn.qconv_pointwise(maps, *self._kernel, *self._output, *self._activation)
        summing = (*self._shortcut, "sum", 1.0, *self._activation)
        return torch.ops.onednn.qconv2d_pointwise.binary(maps, *self._kernel, shortcut, *self._output, *summing)
