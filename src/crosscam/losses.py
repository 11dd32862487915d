"""Losses as plain functions of tensors. Tracks are numbered across the site, camera after camera."""

import torch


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
