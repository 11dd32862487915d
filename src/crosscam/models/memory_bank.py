"""A memory bank: a running mean for each track or crop, which stands in for a learned classifier."""

import torch
from torch import nn
from torch.nn import functional


class MemoryBank(nn.Module):
    #: (slots, width), at unit length once written.
    vectors: torch.Tensor

    def __init__(self, slots: int, width: int) -> None:
        super().__init__()
        self.register_buffer("vectors", torch.zeros(slots, width))

    def forward(self, vectors: torch.Tensor) -> torch.Tensor:
        """(crops, slots): cosines, given unit vectors."""
        return vectors @ self.vectors.T

    @torch.no_grad()
    def update(self, slots: torch.Tensor, vectors: torch.Tensor, momentum: float) -> None:
        """Move each of the (crops,) `slots` towards the mean direction of its (crops, width) `vectors`.

        `momentum` is the old vector's share.
        """
        means = mean_directions(slots, vectors, slots)
        self.vectors[slots] = functional.normalize(momentum * self.vectors[slots] + (1 - momentum) * means)


def mean_directions(slots: torch.Tensor, vectors: torch.Tensor, named: torch.Tensor) -> torch.Tensor:
    """For each of the `named` slots, the mean of its vectors at unit length."""
    return functional.normalize((named[:, None] == slots).to(vectors.dtype) @ vectors)
