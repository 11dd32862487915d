"""Which tracks a linking looks at. New footage reopens only the hours around it, however long the history is."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from crosscam.core.arrays import Bools, Floats
from crosscam.core.crops import Crops
from crosscam.core.links import ENDS, track_keys
from crosscam.core.periods import distance_to, periods_of
from crosscam.core.spans import covered
from crosscam.core.tables import among
from crosscam.core.tracks import Tracks
from crosscam.gallery.labels import anchors_of
from crosscam.gallery.manifest import ANSWERS, LABELS, LINKS, Part, When
from crosscam.gallery.store import Index

#: A track is settled, and keeps its identity, once what changes is further from it than this.
_SETTLING_SECONDS = 6 * 3600
#: The cues are fitted to at least so many earlier tracks as well, though those may be too far off to be linked.
_LEAST_CONTEXT = 200


@dataclass(frozen=True)
class Scope:
    parts: list[Part]
    #: Which rows of those parts it takes, and their crops, with no person or column of the user's.
    kept: Bools
    crops: Crops
    #: (tracks,): those to link anew. The others are settled: new tracks may join their identities.
    reopened: Bools

    @classmethod
    def whole(cls, held: Index) -> Scope:
        crops = held.crops().anonymous()
        return cls(held.parts(), np.ones(len(crops), bool), crops, np.ones(len(crops.first_rows), bool))

    @classmethod
    def around(cls, held: Index, changed: When, window: float) -> Scope:
        """The tracks near those that have `changed`, and those within `window` seconds, which they may be linked to."""
        start, end = held.links().dates
        distances = distance_to(changed.array, start, end)
        reopened = (distances <= _SETTLING_SECONDS) | (np.isnan(start) & changed.undated)
        nearest = np.sort(distances[np.isfinite(distances)])[:_LEAST_CONTEXT].max(initial=0)
        reach = np.inf if changed.undated else max(window, float(nearest), _SETTLING_SECONDS)
        # A track that is reopened is read whole, and so is any that an answer ties it to.
        needed = reopened | rows_named(held, _answered_with(held, reopened))
        extra = periods_of(start[needed], end[needed])

        def wanted(start: Floats, end: Floats) -> Bools:
            near = ~(distance_to(changed.array, start, end) > reach)
            return np.asarray(near | (distance_to(extra, start, end) == 0))

        parts = [part for part in held.parts() if part.when.undated or wanted(*part.when.array.T).any()]
        loaded = held.crops(parts).anonymous()
        kept = wanted(*Tracks.of(loaded).dates)[loaded.tracks]
        crops, links = loaded.take(kept), held.table(LINKS)
        nearby = among(links["data_track"], (track for _, track in crops.track_keys))
        open_crops = covered(links.filter(nearby & reopened), crops) | ~covered(links.filter(nearby), crops)
        # A table's track may have gained crops that its row of the links does not show.
        open_tracks = distance_to(changed.array, *Tracks.of(crops).dates) == 0
        return cls(parts, kept, crops, open_tracks | (np.bincount(crops.tracks, open_crops) > 0))


def rows_named(held: Index, anchors: pa.Table) -> Bools:
    """The rows of the links that these anchors may mean: those of a table's track, or all of a clip."""
    links, tabled = held.table(LINKS), anchors.filter(anchors["clip_id"].is_null())
    by_clip = among(links["clip_id"], anchors["clip_id"].drop_null().to_pylist())
    return by_clip | (
        among(links["data_track"], tabled["data_track"].to_pylist())
        & among(links["camera"], tabled["camera"].to_pylist())
    )


def _answered_with(held: Index, rows: Bools) -> pa.Table:
    """The anchors at the other end of every answer about these `rows` of the links, or about tracks that have none."""

    def homes(table: pa.Table) -> pa.ChunkedArray:
        return pc.coalesce(table["clip_id"], table["data_track"])

    linked, ends = (
        homes(held.table(LINKS)),
        [anchors_of(track_keys(held.table(ANSWERS), end), held.table(LABELS)) for end in ENDS],
    )
    near = [pc.or_(pc.is_in(homes(end), linked.filter(rows)), pc.invert(pc.is_in(homes(end), linked))) for end in ends]
    return pa.concat_tables([ends[0].filter(near[1]), ends[1].filter(near[0])])
