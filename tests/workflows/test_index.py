import csv
import json
import shutil

import numpy as np
import openpyxl
import pyarrow.parquet as pq
import pytest

import crosscam
from crosscam.datasets import read_crops


@pytest.fixture(scope="module")
def built(model, table, tmp_path_factory):
    index = crosscam.index(model, table, tmp_path_factory.mktemp("index"), split="gallery").index
    crosscam.link(index)
    return index


@pytest.fixture
def index(built, tmp_path):
    return shutil.copytree(built, tmp_path / "index")


def vectors(index):
    crops = pq.read_table(index / "crops").to_pydict()
    return dict(zip(crops["path"], np.array(crops["embedding"]), strict=True))


def write_table(path, rows):
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(rows)
    return path


def rows_of(table, split):
    return [row for row in read_crops(table).table.drop_columns("clock").to_pylist() if row["split"] == split]


def test_any_parquet_reader_opens_the_crops(index):
    crops = pq.read_table(index / "crops")
    assert {"path", "camera", "track", "person", "split", "time", "embedding"} <= set(crops.column_names)
    assert np.linalg.norm(list(vectors(index).values()), axis=1) == pytest.approx(np.ones(240), abs=1e-5)


def test_held_crops_are_skipped_wherever_they_lie_and_recalibrating_follows_them(index, model, table, tmp_path):
    moved = shutil.copytree(table.parent, tmp_path / "moved") / table.name
    again = crosscam.index(model, moved, index, split="gallery")
    assert (again.added, again.already_held, again.calibrated) == (0, 240, [])
    redone = crosscam.index(model, moved, index, split="query", recalibrate=True)
    assert (redone.added, redone.crops, redone.tracks, len(redone.calibrated)) == (120, 360, 120, 4)
    crosscam.index(model, moved, index, split="gallery", recalibrate=True)
    assert all("moved" in path for path in vectors(index))
    assert len(vectors(index)) == 360


def test_frozen_statistics_give_a_crop_the_same_vector_alone(index, model, table, tmp_path):
    before, row = vectors(index), rows_of(table, "gallery")[0]
    copy = str(shutil.copy(row["path"], tmp_path / "copy.jpg"))
    rows = [
        row | {"path": copy, "track": "new", "note": "x"},
        row | {"camera": "Nord tür", "path": row["path"], "note": "y"},
    ]
    assert crosscam.index(model, write_table(tmp_path / "more.csv", rows), index).calibrated == ["Nord tür"]
    assert vectors(index)[copy] @ before[row["path"]] > 0.999
    assert sorted(pq.read_table(index / "crops")["note"].drop_null().to_pylist()) == ["x", "y"]


def test_refusals_leave_the_index_as_it_was(index, model, table, tiny_recipe, tmp_path, cli, snapshot):
    before, row = snapshot(index), rows_of(table, "query")[0]
    other = crosscam.train(table, tmp_path / "other", recipe=tiny_recipe, settings={"steps": 0}).model
    (tmp_path / "bad.jpg").write_text("no picture")
    cases = {
        "another model": (other, table),
        "probably reused": (model, write_table(tmp_path / "a.csv", [row | {"time": row["time"] + 3600}])),
        "bad.jpg": (
            model,
            write_table(tmp_path / "b.csv", [row, row | {"path": "bad.jpg", "camera": "yard"}]),
        ),
    }
    for message, arguments in cases.items():
        outcome = cli("index", *arguments, "--out", index)
        assert (outcome.status, snapshot(index)) == (2, before)
        assert message in outcome.err


def test_links_have_a_row_a_track_in_order_and_true_scores(index, tmp_path, cli):
    found = json.loads(cli("link", index, "--out", tmp_path / "links.csv", "--json").out)
    with (tmp_path / "links.csv").open() as file:
        rows = list(csv.DictReader(file))
    assert list(rows[0]) == ["camera", "track", "identity", "confidence", "start", "end", "kind"]
    order = [(int(row["identity"]), float(row["start"])) for row in rows]
    assert order == sorted(order)
    assert found["tracks"] == len(rows) == 120
    assert found["precision"] > 0.85
    assert 0.3 < found["recall"] <= 1
    assert 0 < found["idf1"] <= 1


