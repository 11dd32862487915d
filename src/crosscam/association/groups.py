"""A partition of tracklets, and sums over its groups."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from crosscam.core.arrays import Floats, Ints, renumber

#: Among so few, dense sums cost less than SciPy takes to set up sparse ones.
_FEW_GROUPS = 256


@dataclass(frozen=True)
class Groups:
    #: Each tracklet's group, numbered from 0.
    labels: Ints

    @classmethod
    def of(cls, labels: Ints) -> Groups:
        return cls(renumber(labels))

    def __len__(self) -> int:
        return len(self.sizes)

    @cached_property
    def sizes(self) -> Ints:
        return np.bincount(self.labels)

    @cached_property
    def leaders(self) -> Ints:
        """Each group's first tracklet, by which it can be found again after merges."""
        return self.membership.indices[self.membership.indptr[:-1]].astype(np.int64)

    @cached_property
    def membership(self) -> sparse.csr_array:
        """(groups, tracklets), of zeros and ones."""
        count = len(self.labels)
        return sparse.csr_array((np.ones(count, np.float32), (self.labels, np.arange(count))), (len(self), count))

    def total(self, values: Floats) -> Floats:
        """Each group's sum of its tracklets' `values`."""
        return np.bincount(self.labels, values, len(self)).astype(float)

    def between(self, table: sparse.csr_array, one: Ints, other: Ints) -> Floats:
        """For each `one` and `other` group, the sum of a symmetric (tracklets, tracklets) `table` over their pairs."""
        if not (table.nnz and len(one)):
            return np.zeros(len(one))
        if (count := len(self)) <= _FEW_GROUPS and table.nnz <= _FEW_GROUPS**2:
            keys = self.labels.repeat(np.diff(table.indptr)) * count + self.labels[table.indices]
            return np.asarray(np.bincount(keys, table.data, count**2)[one * count + other], float)
        asked, rows = np.unique(one, return_inverse=True)
        sums = self.membership[asked] @ table @ self.membership.T
        sums.sort_indices()
        return np.asarray(sums[rows, other], float)

    def distinct_pairs(self, first: Ints, second: Ints) -> tuple[Ints, Ints]:
        """The pairs of different groups that these pairs of tracklets name, each once, with the lower first."""
        one, other = self.labels[first], self.labels[second]
        keys = (np.minimum(one, other) * len(self) + np.maximum(one, other))[one != other]
        return np.divmod(np.unique(keys), len(self))


def pair_table(count: int, first: Ints, second: Ints, values: Floats | float = 1.0) -> sparse.csr_array:
    """The symmetric (count, count) table that holds `values` for these pairs. Those of a repeated pair add up."""
    both = np.tile(np.broadcast_to(np.asarray(values, np.float32), first.shape), 2)
    table = sparse.csr_array((both, (np.concatenate([first, second]), np.concatenate([second, first]))), (count, count))
    table.eliminate_zeros()
    return table
