"""DATA as a CSV or Parquet table."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from crosscam.core.crops import COLUMNS, OWN_COLUMNS, SPLITS, Crops
from crosscam.core.errors import InputError
from crosscam.core.labels import check_labels
from crosscam.core.limits import check_rows
from crosscam.datasets.delimited import read_delimited, tidy_names
from crosscam.datasets.time_column import parse_times

_REQUIRED = ("path", "camera")
_KNOWN = [*_REQUIRED, "track", "person", "split", "time", "embedding"]
_TEXT = [*_KNOWN[:-1], "clip", "source_track"]
_TRACK_LIKE = ("trackid", "trackerid", "tracklet", "trackletid", "tracks")

Columns = dict[str, Any]
RowNamer = Callable[[int], str]


def read_table(path: Path) -> Crops:
    if path.suffix.lower() in (".xlsx", ".xls", ".ods"):
        raise InputError(f"{path} is a workbook. Save it as CSV or Parquet.")
    if path.suffix.lower() in (".parquet", ".pq"):
        return _to_crops(path, _read_parquet(path), lambda row: f"{path}, row {row + 1}", decimal_comma=False)
    text = read_delimited(path, _KNOWN, _REQUIRED)
    return _to_crops(path, text.columns, lambda row: f"{path}, row {text.lines[row]}", text.separator != ",")


def _read_parquet(path: Path) -> Columns:
    try:
        check_rows(path, pq.read_metadata(path).num_rows)
        table = pq.read_table(path)
        table = table.rename_columns(tidy_names(path, table.column_names, _KNOWN, _REQUIRED))
        return {name: _as_text(table[name]) if name in _TEXT else table[name] for name in table.column_names}
    except pa.ArrowException as error:
        raise InputError(f"Cannot read {path} as a Parquet table ({error}). Write it again.") from None


def _as_text(column: pa.ChunkedArray) -> list[str | None]:
    if pa.types.is_floating(column.type):
        column = pc.if_else(pc.is_nan(column), None, column)
    return [(value or "").strip() or None for value in column.cast(pa.string()).to_pylist()]


def _to_crops(path: Path, columns: Columns, where: RowNamer, decimal_comma: bool) -> Crops:
    for name in (*_REQUIRED, "track"):
        if None in columns.get(name, ()):
            raise InputError(f"{where(columns[name].index(None))}: {name} is empty. Fill it in, or remove the row.")
    tracked = "track" in columns
    if not tracked:
        for name in columns:
            if name.lower().replace("_", "").replace(" ", "") in _TRACK_LIKE:
                raise InputError(f"{path} has a column {name!r}, but none named 'track'. Rename it.")
        columns["track"] = [f"crop {name}" for name in columns["path"]]
    folder = str(path.parent)
    columns["path"] = [
        os.path.normpath(os.path.join(folder, name.replace("\\", "/")))  # noqa: PTH118 - Path is slow in bulk
        for name in columns["path"]
    ]
    if "split" in columns:
        columns["split"] = _splits(columns["split"], where)
    # These are crosscam's own: a user's column of the same name must not be mistaken for one.
    for name in OWN_COLUMNS:
        if name in columns:
            columns[f"data_{name}"] = columns.pop(name)
    if "time" in columns:
        times = parse_times(columns["time"], where, decimal_comma)
        columns["time"], columns["clock"] = [time for time, _ in times], [clock for _, clock in times]
        _check_one_clock_a_camera(columns, where)
    for name in ("clip", "source_track"):
        check_labels(set(columns.get(name, ())) - {None}, name, path)
    table = pa.table(columns)
    try:
        schema = pa.schema(
            COLUMNS.field(field.name) if field.name in COLUMNS.names else field for field in table.schema
        )
        return Crops(table.cast(schema), tracked)
    except pa.ArrowException as error:
        raise InputError(f"{path}: frame must be a whole number ({error}). Correct it, or rename it.") from None


def _splits(values: list[str | None], where: RowNamer) -> list[str]:
    splits = [(value or "").lower() for value in values]
    for row, split in enumerate(splits):
        if split not in SPLITS:
            raise InputError(f"{where(row)}: the split is {values[row] or ''!r}. Use {', '.join(SPLITS)}.")
    return splits


def _check_one_clock_a_camera(columns: Columns, where: RowNamer) -> None:
    dated: dict[str, bool] = {}
    for row, (camera, time, clock) in enumerate(zip(columns["camera"], columns["time"], columns["clock"], strict=True)):
        if time is not None and dated.setdefault(camera, clock is not None) != (clock is not None):
            raise InputError(f"{where(row)}: camera {camera!r} has both dates and plain seconds. Use one kind.")
