"""Crops to the two descriptors that association takes, under the statistics that the site has learned so far."""

import numpy as np
import torch

from crosscam.core.arrays import Floats, Pixels
from crosscam.datasets.pixels import PictureFiles
from crosscam.embedding.cameras import CameraEncoders, Look
from crosscam.embedding.colours import NotingColours
from crosscam.embedding.inference import embed_rows
from crosscam.models.statistics import COLOUR
from crosscam.runtime.devices import one_thread

#: The mean and variance of the colour channels under plain light, for a site that has no statistics yet.
_USUAL_COLOUR = torch.tensor([[4.4, 0.0, 0.0], [0.6**2, 0.15**2, 0.2**2]])


class Describer:
    def __init__(self, encoders: CameraEncoders) -> None:
        self.encoders = encoders
        self._domains: dict[tuple[str, bytes], int] = {}
        #: Whether vectors have been made under statistics that no fit has seen.
        self.has_new_domain = False
        with one_thread():
            for look in [own[0] for own in encoders.looks.values()] or [encoders.unknown]:
                look.prepare(encoders.encoder)

    def domain_of(self, camera: str, look: Look) -> int:
        """A number for each camera under each set of statistics."""
        self.has_new_domain |= (key := (camera, look.digest)) not in self._domains
        return self._domains.setdefault(key, len(self._domains))

    def describe(self, pictures: list[Pixels], camera: str) -> tuple[int, Floats, Pixels]:
        """The domain, vectors and colour histograms of one frame's crops. Many crops make up for the mirror."""
        look = self.encoders.look_of(pictures, camera)
        network = look.network(self.encoders.encoder, len(pictures))
        pixels = NotingColours(PictureFiles(pictures, network.options.size), look.statistics.get(COLOUR, _USUAL_COLOUR))
        vectors = embed_rows(network, pixels, np.arange(len(pictures)), mirror=False)
        return self.domain_of(camera, look), vectors, np.concatenate(pixels.histograms)

    def follow(self, looks: dict[str, list[Look]]) -> None:
        """Those that have not changed keep their prepared networks."""
        for camera, own in looks.items():
            kept = {each.digest: each for each in self.encoders.looks.get(camera, ())}
            self.encoders.looks[camera] = [kept.get(each.digest, each) for each in own]
