"""What is known of tracks besides their looks: where and when they were seen."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from crosscam.core.arrays import Bools, Floats, Ints, members, renumber
from crosscam.core.crops import Crops, encode

# Where more of a camera's crops than this repeat a time in their own track, a time is not one frame.
_COARSE_SHARE = 0.25


@dataclass(frozen=True)
class Tracks:
    """One entry a track, in the order of `Crops.tracks`. It holds no label, path or person."""

    cameras: Ints
    #: Seconds, or NaN.
    start: Floats
    end: Floats
    #: Whether the times are real dates.
    dated: Bools
    #: (pairs, 2): tracks that share a frame, and so are surely different people. The lower number is first.
    concurrent: Ints

    @classmethod
    def of(cls, crops: Crops) -> "Tracks":
        count = len(crops.first_rows)
        times = crops.numbers("time")
        start, end = np.full(count, np.nan), np.full(count, np.nan)
        np.fmin.at(start, crops.tracks, np.fmin(times, crops.numbers("track_start")))
        np.fmax.at(end, crops.tracks, np.fmax(times, crops.numbers("track_end")))
        dated = np.asarray(crops.column("clock").is_valid())[crops.first_rows]
        pairs = np.concatenate([_sharing_a_frame(crops), _tracked_together(crops)])
        return cls(crops.cameras[crops.first_rows], start, end, dated, np.unique(np.sort(pairs), axis=0))

    def __len__(self) -> int:
        return len(self.cameras)


def sum_by(groups: Ints, vectors: Floats, count: int) -> Floats:
    """(count, width): the sum of each group's rows."""
    ones = np.ones(len(groups), vectors.dtype)
    return np.asarray(sparse.csr_array((ones, (groups, np.arange(len(groups)))), (count, len(groups))) @ vectors)


def _clips(crops: Crops) -> Ints:
    clips, names = encode(crops.column("clip"))
    return renumber(crops.cameras * (len(names) + 1) + clips + 1)


def _sharing_a_frame(crops: Crops) -> Ints:
    moments = crops.numbers("frame")
    moments = np.where(np.isnan(moments), crops.numbers("time"), moments)
    rows = np.flatnonzero(~np.isnan(moments))
    if not len(rows):
        return np.empty((0, 2), np.int64)
    frames = renumber(_clips(crops)[rows] * len(rows) + renumber(moments[rows]))
    tracks, cameras = crops.tracks[rows], crops.cameras[rows]
    distinct = np.unique(tracks * len(rows) + frames, return_index=True)[1]
    totals = np.bincount(cameras)
    exact = totals - np.bincount(cameras[distinct], minlength=len(totals)) <= _COARSE_SHARE * totals
    kept = distinct[exact[cameras[distinct]]]
    seen = sparse.csr_array((np.ones(len(kept)), (tracks[kept], frames[kept])), (tracks.max() + 1, len(rows)))
    together = sparse.triu(seen @ seen.T, k=1, format="coo")
    return np.column_stack([together.row, together.col]).astype(np.int64)


def _tracked_together(crops: Crops) -> Ints:
    """`ingest` keeps few of a track's frames, but notes its first and last, between which it is unbroken."""
    first, last = (crops.numbers(name)[crops.first_rows] for name in ("first_frame", "last_frame"))
    known = np.flatnonzero(~np.isnan(first))
    pairs: list[tuple[int, int]] = []
    for positions in members(_clips(crops)[crops.first_rows][known]):
        tracks = known[positions][np.argsort(first[known[positions]])]
        stops = np.searchsorted(first[tracks], last[tracks], side="right")
        pairs += [(tracks[at], other) for at, stop in enumerate(stops) for other in tracks[at + 1 : stop]]
    return np.array(pairs, np.int64).reshape(-1, 2)
