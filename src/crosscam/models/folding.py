"""An encoder rebuilt for inference, with one set of statistics folded into its convolutions."""

import copy

from timm.layers.norm_act import BatchNormAct2d
from torch import fx, nn
from torch.nn.utils import fuse_conv_bn_eval

from crosscam.models.encoder import Network, encoders_in
from crosscam.models.statistics import Statistics, set_statistics


class _Tracer(fx.Tracer):
    def is_leaf_module(self, m: nn.Module, module_qualified_name: str) -> bool:
        return isinstance(m, nn.Conv2d | nn.BatchNorm2d) or super().is_leaf_module(m, module_qualified_name)


def trace(backbone: nn.Module) -> fx.Graph | None:
    """None for a network that branches on its input."""
    try:
        return _Tracer().trace(backbone)
    except fx.proxy.TraceError, TypeError:
        return None


def fold(encoder: Network, statistics: Statistics) -> Network:
    """A frozen copy that gives the encoder's outputs under these statistics, in fewer passes over memory."""
    folded = copy.deepcopy(encoder).eval().requires_grad_(False)
    set_statistics(folded, statistics)
    for member in encoders_in(folded):
        _fold_norms(member.backbone)
        for layer in member.backbone.modules():
            if isinstance(layer, nn.Conv2d):  # Autocast would convert the weights anew for every batch.
                layer.to(member.dtype)
    return folded


def _fold_norms(backbone: nn.Module) -> None:
    for convolution_name, norm_name in _foldable(backbone):
        convolution, norm = backbone.get_submodule(convolution_name), backbone.get_submodule(norm_name)
        assert isinstance(convolution, nn.Conv2d)
        assert isinstance(norm, nn.BatchNorm2d)
        backbone.set_submodule(convolution_name, fuse_conv_bn_eval(convolution, norm))
        backbone.set_submodule(norm_name, norm.act if isinstance(norm, BatchNormAct2d) else nn.Identity())


def _foldable(backbone: nn.Module) -> list[tuple[str, str]]:
    """Each convolution whose output goes to one norm layer and nowhere else, with that layer."""
    if (graph := trace(backbone)) is None:
        return []
    layers = {node: backbone.get_submodule(node.target) for node in graph.nodes if node.op == "call_module"}
    return [
        (node.args[0].target, node.target)
        for node, layer in layers.items()
        if type(layer) in (nn.BatchNorm2d, BatchNormAct2d)
        and type(layers.get(node.args[0])) is nn.Conv2d
        and len(node.args[0].users) == 1
    ]
