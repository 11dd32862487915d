"""Losses as plain functions of tensors. Tracks are numbered across the site, camera after camera."""

import torch
from torch.nn import functional

_ABSENT = -1e4  # A finite logit keeps the gradient finite where a row has nothing to sum.


def multi_task(log_probabilities: torch.Tensor, tracks: torch.Tensor) -> torch.Tensor:
    """MTML, Eqs. 1 and 2: each crop's cross-entropy under its own camera's classifier, over the batch size.

    log_probabilities: (crops, tracks), normalised inside each camera. tracks: (crops,).
    """
    return -log_probabilities.gather(1, tracks[:, None]).mean()


def multi_label(log_probabilities: torch.Tensor, partners: torch.Tensor) -> torch.Tensor:
    """MTML, Eqs. 6 and 7: the mean, over all M cameras, of the mean cross-entropy of the b_q crops linked
    into camera q. A camera with no such crop adds zero.

    log_probabilities: (crops, tracks). partners: (crops, cameras), a crop's new label in each camera, or -1.
    """
    linked = partners >= 0
    entropies = -log_probabilities.gather(1, partners.clamp(min=0)) * linked
    return (entropies.sum(0) / linked.sum(0).clamp(min=1)).mean()


def own_camera_contrast(logits: torch.Tensor, same: torch.Tensor, own_camera: torch.Tensor) -> torch.Tensor:
    """InfoNCE over the tracks of a crop's own camera, of which any in its group is a right answer.

    All are (crops, tracks). `same` marks the tracks in a crop's group, its own among them. Returns (crops,).
    """
    return _log_sum_exp(logits, own_camera) - _log_sum_exp(logits, own_camera & same)


def partner_contrast(logits: torch.Tensor, same: torch.Tensor, partners: torch.Tensor) -> torch.Tensor:
    """The mean, over a crop's partners, of the cross-entropy of that partner against all other groups' tracks.

    All are (crops, tracks). `partners` is `same` without the crop's own track. Returns (crops,), with 0
    for a crop that has no partner.
    """
    against = functional.softplus(_log_sum_exp(logits, ~same)[:, None] - logits)
    return (against * partners).sum(1) / partners.sum(1).clamp(min=1)


def mask_false_negatives(logits: torch.Tensor, masked: torch.Tensor) -> torch.Tensor:
    """False-negative masking: the logits, less those that `masked` marks. Both are (crops, tracks)."""
    return logits.masked_fill(masked, _ABSENT)


def mask_hardest_negatives(logits: torch.Tensor, same: torch.Tensor, count: int) -> torch.Tensor:
    """The logits, less each crop's `count` hardest negatives. `same` marks positives; both are (crops, tracks)."""
    if not count:
        return logits
    hardest = logits.detach().masked_fill(same, _ABSENT).topk(min(count, logits.shape[1])).indices
    return mask_false_negatives(logits, torch.zeros_like(same).scatter_(1, hardest, True) & ~same)


def smoothed_cross_entropy(
    log_probabilities: torch.Tensor, people: torch.Tensor, sets: torch.Tensor, smoothing: float
) -> torch.Tensor:
    """BoT, Eq. 3: the share `smoothing` of each target is spread evenly over the people of the crop's own set.

    log_probabilities: (crops, people), normalised inside each set. people: (crops,). sets: (people,).
    """
    own = sets[people, None] == sets
    spread = (log_probabilities * own).sum(1) / own.sum(1)
    return (1 - smoothing) * multi_task(log_probabilities, people) - smoothing * spread.mean()


def batch_hard_triplet(features: torch.Tensor, people: torch.Tensor, margin: float) -> torch.Tensor:
    """BoT, Eq. 4, with each crop's farthest match and nearest non-match in the batch.

    features: (crops, width). people: (crops,).
    """
    lengths = features.square().sum(1)
    distances = (lengths[:, None] + lengths - 2 * features @ features.T).clamp(min=1e-12).sqrt()
    same = people[:, None] == people
    return ((distances * same).amax(1) - distances.masked_fill(same, torch.inf).amin(1) + margin).relu().mean()


def invariance(logits: torch.Tensor, slots: torch.Tensor, neighbours: int) -> torch.Tensor:
    """ECN's target loss (Zhong et al., 2019): weight 1 on a crop's own slot, and 1/k on each other of its k nearest.

    logits: (crops, slots). slots: (crops,). With no neighbours, it is exemplar invariance alone.
    """
    return _cross_entropy(logits, _nearest(logits, neighbours).scatter_(1, slots[:, None], 1))


def camera_aware_invariance(
    logits: torch.Tensor, slots: torch.Tensor, neighbours: int, own_camera: torch.Tensor
) -> torch.Tensor:
    """The same, inside a crop's camera and across the others apart, each with half of the neighbours.

    Otherwise, the nearest are all of its own camera, and the rest push the cameras apart.
    `own_camera` is (crops, slots).
    """
    inside, across = logits.masked_fill(~own_camera, _ABSENT), logits.masked_fill(own_camera, _ABSENT)
    others = _nearest(across, neighbours - neighbours // 2)
    return invariance(inside, slots, neighbours // 2) + _cross_entropy(across, others) / 2


def _nearest(logits: torch.Tensor, count: int) -> torch.Tensor:
    nearest = logits.topk(min(count, logits.shape[1])).indices
    return torch.zeros_like(logits).scatter_(1, nearest, 1 / max(count, 1)) * (logits > _ABSENT)


def _cross_entropy(logits: torch.Tensor, weights: torch.Tensor) -> torch.Tensor:
    return -(weights * logits.log_softmax(1)).sum(1).mean()


def soft_targets(cosines: torch.Tensor, own_camera: torch.Tensor, neighbours: int) -> torch.Tensor:
    """UTAL's targets: exp(-d^2 / mean d^2) over the nearest tracks of a crop's own camera, summing to 1.

    Both are (crops, tracks). `cosines` are those of each crop's track, whose nearest is itself.
    """
    squares = (2 - 2 * cosines).clamp(min=0).masked_fill(~own_camera, torch.inf)
    squares, nearest = squares.topk(min(neighbours, squares.shape[1]), largest=False)
    found = squares.isfinite()
    spread = squares.masked_fill(~found, 0).sum(1, keepdim=True) / found.sum(1, keepdim=True)
    return torch.zeros_like(cosines).scatter_(1, nearest, (-squares / spread.clamp(min=1e-12)).softmax(1))


def _log_sum_exp(logits: torch.Tensor, among: torch.Tensor) -> torch.Tensor:
    return logits.masked_fill(~among, _ABSENT).logsumexp(1)
