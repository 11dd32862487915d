"""Which of two models is better here, judged by what the footage itself says about who is who."""

import hashlib
from dataclasses import dataclass

import numpy as np

from crosscam.core.arrays import Bools, Floats, Ints, members, renumber, spread
from crosscam.core.crops import Crops
from crosscam.core.tracklets import Tracklets
from crosscam.datasets.pixels import PictureFiles
from crosscam.embedding.inference import calibrate_site, embed
from crosscam.models.encoder import Network

#: One track in so many is kept out of retraining, up to this many; and fewer than the least prove nothing.
_HELD_OUT, _MOST_TRACKS, _LEAST_TRACKS = 6, 150, 4
_CROPS_PER_TRACK, _RIVALS = 4, 3
_CALIBRATION_CROPS = 192
_STANDARD_ERRORS = 1.0


@dataclass(frozen=True)
class Comparison:
    #: For each model: how often a crop is nearer to another of its own track than to someone else's.
    old: float
    new: float
    worse: bool


def choose_witnesses(crops: Crops, unseen: Bools) -> tuple[Bools, bool]:
    """The tracks to judge on, and whether to keep them out of training. `unseen` tracks are new to the old model.

    Both models must have trained on them, or neither.
    """
    draws = np.array([hashlib.sha256("/".join(key).encode()).digest()[0] for key in crops.track_keys])
    usable = np.bincount(crops.tracks, crops.quality == 1) > 1
    fresh = np.flatnonzero(usable & unseen & (draws % _HELD_OUT == 0))
    chosen = fresh if (held_out := len(fresh) >= _LEAST_TRACKS) else np.flatnonzero(usable)
    return np.isin(np.arange(len(usable)), chosen[spread(len(chosen), _MOST_TRACKS)]), held_out


def compare(old: Network, new: Network, crops: Crops, witnesses: Bools) -> Comparison | None:
    """None if the `witnesses` among the tracks of `crops` are too few to tell."""
    whole = Tracklets.of(crops)
    apart = {(int(one), int(other)) for pair in whole.tracks[whole.seen_apart] for one, other in (pair, pair[::-1])}
    tracks = set(np.flatnonzero(witnesses).tolist())
    # Each is set against a few who were seen beside it; where nobody was, against others in its camera.
    cameras, rivals = crops.cameras[crops.first_rows], {}
    for track in sorted(tracks):
        others = np.setdiff1d(np.flatnonzero(cameras == cameras[track]), [track])
        beside = sorted(other for one, other in apart if one == track)
        if chosen := beside[:_RIVALS] or others[spread(len(others), _RIVALS)].tolist():
            rivals[track] = chosen
    if len(rivals) < _LEAST_TRACKS:
        return None

    rows_of, times = members(crops.tracks), crops.numbers("time")
    shown = {}
    for track in sorted(set(rivals).union(*rivals.values())):
        rows = rows_of[track][crops.quality[rows_of[track]] == crops.quality[rows_of[track]].max()]
        shown[track] = rows[np.argsort(times[rows], kind="stable")][
            spread(len(rows), _CROPS_PER_TRACK if track in rivals else 1)
        ]
    rows = np.sort(np.concatenate(list(shown.values())))

    def scores(network: Network) -> Floats:
        vectors = _embedded(network, crops, rows)
        shares = []
        for track, others in rivals.items():
            own, other = (
                vectors[np.searchsorted(rows, np.concatenate([shown[each] for each in side]))]
                for side in ([track], others)
            )
            # The first crop against the last, and so on: those furthest apart in time differ most.
            matches = np.vecdot(own, np.roll(own, len(own) // 2, axis=0))
            shares.append(np.mean(matches[:, None] > own @ other.T))
        return np.array(shares)

    before, after = scores(old), scores(new)
    error = np.std(after - before) / np.sqrt(len(before))
    return Comparison(
        float(before.mean()), float(after.mean()), bool(np.mean(after - before) < -_STANDARD_ERRORS * error)
    )


def _embedded(network: Network, crops: Crops, rows: Ints) -> Floats:
    size = network.options.size
    statistics = calibrate_site(network, PictureFiles(crops.paths, size), crops, count=_CALIBRATION_CROPS)
    cameras = crops.cameras[rows]
    pixels = PictureFiles([crops.paths[row] for row in rows], size)
    return embed(network, pixels, renumber(cameras), [statistics[camera] for camera in np.unique(cameras)])
