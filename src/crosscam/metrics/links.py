"""How true a grouping of tracks is."""

from dataclasses import dataclass
from functools import reduce

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import min_weight_full_bipartite_matching

from crosscam.core.arrays import Ints, renumber
from crosscam.core.crops import Crops


@dataclass(frozen=True)
class LinkScores:
    """Shares from 0 to 1, or None where there is nothing to divide by.

    `precision` and `recall` count pairs of tracks across cameras; those ending in `all_pairs` also count
    pairs inside a camera. Tracks with no known person are left out.
    """

    precision: float | None
    recall: float | None
    precision_all_pairs: float | None
    recall_all_pairs: float | None
    idf1: float
    unscored_tracks: int


def track_people(crops: Crops) -> Ints:
    """The person in most of each track's crops, or -1."""
    votes = sparse.csr_array((np.ones(len(crops)), (crops.tracks, crops.people + 1)))
    return np.asarray(votes.argmax(axis=1)).ravel() - 1


def count_pairs(*labels: Ints) -> int:
    """How many pairs of positions agree in all these labels."""
    sizes = np.bincount(reduce(lambda one, other: renumber(one * len(one) + other), map(renumber, labels)))
    return int((sizes * (sizes - 1) // 2).sum())


def _share(part: int, whole: int) -> float | None:
    return part / whole if whole else None


def score_pairs(pairs: Ints, crops: Crops) -> tuple[float | None, float | None]:
    """The precision and recall of distinct cross-camera pairs of tracks."""
    people, cameras = track_people(crops), crops.cameras[crops.first_rows]
    first, second = people[pairs[(people[pairs] >= 0).all(axis=1)]].T
    right, known = int((first == second).sum()), people >= 0
    possible = count_pairs(people[known]) - count_pairs(people[known], cameras[known])
    return _share(right, len(first)), _share(right, possible)


def score_identities(identities: Ints, crops: Crops) -> LinkScores:
    """Score one identity for each of the tracks of `crops`."""
    people = track_people(crops)
    known = people >= 0
    identity, person, camera = identities[known], people[known], crops.cameras[crops.first_rows][known]
    kinds = ((identity, person), (identity,), (person,))
    right, linked, true = (count_pairs(*kind) for kind in kinds)
    right_across, linked_across, true_across = (count_pairs(*kind) - count_pairs(*kind, camera) for kind in kinds)
    labelled = crops.people >= 0
    return LinkScores(
        precision=_share(right_across, linked_across),
        recall=_share(right_across, true_across),
        precision_all_pairs=_share(right, linked),
        recall_all_pairs=_share(right, true),
        idf1=_idf1(identities[crops.tracks[labelled]], crops.people[labelled]),
        unscored_tracks=int((~known).sum()),
    )


def _idf1(identities: Ints, people: Ints) -> float:
    """The share of crops that the best one-to-one match of people to identities explains."""
    overlap = sparse.csr_array((np.ones(len(people)), (renumber(people), renumber(identities))))
    # A spare identity for each person makes a full matching exist; together they weigh less than one crop.
    spare = sparse.eye_array(overlap.shape[0]) / (2 * overlap.shape[0])
    weights = sparse.hstack([overlap, spare], format="csr")
    rows, columns = min_weight_full_bipartite_matching(weights, maximize=True)
    return float(np.floor(weights[rows, columns].sum())) / len(people)
