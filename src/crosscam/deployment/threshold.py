"""The least cosine at which a tracker should take two crops for one person."""

import io
from collections.abc import Callable

import numpy as np
import pyarrow as pa
import torch
from PIL import Image

from crosscam.core.arrays import Floats, renumber

_FALSE_ACCEPT_RATE = 0.01
_LEAST_NON_MATCHES = 100
_BATCH = 32


def fit_threshold(
    tracks: pa.Table,
    pictures: list[list[bytes]],
    embed: Callable[[torch.Tensor], Floats],
    size: tuple[int, int],
) -> tuple[float | None, float | None]:
    """The cosine at a false accept rate of 1% inside a camera, and the true accept rate there; None for too few tracks.

    `tracks` has `camera` and `identity`, and `pictures` each one's JPEGs. `embed` is the exported graph, which takes
    (crops, height, width, 3) pixels of this `size`: its statistics may not be those of the INDEX's vectors.
    """
    if not pictures:
        return None, None
    rows = enumerate(tracks.select(["camera", "identity"]).to_pylist())
    labels = np.array([(row["camera"], at, row["identity"] or -1 - at) for at, row in rows for _ in pictures[at]])
    resized = [
        np.asarray(Image.open(io.BytesIO(jpeg)).resize(size[::-1], Image.Resampling.BILINEAR))
        for jpegs in pictures
        for jpeg in jpegs
    ]
    vectors = np.concatenate([embed(batch) for batch in torch.from_numpy(np.stack(resized)).split(_BATCH)])
    first, second = np.triu_indices(len(vectors), 1)
    cosines = (vectors @ vectors.T)[first, second]
    one_camera, one_track, one_identity = (each[first] == each[second] for each in map(renumber, labels.T))
    non_matches = cosines[one_camera & ~one_identity]
    if len(non_matches) < _LEAST_NON_MATCHES:
        return None, None
    threshold = round(float(np.quantile(non_matches, 1 - _FALSE_ACCEPT_RATE)), 3)
    return threshold, float(np.mean(cosines[one_track] >= threshold)) if one_track.any() else None
