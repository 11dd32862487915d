"""The pseudo-label history while it is being gathered, as state that a checkpoint holds."""

import numpy as np
import torch
from scipy import sparse
from torch import nn

from crosscam.core.arrays import best_by, renumber
from crosscam.models.history import LEAST_LOG_ODDS, History, Round

_PAIRS_PER_TRACK = 32
# A track that is drawn no more often than this is not learned by heart.
_HARMLESS_DRAWS = 8


class HistoryRecorder(nn.Module):
    """The mean, over rounds, of each pair of tracks' log-odds by appearance.

    A round counts by the links that it and the round before added. Earlier, the network knows too little.
    Later, it has little left to learn but its own mistakes.
    """

    #: The likeliest pairs so far, as first * tracks + second, and their weighted sums above the least log-odds.
    pairs: torch.Tensor
    sums: torch.Tensor
    weight: torch.Tensor
    #: In this run of a model soup: the most linked pairs yet, and the last round's rise in that.
    linked: torch.Tensor
    added: torch.Tensor
    #: As the last round left them.
    gain: torch.Tensor
    dates: torch.Tensor

    def __init__(self, tracks: int) -> None:
        super().__init__()
        self.register_buffer("pairs", torch.zeros(_PAIRS_PER_TRACK * tracks, dtype=torch.int64))
        self.register_buffer("sums", torch.zeros(_PAIRS_PER_TRACK * tracks))
        self.register_buffer("dates", torch.zeros(tracks))
        for name in ("weight", "linked", "added", "gain"):
            self.register_buffer(name, torch.zeros(()))

    def restart(self) -> None:
        self.linked.zero_()
        self.added.zero_()

    def note(self, found: Round) -> None:
        count, added = len(self.dates), max(found.linked - float(self.linked), 0)
        weight = added + float(self.added)
        first, second = np.sort(found.pairs, axis=0)
        best = best_by(renumber(first * count + second), found.log_odds)
        excess = (found.log_odds[best] - LEAST_LOG_ODDS).clip(0)
        named = np.concatenate([self.pairs.cpu().numpy(), (first * count + second)[best]])
        pairs, places = np.unique(named, return_inverse=True)
        sums = np.bincount(places, np.concatenate([self.sums.cpu().numpy(), weight * excess]))
        kept = np.argsort(-sums, kind="stable")[: len(self.pairs)]
        self.pairs[: len(kept)].copy_(torch.from_numpy(pairs[kept]))
        self.sums[: len(kept)].copy_(torch.from_numpy(sums[kept]).float())
        self.weight += weight
        self.linked += added
        self.added.fill_(added)
        self.gain.fill_(found.gain)
        dates = found.dates - np.fmin.reduce(found.dates)  # float32 cannot hold a date to the minute.
        self.dates.fill_(torch.nan)[: len(dates)].copy_(torch.from_numpy(dates).float())

    def history(self, draws: float, window: float) -> History | None:
        """None if no link was ever taught. `draws` is how often a run showed the average tracklet."""
        if not self.weight:
            return None
        held, count = (self.sums > 0).cpu().numpy(), len(self.dates)
        excess, pairs = (self.sums * self.gain / self.weight).cpu().numpy(), self.pairs.cpu().numpy()
        table = sparse.csr_array((excess[held], np.divmod(pairs[held], count)), (count, count))
        return History(
            table, self.dates.cpu().numpy(), window, min(1, _HARMLESS_DRAWS / draws) ** 2, float(excess.min())
        )
