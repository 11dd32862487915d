"""Association by cyclic consistency."""

import numpy as np

from crosscam.core.arrays import Ints


def cyclic_partners(nominees: Ints, cameras: Ints) -> Ints:
    """MTML, Eq. 5: keep a nomination only if the nominee, mapped back, nominates the same track.

    nominees: (tracks, cameras), each track's best candidate in each camera (Eq. 4). cameras: (tracks,).
    Returns the same shape, with -1 where there is no match, and in a track's own camera.
    """
    returned = nominees[nominees, cameras[:, None]]
    elsewhere = cameras[:, None] != np.arange(nominees.shape[1])
    return np.where((returned == np.arange(len(cameras))[:, None]) & elsewhere, nominees, -1)


def partner_pairs(partners: Ints) -> Ints:
    """(pairs, 2): each match once."""
    tracks, cameras = np.nonzero(partners > np.arange(len(partners))[:, None])
    return np.column_stack([tracks, partners[tracks, cameras]])
