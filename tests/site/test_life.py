"""What happens to a site in ordinary life."""

import json
import re
import shutil
from dataclasses import replace

import numpy as np
import pyarrow.parquet as pq
import pytest

import crosscam
from crosscam.core.boxes import from_places
from crosscam.datasets.ingested import Ingested
from crosscam.models.folder import read_digest
from crosscam.site import indexing, linking
from crosscam.site.model_check import Comparison
from crosscam.video.detection.loading import LazyDetector
from crosscam.workflows import running
from tests.video.stage import Scripted

DAY = "2026-01-05_09-00-00"
DOOR, HALL = (lambda track, camera=camera: (camera, f"{DAY}/{track}") for camera in ("door", "hall"))


@pytest.fixture
def user(user, take):
    """Two cameras, which see the same six people."""
    for view, camera in enumerate(("door", "hall")):
        take(view, 0, people=6).write(user.footage / camera / f"{DAY}.ts")
    return user


@pytest.fixture
def quick(one_round, tmp_path):
    path = tmp_path / "quick.toml"
    path.write_text(one_round.read_text().replace("steps = 120", "steps = 6"))
    return path


def contradict(user):
    """Answers that linking would not come to by itself."""
    user.answer(DOOR(1), HALL(4), "same")
    user.answer(DOOR(2), HALL(2), "different")


def assert_contradicted(user):
    ids = {key[1:]: each for key, each in user.ids("clip", "camera", "source_track").items() if key[0] == DAY}
    assert ids["door", "1"] == ids["hall", "4"]
    assert ids["door", "2"] != ids["hall", "2"]
    assert user.answers() == 2


def test_a_new_time_zone_moves_old_clips_too_and_keeps_answers_and_ids(user, take):
    take(0, 1).write(user.footage / "door" / "2026-07-01_09-00-00.ts")
    user.run()
    contradict(user)
    before = user.ids()
    shutil.rmtree(user.footage / "hall")
    for path in user.footage.glob("door/2026-07*"):
        path.unlink()
    shutil.rmtree(next(user.site.glob("data/clips/door-2026-07*")))
    (user.footage / "site.toml").write_text('time_zone = "Europe/Berlin"')
    result = user.run()
    assert (result.ingestion.new, result.indexing.added, user.ids()) == ({}, 0, before)
    starts = {row["start"][:13] + row["start"][-6:] for row in user.rows() + user.rows("visits.csv")}
    assert starts == {"2026-01-05T09+01:00", "2026-07-01T09+02:00"}
    assert set(pq.read_table(user.site / "index" / "crops")["clock"].to_pylist()) == {"+01:00", "+02:00"}
    assert_contradicted(user)


def test_starts_given_later_bring_times_and_keep_answers(user_in, take, tmp_path):
    user = user_in(tmp_path / "other")
    for crowd, name in enumerate("ab"):
        take(0, crowd).write(user.footage / "door" / f"{name}.ts")
    user.run()
    user.answer(("door", "a/1"), ("door", "b/3"), "same")
    before = user.ids()
    (user.footage / "site.toml").write_text(
        '[starts]\n"door/a.ts" = 2026-01-05T09:00:00\n"door/b" = 2026-01-05T10:00:00'
    )
    assert user.run().indexing.added == 0
    assert len(user.ids().items() & before.items()) >= 6
    assert user.ids()["door", "a/1"] == user.ids()["door", "b/3"]
    assert {row["track"]: row["start"] for row in user.rows()}["b/2"] == "2026-01-05T10:00:02.000"


@pytest.mark.parametrize(("form", "suffix"), [("mpegts", ".ts"), ("matroska", ".mkv")])
def test_the_rest_of_a_clip_that_was_still_being_written_is_added(user, user_in, take, tmp_path, form, suffix):
    (user.footage / "hall" / f"{DAY}.ts").unlink()
    hall, path = take(1, 0, people=6), user.footage / "hall" / f"{DAY}{suffix}"
    hall.write(path, 0.75, form)
    first = user.run()
    contradict(user)
    before = user.ids()
    hall.write(path, 1, form)
    assert user.run().indexing.tracks == 12 > first.indexing.tracks
    assert user.ids().items() >= before.items()
    assert len(user.boxes("hall", DAY)) == len(hall.boxes())
    assert_contradicted(user)


