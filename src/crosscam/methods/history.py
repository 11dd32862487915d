"""The default method's running record of how alike tracks looked. docs/linking.md says what it is for."""

import numpy as np
import torch
from scipy import sparse
from torch import nn

from crosscam.association.constants import FITTED
from crosscam.association.fitting import Fit
from crosscam.association.groups import Groups
from crosscam.association.request import DAY
from crosscam.core.arrays import best_by, ranges_by, renumber
from crosscam.core.history import LEAST_LOG_ODDS, History
from crosscam.metrics.links import count_pairs

_PAIRS_PER_TRACK = 32
_SAMPLED_PAIRS = 20_000
_LEAST_ROOM = 0.01
# A track that is drawn no more often than this is not learned by heart.
_HARMLESS_DRAWS = 8


class HistoryRecorder(nn.Module):
    """The mean, over rounds, of each pair of tracks' log-odds by looks.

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
    dates: torch.Tensor

    def __init__(self, tracks: int) -> None:
        super().__init__()
        self.register_buffer("pairs", torch.zeros(_PAIRS_PER_TRACK * tracks, dtype=torch.int64))
        self.register_buffer("sums", torch.zeros(_PAIRS_PER_TRACK * tracks))
        self.register_buffer("dates", torch.zeros(tracks))
        for name in ("weight", "linked", "added", "gain"):
            self.register_buffer(name, torch.zeros(()))

    def start_lap(self) -> None:
        self.linked.zero_()
        self.added.zero_()

    def note(self, fit: Fit, groups: Groups) -> None:
        """A round's cues, and the groups that it teaches."""
        sightings, count = fit.sightings, len(self.dates)
        added = max(count_pairs(groups.labels[sightings.groups.leaders]) - float(self.linked), 0)
        weight = added + float(self.added)
        first, second = np.sort(sightings.tracks[np.stack(fit.alike[:2])], axis=0)
        likest = best_by(renumber(first * count + second), fit.alike.log_odds)  # A track may have several sightings.
        excess = (fit.alike.log_odds[likest] - LEAST_LOG_ODDS).clip(0)
        named = np.concatenate([self.pairs.cpu().numpy(), (first * count + second)[likest]])
        pairs, places = np.unique(named, return_inverse=True)
        sums = np.bincount(places, np.concatenate([self.sums.cpu().numpy(), weight * excess]))
        kept = np.argsort(-sums, kind="stable")[: len(self.pairs)]
        self.pairs[: len(kept)].copy_(torch.from_numpy(pairs[kept]))
        self.sums[: len(kept)].copy_(torch.from_numpy(sums[kept]).float())
        self.weight += weight
        self.linked += added
        self.added.fill_(added)
        crowding = -np.log(_room(fit, groups) + _LEAST_ROOM)
        revisiting = np.exp(fit.prior.revisit)
        self.gain.fill_(
            FITTED.history_gain + FITTED.history_crowding * crowding + FITTED.history_revisiting * revisiting
        )
        # Counted from the earliest, since float32 cannot hold a date to the minute.
        dates = ranges_by(sightings.tracks, sightings.dates, sightings.dates)[0] - np.fmin.reduce(sightings.dates)
        self.dates.fill_(torch.nan)[: len(dates)].copy_(torch.from_numpy(dates).float())

    def history(self, draws: float) -> History | None:
        """None if no link was ever taught. `draws` is how often a lap showed each tracklet, on average."""
        if not self.weight:
            return None
        held, count = (self.sums > 0).cpu().numpy(), len(self.dates)
        excess, pairs = (self.sums * self.gain / self.weight).cpu().numpy(), self.pairs.cpu().numpy()
        table = sparse.csr_array((excess[held], np.divmod(pairs[held], count)), (count, count))
        return History(table, self.dates.cpu().numpy(), DAY, min(1, _HARMLESS_DRAWS / draws) ** 2, float(excess.min()))


def upgrade_checkpoint(_: nn.Module, state: dict[str, torch.Tensor], *__: object) -> None:
    """A hook for loading the default method's state. MODEL format 3 has other names for its recorder's."""
    for name in [name for name in state if name.startswith("ledger.")]:
        state[name.replace("ledger.", "recorder.").replace("moments", "dates")] = state.pop(name)


def _room(fit: Fit, groups: Groups) -> float:
    """The share of strangers in two cameras whose groups could still be joined.

    Where nearly everyone has found a partner in each camera, a wrong link needs two people to have lost theirs.
    """
    first, second = np.random.default_rng(0).integers(len(groups.labels), size=(2, _SAMPLED_PAIRS))
    one, other = groups.labels[first], groups.labels[second]
    strangers = (fit.prior.cameras[first] != fit.prior.cameras[second]) & (one != other)
    sharing = fit.prior.share_a_camera(groups, one[strangers], other[strangers])
    return float((np.exp(fit.prior.revisit * sharing).sum() + 1) / (len(sharing) + 1))
