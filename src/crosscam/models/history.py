"""The pseudo-label history: how alike pairs of training tracks looked before the network had learned its own links.

It guards against confirmation bias, by which a network that was taught a wrong link is sure of it afterwards. A MODEL
keeps it, and knows the tracks again by their pictures' content. docs/linking.md explains how it is used.
"""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from scipy import sparse

from crosscam.core.arrays import Bools, Floats, Ints, members
from crosscam.core.crops import Crops
from crosscam.core.files import refusing_damage, replacing
from crosscam.core.tables import conformed, grouped

HISTORY = "evidence.parquet"
#: The log-odds of a pair that never looked alike.
LEAST_LOG_ODDS = -6.0

#: One row a track. `others` counts from the first row of the same run.
_COLUMNS = pa.schema(
    {
        "run": pa.int32(),
        "contents": pa.list_(pa.string()),
        "moment": pa.float64(),
        "window": pa.float64(),
        "credit": pa.float64(),
        "floor": pa.float64(),
        "others": pa.list_(pa.int32()),
        "excess": pa.list_(pa.float32()),
    }
)


@dataclass(frozen=True)
class History:
    """That of one training run."""

    #: (tracks, tracks), the lower number first: the likeliest pairs' log-odds above the least, as if across cameras.
    excess: sparse.csr_array
    #: (tracks,): those that differ by more than `window` seconds were never compared. NaN was compared with all.
    dates: Floats
    window: float
    #: How much to believe of what the trained network sees beyond this history, from 0 to 1.
    credit: float
    #: The most `excess` that a pair which was too unlikely to be kept can have had.
    floor: float = 0.0

    def look_up(self, first: Ints, second: Ints) -> tuple[Ints, Floats]:
        """The positions of the pairs of tracks that training compared, and their log-odds. Track -1 is a new one."""
        low, high = np.minimum(first, second), np.maximum(first, second)
        met = np.flatnonzero((low >= 0) & (low != high) & ~(np.abs(self.dates[low] - self.dates[high]) > self.window))
        return met, LEAST_LOG_ODDS + np.maximum(self.excess[low[met], high[met]] if len(met) else [], self.floor)


@dataclass(frozen=True)
class Round:
    """What one round of pseudo-labelling adds to a history."""

    #: (2, pairs) of tracks, and their (pairs,) log-odds by appearance. A pair may come more than once.
    pairs: Ints
    log_odds: Floats
    #: How many pairs the round's pseudo-labels link.
    linked: int
    #: The factor by which a half-trained network understates its log-odds on this site.
    gain: float
    #: As in `History`.
    dates: Floats


def read_history(model: Path) -> pa.Table:
    path = model / HISTORY
    with refusing_damage(path):
        return (
            conformed(pq.read_table(path, page_checksum_verification=True), _COLUMNS)
            if path.exists()
            else _COLUMNS.empty_table()
        )


def save_history(model: Path, crops: Crops, history: History | None, inherited: pa.Table | None) -> None:
    """A continued network remembers its parent's links too, so the parent's rows are kept."""
    table = _COLUMNS.empty_table() if inherited is None else inherited
    if history is not None:
        excess, count = history.excess, len(crops.first_rows)
        columns = {
            "run": [len(pc.unique(table["run"]))] * count,
            "contents": grouped(crops.tracks, crops.with_contents().table["content"].combine_chunks(), count),
            "moment": history.dates,
            "window": [history.window] * count,
            "credit": [history.credit] * count,
            "floor": [history.floor] * count,
            "others": np.split(excess.indices, excess.indptr[1:-1]),
            "excess": np.split(excess.data, excess.indptr[1:-1]),
        }
        table = pa.concat_tables([table, pa.table(columns, schema=_COLUMNS)])
    if len(table):
        with replacing(model / HISTORY) as scratch:
            pq.write_table(table, scratch, write_page_checksum=True)


@dataclass(frozen=True)
class Histories:
    """A model's histories, as they bear on the tracks of some crops."""

    #: Each run's, with (tracks,): the number that it knows each track by, or -1.
    runs: list[tuple[History, Ints]]
    #: Whether any run trained on each track.
    trained: Bools

    @classmethod
    def of(cls, table: pa.Table, crops: Crops) -> Histories:
        runs, trained = [], np.zeros(len(crops.first_rows), bool)
        for run in map(table.take, members(table["run"].to_numpy())):
            contents, others, excess = (run[name].combine_chunks() for name in ("contents", "others", "excess"))
            places = pc.index_in(crops.table["content"], contents.flatten()).fill_null(-1).to_numpy()
            rows, owners = np.full(len(trained), -1), contents.value_parent_indices().to_numpy()
            np.maximum.at(rows, crops.tracks[places >= 0], owners[places[places >= 0]])
            pairs = (others.value_parent_indices().to_numpy(), others.flatten().to_numpy())
            matrix = sparse.csr_array((excess.flatten().to_numpy(), pairs), (len(run), len(run)))
            window, credit, floor = (run[name][0].as_py() or 0 for name in ("window", "credit", "floor"))
            runs.append((History(matrix, run["moment"].to_numpy(), window, credit, floor), rows))
            trained |= rows >= 0
        return cls(runs, trained)

    def overconfidence(self, first: Ints, second: Ints, log_odds: Floats) -> Floats:
        """(pairs,): how much of the `log_odds` of these pairs of tracks is put down to training on them."""
        lowest, credit = log_odds.astype(float), np.ones(len(first))
        for history, rows in self.runs:
            met, recorded = history.look_up(rows[first], rows[second])
            lowest[met], credit[met] = np.minimum(lowest[met], recorded), np.minimum(credit[met], history.credit)
        return np.asarray((1 - credit) * (log_odds - lowest))
