import runpy
from pathlib import Path

import numpy as np
import pytest

import crosscam
from tests.video.stage import Walker, film


def test_a_method_from_outside_the_package_learns_and_its_model_needs_no_code(table, tiny, tmp_path, monkeypatch):
    monkeypatch.chdir(Path(__file__).parent.parent)
    for steps in (0, 100):
        crosscam.train(table, tmp_path / str(steps), recipe="examples/triplets.toml", settings=tiny | {"steps": steps})
    monkeypatch.chdir(tmp_path)
    assert crosscam.evaluate("100", table).mAP > crosscam.evaluate("0", table).mAP + 3


def test_a_trackers_loop_gains_ids_that_hold_across_cameras(model, tmp_path):
    supervision = pytest.importorskip("supervision", exc_type=ImportError)
    follow = runpy.run_path(str(Path(__file__).parent.parent / "examples" / "global_ids.py"))["follow"]

    def detect(frame):
        places = [np.argwhere(frame[..., colour] > 200)[:, ::-1] for colour in (0, 2)]
        boxes = np.array([[*each.min(0), *each.max(0)] for each in places if len(each) > 1000], float).reshape(-1, 4)
        return supervision.Detections(boxes, confidence=np.ones(len(boxes)), class_id=np.zeros(len(boxes), int))

    def pairs(*starts):
        return [Walker(colour, start, 4, backwards=bool(colour)) for start in starts for colour in (0, 2)]

    videos = [str(film(tmp_path / f"{name}.mp4", 25, pairs(*at))) for name, at in (("a", (0, 10, 20)), ("b", (5, 15)))]
    last = {
        (camera, int(top) // 60): identity
        for camera, _, people in follow(tmp_path / "site", videos, detect, model)
        for (_, top, _, _), identity in zip(people.xyxy, people.data.get("identity", ()), strict=True)
    }
    assert last["a", 0] == last["b", 0] != last["a", 1] == last["b", 1]
