"""Optimisers from their options."""

from typing import Any

import torch
from torch import nn

from crosscam.models.encoder import encoders_in
from crosscam.recipes.options import OptimizerOptions
from crosscam.runtime.devices import fast_dtype
from crosscam.training.cuda_graphs import Recorder
from crosscam.training.method import Method

_NEWTON_SCHULZ = (3.4445, -4.775, 2.0315)
_NEWTON_SCHULZ_STEPS = 3


def build_optimizers(method: Method[Any], options: OptimizerOptions) -> list[torch.optim.Optimizer]:
    """Each group keeps its `full_rate`, which the schedule scales."""
    backbone = {each for encoder in encoders_in(method) for each in encoder.backbone.parameters()}
    learned = [parameter for parameter in method.parameters() if parameter.requires_grad]
    # A kernel over a few channels (the stem, a depthwise layer) is no matrix worth orthogonalising.
    matrices = {each for each in learned if each.ndim == 4 or (each.ndim == 2 and each in backbone)}
    kernels = {each for each in matrices if options.name == "muon" and each.shape[1] > 4}
    groups: list[dict[str, Any]] = [
        {
            "params": [each for each in learned if each not in kernels and (each in backbone) == inner],
            "full_rate": rate,
        }
        for inner, rate in ((True, options.rate * options.backbone_share), (False, options.rate))
    ]
    shared: dict[str, Any] = {"lr": options.rate, "weight_decay": options.weight_decay, "fused": True}
    if options.name in ("sgd", "nesterov"):
        nesterov = options.name == "nesterov" and options.momentum > 0
        return [torch.optim.SGD(groups, momentum=options.momentum, nesterov=nesterov, **shared)]
    adam = torch.optim.Adam(
        groups, betas=(options.momentum, 0.999), decoupled_weight_decay=options.name != "adam", **shared
    )
    if not kernels:
        return [adam]
    return [
        adam,
        KernelMuon([each for each in learned if each in kernels], options.muon_rate, options.momentum),
    ]


class KernelMuon(torch.optim.Optimizer):
    """Muon (Jordan et al., 2024) for convolutions, which PyTorch's own does not take, and for linear layers.

    A step is the orthogonalised momentum, sized as a share of the kernel's norm. That norm is then restored,
    since the norm layer that follows makes it meaningless, so no weight decay is needed.
    """

    def __init__(self, kernels: list[nn.Parameter], rate: float, momentum: float) -> None:
        super().__init__(kernels, {"lr": rate, "full_rate": rate, "momentum": momentum})
        self._recorder = Recorder()

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        (group,) = self.param_groups
        learning = [kernel for kernel in group["params"] if kernel.grad is not None]
        if not learning:
            return
        for kernel in learning:
            if not self.state[kernel]:
                self.state[kernel]["momentum"] = torch.zeros_like(kernel)
        kernels, gradients = [each.detach() for each in learning], [each.grad for each in learning]
        averages = [self.state[each]["momentum"] for each in learning]
        torch._foreach_lerp_(averages, gradients, 1 - group["momentum"])
        ahead = torch._foreach_lerp(gradients, averages, group["momentum"])
        rate = kernels[0].new_full((), group["lr"])
        stepped = self._recorder.run(_stepped, rate, *kernels, *ahead, variant=list(map(id, learning)))
        torch._foreach_copy_(kernels, list(stepped))


def _stepped(rate: torch.Tensor, *tensors: torch.Tensor) -> tuple[torch.Tensor, ...]:
    """The kernels after a step, given the kernels and then their momenta."""
    stepped, count = [], len(tensors) // 2
    for kernel, momentum in zip(tensors[:count], tensors[count:], strict=True):
        laid = momentum.movedim(1, -1)  # As it lies in memory.
        direction = orthogonalise(laid.flatten(1)).reshape(laid.shape).movedim(-1, 1)
        norm = kernel.norm()
        moved = kernel.addcmul(direction, norm * rate, value=-(min(laid.flatten(1).shape) ** -0.5))
        stepped.append(moved.mul_(norm / moved.norm().clamp(min=1e-12)))
    return tuple(stepped)


def orthogonalise(matrix: torch.Tensor) -> torch.Tensor:
    """Push the singular values towards 1 by Newton-Schulz iteration."""
    if matrix.shape[0] > matrix.shape[1]:
        return orthogonalise(matrix.T).T
    linear, cubic, quintic = _NEWTON_SCHULZ
    matrix = (matrix / matrix.norm().clamp(min=1e-20)).to(fast_dtype(matrix.device))
    for _ in range(_NEWTON_SCHULZ_STEPS):
        gram = matrix @ matrix.T
        matrix = torch.addmm(matrix, torch.addmm(gram, gram, gram, beta=cubic, alpha=quintic), matrix, beta=linear)
    return matrix.float()
