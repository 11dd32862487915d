"""Which crops go into each batch."""

import math
from collections.abc import Container, Iterator
from typing import Protocol

import numpy as np

from crosscam.core.arrays import Bools, Ints, members
from crosscam.recipes.options import SamplerOptions


class Sampler(Protocol):
    @property
    def batch_size(self) -> float:
        """The mean number of crops in a batch, which sets an epoch's steps."""

    def batches(self, rng: np.random.Generator) -> Iterator[Ints]:
        """Rows for batch after batch, without end, and from `rng` alone."""


def deal(items: Ints, count: int, rng: np.random.Generator) -> Iterator[Ints]:
    """Hands of up to `count` distinct items from a shuffled deck, so that none waits long for its turn."""
    deck = items[:0]
    while True:
        if len(deck) < count:
            deck = np.concatenate([deck, rng.permutation(items[~np.isin(items, deck)])])
        hand, deck = deck[:count], deck[count:]
        yield hand


class CropSampler:
    """So many of `rows`, whatever they show."""

    def __init__(self, rows: Ints, count: int) -> None:
        self._rows, self.batch_size = rows, min(count, len(rows))

    def batches(self, rng: np.random.Generator) -> Iterator[Ints]:
        return deal(self._rows, self.batch_size, rng)


class JointSampler:
    """The batches of `first`, which set an epoch's steps, each with one of `second` added."""

    def __init__(self, first: Sampler, second: Sampler) -> None:
        self._samplers, self.batch_size = (first, second), first.batch_size

    def batches(self, rng: np.random.Generator) -> Iterator[Ints]:
        return map(np.concatenate, zip(*(sampler.batches(rng) for sampler in self._samplers), strict=True))


class CameraSampler:
    """So many cameras, tracks from each camera, and crops from each track (MTML, section 4.1).

    A short track repeats its crops. A camera with too few tracks gives those that it has, and one with a
    single track is passed over: it has nobody to tell that track from. So is one that `only` leaves out.
    If `drawn` is given, only the tracks that it marks count.
    """

    def __init__(
        self,
        tracks: Ints,
        track_cameras: Ints,
        options: SamplerOptions,
        only: Container[int] | None = None,
        drawn: Bools | None = None,
    ) -> None:
        self._options = options
        self._crops_of = members(tracks)
        self._tracks_of = [
            found
            for camera, found in enumerate(
                each if drawn is None else each[drawn[each]] for each in members(track_cameras)
            )
            if len(found) > 1 and (only is None or camera in only)
        ]
        self._cameras = min(options.cameras or len(self._tracks_of), len(self._tracks_of))
        self._hand = max(options.tracks, math.ceil(options.least_tracks / max(self._cameras, 1)))
        sizes = np.array([len(found) for found in self._tracks_of])
        self._shares = sizes / sizes.sum()
        weights = self._shares if self._cameras < len(sizes) else None
        hand = np.average(np.minimum(sizes, self._hand), weights=weights)
        self.batch_size = float(self._cameras * hand * options.crops)

    def batches(self, rng: np.random.Generator) -> Iterator[Ints]:
        hands = [deal(found, self._hand, rng) for found in self._tracks_of]
        while True:
            cameras = np.sort(rng.choice(len(hands), self._cameras, replace=False, p=self._shares))
            tracks = np.concatenate([next(hands[camera]) for camera in cameras])
            yield np.concatenate(
                [np.resize(rng.permutation(self._crops_of[track]), self._options.crops) for track in tracks]
            )
