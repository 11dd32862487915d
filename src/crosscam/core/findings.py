"""What linking found out about a site, besides who is who."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import lsqr

from crosscam.core.arrays import Floats

_MOST_LISTED = 3


@dataclass(frozen=True)
class CameraPair:
    camera: str
    other_camera: str
    #: Whether they see the same ground, or never see one person at once.
    relation: Literal["overlap", "exclusive"]
    #: For an overlap that the footage shows: how many seconds the other camera's clock is ahead.
    clock_offset: float | None = None

    def __str__(self) -> str:
        if self.relation == "exclusive":
            return f"{self.camera} and {self.other_camera} never see one person at once."
        if self.clock_offset is None:
            return f"{self.camera} and {self.other_camera} are stated to overlap, but the footage did not show where."
        side = "ahead" if self.clock_offset > 0 else "behind"
        clocks = f"{self.other_camera}'s clock is {abs(self.clock_offset):g} s {side}"
        clocks = clocks if self.clock_offset else "their clocks agree"
        return f"{self.camera} and {self.other_camera} overlap, and {clocks}."


@dataclass(frozen=True)
class HeadCount:
    #: The identities that are people, and a range that should hold the true number 19 times in 20.
    people: int
    low: int
    high: int


def describe(pairs: Sequence[CameraPair]) -> list[str]:
    """A sentence for each, except that many exclusive pairs share one: twenty cameras may have 190."""
    exclusive = [pair for pair in pairs if pair.relation == "exclusive"]
    if len(exclusive) <= _MOST_LISTED:
        return list(map(str, pairs))
    overlaps = [str(pair) for pair in pairs if pair.relation != "exclusive"]
    return [*overlaps, f"{len(exclusive)} pairs of cameras never see one person at once."]


def clock_errors(cameras: list[str], pairs: list[CameraPair]) -> Floats:
    """The seconds to take off each camera's times so that overlapping views agree, by least squares."""
    timed = [pair for pair in pairs if pair.clock_offset is not None and {pair.camera, pair.other_camera} <= {*cameras}]
    if not timed:
        return np.zeros(len(cameras))
    signs = [[(name == pair.other_camera) - (name == pair.camera) for name in cameras] for pair in timed]
    return np.asarray(
        lsqr(sparse.csr_array(np.array(signs, float)), np.array([pair.clock_offset for pair in timed]))[0]
    )
