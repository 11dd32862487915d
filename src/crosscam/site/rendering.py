"""A site's footage with its identities drawn on: cameras side by side on one clock, or one stretch after another."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from crosscam.core.arrays import Pixels
from crosscam.core.clips import ClipRecord
from crosscam.core.times import to_datetime
from crosscam.site.footage import Positions
from crosscam.video.discovery import Clip
from crosscam.video.drawing import draw_caption, draw_people
from crosscam.video.frames import Frame, open_video

_MOST_RATE, _WIDEST = 30, 1920
#: A camera's tile goes dark after so long without a frame. If all do, the video goes on with the next footage.
_STALE_SECONDS = 2.0


@dataclass(frozen=True)
class Stretch:
    """Part of a clip, in its own seconds."""

    record: ClipRecord
    clip: Clip
    frame_rate: float | None
    positions: Positions
    first: float
    last: float
    #: The time of the clip's start on the video's clock.
    origin: float

    def frames(self) -> Iterator[tuple[float, Frame, Stretch]]:
        # Where timestamps were mended, they must be counted from the start again.
        with open_video(self.clip, self.frame_rate, 0 if self.record.notes else self.first) as video:
            for frame in video.frames:
                if (seconds := frame.time_at(video.frame_rate)) > self.last:
                    return
                if seconds >= self.first:
                    yield self.origin + seconds, frame, self


class Composition:
    """Each of the `lanes` is a tile, which shows its stretches in turn."""

    def __init__(self, lanes: Sequence[Sequence[Stretch]], widest: int = _WIDEST) -> None:
        self._lanes, shapes = lanes, []
        for stretch in {each.record.camera: each for lane in lanes for each in reversed(lane)}.values():
            with open_video(stretch.clip, stretch.frame_rate) as video:
                shapes.append((video.width, video.height, video.frame_rate))
        width, height, rate = np.max(shapes, axis=0).tolist()
        self._columns = len(lanes) if len(lanes) <= 3 else math.ceil(math.sqrt(len(lanes)))
        scale, self.rate = min(1, widest / (self._columns * max(width, height))), min(rate, _MOST_RATE)
        self._tile = 2 * math.ceil(width * scale / 2), 2 * math.ceil(height * scale / 2)

    def pictures(self) -> Iterator[Pixels]:
        """Each is overwritten by the next."""
        (width, height), count = self._tile, len(self._lanes)
        canvas = np.zeros((height * math.ceil(count / self._columns), width * self._columns, 3), np.uint8)
        places = (divmod(number, self._columns) for number in range(count))
        tiles = [canvas[row * height :, column * width :][:height, :width] for row, column in places]
        sources = [(each for stretch in lane for each in stretch.frames()) for lane in self._lanes]
        coming, shown, now = [next(source, None) for source in sources], [-math.inf] * count, -math.inf
        while any(coming):
            soonest = min(each[0] for each in coming if each)
            now = soonest if soonest > now + _STALE_SECONDS else now + 1 / self.rate
            for lane, tile in enumerate(tiles):
                latest = None
                while (candidate := coming[lane]) and candidate[0] < now + 0.5 / self.rate:
                    latest, coming[lane] = candidate, next(sources[lane], None)
                if latest:
                    shown[lane] = latest[0]
                    _draw(tile, *latest)
                elif -math.inf < shown[lane] < now - _STALE_SECONDS:
                    tile[:], shown[lane] = 0, -math.inf
            yield canvas


def _draw(tile: Pixels, moment: float, frame: Frame, stretch: Stretch) -> None:
    scale = min(tile.shape[1] / frame.size[0], tile.shape[0] / frame.size[1])
    width, height = (max(1, round(each * scale)) for each in frame.size)
    if (height, width) != tile.shape[:2]:
        tile[:] = 0
    tile[:height, :width] = frame.scaled(width, height)
    seconds, record = moment - stretch.origin, stretch.record
    identities, corners = stretch.positions.at(seconds)
    draw_people(tile[:height, :width], identities, corners * scale)
    whole = int((record.start or 0) + seconds)
    clock = f"{whole // 3600}:{whole // 60 % 60:02d}:{whole % 60:02d}"
    draw_caption(
        tile, f"{record.camera}  {f'{to_datetime(whole, record.clock):%Y-%m-%d %X}' if record.clock else clock}"
    )
