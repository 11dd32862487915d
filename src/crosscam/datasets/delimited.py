"""Text tables as spreadsheets save them."""

import csv
import io
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from crosscam.core.errors import InputError
from crosscam.core.files import read_text
from crosscam.core.limits import check_rows

_SEPARATORS = ",;\t|"
_LINES_ABOVE_HEADER = 20


@dataclass(frozen=True)
class TextTable:
    #: Trimmed text, with None for an empty cell.
    columns: dict[str, list[str | None]]
    #: The line of the file on which each row ends.
    lines: list[int]
    separator: str


def tidy_names(path: Path, names: list[str], known: list[str], required: tuple[str, ...]) -> list[str]:
    """Column names without stray spaces, and the known ones in lower case."""
    tidy = [name.strip().lower() if name.strip().lower() in known else name.strip() for name in names]
    if missing := [name for name in required if name not in tidy]:
        raise InputError(
            f"{path} has no column {' or '.join(map(repr, missing))}; found {', '.join(tidy)[:200] or 'none'}. "
            f"Its header must name {', '.join(required)}."
        )
    if repeated := [name for name in tidy if name and tidy.count(name) > 1]:
        raise InputError(f"{path} has the column {repeated[0]!r} twice. Remove one.")
    return tidy


def read_delimited(path: Path, known: list[str], required: tuple[str, ...]) -> TextTable:
    """The header is the first line that names the most known columns, which also settles the separator."""
    text = read_text(path)
    check_rows(path, text.count("\n"))
    try:
        candidates = [
            (
                sum(cell.strip().lower() in known for cell in next(csv.reader([line], delimiter=mark))),
                at,
                mark,
            )
            for at, line in enumerate(islice(io.StringIO(text), _LINES_ABOVE_HEADER))
            for mark in _SEPARATORS
        ]
        _, skipped, separator = max(candidates, key=lambda candidate: candidate[0], default=(0, 0, ","))
        reader = csv.reader(islice(io.StringIO(text), skipped, None), delimiter=separator, skipinitialspace=True)
        names = tidy_names(path, next(reader, []), known, required)
        rows = [(skipped + reader.line_num, row) for row in reader if "".join(row).strip()]
    except csv.Error as error:
        raise InputError(f"{path} is not a CSV table ({error}). Look for a stray quotation mark.") from None
    for line, row in rows:
        if "".join(row[len(names) :]).strip():
            raise InputError(
                f"{path}, row {line}: {len(row)} values under {len(names)} column names. "
                f"Put quotation marks round any value that holds {separator!r}."
            )
        row += [""] * (len(names) - len(row))
    columns = {name: [row[at].strip() or None for _, row in rows] for at, name in enumerate(names) if name}
    return TextTable(columns, [line for line, _ in rows], separator)
