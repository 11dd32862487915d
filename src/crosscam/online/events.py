"""What happens, in words: someone appears in a camera, leaves it, or two identities turn out to be one."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from crosscam.core.arrays import Floats, Ints

#: Someone has appeared once they were seen for so long, and has left once they were not.
_APPEARING_SECONDS, _LEAVING_SECONDS = 0.7, 1.5
_MOST_WAITING = 10_000


@dataclass(frozen=True)
class Event:
    event: Literal["appear", "leave", "merge"]
    #: On the camera's clock: when they were first or last seen there, or when the merge was made.
    seconds: float
    identity: int
    #: None for a merge.
    camera: str | None = None
    #: Left, top, right, bottom.
    box: tuple[int, ...] | None = None
    #: For a merge: what `identity` is called from now on.
    into: int | None = None


@dataclass
class _Stay:
    first: float
    last: float
    #: When that was, by the linker's clock.
    seen: float
    box: Floats
    told: bool = False


class Events:
    """`current` maps an id to what it is called now."""

    def __init__(self, current: Callable[[int], int]) -> None:
        self._current, self.waiting = current, deque[Event](maxlen=_MOST_WAITING)
        self._stays: dict[tuple[str, int], _Stay] = {}
        #: Those that an event has named. Another id's merge is no news to a listener.
        self._told: set[int] = set()

    def saw(self, camera: str, seconds: float, now: float, identities: Ints, corners: Floats) -> None:
        for identity, box in zip(identities.tolist(), corners, strict=True):
            if identity > 0:
                stay = self._stays.setdefault((camera, identity), _Stay(seconds, seconds, now, box))
                stay.last, stay.seen, stay.box = seconds, now, box
                if not stay.told and seconds - stay.first >= _APPEARING_SECONDS:
                    stay.told = True
                    self._told.add(identity)
                    self.waiting.append(Event("appear", stay.first, identity, camera, _rounded(box)))

    def merged(self, merges: list[tuple[int, int]], seconds: float) -> None:
        for old, new in merges:
            if old in self._told:
                self._told.remove(old)
                self._told.add(new)
                self.waiting.append(Event("merge", seconds, old, into=new))
        for camera, identity in list(self._stays) if merges else ():
            if (new := self._current(identity)) != identity:
                stay = self._stays.pop((camera, identity))
                other = self._stays.setdefault((camera, new), stay)
                other.told, other.first = other.told or stay.told, min(other.first, stay.first)

    def expire(self, camera: str | None, before: float) -> None:
        """Those who were last seen before then, by the linker's clock, have left that camera, or any."""
        for key, stay in list(self._stays.items()):
            if camera in (None, key[0]) and stay.seen < before - _LEAVING_SECONDS:
                del self._stays[key]
                if stay.told:
                    self.waiting.append(Event("leave", stay.last, key[1], key[0], _rounded(stay.box)))


def _rounded(box: Floats) -> tuple[int, ...]:
    return tuple(map(round, box.tolist()))
