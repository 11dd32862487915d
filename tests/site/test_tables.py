"""What a site writes for its users, on drawn footage with a faulty tracker."""

import csv
import json
import shutil
from collections import Counter, defaultdict

import numpy as np
import pytest

import crosscam
from crosscam.datasets.synthetic.footage import CLIP, NOBODY
from crosscam.site.numbering import lasting_ids


@pytest.fixture(scope="module")
def built(footage, model, tmp_path_factory):
    return crosscam.run(footage, tmp_path_factory.mktemp("site"), model=model).links.parent


@pytest.fixture
def site(built, tmp_path):
    return shutil.copytree(built, tmp_path / "site")


def rows_of(path):
    with path.open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


def boxes_of(folder, camera):
    return np.loadtxt(folder / camera / f"{CLIP}.txt", delimiter=",", usecols=range(6))


def spans_of(site):
    return {
        (row["camera"], row["track"]): (row["source_track"], row["first_frame"], row["last_frame"])
        for row in rows_of(site / "links.csv")
    }


@pytest.fixture(scope="module")
def truth(filming, tmp_path_factory):
    (footage, people), folder = filming, tmp_path_factory.mktemp("truth")
    for camera in {camera for camera, _, _ in people}:
        boxes = boxes_of(footage, camera)
        boxes[:, 1] = [people[camera, int(track), int(frame)] for frame, track in boxes[:, :2]]
        np.savetxt(folder / f"{camera}.txt", boxes[boxes[:, 1] != NOBODY], "%g", ",")
    return folder


def test_every_box_lies_in_one_row_of_links_and_the_chair_is_scenery(built, filming):
    rows, kinds = defaultdict(list), defaultdict(Counter)
    for row in rows_of(built / "links.csv"):
        rows[row["camera"], int(row["source_track"])].append(row)
    for (camera, track, frame), person in filming[1].items():
        (row,) = (row for row in rows[camera, track] if int(row["first_frame"]) <= frame <= int(row["last_frame"]))
        kinds[person == NOBODY][row["kind"]] += 1
    assert set(kinds[True]) == {"scenery"}
    assert kinds[False]["person"] > 0.97 * kinds[False].total()
    split = [[row["track"] for row in parts] for parts in rows.values() if len(parts) > 1]
    assert split
    assert all(f"{min(labels)}#{len(labels)}" == max(labels) for labels in split)


def test_people_and_visits_agree_and_overlapping_views_count_once(built):
    people, visits = rows_of(built / "people.csv"), rows_of(built / "visits.csv")
    assert list(people[0]) == ["identity", "first_seen", "last_seen", "seconds_in_view", "visits", "cameras", "name"]
    assert {row["identity"] for row in people} == {
        row["identity"] for row in rows_of(built / "links.csv") if row["kind"] == "person"
    }
    assert 14 <= len(people) <= 22
    for person in people:
        own = [visit for visit in visits if visit["identity"] == person["identity"]]
        assert (int(person["visits"]), int(person["cameras"])) == (len(own), len({visit["camera"] for visit in own}))
        assert (person["first_seen"], person["last_seen"]) == (
            min(each["start"] for each in own),
            max(each["end"] for each in own),
        )
        steps = {frame for each in own for frame in range(int(each["first_frame"]), int(each["last_frame"]))}
        assert float(person["seconds_in_view"]) == pytest.approx(len(steps) / 5, abs=0.01)


def test_mot_files_hold_the_trackers_own_boxes_once_a_frame(built, footage):
    given, written = boxes_of(footage, "entrance"), boxes_of(built / "tracks", "entrance")
    assert len(np.unique(written[:, :2], axis=0)) == len(written) > 0.98 * len(given)
    assert {*map(tuple, np.delete(written, 1, 1))} <= {*map(tuple, np.delete(given, 1, 1))}


