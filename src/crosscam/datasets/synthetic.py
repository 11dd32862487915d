"""A drawn site, whose cameras differ in colour, light and resolution. It shows no real person."""

import csv
from dataclasses import dataclass
from pathlib import Path

import av
import numpy as np
from PIL import Image, ImageDraw

from crosscam.core.arrays import Floats

Colour = tuple[int, int, int]
Box = tuple[float, float, float, float]

_WIDTH, _HEIGHT, _RATE = 480, 272, 5
_CROSSING_SECONDS = 5.0
_ARRIVAL_SECONDS = 1.6
_LANES = (112, 190, 266)
_CLOTHES = [
    *(
        (30, 30, 36),
        (95, 98, 105),
        (225, 225, 220),
        (35, 50, 105),
        (70, 125, 200),
        (185, 45, 45),
        (225, 140, 50),
    ),
    *((225, 205, 80), (55, 130, 75), (125, 70, 150), (120, 85, 55), (220, 145, 175)),
]
_SKINS = [(240, 200, 170), (205, 155, 115), (150, 100, 70), (95, 62, 45)]
_HAIRS = [(25, 22, 20), (85, 55, 30), (200, 170, 90), (175, 175, 175)]


@dataclass(frozen=True)
class _Camera:
    name: str
    wall: Colour
    floor: Colour
    gain: tuple[float, float, float]
    gamma: float
    #: How many pixels of the frame one pixel of its sensor covers.
    coarseness: int
    #: Seconds from a person's arrival at the site until they pass here.
    delay: float


_CAMERAS = (
    _Camera("entrance", (190, 195, 200), (140, 140, 135), (1.0, 1.0, 1.0), 1.0, 1, 0),
    _Camera("hall", (170, 150, 125), (120, 85, 60), (1.1, 0.9, 0.65), 0.8, 1, 12),
    _Camera("stairs", (110, 135, 120), (90, 95, 100), (0.65, 0.8, 0.9), 1.3, 2, 22),
    _Camera("yard", (150, 185, 215), (105, 135, 85), (0.9, 1.05, 0.9), 0.65, 2, 38),
)