def test_answers_and_ids_follow_the_boxes_to_another_tracker_and_outlast_an_empty_file(user, take):
    user.run()
    contradict(user)
    before, tracks = user.ids("camera", "first_frame"), user.footage / "hall" / f"{DAY}.txt"
    tracks.write_text("")
    assert user.run().linking.tracks == 6
    tracks.write_text(take(1, 0, people=6).tracks(first_id=3, nudge=2))
    user.run()
    assert user.ids("camera", "first_frame") == before
    assert HALL(3) not in user.ids()  # It meant other boxes.


def test_a_video_in_the_place_of_another_is_kept_apart_from_it(user, take):
    user.run()
    contradict(user)
    before = user.ids("camera", "source_track")
    take(1, 3, people=6).write(user.footage / "hall" / f"{DAY}.ts")
    assert f"kept as hall/{DAY}~1" in user.run().ingestion.notes[0]
    ids = user.ids("clip", "camera", "source_track")
    assert len(ids) == 18
    assert ids[f"{DAY}~1", "hall", "4"] == ids[DAY, "door", "1"] == before["hall", "4"]
    assert HALL(4) not in user.ids()
    assert user.run().ingestion.notes == []


def test_a_recording_is_known_when_renamed_copied_or_encoded_again(user, take):
    take(1, 1).write(user.footage / "hall" / "2026-01-02_09-00-00.ts")
    user.run()
    contradict(user)
    gone = user.ids()[HALL(6)]
    crosscam.forget(user.site, identity=gone)
    before = user.ids()
    for path in user.footage.glob("hall/2026-01-02*"):
        path.unlink()
    (user.footage / "hall").rename(user.footage / "lobby")
    shutil.copytree(user.footage / "door", user.footage / "door copy")
    result = user.run()
    assert (result.indexing.added, result.indexing.calibrated) == (0, [])
    assert "it is a copy of door/" in result.ingestion.notes[0]
    renamed = {(camera.replace("hall", "lobby"), track): each for (camera, track), each in before.items()}
    assert user.ids() == renamed
    assert {path.name for path in (user.site / "tracks").iterdir()} == {"door", "lobby"}

    (user.footage / "lobby" / f"{DAY}.ts").unlink()
    (user.footage / "lobby" / f"{DAY}.mp4").write_bytes(take(1, 0, people=6).video("mp4", 200_000))
    user.run()
    assert user.ids().keys() == renamed.keys()
    user.answer(DOOR(3), HALL(5), "same")  # A report from before the renaming still serves.
    assert user.ids()[DOOR(3)] == user.ids()["lobby", f"{DAY}/5"]


def test_the_forgotten_are_gone_from_the_whole_site_at_once_and_block_nothing(user, take, snapshot):
    hall = take(1, 0, people=6)
    (user.footage / "hall" / f"{DAY}.txt").write_text(hall.tracks(frames=38))  # Track 4 is half done.
    user.run()
    identity, searcher = user.ids()[HALL(4)], crosscam.Searcher(user.site)
    user.name(identity, "Maria")
    user.run()
    (home,) = user.site.glob("data/clips/hall*")
    query = shutil.copy(min(home.glob("crops/4-*")), user.site.with_name("query.jpg"))
    shutil.copytree(home, user.site / "data" / ".cutting" / "new")  # As a killed run leaves it.
    assert identity in {hit.identity for hit in searcher.search(query).hits}

    crosscam.forget(user.site, identity=identity)
    assert identity not in {hit.identity for hit in searcher.search(query, top=99).hits}
    assert not list(user.site.glob("data/clips/hall*/crops/4-*")) + list(user.site.glob("data/.cutting"))
    assert not any(b"Maria" in content for content in snapshot(user.site).values())
    shown = (user.site / "report.html").read_text().partition('"identity":')[2].partition("]")[0]
    people = {int(row["identity"]) for row in user.rows() if row["kind"] == "person"}
    assert set(json.loads(shown + "]")) == people != set()

    for options in ({}, {"first_id": 11, "nudge": 1}):
        (user.footage / "hall" / f"{DAY}.txt").write_text(hall.tracks(**options))
        user.run()
        others = {
            (frame, left + options.get("nudge", 0), *rest) for frame, track, left, *rest in hall.boxes() if track != 4
        }
        assert user.boxes("hall", DAY).keys() == others


