"""Whether a track file's boxes can be those of its video. Wrong ones would give crops of feet and walls, in silence."""

from pathlib import Path

import numpy as np

from crosscam.core.arrays import Floats, Ints
from crosscam.core.boxes import from_places, iou
from crosscam.core.errors import InputError
from crosscam.video.backdrop import Backdrop
from crosscam.video.boxes import Boxes

#: Of boxes past the right or the lower edge: the share that may lie wholly beyond it, and the share that may by half.
_WHOLLY_OUTSIDE, _HALF_OUTSIDE, _LEAST_OUTSIDE = 0.05, 0.25, 5
_USUAL_FRAMES = (
    *((320, 240), (352, 288), (416, 416), (480, 270), (640, 360), (640, 384), (640, 480), (640, 640), (704, 576)),
    *((720, 480), (720, 576), (800, 600), (854, 480), (960, 540), (960, 544), (1024, 576), (1024, 768), (1280, 720)),
    *((1280, 960), (1920, 1080), (2560, 1440), (3840, 2160)),
)
#: Boxes are misplaced if, read another way, this share of their area moves, and this many times as much as it does.
_MOVING_SHARE, _BETTER = 0.25, 1.5


def fit_to_frame(boxes: Boxes, size: tuple[int, int], stated: tuple[int, int] | None, path: Path) -> None:
    """Bring the boxes to the pixels of a video of this `size`: from fractions, corners, or a `stated` frame."""
    frame = np.array(size if boxes.relative else stated or size, float)
    places = boxes.places * np.tile(frame, 2) if boxes.relative else boxes.places
    if boxes.assumed and _are_corners(places, frame):
        places = np.hstack([places[:, :2], places[:, 2:] - places[:, :2]])
        boxes.notes.append(f"{path.name} has no header, and its boxes are plainly corners, so they were read as such.")
    if boxes.assumed and _continuity(places, boxes.ids, boxes.frames) < 0.2 < 0.7 < _continuity(
        places, boxes.source_frames, boxes.ids
    ):
        raise InputError(
            f"{path} has no header, and its id seems to come before its frame. "
            'Set columns = ["id", "frame", "left", "top", "width", "height"] in site.toml.'
        )
    wholly, half = ((places[:, :2] + share * places[:, 2:] > frame).any(axis=1).sum() for share in (0, 0.5))
    if half >= _LEAST_OUTSIDE and (wholly > _WHOLLY_OUTSIDE * len(places) or half > _HALF_OUTSIDE * len(places)):
        right, bottom = (places[:, :2] + places[:, 2:]).max(axis=0)
        raise InputError(
            f"{path}: its boxes reach {right:.0f}x{bottom:.0f}, but the frame is {frame[0]:.0f}x{frame[1]:.0f}. Set "
            "frame_size = [WIDTH, HEIGHT] in site.toml to the size that the tracker saw, or list its columns there."
        )
    boxes.places, boxes.relative = places * np.tile(size / frame, 2), False


def _continuity(places: Floats, ids: Ints, frames: Ints) -> float:
    """The share of boxes that overlap the one before them in their track."""
    order = np.lexsort((frames, ids))
    corners = from_places(places[order])
    return float(np.sum((np.diff(ids[order]) == 0) & (iou(corners[1:], corners[:-1]) > 0.3)) / max(len(ids), 1))


def _are_corners(places: Floats, frame: Floats) -> bool:
    """Whether the last two values are right and bottom: they move with the first two, or fit only so."""
    sides = places[:, 2:] - places[:, :2]
    if not len(places) or np.mean((sides > 0).all(axis=1)) < 0.99:
        return False
    overflowing = [
        np.mean((ends > 1.15 * frame).any(axis=1)) for ends in (places[:, :2] + places[:, 2:], places[:, 2:])
    ]
    wider_than_tall = np.median(places[:, 2] / places[:, 3]) > 1 > np.median(sides[:, 0] / sides[:, 1])
    return bool(
        4 * sides.var(axis=0).sum() < places[:, 2:].var(axis=0).sum()
        or overflowing[0] > 0.2 + overflowing[1]
        or wider_than_tall
    )


def check_against_motion(boxes: Boxes, backdrop: Backdrop, size: tuple[int, int], path: Path) -> None:
    """Refuse boxes that lie on the backdrop, but would lie on what moves if of another frame size, or centres."""
    walking = _of_walkers(boxes)
    corners, frames = boxes.corners(walking), boxes.frames[walking]
    if (given := backdrop.moving_share(frames, corners)) is None or _BETTER * given >= 1:
        return
    reach = np.quantile(corners[:, 2:], 0.95, axis=0)
    others = {*_USUAL_FRAMES, *((round(size[0] / by), round(size[1] / by)) for by in (4 / 3, 1.5, 2, 3, 4))}
    readings = {
        f"belong to another frame than its {size[0]}x{size[1]}. Set frame_size = {list(other)}": corners
        * np.tile(np.divide(size, other), 2)
        for other in sorted(others)
        if (reach <= np.multiply(other, 1.05)).all()
    }
    centres = 'give centres, not corners. Set columns = ["frame", "id", "cx", "cy", "w", "h"], in the file\'s order,'
    readings[centres] = corners - np.tile(boxes.places[walking, 2:] / 2, 2)
    shares = {advice: backdrop.moving_share(frames, each) or 0 for advice, each in readings.items()}
    if shares[best := max(shares, key=shares.__getitem__)] > max(_MOVING_SHARE, _BETTER * given):
        raise InputError(
            f"{path}: its boxes miss the people. They seem to {best} in site.toml. "
            f"If they are right as they are, set frame_size = {list(size)}."
        )


def _of_walkers(boxes: Boxes) -> Ints:
    """The boxes over half a width from their track's mean place. Whoever stays put is part of the backdrop."""
    _, tracks, counts = np.unique(boxes.ids, return_inverse=True, return_counts=True)
    means = np.column_stack([np.bincount(tracks, along) / counts for along in boxes.places[:, :2].T])
    return np.flatnonzero(np.hypot(*(boxes.places[:, :2] - means[tracks]).T) > boxes.places[:, 2] / 2)
