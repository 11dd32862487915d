import numpy as np
import pytest
import torch

import crosscam
from crosscam.video.detection import Detector
from crosscam.video.tracker import Tracker
from tests.video.doorway import ingest, left


def test_the_tracker_keeps_two_people_apart_as_they_cross_and_one_is_missed():
    tracker, ids = Tracker(8), []
    for frame in range(30):
        corners = np.array([[x, y, x + 30, y + 80] for x, y in ((6 * frame, 20), (180 - 6 * frame, 30))], float)
        seen = 1 if frame in (14, 15) else 2
        ids.append(tracker.update(corners[:seen], np.array([0.99, 0.6 if frame > 20 else 0.99])[:seen]).tolist())
    assert {tuple(each) for each in ids[1:]} == {(0,), (0, 1)}


def test_a_lone_or_weak_detection_starts_no_track():
    tracker, box = Tracker(8), np.array([[0, 0, 30, 80.0]])
    assert [tracker.update(box, np.array([score]))[0] for score in (0.6, 0.6, 0.6, 0.99)] == [-1] * 4


def test_detection_writes_mot_tracks(clips, model, monkeypatch):
    def detect(self, frames):
        for pixels in frames:
            start = left(pixels[0, 0, 0] // 4)
            yield np.array([[start, 20, start + 24, 84]], float), np.array([0.99])

    monkeypatch.setattr(Detector, "__init__", lambda self, *_: vars(self).update(_kind="cpu", _frames_per_second=3.3))
    monkeypatch.setattr(Detector, "_detect", detect)
    assert len(ingest(clips).first_rows) == 1
    (tracks,) = (clips.parent / "data").glob("clips/*/tracks.txt")
    assert tracks.read_text().splitlines()[-1] == "40,0,90.0,20.0,24.0,64.0,0.990,-1,-1,-1"
    site = crosscam.run(clips, clips.parent / "site", model=model).links.parent
    filled = np.loadtxt(site / "tracks" / "door" / "door.txt", delimiter=",")
    assert (np.diff(filled[:, 0]) == 1).all()
    assert filled[:, 2] == pytest.approx(left(filled[:, 0]))


def test_boxes_keep_their_precision_under_bfloat16(tiny_detector, monkeypatch):
    monkeypatch.setattr("crosscam.video.detection.fast_dtype", lambda _: torch.bfloat16)
    monkeypatch.setattr("crosscam.video.detection._LEAST_SCORE", 0)
    ((corners, _),) = Detector(str(tiny_detector), 8, torch.device("cpu"))._detect([np.zeros((64, 64, 3), np.uint8)])
    centres = torch.from_numpy(corners[:, 0] + corners[:, 2]) / 128
    assert (centres - centres.bfloat16()).abs().max() > 2e-6
