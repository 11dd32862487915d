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
    #: (tracklets,): an identity that each keeps, or -1. Others may join those, but no two are merged.
    settled: Ints | None = None
    #: Of the network that embedded the tracks, if it trained on any of them.
    history: Histories | None = None
    #: Cues to leave out, by name, for ablations.
    without: Collection[str] = ()

    @property
    def settled_links(self) -> Ints:
        """(pairs, 2): must-links that hold each settled identity together."""
        if self.settled is None:
            return _no_pairs()
        _, firsts, identities = np.unique(self.settled, return_index=True, return_inverse=True)
        pairs = np.column_stack([firsts[identities], np.arange(len(identities))])
        return np.asarray(pairs[(self.settled >= 0) & (pairs[:, 0] != pairs[:, 1])])

    @property
    def must_links(self) -> Ints:
        return np.concatenate([self.same, self.settled_links])
