"""The means and variances that an encoder's batch norm layers use, as a value that can be stored and swapped."""

from collections.abc import Sequence
from pathlib import Path

import safetensors.torch
import torch

from crosscam.core.files import refusing_damage
from crosscam.models.encoder import BatchNorm, Network, norm_layers

#: For each norm layer, by name, a (2, channels) tensor: its input's mean and variance. There may also be,
#: under names that start with `RANGE`, the lowest and highest value of each map, for computing in integers;
#: and under `COLOUR`, the mean and variance of the crops' own three colour channels.
Statistics = dict[str, torch.Tensor]
RANGE, COLOUR = "range/", "colour/"


def stored_statistics(encoder: Network) -> Statistics:
    return {name: torch.stack(running_moments(layer)).cpu() for name, layer in norm_layers(encoder).items()}


def set_statistics(encoder: Network, statistics: Statistics) -> None:
    for name, layer in norm_layers(encoder).items():
        for buffer, values in zip(running_moments(layer), statistics[name], strict=True):
            buffer.copy_(values)


def load_statistics(path: Path) -> Statistics:
    with refusing_damage(path):
        return safetensors.torch.load(path.read_bytes())


def typical_statistics(cameras: Sequence[Statistics]) -> Statistics:
    """For a picture from an unknown camera: those of an even mixture of the known ones."""
    typical = {}
    for name in (name for name in cameras[0] if not name.startswith((RANGE, COLOUR))):
        means, variances = torch.stack([camera[name] for camera in cameras], dim=1)
        typical[name] = torch.stack([means.mean(0), variances.mean(0) + means.var(0, correction=0)])
    return typical


def running_moments(layer: BatchNorm) -> tuple[torch.Tensor, torch.Tensor]:
    assert layer.running_mean is not None
    assert layer.running_var is not None
    return layer.running_mean, layer.running_var
