"""What DATA brings to an INDEX."""

from dataclasses import dataclass, field

from crosscam.core.arrays import Bools, Floats
from crosscam.core.crops import Crops

#: A crop's picture, and the number of the condition that it was embedded under.
Embedded = tuple[str, int]


@dataclass(frozen=True)
class Diff:
    #: The crops to add, and whether each belongs to a track that the INDEX has.
    new: Crops
    extending: Bools
    #: How many crops were given, and how many of those are forgotten.
    given: int
    forgotten: int
    #: By content: where a table's pictures lie now.
    paths: dict[str, list[str]] = field(default_factory=dict)
    #: The vectors and colour histograms of an earlier cut, which a longer one shares.
    reusable: dict[Embedded, tuple[Floats, Floats]] = field(default_factory=dict)
