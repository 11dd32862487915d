import csv
import time
from collections import Counter

import numpy as np
import pytest
from scipy.optimize import linear_sum_assignment

import crosscam
from crosscam.gallery.store import Index
from crosscam.online import roster
from crosscam.workflows import live as live_module
from tests.video.stage import Walker, draw

DATE = 1.8e9


def replay(live, updates, origin=0):
    """Each box's id, and its true person."""
    ids = [live.update(camera, origin + seconds, *rest) for camera, seconds, *rest, _ in updates]
    return np.concatenate(ids), np.concatenate([each[-1] for each in updates]).astype(int)


def idf1(ids, people):
    table = np.zeros((people.max() + 1, ids.max() + 2))
    np.add.at(table, (people[people >= 0], ids[people >= 0]), ids[people >= 0] >= 0)
    return table[linear_sum_assignment(table, maximize=True)].sum() / (people >= 0).sum()


def walk(live, walkers, first, last, origin=0, camera="door"):
    """By colour, the last id that each was given."""
    given = {}
    for seconds in np.arange(first, last, 0.125):
        seen = {number: box for number, each in enumerate(walkers) if (box := each.corners(seconds))}
        ids = live.update(camera, origin + seconds, draw(seconds, walkers), list(seen.values()), list(seen))
        given |= {walkers[number].colour: int(each) for number, each in zip(seen, ids, strict=True)}
    return given


def pair(start):
    return [Walker(0, start, 4), Walker(2, start, 4, backwards=True)]


def listed(site, name="people.csv"):
    with (site / name).open(encoding="utf-8-sig") as file:
        return {int(row["identity"]) for row in csv.DictReader(file)}


def test_people_keep_their_ids_across_cameras_and_the_site_serves_every_command(updates, model, one_round, tmp_path):
    with crosscam.Live(site := tmp_path / "site", model) as live:
        ids, people = replay(live, updates)
    final, events = live.resolve(ids), live.events()
    assert idf1(final, people) > 0.7
    assert (live.resolve(final) == final).all()
    assert live.resolve([[-1]]).tolist() == [[-1]]
    main = [Counter(final[people == person].tolist()).most_common(1)[0][0] for person in range(6)]
    assert set(main) <= listed(site)
    kinds = Counter(each.event for each in events)
    assert kinds["appear"] >= kinds["leave"] >= 12
    assert all(live.resolve(each.identity) == live.resolve(each.into) for each in events if each.event == "merge")

    camera, _, frame, corners, _, truth = next(
        each for each in updates[len(updates) // 2 :] if max(each[-1], default=-1) >= 0
    )
    left, top, right, bottom = corners[np.argmax(truth)].clip(0).astype(int)
    hits = crosscam.Searcher(site).search(frame[top:bottom, left:right], taken_by=camera).hits
    assert main[max(truth)] in [hit.identity for hit in hits[:3]]
    assert crosscam.report(site, tmp_path / "report.html").identities == len(listed(site))
    assert crosscam.forget(site, identity=main[0]).crop_files
    assert crosscam.run(site, site, retrain=True, recipe=one_round, minutes=0.05).training.steps
    assert main[0] not in listed(site, "links.csv")
    assert len(listed(site) & set(main)) >= 3


def test_a_later_session_knows_people_again_though_its_clock_begins_anew(model, tmp_path):
    walkers = [*pair(0), *pair(6), *pair(12)]
    with crosscam.Live(tmp_path, model) as live:
        before = walk(live, walkers, 0, 17)
    with crosscam.Live(tmp_path) as live:
        after = walk(live, [*pair(0), Walker(1, 1, 3)], 0, 5)
    before, after = ({colour: int(live.resolve(each)) for colour, each in ids.items()} for ids in (before, after))
    assert len(set(after.values())) == 3
    assert (after[0], after[2]) == (before[0], before[2])
    assert after[1] < 100


@pytest.fixture(scope="module")
def running(model, tmp_path_factory):
    with crosscam.Live(tmp_path_factory.mktemp("running"), model) as live:
        live.update("door", 5, np.zeros((120, 160, 3), np.uint8), [[10, 10, 40, 90]], [1])
        yield live


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"frame": np.zeros((120, 160, 3))}, "float64. Give uint8"),
        ({"frame": np.zeros((3, 120, 160), np.uint8)}, r"Give \(height, width, 3\)"),
        ({"frame": None}, "NumPy array"),
        ({"boxes": [[170, 10, 200, 90]]}, "wholly outside the 160x120 frame"),
        ({"boxes": [[100, 10, 30, 80]]}, "not a width and a height"),
        ({"boxes": [[0.1, 0.1, 0.3, 0.9]]}, "fractions"),
        ({"boxes": [[np.nan, 10, 40, 90]]}, "not finite"),
        ({"boxes": [[10, 10, 40, 90, 0.9]]}, r"\(boxes, 4\)"),
        ({"tracker_ids": [1, 2]}, "Give one each"),
        ({"tracker_ids": ["a"]}, "whole numbers"),
        ({"boxes": [[10, 10, 40, 90]] * 2, "tracker_ids": [1, 1]}, "its own"),
        ({"seconds": 4}, "went from 5.0 to 4.0"),
        ({"seconds": float("nan")}, "as a number"),
        ({"camera": "=1+1"}, "formula"),
        ({"camera": "../up"}, "plain name"),
    ],
)
def test_a_wrong_call_is_explained_and_changes_nothing(running, change, message):
    good = {
        "camera": "door",
        "frame": np.zeros((120, 160, 3), np.uint8),
        "boxes": [[-9, 10, 40, 190]],
        "tracker_ids": [1],
    }
    with pytest.raises(crosscam.InputError, match=message):
        running.update(**good | {"seconds": 50} | change)
    assert running.update(**good, seconds=5).tolist() == [1]