def test_forgetting_by_age_reaches_clips_that_a_killed_run_had_cut(user, take, monkeypatch):
    user.run()
    take(0, 1).write(user.footage / "door" / "2026-01-02_09-00-00.ts")
    with monkeypatch.context() as patch:
        patch.setattr(running, "update_index", lambda *_, **__: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            user.run()
    assert crosscam.forget(user.site, before="2026-01-05T09:00:03").tracks == 4
    assert not list(user.site.glob("data/clips/door-2026-01-02*/crops/*"))
    shutil.rmtree(user.site / "data")
    user.run()
    assert {row["source_track"] for row in user.rows()} == set("3456")
    assert pq.read_table(user.site / "index" / "forgotten.parquet")["boxes"].null_count == 3


def test_names_typed_into_people_csv_last_and_keep_people_apart(user):
    user.run()
    one, other = user.ids()[DOOR(1)], user.ids()[DOOR(4)]
    user.name(one, "Zoe\u0308")
    people = user.site / "people.csv"
    people.write_bytes(re.sub(rb"(?m)^(\d+);", rb"\1,0;", people.read_bytes()))
    user.run(precision=0.5)
    user.name(other, "Ali")
    user.run()
    assert user.names() == {one: "Zoë", other: "Ali"}
    user.answer(DOOR(1), DOOR(4), "same")
    assert user.names() == {one: "Zoë / Ali"}
    user.name(one, "")
    user.run()
    assert user.names() == {}


def test_retraining_carries_on_without_old_folders_and_a_failure_changes_nothing(user, quick, monkeypatch, snapshot):
    user = replace(user, model=None)
    user.run(recipe=quick)
    shutil.rmtree(user.footage / "hall")
    shutil.rmtree(next(user.site.glob("data/clips/hall*")))
    searcher, before = crosscam.Searcher(user.site), {name: snapshot(user.site / name) for name in ("model", "index")}
    monkeypatch.setattr("crosscam.site.retraining.compare", lambda *_: Comparison(0.5, 0.6, worse=False))
    with monkeypatch.context() as patch:
        patch.setattr(indexing, "embed_rows", lambda *_: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            user.run(recipe=quick, retrain=True)
    assert {name: snapshot(user.site / name) for name in before} == before

    result = user.run(recipe=quick, retrain=True)
    assert "thumbnails were embedded" in result.notes[-1]
    assert result.indexing.tracks == 12
    assert snapshot(user.site / "model") != before["model"]
    assert read_digest(user.site / "model") == read_digest(user.site / "index" / "model")
    query = min(user.site.glob("data/clips/*/crops/*"))
    assert searcher.search(query, taken_by="door") == crosscam.search(user.site, query, taken_by="door")


def test_a_corrected_stride_remakes_the_model_and_the_statistics_but_a_longer_file_does_not(user, take, quick):
    user = replace(user, model=None)
    rows = [row for row in take(1, 0, people=6).boxes() if row[0] % 2]
    lines = [",".join(map(str, [(frame + 1) // 2, *rest])) + "\n" for frame, *rest in sorted(rows)]
    (user.footage / "hall" / f"{DAY}.txt").write_text("".join(lines[:-9]))
    user.run(recipe=quick)
    quick.unlink()
    (user.footage / "site.toml").write_text("[cameras.hall]\nstride = 2")
    wrong, result = read_digest(user.site / "model"), user.run()
    assert (result.training.steps, result.indexing.calibrated) == (6, ["door", "hall"])
    assert read_digest(user.site / "model") != wrong
    (user.footage / "hall" / f"{DAY}.txt").write_text("".join(lines))
    assert user.run().training is None


def test_another_detector_is_used_and_its_statistics_replace_the_old(user, take, monkeypatch):
    def load(self, *_):
        boxes = np.array(take(1, 0, people=6).boxes(), float)
        boxes[:, 2] -= 60 * (self.name != "better")
        return Scripted(lambda frame: from_places(boxes[boxes[:, 0] == frame.number, 2:]))

    monkeypatch.setattr(LazyDetector, "load", load)
    (user.footage / "hall" / f"{DAY}.txt").unlink()
    user.run()
    (user.footage / "site.toml").write_text('detector = "better"')
    result = user.run()
    assert ([each.camera for each in result.ingestion.new.values()], result.indexing.calibrated) == (["hall"], ["hall"])
    assert user.run().ingestion.new == {}


def test_a_model_outlasts_the_tracks_that_it_learned_from_and_another_can_be_given(user, quick):
    replace(user, model=None).run(recipe=quick)
    trained = read_digest(user.site / "model")
    crosscam.forget(user.site, before="2026-01-05T09:00:07")
    (note,) = user.run(model=None, recipe=quick, retrain=True).notes
    assert note.startswith("The old model was kept")
    assert read_digest(user.site / "model") == trained
    user.run()
    assert read_digest(user.site / "model") == read_digest(user.site / "index" / "model") == read_digest(user.model)


def test_a_site_that_began_with_nothing_to_learn_from_is_trained_once_it_has(user, take, quick):
    user = replace(user, model=None)
    for view, camera in enumerate(("door", "hall")):
        (user.footage / camera / f"{DAY}.txt").write_text(take(view, 0).tracks(frames=10))
    assert user.run(recipe=quick).training.steps == 0
    (user.footage / "hall" / f"{DAY}.txt").write_text(take(1, 0).tracks())
    assert user.run().training.steps == 6


def test_night_vision_gets_statistics_of_its_own(user, take):
    take(0, 1, people=10).write(user.footage / "door" / "2026-01-05_12-00-00.ts")
    assert user.run().notes == []
    for hour in (21, 22, 23):  # Neither of the first two has enough tracks to tell by.
        take(0, hour, people=3, night=True).write(user.footage / "door" / f"2026-01-05_{hour}-00-00.ts")
        notes = user.run().notes
    assert notes[0].startswith("door looks different from 2026-01-05T21:00:00")
    assert notes[0] in (user.site / "report.html").read_text()
    take(0, 2).write(user.footage / "door" / "2026-01-06_09-00-00.ts")
    assert user.run().notes == []
    crops = pq.read_table(user.site / "index" / "crops").to_pylist()
    day, night = (
        {row["camera_condition"] for row in crops if row["camera"] == "door" and (row["clip"][11] == "2") == dark}
        for dark in (False, True)
    )
    assert len(day) == len(night) == len(day ^ night) - 1 == 1
    query = min(user.site.glob("data/clips/door-2026-01-05-22*/crops/2-*"))
    hits = crosscam.search(user.site, query, taken_by="door", top=99).hits
    # The query gets the vector that its crop has in the INDEX, which the day's statistics would not give.
    own = {row["frame"]: row["embedding"] for row in crops if row["track"] == "2026-01-05_22-00-00/2"}
    mean = np.mean(list(own.values()), axis=0)
    expected = own[int(query.stem.partition("-")[2])] @ mean / np.linalg.norm(mean)
    assert {hit.track: hit.similarity for hit in hits}["2026-01-05_22-00-00/2"] == pytest.approx(expected, abs=0.02)


def test_settled_days_keep_their_ids_and_cost_nothing(user, take, monkeypatch, snapshot):
    monkeypatch.setattr("crosscam.site.scope._LEAST_CONTEXT", 0)
    linked, associate = [], linking.associate
    monkeypatch.setattr(
        linking, "associate", lambda *given: linked.append(given[0].tracks.max() + 1) or associate(*given)
    )
    user.run()
    for day in range(6, 10):
        before = user.ids()
        for view, camera in enumerate(("door", "hall")):  # The same people, and one more each day, a little earlier.
            take(view, 0, people=day + 1, day=day).write(user.footage / camera / f"2026-01-0{day}_08-{59 - day}-00.ts")
        user.run()
        assert user.ids().items() >= before.items()
    assert linked[-1] == 2 * (9 + 10)
    regulars = [user.ids()["door", f"2026-01-09_08-50-00/{track}"] == user.ids()[DOOR(track)] for track in range(1, 7)]
    assert np.mean(regulars) > 0.5

    before, count = snapshot(user.site), len(linked)
    monkeypatch.setattr(
        Ingested, "crops", lambda self, clips, crops=Ingested.crops: crops(self, clips) if not clips else 1 / 0
    )
    user.run()
    assert (snapshot(user.site), len(linked)) == (before, count)
