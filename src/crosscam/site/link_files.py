"""Links as a user's table: CSV, Parquet or a workbook."""

import csv
from collections.abc import Callable
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import xlsxwriter

from crosscam.core.errors import InputError
from crosscam.core.links import Links
from crosscam.core.tables import numbers
from crosscam.core.times import format_times

_SHEET_ROWS = 1_048_576

Writer = Callable[[pa.Table, Path], None]


def for_users(links: Links) -> pa.Table:
    """Without the columns of which nothing is known."""
    table = with_dates(links.table, start="clock", end="clock")
    optional = ("start", "end", "clip", "source_track", "first_frame", "last_frame")
    known = [name for name in optional if table[name].null_count < len(table)]
    return table.select(["camera", "track", "identity", "confidence", *known, "kind"])


def with_dates(table: pa.Table, **clocks: str) -> pa.Table:
    """Each named column of seconds in ISO 8601, where the column of its clock says that it holds dates."""
    for name, clock in clocks.items():
        if table[clock].null_count < len(table):
            texts = pa.array(format_times(numbers(table[name]), table[clock].to_pylist()), pa.string())
            table = table.set_column(table.column_names.index(name), name, texts)
    return table


def write_csv(table: pa.Table, path: Path) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(table.column_names)
        writer.writerows(zip(*table.to_pydict().values(), strict=True))


def _write_workbook(table: pa.Table, path: Path) -> None:
    if len(table) >= _SHEET_ROWS:
        raise InputError(f"{len(table)} tracks do not fit in a sheet. Write .csv or .parquet.")
    options = {"strings_to_formulas": False, "strings_to_urls": False, "in_memory": True}
    with path.open("wb") as file, xlsxwriter.Workbook(file, options) as workbook:
        sheet = workbook.add_worksheet("links")
        for column, (name, values) in enumerate(table.to_pydict().items()):
            # `write` would read text in braces as an array formula, whatever the options say.
            sheet.write_string(0, column, name)
            for row, value in enumerate(values, 1):
                (sheet.write_string if isinstance(value, str) else sheet.write)(row, column, value)
        sheet.freeze_panes(1, 0)
        sheet.autofit()


def writer_for(path: Path) -> Writer:
    writers: dict[str, Writer] = {".csv": write_csv, ".xlsx": _write_workbook, ".parquet": pq.write_table}
    if path.suffix.lower() not in writers or path.is_dir():
        raise InputError(f"--out is {path}. Name a file that ends in {', '.join(writers)}.")
    return writers[path.suffix.lower()]
