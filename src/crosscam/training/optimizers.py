"""Optimisers from their options."""

from typing import Any

import torch

from crosscam.recipes.options import OptimizerOptions
from crosscam.training.method import Method


def build_optimizer(method: Method[Any], options: OptimizerOptions) -> torch.optim.Optimizer:
    """Each group keeps its `full_rate`, which the schedule scales."""
    backbone = set(method.encoder.backbone.parameters())
    learned = [parameter for parameter in method.parameters() if parameter.requires_grad]
    groups = [
        {"params": [each for each in learned if each in backbone], "full_rate": options.rate * options.backbone_share},
        {"params": [each for each in learned if each not in backbone], "full_rate": options.rate},
    ]
    shared: dict[str, Any] = {"lr": options.rate, "weight_decay": options.weight_decay, "fused": True}
    if options.name == "sgd":
        return torch.optim.SGD(groups, momentum=options.momentum, **shared)
    return torch.optim.AdamW(groups, betas=(options.momentum, 0.999), **shared)
