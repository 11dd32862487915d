"""Identity ids that last as an INDEX grows and is linked again."""

from dataclasses import dataclass

import numpy as np

from crosscam.core.arrays import Bools, Floats, Ints, best_by


@dataclass(frozen=True)
class Numbering:
    #: By tracklet.
    ids: Ints
    #: The lowest that has never been used.
    next_id: int
    #: For each id that a merge has retired, the one that took its place.
    merged: dict[int, int]


def lasting_ids(groups: Ints, earlier: Ints, settled: Bools, starts: Floats, minor: Bools, next_id: int) -> Numbering:
    """Ids for the tracklets' `groups`, given each tracklet's `earlier` one or -1.

    A `settled` tracklet keeps its id. Otherwise, in a split, the part with most of the old tracklets keeps the id, and
    in a merge the older id survives. New ids are given in order of `starts`, and last to the groups that are `minor`.
    """
    first_seen = np.full(groups.max(initial=-1) + 1, np.inf)
    np.fmin.at(first_seen, groups, starts)
    known = earlier >= 0
    (old_ids, parts), places = np.unique(np.stack([earlier[known], groups[known]]), axis=1, return_inverse=True)
    sizes, fixed = np.bincount(places.ravel()), np.bincount(places.ravel(), settled[known]) > 0
    order = np.lexsort((first_seen[parts], -sizes, ~fixed, old_ids))
    heirs = order[np.unique(old_ids[order], return_index=True)[1]]
    winners = heirs[best_by(parts[heirs], fixed[heirs] * float(next_id) - old_ids[heirs])]

    ids = np.full(len(first_seen), next_id)
    ids[parts[winners]] = old_ids[winners]
    fresh = np.flatnonzero(ids == next_id)
    ids[fresh[np.lexsort((first_seen[fresh], minor[fresh]))]] = next_id + np.arange(len(fresh))
    merged = {int(old_ids[each]): int(ids[parts[each]]) for each in np.setdiff1d(heirs, winners)}
    return Numbering(ids[groups], next_id + len(fresh), merged)
