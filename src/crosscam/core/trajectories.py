"""Every box of every tracklet."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow.compute as pc

from crosscam.core.arrays import Floats, Ints
from crosscam.core.crops import Crops


@dataclass(frozen=True)
class Trajectories:
    """One entry a box, sorted by tracklet and then frame. Tracklets from a table of crops have none."""

    tracklets: Ints
    #: The video's frame, from 1, and the number that the track file gave it.
    frames: Ints
    source_frames: Ints
    #: Since the clip's start.
    seconds: Floats
    #: (boxes, 4): left, top, right, bottom, as the tracker gave them.
    boxes: Floats
    #: The quality of the crop that stands for each box.
    quality: Floats
    #: (tracklets + 1,): where each tracklet's boxes begin.
    offsets: Ints

    @classmethod
    def of(cls, crops: Crops) -> Trajectories:
        lists = crops.column("track_boxes").combine_chunks()
        owners, boxes = pc.list_parent_indices(lists).to_numpy(), lists.flatten()
        order = np.lexsort((boxes.field("frame").to_numpy(), crops.tracklets[owners]))
        frames, source_frames, seconds, left, top, width, height = (each.to_numpy()[order] for each in boxes.flatten())
        tracklets, corners = crops.tracklets[owners[order]], np.column_stack([left, top, left + width, top + height])
        offsets = np.searchsorted(tracklets, np.arange(len(crops.tracklet_rows) + 1))
        quality = crops.quality.astype(np.float32)[owners[order]]
        return cls(tracklets, frames, source_frames, seconds, corners, quality, offsets)

    def __len__(self) -> int:
        return len(self.frames)

    @cached_property
    def traced(self) -> Ints:
        """The tracklets that have boxes."""
        return np.flatnonzero(np.diff(self.offsets))

    @property
    def first(self) -> Ints:
        """The first box of each of the `traced`."""
        return self.offsets[self.traced]

    @property
    def last(self) -> Ints:
        return self.offsets[self.traced + 1] - 1

    @property
    def middles(self) -> Floats:
        """The middle box of each of the `traced`."""
        return self.boxes[(self.first + self.last) // 2]

    def at_ends(self, values: Floats | Ints) -> Floats:
        """(2, tracklets): the `values` of each one's first and last box, or NaN."""
        ends = np.full((2, len(self.offsets) - 1), np.nan)
        ends[:, self.traced] = values[self.first], values[self.last]
        return ends
