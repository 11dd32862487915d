"""What is fitted to a network in closed form, once its training is over."""

from typing import Any

import numpy as np
import torch

from crosscam.core.arrays import rank_within, renumber, spread, sum_by
from crosscam.core.errors import DivergedError
from crosscam.embedding.statistics import CALIBRATION_CROPS, estimate_statistics
from crosscam.models.encoder import Network, is_finite
from crosscam.models.statistics import set_statistics
from crosscam.models.whitening import within_class_directions
from crosscam.training.memory_initialisation import current_vectors
from crosscam.training.method import Method
from crosscam.training.plan import FORWARD_SHARE

_WCCN_CROPS, _CROPS_PER_CLASS = 2048, 8


def finishing_crops(method: Method[Any]) -> int:
    """`finish` takes about as long as training on so many crops."""
    embedded = min(len(method.crops), _WCCN_CROPS) if method.recipe.encoder.wccn else 0
    return CALIBRATION_CROPS + round(FORWARD_SHARE * embedded)


def finish(method: Method[Any], trained: bool) -> Network:
    """The method's result, ready to be saved."""
    network, crops = method.result(), method.crops
    if method.recipe.encoder.norm == "camera" or not trained:
        # What training left in the layers is mostly its last few cameras'. Store the whole site's.
        rows = np.arange(crops.per_epoch)
        set_statistics(network, estimate_statistics(network, crops.pixels, rows, crops.tracks[rows], prior_tracks=0))
    _check_usable(network, crops.pixels.read(spread(len(crops), 8)))
    if network.wccn is not None:
        network.wccn.directions.copy_(within_class_directions(_residuals(network, method), network.options.wccn))
    return network


def _residuals(network: Network, method: Method[Any]) -> torch.Tensor:
    """(crops, width): some crops' vectors less their classes' means. Whole classes are drawn, while they fit."""
    classes = renumber(method.classes())
    places = np.random.default_rng(0).permutation(classes.max() + 1)[classes]
    shuffled = np.random.default_rng(0).permutation(len(classes))
    shuffled = shuffled[rank_within(classes[shuffled]) < _CROPS_PER_CLASS]
    rows = np.sort(shuffled[np.argsort(places[shuffled], kind="stable")][:_WCCN_CROPS])
    vectors, owners = current_vectors(network, method.crops, rows), renumber(classes[rows])
    counts = np.bincount(owners)
    return torch.from_numpy(vectors - sum_by(owners, vectors, len(counts), 1 / counts[owners])[owners])


@torch.no_grad()
def _check_usable(network: Network, pixels: torch.Tensor) -> None:
    """The last step can spoil the weights, and no later loss would show it."""
    if not (is_finite(network) and network.eval()(pixels.to(network.device)).isfinite().all()):
        raise DivergedError(
            "Training diverged: its weights, or their vectors, are not finite. No model was written. "
            "Try a lower optimizer.rate, with another --out."
        )
