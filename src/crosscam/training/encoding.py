"""A batch through the encoder in training: camera-based batch norm, and the split among processes."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from weakref import WeakKeyDictionary

import numpy as np
import torch
from torch import nn
from torch.func import functional_call

from crosscam.core.arrays import Ints, members, renumber
from crosscam.datasets.batches import Batch
from crosscam.models.encoder import Encoder, norm_layers
from crosscam.runtime.devices import to_device
from crosscam.runtime.processes import assemble, process_count, process_number
from crosscam.training.cuda_graphs import Recorder

_RECORDERS: WeakKeyDictionary[Encoder, Recorder] = WeakKeyDictionary()


@dataclass(frozen=True)
class Encoded:
    """One row for each crop that was kept, on the encoder's device, and the same in every process."""

    #: Before the encoder's projection and neck.
    pooled: torch.Tensor
    features: torch.Tensor
    #: As `TrainingCrops` numbers them.
    rows: torch.Tensor
    tracks: torch.Tensor
    people: torch.Tensor


def encode(encoder: Encoder, batch: Batch, head: nn.Module | None = None) -> Encoded:
    """Features for training, passed on through `head` if there is one.

    Under camera norm, every norm layer standardises each camera's crops by that camera's mean and
    variance (CBN, Eq. 4). A camera's lone crop has no variance, and is left out.
    """
    cameras = [group for group in members(renumber(batch.cameras)) if len(group) > 1]
    by_camera = encoder.options.norm == "camera" and bool(cameras)
    groups: list[Ints] = cameras if by_camera else [np.arange(len(batch.rows))]
    kept, sizes = np.concatenate(groups), [len(group) for group in groups]

    if process_count() == 1:
        pooled = _pool(encoder, batch.pixels, groups)
    else:
        # A camera's group stays on one process. A plain batch is dealt out, at least two crops to a hand.
        hands = min(process_count(), len(kept) // 2)
        shares = groups if by_camera else [kept[start::hands] for start in range(hands)]
        own = shares[process_number() :: process_count()]
        positions = to_device(np.concatenate([kept[:0], *own]), encoder.device)
        pooled = assemble(_pool(encoder, batch.pixels, own), positions, len(batch.rows))[kept]

    with _normalising_by(sizes, encoder.neck, *([] if head is None else [head])):
        features = encoder.finish(pooled) if head is None else head(encoder.finish(pooled))
    labels = np.stack([batch.rows, batch.tracks, batch.people])[:, kept]
    return Encoded(pooled, features, *to_device(labels, encoder.device))


def _pool(encoder: Encoder, pixels: torch.Tensor, groups: list[Ints]) -> torch.Tensor:
    if not groups:  # There are more processes than cameras in the batch.
        return torch.zeros(0, encoder.pooled_width, device=encoder.device, requires_grad=True)
    sizes, weights = [len(group) for group in groups], dict(encoder.backbone.named_parameters())
    pixels = pixels[to_device(np.concatenate(groups), pixels.device)]

    def pool(pixels: torch.Tensor, *values: torch.Tensor) -> tuple[torch.Tensor]:
        backbone = partial(functional_call, encoder.backbone, dict(zip(weights, values, strict=True)))
        with _normalising_by(sizes, encoder.backbone):
            return (encoder.pool(pixels, backbone),)

    if not (encoder.training and torch.is_grad_enabled() and any(each.requires_grad for each in weights.values())):
        return pool(pixels, *weights.values())[0]
    return _RECORDERS.setdefault(encoder, Recorder()).run(pool, pixels, *weights.values(), variant=sizes)[0].clone()


@contextmanager
def _normalising_by(sizes: list[int], *modules: nn.Module) -> Iterator[None]:
    """As if each group went through the modules alone, but convolutions are faster on the whole batch."""
    layers = [layer for module in modules for layer in norm_layers(module).values()] if len(sizes) > 1 else []
    for layer in layers:
        vars(layer)["forward"] = partial(_by_groups, layer.forward, sizes)
    try:
        yield
    finally:
        for layer in layers:
            del vars(layer)["forward"]


def _by_groups(forward: Callable[[torch.Tensor], torch.Tensor], sizes: list[int], values: torch.Tensor) -> torch.Tensor:
    return torch.cat([forward(group) for group in values.split(sizes)])
