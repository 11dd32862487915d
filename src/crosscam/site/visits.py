"""From links to visits, and from visits to people."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from crosscam.core.arrays import Floats, best_by, components, overlapping, ranges_by, renumber
from crosscam.core.crops import encode
from crosscam.core.links import SPELL
from crosscam.core.tables import numbers
from crosscam.site.link_files import with_dates


def visits_of(links: pa.Table) -> pa.Table:
    """As `stays_of`, with the columns that users see."""
    return stays_of(links).drop_columns(["row", "entered"])


def stays_of(links: pa.Table) -> pa.Table:
    """One row for each unbroken stay of an identity in a clip, with its `clock`. A row without boxes is one stay.

    `row` is one of its rows in `links`, and `entered` is when it began, in the clip's seconds.
    """
    lists = links["spells"].fill_null(pa.scalar([{}], pa.list_(SPELL))).combine_chunks()
    rows = pc.list_parent_indices(lists).to_numpy()
    first_frame, last_frame, entered, left, patience = map(numbers, lists.flatten().flatten())
    identities, start, end = (
        links["identity"].to_numpy()[rows],
        *(numbers(links[name])[rows] for name in ("start", "end")),
    )
    origins = start - ranges_by(rows, entered, entered)[0][rows]
    start, end = np.where(np.isnan(entered), [start, end], origins + np.stack([entered, left]))

    clips = renumber(encode(links["camera"])[0] + 1j * encode(links["clip"])[0])[rows]
    stays = components(len(rows), *overlapping(renumber(identities + 1j * clips), entered, left + patience))
    firsts = np.unique(stays, return_index=True)[1]
    (start, end), (entered, left) = ranges_by(stays, start, end), ranges_by(stays, entered, left)
    first_frame, last_frame = ranges_by(stays, first_frame, last_frame)
    named = links.select(["camera", "clip", "clock"]).take(rows[firsts])
    columns = {
        "identity": identities[firsts],
        "camera": named["camera"],
        "start": _nullable(start),
        "end": _nullable(end),
    }
    # The seconds inside a clip are known even where its start is not.
    columns |= {"seconds": _nullable(np.where(np.isnan(entered), end - start, left - entered)), "clip": named["clip"]}
    columns |= {"first_frame": _nullable(first_frame).cast("int64"), "last_frame": _nullable(last_frame).cast("int64")}
    return pa.table(columns | {"clock": named["clock"], "row": rows[firsts], "entered": _nullable(entered)}).take(
        np.lexsort((first_frame, start, identities[firsts]))
    )


def seconds_in_view(visits: pa.Table, clock_errors: dict[str, float]) -> Floats:
    """For each identity in `visits`, in order; NaN where that is unknown. A second in two views is one second."""
    identities, people = np.unique(visits["identity"], return_inverse=True)
    (start, end), seconds = _on_one_clock(visits, clock_errors), numbers(visits["seconds"])
    spells = components(len(visits), *overlapping(people, start, end))
    began, ended = ranges_by(spells, start, end)
    leaders = np.unique(spells, return_index=True)[1]
    lengths = np.where(np.isnan(began), seconds[leaders], ended - began)
    in_view = np.bincount(people[leaders], np.nan_to_num(lengths), len(identities)).astype(float)
    in_view[np.bincount(people, np.isfinite(seconds), len(identities)) == 0] = np.nan
    return in_view


def _on_one_clock(visits: pa.Table, clock_errors: dict[str, float]) -> tuple[Floats, Floats]:
    errors = np.array([clock_errors.get(camera, 0) for camera in visits["camera"].to_pylist()])
    return numbers(visits["start"]) - errors, numbers(visits["end"]) - errors


def people_of(visits: pa.Table, clock_errors: dict[str, float], names: dict[int, str]) -> pa.Table:
    """One row for each identity in `visits`. `clock_errors` are the seconds to take off each camera's times."""
    identities, people, counts = np.unique(visits["identity"], return_inverse=True, return_counts=True)
    (start, end), in_view = _on_one_clock(visits, clock_errors), seconds_in_view(visits, clock_errors)
    first = visits.take(best_by(people, np.nan_to_num(-start, nan=-np.inf)))
    last = visits.take(best_by(people, np.nan_to_num(end, nan=-np.inf)))
    numbered, distinct = encode(visits["camera"])
    seen_by = np.unique(people * len(distinct) + numbered) // max(len(distinct), 1)
    table = pa.table(
        {"identity": identities, "first_seen": first["start"], "last_seen": last["end"]}
        | {"seconds_in_view": _nullable(in_view), "visits": counts, "cameras": np.bincount(seen_by)}
        | {
            "name": pa.array(map(names.get, identities.tolist()), pa.string()),
            "first_clock": first["clock"],
            "last_clock": last["clock"],
        }
    )
    return with_dates(table, first_seen="first_clock", last_seen="last_clock").drop_columns(
        ["first_clock", "last_clock"]
    )


def _nullable(values: Floats) -> pa.Array:
    return pa.array(values.round(3), pa.float64(), from_pandas=True)
