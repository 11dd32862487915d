"""Anchors: stretches of tracks, named by their recording and their boxes in it.

What a user said of a track, or had forgotten, hangs on one. So it outlasts a clip's name, its clock, and the labels of
any one tracker.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from crosscam.core.arrays import Bools, Floats, Ints, best_by, expand_ranges, members, ranges_by
from crosscam.core.boxes import iou
from crosscam.core.clips import ClipRecord, own_label
from crosscam.core.crops import BOX, Crops, encode
from crosscam.core.spans import SPAN_COLUMNS, locate
from crosscam.core.tables import conformed, grouped, with_columns

#: Without `clip_id`, an anchor is a span of a table's track. With it, an anchor means:
#: - if it has `boxes`, whatever lies on those, where the two flags say whether they began and ended their track;
#: - if it has no `data_track`, every track that begins by `last_frame`;
#: - otherwise, that span of the clip as it is cut now.
ANCHOR_COLUMNS = pa.schema(
    [
        *SPAN_COLUMNS,
        ("clip_id", pa.string()),
        ("boxes", pa.list_(BOX)),
        ("begins_track", pa.bool_()),
        ("ends_track", pa.bool_()),
    ]
)

_SAME_BODY_IOU = 0.5
_SAME_BOX_PIXELS = 0.06


@dataclass(frozen=True)
class ClipBoxes:
    """The boxes of one recording, sorted by track and then frame."""

    frames: Ints
    source_frames: Ints
    #: (boxes, 4): left, top, right, bottom.
    corners: Floats
    tracks: Ints
    #: By track: its label inside the clip, such as 7 or 7#2, and the frame in which it began.
    labels: list[str]
    first_frames: Ints

    def under(self, anchor: dict[str, Any], follow: bool) -> Ints:
        """The boxes that a row of `rows_of` means. With `follow`, those too by which its track has since grown."""
        if anchor["data_track"] is None:
            return np.flatnonzero(self.first_frames[self.tracks] <= anchor["last_frame"])
        track = self._numbers.get(own_label(anchor["data_track"]), -1)
        if anchor["boxes"] is None:
            rows = self._rows_of(track)
            first, last = anchor["first_frame"] or 0, anchor["last_frame"] or np.inf
            return rows[(self.frames[rows] >= first) & (self.frames[rows] <= last)]
        if not len(anchor["boxes"]) or not len(rows := self._lying_on(*_unpacked(anchor["boxes"]))):
            return np.empty(0, np.int64)
        # A box between two that match, in one track, belongs with them.
        runs = np.split(rows, np.flatnonzero(np.diff(self.tracks[rows])) + 1)
        found = [np.arange(run[0], run[-1] + 1) for run in runs]
        for flag, end, side in (("begins_track", rows[0], -1), ("ends_track", rows[-1], 1)):
            own = self._rows_of(self.tracks[end])
            rest = own[np.sign(own - end) == side]
            # Another tracker's track may go on with someone else, so it is followed only a short way.
            if follow and anchor[flag] and (self.tracks[end] == track or len(rest) <= np.isin(rows, own).sum()):
                found.append(rest)
        return np.unique(np.concatenate(found))

    def _lying_on(self, frames: Ints, source_frames: Ints, corners: Floats) -> Ints:
        """In order of time: the very same boxes of a track file, or else those on the same body."""
        order, line = self._by_source_frame
        given, places = expand_ranges(*(np.searchsorted(line, source_frames, side) for side in ("left", "right")))
        same = order[places][(np.abs(self.corners[order[places]] - corners[given]) < _SAME_BOX_PIXELS).all(axis=1)]

        order, line = self._by_frame
        rows = order[np.searchsorted(line, frames[0]) : np.searchsorted(line, frames[-1], "right")]
        expected = np.column_stack([np.interp(self.frames[rows], frames, side) for side in corners.T])
        overlaps = iou(expected, self.corners[rows])
        best = best_by(self.frames[rows], overlaps)
        near = rows[best[overlaps[best] > _SAME_BODY_IOU]]
        return np.asarray(same if 2 * len(same) >= len(near) else near)

    def _rows_of(self, track: int) -> Ints:
        return np.arange(*np.searchsorted(self.tracks, [track, track + 1]))

    @cached_property
    def _numbers(self) -> dict[str, int]:
        return {label: number for number, label in enumerate(self.labels)}

    @cached_property
    def _by_frame(self) -> tuple[Ints, Ints]:
        order = np.argsort(self.frames, kind="stable")
        return order, self.frames[order]

    @cached_property
    def _by_source_frame(self) -> tuple[Ints, Ints]:
        order = np.argsort(self.source_frames, kind="stable")
        return order, self.source_frames[order]


def rows_of(anchors: pa.Table) -> Iterator[dict[str, Any]]:
    """Each anchor's fields. Its `boxes` stay an Arrow array, since there may be thousands."""
    plain = anchors.select([name for name in ANCHOR_COLUMNS.names if name != "boxes"]).to_pylist()
    return (row | {"boxes": boxes.values} for row, boxes in zip(plain, anchors["boxes"], strict=True))


