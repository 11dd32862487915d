"""Simulated sites, with vectors in place of pictures."""

from dataclasses import dataclass, replace

import numpy as np
import pytest

from crosscam.association.identities import associate
from crosscam.association.metric import Views
from crosscam.association.request import Request
from crosscam.core.arrays import sum_by, unit
from crosscam.core.crops import Crops
from crosscam.core.descriptors import AppearanceFeatures, Descriptors
from crosscam.core.layout import Layout
from crosscam.core.tracklets import Tracklets
from crosscam.metrics.links import count_pairs
from crosscam.video.boxes import Boxes
from crosscam.video.selection import choose

RATE, SIZE, WIDTH = 8, (640, 480), 48


@dataclass(frozen=True)
class Site:
    crops: Crops
    vectors: np.ndarray
    #: Each crop's true person.
    truth: np.ndarray

    @property
    def tracklets(self):
        return Tracklets.of(self.crops)

    @property
    def people(self):
        """Each tracklet's."""
        return sum_by(
            self.crops.tracklets, np.eye(self.truth.max() + 1)[self.truth], len(self.crops.tracklet_rows)
        ).argmax(1)

    @property
    def looks(self):
        both = (self.vectors, np.zeros((len(self.crops), 4), np.float32))
        return AppearanceFeatures(*(Descriptors.of([each], self.crops.tracklets, self.crops.quality) for each in both))

    @property
    def views(self):
        return Views.of(self.looks, self.tracklets)

    def changed(self, layout=None, **columns):
        crops = replace(self.crops, layout=layout and Layout.model_validate(layout))
        for name, values in columns.items():
            crops = crops.with_column(name, values)
        return replace(self, crops=crops)

    def link(self, precision=0.95, **request):
        return associate(self.tracklets, self.looks, precision, Request(**request))

    def scores(self, found):
        """Precision and recall, over pairs of tracklets."""
        right = count_pairs(found.groups, self.people)
        return right / max(count_pairs(found.groups), 1), right / max(count_pairs(self.people), 1)


def seen(people, sightings, noise, rng):
    """Vectors that vary from one sighting to the next, and a little from crop to crop."""
    own, passing = rng.normal(size=(people.max() + 1, WIDTH)), rng.normal(size=(sightings.max() + 1, WIDTH))
    return unit(own[people] + noise * (0.8 * passing[sightings] + 0.8 * rng.normal(size=(len(people), WIDTH)))).astype(
        np.float32
    )


@pytest.fixture(scope="session")
def tabled():
    def make(people=150, cameras=4, noise=0.75, staying=0.0, pieces=1, seed=0):
        """A table of two crops a track. Each camera's clock is hours from the others'."""
        rng = np.random.default_rng(seed)
        there = np.where(rng.random((people, 1)) < staying, np.eye(cameras)[rng.integers(cameras, size=people)], 1)
        camera, person = np.repeat(np.nonzero(there.T), pieces, axis=1)
        start = rng.uniform(0, 7200, people)[person] + 9000 * camera + rng.normal(0, 8, len(person))
        track = np.arange(len(person)).repeat(2)
        crops = Crops.from_columns(
            camera=camera[track].astype(str),
            track=[f"{each:06d}" for each in track],
            time=start[track] + np.tile([0, 4], len(person)),
        )
        return Site(crops, seen(person[track], track, noise, rng), person[track])

    return make


def box_in(view, ground):
    """Left, top, width, height of people on the unit square, for a camera on its side number `view`."""
    across, depth = np.linalg.matrix_power([[0, -1], [1, 0]], view) @ (ground.T - 0.5)
    scale = 1 / (1.4 + 0.8 * depth)
    width, height = 55 * scale, 150 * scale
    return np.column_stack([320 + 540 * across * scale - width / 2, 560 * scale - 100 - height, width, height])


@pytest.fixture(scope="session")
def filmed():
    def make(rooms=("ab",), people=6, laps=4, noise=0.75, breaks=0.01, clocks=None, shaky="", seed=0):
        """People wander through one room after another, for some laps. A room is the letters of its cameras."""
        rng, boxes = np.random.default_rng(seed), {camera: [] for camera in "".join(rooms)}
        visit = 0
        for person in range(people):
            frame = rng.integers(1, 25 * RATE)
            for room in list(rooms) * laps:
                frames, visit = frame + np.arange(rng.integers(6 * RATE, 10 * RATE)), visit + 1
                stops = np.linspace(frames[0], frames[-1], 4)
                ground = np.column_stack([np.interp(frames, stops, rng.random(4)) for _ in range(2)])
                for view, camera in enumerate(room):
                    places = box_in(view, ground) + rng.normal(0, 1.5, (len(frames), 4))
                    places[:, :2] += (camera in shaky) * 90 * np.sin(frames[:, None] / [13, 29])
                    ids = 100 * visit + np.cumsum(rng.random(len(frames)) < breaks)
                    boxes[camera].append(
                        np.column_stack([frames, ids, places, np.full((len(frames), 2), (person, visit))])
                    )
                frame = frames[-1] + rng.integers(4 * RATE, 6 * RATE)
        rows = [
            row for camera, own in boxes.items() for row in cut(camera, np.vstack(own), (clocks or {}).get(camera, 0))
        ]
        truth, visits = (np.array([row.pop(name) for row in rows]) for name in ("person", "visit"))
        crops = Crops.from_columns(**{name: [row[name] for row in rows] for name in rows[0]})
        return Site(crops, seen(truth, visits * len(boxes) + crops.cameras, noise, rng), truth)

    return make


def cut(camera, table, start):
    """A row for each crop that `ingest` would choose."""
    table = table[np.lexsort(table.T[1::-1])]
    frames, ids = table[:, :2].astype(int).T
    for track in choose(Boxes(frames, frames, ids, table[:, 2:6], np.ones(len(table))), *SIZE, RATE):
        for crop in track.crops:
            frame, person, visit = table[crop.row, [0, 6, 7]].astype(int)
            yield (
                {"camera": camera, "clip": camera, "track": f"{track.source_id:06d}", "person": person, "visit": visit}
                | {"frame": frame, "time": start + frame / RATE, "clip_start": start, "crop_quality": crop.quality}
                | {"tracklet_frame": crop.tracklet, "clip_width": SIZE[0], "clip_height": SIZE[1]}
                | {
                    "track_boxes": [
                        (frames[row], frames[row], frames[row] / RATE, *table[row, 2:6]) for row in crop.rows
                    ]
                }
            )
