"""What a caller may ask of association."""

from collections.abc import Collection
from dataclasses import dataclass, field

import numpy as np

from crosscam.core.arrays import Ints
from crosscam.models.history import Histories

DAY = 24 * 3600.0


def _no_pairs() -> Ints:
    return np.empty((0, 2), np.int64)


@dataclass(frozen=True)
class Request:
    #: Whether times are compared across cameras and clips.
    use_time: bool = True
    #: Sightings whose dates differ by more seconds are not compared.
    window: float = DAY
    #: (pairs, 2) of tracklets: must-links and cannot-links.
    same: Ints = field(default_factory=_no_pairs)
    different: Ints = field(default_factory=_no_pairs)
    #: Of the network that embedded the tracks, if it trained on any of them.
    history: Histories | None = None
    #: Cues to leave out, by name, for ablations.
    without: Collection[str] = ()
