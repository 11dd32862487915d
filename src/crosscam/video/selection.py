"""Which boxes become crops: a few good ones from each track, spread over its life."""

from dataclasses import dataclass

import numpy as np

from crosscam.core.arrays import Bools, Floats, Ints, members
from crosscam.video.boxes import Boxes

CROPS_PER_TRACK = 16
LONG_GAP_SECONDS = 10

_LEAST_HEIGHT, _LEAST_WIDTH = 24, 8
_SECONDS_BETWEEN_CROPS = 0.4
_FLAWED_CROPS = 2
_LEAST_INSIDE = 0.85
_MOST_COVERED = 0.35
_LEAST_VISIBLE = 0.5


@dataclass(frozen=True)
class ChosenTrack:
    source_id: int
    #: 1, then 2 and so on when the id returns after a long gap.
    visit: int
    first_frame: int
    last_frame: int
    frames: Ints
    #: (crops, 4): left, top, right, bottom, inside the frame.
    corners: Ints


def choose(boxes: Boxes, width: int, height: int, frame_rate: float) -> list[ChosenTrack]:
    """Also counts what it passes over in `boxes.skipped`."""
    boxes.skip(boxes.frames < 1, "before the first frame")
    boxes.take(np.lexsort((boxes.ids, boxes.frames)))
    twice = np.zeros(len(boxes), bool)
    twice[1:] = (np.diff(boxes.frames) == 0) & (np.diff(boxes.ids) == 0) & (boxes.ids[1:] >= 0)
    boxes.skip(twice, "repeating an id in a frame")

    places = boxes.places * ([width, height] * 2 if boxes.relative else 1)
    whole = np.hstack([places[:, :2], places[:, :2] + places[:, 2:]])
    corners = np.rint(whole).clip(0, [width, height] * 2).astype(np.int64)
    sizes = corners[:, 2:] - corners[:, :2]
    usable = (sizes >= [_LEAST_WIDTH, _LEAST_HEIGHT]).all(axis=1)
    covered = np.maximum(_covered(boxes.frames, corners), 1 - boxes.visibility)
    hidden = (covered > _MOST_COVERED) & ((boxes.visibility < _LEAST_VISIBLE) | (covered > 1 - boxes.visibility))
    inside = sizes.prod(axis=1) / np.maximum(places[:, 2:].prod(axis=1), 1)
    at_edge = ((corners[:, :2] <= 1) | (corners[:, 2:] >= [width - 1, height - 1])).any(axis=1)

    if untracked := int((boxes.ids < 0).sum()):
        boxes.skipped["without an id"] += untracked
    chosen = []
    for visit, rows in _visits(boxes, frame_rate):
        # Trackers clip boxes to the frame, so a person half outside shows only in the box's shape.
        aspect = sizes[rows, 0] / np.maximum(sizes[rows, 1], 1)
        misshapen = np.abs(aspect - np.median(aspect)) > 0.25 * np.median(aspect)
        cut_off = (inside[rows] < _LEAST_INSIDE) | (at_edge[rows] & misshapen)
        good = np.ones(len(rows), bool)
        for reason, flawed in (("tiny", ~usable[rows]), ("cut off", cut_off), ("overlapped", hidden[rows])):
            if count := int((good & flawed).sum()):
                boxes.skipped[reason] += count
            good &= ~flawed
        kept = _keep(rows, good, usable[rows], (inside * (1 - covered))[rows], boxes.frames, frame_rate)
        if len(kept):
            first, last = boxes.frames[rows[[0, -1]]].tolist()
            chosen.append(ChosenTrack(int(boxes.ids[rows[0]]), visit, first, last, boxes.frames[kept], corners[kept]))
        else:
            boxes.notes.append(f"Track {boxes.ids[rows[0]]} is left out: all its boxes are tiny.")
    return chosen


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


def _covered(frames: Ints, corners: Ints) -> Floats:
    """The largest share of each box that one box in front of it covers. `frames` are sorted."""
    areas = np.maximum((corners[:, 2:] - corners[:, :2]).prod(axis=1), 1)
    covered = np.zeros(len(frames))
    one = np.arange(len(frames))
    for offset in range(1, len(frames)):
        one = one[one + offset < len(frames)]
        one = one[frames[one] == frames[one + offset]]
        if not len(one):
            break
        first, second = corners[one], corners[one + offset]
        sides = np.minimum(first[:, 2:], second[:, 2:]) - np.maximum(first[:, :2], second[:, :2])
        # Whoever's feet are lower in the picture is nearer the camera.
        behind = np.where(first[:, 3] <= second[:, 3], one, one + offset)
        np.maximum.at(covered, behind, sides.clip(min=0).prod(axis=1) / areas[behind])
    return covered


def _keep(rows: Ints, good: Bools, usable: Bools, quality: Floats, frames: Ints, frame_rate: float) -> Ints:
    if not good.any():  # A track that is never seen well still gets its best few, so that it is not lost.
        return np.sort(rows[usable][np.argsort(-quality[usable], kind="stable")[:_FLAWED_CROPS]])
    rows = rows[good]
    wanted = min(len(rows), CROPS_PER_TRACK, 2 + int(np.ptp(frames[rows]) / (_SECONDS_BETWEEN_CROPS * frame_rate)))
    # The roundest frame number in each stretch, so that tracks share frames and fewer need converting.
    return np.array([part[np.argmax(frames[part] & -frames[part])] for part in np.array_split(rows, wanted)])
