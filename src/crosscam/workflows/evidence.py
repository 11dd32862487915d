"""A MODEL's evidence about the tracks that it trained on, which are known again by their pictures' content."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from scipy import sparse

from crosscam.core.arrays import Floats, Ints, members
from crosscam.core.crops import Crops
from crosscam.core.evidence import Evidence
from crosscam.core.files import EVIDENCE, refusing_damage, replacing
from crosscam.core.pictures import content_digest

#: One row a track. `others` counts from the first row of the same run.
_COLUMNS = pa.schema(
    {
        "run": pa.int32(),
        "contents": pa.list_(pa.string()),
        "moment": pa.float64(),
        "window": pa.float64(),
        "credit": pa.float64(),
        "others": pa.list_(pa.int32()),
        "excess": pa.list_(pa.float32()),
    }
)


def read_evidence(model: Path) -> pa.Table:
    path = model / EVIDENCE
    with refusing_damage(path):
        return pq.read_table(path, page_checksum_verification=True) if path.exists() else _COLUMNS.empty_table()


def save_evidence(model: Path, crops: Crops, evidence: Evidence | None, inherited: pa.Table | None) -> None:
    """A continued network remembers its parent's links too, so the parent's rows are kept."""
    table = _COLUMNS.empty_table() if inherited is None else inherited
    if evidence is not None:
        excess, count = evidence.excess, len(crops.first_rows)
        columns = {
            "run": [len(pc.unique(table["run"]))] * count,
            "contents": [[content_digest(crops.paths[row]) for row in rows] for rows in members(crops.tracks)],
            "moment": evidence.moments,
            "window": [evidence.window] * count,
            "credit": [evidence.credit] * count,
            "others": np.split(excess.indices, excess.indptr[1:-1]),
            "excess": np.split(excess.data, excess.indptr[1:-1]),
        }
        table = pa.concat_tables([table, pa.table(columns, schema=_COLUMNS)])
    if len(table):
        with replacing(model / EVIDENCE) as scratch:
            pq.write_table(table, scratch, write_page_checksum=True)


def trained_log_odds(table: pa.Table, crops: Crops, first: Ints, second: Ints) -> tuple[Floats, Floats]:
    """For pairs of the tracks of `crops`: the lowest log-odds that any run recorded, or infinity; and the credit."""
    lowest, credit = np.full(len(first), np.inf), np.ones(len(first))
    for run in map(table.take, members(table["run"].to_numpy())):
        contents, others, excess = (run[name].combine_chunks() for name in ("contents", "others", "excess"))
        places = pc.index_in(crops.table["content"], contents.flatten()).fill_null(-1).to_numpy()
        rows = np.full(len(crops.first_rows), -1)
        np.maximum.at(rows, crops.tracks[places >= 0], contents.value_parent_indices().to_numpy()[places[places >= 0]])
        pairs = (others.value_parent_indices().to_numpy(), others.flatten().to_numpy())
        matrix = sparse.csr_array((excess.flatten().to_numpy(), pairs), (len(run), len(run)))
        evidence = Evidence(matrix, run["moment"].to_numpy(), run["window"][0].as_py(), run["credit"][0].as_py())
        log_odds, own = evidence.about(rows[first], rows[second])
        lowest, credit = np.minimum(lowest, log_odds), np.minimum(credit, own)
    return lowest, credit
