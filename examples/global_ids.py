"""Global ids in a loop of roboflow's `trackers`, over videos that began together."""

import heapq
from pathlib import Path

import av
from trackers import ByteTrackTracker

import crosscam


def frames(path):
    with av.open(path) as video:
        yield from ((frame.time, Path(path).stem, frame.to_ndarray(format="rgb24")) for frame in video.decode(video=0))


def follow(site, videos, detect, model=None):
    """`detect` is your detector: from an RGB frame to `supervision.Detections`."""
    trackers = {Path(path).stem: ByteTrackTracker() for path in videos}
    with crosscam.Live(site, model) as live:
        for seconds, camera, frame in heapq.merge(*map(frames, videos), key=lambda each: each[0]):
            people = trackers[camera].update(detect(frame))
            people["identity"] = live.update(camera, seconds, frame, people.xyxy, people.tracker_id)
            yield camera, seconds, people