def test_linking_never_sees_the_person(index, model, table, tmp_path):
    rows = [{key: value for key, value in row.items() if key != "person"} for row in rows_of(table, "gallery")]
    blind = crosscam.index(model, write_table(tmp_path / "blind.csv", rows), tmp_path / "blind").index
    assert crosscam.link(blind).table == crosscam.link(index).table


def test_ids_last_as_the_index_grows(index, model, table):
    before = {row["track"]: row["identity"] for row in crosscam.link(index).table.to_pylist()}
    crosscam.index(model, table, index, split="train")
    after = {row["track"]: row["identity"] for row in crosscam.link(index).table.to_pylist()}
    assert np.mean([after[track] == identity for track, identity in before.items()]) > 0.9


def test_labels_stay_text_in_a_workbook(model, table, tmp_path):
    labels = ["../x", "007", "<script>", "http://a.example", "{=1+1}"]
    rows = [row | {"camera": label} for row, label in zip(rows_of(table, "query"), labels, strict=False)]
    crosscam.link(
        crosscam.index(model, write_table(tmp_path / "t.csv", rows), tmp_path / "index").index,
        tmp_path / "links.xlsx",
    )
    cells = openpyxl.load_workbook(tmp_path / "links.xlsx").active["A"][1:]
    assert sorted((cell.value, cell.data_type, cell.hyperlink) for cell in cells) == [
        (label, "s", None) for label in labels
    ]
    assert {path.name for path in tmp_path.iterdir()} == {"t.csv", "index", "links.xlsx"}


def test_one_slip_among_answers_is_set_aside_and_only_random_pairs_are_measured(index, tmp_path):
    one, two, three = (f"{row['camera']},{row['track']}" for row in crosscam.link(index).table.to_pylist()[:3])
    header = "camera,track,other_camera,other_track,answer"
    (tmp_path / "a.csv").write_text(f"{header}\n{one},{two},same\n{two},{three},same\n{one},{three},different\n")
    linked = crosscam.link(index, answers=tmp_path / "a.csv")
    (note,) = linked.notes
    assert note.endswith(f"The answer on {one} and {three} is set aside.".replace(",", "/"))
    assert (
        len({row["identity"] for row in linked.table.to_pylist() if f"{row['camera']},{row['track']}" in (one, three)})
        == 1
    )
    assert linked.answers is None


@pytest.mark.parametrize("known_camera", [True, False])
def test_search_finds_the_person(index, table, known_camera):
    searcher, queries = crosscam.Searcher(index), rows_of(table, "query")[:40]
    people = {row["track"]: row["person"] for row in rows_of(table, "gallery")}
    found = [searcher.search(row["path"], taken_by=row["camera"] if known_camera else None, top=4) for row in queries]
    right = [people[result.hits[0].track] == row["person"] for result, row in zip(found, queries, strict=True)]
    assert np.mean(right) > (0.7 if known_camera else 0.3)
    assert any(len({hit.camera for hit in result.hits}) == 4 for result in found)


def test_search_says_when_nobody_matches(index, table, cli):
    stranger = rows_of(table, "train")[0]
    searcher = crosscam.Searcher(index)
    strangers = [
        row for row in rows_of(table, "train")[::9] if not searcher.search(row["path"], taken_by=row["camera"]).matched
    ]
    assert len(strangers) > 10
    outcome = cli("search", index, strangers[0]["path"], "--taken-by", strangers[0]["camera"])
    assert outcome.out.startswith("Nobody matches.")
    hits = json.loads(cli("search", index, stranger["path"], stranger["path"], "--top", 3, "--json").out)["hits"]
    assert [{"camera", "track", "identity", "confidence"} <= set(hit) for hit in hits] == [True] * 3
    assert cli("search", index, stranger["path"], "--taken-by", "roof").status == 2
