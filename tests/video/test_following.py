import numpy as np
import pytest

from crosscam.video.detection.detector import SOFTMAX, Detections
from crosscam.video.detection.following import Follower
from crosscam.video.detection.tracker import Tracker
from crosscam.video.frames import Frame
from tests.video.stage import RATE, Scripted, Walker, frames


def follow(detector, video):
    follower = Follower(detector, np.array([0]), RATE, 8)
    return [each for frame in video for each in follower.push(frame)] + follower.flush()


def assert_followed(sightings, walkers, seconds):
    """Each has one id, and a close box in every third frame of their stay."""
    assert len({each.id for each in sightings}) == len(walkers)
    for walker in walkers:
        true = {n + 1: box for n in range(0, seconds * RATE, 3) if (box := walker.corners(n / RATE))}
        own = {each.frame.number: each for each in sightings if each.corners[1] == 20 + 40 * walker.colour}
        assert len({each.id for each in own.values()}) == 1
        assert len(true.keys() ^ own.keys()) <= 3
        assert max(np.abs(own[number].corners - true[number]).max() for number in true.keys() & own.keys()) < 12


def test_people_who_cross_are_followed_with_far_fewer_looks_than_boxes():
    walkers = [Walker(0, 1, 8), Walker(1, 1, 7, backwards=True), Walker(2, 4, 5)]
    assert_followed(follow(detector := Scripted.seeing(walkers), frames(11, walkers)), walkers, 11)
    assert len(detector.looked) < 11 * 8 / 2


def test_a_runner_is_followed():
    walkers = [Walker(0, 1, 1.2)]
    assert_followed(follow(Scripted.seeing(walkers), frames(3, walkers)), walkers, 3)


@pytest.mark.parametrize("start", [1, -3], ids=["who walks in", "from the first frame"])
def test_someone_who_stands_still_is_kept_without_looking(start):
    walkers = [Walker(0, start, 4, pause=30)]
    assert_followed(follow(detector := Scripted.seeing(walkers), frames(36, walkers)), walkers, 36)
    assert not [number for number in detector.looked if 5 * RATE < number < 28 * RATE]


def test_someone_still_whom_the_detector_misses_is_kept():
    walkers = [Walker(0, 0, 4, pause=10), Walker(2, 5, 3)]
    seen = Scripted.seeing(walkers)
    detector = Scripted(lambda frame: seen(frame, 0).corners[int(4 < frame.seconds < 11) :])
    unhidden = [each for each in follow(detector, frames(15, walkers[:1], blinking)) if each.corners[1] == 20]
    assert_followed(unhidden, walkers[:1], 15)


def blinking(time, pixels):
    pixels[225:235, 5:60] = 255 * (int(time) % 2)


def test_a_clock_on_the_picture_soon_stops_costing_looks_and_hides_nobody():
    walkers = [Walker(2, 50, 5)]
    assert_followed(follow(detector := Scripted.seeing(walkers), frames(56, walkers, blinking)), walkers, 56)
    assert sum(10 * RATE < number < 50 * RATE for number in detector.looked) <= 10


def test_people_are_still_found_after_the_lights_go_down():
    def dimming(time, pixels):
        pixels[:] = pixels * np.interp(time, [2, 6], [1, 0.1])

    walkers = [Walker(0, 7, 5)]
    assert_followed(follow(Scripted.seeing(walkers), frames(13, walkers, dimming)), walkers, 13)


@pytest.mark.parametrize(("height", "side"), [(300, 384), (50, 736)])
def test_the_detector_gets_a_larger_picture_where_people_are_small(height, side):
    detector = Scripted(lambda frame: [[frame.number, 0, frame.number + height / 3, height]])
    follow(detector, (Frame.of(np.full((720, 1280, 3), 9 * (n % 25), np.uint8), n + 1) for n in range(100)))
    assert detector.sides[0] == 736
    assert set(detector.sides[1:]) == {side}


def test_a_lone_or_weak_detection_starts_no_track():
    tracker = Tracker(SOFTMAX)
    for step, score in enumerate((0.6, 0.6, 0.6, 0.99)):
        tracker.update(Detections(np.array([[0, 0, 30, 80.0]]), np.array([score]), np.zeros(1)), step / 8, [])
        assert all(track.id < 0 for track in tracker.tracks)
