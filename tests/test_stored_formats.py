"""What users stored with a released crosscam must open, whole, in every later one.

`formats/N/` is what `run` wrote at format N, from synthetic people. Never write one again: add the next.
`formats/3-in-use/` also has its FOOTAGE, less one old clip, and a user's answers and forgetting.
"""

import csv
import shutil
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import pytest

import crosscam


@pytest.fixture(params=sorted(Path(__file__).with_name("formats").glob("[0-9]")), ids=lambda path: path.name)
def stored(request, tmp_path, float32):
    return shutil.copytree(request.param, tmp_path / "moved")


def test_data_and_model_give_the_vectors_that_were_stored(stored, tmp_path):
    crosscam.index(stored / "model", stored / "data", tmp_path / "anew", device="cpu")
    then, now = (pq.read_table(each / "crops").sort_by("content") for each in (stored / "index", tmp_path / "anew"))
    assert now.select(["camera", "track", "time"]) == then.select(["camera", "track", "time"])
    np.testing.assert_allclose(now["embedding"].to_pylist(), then["embedding"].to_pylist(), atol=5e-3)


def test_the_index_keeps_its_crops_and_links(stored, tmp_path):
    with (stored / "links.csv").open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    identities = {(row["camera"], row["track"]): int(row["identity"]) for row in rows}
    people = sum(row.get("kind", "person") == "person" for row in rows)
    assert crosscam.index(stored / "model", stored / "data", stored / "index").added == 0
    assert crosscam.report(stored / "index", tmp_path / "report.html").tracks == people
    hits = crosscam.search(stored / "index", min((stored / "data").rglob("crops/*.jpg")), top=99).hits
    assert {(hit.camera, hit.track): hit.identity for hit in hits} == identities
    assert crosscam.link(stored / "index").tracks == len(identities)


@pytest.mark.parametrize("change", ["nothing", "zone", "name", "folders"])
def test_a_site_in_use_keeps_its_answers_ids_and_forgetting(tmp_path, snapshot, change):
    folder = shutil.copytree(Path(__file__).with_name("formats") / "3-in-use", tmp_path / "moved")
    footage, site, hall = folder / "footage", folder / "site", "lobby" if change == "name" else "hall"

    def identities():
        with (site / "links.csv").open(encoding="utf-8") as file:
            rows = list(csv.DictReader(file))
        return {
            (row["camera"].replace(hall, "hall"), row["clip"][8:10], row["source_track"]): row["identity"]
            for row in rows
        }

    before, stored = identities(), snapshot(site)
    assert crosscam.report(site, tmp_path / "report.html").tracks == len(before)
    assert snapshot(site) == stored
    if change == "zone":
        (footage / "site.toml").write_text('time_zone = "Asia/Tokyo"')
    if change == "folders":
        shutil.rmtree(site / "data")
    (footage / "hall").rename(footage / hall)

    result, after = crosscam.run(footage, site), identities()
    assert (result.training, result.failures, after.keys()) == (None, [], before.keys())
    assert after["door", "05", "1"] == after["hall", "05", "4"] == before["door", "05", "1"]
    assert after["door", "05", "2"] != after["hall", "05", "2"]
    assert after["door", "05", "5"] == after["hall", "02", "1"]
    assert len(after.items() & before.items()) > 0.7 * len(before)
    old = next(row for row in result.linking.table.to_pylist() if row["track"] == "2026-01-02_09-00-00/2")
    assert (old["camera"], old["start"]) == (hall, "2026-01-02T09:00:02.000" + "+09:00" * (change == "zone"))
    assert crosscam.link(site, answers=folder / "answers.csv").notes == []

    # Who was forgotten by their label stays so under another tracker's.
    tracks = next((footage / "door").glob("*.txt"))
    np.savetxt(tracks, np.loadtxt(tracks, delimiter=",") + 10 * np.eye(10)[1], "%g", ",")
    crosscam.run(footage, site)
    assert {track for camera, _, track in identities() if camera == "door"} == {"11", "12", "13", "14", "15"}
