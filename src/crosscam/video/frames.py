"""A clip's frames in order, from a video or a folder of pictures."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import chain
from pathlib import Path

import av
import numpy as np
from av.container import InputContainer
from av.video.reformatter import VideoReformatter

from crosscam.core.arrays import Pixels
from crosscam.core.errors import InputError
from crosscam.core.pictures import read_picture
from crosscam.datasets.folders import picture_names
from crosscam.video.discovery import Clip, sequence_info

# Only for judging gaps and spacing crops, where a folder of frames states no rate. It makes no times.
_USUAL_FRAME_RATE = 25.0
_MISSING_SECONDS = 1.0


@dataclass(frozen=True)
class Frame:
    #: Counted from 1.
    number: int
    #: Seconds since the clip's start, if known.
    seconds: float | None
    #: Gives (height, width, 3) RGB, upright. Converting is costly, so it is left until asked for.
    pixels: Callable[[], Pixels]


@dataclass(frozen=True)
class VideoReader:
    width: int
    height: int
    frame_rate: float
    #: 0 if unknown.
    length: int
    frames: Iterator[Frame]


@contextmanager
def open_video(clip: Clip, frame_rate: float | None) -> Iterator[VideoReader]:
    if clip.frames.is_dir():
        yield _read_folder(clip, frame_rate)
        return
    try:
        # A playlist dressed as a video must not make FFmpeg reach for the network.
        with av.open(f"file:{clip.frames}", options={"protocol_whitelist": "file"}) as container:
            yield _read_video(container, clip.frames)
    except av.FFmpegError as error:
        raise InputError(f"Cannot decode {clip.frames} ({error.strerror}). Replace it, or move it away.") from None


def _read_video(container: InputContainer, path: Path) -> VideoReader:
    streams = container.streams.video
    if streams:
        streams[0].codec_context.thread_type = "AUTO"
    decoded = container.decode(streams[0]) if streams else iter(())
    if (first := next(decoded, None)) is None:
        raise InputError(f"{path} holds no video frame. Replace it, or move it away.")
    stream, turns, converter = streams[0], round(first.rotation / 90), VideoReformatter()
    rate = float(stream.average_rate or stream.guessed_rate or _USUAL_FRAME_RATE)

    def pixels(frame: av.VideoFrame) -> Pixels:
        converted = converter.reformat(frame, first.width, first.height, "rgb24")
        return np.rot90(np.asarray(converted.to_ndarray(), np.uint8), turns)

    def frames() -> Iterator[Frame]:
        seconds = 0.0
        for number, frame in enumerate(chain([first], decoded), 1):
            seconds = (number - 1) / rate if frame.time is None or first.time is None else frame.time - first.time
            yield Frame(number, seconds, partial(pixels, frame))
        if stream.duration and stream.time_base:
            promised = float(stream.duration * stream.time_base)
            if number < stream.frames and promised - seconds > _MISSING_SECONDS + 1 / rate:
                raise InputError(f"{path} breaks off at {seconds:.0f} of {promised:.0f} seconds. Copy it again.")

    width, height = (first.height, first.width) if turns % 2 else (first.width, first.height)
    return VideoReader(width, height, rate, stream.frames, frames())


def _read_folder(clip: Clip, frame_rate: float | None) -> VideoReader:
    try:
        rate = float(sequence_info(clip.info).get("framerate", 0)) or frame_rate
    except ValueError:
        raise InputError(f"{clip.info}: frameRate is not a number. Correct it.") from None
    numbered = sorted(
        (int(match[1]), clip.frames / name)
        for name in picture_names(clip.frames)
        if (match := re.search(r"(\d+)\.\w+$", name))
    )
    if not numbered:
        raise InputError(f"{clip.frames} holds no numbered frames, such as 000001.jpg. Add them, or move it away.")
    # CVAT counts its pictures from 0, and MOTChallenge from 1.
    shift = int(numbered[0][0] == 0 or numbered[0][1].name.startswith("frame_"))
    frames = (
        Frame(number + shift, (number + shift - 1) / rate if rate else None, partial(_read, path))
        for number, path in numbered
    )
    return VideoReader(*read_picture(numbered[0][1]).size, rate or _USUAL_FRAME_RATE, len(numbered), frames)


def _read(path: Path) -> Pixels:
    return np.asarray(read_picture(path))
