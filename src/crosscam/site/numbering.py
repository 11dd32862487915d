"""Identity ids that last as an INDEX grows and is linked again."""

import numpy as np

from crosscam.core.arrays import Bools, Floats, Ints


def lasting_ids(groups: Ints, earlier: Ints, starts: Floats, minor: Bools, next_id: int) -> tuple[Ints, int]:
    """Each tracklet's id, given its `earlier` one or -1, and the next id that has never been used.

    In a split, the part with most of the old tracklets keeps the id. In a merge, the older id survives. New ids are
    given in order of `starts`, and last to the groups that are `minor`.
    """
    first_seen = np.full(groups.max(initial=-1) + 1, np.inf)
    np.fmin.at(first_seen, groups, starts)
    known = earlier >= 0
    (old_ids, parts), sizes = np.unique(np.stack([earlier[known], groups[known]]), axis=1, return_counts=True)
    order = np.lexsort((first_seen[parts], -sizes, old_ids))
    heirs = order[np.unique(old_ids[order], return_index=True)[1]]

    ids = np.full(len(first_seen), next_id)
    np.minimum.at(ids, parts[heirs], old_ids[heirs])
    fresh = np.flatnonzero(ids == next_id)
    ids[fresh[np.lexsort((first_seen[fresh], minor[fresh]))]] = next_id + np.arange(len(fresh))
    return ids[groups], next_id + len(fresh)
