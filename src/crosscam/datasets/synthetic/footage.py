"""Drawn clips, with what real ones have: people who return, a tracker that breaks and switches, a chair, an overlap."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count
from pathlib import Path

import av
import numpy as np
from PIL import ImageDraw

from crosscam.datasets.synthetic.drawing import (
    CAMERAS,
    HEIGHT,
    OPPOSITE,
    WIDTH,
    Box,
    Camera,
    Person,
    draw_backdrop,
    draw_chair,
    film,
)

CLIP = "2026-01-05_09-00-00"
_RATE = 5
_ARRIVAL_SECONDS = 2.2
_RETURNING, _PASSING = 0.3, 0.8
#: The chance in each frame that the tracker loses someone, and that it swaps two people whose boxes touch.
_BREAKING, _SWITCHING = 0.01, 0.05
_CHAIR: Box = (20, 40, 34, 52)
#: The person in the chair's box.
NOBODY = -1


@dataclass(frozen=True)
class _Walk:
    """One crossing of the floor, which runs from 0 to 1 across and in depth."""

    person: int
    start: float
    seconds: float
    depths: tuple[float, float]
    #: How much they hurry and slow on the way.
    haste: float

    def place(self, moment: float) -> tuple[float, float] | None:
        if not 0 <= (done := (moment - self.start) / self.seconds) < 1:
            return None
        return done + self.haste * np.sin(2 * np.pi * done), float(np.interp(done, (0, 1), self.depths))


def draw_footage(folder: Path, people: int, seed: int = 0) -> dict[tuple[str, int, int], int]:
    """Write a clip and a MOT file for each camera. Returns the person in the box of each camera, id and frame."""
    rng = np.random.default_rng(seed)
    crowd = [Person.at_random(rng) for _ in range(people)]
    arrivals = list(enumerate(np.cumsum(rng.uniform(0.5, 1.5, people)) * _ARRIVAL_SECONDS))
    arrivals += [(person, start + rng.uniform(50, 60)) for person, start in arrivals[: round(_RETURNING * people)]]
    truth: dict[tuple[str, int, int], int] = {}
    for camera in CAMERAS:
        walks = [
            _Walk(person, start + camera.delay + rng.uniform(0, 3), rng.uniform(4, 6), (near, far), haste)
            for (person, start), (near, far, haste) in zip(
                arrivals, rng.uniform((0, 0, -0.1), (1, 1, 0.1), (len(arrivals), 3)), strict=True
            )
            if camera is CAMERAS[0] or rng.random() < _PASSING
        ]
        for view in (camera, OPPOSITE) if camera is CAMERAS[0] else (camera,):
            clip = folder / view.name / f"{CLIP}.mp4"
            clip.parent.mkdir(parents=True, exist_ok=True)
            truth |= {(view.name, *key): person for key, person in _write_clip(clip, view, crowd, walks, rng).items()}
    return truth


def _box(camera: Camera, across: float, depth: float) -> Box:
    """In perspective: whoever is further away is smaller, and nearer the horizon."""
    if camera is OPPOSITE:
        across, depth = 1 - across, 1 - depth
    scale = 1 / (1 + 0.45 * depth)
    width, height = 46 * scale, 110 * scale
    return (WIDTH - width) / 2 + (across - 0.5) * (WIDTH - 50) * scale, 470 * scale - 204 - height, width, height


def _write_clip(
    path: Path, camera: Camera, crowd: Sequence[Person], walks: list[_Walk], rng: np.random.Generator
) -> dict[tuple[int, int], int]:
    backdrop, tracker, truth = draw_backdrop(camera, rng), _Tracker(rng), {}
    if furnished := camera is CAMERAS[1]:
        draw_chair(ImageDraw.Draw(backdrop), _CHAIR)
    with av.open(str(path), "w") as video, path.with_suffix(".txt").open("w", encoding="utf-8") as tracks:
        stream = video.add_stream("mpeg4", rate=_RATE, width=WIDTH, height=HEIGHT, bit_rate=400_000)
        for frame in range(int(max((walk.start + walk.seconds for walk in walks), default=1) * _RATE)):
            scene, boxes = backdrop.copy(), {}
            for number, walk in enumerate(walks):
                if place := walk.place(frame / _RATE):
                    boxes[number] = _box(camera, *place)
            for number, box in sorted(boxes.items(), key=lambda each: each[1][3]):
                crowd[walks[number].person].draw(ImageDraw.Draw(scene), box, np.sin(box[0] / 14))
            if furnished:
                boxes[NOBODY] = _CHAIR
            for number, track in tracker.follow(boxes).items():
                seen = boxes[number] + rng.normal(0, 0.025 * boxes[number][3], 4)
                tracks.write(f"{frame + 1},{track},{','.join(f'{value:.1f}' for value in seen)},0.9,-1,-1,-1\n")
                truth[track, frame + 1] = NOBODY if number == NOBODY else walks[number].person
            video.mux(stream.encode(av.VideoFrame.from_ndarray(np.asarray(film(camera, scene)), "rgb24")))
        video.mux(stream.encode())
    return truth


class _Tracker:
    """Follows true boxes with a real tracker's faults."""

    def __init__(self, rng: np.random.Generator) -> None:
        self._rng, self._fresh = rng, count(1)
        self._ids: dict[int, int] = {}

    def follow(self, boxes: dict[int, Box]) -> dict[int, int]:
        """The id of each box that it finds."""
        ids = {key: self._ids.get(key) or next(self._fresh) for key in boxes if self._rng.random() > _BREAKING}
        for one in ids:
            for other in ids:
                touching = np.abs(np.subtract(boxes[one], boxes[other])).max() < boxes[one][2] / 2
                if one < other and touching and self._rng.random() < _SWITCHING:
                    ids[one], ids[other] = ids[other], ids[one]
        self._ids = ids
        return ids
