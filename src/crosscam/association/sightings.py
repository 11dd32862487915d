"""Sightings: the tracklets that motion alone joins beyond doubt. A table's track is one."""

from dataclasses import dataclass

import numpy as np

from crosscam.association.groups import Groups
from crosscam.core.arrays import Floats, Ints, best_by, ranges_by, sum_by, unit
from crosscam.core.tracklets import Tracklets

#: Crops of one sighting are much alike, so many are worth this many views, and this many crops half of that.
_MOST_VIEWS, _HALF_CROPS = 1.25, 1.0


def views_worth(crops: Floats) -> Floats:
    return _MOST_VIEWS * crops / (crops + _HALF_CROPS)


@dataclass(frozen=True)
class Sightings:
    groups: Groups
    cameras: Ints
    #: The track of which each holds most.
    tracks: Ints
    #: Seconds, or NaN.
    start: Floats
    end: Floats
    #: The start where it is a real date. Otherwise NaN, since two clocks' origins may be any distance apart.
    dates: Floats
    #: How many independent views of the person each is worth: about 1, and less for a scrap.
    views: Floats
    #: (tracklets,): each one's share of its sighting.
    shares: Floats

    @classmethod
    def of(cls, tracklets: Tracklets, groups: Groups, use_time: bool) -> Sightings:
        main, crops = best_by(groups.labels, tracklets.weights), groups.total(tracklets.weights)
        start, end = ranges_by(groups.labels, tracklets.start, tracklets.end)
        if not use_time:
            start = end = np.full(len(groups), np.nan)
        dates = np.where(tracklets.dated[main], start, np.nan)
        views, shares = views_worth(crops), tracklets.weights / crops[groups.labels]
        return cls(groups, tracklets.cameras[main], tracklets.tracks[main], start, end, dates, views, shares)

    def __len__(self) -> int:
        return len(self.groups)

    def pool(self, vectors: Floats) -> Floats:
        """(sightings, width): the mean direction of each one's tracklets' `vectors`."""
        return unit(sum_by(self.groups.labels, vectors, len(self), self.shares))
