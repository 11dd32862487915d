"""Times as seconds, with the clock that says how to read them.

A clock is None for seconds from an unknown origin, "local" for a date without a time zone (counted as
if it were UTC), or an offset such as "+01:00" for a date with one.
"""

import math
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta

import numpy as np
import pyarrow as pa

from crosscam.core.arrays import Bools, Floats
from crosscam.core.errors import InputError
from crosscam.core.tables import flagged

LOCAL = "local"
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def has_true_date(table: pa.Table) -> Bools:
    """Which crops or links have real dates that can be relied on."""
    if "clock" not in table.column_names:
        return np.zeros(len(table), bool)
    return np.asarray(np.asarray(table["clock"].is_valid(), bool) & ~flagged(table, "clip_doubtful_start"))


def to_seconds(date: datetime) -> tuple[float, str]:
    """A date's seconds since 1970, and its clock."""
    if date.tzinfo is None:
        return date.replace(tzinfo=UTC).timestamp(), LOCAL
    offset = date.strftime("%z")
    return date.timestamp(), f"{offset[:3]}:{offset[3:5]}"


def to_datetime(seconds: float, clock: str) -> datetime:
    """The inverse of `to_seconds`, to the millisecond."""
    date = _EPOCH + timedelta(milliseconds=round(seconds * 1000))
    if clock == LOCAL:
        return date.replace(tzinfo=None)
    return date.astimezone(datetime.strptime(clock, "%z").tzinfo)


def format_times(seconds: Floats, clocks: Sequence[str | None]) -> list[str | None]:
    """ISO 8601 for a date, plain seconds otherwise, and None for NaN."""
    milliseconds = np.rint(np.nan_to_num(wall_seconds(seconds, clocks)) * 1000).astype("datetime64[ms]")
    return [
        None if math.isnan(value) else str(round(value, 3)) if clock is None else text + clock.replace(LOCAL, "")
        for value, clock, text in zip(
            seconds.tolist(), clocks, np.datetime_as_string(milliseconds).tolist(), strict=True
        )
    ]


def parse_date(value: str | datetime, option: str) -> datetime:
    try:
        return value if isinstance(value, datetime) else datetime.fromisoformat(value.strip())
    except ValueError:
        raise InputError(f"{option} is {value!r}. Give a date such as 2026-01-31 or 2026-01-31T08:30.") from None


def wall_seconds(seconds: Floats, clocks: Sequence[str | None]) -> Floats:
    """Each time as its own wall clock showed it, counted as if that were UTC."""
    offsets = {
        clock: -to_seconds(datetime.fromisoformat(f"1970-01-01T00:00{clock}"))[0]
        for clock in set(clocks) - {None, LOCAL}
    }
    return np.asarray(seconds + np.array([offsets.get(clock, 0.0) for clock in clocks]))


def seconds_until(seconds: Floats, clocks: Sequence[str | None], date: datetime) -> Floats:
    """From each time to `date`; NaN for one that is no date. Where either has no zone, wall clocks are compared."""
    by_wall = to_seconds(date.replace(tzinfo=None))[0] - wall_seconds(seconds, clocks)
    zoned = np.array([clock != LOCAL and date.tzinfo is not None for clock in clocks], bool)
    dated = np.array([clock is not None for clock in clocks], bool)
    return np.where(dated, np.where(zoned, to_seconds(date)[0] - seconds, by_wall), np.nan)
