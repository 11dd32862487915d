"""How true a model's links and searches are, on the tables that make_tables.py wrote.

usage: python benchmarks/link_and_search.py MODEL TABLES [dev-]
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq

import crosscam
from crosscam.core.crops import Crops
from crosscam.datasets import read_crops
from crosscam.metrics.links import track_people

QUERIES = 300
HEADER = "table\ttracks\tpairs\testimate\tprecision\trecall\tprecision, all pairs\trecall, all pairs\tIDF1"


def show(name, result):
    truth = result.truth
    shares = (result.estimated_precision, truth.precision, truth.recall, truth.precision_all_pairs)
    cells = ["-" if share is None else f"{share:.3f}" for share in (*shares, truth.recall_all_pairs, truth.idf1)]
    print(name, result.tracks, result.linked_pairs, *cells, sep="\t", flush=True)


def show_calibration(result, crops):
    """For bands of confidence, the share of a track's linked partners that are truly the same person."""
    people = dict(zip(crops.track_keys, track_people(crops), strict=True))
    rows = result.table.to_pydict()
    person = np.array([people[key] for key in zip(rows["camera"], rows["track"], strict=True)])
    together = np.equal.outer(rows["identity"], rows["identity"]) & ~np.eye(len(person), dtype=bool)
    linked, confidence = together.any(1), np.array(rows["confidence"])
    right = (together & np.equal.outer(person, person)).sum(1) / np.maximum(together.sum(1), 1)
    for low, high in ((0, 0.8), (0.8, 0.95), (0.95, 1.01)):
        if (band := linked & (confidence >= low) & (confidence < high)).any():
            print(f"  {band.sum()} tracks of mean confidence {confidence[band].mean():.3f}: {right[band].mean():.3f}")


def search(index, held, queries, strangers):
    """A hit in the query's own camera is passed over, as Market's protocol has it."""
    people = dict(zip(held.track_keys, held.take(held.first_rows).table["person"].to_pylist(), strict=True))
    searcher, rng = crosscam.Searcher(index), np.random.default_rng(0)
    present, absent = (
        each.take(rng.permutation(len(each))[:QUERIES]).table.to_pylist() for each in (queries, strangers)
    )
    for name, known in (("known camera", True), ("unknown camera", False)):
        found, unfound = (
            [searcher.search(row["path"], taken_by=row["camera"] if known else None, top=50) for row in rows]
            for rows in (present, absent)
        )
        firsts = [
            next(hit for hit in each.hits if hit.camera != row["camera"])
            for each, row in zip(found, present, strict=True)
        ]
        right = np.mean(
            [people[hit.camera, hit.track] == row["person"] for hit, row in zip(firsts, present, strict=True)]
        )
        print(
            f"search, {name}: first hit right {right:.3f} at mean confidence "
            f"{np.mean([hit.confidence for hit in firsts]):.3f}; a match is claimed for "
            f"{np.mean([each.matched for each in found]):.3f} of the present and "
            f"{np.mean([each.matched for each in unfound]):.3f} of the absent"
        )


def main(model, tables, prefix=""):
    print(HEADER)
    with tempfile.TemporaryDirectory() as scratch:
        for name in ("people", "people-stay", "people-cut", "people-unshared"):
            table, index = Path(tables) / f"{prefix}{name}.parquet", Path(scratch) / name
            crosscam.index(model, table, index)
            for time in (True, False):
                result = crosscam.link(index, time=time)
                show(name + ("" if time else ", no time"), result)
                if name == "people":
                    show_calibration(result, read_crops(table))
        clean = read_crops(Path(tables) / f"{prefix}clean.parquet")
        held = Crops(pq.read_table(Path(tables) / f"{prefix}people.parquet"))
        search(Path(scratch) / "people", held, clean.take(clean.in_split("query")), clean.take(clean.in_split("train")))


if __name__ == "__main__":
    main(*sys.argv[1:])