@dataclass(frozen=True)
class Matches:
    """Which crops lie under which anchors, one entry for each such pair, anchor after anchor."""

    anchors: Ints
    crops: Ints
    #: How many of the boxes that the crop stands for are meant.
    boxes: Ints


def find(anchors: pa.Table, crops: Crops, follow: bool = False) -> Matches:
    """`follow` takes in what an anchor's track has grown by since."""
    tabled = np.flatnonzero(anchors["clip_id"].is_null())
    owners, rows = locate(anchors.take(tabled), crops)
    found = [np.stack([tabled[owners], rows, np.ones_like(rows)])]
    clips, names = encode(crops.column("clip_id"))
    wanted = pc.index_in(anchors["clip_id"], pa.array(names, pa.string())).fill_null(-1).to_numpy()
    for numbers, own in zip(members(wanted + 1, len(names) + 1)[1:], members(clips + 1)[1:], strict=True):
        if len(numbers):
            boxes, owners = clip_boxes(crops.take(own))
            for number, anchor in zip(numbers, rows_of(anchors.take(numbers)), strict=True):
                rows, counts = np.unique(owners[boxes.under(anchor, follow)], return_counts=True)
                found.append(np.stack([np.full(len(rows), number), own[rows], counts]))
    pairs = np.hstack(found)
    return Matches(*pairs[:, np.argsort(pairs[0], kind="stable")])


def anchored(anchors: pa.Table, crops: Crops) -> Bools:
    """Which crops show any box under these anchors, or by which their tracks have grown."""
    return np.isin(np.arange(len(crops)), find(anchors, crops, follow=True).crops)


def pin(spans: pa.Table, crops: Crops) -> pa.Table:
    """The `spans`, anchors without boxes, with the boxes that they mean in `crops`. A table's tracks need none."""
    anchors, frames = conformed(spans, ANCHOR_COLUMNS), crops.numbers("frame")
    found = find(anchors, crops)
    order = np.lexsort((frames[found.crops], found.anchors))
    owners, rows = found.anchors[order], found.crops[order]
    lists = box_lists(crops).take(rows)
    boxes = grouped(owners[pc.list_parent_indices(lists).to_numpy()], lists.flatten(), len(anchors))
    flags = {
        name: np.bincount(owners, frames[rows] == ends[crops.tracks[rows]], len(anchors)) > 0
        for name, ends in zip(("begins_track", "ends_track"), ranges_by(crops.tracks, frames, frames), strict=True)
    }
    return with_columns(spans, boxes=pc.if_else(anchors["clip_id"].is_valid(), boxes, None), **flags)


def of_named_clips(anchors: pa.Table, clips: Iterable[ClipRecord]) -> pa.Table:
    """Anchors of INDEX format 3 name a clip's track by its label alone. This gives them the ids of these `clips`."""
    if not anchors["clip_id"].null_count:
        return anchors
    ids = {(each.camera, each.clip): each.id for each in clips}
    rows = anchors.select(["clip_id", "camera", "data_track"]).to_pylist()
    found = [row["clip_id"] or ids.get((row["camera"], row["data_track"].rpartition("/")[0])) for row in rows]
    return with_columns(anchors, clip_id=found)


def box_lists(crops: Crops) -> pa.ListArray:
    """The boxes that each crop stands for: of DATA format 1, just its own; and of a table, none."""
    lists = crops.column("track_boxes").combine_chunks()
    if not (bare := np.asarray(lists.is_null()) & np.asarray(crops.column("clip_id").is_valid())).any():
        return lists
    own = crops.take(bare).table
    fields = conformed(with_columns(own, source_frame=own["frame"], seconds=np.zeros(len(own))), pa.schema(BOX))
    return pc.if_else(bare, grouped(np.flatnonzero(bare), fields.to_struct_array().combine_chunks(), len(crops)), lists)


def clip_boxes(crops: Crops) -> tuple[ClipBoxes, Ints]:
    """Those of one clip's crops, and the crop that stands for each."""
    lists = box_lists(crops)
    owners, (frames, source_frames, corners) = pc.list_parent_indices(lists).to_numpy(), _unpacked(lists.flatten())
    order, labels = np.lexsort((frames, crops.tracks[owners])), [own_label(track) for _, track in crops.track_keys]
    first_frames = crops.numbers("first_frame")[crops.first_rows].astype(np.int64)
    boxes = ClipBoxes(
        frames[order], source_frames[order], corners[order], crops.tracks[owners[order]], labels, first_frames
    )
    return boxes, owners[order]


def _unpacked(boxes: pa.StructArray) -> tuple[Ints, Ints, Floats]:
    frames, source_frames, _, left, top, width, height = (each.to_numpy() for each in boxes.flatten())
    return frames, source_frames, np.column_stack([left, top, left + width, top + height])
