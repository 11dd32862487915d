"""Tracklets one by one, as they arise, and gathered into the arrays that association takes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from crosscam.core.arrays import Floats, Ints, Pixels, renumber
from crosscam.core.descriptors import AppearanceFeatures, Descriptors
from crosscam.core.layout import Layout
from crosscam.core.tracklets import Tracklets
from crosscam.core.trajectories import Trajectories


@dataclass(frozen=True)
class Source:
    """Whose tracklet it is. The numbers are as in `Tracklets`, but may have gaps."""

    camera: int
    clip: int
    track: int
    frame_size: tuple[float, float]
    dated: bool
    #: The tracker's own id.
    label: int = -1


@dataclass(frozen=True)
class Seen:
    """What was seen of one tracklet."""

    domain: int
    start: float
    end: float
    #: By box, of which a table's track has none. Seconds are on the camera's clock.
    frames: Ints
    seconds: Floats
    boxes: Floats
    box_quality: Floats
    #: By crop.
    quality: Floats
    vectors: Floats
    colours: Pixels

    @property
    def means(self) -> tuple[Floats, Floats]:
        shares = (self.quality / self.quality.sum()).astype(np.float32)
        return shares @ self.vectors, shares @ self.colours


@dataclass(eq=False)
class Piece:
    source: Source
    seen: Seen
    #: 0 until it has one.
    identity: int = 0
    confidence: float = 0.5
    #: Whether its track may still add to it; and whether it comes from the site, whose word on it is final.
    is_open: bool = False
    settled: bool = False
    #: Under the latest fit, once they have been worked out.
    vector: Floats | None = None
    hubness: float = 0.0

    @property
    def place(self) -> tuple[int, float]:
        """Association takes tracklets track after track, in order of time."""
        return self.source.track, self.seen.start

    def without_boxes(self, track: int) -> Piece:
        nothing: dict[str, Any] = {
            name: vars(self.seen)[name][:0] for name in ("frames", "seconds", "boxes", "box_quality")
        }
        return Piece(replace(self.source, track=track), replace(self.seen, **nothing), self.identity)


def tracklets_of(pieces: Sequence[Piece], cameras: list[str], layout: Layout) -> Tracklets:
    sources, seen = [each.source for each in pieces], [each.seen for each in pieces]
    counts, frames = [len(each.frames) for each in seen], np.concatenate([each.frames for each in seen])
    return Tracklets(
        cameras=np.array([each.camera for each in sources]),
        domains=np.array([each.domain for each in seen]),
        tracks=renumber(np.array([each.track for each in sources])),
        clips=renumber(np.array([each.clip for each in sources])),
        start=np.array([each.start for each in seen]),
        end=np.array([each.end for each in seen]),
        dated=np.array([each.dated for each in sources]),
        weights=np.array([each.quality.sum() for each in seen]),
        permanence=np.zeros(len(seen)),
        frame_sizes=np.array([each.frame_size for each in sources], float),
        paths=Trajectories(
            np.repeat(np.arange(len(seen)), counts),
            frames,
            frames,
            np.concatenate([each.seconds for each in seen]),
            np.concatenate([each.boxes for each in seen]),
            np.concatenate([each.box_quality for each in seen]),
            np.cumsum([0, *counts]),
        ),
        concurrent=np.empty((0, 2), np.int64),
        camera_names=cameras,
        layout=layout,
    )


def features_of(pieces: Sequence[Piece]) -> AppearanceFeatures:
    seen = [each.seen for each in pieces]
    owners = np.repeat(np.arange(len(seen)), [len(each.quality) for each in seen])
    quality = np.concatenate([each.quality for each in seen])
    arrays = (
        np.concatenate([getattr(each, name) for each in seen], dtype=np.float32) for name in ("vectors", "colours")
    )
    return AppearanceFeatures(*(Descriptors.of([each], owners, quality) for each in arrays))
