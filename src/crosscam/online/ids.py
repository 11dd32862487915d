"""Ids that `Live` gives out between saves. The INDEX holds them back, so that nothing else gives them too."""

from crosscam.core.errors import CrosscamError
from crosscam.gallery.store import editing
from crosscam.site.folder import SiteFolder

_BLOCK = 100_000
#: After a crash, so many more may have been given than the journal knows of.
_UNRECORDED = 100
_KEY = "reserved ids"


def reserve(site: SiteFolder, next_id: int) -> range:
    """For a `Live` that would give `next_id` next, or 0 for a new one. The caller owns the site."""
    with editing(site.index) as held:
        untouched = next_id and held.manifest.next_identity == (site.recall(_KEY) or [0, 0])[1]
        first = next_id if untouched else held.manifest.next_identity
        held.manifest.next_identity = first + _BLOCK
    site.remember(_KEY, [first, first + _BLOCK])
    return range(first, first + _BLOCK)


def note_given(site: SiteFolder, next_id: int) -> None:
    """Those below `next_id` are in use."""
    if reserved := site.recall(_KEY):
        site.remember(_KEY, [min(max(reserved[0], next_id), reserved[1]), reserved[1]])


def release(site: SiteFolder, next_id: int, crashed: bool) -> None:
    """Hand back those from `next_id` on, unless higher ones have been given since."""
    if reserved := site.recall(_KEY):
        with editing(site.index) as held:
            if held.manifest.next_identity == reserved[1]:
                held.manifest.next_identity = min(max(next_id, reserved[0]) + _UNRECORDED * crashed, reserved[1])
        site.remember(_KEY, None)


class Ids:
    def __init__(self, reserved: range) -> None:
        self.next, self._stop = reserved.start, reserved.stop

    def issue(self) -> int:
        if self.next >= self._stop:
            raise CrosscamError(f"{_BLOCK:,} ids have been given since the site could last be saved.")
        self.next += 1
        return self.next - 1

    def extend(self, reserved: range) -> None:
        self.next, self._stop = max(self.next, reserved.start), reserved.stop
