"""Which boxes become crops: the best few of each tracklet."""

from dataclasses import dataclass

import numpy as np

from crosscam.core.anchors import ClipBoxes
from crosscam.core.arrays import Bools, Floats, Ints, group_pairs_in_chunks, members, renumber
from crosscam.core.boxes import areas, intersections, iou, sizes
from crosscam.video.boxes import Boxes
from crosscam.video.tracklets import cut_track

LONG_GAP_SECONDS = 10

_CROPS_PER_TRACKLET = 6
_SECONDS_BETWEEN_CROPS = 0.3
_LEAST_HEIGHT, _LEAST_WIDTH = 24, 8
_LEAST_SIDE = 2
_LEAST_INSIDE = 0.85
_MOST_COVERED = 0.35
_LEAST_VISIBLE = 0.5
#: A flawed crop is worth at most this share of a clear one.
_FLAWED_QUALITY = 0.4


@dataclass(frozen=True)
class ChosenCrop:
    #: Its row in the clip's `Boxes`.
    row: int
    #: Left, top, right, bottom, inside the frame.
    corners: list[int]
    #: From 0 to 1: how much of a person it shows.
    quality: float
    #: The first frame of its tracklet.
    tracklet: int
    #: The rows that it stands for. Each of a track's boxes belongs to one of its crops.
    rows: Ints


@dataclass(frozen=True)
class ChosenTrack:
    source_id: int
    #: The id, with #2 and so on when it returns after a long gap.
    label: str
    first_frame: int
    last_frame: int
    crops: list[ChosenCrop]


def tidy(boxes: Boxes) -> None:
    """Sort the boxes by frame, and drop those that cannot be."""
    boxes.skip(boxes.frames < 1, "before the first frame")
    boxes.take(np.lexsort((boxes.ids, boxes.frames)))
    twice = np.zeros(len(boxes), bool)
    twice[1:] = (np.diff(boxes.frames) == 0) & (np.diff(boxes.ids) == 0) & (boxes.ids[1:] >= 0)
    boxes.skip(twice, "repeating an id in a frame")


def by_track(boxes: Boxes, frame_rate: float) -> tuple[ClipBoxes, Ints]:
    """The `tidy` boxes that have an id, and the row of each."""
    visits = _visits(boxes, frame_rate)
    rows = np.concatenate([np.empty(0, np.int64), *(own for _, own in visits)])
    tracks = np.repeat(np.arange(len(visits)), [len(own) for _, own in visits])
    labels = [_label(boxes.ids[own[0]], visit) for visit, own in visits]
    first_frames = np.array([boxes.frames[own[0]] for _, own in visits], np.int64)
    return ClipBoxes(
        boxes.frames[rows], boxes.source_frames[rows], boxes.corners(rows), tracks, labels, first_frames
    ), rows


def _label(source_id: int, visit: int) -> str:
    return f"{source_id}#{visit}" if visit > 1 else str(source_id)


def choose(
    boxes: Boxes,
    width: int,
    height: int,
    frame_rate: float,
    unwanted: Bools | None = None,
    pictured: Bools | bool = True,
) -> list[ChosenTrack]:
    """Cut a clip's tracks into tracklets, and pick the boxes of each to make crops of.

    `boxes` are `tidy`, and the next three describe the video. Those unfit for crops are counted in `boxes.skipped`.
    The `unwanted` are left out, but still hide those behind them. Only the `pictured` can become crops.
    """
    wanted = np.ones(len(boxes), bool) if unwanted is None else ~unwanted
    whole = boxes.corners(np.arange(len(boxes)))
    corners = np.rint(whole).clip(0, [width, height] * 2)
    covered, crowding = _occlusion(boxes.frames, corners)
    visits = _visits(boxes, frame_rate)
    quality = _quality(boxes, visits, whole, corners, covered, (width, height)) * pictured
    if untracked := int((boxes.ids < 0).sum()):
        boxes.skipped["without an id"] += untracked

    seconds = boxes.frames / frame_rate
    steps = np.concatenate([[], *(np.diff(seconds[rows]) for _, rows in visits)])
    interval = float(np.median(steps)) if len(steps) else 1 / frame_rate
    chosen = []
    for visit, rows in visits:
        if not quality[rows].any():
            boxes.notes.append(f"Track {boxes.ids[rows[0]]} is left out: no box of it lies in the frame.")
            continue
        if not quality[rows[wanted[rows]]].any():
            continue
        tracklets = cut_track(seconds[rows], whole[rows], crowding[rows], interval)
        crops = [
            ChosenCrop(row, corners[row].astype(int).tolist(), float(quality[row]), int(boxes.frames[piece[0]]), own)
            for piece in _with_a_crop(rows[wanted[rows]], tracklets[wanted[rows]], quality)
            for row, own in _best(piece, quality, boxes.frames, frame_rate)
        ]
        first, last = boxes.frames[rows[[0, -1]]].tolist()
        chosen.append(ChosenTrack(int(boxes.ids[rows[0]]), _label(boxes.ids[rows[0]], visit), first, last, crops))
    return chosen


