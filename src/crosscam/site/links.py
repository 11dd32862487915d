"""Identities as rows of the links."""

import numpy as np
import pyarrow as pa

from crosscam.association.identities import Identities
from crosscam.core.arrays import Bools, Ints, ranges_by
from crosscam.core.crops import Crops
from crosscam.core.links import KINDS, PERSON, SPELL, Links
from crosscam.core.tables import among, conformed, grouped, numbers, with_columns
from crosscam.core.tracklets import Tracklets


def to_rows(found: Identities, parts: pa.Table, ids: Ints, crops: Crops, tracklets: Tracklets) -> pa.Table:
    """A row for each of the `parts`, as `describe_parts` gives them. `ids` are the tracklets'."""
    firsts = np.unique(found.parts, return_index=True)[1]
    start, end = ranges_by(found.parts, tracklets.start, tracklets.end)
    table = with_columns(
        parts,
        **{
            name: crops.column(name).take(crops.tracklet_rows[firsts])
            for name in ("clock", "source_track", "clip_doubtful_start")
        },
        start=start.round(3),
        end=end.round(3),
        identity=ids[firsts],
        confidence=found.confidence.round(4),
        kind=np.array(KINDS)[found.kinds[found.groups[firsts]]],
        spells=_spells(found.parts, crops, tracklets),
        missed=found.missed,
        fewer=found.fewer,
        more=found.more,
    )
    return conformed(table, Links.COLUMNS)


def _spells(parts: Ints, crops: Crops, tracklets: Tracklets) -> pa.ListArray:
    spells, paths, frames = tracklets.stays(parts), tracklets.paths, crops.numbers("frame")
    known = ranges_by(
        crops.tracklets, np.fmin(frames, crops.numbers("first_frame")), np.fmax(frames, crops.numbers("last_frame"))
    )
    traced, firsts = paths.at_ends(paths.frames), np.unique(spells, return_index=True)[1]
    fields = [
        *ranges_by(spells, *np.where(np.isnan(traced), known, traced)),
        *ranges_by(spells, *paths.at_ends(paths.seconds)),
        tracklets.patience[firsts],
    ]
    columns = [pa.array(values, from_pandas=True).cast(field.type) for values, field in zip(fields, SPELL, strict=True)]
    return grouped(parts[firsts], pa.StructArray.from_arrays(columns, fields=SPELL), parts.max() + 1)


def joined(settled: pa.Table, reopened: pa.Table, context: pa.Table, named: set[int]) -> Links:
    """The `settled` rows with the `reopened`. `context` are some of the former as the new linking saw them."""
    table = pa.concat_tables([settled, reopened])
    _, groups, sizes = np.unique(table["identity"], return_inverse=True, return_counts=True)
    # A lone row's confidence means something else, so one that has been joined takes its new one.
    lone: Bools = np.bincount(groups[: len(settled)], minlength=len(sizes))[groups] == 1
    confidence, renewed = (
        numbers(table["confidence"]).copy(),
        dict(zip(context["identity"].to_pylist(), context["confidence"].to_pylist(), strict=True)),
    )
    for row in np.flatnonzero((lone & (sizes[groups] > 1))[: len(settled)]):
        confidence[row] = renewed.get(table["identity"][row].as_py(), confidence[row])
    # An identity is a person if any linking found so, or a user has named it.
    kinds = np.full(len(sizes), len(KINDS))
    np.minimum.at(kinds, groups, np.where(among(table["identity"], named), PERSON, Links(table).kinds))
    return Links.sorted(with_columns(table, confidence=confidence, kind=pa.array(KINDS).take(kinds[groups])))
