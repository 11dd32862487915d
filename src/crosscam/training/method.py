"""What the loop asks of a training method."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import ClassVar, Generic, TypeVar, cast

import torch
from torch import nn

from crosscam.core.arrays import Ints
from crosscam.data.batches import Batch, Stream, TrainingCrops
from crosscam.data.sampling import CameraSampler
from crosscam.models.encoder import Encoder
from crosscam.recipes import check_options
from crosscam.recipes.options import MethodOptions, OptimizerOptions, Recipe

OptionsT = TypeVar("OptionsT", bound=MethodOptions)


@dataclass(frozen=True)
class Phase:
    """A stretch of training with an optimiser of its own."""

    name: str
    #: Its length, in proportion to the other phases'.
    length: float
    #: A step takes one batch from each. The first stream's crops define an epoch.
    streams: Mapping[str, Stream]
    optimizer: OptimizerOptions
    #: From the share of the phase that is done, to the share of the full learning rate.
    schedule: Callable[[float], float]
    frozen: tuple[nn.Module, ...] = ()
    #: How many times `Method.before_round` is called, evenly spaced from the phase's first step.
    rounds: int = 0


class Method(nn.Module, ABC, Generic[OptionsT]):
    """An encoder and the state that only its training needs.

    Keep all that changes in parameters and buffers of fixed shape: they are what a checkpoint holds.
    """

    #: The keys that a recipe may give under [method].
    Options: ClassVar[type[MethodOptions]] = MethodOptions

    def __init__(self, encoder: Encoder, crops: TrainingCrops, recipe: Recipe) -> None:
        super().__init__()
        self.encoder, self.crops, self.recipe = encoder, crops, recipe
        self.options = cast(OptionsT, self.read_options(recipe))
        self._prepared = False

    @classmethod
    def read_options(cls, recipe: Recipe) -> MethodOptions:
        return check_options(cls.Options, recipe.method, "The recipe", prefix="method.")

    def camera_stream(self) -> Stream:
        """The training crops under the recipe's sampler and augmentation."""
        sampler = CameraSampler(self.crops.tracks, self.crops.sightings.cameras, self.recipe.sampler)
        return Stream(self.crops, sampler, self.recipe.augment)

    @abstractmethod
    def phases(self) -> list[Phase]: ...

    @abstractmethod
    def losses(self, batches: Mapping[str, Batch]) -> dict[str, torch.Tensor]:
        """Named terms, already weighted. The loop minimises their sum."""

    def prepare(self) -> None:
        """Call `before_training`, once."""
        if not self._prepared:
            self.before_training()
            self._prepared = True

    def before_training(self) -> None:
        """Set up costly state. A resumed run gets that state from its checkpoint instead."""

    def before_round(self, progress: float) -> Ints | None:
        """Associate tracks, with this share of training done. Any (pairs, 2) of tracks returned are saved."""
        return None

    def after_step(self) -> None:
        """Write to memories. Not called for a step that was dropped as not finite."""