def judge_frame(corners: Floats, size: tuple[int, int]) -> tuple[Floats, Floats]:
    """For one frame's boxes: the quality of each as a crop, and its greatest IoU with another."""
    zeros = np.zeros(len(corners), np.int64)
    covered, crowding = _occlusion(zeros, inside := np.rint(corners).clip(0, size * 2))
    return _quality(Boxes(zeros, zeros, zeros, corners, zeros + 1.0), [], corners, inside, covered, size), crowding


def _visits(boxes: Boxes, frame_rate: float) -> list[tuple[int, Ints]]:
    """Each id's rows in order of time, cut at long gaps, where the id may have passed to someone else."""
    ids, groups = np.unique(boxes.ids, return_inverse=True)
    return [
        (visit, piece)
        for source_id, rows in zip(ids, members(groups), strict=True)
        if source_id >= 0
        for visit, piece in enumerate(
            np.split(rows, np.flatnonzero(np.diff(boxes.frames[rows]) > LONG_GAP_SECONDS * frame_rate) + 1), 1
        )
    ]


def _occlusion(frames: Ints, corners: Floats) -> tuple[Floats, Floats]:
    """For each box, the largest share that one in front of it covers, and its largest IoU."""
    covered, crowding = np.zeros((2, len(frames)))
    for one, other in group_pairs_in_chunks(frames):
        near = np.minimum(corners[one, 2], corners[other, 2]) > np.maximum(corners[one, 0], corners[other, 0])
        one, other = one[near], other[near]
        # Whoever's feet are lower in the picture is nearer the camera.
        behind = np.where(corners[one, 3] <= corners[other, 3], one, other)
        np.maximum.at(covered, behind, intersections(corners[one], corners[other]) / areas(corners[behind]).clip(1))
        np.maximum.at(crowding, [one, other], iou(corners[one], corners[other])[None].repeat(2, axis=0))
    return covered, crowding


def _quality(
    boxes: Boxes, visits: list[tuple[int, Ints]], whole: Floats, corners: Floats, covered: Floats, size: tuple[int, int]
) -> Floats:
    """1 for a clear box, less for a flawed one, and 0 where no picture can be cut."""
    sides = sizes(corners)
    covered = np.maximum(covered, 1 - boxes.visibility)
    hidden = (covered > _MOST_COVERED) & ((boxes.visibility < _LEAST_VISIBLE) | (covered > 1 - boxes.visibility))
    inside = np.minimum(areas(corners) / areas(whole).clip(1), 1)
    at_edge = ((corners[:, :2] <= 1) | (corners[:, 2:] >= np.subtract(size, 1))).any(axis=1)
    # Trackers clip boxes to the frame, so a person half outside shows only in the box's shape.
    aspect, misshapen = sides[:, 0] / sides[:, 1].clip(1), np.zeros(len(boxes), bool)
    for _, rows in visits:
        misshapen[rows] = np.abs(aspect[rows] / max(np.median(aspect[rows]), 1e-9) - 1) > 0.25
    large = (sides / [_LEAST_WIDTH, _LEAST_HEIGHT]).min(axis=1).clip(max=1)

    good = boxes.ids >= 0
    cut_off = (inside < _LEAST_INSIDE) | (at_edge & misshapen)
    for reason, flawed in (("tiny", large < 1), ("cut off", cut_off), ("overlapped", hidden)):
        if count := int((good & flawed).sum()):
            boxes.skipped[reason] += count
        good &= ~flawed
    shown = (inside * (1 - covered)).clip(0.05) * large**2
    return np.where(good, 1, _FLAWED_QUALITY * shown) * (sides >= _LEAST_SIDE).all(axis=1)


def _with_a_crop(rows: Ints, tracklets: Ints, quality: Floats) -> list[Ints]:
    """The rows of each tracklet. One that lies wholly outside the frame joins its neighbour."""
    visible = np.bincount(tracklets, quality[rows]) > 0
    return [rows[piece] for piece in members(renumber(np.cumsum(visible).clip(1)[tracklets]))]


def _best(rows: Ints, quality: Floats, frames: Ints, frame_rate: float) -> list[tuple[int, Ints]]:
    """A tracklet's crops, each with the rows that are nearer to it than to another."""
    fit = rows[quality[rows] >= 0.7 * quality[rows].max()]
    wanted = min(len(fit), _CROPS_PER_TRACKLET, 1 + int(np.ptp(frames[fit]) / (_SECONDS_BETWEEN_CROPS * frame_rate)))
    # The roundest frame number in each stretch, so that tracks share frames and fewer need converting.
    kept = np.array([part[np.argmax(frames[part] & -frames[part])] for part in np.array_split(fit, wanted)])
    borders = np.searchsorted(frames[rows], (frames[kept[1:]] + frames[kept[:-1]]) / 2)
    return list(zip(kept.tolist(), np.split(rows, borders), strict=True))
