"""`search`."""

import os
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from crosscam.association.queries import EXAMPLES, Matcher
from crosscam.core.arrays import Floats, renumber, unit
from crosscam.core.errors import InputError
from crosscam.core.files import StrPath
from crosscam.core.spans import span_of_each
from crosscam.core.times import format_time
from crosscam.datasets.pixels import PictureFiles
from crosscam.embedding.inference import embed_rows, prepare
from crosscam.gallery import store
from crosscam.gallery.store import Index, statistics_file
from crosscam.models.encoder import Network
from crosscam.models.folder import load_model
from crosscam.models.statistics import load_statistics, typical_statistics
from crosscam.runtime.devices import choose_device
from crosscam.site.folder import index_in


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


class Searcher:
    """An INDEX held open, for many searches."""

    def __init__(self, index: StrPath, *, device: str | None = None) -> None:
        self._index = Index.open(index_in(index))
        self._encoder = load_model(self._index.folder / store.MODEL, choose_device(device)).encoder
        self._networks: dict[str | None, Network] = {}
        crops = self._index.crops(boxes=False).anonymous()
        tracks = self._index.tracks(crops)
        # Crops that came after the latest linking may lie outside every part of their track, and wait for the next.
        rows, units = np.unique(span_of_each(tracks, crops), return_inverse=True)
        vectors, examples = self._index.mean_vectors(units, EXAMPLES)
        self._tracks, vectors = tracks.take(rows[rows >= 0]), vectors[rows >= 0]
        identities = self._tracks["identity"].to_pylist()
        groups = renumber(np.array([-at if each is None else each for at, each in enumerate(identities)]))
        self._matcher = Matcher(vectors, groups, examples) if crops else None

    def search(self, images: StrPath | Sequence[StrPath], *, taken_by: str | None = None, top: int = 10) -> Search:
        """The `top` tracks likeliest to show the one person in `images`, from every camera."""
        if top < 1:
            raise InputError(f"--top is {top}. Give a number of at least 1.")
        query = self._embed([images] if isinstance(images, str | os.PathLike) else images, taken_by)
        if self._matcher is None:
            return Search(False, [])
        cosines, probabilities = self._matcher.match(query)
        hits = [
            self._hit(track, probabilities[track], cosines[track])
            for track in np.lexsort((-cosines, -probabilities))[:top]
        ]
        return Search(hits[0].confidence >= 0.5, hits)

    def _embed(self, images: Sequence[StrPath], camera: str | None) -> Floats:
        cameras = list(self._index.manifest.cameras)
        if not images:
            raise InputError("Give at least one picture to search for.")
        if camera is not None and camera not in cameras:
            raise InputError(
                f"The INDEX has no camera {camera!r}. Leave out --taken-by, or choose from {', '.join(cameras)}."
            )
        if camera not in self._networks:
            known = [
                load_statistics(self._index.folder / statistics_file(name))
                for name in ([camera] if camera else cameras)
            ]
            self._networks[camera] = prepare(self._encoder, known[0] if camera else typical_statistics(known))
        pixels = PictureFiles([os.fspath(image) for image in images], self._encoder.options.size)
        return unit(embed_rows(self._networks[camera], pixels, np.arange(len(images))).mean(axis=0))

    def _hit(self, track: int, probability: float, cosine: float) -> Hit:
        (row,) = self._tracks.slice(track, 1).to_pylist()
        start, end = (format_time(row[name], row["clock"]) if row["clock"] else row[name] for name in ("start", "end"))
        scores = (round(float(probability), 4), round(float(cosine), 4))
        return Hit(row["camera"], row["track"], row["identity"], *scores, start, end, row["clip"])


def search(
    index: StrPath,
    images: StrPath | Sequence[StrPath],
    *,
    taken_by: str | None = None,
    top: int = 10,
    device: str | None = None,
) -> Search:
    """Find one person, cropped in one or more pictures, among the INDEX's tracks.

    `taken_by` names the camera that took the pictures, if it is one of the INDEX's.
    """
    return Searcher(index, device=device).search(images, taken_by=taken_by, top=top)
