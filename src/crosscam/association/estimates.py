"""How far links can be believed, without labels: their precision, what they miss, and the true number of people."""

from dataclasses import dataclass

import numpy as np
import pyarrow.compute as pc

from crosscam.core.arrays import Floats, Ints, renumber
from crosscam.core.findings import HeadCount
from crosscam.core.links import PERSON, Links
from crosscam.core.tables import numbers

_Z = 1.64


@dataclass(frozen=True)
class Estimates:
    #: Over pairs of parts: the share of linked ones that should be right, if there are any; and how many true ones
    #: should have been found, and missed.
    precision: float | None
    found_pairs: float
    missed_pairs: float
    head_count: HeadCount

    @classmethod
    def of(
        cls, identities: Ints, kinds: Ints, confidence: Floats, missed: float, fewer: Floats, more: Floats
    ) -> Estimates:
        """The first three are by part. The last two are the probabilities of one person fewer, and of one more."""
        groups = renumber(identities)
        partners, people = np.bincount(groups)[groups] - 1, len(np.unique(groups[kinds == PERSON]))
        right = float(confidence @ partners) / 2
        count = HeadCount(people, max(people - _at_most(fewer), min(people, 1)), people + _at_most(more))
        return cls(2 * right / float(partners.sum()) if partners.any() else None, right, missed, count)

    @classmethod
    def of_links(cls, links: Links) -> Estimates:
        table = links.table
        fewer, more = (numbers(pc.list_flatten(table[name])) for name in ("fewer", "more"))
        missed = float(np.nansum(numbers(table["missed"])))
        return cls.of(table["identity"].to_numpy(), links.kinds, numbers(table["confidence"]), missed, fewer, more)


def _at_most(probabilities: Floats) -> int:
    """How many of these independent events happen, 19 times in 20."""
    deviation = float(np.sqrt(probabilities @ (1 - probabilities)))
    return min(len(probabilities), round(float(probabilities.sum()) + _Z * deviation))
