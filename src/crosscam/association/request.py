"""What a caller may ask of association."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field

import numpy as np

from crosscam.core.arrays import Bools, Floats, Ints

DAY = 24 * 3600.0


def _no_pairs() -> Ints:
    return np.empty((0, 2), np.int64)


@dataclass(frozen=True)
class Trained:
    """What a network's pseudo-label history says about the tracks that it trained on."""

    #: By track: whether it did.
    tracks: Bools
    #: For pairs of tracks: the log-odds on record, and the share of any higher ones that may be believed.
    about: Callable[[Ints, Ints], tuple[Floats, Floats]]


@dataclass(frozen=True)
class Request:
    #: Whether times are compared across cameras and clips.
    use_time: bool = True
    #: Sightings whose dates differ by more seconds are not compared.
    window: float = DAY
    #: (pairs, 2) of tracklets: must-links and cannot-links.
    same: Ints = field(default_factory=_no_pairs)
    different: Ints = field(default_factory=_no_pairs)
    trained: Trained | None = None
    #: Cues to leave out, by name, for ablations.
    without: Collection[str] = ()
