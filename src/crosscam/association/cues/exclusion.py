"""Cameras that never see one person at once, between which any two simultaneous tracklets are two people."""

from dataclasses import dataclass

import numpy as np

from crosscam.association.groups import Groups, pair_table
from crosscam.association.pairwise import Conflicts
from crosscam.association.sightings import Sightings
from crosscam.core.arrays import Bools, Floats, Ints, overlapping, ranges_by
from crosscam.core.tracklets import Tracklets

#: Clocks differ a little, and so do a tracker's first and last boxes.
_MARGIN_SECONDS = 0.5
#: One camera's times are moved by these, to see how often one person would be in both by chance.
_SHIFTS = (-40, -20, 20, 40)
#: Wrong links alone put someone in both at this share of the chance rate.
_BY_MISTAKE = 0.2
#: The log Bayes factor that is asked for, and how much of it may come from the site's other pairs of cameras.
_SURE, _BORROWED = 2.5, 2.0


@dataclass(frozen=True)
class Exclusion:
    #: (cameras, cameras), symmetric.
    exclusive: Bools

    @classmethod
    def fit(cls, sightings: Sightings, people: Groups, excused: Bools) -> Exclusion:
        """From `people` that were grouped without this cue. Pairs of cameras that are `excused` are not tested.

        Clocks that disagree, like views that overlap, put one person in both cameras as often as chance does, or more.
        """
        count, labels = len(excused), people.labels[sightings.groups.leaders]
        clear = np.where(sightings.views > 0.5, sightings.start, np.nan)

        def at_once(shifts: Floats) -> Floats:
            moved = shifts[sightings.cameras]
            first, second, _ = _simultaneous(labels, clear + moved, sightings.end + moved)
            table = np.zeros((count, count))
            np.add.at(table, (sightings.cameras[first], sightings.cameras[second]), 1)
            return table + table.T

        seen, expected = at_once(np.zeros(count)), np.zeros((count, count))
        for camera, moved in enumerate(np.eye(count)):
            expected[camera] = np.mean([at_once(by * moved)[camera] for by in _SHIFTS], axis=0)
        began, ended = ranges_by(sightings.cameras, sightings.start, sightings.end)
        both_filming = np.minimum.outer(ended, ended) - np.maximum.outer(began, began)
        tested = ~excused & ~np.eye(count, dtype=bool) & (both_filming > min(np.abs(_SHIFTS)))
        own = np.where(tested, (1 - _BY_MISTAKE) * expected + seen * np.log(_BY_MISTAKE), 0)  # Of two Poisson rates.
        return cls(tested & (own > 0) & (own + np.minimum(own.sum() / 2 - own, _BORROWED) > _SURE))

    def conflicts(self, tracklets: Tracklets, clock_errors: Floats) -> Conflicts:
        exclusive = np.pad(self.exclusive, (0, len(clock_errors) - len(self.exclusive)))  # For cameras that came later.
        errors = np.where(exclusive.any(axis=1), clock_errors, np.nan)[tracklets.cameras]
        first, second, seconds = _simultaneous(
            np.zeros(len(errors), int), tracklets.start - errors, tracklets.end - errors
        )
        kept = exclusive[tracklets.cameras[first], tracklets.cameras[second]]
        durations = np.fmax(tracklets.seconds, tracklets.end - tracklets.start)
        return Conflicts(pair_table(len(errors), first[kept], second[kept], seconds[kept]), durations)


def _simultaneous(scopes: Ints, start: Floats, end: Floats) -> tuple[Ints, Ints, Floats]:
    """Pairs in one scope that share more than the margin, and by how many seconds."""
    first, second = overlapping(scopes, start, end - _MARGIN_SECONDS)
    seconds = np.minimum(end[first], end[second]) - start[second] - _MARGIN_SECONDS / 2
    return first[seconds > 0], second[seconds > 0], seconds[seconds > 0]
