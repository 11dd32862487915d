"""The mean of several fine-tunings of one network (a model soup, Wortsman et al., 2022)."""

import torch
from torch import nn


class ModelSoup(nn.Module):
    """Averages `count` fine-tunings of `network`, which are run one after another from its present weights.

    Each strays from those in its own way, so their mean keeps only what the data taught.
    """

    first: torch.Tensor
    total: torch.Tensor

    def __init__(self, network: nn.Module, count: int) -> None:
        super().__init__()
        self._weights, self.count = list(network.parameters()), count
        self.register_buffer("first", self._read())
        self.register_buffer("total", torch.zeros_like(self.first))

    def start_again(self) -> None:
        self.total += self._read()
        self._write(self.first)

    def finish(self) -> None:
        self._write((self.total + self._read()) / self.count)

    def _read(self) -> torch.Tensor:
        return torch.cat([each.detach().flatten() for each in self._weights])

    def _write(self, values: torch.Tensor) -> None:
        for weight, part in zip(self._weights, values.split([each.numel() for each in self._weights]), strict=True):
            weight.detach().copy_(part.view(weight.shape))
