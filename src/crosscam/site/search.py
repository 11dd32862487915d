"""One version of an INDEX in memory, with the model and the statistics that its vectors were made with."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import torch

from crosscam.association.queries import EXAMPLES, Matcher
from crosscam.core.arrays import Floats, unit
from crosscam.core.errors import InputError
from crosscam.core.labels import normal
from crosscam.core.transactions import recover, version_of
from crosscam.datasets.pixels import PictureFiles
from crosscam.embedding.conditions import find_conditions, lighting
from crosscam.embedding.inference import embed_rows, prepare
from crosscam.gallery.manifest import MANIFEST, MODEL, Manifest
from crosscam.gallery.search import Gallery
from crosscam.gallery.store import Index
from crosscam.gallery.thumbnails import make_thumbnail
from crosscam.models.encoder import Network
from crosscam.models.folder import load_model
from crosscam.models.statistics import Statistics, load_statistics, stored_statistics, typical_statistics


@dataclass(frozen=True)
class Snapshot:
    folder: Path
    version: tuple[int, ...]
    manifest: Manifest
    encoder: Network
    #: By condition.
    statistics: dict[int, Statistics]
    gallery: Gallery
    matcher: Matcher | None
    #: The encoder under each condition's statistics, and under None for an unknown camera's, once it has been needed.
    networks: dict[int | None, Network] = field(default_factory=dict)

    @classmethod
    def of(cls, folder: Path, device: torch.device) -> "Snapshot":
        def load(held: Index) -> "Snapshot":
            encoder, gallery = load_model(held.path(MODEL), device).encoder, Gallery.of(held, EXAMPLES)
            statistics = {
                number: load_statistics(held.path(each.statistics)) for number, each in held.manifest.conditions.items()
            }
            matcher = Matcher(gallery.vectors, gallery.identities, gallery.examples) if len(gallery.tracks) else None
            return cls(
                held.folder.resolve(),
                version_of(folder / MANIFEST),
                held.manifest,
                encoder,
                statistics,
                gallery,
                matcher,
            )

        return Index.read(folder, load)

    def current(self) -> "Snapshot":
        recover(self.folder)
        return (
            self
            if version_of(self.folder / MANIFEST) == self.version
            else Snapshot.of(self.folder, self.encoder.device)
        )

    def match(self, paths: list[str], camera: str | None) -> tuple[Floats, Floats]:
        """Each track's cosine and probability, for pictures of one person from this `camera`, or an unknown one."""
        network = self._network(None if camera is None else self._condition(paths, normal(camera)))
        vectors = embed_rows(network, PictureFiles(paths, network.options.size), np.arange(len(paths)))
        return self.matcher.match(unit(vectors.mean(axis=0))) if self.matcher else (np.empty(0), np.empty(0))

    def _condition(self, paths: list[str], camera: str) -> int:
        if not (numbers := self.manifest.conditions_of(camera)):
            cameras = ", ".join(self.manifest.cameras)
            raise InputError(f"The INDEX has no camera {camera!r}. Leave out --taken-by, or choose from {cameras}.")
        if len(numbers) == 1:
            return numbers[0]
        known = [self.manifest.conditions[number].lighting or [] for number in numbers]
        return numbers[int(find_conditions(lighting(list(map(make_thumbnail, paths)))[None], known)[0])]

    def _network(self, condition: int | None) -> Network:
        if condition not in self.networks:
            usual = [self.statistics[self.manifest.conditions_of(camera)[0]] for camera in self.manifest.cameras]
            unknown = typical_statistics(usual) if usual else stored_statistics(self.encoder)
            self.networks[condition] = prepare(
                self.encoder, unknown if condition is None else self.statistics[condition]
            )
        return self.networks[condition]
