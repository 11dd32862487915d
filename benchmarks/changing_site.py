"""Links on a table of real people, indexed a few tracks at a time, day by day, or after a camera has changed.

usage: python benchmarks/changing_site.py MODEL TABLE FOLDER [few] [night] [moved] [days]

TABLE has `person` and `time`, as `people.parquet` from make_tables.py has. FOLDER is filled with scratch files.
"""

import shutil
import sys
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq

import crosscam
from crosscam.core.arrays import members, renumber
from crosscam.core.pictures import read_picture
from crosscam.core.tracks import in_order_of_time
from crosscam.datasets import read_crops
from crosscam.metrics.links import count_pairs

COLUMNS = ["path", "camera", "track", "person", "time"]


def index_in_turns(model, folder, batches, link_each=False):
    """Returns the last links, the notes, and how many earlier tracks changed id on the way."""
    shutil.rmtree(folder / "index", ignore_errors=True)
    notes, ids, changed = [], {}, 0
    for crops in batches:
        table = crops.table.select(COLUMNS)
        if crops.has("clock"):
            table = table.set_column(4, "time", [(1000 * crops.numbers("time")).astype("datetime64[ms]").astype(str)])
        pq.write_table(table, folder / "batch.parquet")
        notes += crosscam.index(model, folder / "batch.parquet", folder / "index").notes
        if link_each or crops is batches[-1]:
            linking = crosscam.link(folder / "index")
            rows = {(row["camera"], row["track"]): row["identity"] for row in linking.table.to_pylist()}
            ids, changed = rows, changed + len(ids.items() - rows.items())
    return linking, notes, changed


def show(title, linking, extra=""):
    scores = f"{linking.truth.precision_all_pairs:.3f} / {linking.truth.recall_all_pairs:.3f}"
    print(
        f"{title:34}{linking.identities:5} identities  {scores}  {extra}",
        flush=True,
    )


def recall_of(chosen, crops, linking):
    """Of the true pairs between a track of the `chosen` crops and any other."""
    rows = {(row["camera"], row["track"]): row["identity"] for row in linking.table.to_pylist()}
    ids, people = np.array([rows[key] for key in crops.track_keys]), crops.people[crops.first_rows]
    side = chosen[crops.first_rows].astype(int)
    return (count_pairs(ids, people) - count_pairs(ids, people, side)) / (
        count_pairs(people) - count_pairs(people, side)
    )


def few(model, crops, folder):
    crops = crops.take(np.isin(crops.people, np.unique(crops.people)[:40]))
    show("40 people in one call", index_in_turns(model, folder, [crops])[0])
    turns = np.argsort(in_order_of_time(crops))[crops.tracks] // 3
    show("  3 tracks at a time", index_in_turns(model, folder, [crops.take(rows) for rows in members(turns)])[0])


def changed_camera(title, model, crops, folder, later, changed):
    linking, notes, _ = index_in_turns(model, folder, [crops.take(~later), crops.take(later)])
    show(title, linking, f"its recall {recall_of(changed, crops, linking):.3f}; noticed: {len(notes)}")


def later_half(crops):
    return crops.people >= np.median(crops.people)


def night(model, crops, folder):
    """The first camera sees the later half of the people in grey, at half the brightness."""
    later, paths = later_half(crops), list(crops.paths)
    dark = later & (crops.cameras == 0)
    changed_camera("A camera as filmed", model, crops, folder, later, dark)
    for row in np.flatnonzero(dark):
        paths[row] = str(folder / f"night-{row}.jpg")
        read_picture(crops.paths[row]).convert("L").point(lambda level: level // 2).save(paths[row], quality=92)
    changed_camera("  in night vision", model, crops.with_column("path", paths), folder, later, dark)


def moved(model, crops, folder):
    """For the later half of the people, the first camera has the view of another."""
    for other in range(1, len(crops.camera_names)):
        kept = crops.take(np.where(later_half(crops), crops.cameras != 0, crops.cameras != other))
        later = kept.people >= np.median(crops.people)
        there = later & (kept.cameras == other)
        kept = kept.with_column("camera", np.array(crops.camera_names)[np.where(there, 0, kept.cameras)])
        changed_camera(f"Moved to where {crops.camera_names[other]} is", model, kept, folder, later, there)


def days(model, crops, folder):
    """Each person comes on one of ten days, and one in ten on the next as well."""
    day = renumber(crops.people) % 10 + (crops.people // 10 % 10 == 0) * (crops.cameras % 2)
    crops = crops.with_column("time", 1.8e9 + 86_000 * day + crops.numbers("time")).with_column(
        "clock", ["local"] * len(day)
    )
    show("Eleven days in one call", index_in_turns(model, folder, [crops])[0])
    linking, _, changed = index_in_turns(model, folder, [crops.take(rows) for rows in members(day)], link_each=True)
    show("  day by day", linking, f"ids changed: {changed}")


if __name__ == "__main__":
    Path(sys.argv[3]).mkdir(parents=True, exist_ok=True)
    for job in sys.argv[4:]:
        {each.__name__: each for each in (few, night, moved, days)}[job](
            sys.argv[1], read_crops(sys.argv[2]), Path(sys.argv[3]).resolve()
        )
