"""Where and when tracks were seen."""

from dataclasses import dataclass

import numpy as np

from crosscam.core.arrays import Bools, Floats, Ints, ranges_by
from crosscam.core.crops import Crops
from crosscam.core.times import has_true_date


@dataclass(frozen=True)
class Tracks:
    """One entry a track, in the order of `Crops.tracks`. It holds no label, path or person."""

    cameras: Ints
    #: Seconds, or NaN.
    start: Floats
    end: Floats
    #: Whether the times are real dates, and can be relied on.
    dated: Bools

    @classmethod
    def of(cls, crops: Crops) -> Tracks:
        times = crops.numbers("time")
        early, late = np.fmin(times, crops.numbers("track_start")), np.fmax(times, crops.numbers("track_end"))
        dated = has_true_date(crops.table)[crops.first_rows]
        return cls(crops.cameras[crops.first_rows], *ranges_by(crops.tracks, early, late), dated)

    @property
    def dates(self) -> tuple[Floats, Floats]:
        """The start and the end where they are real dates, and otherwise NaN."""
        return np.where(self.dated, self.start, np.nan), np.where(self.dated, self.end, np.nan)

    def __len__(self) -> int:
        return len(self.cameras)


def in_order_of_time(crops: Crops) -> Ints:
    """Its tracks by their starts, or as they came."""
    return np.lexsort((crops.first_rows, Tracks.of(crops).start))
