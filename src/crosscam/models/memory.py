"""A running mean of each track's vectors, which stands in for a learned classifier."""

import torch
from torch import nn
from torch.nn import functional


class TrackMemory(nn.Module):
    #: (tracks, width), at unit length.
    vectors: torch.Tensor

    def __init__(self, tracks: int, width: int, keep: float) -> None:
        super().__init__()
        self.keep = keep
        self.register_buffer("vectors", torch.zeros(tracks, width))

    def forward(self, vectors: torch.Tensor) -> torch.Tensor:
        """(crops, tracks): cosines, given unit vectors."""
        return vectors @ self.vectors.T

    @torch.no_grad()
    def write(self, tracks: torch.Tensor, vectors: torch.Tensor) -> None:
        """Move each track that is named towards the mean direction of its vectors."""
        named = tracks.unique()
        means = functional.normalize((named[:, None] == tracks).to(vectors.dtype) @ vectors)
        self.vectors[named] = functional.normalize(self.keep * self.vectors[named] + (1 - self.keep) * means)