def test_no_boxes_untracked_boxes_and_a_new_frame_size_are_fine(running):
    assert running.update("yard", 0, np.zeros((50, 50, 3), np.uint8), [], None).shape == (0,)
    assert running.update("yard", 0, np.zeros((90, 90, 3), np.uint8), [[0, 0, 20, 60]] * 2, [-1, -1]).tolist() == [
        -1,
        -1,
    ]


def test_one_live_a_site_and_one_model(model, tmp_path, make_encoder):
    with crosscam.Live(tmp_path, model), pytest.raises(crosscam.InputError, match="Another Live"):
        crosscam.Live(tmp_path)
    (tmp_path / "other.onnx").write_bytes(b"")
    with pytest.raises(crosscam.InputError, match="has another model"):
        crosscam.Live(tmp_path, tmp_path / "other.onnx")


def test_it_saves_as_it_goes_and_follows_a_forgetting(model, tmp_path, monkeypatch):
    monkeypatch.setattr(live_module, "_FIRST_SAVE_SECONDS", 0)
    monkeypatch.setattr("crosscam.online.journal._FLUSHED_SECONDS", np.inf)
    with crosscam.Live(tmp_path, model) as live:
        given = walk(live, [*pair(0), *pair(6), *pair(12)], 0, 19)
        monkeypatch.setattr("crosscam.online.journal._FLUSHED_SECONDS", 0)
        deadline = time.monotonic() + 120
        while not listed(tmp_path):
            assert time.monotonic() < deadline
            walk(live, [], 19, 19.1)
            time.sleep(0.2)
        live._saving.result()
        red, blue = live.resolve([given[0], given[2]]).tolist()
        crosscam.forget(tmp_path, identity=red)
        walk(live, pair(20), 20, 25)
    assert live._linker.describer.encoders.looks.keys() == {"door"}
    assert red not in listed(tmp_path, "links.csv")
    assert blue in listed(tmp_path)
    assert not list(tmp_path.glob(".live/*"))


def test_old_tracks_are_forgotten_and_memory_is_bounded(model, tmp_path, monkeypatch):
    monkeypatch.setattr(roster, "_LATEST", 8)
    monkeypatch.setattr(roster, "_OLDER", 6)
    with crosscam.Live(tmp_path, model, retention_days=1) as live:
        walk(live, pair(0), 0, 6, DATE)
        walk(live, [each for start in range(0, 30, 6) for each in pair(start)], 0, 30, DATE + 2 * 86400)
    assert len(live._linker.roster.pieces) <= 14
    assert Index(tmp_path / "index").links().table["start"].to_numpy().min() >= DATE + 86400
    assert len(list(tmp_path.glob("data/clips/*/crops/*"))) == len(Index(tmp_path / "index").crops())
