"""Write the tables behind docs/figures.md: a benchmark's crops, split, broken or thinned in known ways.

usage: python benchmarks/make_tables.py BENCHMARK FOLDER [dim]

Tables named `dev-*` use the training split alone, holding out the people whose number ends in 0 or 5.
Choose settings on those. The others use the test split, and are for reporting. `dim` darkens and blurs one camera.
"""

import sys
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from PIL import Image, ImageFilter

from crosscam.core.arrays import members
from crosscam.core.crops import Crops
from crosscam.core.pictures import read_picture
from crosscam.datasets import read_crops


def joined(*parts):
    return Crops(pa.concat_tables(part.table for part in parts))


def in_time_order(crops):
    return [rows[np.argsort(crops.numbers("time")[rows], kind="stable")] for rows in members(crops.tracks)]


def broken(crops, rng):
    """Cut each track of 4 or more crops in two, then hand 5% of tracks a stranger's crop."""
    labels = np.array(crops.table["track"].to_pylist(), object)
    for rows in in_time_order(crops):
        if len(rows) >= 4:
            labels[rows[len(rows) // 2 :]] += "b"
    pieces, cut = crops.with_column("track", labels), labels.copy()
    for row in pieces.first_rows[rng.random(len(pieces.first_rows)) < 0.05]:
        strangers = (crops.cameras == crops.cameras[row]) & (crops.people != crops.people[row])
        labels[rng.choice(np.flatnonzero(strangers))] = cut[row]
    return crops.with_column("track", labels)


def cut_at_gaps(crops, seconds=10):
    labels, times = np.array(crops.table["track"].to_pylist(), object), crops.numbers("time")
    for rows in in_time_order(crops):
        labels[rows] += np.cumsum(np.diff(times[rows], prepend=times[rows[0]]) > seconds).astype(str)
    return crops.with_column("track", labels)


def staying(crops, share, rng):
    """Keep this share of the people in one of their cameras only."""
    kept = np.ones(len(crops), bool)
    for rows in members(crops.people):
        if rng.random() < share:
            kept[rows] = crops.cameras[rows] == rng.choice(np.unique(crops.cameras[rows]))
    return crops.take(kept)


def dimmed(crops, folder):
    """Blur the last camera's pictures, and darken them to about a third, under some noise."""
    folder.mkdir(exist_ok=True)
    paths = list(crops.paths)
    for row in np.flatnonzero(crops.cameras == crops.cameras.max()):
        picture = read_picture(paths[row])
        light = np.asarray(picture.filter(ImageFilter.GaussianBlur(picture.height / 80))) / 255
        dark = 255 * 0.45 * light**1.3 + np.random.default_rng(row).normal(0, 2, light.shape)
        paths[row] = str(folder.resolve() / f"{row}.png")
        Image.fromarray(dark.clip(0, 255).round().astype(np.uint8)).save(paths[row])
    return crops.with_column("path", paths)


def tables(training, test, gallery):
    def rng():
        return np.random.default_rng(0)

    return {
        "clean": joined(training, test),
        "broken": joined(broken(training, rng()), test),
        "train-stay": joined(staying(training, 0.8, rng()), test),
        "people": gallery,
        "people-stay": staying(gallery, 0.8, rng()),
        "people-cut": cut_at_gaps(gallery),
        "people-unshared": staying(gallery, 1, rng()),
    }


def main(benchmark, folder, dim):
    crops = read_crops(benchmark)
    folder.mkdir(parents=True, exist_ok=True)
    if dim:
        crops = dimmed(crops, folder / "pictures")
    training, test = crops.take(crops.in_split("train")), crops.take(~crops.in_split("train"))
    held_out = np.array([int(person) % 5 == 0 for person in training.table["person"].to_pylist()])
    dev = training.take(held_out)
    dev_test = joined(*(dev.with_column("split", [split] * len(dev)) for split in ("query", "gallery")))
    gallery = test.take(test.in_split("gallery") & (test.people >= 0))
    found = tables(training, test, gallery if len(gallery.camera_names) > 1 else test)  # CUHK01's is one camera.
    found |= {f"dev-{name}": table for name, table in tables(training.take(~held_out), dev_test, dev).items()}
    for name, table in found.items():
        pq.write_table(table.table, folder / f"{name}.parquet")


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]), sys.argv[3:] == ["dim"])
