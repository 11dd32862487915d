import csv
import re
import shutil

import numpy as np
import pytest

import crosscam
from crosscam.core.crops import Crops, Embeddings
from crosscam.gallery.retrieval import Retrieval


def embedded(rows, split=True):
    """From rows of split, camera, track, person and the vector's angle in degrees."""
    *labels, angles = zip(*rows, strict=True)
    columns = dict(zip(("split", "camera", "track", "person"), labels, strict=True))
    if not split:
        del columns["split"]
    vectors = np.column_stack([np.cos(np.radians(angles)), np.sin(np.radians(angles))]).astype(np.float32)
    return Embeddings(Crops.from_columns(**columns), vectors)


def rewritten(table, folder, edit):
    folder = shutil.copytree(table.parent / "crops", folder / "crops").parent
    with table.open() as file:
        rows = [edit(row) for row in csv.DictReader(file) if row["split"] != "train"]
    with (folder / "crops.csv").open("w") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(rows)
    return folder / "crops.csv"


def without(row, *names):
    return {name: value for name, value in row.items() if name not in names}


def test_a_track_is_scored_by_the_mean_of_its_crops():
    rows = [("query", "a", "1", "zoe", -40), ("query", "a", "1", "zoe", 40), ("gallery", "b", "1", "zoe", 0)]
    rivals = [("gallery", "b", "2", "ann", -50), ("gallery", "b", "3", "bob", 50)]
    retrieval = Retrieval.of(embedded(rows + rivals))
    crops, tracks = retrieval.scores(), retrieval.by_track().scores()
    assert (crops.queries, crops.rank1, crops.mAP) == (2, 0, 50)
    assert (tracks.queries, tracks.rank1, tracks.mAP) == (1, 100, 100)


@pytest.mark.parametrize("rerank", [False, True])
def test_without_splits_no_crop_is_its_own_match(rerank):
    rows = [("", "a", "1", "ann", 0), ("", "b", "1", "bob", 5), ("", "b", "2", "ann", 90), ("", "a", "2", "bob", 95)]
    scores = Retrieval.of(embedded(rows, split=False), rerank).scores()
    assert (scores.queries, scores.rank1) == (4, 0)


def test_the_worst_queries_are_one_for_each_person_with_their_true_ranks():
    queries = [("query", "a", "1", "ann", 0), ("query", "a", "1", "ann", 2), ("query", "a", "2", "bob", 19)]
    gallery = [("a", "1", "ann", 0), ("b", "1", None, 10), ("b", "2", "bob", 20), ("b", "3", "ann", 30)]
    worst, best = Retrieval.of(embedded(queries + [("gallery", *row) for row in gallery])).worst(9, 2, 9)
    assert (worst.query, worst.top, worst.missed) == (0, {1: 1, 2: 2}, {3: 3})
    assert (worst.average_precision, best.query, best.average_precision) == (pytest.approx(1 / 3), 2, 1)


def test_a_table_without_splits_is_scored_whole_less_its_unknown_people(table, model, tmp_path):
    data = rewritten(table, tmp_path, lambda row: without(row, "split") | {"person": row["person"].replace("p59", "")})
    scores, usual = crosscam.evaluate(model, data), crosscam.evaluate(model, table)
    assert (scores.queries, scores.tracks.queries) == (3 * usual.queries * 29 / 30, usual.queries * 29 / 30)
    assert scores.tracks.mAP > scores.mAP == pytest.approx(usual.mAP, abs=8)


def test_a_table_without_tracks_has_no_score_for_them(table, model, tmp_path, cli):
    data = rewritten(table, tmp_path, lambda row: without(row, "track"))
    assert ["\ntracks " in cli("eval", model, each).out for each in (table, data)] == [True, False]


def test_the_page_shows_the_worst_first_and_labels_as_text(table, model, tmp_path, cli):
    data = rewritten(table, tmp_path, lambda row: row | {"person": f"<script>{row['person']}"})
    assert cli("eval", model, data, "--worst", tmp_path / "worst.html").status == 0
    page = (tmp_path / "worst.html").read_text(encoding="utf-8")
    precisions = list(map(float, re.findall(r"AP (\d+\.\d)</b>", page)))
    assert (len(precisions), precisions) == (30, sorted(precisions))
    assert "&lt;script&gt;p59" in page
    assert "<script" not in page
    assert cli("eval", model, data, "--worst", data).status == 2
