"""A MODEL's pseudo-label history of the tracks that it trained on, which are known again by their pictures' content."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from scipy import sparse

from crosscam.core.arrays import Bools, Floats, Ints, members
from crosscam.core.crops import Crops
from crosscam.core.files import EVIDENCE, refusing_damage, replacing
from crosscam.core.history import History
from crosscam.core.pictures import content_digest
from crosscam.core.spans import conformed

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


def read_history(model: Path) -> pa.Table:
    path = model / EVIDENCE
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
            "contents": [[content_digest(crops.paths[row]) for row in rows] for rows in members(crops.tracks)],
            "moment": history.dates,
            "window": [history.window] * count,
            "credit": [history.credit] * count,
            "floor": [history.floor] * count,
            "others": np.split(excess.indices, excess.indptr[1:-1]),
            "excess": np.split(excess.data, excess.indptr[1:-1]),
        }
        table = pa.concat_tables([table, pa.table(columns, schema=_COLUMNS)])
    if len(table):
        with replacing(model / EVIDENCE) as scratch:
            pq.write_table(table, scratch, write_page_checksum=True)


@dataclass(frozen=True)
class Histories:
    """Each run's history, with its number for each of some crops' tracks, or -1."""

    runs: list[tuple[History, Ints]]
    #: Whether any run trained on each track.
    trained: Bools

    @classmethod
    def of(cls, table: pa.Table, crops: Crops) -> "Histories":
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

    def about(self, first: Ints, second: Ints) -> tuple[Floats, Floats]:
        """For pairs of tracks: the lowest log-odds that any run recorded, or infinity; and the lowest credit."""
        lowest, credit = np.full(len(first), np.inf), np.ones(len(first))
        for history, rows in self.runs:
            log_odds, own = history.about(rows[first], rows[second])
            lowest, credit = np.minimum(lowest, log_odds), np.minimum(credit, own)
        return lowest, credit
