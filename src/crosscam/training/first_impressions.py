"""Where a memory of tracks starts."""

import numpy as np
import torch

from crosscam.core.arrays import Ints, members
from crosscam.data.batches import TrainingCrops
from crosscam.inference.embedding import Scope, calibrate, embed_rows, prepare
from crosscam.models.encoder import Encoder

_CALIBRATION_CROPS = 64


def first_impressions(encoder: Encoder, crops: TrainingCrops, units: Ints) -> torch.Tensor:
    """(units, width): the unit vector of one crop of each unit, a track or a tracklet, as the encoder sees it now."""
    rows = np.array([found[len(found) // 2] for found in members(units)])
    scope: Scope = "camera" if encoder.options.norm == "camera" else "dataset"
    statistics = calibrate(
        encoder, crops.pixels, crops.cameras, crops.tracks, scope, _CALIBRATION_CROPS, prior_tracks=0
    )
    vectors = [
        embed_rows(prepare(encoder, own), crops.pixels, rows[tracks], mirror=False)
        for tracks, own in zip(members(crops.cameras[rows]), statistics, strict=True)
    ]
    return torch.from_numpy(np.concatenate(vectors))
