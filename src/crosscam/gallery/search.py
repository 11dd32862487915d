"""An INDEX's tracks as vectors, held in memory for searching."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from crosscam.core.arrays import Floats, Ints, renumber, spread, unit
from crosscam.core.crops import Crops
from crosscam.core.descriptors import pooled
from crosscam.core.links import KINDS, PERSON, Links, track_keys
from crosscam.core.spans import span_of_each
from crosscam.core.tables import conformed, with_columns
from crosscam.core.tracks import Tracks
from crosscam.gallery.manifest import LINKS
from crosscam.gallery.store import VECTORS, Index


@dataclass(frozen=True)
class Gallery:
    #: Rows of `Links.COLUMNS`, as `all_tracks` gives them.
    tracks: pa.Table
    #: (tracks, width): mean vectors, at unit length; and (tracks,): identities from 0, each unlinked one's its own.
    vectors: Floats
    identities: Ints
    #: (crops, width): a spread of single crops' vectors; and (crops,), their tracks.
    examples: Floats
    owners: Ints

    @classmethod
    def of(cls, held: Index, examples: int) -> Gallery:
        crops = held.crops(boxes=False).anonymous()
        tracks = all_tracks(held, crops)
        # Crops that came after the latest linking may lie outside every part of their track, and wait for the next.
        rows, units = np.unique(span_of_each(tracks, crops), return_inverse=True)
        placed = np.flatnonzero(rows[units] >= 0)
        sampled = placed[spread(len(placed), examples)]
        sums, single = pooled(held.features(VECTORS), units, np.ones(len(units)), sampled)
        tracks = tracks.take(rows[rows >= 0])
        identities = [-at if each is None else each for at, each in enumerate(tracks["identity"].to_pylist())]
        owners = np.searchsorted(rows[rows >= 0], rows[units[sampled]])
        return cls(tracks, unit(sums)[rows >= 0], renumber(np.array(identities)), single, owners)


def all_tracks(held: Index, crops: Crops) -> pa.Table:
    """The latest links, then a row with no identity for each track of `crops` that came after them."""
    links = held.table(LINKS)
    later = crops.take(~crops.in_tracks(set(track_keys(links, ("camera", "data_track"))))).anonymous()
    times, firsts = Tracks.of(later), later.take(later.first_rows).table
    columns = {"start": times.start.round(3), "end": times.end.round(3), "kind": [KINDS[PERSON]] * len(firsts)}
    return pa.concat_tables(
        [links, conformed(with_columns(firsts, data_track=firsts["track"], **columns), Links.COLUMNS)]
    )
