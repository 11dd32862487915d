"""A clip's tracked boxes, whichever format they came in."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from crosscam.core.arrays import Bools, Floats, Ints
from crosscam.core.boxes import from_places


@dataclass
class Boxes:
    #: The video's frames, counted from 1.
    frames: Ints
    #: The same, as the track file numbers them.
    source_frames: Ints
    #: The tracker's own ids.
    ids: Ints
    #: (boxes, 4): left, top, width, height.
    places: Floats
    #: The share that can be seen, where the file says; otherwise 1.
    visibility: Floats
    #: Whether `places` are fractions of the frame, not pixels.
    relative: bool = False
    #: Whether nothing said what the columns are, so that MOT's were assumed.
    assumed: bool = False
    #: How many boxes were left out, by reason.
    skipped: Counter[str] = field(default_factory=Counter)
    notes: list[str] = field(default_factory=list)

    def __len__(self) -> int:
        return len(self.frames)

    def corners(self, rows: Ints) -> Floats:
        """(rows, 4): left, top, right, bottom."""
        return from_places(self.places[rows])

    def skip(self, unwanted: Bools, reason: str) -> None:
        if count := int(unwanted.sum()):
            self.skipped[reason] += count
            self.take(np.flatnonzero(~unwanted))

    def take(self, rows: Ints) -> None:
        self.frames, self.source_frames, self.ids = self.frames[rows], self.source_frames[rows], self.ids[rows]
        self.places, self.visibility = self.places[rows], self.visibility[rows]
