"""Small operations on Arrow tables."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from crosscam.core.arrays import Bools, Floats, Ints


def conformed(table: pa.Table, schema: pa.Schema) -> pa.Table:
    """With just these columns. Those that it lacks are empty."""
    names = set(table.column_names)
    columns = [table[each.name] if each.name in names else pa.nulls(len(table), each.type) for each in schema]
    return pa.table(columns, names=schema.names).cast(schema)


def with_columns(table: pa.Table, **columns: Any) -> pa.Table:
    """With these columns replaced, in their old types, or added. NaN becomes null."""
    for name, values in columns.items():
        column = values if isinstance(values, pa.Array | pa.ChunkedArray) else pa.array(values, from_pandas=True)
        if (place := table.schema.get_field_index(name)) < 0:
            table = table.append_column(name, column)
        else:
            table = table.set_column(place, name, column.cast(table.schema.field(place).type))
    return table


def numbers(column: pa.ChunkedArray | pa.Array) -> Floats:
    """With NaN for null."""
    return np.asarray(column.to_numpy(zero_copy_only=False), np.float64)


def among(column: pa.ChunkedArray, values: Iterable[object]) -> Bools:
    return np.asarray(pc.is_in(column, pa.array(list(values), column.type)), bool)


def flagged(table: pa.Table, name: str) -> Bools:
    """Where a column is true. The table need not have it."""
    return np.asarray(table[name].fill_null(False), bool) if name in table.column_names else np.zeros(len(table), bool)


def grouped(groups: Ints, values: pa.Array, count: int) -> pa.ListArray:
    """`count` lists, each of its group's `values` in their order."""
    ends = np.cumsum(np.bincount(groups, minlength=count))
    return pa.ListArray.from_arrays(np.append(0, ends).astype(np.int32), values.take(np.argsort(groups, kind="stable")))
