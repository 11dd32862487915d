"""What the loop asks of a training method."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import ClassVar, Literal, cast

import numpy as np
import torch
from torch import nn

from crosscam.core.arrays import Ints
from crosscam.datasets.batches import Batch, Stream, TrainingCrops
from crosscam.datasets.sampling import CameraSampler, JointSampler, Sampler
from crosscam.models.encoder import Encoder, Network
from crosscam.models.history import History
from crosscam.recipes import check_options
from crosscam.recipes.options import MethodOptions, OptimizerOptions, Recipe, SamplerOptions

_REPLAYED_CROPS, _REPLAYED_CAMERAS = 16, 4


@dataclass(frozen=True)
class Phase:
    """A stretch of training with an optimiser of its own."""

    name: str
    #: Its length, in proportion to the other phases'.
    length: float
    #: A step takes one batch from each. The first stream's batch size sets an epoch's steps.
    streams: Mapping[str, Stream]
    optimizer: OptimizerOptions
    #: From the share of the phase that is done, to the share of the full learning rate.
    schedule: Callable[[float], float]
    frozen: tuple[nn.Module, ...] = ()
    #: How many times `Method.before_round` is called, evenly spaced from the phase's first step.
    rounds: int = 0

    @property
    def steps_per_epoch(self) -> float:
        return next(iter(self.streams.values())).steps_per_epoch


class Method[OptionsT: MethodOptions](nn.Module, ABC):
    """An encoder and the state that only its training needs.

    Keep all that changes in parameters and buffers of fixed shape: they are what a checkpoint holds.
    """

    #: The keys that a recipe may give under [method].
    Options: ClassVar[type[MethodOptions]] = MethodOptions
    #: The column of DATA that it needs, or "source" for no labels there, but a second set with people.
    learns_from: ClassVar[Literal["track", "person", "source"]] = "track"
    #: Whether it can learn from exemplars of earlier sets.
    replays: ClassVar[bool] = True

    def __init__(self, encoder: Encoder, crops: TrainingCrops, recipe: Recipe) -> None:
        super().__init__()
        self.encoder, self.crops, self.recipe = encoder, crops, recipe
        self.options = cast(OptionsT, self.read_options(recipe))
        #: Whether the encoder comes from an earlier run, and the share of the current phase that is done.
        self.continued, self.progress = False, 0.0
        self._prepared = False

    @classmethod
    def read_options(cls, recipe: Recipe) -> MethodOptions:
        return check_options(cls.Options, recipe.method, "The recipe", prefix="method.")

    def camera_stream(self) -> Stream:
        """DATA's tracks under the recipe's sampler."""
        crops = self.crops
        own = np.unique(crops.cameras[crops.sets == 0])
        return self.stream(CameraSampler(crops.tracks, crops.sightings.cameras, self.recipe.sampler, own))

    def stream(self, sampler: Sampler) -> Stream:
        """The sampler's batches under the recipe's augmentation, with any exemplars added."""
        crops = self.crops
        old = np.unique(crops.cameras[crops.sets > 0])
        old = old[np.take(crops.tracks_per_camera, old) > 1]
        if len(old):
            cameras = min(len(old), _REPLAYED_CAMERAS)  # Several from each, or camera norm would leave them out.
            options = SamplerOptions(cameras=cameras, tracks=_REPLAYED_CROPS // cameras, crops=1)
            sampler = JointSampler(sampler, CameraSampler(crops.tracks, crops.sightings.cameras, options, old))
        return Stream(crops, sampler, self.recipe.augment)

    def warmed_up(self, phases: list[Phase], share: float) -> list[Phase]:
        """For a continued encoder, a first phase in which it is frozen, since new classifiers would damage it."""
        if not (self.continued and share):
            return phases
        length = sum(phase.length for phase in phases) * share / (1 - share)
        first = replace(phases[0], name="warm-up", length=length, rounds=0)
        return [replace(first, schedule=lambda _: 1, frozen=(self.encoder,)), *phases]

    @abstractmethod
    def phases(self) -> list[Phase]: ...

    @abstractmethod
    def losses(self, batches: Mapping[str, Batch]) -> dict[str, torch.Tensor]:
        """Named terms, already weighted. The loop minimises their sum."""

    def affordable(self, steps: int) -> int:
        """So many `steps` fit the time at a trial's pace. How many do, given any work that `plan` will add?"""
        return steps

    def plan(self, steps: int) -> None:
        """Learn the run's length, on which `phases` and the shape of the state may depend."""

    def prepare(self) -> None:
        """Call `before_training`, once."""
        if not self._prepared:
            self.before_training()
            self._prepared = True

    def before_training(self) -> None:
        """Set up costly state. A resumed run gets that state from its checkpoint instead."""

    def before_phase(self, number: int) -> None:
        """Called as each phase starts, counting from 0."""

    def before_round(self) -> Ints | None:
        """Renew the pseudo-labels. Any (pairs, 2) of tracks returned are saved."""
        return None

    def after_step(self) -> None:
        """Update memory banks. Not called for a step that was dropped as not finite."""

    def current(self) -> Network:
        """The network as it is now, for validation."""
        return self.encoder

    def result(self) -> Network:
        """What the MODEL keeps."""
        return self.current()

    def classes(self) -> Ints:
        """(crops,): equal for crops that are taken to show one person."""
        return self.crops.tracks

    def history(self) -> History | None:
        """From a method that teaches links of its own finding: how far `link` may believe each of them."""
        return None

    def classifiers(self) -> list[torch.Tensor]:
        """Each set's weights. The MODEL keeps them, and a later run that meets that set again starts from them."""
        return []
