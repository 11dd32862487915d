"""A round of association in training, as the pseudo-label history keeps it."""

import numpy as np

from crosscam.association.constants import FITTED
from crosscam.association.fitting import Fit
from crosscam.association.groups import Groups
from crosscam.core.arrays import ranges_by
from crosscam.metrics.links import count_pairs
from crosscam.models.history import Round

_SAMPLED_PAIRS = 20_000
_LEAST_ROOM = 0.01


def summarise_round(fit: Fit, groups: Groups, fresh: bool = False) -> Round:
    """From the round's cues, and the pseudo-labels that it teaches. `fresh` vectors were embedded for it."""
    sightings, crowding = fit.sightings, -np.log(_room(fit, groups) + _LEAST_ROOM)
    revisiting = np.exp(fit.prior.revisit)
    gain = FITTED.history_gain + FITTED.history_crowding * crowding + FITTED.history_revisiting * revisiting
    return Round(
        pairs=sightings.tracks[np.stack(fit.alike[:2])],
        log_odds=fit.alike.log_odds,
        linked=count_pairs(groups.labels[sightings.groups.leaders]),
        gain=gain - fresh * FITTED.history_fresh_cut * (1 - revisiting),
        dates=ranges_by(sightings.tracks, sightings.dates, sightings.dates)[0],
    )


def _room(fit: Fit, groups: Groups) -> float:
    """The share of unlinked pairs across cameras whose groups could still be joined.

    Where nearly everyone has found a partner in each camera, a wrong link needs two people to have lost theirs.
    """
    first, second = np.random.default_rng(0).integers(len(groups.labels), size=(2, _SAMPLED_PAIRS))
    one, other = groups.labels[first], groups.labels[second]
    unlinked = (fit.prior.cameras[first] != fit.prior.cameras[second]) & (one != other)
    sharing = fit.prior.share_a_camera(groups, one[unlinked], other[unlinked])
    return float((np.exp(fit.prior.revisit * sharing).sum() + 1) / (len(sharing) + 1))
