"""The networks that turn crops into vectors."""

from collections.abc import Callable, Sequence

import torch
from torch import nn
from torch.nn import functional

from crosscam.models.backbones import build_backbone, probe
from crosscam.models.whitening import Whitening
from crosscam.recipes.options import EncoderOptions
from crosscam.runtime.devices import fast_dtype

BatchNorm = nn.BatchNorm1d | nn.BatchNorm2d

_LEAST_ACTIVATION = 1e-4  # A root has no finite gradient at zero.


def norm_layers(module: nn.Module) -> dict[str, BatchNorm]:
    return {name: layer for name, layer in module.named_modules() if isinstance(layer, BatchNorm)}


def is_finite(module: nn.Module) -> bool:
    return all(each.isfinite().all() for each in module.state_dict().values())


def encoders_in(module: nn.Module) -> list[Encoder]:
    return [part for part in module.modules() if isinstance(part, Encoder)]


class Network(nn.Module):
    """What a MODEL holds. It maps (crops, height, width, 3) pixels from 0 to 255 to (crops, width) features."""

    def __init__(self, options: EncoderOptions, width: int) -> None:
        super().__init__()
        self.options, self.width = options, width
        self.wccn = Whitening(options.wccn, width, persistent=True) if options.wccn else None
        self.whitening = Whitening(options.whitening, width) if options.whitening else None

    def whiten(self, features: torch.Tensor) -> torch.Tensor:
        for layer in (self.wccn, self.whitening):
            features = features if layer is None else layer(features)
        return features

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device


class Encoder(Network):
    """A backbone, GeM pooling in horizontal stripes, an optional projection, and a BNNeck."""

    pixel_mean: torch.Tensor
    pixel_deviation: torch.Tensor
    #: Whether to compute in float32, even where the device has a faster format.
    precise = False

    def __init__(self, options: EncoderOptions, pretrained: bool = True) -> None:
        backbone = build_backbone(options, pretrained)
        self.pooled_width = probe(backbone, options.size).shape[1] * options.stripes
        super().__init__(options, options.width or self.pooled_width)
        self.backbone = backbone
        self.projection = nn.Linear(self.pooled_width, self.width, bias=False) if options.width else nn.Identity()
        for weight in self.projection.parameters():
            nn.init.orthogonal_(weight)  # It starts by keeping the pretrained network's distances.
        self.neck = nn.BatchNorm1d(self.width) if options.neck else nn.Identity()
        if isinstance(self.neck, nn.BatchNorm1d):
            self.neck.bias.requires_grad_(False)
        config = getattr(backbone, "pretrained_cfg")  # noqa: B009 - timm attaches it untyped
        self.register_buffer("pixel_mean", 255 * torch.tensor(config["mean"]))
        self.register_buffer("pixel_deviation", 255 * torch.tensor(config["std"]))
        self.to(memory_format=torch.channels_last)

    @property
    def dtype(self) -> torch.dtype:
        """What the backbone computes in."""
        return torch.float32 if self.precise else fast_dtype(self.device)

    def forward(self, pixels: torch.Tensor) -> torch.Tensor:
        return self.whiten(self.finish(self.pool(pixels)))

    def pool(self, pixels: torch.Tensor, backbone: Callable[..., list[torch.Tensor]] | None = None) -> torch.Tensor:
        """(crops, pooled_width), in float32. `backbone` stands in for the encoder's own."""
        # One long row of values at a time: broadcasting over three channels is several times slower.
        columns = pixels.shape[2]
        rows = pixels.flatten(2).float() - self.pixel_mean.repeat(columns)
        images = rows.div_(self.pixel_deviation.repeat(columns)).view(pixels.shape).permute(0, 3, 1, 2)
        with torch.autocast(self.device.type, self.dtype, enabled=self.dtype != torch.float32, cache_enabled=False):
            maps = (self.backbone if backbone is None else backbone)(images)[0].float()
        if (power := self.options.power) == 1:
            return self._stripe_means(maps)
        return self._stripe_means(maps.clamp(min=_LEAST_ACTIVATION).pow(power)).pow(1 / power)

    def _stripe_means(self, maps: torch.Tensor) -> torch.Tensor:
        return functional.adaptive_avg_pool1d(maps.mean(3), self.options.stripes).flatten(1)

    def finish(self, pooled: torch.Tensor) -> torch.Tensor:
        features: torch.Tensor = self.neck(self.projection(pooled))
        return features


class Ensemble(Network):
    """Several encoders' features side by side, each at unit length."""

    def __init__(self, members: Sequence[Encoder]) -> None:
        super().__init__(members[0].options, sum(member.width for member in members))
        self.members = nn.ModuleList(members)

    def forward(self, pixels: torch.Tensor) -> torch.Tensor:
        return self.whiten(torch.cat([functional.normalize(member(pixels)) for member in self.members], 1))


def forward_mirrored(network: Network, pixels: torch.Tensor, mirror: bool) -> torch.Tensor:
    """(crops, width) features, summed with those of the flipped crops if `mirror` (test-time augmentation)."""
    outputs: torch.Tensor = network(pixels) + network(pixels.flip(2)) if mirror else network(pixels)
    return outputs
