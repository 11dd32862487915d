"""A camera's normalisation statistics, estimated from its unlabelled crops (CBN, section 3.3)."""

import copy
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from torch.nn import functional

from crosscam.core.arrays import Ints, rank_within
from crosscam.datasets.pixels import PixelSource
from crosscam.models.encoder import BatchNorm, Network, norm_layers
from crosscam.models.statistics import WHITENING, Statistics, running_moments, stored_statistics
from crosscam.models.whitening import fit_directions

#: The paper's 10 batches of 64.
CALIBRATION_CROPS = 640
_BATCH = 64
_CROPS_PER_TRACK = 32


def estimate_statistics(
    encoder: Network,
    pixels: PixelSource,
    rows: Ints,
    tracks: Ints,
    *,
    prior_tracks: float,
    crops: int = CALIBRATION_CROPS,
    seed: int = 0,
    whiten: bool = False,
) -> Statistics:
    """Estimate from up to `crops` of `rows`, whose tracks are `tracks`.

    The encoder's stored statistics are blended in: by half at `prior_tracks` tracks, and ever less beyond.
    Evidence is counted in tracks, since the statistics of one long track would subtract that person from themselves.
    If `whiten`, they include any whitening that the encoder has.
    """
    drawn = np.random.default_rng(seed).permutation(len(rows))
    if prior_tracks:
        drawn = drawn[rank_within(tracks[drawn]) < _CROPS_PER_TRACK]
    drawn = drawn[:crops]
    prior = stored_statistics(encoder)
    if len(drawn) < 2:
        return prior
    shares = np.unique(tracks[drawn], return_counts=True)[1] / len(drawn)
    # One track tells nothing about the camera apart from the person, so it does not count.
    evidence = 1 / float((shares**2).sum()) - 1
    trust = evidence**2 / (evidence**2 + prior_tracks**2) if prior_tracks else 1.0

    network = copy.deepcopy(encoder).eval()
    for name, layer in norm_layers(network).items():
        layer.register_forward_pre_hook(partial(_observe, _Moments(), prior[name].to(encoder.device), trust))
    features = []
    with torch.no_grad():
        for batch in np.array_split(rows[drawn], -(-len(drawn) // _BATCH)):
            seen = pixels.read(batch).to(encoder.device)
            features.append(network(torch.cat([seen[::2], seen[1::2].flip(2)]) if encoder.options.mirror else seen))
    statistics = stored_statistics(network)
    # Embedding reports outputs that are not finite.
    if whiten and encoder.options.whitening and (outputs := torch.cat(features).cpu()).isfinite().all():
        statistics[WHITENING] = fit_directions(outputs, evidence, encoder.options.whitening)
    return statistics


@dataclass
class _Moments:
    """Counts, sums and squares, so that the variance between batches is kept."""

    count: int = 0
    sums: torch.Tensor | float = 0.0
    squares: torch.Tensor | float = 0.0


def _observe(
    moments: _Moments, prior: torch.Tensor, trust: float, layer: BatchNorm, inputs: tuple[torch.Tensor]
) -> None:
    """Update a layer just before it runs, so that later layers see what they will see in use."""
    values = inputs[0]
    count = values.numel() // values.shape[1]
    mean, unbiased = torch.zeros(2, values.shape[1], device=values.device)
    functional.batch_norm(values, mean, unbiased, training=True, momentum=1.0)  # Far faster than var_mean.
    moments.count += count
    # Sums are taken about the prior's mean, where float32 loses nothing to cancellation.
    shift = mean - prior[0]
    moments.sums = moments.sums + count * shift
    moments.squares = moments.squares + (count - 1) * unbiased + count * shift**2
    shift = trust * moments.sums / moments.count
    variance = trust * moments.squares / moments.count + (1 - trust) * prior[1] - shift**2
    running_mean, running_variance = running_moments(layer)
    running_mean.copy_(prior[0] + shift)
    running_variance.copy_(variance.clamp_(min=0))
