"""A column of times as people write them: seconds, ISO 8601, or a spreadsheet's dates."""

import re
from collections.abc import Callable, Sequence
from datetime import datetime

from crosscam.core.errors import InputError
from crosscam.core.times import to_seconds

_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d{1,2})?")
_THOUSANDS = re.compile(r"[1-9]\d{0,2},\d{3}")
_DAY_COUNT = re.compile(r"4[2-9]\d{3}([.,]\d+)?")  # The years 2015 to 2036.
_DAYS = ("%Y/%m/%d", "%d.%m.%Y", "%d/%m/%Y", "%m/%d/%Y", "%d-%m-%Y", "%d/%m/%y", "%m/%d/%y", "%d %b %Y")
_HOURS = ("%H:%M:%S", "%H:%M:%S.%f", "%H:%M", "%I:%M:%S %p", "%I:%M %p")

Time = tuple[float | None, str | None]


def parse_times(values: Sequence[str | None], where: Callable[[int], str], decimal_comma: bool) -> list[Time]:
    """Each value's seconds and clock. `where` names a row, for messages."""
    parsed: dict[str | None, Time] = {None: (None, None)}
    spelled: dict[str, int] = {}
    for row, value in enumerate(values):
        if value is None or value in parsed or value in spelled:
            continue
        if _NUMBER.fullmatch(value):
            if _THOUSANDS.fullmatch(value) and not decimal_comma:
                raise InputError(f"{where(row)}: the time {value!r} is ambiguous. Write it without a comma.")
            parsed[value] = (float(value.replace(",", ".")), None)
            continue
        try:
            parsed[value] = to_seconds(datetime.fromisoformat(value))
        except ValueError:
            spelled[value] = row
    _refuse_day_counts(values, where)
    if spelled:
        parsed.update(_parse_spelled(spelled, where).items())
    return [parsed[value] for value in values]


def _refuse_day_counts(values: Sequence[str | None], where: Callable[[int], str]) -> None:
    """A spreadsheet saves a date that has lost its format as days since 1900, which would pass for seconds."""
    if all(value is None or _DAY_COUNT.fullmatch(value) for value in values):
        for row, value in enumerate(values):
            if value and len(value) > len("46053.354166"):
                raise InputError(
                    f"{where(row)}: the time {value!r} may be a spreadsheet's count of days. "
                    "Format the column as dates or, if these are seconds, round them to milliseconds."
                )


def _parse_spelled(rows: dict[str, int], where: Callable[[int], str]) -> dict[str, Time]:
    """One order of day and month must fit the whole column, and no other may give other dates."""
    readings: dict[str, dict[str, Time]] = {day: {} for day in _DAYS}
    for value, row in rows.items():
        for day in list(readings):
            if date := _parse_date(value, day):
                readings[day][value] = to_seconds(date)
            else:
                del readings[day]
        if not readings:
            raise InputError(
                f"{where(row)}: cannot read the time {value!r}. Give seconds, or a date like 2026-01-31T08:30:00."
            )
    first, *others = readings.values()
    for value, row in rows.items():
        if any(other[value] != first[value] for other in others):
            raise InputError(
                f"{where(row)}: in {value!r}, day and month could be either way round. "
                "Write dates like 2026-01-31T08:30:00."
            )
    return first


def _parse_date(value: str, day: str) -> datetime | None:
    for hour in _HOURS:
        try:
            return datetime.strptime(value, f"{day} {hour}")
        except ValueError:
            continue
    return None