@dataclass(frozen=True)
class _Person:
    top: Colour
    trousers: Colour
    trim: Colour
    shoes: Colour
    skin: Colour
    hair: Colour
    pattern: int
    shorts: bool
    bag: bool

    @classmethod
    def at_random(cls, rng: np.random.Generator) -> "_Person":
        top, trousers, trim, shoes = (_CLOTHES[at] for at in rng.integers(len(_CLOTHES), size=4))
        skin, hair, pattern = rng.integers(4, size=3).tolist()
        return cls(
            top,
            trousers,
            trim,
            shoes,
            _SKINS[skin],
            _HAIRS[hair],
            pattern,
            rng.random() < 0.3,
            rng.random() < 0.4,
        )

    def draw(self, pen: ImageDraw.ImageDraw, box: Box, stride: float) -> None:
        left, top, width, height = box

        def at(*fractions: float) -> list[float]:
            return [(left + width * each, top + height * each)[place % 2] for place, each in enumerate(fractions)]

        for hip, swing in ((0.39, 0.13 * stride), (0.61, -0.13 * stride)):
            thick = round(0.2 * width)
            pen.line(at(hip, 0.52, hip + swing, 0.94), self.skin if self.shorts else self.trousers, thick)
            pen.line(at(hip, 0.52, hip + swing / 2, 0.73), self.trousers, thick)
            pen.ellipse(at(hip + swing - 0.13, 0.92, hip + swing + 0.13, 0.98), self.shoes)
            shoulder = 0.5 + 2.6 * (hip - 0.5)
            pen.line(at(shoulder, 0.22, shoulder - swing / 2, 0.52), self.skin, thick // 2)
            pen.line(at(shoulder, 0.2, shoulder - swing / 3, 0.4), self.top, round(0.13 * width))
        pen.rounded_rectangle(at(0.25, 0.18, 0.75, 0.55), 0.08 * width, self.top)
        stripes = [at(0.25, each, 0.75, each + 0.035) for each in (0.27, 0.36, 0.45)]
        for patch in ([], stripes, [at(0.43, 0.19, 0.57, 0.55)], [at(0.36, 0.27, 0.64, 0.39)])[self.pattern]:
            pen.rectangle(patch, self.trim)
        if self.bag:
            pen.rounded_rectangle(at(0.68, 0.42, 0.95, 0.6), 0.05 * width, self.shoes)
        pen.ellipse(at(0.34, 0.02, 0.66, 0.15), self.hair)
        pen.ellipse(at(0.37, 0.06, 0.63, 0.18), self.skin)


def _film(camera: _Camera, scene: Image.Image) -> Image.Image:
    """The scene as this camera's sensor would record it."""
    levels: Floats = 255 * (np.arange(256) / 255) ** camera.gamma
    scene = scene.point(np.outer(camera.gain, levels).clip(0, 255).astype(int).ravel().tolist())
    return scene.reduce(camera.coarseness).resize(scene.size, Image.Resampling.BILINEAR)


def _backdrop(camera: _Camera, rng: np.random.Generator) -> Image.Image:
    scene = Image.new("RGB", (_WIDTH, _HEIGHT), camera.floor)
    pen = ImageDraw.Draw(scene)
    pen.rectangle((0, 0, _WIDTH, 70), camera.wall)
    for left, top, shade in rng.integers((0, 0, -30), (_WIDTH, _HEIGHT, 30), (60, 3)).tolist():
        ground = camera.wall if top < 60 else camera.floor
        pen.rectangle((left, top, left + 40, top + 16), tuple(value + shade for value in ground))
    # Clutter in the colours of clothes, which only training teaches a network to ignore.
    for left, top, colour in rng.integers((_WIDTH, _HEIGHT, len(_CLOTHES)), size=(90, 3)).tolist():
        pen.ellipse((left - 22, top - 22, left + 22, top + 22), _CLOTHES[colour])
    return scene


def draw_footage(folder: Path, people: int, seed: int = 0) -> dict[tuple[str, str], int]:
    """Write a clip and a MOT file for each camera. Returns the person behind each camera and id."""
    rng = np.random.default_rng(seed)
    crowd = [_Person.at_random(rng) for _ in range(people)]
    arrivals = np.cumsum(rng.uniform(0.5, 1.5, people)) * _ARRIVAL_SECONDS
    truth: dict[tuple[str, str], int] = {}
    for camera in _CAMERAS:
        passing = np.flatnonzero(rng.random(people) < 0.8)
        entries = arrivals[passing] + camera.delay + rng.uniform(0, 3, len(passing))
        order = np.argsort(entries)
        truth |= {(camera.name, str(track)): int(person) for track, person in enumerate(passing[order], 1)}
        clip = folder / camera.name / "2026-01-05_09-00-00.mp4"
        clip.parent.mkdir(parents=True, exist_ok=True)
        _write_clip(clip, camera, [crowd[person] for person in passing[order]], entries[order], rng)
    return truth


def _write_clip(path: Path, camera: _Camera, walkers: list[_Person], entries: Floats, rng: np.random.Generator) -> None:
    backdrop, heights = _backdrop(camera, rng), rng.uniform(84, 104, len(walkers))
    with av.open(str(path), "w") as video, path.with_suffix(".txt").open("w", encoding="utf-8") as tracks:
        stream = video.add_stream("mpeg4", rate=_RATE)
        stream.width, stream.height, stream.bit_rate = _WIDTH, _HEIGHT, 400_000
        for frame in range(int((entries.max() + _CROSSING_SECONDS) * _RATE)):
            scene, done = backdrop.copy(), (frame / _RATE - entries) / _CROSSING_SECONDS
            for track in sorted(np.flatnonzero((done >= 0) & (done < 1)).tolist(), key=lambda each: each % len(_LANES)):
                height = heights[track]
                box = (
                    done[track] * (_WIDTH - 0.42 * height),
                    _LANES[track % len(_LANES)] - height,
                    0.42 * height,
                    height,
                )
                walkers[track].draw(ImageDraw.Draw(scene), box, np.sin(30 * done[track]))
                seen = ",".join(f"{value:.1f}" for value in box + rng.normal(0, 4, 4))
                tracks.write(f"{frame + 1},{track + 1},{seen},0.9,-1,-1,-1\n")
            video.mux(stream.encode(av.VideoFrame.from_ndarray(np.asarray(_film(camera, scene)), "rgb24")))
        video.mux(stream.encode())


def draw_crops(folder: Path, splits: dict[str, int], crops_per_track: int = 4, seed: int = 1) -> Path:
    """Write crops of other people, with their true labels, and return the table's path.

    `splits` gives the number of people in "train" and in "test". A test track's first crop is its query.
    """
    rng = np.random.default_rng(seed)
    backdrops = [_backdrop(camera, rng) for camera in _CAMERAS]
    parts = [part for part, count in splits.items() for _ in range(count)]
    (folder / "crops").mkdir(parents=True, exist_ok=True)
    with (folder / "crops.csv").open("w", encoding="utf-8", newline="") as file:
        table = csv.writer(file)
        table.writerow(["path", "camera", "track", "person", "split", "time"])
        for person, part in enumerate(parts):
            walker = _Person.at_random(rng)
            for camera, backdrop in zip(_CAMERAS, backdrops, strict=True):
                track, entry = f"{rng.integers(16**8):08x}", 10 * person + camera.delay + rng.uniform(0, 3)
                for crop in range(crops_per_track):
                    left, top = rng.integers((_WIDTH - 40, _HEIGHT - 96)).tolist()
                    scene = backdrop.crop((left, top, left + 40, top + 96))
                    walker.draw(ImageDraw.Draw(scene), tuple(rng.normal((0, 0, 40, 96), 4)), rng.uniform(-1, 1))
                    name, split = (
                        f"crops/{track}-{crop}.jpg",
                        part if part == "train" else "gallery" if crop else "query",
                    )
                    _film(camera, scene).save(folder / name)
                    table.writerow([name, camera.name, track, f"p{person}", split, round(entry + crop, 2)])
    return folder / "crops.csv"
