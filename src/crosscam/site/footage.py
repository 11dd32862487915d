"""Where a site's videos lie, and who is where in them."""

from functools import cached_property
from pathlib import Path

import numpy as np

from crosscam.core.arrays import Floats, Ints
from crosscam.core.clips import LIVE, ClipRecord, in_clips
from crosscam.core.errors import InputError
from crosscam.core.links import PERSON
from crosscam.core.spans import span_of_each
from crosscam.core.tables import among
from crosscam.core.trajectories import Trajectories
from crosscam.gallery.store import Index
from crosscam.site.folder import SiteFolder
from crosscam.video.discovery import Clip, find_clips
from crosscam.video.settings import Site, read_site

_LONGEST_BRIDGED_SECONDS = 1.0


class Footage:
    """The FOOTAGE that the site was last run on."""

    def __init__(self, site: SiteFolder | None) -> None:
        remembered = site and site.recall("footage")
        self.folder = Path(remembered) if remembered else None

    @cached_property
    def settings(self) -> Site:
        return read_site(self.folder) if self.folder else Site()

    @cached_property
    def _clips(self) -> dict[tuple[str, str], Clip]:
        found = find_clips(self.folder, self.settings.pattern)[0] if self.folder and self.folder.exists() else []
        return {(clip.camera, clip.name): clip for clip in found}

    def clip_of(self, record: ClipRecord) -> Clip:
        if record.start_from == LIVE:
            raise InputError("This was seen live, and crosscam records no video.")
        if self.folder is None:
            raise InputError("The site does not know where its footage lies. Call crosscam run on that once more.")
        if (clip := self._clips.get((record.camera, record.clip))) is None or not clip.frames.exists():
            raise InputError(f"The clip {record.name} is no longer in {self.folder}.")
        return clip


class Positions:
    """The boxes of one clip's people, at any moment."""

    def __init__(self, held: Index, clip: str, identity: int | None = None) -> None:
        crops, links = held.crops(held.parts(clips={clip})), held.links()
        crops, own = crops.take(in_clips({clip}, crops)), among(links.table["clip_id"], [clip])
        paths = Trajectories.of(crops)
        places = span_of_each(links.table.filter(own), crops)[crops.tracklet_rows][paths.tracklets]
        ids = np.append(
            np.where((links.kinds == PERSON) | (identity is not None), links.table["identity"], -1)[own], -1
        )[places]
        rows = np.flatnonzero(ids >= 0 if identity is None else ids == identity)
        rows = rows[np.lexsort((paths.seconds[rows], ids[rows]))]
        ids, seconds, boxes = ids[rows], paths.seconds[rows].astype(float), paths.boxes[rows]
        bridged = np.append((np.diff(ids) == 0) & (np.diff(seconds) <= _LONGEST_BRIDGED_SECONDS), False)[: len(ids)]
        following, order = np.arange(len(ids)) + bridged, np.argsort(seconds, kind="stable")
        self._ids, self._start, self._boxes = ids[order], seconds[order] - 1e-3, boxes[order]
        self._end = np.where(bridged, seconds[following] - 1e-3, seconds + 0.05)[order]
        self._moves = (boxes[following] - boxes)[order]

    def at(self, seconds: float) -> tuple[Ints, Floats]:
        """Identities, and their corners."""
        rows = np.arange(*np.searchsorted(self._start, (seconds - _LONGEST_BRIDGED_SECONDS, seconds)))
        rows = rows[self._end[rows] > seconds]
        along = (seconds - self._start[rows]) / (self._end[rows] - self._start[rows])
        return self._ids[rows], self._boxes[rows] + along[:, None] * self._moves[rows]