def test_score_counts_links_across_cameras_and_missed_boxes(site, truth, cli):
    found = json.loads(cli("score", site, truth, "--json").out)
    assert min(found["idf1"], found["hota"]) > 0.75
    assert (found["true_people"], found["on_tracked_frames"], found["unscored_clips"]) == (16, None, [])

    for path in truth.iterdir():
        shutil.copy(path, site / "tracks" / path.stem / f"{CLIP}.txt")
    assert (crosscam.score(site, truth).idf1, crosscam.score(site, truth).hota) == (1, pytest.approx(1))
    boxes, total = (
        boxes_of(site / "tracks", "hall"),
        sum(len(path.read_text().splitlines()) for path in truth.iterdir()),
    )
    np.savetxt(site / "tracks" / "hall" / f"{CLIP}.txt", boxes + np.eye(6)[1] * 100, "%g", ",")
    assert crosscam.score(site, truth).idf1 == pytest.approx(1 - len(boxes) / total)
    np.savetxt(site / "tracks" / "hall" / f"{CLIP}.txt", boxes[boxes[:, 0] % 3 == 1], "%g", ",")
    thinned = crosscam.score(site, truth)
    assert (thinned.idr < 0.95, thinned.idp, thinned.on_tracked_frames.idf1) == (True, 1, 1)


def test_truth_of_no_clip_is_named(built, truth, tmp_path, cli):
    shutil.copy(truth / "hall.txt", tmp_path / "hal.txt")
    outcome = cli("score", built, tmp_path)
    assert outcome.status == 2
    assert "hal.txt" in outcome.err


def test_a_label_never_means_other_boxes_and_an_answer_follows_its_part(site, tmp_path):
    rows, before = rows_of(site / "links.csv"), spans_of(site)
    part = next(row for row in rows if "#" in row["track"] and row["kind"] == "person")
    mate = next(row for row in rows if row["identity"] == part["identity"] and row["camera"] != part["camera"])
    answer = f"{part['camera']},{part['track']},{mate['camera']},{mate['track']},different"
    (tmp_path / "answers.csv").write_text(f"camera,track,other_camera,other_track,answer\n{answer}\n")
    crosscam.link(site, answers=tmp_path / "answers.csv", precision=0.9999)
    after = spans_of(site)
    assert after.keys() != before.keys()
    assert all(after[key] == before[key] for key in after.keys() & before.keys())

    def identities(span):
        return {
            row["identity"]
            for row in crosscam.link(site, precision=0.5).table.to_pylist()
            if (row["camera"], row["source_track"]) == (span["camera"], span["source_track"])
            and row["first_frame"] <= int(span["last_frame"])
            and row["last_frame"] >= int(span["first_frame"])
        }

    assert not identities(part) & identities(mate)


def test_forgetting_a_part_keeps_the_rest_of_its_track(site, footage):
    rows = rows_of(site / "links.csv")
    part = next(row for row in rows if "#" in row["track"] and row["kind"] == "person")
    crosscam.forget(site, identity=int(part["identity"]))
    assert rows_of(site / "links.csv") == [row for row in rows if row["identity"] != part["identity"]]
    left = crosscam.run(footage, site).linking.table.to_pylist()
    own = [row for row in left if (row["camera"], row["source_track"]) == (part["camera"], part["source_track"])]
    assert own
    assert not any(row["first_frame"] <= int(part["first_frame"]) <= row["last_frame"] for row in own)


def test_ids_last_through_merges_and_splits():
    earlier, groups = np.array([3, 5, 7, 7, 7, -1, -1]), np.array([0, 0, 1, 2, 2, 2, 3])
    found = lasting_ids(groups, earlier, np.zeros(7, bool), np.arange(7.0), np.zeros(4, bool), next_id=9)
    assert (found.ids.tolist(), found.next_id, found.merged) == ([3, 3, 9, 7, 7, 7, 10], 11, {5: 3})
    settled = lasting_ids(groups, earlier, np.isin(np.arange(7), [1, 2]), np.arange(7.0), np.zeros(4, bool), next_id=9)
    assert (settled.ids.tolist(), settled.merged) == ([5, 5, 7, 9, 9, 9, 10], {3: 5})
