"""What must hold for any input, tried on seeded random ones."""

import csv
import random
from dataclasses import astuple, replace

import numpy as np
import pytest

from crosscam import InputError
from crosscam.association.identities import associate
from crosscam.association.request import Request
from crosscam.core.arrays import unit
from crosscam.core.crops import Crops
from crosscam.core.descriptors import AppearanceFeatures, Descriptors
from crosscam.core.tracklets import Tracklets
from crosscam.datasets import read_crops
from crosscam.metrics.links import count_pairs
from crosscam.metrics.ranking import Labels, score_ranking
from crosscam.video.settings import CameraOptions
from crosscam.video.track_tables import read_track_table

SEEDS = range(5)


@pytest.mark.parametrize("seed", range(20))
def test_a_table_reads_back_whatever_its_dialect_and_column_order(tmp_path, seed):
    rng = random.Random(seed)

    def label():
        return rng.choice("aü0") + "".join(rng.choices("01 ,;|\"'é<", k=rng.randrange(5))) + "z"

    rows = [{"path": f"{at}.jpg", "camera": "c" + label().replace(" ", ""), "track": label()} for at in range(12)]
    with (tmp_path / "t.csv").open("w", encoding=rng.choice(["utf-8", "utf-8-sig"]), newline="") as file:
        dialect = {"delimiter": rng.choice(",;\t|"), "lineterminator": rng.choice(["\n", "\r\n"])}
        writer = csv.DictWriter(file, rng.sample(list(rows[0]), 3), quoting=rng.choice([0, 1]), **dialect)
        writer.writeheader()
        writer.writerows(rows)
    assert read_crops(tmp_path / "t.csv").table.to_pylist() == [
        row | {"path": str(tmp_path / row["path"])} for row in rows
    ]


@pytest.mark.parametrize(
    ("content", "read"),
    [
        (b"path,camera,track,time\na.jpg,x,1,2026-01-31T08:00\nb.jpg,y,2,12.5\n", read_crops),
        (b"1,7,10,20,30,60,1,1,0.9\n2,7,11,20,30,60,1,1,0.8\n", lambda path: read_track_table(path, CameraOptions())),
    ],
)
def test_a_mangled_file_is_read_or_refused_by_name(tmp_path, content, read):
    rng, refusals = random.Random(0), []
    for _ in range(300):
        at = rng.randrange(len(content))
        noise = bytes(rng.choices(b'\x00\xff"\n,;-.e9 ', k=rng.randrange(4)))
        (tmp_path / "file.csv").write_bytes(content[:at] + noise + content[at + rng.randrange(4) :])
        try:
            read(tmp_path / "file.csv")
        except InputError as error:
            refusals.append(str(error))
    assert refusals
    assert all("file.csv" in message for message in refusals)


@pytest.mark.parametrize("seed", SEEDS)
def test_scores_ignore_row_order_and_the_names_of_labels(seed):
    rng = np.random.default_rng(seed)
    similarities = rng.integers(20, size=(30, 90)).astype(np.float32)  # With many ties.
    sides = [Labels(rng.integers(12, size=count), rng.integers(3, size=count)) for count in similarities.shape]
    orders, people, cameras = [rng.permutation(count) for count in similarities.shape], *map(rng.permutation, (12, 3))
    moved = [
        replace(side, people=people[side.people[order]], cameras=cameras[side.cameras[order]])
        for side, order in zip(sides, orders, strict=True)
    ]
    expected = astuple(score_ranking([similarities], *sides))
    assert astuple(score_ranking([similarities[np.ix_(*orders)]], *moved)) == pytest.approx(expected)


@pytest.mark.parametrize("seed", SEEDS)
def test_links_ignore_row_order_and_the_names_of_labels(seed):
    rng = np.random.default_rng(seed)
    cameras, people, _ = np.indices((3, 80, 2)).reshape(3, -1)
    vectors = unit(rng.normal(size=(80, 48))[people] + rng.normal(size=(len(people), 48))).astype(np.float32)
    times = rng.uniform(0, 3000, 80)[people] + 40 * cameras + rng.normal(0, 4, len(people))

    def groups():
        order, names = rng.permutation(len(people)), rng.permutation(1000).astype(str)
        crops = Crops.from_columns(camera=names[cameras[order]], track=names[people[order]], time=times[order])
        looks = AppearanceFeatures(
            *(Descriptors.of([each], crops.tracks, crops.quality) for each in (vectors[order], 0 * vectors))
        )
        found = associate(Tracklets.of(crops), looks, 0.95, Request())
        return found.groups[crops.tracks][np.argsort(order)]

    first, second = groups(), groups()
    assert count_pairs(first) == count_pairs(second) == count_pairs(first, second) > 1000
