"""A clip's frames in order, from a video or a folder of pictures."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache, partial
from itertools import chain
from pathlib import Path

import av
import numpy as np
from av.container import InputContainer
from av.format import Flags
from av.video.reformatter import VideoReformatter
from av.video.stream import VideoStream
from PIL import Image

from crosscam.core.arrays import Pixels
from crosscam.core.errors import InputError
from crosscam.core.pictures import read_picture
from crosscam.video.discovery import Clip, numbered_pictures, sequence_info
from crosscam.video.timeline import Timeline

# Only for judging gaps and spacing crops, where a folder of frames states no rate. It makes no times.
_USUAL_FRAME_RATE = 25.0
_MISSING_SECONDS = 1.0
#: In seconds. A broadcast stream's clock may be reset at any time, but a gap in a file is mostly a pause in recording.
_LONGEST_STREAM_GAP, _LONGEST_GAP = 10, 600
#: Some containers land after the keyframe that was sought.
_SEEK_MARGIN_SECONDS = 5
_TRANSPORT_PACKETS = (188, 192, 204)
#: An earlier date is that of a clock that was never set.
_EARLIEST_YEAR = 2005


@dataclass(frozen=True)
class Frame:
    #: Counted from 1.
    number: int
    #: Seconds since the clip's start, if known.
    seconds: float | None
    #: Width and height, upright.
    size: tuple[int, int]
    #: Gives (height, width, 3) RGB at a width and height. Converting is costly, so it is left until asked for.
    scaled: Callable[[int, int], Pixels]

    @classmethod
    def of(cls, pixels: Pixels, number: int = 1, seconds: float | None = None) -> Frame:
        def scaled(*wanted: int) -> Pixels:
            return pixels if wanted == size else _scaled(lambda: Image.fromarray(pixels), *wanted)

        return cls(number, seconds, size := (pixels.shape[1], pixels.shape[0]), scaled)

    def pixels(self) -> Pixels:
        return self.scaled(*self.size)

    def time_at(self, frame_rate: float) -> float:
        return (self.number - 1) / frame_rate if self.seconds is None else self.seconds


class Scaler:
    """Turns decoded pictures into frames of the size that the `first` has once it is upright."""

    def __init__(self, first: av.VideoFrame) -> None:
        self._coded, self._turns = (first.width, first.height), round(first.rotation / 90)
        self.size = self._coded[::-1] if self._turns % 2 else self._coded
        self._converters = defaultdict[tuple[int, int], VideoReformatter](VideoReformatter)  # Each keeps its filters.

    def suits(self, picture: av.VideoFrame) -> bool:
        return (picture.width, picture.height) == self._coded

    def frame(self, picture: av.VideoFrame, number: int, seconds: float) -> Frame:
        return Frame(number, seconds, self.size, partial(self._scaled, picture))

    def _scaled(self, picture: av.VideoFrame, width: int, height: int) -> Pixels:
        wanted = (height, width) if self._turns % 2 else (width, height)
        converted = self._converters[wanted].reformat(picture, *wanted, "rgb24", threads=1)
        return np.rot90(np.asarray(converted.to_ndarray(), np.uint8), self._turns)


@dataclass(frozen=True)
class VideoReader:
    width: int
    height: int
    frame_rate: float
    #: 0 if unknown.
    length: int
    frames: Iterator[Frame]
    #: What was amiss with the video. It is complete once all frames have been read.
    notes: list[str]


@contextmanager
def open_video(clip: Clip, frame_rate: float | None, near: float = 0) -> Iterator[VideoReader]:
    """`frame_rate` is the user's, for frames and streams that have no timestamps.

    Frames before the second `near` may be left out, for which the timestamps must be sound.
    """
    if clip.frames.is_dir():
        yield _read_folder(clip, frame_rate)
    else:
        with _opened(clip.frames) as container:
            yield _read_video(container, clip.frames, frame_rate, near)


def read_creation(path: Path) -> tuple[datetime, float] | None:
    """The date that a video's container gives, and its length in seconds."""
    with suppress(InputError, ValueError), _opened(path) as container:
        tags = {key.lower(): value for key, value in container.metadata.items()}
        date = datetime.fromisoformat(tags.get("creation_time", ""))
        if date.year >= _EARLIEST_YEAR:
            return date.replace(tzinfo=date.tzinfo or UTC), (container.duration or 0) / av.time_base
    return None


@contextmanager
def _opened(path: Path) -> Iterator[InputContainer]:
    try:
        # A playlist dressed as a video must not make FFmpeg reach for the network.
        with av.open(f"file:{path}", options={"protocol_whitelist": "file"}) as container:
            yield container
    except av.FFmpegError as error:
        raise InputError(f"Cannot decode {path} ({error.strerror}). Replace it, or move it away.") from None


