"""`search`."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from crosscam.core.arrays import Pixels
from crosscam.core.errors import InputError
from crosscam.core.files import StrPath
from crosscam.core.given import checked_pixels
from crosscam.core.pictures import read_picture
from crosscam.core.times import format_times
from crosscam.runtime.devices import choose_device
from crosscam.site.folder import SiteFolder, index_in
from crosscam.site.search import Snapshot
from crosscam.site.whole_frames import Box, PeopleFinder, seems_whole

#: Files, or RGB arrays of (height, width, 3).
Images = StrPath | Pixels | Sequence[StrPath | Pixels]


@dataclass(frozen=True)
class Hit:
    camera: str
    track: str
    #: None for a track that has not been through `link`.
    identity: int | None
    #: The probability that this is the person sought.
    confidence: float
    #: The cosine between the query and the track's mean vector.
    similarity: float
    #: Seconds, or an ISO 8601 date.
    start: float | str | None
    end: float | str | None
    clip: str | None


@dataclass(frozen=True)
class Search:
    #: Whether any hit is more likely than not to be the person. If not, the hits are only the nearest.
    matched: bool
    hits: list[Hit]
    #: If a whole frame was given: the corners of whom this is about, and a search for each smaller person in it.
    box: Box | None = None
    others: list[Search] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


class Searcher:
    """An INDEX held open, for many searches. Each answers from the INDEX as it is then."""

    def __init__(self, index: StrPath, *, device: str | None = None) -> None:
        self._snapshot = Snapshot.of(index_in(index), choose_device(device))
        self._find_people = PeopleFinder(SiteFolder.around(index_in(index)), device)

    def search(self, images: Images, *, taken_by: str | None = None, top: int = 10) -> Search:
        """The `top` tracks likeliest to show the one person in `images`, from every camera."""
        if top < 1:
            raise InputError(f"--top is {top}. Give a number of at least 1.")
        single = isinstance(images, str | os.PathLike) or (isinstance(images, np.ndarray) and images.ndim < 4)
        given: Any = [images] if single else images
        paths = [os.fspath(each) if isinstance(each, str | os.PathLike) else checked_pixels(each) for each in given]
        if not paths:
            raise InputError("Give at least one picture to search for.")
        self._snapshot = self._snapshot.current()
        pictures, notes = [np.asarray(read_picture(each)) for each in paths], []
        for place, pixels in enumerate(pictures):
            if not seems_whole(pixels):
                continue
            try:
                boxes, cause = self._find_people(pixels), "nobody was found in it"
            except InputError as error:
                boxes, cause = [], str(error).rstrip(".")
            crops = [pixels[top:bottom, left:right] for left, top, right, bottom in boxes]
            if not crops:
                notes.append(f"A picture seems to be a whole frame, but was taken as one person: {cause}.")
            elif len(pictures) == 1:
                first, *others = (
                    replace(self._search([crop], taken_by, top), box=box)
                    for crop, box in zip(crops, boxes, strict=True)
                )
                return replace(first, others=others)
            else:
                pictures[place] = crops[0]
                notes += ["Of several people in a frame, the largest was taken."] * (len(crops) > 1)
        return replace(self._search(pictures, taken_by, top), notes=list(dict.fromkeys(notes)))

    def _search(self, pictures: list[Pixels], taken_by: str | None, top: int) -> Search:
        cosines, probabilities = (snapshot := self._snapshot).match(pictures, taken_by)
        best, hits = np.lexsort((-cosines, -probabilities))[:top], []
        for track, row in zip(best, snapshot.gallery.tracks.take(best).to_pylist(), strict=True):
            times = [row["start"], row["end"]]
            start, end = format_times(np.array(times), [row["clock"]] * 2) if row["clock"] else times
            confidence, similarity = round(float(probabilities[track]), 4), round(float(cosines[track]), 4)
            hits.append(
                Hit(row["camera"], row["track"], row["identity"], confidence, similarity, start, end, row["clip"])
            )
        return Search(bool(hits) and hits[0].confidence >= 0.5, hits)


def search(
    index: StrPath,
    images: Images,
    *,
    taken_by: str | None = None,
    top: int = 10,
    device: str | None = None,
) -> Search:
    """Find one person, cropped in one or more pictures, among the INDEX's tracks; or everyone in one whole frame.

    `taken_by` names the camera that took the pictures, if it is one of the INDEX's.
    """
    return Searcher(index, device=device).search(images, taken_by=taken_by, top=top)
