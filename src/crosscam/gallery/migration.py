"""The tables of an INDEX of format 3 in today's form. Their tracks were never split, and all were people."""

import pyarrow as pa


def upgraded(table: pa.Table) -> pa.Table:
    """Links or forgotten tracks."""
    if "data_track" in table.column_names:
        return table
    return table.append_column("data_track", table["track"]).append_column("kind", pa.repeat("person", len(table)))