def _read_video(container: InputContainer, path: Path, frame_rate: float | None, near: float) -> VideoReader:
    streams, flags = container.streams.video, container.format.flags
    raw, faults = bool(flags & Flags.no_timestamps.value), Counter[str]()
    for stream in streams[:1]:
        stream.codec_context.thread_type = "AUTO"
    decoded = _decode(container, streams[0], faults) if streams else iter(())
    if (first := next(decoded, None)) is None:
        raise InputError(f"{path} holds no video frame. Replace it, or move it away.")
    faults.clear()  # A recorder may begin between two keyframes.
    stream, (picture, _), notes = streams[0], first, []
    own = stream.codec_context.framerate if raw else stream.average_rate or stream.guessed_rate
    rate, scaler = float((raw and frame_rate) or own or _USUAL_FRAME_RATE), Scaler(picture)
    if raw and not (frame_rate or own):
        notes.append(f"It states no frame rate, so {rate:g} a second was assumed. Set frame_rate in site.toml.")
    longest = max(_LONGEST_STREAM_GAP if flags & Flags.ts_discont.value else _LONGEST_GAP, 20 / rate)
    timeline = Timeline[av.VideoFrame](rate, longest)

    def frames() -> Iterator[Frame]:
        stamped = ((frame, None if raw else frame.time, count) for frame, count in chain([(picture, 0)], decoded))
        number, seconds = 0, 0.0
        for frame, number, seconds in timeline.number(stamped):
            yield scaler.frame(frame, number, seconds)
        if timeline.jumps:
            notes.append(f"Its clock jumps at {timeline.jumps[0]:.1f} s. Its times were made continuous.")
        if ending := _early_end(container, stream, path, number, seconds + 1 / rate, faults["at the end"] > 0):
            notes.append(ending)
        elif timeline.lost or faults.total() > len(timeline.jumps):  # A seam between two streams counts as a fault.
            notes.append(
                f"It is damaged: {max(timeline.lost, 1):,} of its frames are lost or spoiled. The rest were used."
            )

    def sought(origin: float) -> Iterator[Frame]:
        container.seek(round((origin + near - _SEEK_MARGIN_SECONDS) * av.time_base))
        for frame, _ in _decode(container, stream, faults):
            if frame.time is not None:
                yield scaler.frame(frame, round((frame.time - origin) * rate) + 1, frame.time - origin)

    seeking = near > 2 * _SEEK_MARGIN_SECONDS and not raw and picture.time is not None
    length = stream.frames or round(rate * (container.duration or 0) / av.time_base)
    return VideoReader(*scaler.size, rate, length, sought(picture.time or 0) if seeking else frames(), notes)


def _decode(
    container: InputContainer, stream: VideoStream, faults: Counter[str]
) -> Iterator[tuple[av.VideoFrame, int]]:
    """Each frame that can be decoded, with the number of faults since the last. It also counts them in `faults`."""
    pending, corrupt, torn = 0, False, False

    def packets() -> Iterator[av.Packet[VideoStream] | None]:
        nonlocal pending
        try:
            yield from container.demux(stream)
        except av.FFmpegError:
            pending += 1
            yield None  # It drains the decoder.

    for packet in packets():
        if packet is not None and packet.size:
            torn = packet.is_corrupt
            pending += torn
        try:
            frames = stream.decode(packet)
        except av.FFmpegError:
            pending, frames = pending + 1, []
        for frame in frames:
            corrupt = frame.is_corrupt
            faults += Counter(inside=pending + corrupt)
            yield frame, pending
            pending = 0
    faults += Counter({"at the end": pending + corrupt + torn})


def _early_end(
    container: InputContainer, stream: VideoStream, path: Path, frames: int, seconds: float, torn: bool
) -> str | None:
    """A note, if the file is shorter than it says, or than its kind would be."""
    name, kept = container.format.name, "The frames before that were used."
    stated = stream.duration and stream.time_base and float(stream.duration * stream.time_base)
    if "matroska" in name:
        if not container.duration:
            return f"It is unfinished, and breaks off at {seconds:.1f} s. {kept}"
        # Sound may outlast the picture, so the container's own length serves only where there is none.
        tagged = re.fullmatch(r"(\d+):(\d+):([\d.]+)", stream.metadata.get("DURATION", ""))
        whole = container.duration / av.time_base if len(container.streams) == 1 else 0
        stated = (float(np.dot([float(each) for each in tagged.groups()], (3600, 60, 1))) if tagged else whole) - float(
            (stream.start_time or 0) * (stream.time_base or 0)
        )
    elif name == "avi":
        stated = float(stream.frames / (stream.average_rate or 1))
    elif frames >= stream.frames:
        stated = 0
    if stated and stated - seconds > min(_MISSING_SECONDS, stated / 4):
        return f"It breaks off at {seconds:.1f} of {stated:.1f} s. {kept} Copy it again to get the rest."
    if torn or (name == "mpegts" and all(path.stat().st_size % size for size in _TRANSPORT_PACKETS)):
        return f"It breaks off at {seconds:.1f} s, in the middle of a frame. {kept}"
    return None


def _read_folder(clip: Clip, frame_rate: float | None) -> VideoReader:
    try:
        rate = float(sequence_info(clip.info).get("framerate", 0)) or frame_rate
    except ValueError:
        raise InputError(f"{clip.info}: frameRate is not a number. Correct it.") from None
    if not (numbered := numbered_pictures(clip.frames)):
        raise InputError(f"{clip.frames} holds no numbered frames, such as 000001.jpg. Add them, or move it away.")
    # CVAT counts its pictures from 0, even in an export that begins later.
    shift = int(
        numbered[0][0] == 0 or (clip.frames.name == "images" and clip.frames.with_name("annotations.xml").exists())
    )
    size = read_picture(clip.frames / numbered[0][1]).size
    frames = (
        Frame(
            number + shift,
            (number + shift - 1) / rate if rate else None,
            size,
            partial(_scaled, cache(partial(read_picture, clip.frames / name))),
        )
        for number, name in numbered
    )
    return VideoReader(*size, rate or _USUAL_FRAME_RATE, len(numbered), frames, [])


def _scaled(picture: Callable[[], Image.Image], width: int, height: int) -> Pixels:
    return np.asarray(picture().resize((width, height), Image.Resampling.BILINEAR, reducing_gap=2))
