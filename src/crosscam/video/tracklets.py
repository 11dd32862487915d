"""Where a tracker's track may have passed from one person to another. Association joins the pieces again."""

import numpy as np

from crosscam.core.arrays import Floats, Ints
from crosscam.core.boxes import centres, sizes

# The longest tracklet of someone whom another box touches, who walks alone, and who stays in one place alone.
_CROWDED_SECONDS, _WALKING_SECONDS, _STILL_SECONDS = 1.0, 1.6, 16.0
_TOUCHING_IOU = 0.1
_LOST_SECONDS = 0.25
# In box heights: a step may be this long, and this much longer for each second that it takes.
_JITTER, _TOP_SPEED = 0.25, 1.5
_SUDDEN_GROWTH = 1.5
_STILL_SPEED = 0.06


def longest_step(interval: float) -> float:
    """In seconds. After a longer one, the tracker had lost its track. `interval` is its usual step."""
    return max(_LOST_SECONDS, 1.5 * interval)


def cut_track(seconds: Floats, boxes: Floats, crowding: Floats, interval: float) -> Ints:
    """Each box's tracklet, counted from 0 along one track.

    A track is cut where the tracker lost it or its box leapt. The rest is cut evenly, the finer the likelier a
    switch. seconds: (boxes,), rising. boxes: (boxes, 4) corners. crowding: (boxes,), each one's greatest IoU with
    another in its frame. interval: the usual seconds between the tracker's boxes.
    """
    middles, heights = centres(boxes), np.maximum(sizes(boxes)[:, 1], 1)
    steps = np.diff(seconds)
    moved = np.linalg.norm(np.diff(middles, axis=0), axis=1) / np.maximum(heights[1:], heights[:-1])
    broken = (steps > longest_step(interval)) | (moved > _JITTER + _TOP_SPEED * steps)
    broken |= np.abs(np.diff(np.log(heights))) > np.log(_SUDDEN_GROWTH)

    ahead, behind = (np.column_stack([np.interp(seconds + by, seconds, axis) for axis in middles.T]) for by in (1, -1))
    still = np.linalg.norm(ahead - behind, axis=1) < 2 * _STILL_SPEED * heights
    longest = np.where(crowding > _TOUCHING_IOU, _CROWDED_SECONDS, _WALKING_SECONDS)
    risks = interval / np.where(still, longest * _STILL_SECONDS / _WALKING_SECONDS, longest)

    runs = np.concatenate([[0], np.cumsum(broken)])
    totals = np.bincount(runs, risks)
    counts = np.maximum(np.rint(totals), 1)
    along = (np.cumsum(risks) - risks / 2 - (np.cumsum(totals) - totals)[runs]) / totals[runs]
    pieces = (np.cumsum(counts) - counts)[runs] + np.floor(along * counts[runs])
    return np.unique(pieces, return_inverse=True)[1]
