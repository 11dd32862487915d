"""Small pictures of tracks, so that a report needs nothing but the INDEX."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from crosscam.core.arrays import members, spread
from crosscam.core.crops import Crops
from crosscam.core.pictures import read_picture, to_jpeg
from crosscam.core.spans import conformed
from crosscam.gallery.store import THUMBNAIL_COLUMNS

_PER_TRACK = 3
_SIZE = (64, 128)
_PART_ROWS = 20_000


def make_thumbnails(crops: Crops) -> Iterator[pa.Table]:
    """Three for each track, and at least one for each tracklet, since any may come to stand alone."""
    times = crops.numbers("time")
    siblings = np.bincount(crops.tracks[crops.tracklet_rows])[crops.tracks[crops.tracklet_rows]]
    chosen = [
        row
        for rows, count in zip(members(crops.tracklets), siblings.tolist(), strict=True)
        for row in rows[np.argsort(times[rows], kind="stable")][spread(len(rows), -(-_PER_TRACK // count))]
    ]
    for start in range(0, len(chosen), _PART_ROWS):
        part = crops.take(np.array(chosen[start : start + _PART_ROWS])).anonymous()
        jpegs = [to_jpeg(read_picture(path).resize(_SIZE), 80) for path in part.paths]
        yield conformed(part.table.append_column("jpeg", pa.array(jpegs, pa.binary())), THUMBNAIL_COLUMNS)
