"""Memory-bank initialisation, from the encoder as it is."""

import numpy as np
import torch

from crosscam.core.arrays import Floats, Ints, members
from crosscam.datasets.batches import TrainingCrops
from crosscam.embedding.inference import Scope, calibrate, embed_rows, prepare
from crosscam.models.encoder import Network

_CALIBRATION_CROPS = 64


def initial_memory(encoder: Network, crops: TrainingCrops, units: Ints) -> torch.Tensor:
    """(units, width): the unit vector of one crop of each unit, a track or a tracklet."""
    return torch.from_numpy(current_vectors(encoder, crops, np.array([own[len(own) // 2] for own in members(units)])))


def current_vectors(encoder: Network, crops: TrainingCrops, rows: Ints) -> Floats:
    """(rows, width): unit vectors, as the encoder sees these crops now, unmirrored."""
    scope: Scope = "camera" if encoder.options.norm == "camera" else "dataset"
    statistics = calibrate(
        encoder, crops.pixels, crops.cameras, crops.tracks, scope, _CALIBRATION_CROPS, prior_tracks=0
    )
    vectors = np.empty((len(rows), encoder.width), np.float32)
    for places, own in zip(members(crops.cameras[rows], len(statistics)), statistics, strict=True):
        if len(places):
            vectors[places] = embed_rows(prepare(encoder, own), crops.pixels, rows[places], mirror=False)
    return vectors
