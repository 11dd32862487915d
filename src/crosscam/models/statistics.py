"""The means and variances that an encoder's batch norm layers use, as a value that can be stored and swapped."""

from collections.abc import Sequence
from pathlib import Path

import safetensors.torch
import torch

from crosscam.core.files import refusing_damage
from crosscam.models.encoder import BatchNorm, Network, norm_layers
from crosscam.models.whitening import mean_directions

#: For each norm layer, by name, a (2, channels) tensor: its input's mean and variance. There may also be,
#: under names that start with `RANGE`, the lowest and highest value of each map, for computing in integers;
#: under `COLOUR`, the mean and variance of the crops' own three colour channels; and under `WHITENING`, its directions.
Statistics = dict[str, torch.Tensor]
RANGE, COLOUR, WHITENING = "range/", "colour/", "whitening/"


def stored_statistics(encoder: Network) -> Statistics:
    return {name: torch.stack(running_moments(layer)).cpu() for name, layer in norm_layers(encoder).items()}


def set_statistics(encoder: Network, statistics: Statistics) -> None:
    for name, layer in norm_layers(encoder).items():
        for buffer, values in zip(running_moments(layer), statistics[name], strict=True):
            buffer.copy_(values)
    if encoder.whitening is not None:
        encoder.whitening.directions.copy_(statistics.get(WHITENING, torch.zeros(())))


def load_statistics(path: Path) -> Statistics:
    with refusing_damage(path):
        return safetensors.torch.load(path.read_bytes())


def typical_statistics(cameras: Sequence[Statistics]) -> Statistics:
    """For a picture from an unknown camera: those of an even mixture of the known ones."""
    typical = {}
    for name in (name for name in cameras[0] if not name.startswith((RANGE, COLOUR, WHITENING))):
        means, variances = torch.stack([camera[name] for camera in cameras], dim=1)
        typical[name] = torch.stack([means.mean(0), variances.mean(0) + means.var(0, correction=0)])
    if directions := [camera[WHITENING] for camera in cameras if WHITENING in camera]:
        typical[WHITENING] = mean_directions(directions)
    return typical


def running_moments(layer: BatchNorm) -> tuple[torch.Tensor, torch.Tensor]:
    assert layer.running_mean is not None
    assert layer.running_var is not None
    return layer.running_mean, layer.running_var
