"""One encoder under the statistics of each of a site's cameras, for a few pictures at a time."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property

import numpy as np
import torch

from crosscam.core.arrays import Floats
from crosscam.core.errors import InputError
from crosscam.core.pictures import Picture
from crosscam.datasets.pixels import PictureFiles
from crosscam.embedding.conditions import find_conditions, lighting
from crosscam.embedding.inference import embed_rows, prepare
from crosscam.embedding.integers import fit_ranges
from crosscam.models.encoder import Network
from crosscam.models.folder import serialise
from crosscam.models.folding import fold
from crosscam.models.imported import takes_pictures
from crosscam.models.statistics import RANGE, Statistics, stored_statistics, typical_statistics
from crosscam.runtime.devices import has_fast_integers
from crosscam.runtime.quantisation import dead_leaves

#: Preparing integers takes as long as embedding about so many crops without them.
_WORTH_PREPARING = 200


@dataclass(eq=False)
class Look:
    """One of a camera's conditions."""

    statistics: Statistics
    lighting: list[float] | None = None
    _network: Network | None = field(default=None, init=False)
    _embedded: int = field(default=0, init=False)

    @cached_property
    def digest(self) -> bytes:
        return hashlib.sha256(serialise(self.statistics)).digest()

    def prepare(self, encoder: Network) -> None:
        """At once, and in integers even if the statistics came from too few crops to have ranges for those."""
        statistics = self.statistics
        if has_fast_integers(encoder.device) and not any(name.startswith(RANGE) for name in statistics):
            statistics = statistics | fit_ranges(encoder, statistics, _sample(encoder.options.size))
        self._network, self._embedded = prepare(encoder, statistics), _WORTH_PREPARING

    def network(self, encoder: Network, crops: int) -> Network:
        """For so many more `crops`. One search should not wait for what only many would repay."""
        before, self._embedded = self._embedded, self._embedded + crops
        if before < _WORTH_PREPARING <= self._embedded:
            self._network = prepare(encoder, self.statistics)
        self._network = self._network or fold(encoder, self.statistics)
        return self._network


class CameraEncoders:
    """`looks` are by camera, with the usual one first. Any other camera gets an even mixture of those."""

    def __init__(self, encoder: Network, looks: dict[str, list[Look]]) -> None:
        self.encoder, self.looks = encoder, looks
        usual = [own[0].statistics for own in looks.values()]
        self.unknown = Look(typical_statistics(usual) if usual else stored_statistics(encoder))

    def look_of(self, pictures: Sequence[Picture], camera: str | None) -> Look:
        looks = self.looks.get(camera or "", [self.unknown])
        if len(looks) == 1:
            return looks[0]
        return looks[int(find_conditions(lighting(pictures)[None], [each.lighting or [] for each in looks])[0])]

    def embed(self, pictures: Sequence[Picture], camera: str | None) -> Floats:
        """(pictures, width): unit vectors."""
        check_takes_pictures(self.encoder)
        if not pictures:
            return np.empty((0, self.encoder.width), np.float32)
        network = self.look_of(pictures, camera).network(self.encoder, len(pictures))
        return embed_rows(network, PictureFiles(pictures, network.options.size), np.arange(len(pictures)))


@cache
def _sample(size: tuple[int, int]) -> torch.Tensor:
    """Crops that stand in for a camera's own."""
    picture = (255 * dead_leaves(384, 512)).astype(np.uint8)
    crops = [crop for strip in np.vsplit(picture, 2) for crop in np.hsplit(strip, 8)]
    return PictureFiles(crops, size).read(np.arange(len(crops)))


def check_takes_pictures(encoder: Network) -> None:
    if not takes_pictures(encoder):
        raise InputError(
            "This site's vectors came from a table, so it has no model for pictures. "
            "Run it again with --model, such as the ONNX file that made those vectors."
        )
