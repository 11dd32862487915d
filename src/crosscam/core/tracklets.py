"""Where and when tracklets were seen. A tracklet is a stretch of a track that shows one person."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from crosscam.core.arrays import (
    Bools,
    Floats,
    Ints,
    components,
    group_pairs_in_chunks,
    overlapping,
    ranges_by,
    renumber,
)
from crosscam.core.boxes import ONE_BODY_IOU, areas, intersections, iou
from crosscam.core.crops import Crops, encode
from crosscam.core.layout import Layout
from crosscam.core.tracks import Tracks
from crosscam.core.trajectories import Trajectories

# Where more of a camera's crops than this repeat a time in their own track, a time is not one frame.
_COARSE_SHARE = 0.25
#: Someone who is hidden for no longer than this has not left.
_BREAK_SECONDS = 3.0


@dataclass(frozen=True)
class Meetings:
    """Pairs of tracklets that have boxes in the same frames. The lower number is first."""

    first: Ints
    second: Ints
    #: For how long their boxes lie apart; on one body; and one inside the other, as a head's box or a hidden person's.
    apart: Floats
    together: Floats
    nested: Floats


@dataclass(frozen=True)
class Tracklets:
    """One entry a tracklet, in the order of `Crops.tracklets`. It holds no track's label, path or person."""

    cameras: Ints
    #: Its camera, with one that has several conditions, such as day and night, counted as several.
    domains: Ints
    #: The numbers of its track and of its clip, across the site.
    tracks: Ints
    clips: Ints
    #: Seconds on its camera's clock, or NaN; and whether those are real dates.
    start: Floats
    end: Floats
    dated: Bools
    #: The sum of its crops' qualities, which is how many clear pictures they are worth.
    weights: Floats
    #: The share of the clip in which its place looks just as it does in its crops; 0 if it moves.
    permanence: Floats
    #: (tracklets, 2): the frame's width and height, or NaN.
    frame_sizes: Floats
    paths: Trajectories
    #: (pairs, 2): tracklets without boxes that share a frame, and so are two people.
    concurrent: Ints
    camera_names: list[str]
    layout: Layout

    @classmethod
    def of(cls, crops: Crops) -> Tracklets:
        rows, whole, paths = crops.tracklet_rows, Tracks.of(crops), Trajectories.of(crops)
        tracks, traced = crops.tracks[rows], np.diff(paths.offsets) > 0
        own = crops.numbers("clip_start")[rows] + paths.at_ends(paths.seconds)
        start, end = np.where(traced, own, [whole.start[tracks], whole.end[tracks]])
        names, distinct = encode(crops.column("clip"))
        clips = renumber(crops.cameras * (len(distinct) + 1) + names + 1)
        permanence = np.nan_to_num(crops.numbers("crop_permanence"))
        return cls(
            cameras=crops.cameras[rows],
            domains=renumber(crops.cameras[rows] + 1j * np.nan_to_num(crops.numbers("camera_condition")[rows])),
            tracks=tracks,
            clips=clips[rows],
            start=start,
            end=end,
            dated=whole.dated[tracks],
            weights=np.bincount(crops.tracklets, crops.quality).astype(float),
            permanence=ranges_by(crops.tracklets, permanence, permanence)[1],
            frame_sizes=np.column_stack([crops.numbers(name)[rows] for name in ("clip_width", "clip_height")]),
            paths=paths,
            concurrent=_concurrent(crops, clips, ~traced),
            camera_names=crops.camera_names,
            layout=crops.layout or Layout(),
        )

    def __len__(self) -> int:
        return len(self.cameras)

    @cached_property
    def intervals(self) -> Floats:
        """For each tracklet, the usual seconds between two of the tracker's boxes in its clip."""
        paths = self.paths
        following = np.flatnonzero(np.diff(paths.tracklets) == 0)
        clips, count = self.clips[paths.tracklets[following]], self.clips.max(initial=0) + 1
        spent = np.bincount(clips, np.diff(paths.seconds)[following], count)
        return np.asarray((spent + 0.1) / (np.bincount(clips, minlength=count) + 1))[self.clips]

    @cached_property
    def seconds(self) -> Floats:
        """How long each was in view; 0 without boxes."""
        return np.diff(self.paths.offsets) * self.intervals

    @cached_property
    def meetings(self) -> Meetings:
        paths, count = self.paths, len(self)
        frames = self.clips[paths.tracklets] * (int(paths.frames.max(initial=0)) + 1) + paths.frames
        keys, sums = [np.empty(0, np.int64)], [np.empty((3, 0))]
        for one, other in group_pairs_in_chunks(frames):
            first, second = paths.boxes[one], paths.boxes[other]
            inside = intersections(first, second) > 0.8 * np.minimum(areas(first), areas(second))
            kinds = np.where(iou(first, second) > ONE_BODY_IOU, 1, 2 * inside)
            pairs, places = np.unique(paths.tracklets[one] * count + paths.tracklets[other], return_inverse=True)
            keys.append(pairs)
            sums.append(np.bincount(kinds * len(pairs) + places, minlength=3 * len(pairs)).reshape(3, -1).astype(float))
        pairs, places = np.unique(np.concatenate(keys), return_inverse=True)
        first, second = np.divmod(pairs, max(count, 1))
        boxes = (np.bincount(places, each, len(pairs)) for each in np.hstack(sums))
        return Meetings(first, second, *(each * self.intervals[first] for each in boxes))

    @cached_property
    def seen_apart(self) -> Ints:
        """(pairs, 2): tracklets that share frames, and not as two boxes on one body. They are two people."""
        met = self.meetings
        return np.concatenate([self.concurrent, np.column_stack([met.first, met.second])[met.apart > met.together]])

    @property
    def patience(self) -> Floats:
        """For each tracklet, the longest gap after it that is no break in a stay."""
        return np.maximum(_BREAK_SECONDS, 2 * self.intervals)

    def stays(self, groups: Ints) -> Ints:
        """Each tracklet's unbroken stay of its group in one clip, numbered from 0. One without boxes is its own."""
        start, end = self.paths.at_ends(self.paths.seconds)
        scopes = groups * (self.clips.max(initial=0) + 1) + self.clips
        return components(len(self), *overlapping(scopes, start, end + self.patience))


