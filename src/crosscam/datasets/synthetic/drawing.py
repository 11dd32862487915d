"""Drawn people and furniture, and the cameras that film them."""

from dataclasses import dataclass

import numpy as np
from PIL import Image, ImageDraw

from crosscam.core.arrays import Floats

Colour = tuple[int, int, int]
Box = tuple[float, float, float, float]

WIDTH, HEIGHT = 480, 272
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
class Camera:
    name: str
    wall: Colour
    floor: Colour
    gain: tuple[float, float, float]
    gamma: float
    #: How many pixels of the frame one pixel of its sensor covers.
    coarseness: int
    #: Seconds from a person's arrival at the site until they pass here.
    delay: float


CAMERAS = (
    Camera("entrance", (190, 195, 200), (140, 140, 135), (1.0, 1.0, 1.0), 1.0, 1, 0),
    Camera("hall", (170, 150, 125), (120, 85, 60), (1.1, 0.9, 0.65), 0.8, 1, 12),
    Camera("stairs", (110, 135, 120), (90, 95, 100), (0.65, 0.8, 0.9), 1.3, 2, 22),
    Camera("yard", (150, 185, 215), (105, 135, 85), (0.9, 1.05, 0.9), 0.65, 2, 38),
)
#: It faces the entrance's camera across the same floor.
OPPOSITE = Camera("reception", (200, 185, 170), (125, 130, 140), (1.05, 0.95, 1.1), 1.1, 1, 0)


@dataclass(frozen=True)
class Person:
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
    def at_random(cls, rng: np.random.Generator) -> Person:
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


def draw_chair(pen: ImageDraw.ImageDraw, box: Box) -> None:
    left, top, width, height = box
    for part in ((0.1, 0, 0.9, 0.45), (0, 0.5, 1, 0.62), (0.05, 0.62, 0.2, 1), (0.8, 0.62, 0.95, 1)):
        pen.rectangle(
            [(left + width * each, top + height * each)[at % 2] for at, each in enumerate(part)], (60, 40, 30)
        )


def film(camera: Camera, scene: Image.Image) -> Image.Image:
    """The scene as this camera's sensor would record it."""
    levels: Floats = 255 * (np.arange(256) / 255) ** camera.gamma
    scene = scene.point(np.outer(camera.gain, levels).clip(0, 255).astype(int).ravel().tolist())
    return scene.reduce(camera.coarseness).resize(scene.size, Image.Resampling.BILINEAR)


def draw_backdrop(camera: Camera, rng: np.random.Generator) -> Image.Image:
    scene = Image.new("RGB", (WIDTH, HEIGHT), camera.floor)
    pen = ImageDraw.Draw(scene)
    pen.rectangle((0, 0, WIDTH, 70), camera.wall)
    for left, top, shade in rng.integers((0, 0, -30), (WIDTH, HEIGHT, 30), (60, 3)).tolist():
        ground = camera.wall if top < 60 else camera.floor
        pen.rectangle((left, top, left + 40, top + 16), tuple(value + shade for value in ground))
    # Clutter in the colours of clothes, which only training teaches a network to ignore.
    for left, top, colour in rng.integers((WIDTH, HEIGHT, len(_CLOTHES)), size=(90, 3)).tolist():
        pen.ellipse((left - 22, top - 22, left + 22, top + 22), _CLOTHES[colour])
    return scene
