"""The default method's running record of how alike tracks looked. docs/linking.md says what it is for."""

import numpy as np
import torch
from scipy import sparse
from torch import nn

from crosscam.association.identities import DAY
from crosscam.association.merging import Graph, share_a_camera
from crosscam.core.arrays import Ints
from crosscam.core.evidence import LEAST_LOG_ODDS, Evidence
from crosscam.metrics.links import count_pairs

_PAIRS_PER_TRACK = 32
_SAMPLED_PAIRS = 20_000
# These were set on sites cut from Market-1501's and CUHK01's training people. A half-trained network understates
# its odds, so the record is scaled: more as the groups leave strangers less room, and where revisits are common.
_GAIN, _CROWDING, _REVISITING, _LEAST_ROOM = 0.83, 0.3, 0.2, 0.01
# A track that is drawn no more often than this is not learned by heart.
_HARMLESS_DRAWS = 8


class Ledger(nn.Module):
    """The mean, over rounds, of each pair's log-odds by looks.

    A round counts by the links that it and the round before added. Earlier, the network knows too little.
    Later, it has little left to learn but its own mistakes.
    """

    #: The likest pairs so far, as first * tracks + second, and their weighted sums above the least log-odds.
    pairs: torch.Tensor
    sums: torch.Tensor
    weight: torch.Tensor
    #: In this lap: the most linked pairs yet, and the last round's rise in that.
    linked: torch.Tensor
    added: torch.Tensor
    #: As the last round left them.
    gain: torch.Tensor
    moments: torch.Tensor

    def __init__(self, tracks: int) -> None:
        super().__init__()
        self.register_buffer("pairs", torch.zeros(_PAIRS_PER_TRACK * tracks, dtype=torch.int64))
        self.register_buffer("sums", torch.zeros(_PAIRS_PER_TRACK * tracks))
        self.register_buffer("moments", torch.zeros(tracks))
        for name in ("weight", "linked", "added", "gain"):
            self.register_buffer(name, torch.zeros(()))

    def start_lap(self) -> None:
        self.linked.zero_()
        self.added.zero_()

    def note(self, graph: Graph, groups: Ints) -> None:
        added = max(count_pairs(groups) - float(self.linked), 0)
        weight = added + float(self.added)
        excess = (graph.log_odds - graph.timing - graph.revisit * graph.inside - LEAST_LOG_ODDS).clip(0)
        named = np.concatenate([self.pairs.cpu().numpy(), graph.first * len(groups) + graph.second])
        pairs, places = np.unique(named, return_inverse=True)
        sums = np.bincount(places, np.concatenate([self.sums.cpu().numpy(), weight * excess]))
        kept = np.argsort(-sums, kind="stable")[: len(self.pairs)]
        self.pairs[: len(kept)].copy_(torch.from_numpy(pairs[kept]))
        self.sums[: len(kept)].copy_(torch.from_numpy(sums[kept]).float())
        self.weight += weight
        self.linked += added
        self.added.fill_(added)
        crowding = -np.log(_room(graph, groups) + _LEAST_ROOM)
        self.gain.fill_(_GAIN + _CROWDING * crowding + _REVISITING * np.exp(graph.revisit))
        # Counted from the earliest, since float32 cannot hold a date to the minute.
        self.moments.copy_(torch.from_numpy(graph.moments - np.fmin.reduce(graph.moments)).float())

    def evidence(self, draws: float) -> Evidence | None:
        """None if no link was ever taught. `draws` is how often a lap showed each track, on average."""
        if not self.weight:
            return None
        held, count = self.sums > 0, len(self.moments)
        excess, pairs = (self.sums[held] * self.gain / self.weight).cpu().numpy(), self.pairs[held].cpu().numpy()
        table = sparse.csr_array((excess, np.divmod(pairs, count)), (count, count))
        return Evidence(table, self.moments.cpu().numpy(), DAY, credit=min(1, _HARMLESS_DRAWS / draws) ** 2)


def _room(graph: Graph, groups: Ints) -> float:
    """The share of strangers in two cameras whose groups could still be joined.

    Where nearly everyone has found a partner in each camera, a wrong link needs two people to have lost theirs.
    """
    first, second = np.random.default_rng(0).integers(len(groups), size=(2, _SAMPLED_PAIRS))
    strangers = (graph.cameras[first] != graph.cameras[second]) & (groups[first] != groups[second])
    sharing = share_a_camera(groups, graph.cameras, groups[first[strangers]], groups[second[strangers]])
    return float((np.exp(graph.revisit * sharing).sum() + 1) / (len(sharing) + 1))
