"""IDF1 (Ristani et al., 2016) and HOTA (Luiten et al., 2021) over several cameras, by roboflow's `trackers`."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from crosscam.core.arrays import Floats, Ints, members
from crosscam.core.errors import needing_extra


@dataclass(frozen=True)
class NamedBoxes:
    """One clip's boxes: each one's frame, its id across the site, and its left, top, width and height."""

    frames: Ints
    ids: Ints
    places: Floats


@dataclass(frozen=True)
class TrackingScores:
    """Shares from 0 to 1. IDF1, with its precision and recall, matches boxes at an IoU of 0.5."""

    idf1: float
    idp: float
    idr: float
    hota: float
    deta: float
    assa: float


def score_tracking(clips: Iterable[tuple[NamedBoxes, NamedBoxes]]) -> TrackingScores:
    """Each clip's true and found boxes. The clips are laid end to end, so that an id must hold across them all."""
    with needing_extra("score", "Scoring"):
        from trackers.eval import box_iou, compute_hota_metrics, compute_identity_metrics
    true_ids, found_ids, overlaps = [], [], []
    for truth, found in clips:
        frames = np.union1d(truth.frames, found.frames)
        rows = (members(np.searchsorted(frames, each.frames), len(frames)) for each in (truth, found))
        for true_rows, found_rows in zip(*rows, strict=True):
            true_ids.append(truth.ids[true_rows])
            found_ids.append(found.ids[found_rows])
            overlaps.append(box_iou(truth.places[true_rows], found.places[found_rows], "xywh"))
    identity = compute_identity_metrics(true_ids, found_ids, overlaps)
    hota = compute_hota_metrics(true_ids, found_ids, overlaps)
    shares = [*(identity[name] for name in ("IDF1", "IDP", "IDR")), *(hota[name] for name in ("HOTA", "DetA", "AssA"))]
    return TrackingScores(*map(float, shares))
