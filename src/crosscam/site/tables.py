"""The tables that a site keeps for its users: links, people, visits and MOT files."""

import numpy as np
import pyarrow as pa

from crosscam.core.arrays import Floats, Ints, best_by, components, overlapping, ranges_by, renumber
from crosscam.core.crops import Crops
from crosscam.core.files import changing
from crosscam.core.findings import clock_errors
from crosscam.core.links import KINDS, PERSON, SCENERY
from crosscam.core.spans import span_of_each
from crosscam.core.tracklets import Tracklets
from crosscam.gallery.store import Index
from crosscam.site.folder import SiteFolder
from crosscam.site.link_files import for_users, with_dates, write_csv
from crosscam.site.mot_files import mot_files

_PEOPLE = ("identity", "first_seen", "last_seen", "seconds_in_view", "visits", "cameras", "name")
_VISITS = ("identity", "camera", "start", "end", "seconds", "clip", "first_frame", "last_frame")


def write_tables(site: SiteFolder, held: Index) -> None:
    """Replace them all at once, from the INDEX's latest links. The caller owns the site."""
    links, crops = held.links(), held.crops()
    tracklets, rows = Tracklets.of(crops), span_of_each(links.table, crops)[crops.tracklet_rows]
    # A track that came after the latest linking has row -1, and is left out as scenery is.
    identities = np.append(links.table["identity"].to_numpy(), 0)[rows]
    kinds = np.array([*map(KINDS.index, links.table["kind"].to_pylist()), SCENERY])[rows]
    visits = _visits(crops, tracklets, identities, np.flatnonzero(kinds == PERSON))
    errors = dict(zip(crops.camera_names, clock_errors(crops.camera_names, held.camera_pairs()), strict=True))
    with changing(site.root) as change:
        write_csv(for_users(links), change.put(site.links.name))
        write_csv(with_dates(visits, start="clock", end="clock").select(_VISITS), change.put(site.visits.name))
        write_csv(_people(visits, errors), change.put(site.people.name))
        for path in site.tracks.rglob("*.txt"):
            change.delete(path.relative_to(site.root).as_posix())
        for name, text in mot_files(crops, tracklets, identities, kinds != SCENERY):
            change.put(f"{site.tracks.name}/{name}").write_text(text, encoding="utf-8")


def _visits(crops: Crops, tracklets: Tracklets, identities: Ints, chosen: Ints) -> pa.Table:
    stays, paths = renumber(tracklets.stays(identities)[chosen]), tracklets.paths
    firsts = chosen[np.unique(stays, return_index=True)[1]]
    start, end = ranges_by(stays, tracklets.start[chosen], tracklets.end[chosen])
    entered, left = ranges_by(
        stays, *paths.at_ends(paths.seconds)[:, chosen]
    )  # Known even where the clip's start is not.
    frames = crops.numbers("frame")
    known = ranges_by(
        crops.tracklets, np.fmin(frames, crops.numbers("first_frame")), np.fmax(frames, crops.numbers("last_frame"))
    )
    traced = paths.at_ends(paths.frames)
    first_frame, last_frame = ranges_by(stays, *np.where(np.isnan(traced), known, traced)[:, chosen])

    columns = {name: crops.column(name).take(crops.tracklet_rows[firsts]) for name in ("camera", "clip", "clock")}
    columns |= {"identity": identities[firsts], "start": _nullable(start), "end": _nullable(end)}
    columns |= {"seconds": _nullable(np.where(np.isnan(start), left - entered, end - start))}
    columns |= {"first_frame": _nullable(first_frame).cast("int64"), "last_frame": _nullable(last_frame).cast("int64")}
    return pa.table(columns).take(np.lexsort((first_frame, start, identities[firsts])))


def _people(visits: pa.Table, clock_errors: dict[str, float]) -> pa.Table:
    identities, people, counts = np.unique(visits["identity"], return_inverse=True, return_counts=True)
    start, end, seconds = (np.asarray(visits[name].to_numpy(), float) for name in ("start", "end", "seconds"))
    cameras = visits["camera"].to_pylist()
    errors = np.array([clock_errors[camera] for camera in cameras])
    # A second in two overlapping views is one second.
    spells = components(len(visits), *overlapping(people, start - errors, end - errors))
    began, ended = ranges_by(spells, start - errors, end - errors)
    leaders = np.unique(spells, return_index=True)[1]
    lengths = np.where(np.isnan(began), seconds[leaders], ended - began)
    in_view = np.bincount(people[leaders], np.nan_to_num(lengths), len(identities)).astype(float)
    in_view[np.bincount(people, np.isfinite(seconds), len(identities)) == 0] = np.nan

    first = visits.take(best_by(people, np.nan_to_num(errors - start, nan=-np.inf)))
    last = visits.take(best_by(people, np.nan_to_num(end - errors, nan=-np.inf)))
    seen_by = np.unique(np.column_stack([people, renumber(np.array(cameras))]), axis=0)[:, 0]
    table = pa.table(
        {"identity": identities, "first_seen": first["start"], "last_seen": last["end"]}
        | {"seconds_in_view": _nullable(in_view), "visits": counts, "cameras": np.bincount(seen_by)}
        | {"name": pa.nulls(len(identities)), "first_clock": first["clock"], "last_clock": last["clock"]}
    )
    return with_dates(table, first_seen="first_clock", last_seen="last_clock").select(_PEOPLE)


def _nullable(values: Floats) -> pa.Array:
    return pa.array(values.round(3), pa.float64(), from_pandas=True)
