"""Boxes and captions on frames, and frames into a video that a browser plays."""

import colorsys
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction
from functools import lru_cache
from pathlib import Path

import av
import numpy as np
from av.video.reformatter import VideoReformatter
from PIL import Image, ImageDraw, ImageFont

from crosscam.core.arrays import Floats, Ints, Pixels

Colour = tuple[int, ...]

PRESET = "veryfast"
_GOLDEN_TURN = 0.381966


@lru_cache(4096)
def colour_of(identity: int) -> Colour:
    """The page gives each person the same hue."""
    return tuple(round(255 * each) for each in colorsys.hls_to_rgb(identity * _GOLDEN_TURN % 1, 0.6, 0.9))


def draw_people(tile: Pixels, identities: Ints, corners: Floats) -> None:
    thick, size = max(2, len(tile) // 200), _text_size(tile)
    for identity, box in zip(identities.tolist(), corners.round().astype(int).clip(0).tolist(), strict=True):
        (left, top, right, bottom), colour = box, colour_of(identity)
        inside = tile[top:bottom, left:right]
        inside[:thick] = inside[-thick:] = inside[:, :thick] = inside[:, -thick:] = colour
        label = _text(str(identity), size, (0, 0, 0), colour)
        _paste(tile, label, left, max(0, top - len(label)))


def draw_caption(tile: Pixels, text: str) -> None:
    label = _text(text, _text_size(tile), (255, 255, 255), (0, 0, 0))
    _paste(tile, label, 0, max(0, len(tile) - len(label)))


def _text_size(tile: Pixels) -> int:
    return max(11, len(tile) // 18)


@lru_cache(1024)
def _text(text: str, size: int, ink: Colour, ground: Colour) -> Pixels:
    font = ImageFont.load_default(size)
    picture = Image.new("RGB", (round(font.getlength(text)) + 6, size + 4), ground)
    ImageDraw.Draw(picture).text((3, 0), text, ink, font)
    return np.asarray(picture)


def _paste(tile: Pixels, patch: Pixels, left: int, top: int) -> None:
    place = tile[top : top + patch.shape[0], left : left + patch.shape[1]]
    place[:] = patch[: place.shape[0], : place.shape[1]]


def write_video(path: Path, pictures: Iterable[Pixels], rate: float, preset: str = PRESET) -> int:
    """H.264 in MP4, from pictures of one even size. Returns how many there were."""
    count, converter = 0, VideoReformatter()
    with av.open(f"file:{path}", "w", "mp4", {"movflags": "faststart"}) as video, ThreadPoolExecutor(1) as encoder:
        stream = video.add_stream("libx264", Fraction(rate).limit_denominator(1001), {"preset": preset})
        assert isinstance(stream, av.VideoStream)
        stream.codec_context.thread_type = "AUTO"

        def encode(frame: av.VideoFrame | None) -> None:
            video.mux(stream.encode(frame))

        encoding = encoder.submit(lambda: None)  # Each picture is drawn while the last is encoded.
        for count, picture in enumerate(pictures, 1):
            if count == 1:
                stream.codec_context.height, stream.codec_context.width = picture.shape[:2]
            frame = converter.reformat(
                av.VideoFrame.from_numpy_buffer(picture, "rgb24"),
                format="yuv420p",
                interpolation="FAST_BILINEAR",
                threads=1,
            )
            frame.pts = count - 1
            encoding.result()
            encoding = encoder.submit(encode, frame)
        encoding.result()
        if count:
            encode(None)
    return count
