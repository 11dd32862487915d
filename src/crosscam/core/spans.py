"""Stretches of tracks, by which links name crops. They outlast any model and any linking, but not a new cut."""

import numpy as np
import pyarrow as pa

from crosscam.core.arrays import Bools, Floats, Ints, expand_ranges
from crosscam.core.crops import Crops
from crosscam.core.links import track_keys

#: A track of DATA, and the video's frames between which it is meant. Without frames, all of it is.
SPAN_COLUMNS = pa.schema(
    {"camera": pa.string(), "data_track": pa.string(), "first_frame": pa.int64(), "last_frame": pa.int64()}
)


def locate(spans: pa.Table, crops: Crops) -> tuple[Ints, Ints]:
    """Every row of `spans` with every row of `crops` that lies in it, span after span."""
    numbers = {key: number for number, key in enumerate(crops.track_keys)}
    tracks = np.array([numbers.get(key, -1) for key in track_keys(spans, ("camera", "data_track"))], np.int64)
    frames = crops.numbers("frame")
    order = np.lexsort((frames, crops.tracks))
    # Complex numbers sort by track, then frame. A crop of no known frame lies in every span of its track.
    line = crops.tracks[order] + 1j * np.nan_to_num(frames[order], nan=0)
    unframed = np.isin(tracks, crops.tracks[np.isnan(frames)])

    def bound(name: str, default: float) -> Floats:
        given = np.asarray(spans[name].to_numpy(), float)
        return np.asarray(tracks + 1j * np.where(np.isnan(given) | unframed, default, given))

    starts = np.searchsorted(line, bound("first_frame", -1e18))
    owners, places = expand_ranges(starts, np.searchsorted(line, bound("last_frame", 1e18), side="right"))
    return owners, order[places]


def span_of_each(spans: pa.Table, crops: Crops) -> Ints:
    """For each crop, the row of a span that holds it, or -1."""
    found = np.full(len(crops), -1)
    owners, rows = locate(spans, crops)
    found[rows] = owners
    return found


def covered(spans: pa.Table, crops: Crops) -> Bools:
    return span_of_each(spans, crops) >= 0 if len(spans) else np.zeros(len(crops), bool)
