"""Hubness correction, as in CSLS (Conneau et al., 2018): common clothes resemble everyone, which must not count."""

import numpy as np

from crosscam.association.constants import FITTED
from crosscam.core.arrays import Floats

#: How many neighbours it is judged from.
NEIGHBOURS = 64


def neighbourhood_similarity(nearest: Floats) -> Floats:
    """(rows,): the mean cosine with each row's nearest non-matches.

    `nearest` is (rows, neighbours): descending cosines, padded with minus infinity. Their first quarter is passed
    over, since true matches lie there.
    """
    found, ranks = np.isfinite(nearest).sum(axis=1), np.arange(nearest.shape[1])
    counted = (ranks >= found[:, None] // 4) & (ranks < found[:, None])
    return np.asarray(nearest.sum(axis=1, where=counted) / np.maximum(counted.sum(axis=1), 1))


def hubness(similarity: Floats, usual: float, population: int) -> Floats:
    """What to take off each row's cosines, given its `neighbourhood_similarity`, and the site's `usual` one.

    It fades in a small `population`, where neighbours are too often the same person.
    """
    return (similarity - usual) * (population / (population + FITTED.hubness_sightings))
