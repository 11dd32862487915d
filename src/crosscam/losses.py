"""Losses as plain functions of tensors. Tracks are numbered across the site, camera after camera."""

import torch
from torch.nn import functional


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
    """Cross-entropy over the tracks of a crop's own camera, of which any in its group is a right answer.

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


def _log_sum_exp(logits: torch.Tensor, among: torch.Tensor) -> torch.Tensor:
    # A finite filler keeps the gradient finite where a row has nothing to sum.
    return logits.masked_fill(~among, -1e4).logsumexp(1)
