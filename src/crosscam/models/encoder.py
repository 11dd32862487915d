"""The network that turns crops into vectors, and camera-based batch norm in training."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from crosscam.core.arrays import Ints, members, renumber
from crosscam.models.backbones import build_backbone, probe
from crosscam.models.hardware import fast_dtype
from crosscam.recipes.options import EncoderOptions

BatchNorm = nn.BatchNorm1d | nn.BatchNorm2d


class Encoder(nn.Module):
    """A backbone, pooling in horizontal stripes, an optional projection, and a normalising neck."""

    pixel_mean: torch.Tensor
    pixel_deviation: torch.Tensor

    def __init__(self, options: EncoderOptions, pretrained: bool = True) -> None:
        super().__init__()
        self.options = options
        self.backbone = build_backbone(options, pretrained)
        pooled = probe(self.backbone, options.size).shape[1] * options.stripes
        self.width = options.width or pooled
        self.projection = nn.Linear(pooled, self.width, bias=False) if options.width else nn.Identity()
        for weight in self.projection.parameters():
            nn.init.orthogonal_(weight)  # It starts by keeping the pretrained network's distances.
        self.neck = nn.BatchNorm1d(self.width)
        self.neck.bias.requires_grad_(False)
        config = getattr(self.backbone, "pretrained_cfg")  # noqa: B009 - timm attaches it untyped
        self.register_buffer("pixel_mean", 255 * torch.tensor(config["mean"]))
        self.register_buffer("pixel_deviation", 255 * torch.tensor(config["std"]))
        self.to(memory_format=torch.channels_last)

    @property
    def device(self) -> torch.device:
        return self.pixel_mean.device

    def norm_layers(self) -> dict[str, BatchNorm]:
        return {name: layer for name, layer in self.named_modules() if isinstance(layer, BatchNorm)}

    def forward(self, pixels: torch.Tensor) -> torch.Tensor:
        """(crops, height, width, 3) pixels from 0 to 255, to (crops, width) float32 features."""
        # One long row of values at a time: broadcasting over three channels is several times slower.
        columns = pixels.shape[2]
        rows = pixels.flatten(2).float() - self.pixel_mean.repeat(columns)
        images = rows.div_(self.pixel_deviation.repeat(columns)).view(pixels.shape).permute(0, 3, 1, 2)
        dtype = fast_dtype(self.device)
        with torch.autocast(self.device.type, dtype, enabled=dtype != torch.float32):
            maps = self.backbone(images)[0].float()
        pooled = functional.adaptive_avg_pool1d(maps.mean(3), self.options.stripes).flatten(1)
        features: torch.Tensor = self.neck(self.projection(pooled))
        return features

    def forward_batch(self, pixels: torch.Tensor, cameras: Ints) -> tuple[torch.Tensor, Ints]:
        """Features for training, with the positions in the batch that they belong to.

        Under camera norm, every norm layer standardises each camera's crops by that camera's mean and
        variance (CBN, Eq. 4). A camera's lone crop has no variance, and is left out.
        """
        if self.options.norm == "batch":
            return self(pixels), np.arange(len(pixels))
        groups = [group for group in members(renumber(cameras)) if len(group) > 1]
        kept = np.concatenate(groups)
        with self._normalising_by([len(group) for group in groups]):
            return self(pixels[kept]), kept

    @contextmanager
    def _normalising_by(self, sizes: list[int]) -> Iterator[None]:
        """As if each group went through the network alone, but convolutions are faster on the whole batch."""
        layers = self.norm_layers().values()
        for layer in layers:
            vars(layer)["forward"] = partial(_by_groups, layer.forward, sizes)
        try:
            yield
        finally:
            for layer in layers:
                del vars(layer)["forward"]


def _by_groups(forward: Callable[[torch.Tensor], torch.Tensor], sizes: list[int], values: torch.Tensor) -> torch.Tensor:
    return torch.cat([forward(group) for group in values.split(sizes)])
