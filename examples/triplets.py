"""A training method in one file: triplets inside each camera, where a track is known to differ from the others.

crosscam train DATA --out model --recipe examples/triplets.toml
"""

import torch

import crosscam
from crosscam.losses import batch_hard_triplet


class Triplets(crosscam.Method):
    class Options(crosscam.MethodOptions):
        margin: float = 0.3

    def phases(self):
        streams = {"crops": self.camera_stream()}
        return [crosscam.Phase("training", 1, streams, self.recipe.optimizer, schedule=lambda done: 1 - done)]

    def losses(self, batches):
        encoded = crosscam.encode(self.encoder, batches["crops"])
        vectors = torch.nn.functional.normalize(encoded.features)
        return {"triplet": batch_hard_triplet(vectors, encoded.tracks, self.options.margin)}
