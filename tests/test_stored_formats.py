"""What users stored with a released crosscam must open, whole, in every later one.

`formats/N/` is what `run` wrote at format N, from synthetic people. Never write one again: add the next.
"""

import csv
import shutil
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import pytest

import crosscam


@pytest.fixture(params=sorted(Path(__file__).with_name("formats").iterdir()), ids=lambda path: path.name)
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