def _concurrent(crops: Crops, clips: Ints, untraced: Bools) -> Ints:
    """From crops in one frame, or else from the first and last frames between which a track is unbroken."""
    rows = crops.tracklet_rows
    first, last = (np.where(untraced, crops.numbers(name)[rows], np.nan) for name in ("first_frame", "last_frame"))
    spanning = np.column_stack(overlapping(clips[rows], first, last))
    return np.unique(np.sort(np.concatenate([spanning, _sharing_a_frame(crops, clips, untraced)])), axis=0)


def _sharing_a_frame(crops: Crops, clips: Ints, untraced: Bools) -> Ints:
    timestamps = crops.numbers("frame")
    timestamps = np.where(np.isnan(timestamps), crops.numbers("time"), timestamps)
    rows = np.flatnonzero(~np.isnan(timestamps) & untraced[crops.tracklets])
    if not len(rows):
        return np.empty((0, 2), np.int64)
    frames = renumber(clips[rows] * len(rows) + renumber(timestamps[rows]))
    tracks, cameras = crops.tracklets[rows], crops.cameras[rows]
    distinct = np.unique(tracks * len(rows) + frames, return_index=True)[1]
    totals = np.bincount(cameras)
    exact = totals - np.bincount(cameras[distinct], minlength=len(totals)) <= _COARSE_SHARE * totals
    kept = distinct[exact[cameras[distinct]]]
    seen = sparse.csr_array((np.ones(len(kept)), (tracks[kept], frames[kept])), (tracks.max() + 1, len(rows)))
    together = sparse.triu(seen @ seen.T, k=1, format="coo")
    return np.column_stack([together.row, together.col]).astype(np.int64)
