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

from crosscam.inference.folding import trace
from crosscam.models.encoder import Network, encoders_in

_HEADROOM = 1.2  # Other crops reach further than the sample's.
_LEAST_COSINE = 0.99


@torch.no_grad()
def quantised(network: Network, sample: torch.Tensor) -> Network:
    """A copy whose ranges are fitted to these pixels; or the network itself, if no copy agrees with it on them."""
    result = copy.deepcopy(network)
    for member in encoders_in(result):
        graph = trace(member.backbone)
        if graph is None or not (meter := _Meter(member.backbone, graph)).is_resnet():
            return network
        expected = member.finish(member.pool(sample, meter.run))
        member.backbone = meter.in_integers()
        if not functional.cosine_similarity(member(sample), expected).min() > _LEAST_COSINE:
            return network
    return result


class _Code(NamedTuple):
    """A byte b stands for scale * (b - zero)."""

    scale: float
    zero: int


class _Meter(fx.Interpreter):
    """Runs a backbone in floating point, and finds the code that suits each of its maps."""

    def __init__(self, backbone: nn.Module, graph: fx.Graph) -> None:
        self._layers = {node: backbone.get_submodule(node.target) for node in graph.nodes if node.op == "call_module"}
        for node, layer in self._layers.items():
            if isinstance(layer, nn.Identity):
                node.replace_all_uses_with(node.all_input_nodes[0])
                graph.erase_node(node)
        super().__init__(backbone, graph=graph)
        self._codes: dict[fx.Node, _Code] = {}
        self._shapes: dict[fx.Node, torch.Size] = {}

    def run_node(self, n: fx.Node) -> Any:
        maps = super().run_node(n)
        if isinstance(maps, torch.Tensor):
            low, high = (float(each) for each in maps.permute(0, 2, 3, 1).aminmax())
            peak = _HEADROOM * max(high, -low, 1e-6)
            self._codes[n] = _Code(peak / 127, 128) if low < 0 else _Code(peak / 255, 0)
            self._shapes[n] = maps.shape
        return maps

    def _kind(self, node: fx.Node) -> object:
        return type(self._layers[node]) if node in self._layers else node.target if node.all_input_nodes else "images"

    def _fused(self, node: fx.Node) -> bool:
        """Whether the node is computed as part of the ReLU that it leads to."""
        user = next(iter(node.users))
        return len(node.users) == 1 and self._kind(user) in (nn.ReLU, operator.add) and user.args[0] is node

    def is_resnet(self) -> bool:
        """Whether all is convolutions and max pooling, with each ReLU after a convolution or its sum with a shortcut."""
        follows = {nn.ReLU: (nn.Conv2d, operator.add), operator.add: (nn.Conv2d,)}
        for node in self.graph.nodes:
            kind = self._kind(node)
            if kind in follows:
                before = node.all_input_nodes[0]
                if not (self._kind(before) in follows[kind] and self._fused(before)):
                    return False
            elif kind not in ("images", "output", nn.Conv2d, nn.MaxPool2d):
                return False
            if kind is operator.add and not (self._fused(node) and len(node.all_input_nodes) == 2):
                return False
        return True

    def in_integers(self) -> nn.Module:
        graph, codes = fx.Graph(), self._codes
        layers: dict[str, nn.Module] = {}
        made: dict[fx.Node, fx.Node] = {}
        for node in self.graph.nodes:
            kind, sources = self._kind(node), node.all_input_nodes
            if kind == "images":
                made[node] = graph.call_function(_to_bytes, (graph.placeholder("images"), *codes[node]))
            elif kind == "output":
                graph.output([graph.call_function(_from_bytes, (made[each], *codes[each])) for each in sources])
            elif isinstance(pool := self._layers.get(node), nn.MaxPool2d):
                settings = [[each] * 2 for each in (pool.kernel_size, pool.stride, pool.padding, pool.dilation)]
                arguments = (made[sources[0]], *settings, pool.ceil_mode)
                made[node] = graph.call_function(torch.ops.quantized.max_pool2d.default, arguments)
                codes[node] = codes[sources[0]]
            elif kind is nn.ReLU or not self._fused(node):
                start, shortcuts = sources[0] if kind is nn.ReLU else node, []
                if self._kind(start) is operator.add:
                    start, *shortcuts = start.all_input_nodes
                inputs = [start.all_input_nodes[0], *shortcuts]
                layers[node.name] = _Convolution(
                    self._layers[start],
                    self._shapes[inputs[0]],
                    [codes[each] for each in inputs],
                    codes[node],
                    kind is nn.ReLU,
                )
                made[node] = graph.call_module(node.name, tuple(made[each] for each in inputs))
        return fx.GraphModule(layers, graph)


def _to_bytes(maps: torch.Tensor, scale: float, zero: int) -> torch.Tensor:
    return (maps / scale).add_(zero + 0.5).clamp_(0, 255).byte()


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
        packed = torch.ops.onednn.qconv_prepack(integers, scales, *inputs[0], *layout, shape)
        self.bias = None if layer.bias is None else nn.Parameter(layer.bias.float(), requires_grad=False)
        self._kernel = (*inputs[0], packed, scales, torch.zeros(len(scales), dtype=torch.int64))
        self._output = (self.bias, *layout, *output, None)
        self._shortcut, self._activation = inputs[-1], ("relu" if relu else "none", [], "")

    def forward(self, maps: torch.Tensor, shortcut: torch.Tensor | None = None) -> Any:
        if shortcut is None:
            return torch.ops.onednn.qconv_pointwise(maps, *self._kernel, *self._output, *self._activation)
        summing = (*self._shortcut, "sum", 1.0, *self._activation)
        return torch.ops.onednn.qconv2d_pointwise.binary(maps, *self._kernel, shortcut, *self._output, *summing)
