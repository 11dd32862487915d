"""Where people stood in each camera, at the ticks of one clock."""

from dataclasses import dataclass, fields

import numpy as np

from crosscam.core.arrays import Bools, Floats, Ints, expand_ranges, members
from crosscam.core.boxes import sizes
from crosscam.core.tracklets import Tracklets

TICK = 0.25
#: In box heights a second.
_WALKING_SPEED = 0.15


@dataclass(frozen=True)
class Footprints:
    """One camera's, in order of time. Lengths are in frame heights, from the middle of the frame's lower half."""

    ticks: Ints
    tracklets: Ints
    #: (footprints, 2): the middle of each box's lower edge.
    feet: Floats
    heights: Floats
    #: Whether the box is clear of others and of the frame's lower edge, so that its feet can be believed.
    clear: Bools
    walking: Bools

    def __len__(self) -> int:
        return len(self.ticks)

    def take(self, rows: Ints | Bools) -> Footprints:
        return Footprints(*(getattr(self, each.name)[rows] for each in fields(self)))

    def at_once(self, other: Footprints, shift: int) -> tuple[Ints, Ints]:
        """Every pair, one from each, that is simultaneous if the other's clock is `shift` ticks ahead."""
        return expand_ranges(*(np.searchsorted(other.ticks, self.ticks + shift + by) for by in (0, 1)))


def find_footprints(tracklets: Tracklets) -> list[Footprints]:
    """For each camera. Tracklets without boxes or times leave none."""
    paths = tracklets.paths
    timed = paths.traced[np.isfinite(tracklets.start[paths.traced])]
    first = np.ceil(tracklets.start[timed] / TICK).astype(np.int64)
    owners, ticks = expand_ranges(first, np.floor(tracklets.end[timed] / TICK).astype(np.int64) + 1)
    owners = timed[owners]
    # Tracklets are laid end to end on one line, so that one interpolation serves them all.
    lengths = np.nan_to_num(np.diff(paths.at_ends(paths.seconds), axis=0)[0]) + 1
    origins = np.cumsum(lengths) - lengths
    line = origins[paths.tracklets] + paths.seconds - paths.seconds[paths.offsets[paths.tracklets]]
    timestamps = origins[owners] + ticks * TICK - tracklets.start[owners]

    def at_ticks(values: Floats) -> Floats:
        return np.asarray(np.interp(timestamps, line, values) if len(line) else timestamps)

    width, height = tracklets.frame_sizes[owners].T
    across, down = (paths.boxes[:, 0] + paths.boxes[:, 2]) / 2, paths.boxes[:, 3]
    feet = np.column_stack([(at_ticks(across) - width / 2) / height, at_ticks(down) / height - 0.75])
    heights = at_ticks(sizes(paths.boxes)[:, 1]).clip(1)
    moved = np.hypot(*(np.diff(paths.at_ends(each), axis=0)[0] for each in (across, down)))
    walking = moved[owners] > _WALKING_SPEED * heights * (tracklets.end - tracklets.start)[owners]
    clear = (at_ticks(paths.quality) == 1) & (feet[:, 1] < 0.24)
    found = Footprints(ticks, owners, feet.astype(np.float32), (heights / height).astype(np.float32), clear, walking)
    cameras = members(tracklets.cameras[owners], len(tracklets.camera_names))
    return [found.take(rows[np.argsort(ticks[rows], kind="stable")]) for rows in cameras]
