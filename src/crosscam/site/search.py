"""One version of an INDEX in memory, with the model and the statistics that its vectors were made with."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch

from crosscam.association.queries import EXAMPLES, Matcher
from crosscam.core.arrays import Floats, unit
from crosscam.core.pictures import Picture
from crosscam.core.transactions import recover, version_of
from crosscam.embedding.cameras import CameraEncoders
from crosscam.gallery.manifest import MANIFEST
from crosscam.gallery.search import Gallery
from crosscam.gallery.store import Index
from crosscam.site.encoders import encoders_of, known_camera


@dataclass(frozen=True)
class Snapshot:
    folder: Path
    version: tuple[int, ...]
    encoders: CameraEncoders
    gallery: Gallery
    matcher: Matcher | None

    @classmethod
    def of(cls, folder: Path, device: torch.device) -> Snapshot:
        def load(held: Index) -> Snapshot:
            gallery = Gallery.of(held, EXAMPLES)
            parts = (gallery.vectors, gallery.identities, gallery.examples, gallery.owners)
            matcher = Matcher(*parts) if len(gallery.tracks) else None
            return cls(
                held.folder.resolve(), version_of(folder / MANIFEST), encoders_of(held, device), gallery, matcher
            )

        return Index.read(folder, load)

    def current(self) -> Snapshot:
        recover(self.folder)
        if version_of(self.folder / MANIFEST) == self.version:
            return self
        return Snapshot.of(self.folder, self.encoders.encoder.device)

    def match(self, pictures: Sequence[Picture], camera: str | None) -> tuple[Floats, Floats]:
        """Each track's cosine and probability, for pictures of one person from this `camera`, or an unknown one."""
        vectors = self.encoders.embed(pictures, known_camera(self.encoders, camera, "--taken-by"))
        return self.matcher.match(unit(vectors.mean(axis=0))) if self.matcher else (np.empty(0), np.empty(0))
