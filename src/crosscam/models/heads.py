"""What only training needs on top of an encoder."""

import torch
from torch import nn


class Classifiers(nn.Module):
    """Several classifiers, as the blocks of one matrix. With one for each camera, they are f_p of MTML's Eq. 1."""

    def __init__(self, width: int, sizes: list[int]) -> None:
        super().__init__()
        self.linear = nn.Linear(width, sum(sizes), bias=False)
        nn.init.normal_(self.linear.weight, std=0.001)
        self.sizes = sizes

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        """(crops, classes): log-probabilities, which sum to 1 over each block."""
        return torch.cat([block.log_softmax(1) for block in self.linear(features).split(self.sizes, 1)], 1)
