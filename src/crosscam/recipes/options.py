"""Every setting of a training run. docs/recipes.md lists them."""

from typing import Annotated, Any, Literal

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
)

Share = Annotated[float, Field(ge=0, le=1)]
Side = Annotated[int, Field(ge=16, le=2048)]
Norm = Literal["camera", "batch"]


class Options(BaseModel):
    """Frozen, and strict about unknown keys."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class EncoderOptions(Options):
    backbone: str = "resnet50.tv_in1k"
    #: "hub" downloads the backbone's own, "random" uses none, and anything else is a file.
    weights: str = "hub"
    size: tuple[Side, Side] = (256, 128)
    norm: Norm = "batch"
    #: The backbone is cut after its last stage of at most this stride.
    stride: Literal[8, 16, 32] = 32
    #: Whether the last stage keeps the resolution of the one before, as in "last stride 1".
    dense_last_stage: bool = False
    stripes: PositiveInt = 1
    #: GeM pooling: a generalised mean of this power. Above 1, a small but telling detail counts for more.
    power: Annotated[float, Field(ge=1, le=8)] = 1
    #: The width of a learned projection after pooling; 0 for none.
    width: NonNegativeInt = 0
    #: Whether a norm layer comes last (a BNNeck).
    neck: bool = True
    #: Whether an embedding is the sum over a crop and its mirror image.
    mirror: bool = False
    #: At this many tracks, a camera's own statistics and the stored ones weigh the same; 0 for no prior.
    prior_tracks: NonNegativeFloat = 0
    #: In use under camera norm, so many leading directions of each camera's features are partly whitened.
    whitening: NonNegativeInt = 0
    #: After training, so many directions in which one person's crops differ are shrunk.
    wccn: NonNegativeInt = 0


class SamplerOptions(Options):
    #: Cameras in a batch; 0 for all.
    cameras: NonNegativeInt = 0
    tracks: Annotated[int, Field(ge=2)] = 2
    crops: PositiveInt = 4
    #: Where the cameras are too few to give a batch so many tracks, each gives more than `tracks`.
    least_tracks: NonNegativeInt = 0


class AugmentOptions(Options):
    flip: Share = 0.5
    #: The largest shift, as a share of the crop's width.
    shift: Share = 0.08
    #: The largest share of each side that is cut away, before the rest is scaled up (a random resized crop).
    zoom: Annotated[float, Field(ge=0, lt=1)] = 0
    erase: Share = 0
    #: The chance of other colours and less detail, as another camera might give.
    restyle: Share = 0
    #: Shifting and erasing grow to their full strength over so many epochs: a crop seen twice needs little.
    ramp_epochs: NonNegativeFloat = 0


class OptimizerOptions(Options):
    name: Literal["sgd", "nesterov", "adam", "adamw", "muon"] = "sgd"
    rate: PositiveFloat = 0.05
    #: The pretrained backbone's rate, as a share of `rate`.
    backbone_share: Share = 1
    momentum: Annotated[float, Field(ge=0, lt=1)] = 0.9
    weight_decay: NonNegativeFloat = 5e-4
    #: Muon's step for convolutions, as a share of each kernel's norm.
    muon_rate: PositiveFloat = 0.012
    #: A phase of more whole epochs than this has all rates lowered in proportion; 0 for never.
    full_rate_epochs: NonNegativeInt = 0


class MethodOptions(Options):
    """A method's name. Each method subclasses this with its own settings."""

    name: str


class ClassifierOptions(MethodOptions):
    """For a method that learns classifiers."""

    #: When a model is continued, the share of training in which they alone learn (CBN, section 4.1).
    warm_up: Annotated[float, Field(ge=0, lt=1)] = 0.1


class Recipe(Options):
    #: The schedule's length, in passes' worth of training crops.
    epochs: NonNegativeFloat
    #: The schedule's length in steps, which overrides `epochs`.
    steps: NonNegativeInt | None = None
    #: A run that is given minutes never goes beyond this.
    most_epochs: PositiveFloat | None = None
    #: The recipe that takes this one's place if the minutes leave time for more than that.
    larger: str = ""
    #: The length that `epochs` gives is cut to this many steps for each track. Setting `epochs` over a recipe lifts it.
    most_steps_per_track: PositiveFloat | None = None
    #: Whether the tracks behind the validation score are kept out of training, so that it can show overfitting.
    hold_out: bool = False
    seed: Annotated[int, Field(ge=0, lt=2**63)] = 0
    #: Checked by the method that it names.
    method: dict[str, Any]
    encoder: EncoderOptions = EncoderOptions()
    sampler: SamplerOptions = SamplerOptions()
    augment: AugmentOptions = AugmentOptions()
    optimizer: OptimizerOptions = OptimizerOptions()
