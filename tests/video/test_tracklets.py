import numpy as np
import pytest
from PIL import Image, ImageDraw

import crosscam
from crosscam.datasets.synthetic.drawing import CAMERAS, Person, draw_backdrop, draw_chair
from crosscam.video.tracklets import cut_track


def walk(seconds, speed=60, crowding=0.0):
    boxes = np.array([0, 0, 40, 100]) + speed * seconds[:, None] * [1, 0, 1, 0]
    return seconds, boxes, np.full(len(seconds), crowding), np.median(np.diff(seconds))


@pytest.mark.parametrize(("options", "pieces"), [({"crowding": 0.3}, 32), ({}, 20), ({"speed": 0}, 2)])
def test_a_track_is_cut_the_finer_the_likelier_a_switch(options, pieces):
    tracklets = cut_track(*walk(np.arange(320) / 10, **options))
    assert (np.bincount(tracklets) == 320 / pieces).all()


@pytest.mark.parametrize("change", ["lost", "leap", "growth"])
def test_it_is_cut_just_where_the_box_was_lost_or_leapt(change):
    seconds, boxes, crowding, interval = walk(np.arange(12) / 10 + (change == "lost") * (np.arange(12) >= 5))
    boxes[5:] += {"lost": 0, "leap": [70, 0, 70, 0], "growth": [0, -30, 0, 30]}[change]
    assert cut_track(seconds, boxes, crowding, interval).tolist() == [0] * 5 + [1] * 7


def test_a_slow_frame_rate_is_no_break():
    assert np.bincount(cut_track(*walk(np.arange(16) / 2, speed=80))).min() >= 3


def test_someone_who_sits_for_an_hour_is_a_person_and_a_chair_is_not(model, tmp_path):
    rng, frames = np.random.default_rng(0), tmp_path / "footage" / "desk" / "img1"
    backdrop, sitter = draw_backdrop(CAMERAS[0], rng).crop((0, 0, 200, 140)), Person.at_random(rng)
    draw_chair(ImageDraw.Draw(backdrop), (20, 60, 40, 60))
    frames.mkdir(parents=True)
    for frame in range(1, 721):
        scene = backdrop.copy()
        sitter.draw(ImageDraw.Draw(scene), (120 + 2 * np.sin(frame / 9), 30, 42, 100), np.sin(frame / 5) / 2)
        light = 1 - 0.3 * frame / 720
        Image.eval(scene, lambda value, light=light: value * light).save(frames / f"{frame:06d}.jpg")
    rows = (
        f"{frame},{track},{box},1\n"
        for frame in range(1, 721)
        for track, box in enumerate(("20,60,40,60", "120,30,42,100"))
    )
    (tmp_path / "footage" / "desk.txt").write_text("".join(rows))
    (tmp_path / "footage" / "site.toml").write_text("frame_rate = 0.2")
    result = crosscam.run(tmp_path / "footage", tmp_path / "site", model=model)
    assert {(row["source_track"], row["kind"]) for row in result.linking.table.to_pylist()} == {
        ("0", "scenery"),
        ("1", "person"),
    }
    assert result.linking.people == 1
    assert (tmp_path / "site" / "people.csv").read_text().splitlines()[1] == "1,0.0,3595.0,3595.0,1,1,"
