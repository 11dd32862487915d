"""A steady clock from a stream's timestamps, which may jump, restart, come out of order or be missing."""

import heapq
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

#: B-frames put a timestamp at most this many places out of order.
_REORDERED = 8
#: After damage, a gap among so many frames is taken for lost frames, and not for a change of rate.
_WARY_FRAMES = 300


@dataclass
class Timeline[FrameT]:
    #: The stream's frames a second, and the longest gap in seconds that is believed.
    rate: float
    longest_gap: float
    #: What it has found: where the clock was mended, in seconds, and how many frames are missing.
    jumps: list[float] = field(default_factory=list)
    lost: int = 0

    def number(self, frames: Iterable[tuple[FrameT, float | None, int]]) -> Iterator[tuple[FrameT, int, float]]:
        """From frames with their timestamps and the faults just before each, to frames with numbers and seconds."""
        number, last, origin, wary = 0, -1 / self.rate, None, 0
        for frame, stamp, faults, nearby in self._sorted(frames):
            origin = (stamp or 0) if origin is None else origin
            wary = _WARY_FRAMES if nearby else wary - 1
            # Without timestamps, each fault is taken to have cost one frame.
            seconds = last + (1 + faults * bool(number)) / self.rate if stamp is None else stamp - origin
            seconds = seconds if seconds > last else last + 1e-3
            missing = max(round((seconds - last) * self.rate) - 1, 0) if wary > 0 else 0
            number, last, self.lost = number + 1 + missing, seconds, self.lost + missing
            yield frame, number, seconds

    def _sorted(
        self, frames: Iterable[tuple[FrameT, float | None, int]]
    ) -> Iterator[tuple[FrameT, float | None, int, bool]]:
        """Frames are decoded in order, so only the timestamps are sorted. Last comes whether a fault is near."""
        waiting: deque[tuple[FrameT, bool, int]] = deque()
        stamps: list[float] = []
        first = latest = None
        offset = 0.0

        def release() -> tuple[FrameT, float | None, int, bool]:
            nearby = any(faults for *_, faults in waiting)
            frame, stamped, faults = waiting.popleft()
            return frame, heapq.heappop(stamps) if stamped else None, faults, nearby

        for frame, stamp, faults in frames:
            if stamp is not None:
                first, latest = (stamp, stamp) if first is None or latest is None else (first, latest)
                if not -2 * _REORDERED / self.rate < stamp + offset - latest < self.longest_gap:
                    offset = latest + 1 / self.rate - stamp
                    self.jumps.append(latest - first)
                latest = max(latest, stamp + offset)
                heapq.heappush(stamps, stamp + offset)
            waiting.append((frame, stamp is not None, faults))
            if len(waiting) > _REORDERED:
                yield release()
        while waiting:
            yield release()
