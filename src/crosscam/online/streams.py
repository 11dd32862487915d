"""A camera's stream, read in a thread of its own, and opened again whenever it ends or stalls.

An address may hold a password, and FFmpeg's errors repeat it. So neither is ever shown.
"""

import threading
import time
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass

import av
from pydantic import SecretStr

from crosscam.core.progress import log
from crosscam.video.frames import Frame, Scaler

_PATIENCE_SECONDS = 5.0
#: Between attempts: at first, and at most.
_RETRY_SECONDS = (0.5, 4.0)
#: A stream's own clock is followed while it stays this near the machine's.
_DRIFT_SECONDS = 2.0
#: Frames that wait for longer than this are dropped.
_BACKLOG_SECONDS = 1.5
#: Frames are numbered by their time, at this rate, since a stream may state a wrong one or none.
RATE = 120
_DEVICES = ("v4l2", "avfoundation", "dshow")
_OPTIONS = {"rtsp_transport": "tcp", "analyzeduration": "500000"}


@dataclass
class Stream:
    camera: str
    url: SecretStr
    #: So many frames a second are kept.
    rate: float
    #: It is set whenever a frame arrives.
    arrived: threading.Event

    def __post_init__(self) -> None:
        self._frames, self._lock, self._stopping = deque[Frame](), threading.Lock(), threading.Event()
        self._origin, self._latest = time.time(), 0.0
        self.dropped, self.is_up = 0, False
        self._thread = threading.Thread(target=self._run, daemon=True)

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        self._stopping.set()

    def join(self) -> None:
        self._thread.join(2 * _PATIENCE_SECONDS)

    def take(self) -> list[Frame]:
        with self._lock:
            frames, self._frames = list(self._frames), deque()
        return frames

    def _run(self) -> None:
        pause, told = _RETRY_SECONDS[0], None
        while not self._stopping.is_set():
            cause = "it has ended"
            try:
                for frame in self._read():
                    if not self.is_up:
                        log.info("%s: connected.", self.camera)
                        self.is_up, pause, told = True, _RETRY_SECONDS[0], None
                    self._keep(frame)
            except av.ExitError:
                cause = f"no picture for {_PATIENCE_SECONDS:g} s"
            except av.FFmpegError as error:
                cause = str(error.strerror)
            except IndexError, ValueError:
                cause = "it is no video stream"
            self.is_up = False
            if cause != told and not self._stopping.is_set():
                log.warning("%s: cannot read its stream (%s). Trying again.", self.camera, told := cause)
            self._stopping.wait(pause)
            pause = min(2 * pause, _RETRY_SECONDS[1])

    def _keep(self, frame: Frame) -> None:
        with self._lock:
            self._frames.append(frame)
            while frame.number - self._frames[0].number > _BACKLOG_SECONDS * RATE:
                self._frames.popleft()
                self.dropped += 1
        self.arrived.set()

    def _read(self) -> Iterator[Frame]:
        url = self.url.get_secret_value()
        kind, _, rest = ("v4l2", "", url) if url.startswith("/dev/") else url.partition(":")
        source, device = (rest, kind) if kind in _DEVICES else (url, None)
        with av.open(source, format=device, options=_OPTIONS, timeout=_PATIENCE_SECONDS) as container:
            stream, scaler, offset, heard = container.streams.video[0], None, None, time.time()
            for packet in container.demux(stream):
                if self._stopping.is_set():
                    return
                try:
                    pictures = packet.decode()
                except av.InvalidDataError:
                    pictures = []
                now = time.time()
                if not pictures and now - heard > 4 * _PATIENCE_SECONDS:
                    raise ValueError
                for picture in pictures:
                    assert isinstance(picture, av.VideoFrame)
                    heard, own = now, now if picture.time is None else picture.time
                    if offset is None or abs(own + offset - now) > _DRIFT_SECONDS:
                        offset = now - own
                    if container.duration:  # A file on a web server comes faster than it was filmed.
                        self._stopping.wait(own + offset - now)
                    else:  # What was buffered while it opened comes at once.
                        offset = min(offset, now - own)
                    if (seconds := own + offset) - self._latest >= 0.85 / self.rate:
                        if scaler is None or not scaler.suits(picture):
                            scaler = Scaler(picture)
                        self._latest = seconds
                        yield scaler.frame(picture, round((seconds - self._origin) * RATE) + 1, seconds)
