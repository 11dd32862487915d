"""Times as seconds, with the clock that says how to read them.

A clock is None for seconds from an unknown origin, "local" for a date without a time zone (counted as
if it were UTC), or an offset such as "+01:00" for a date with one.
"""

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta

import numpy as np

from crosscam.core.arrays import Bools, Floats
from crosscam.core.errors import InputError

LOCAL = "local"
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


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


def format_time(seconds: float | None, clock: str | None) -> str | None:
    """ISO 8601 for a date, plain seconds otherwise."""
    if seconds is None:
        return None
    if clock is None:
        return str(round(seconds, 3))
    return to_datetime(seconds, clock).isoformat(timespec="milliseconds")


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


def is_before(seconds: Floats, clocks: Sequence[str | None], date: datetime) -> Bools:
    """False for a time that is no date. Where either side has no zone, wall clocks are compared."""
    by_wall = wall_seconds(seconds, clocks) < to_seconds(date.replace(tzinfo=None))[0]
    zoned = np.array([clock != LOCAL and date.tzinfo is not None for clock in clocks], bool)
    dated = np.array([clock is not None for clock in clocks], bool)
    return np.asarray(dated & np.where(zoned, seconds < to_seconds(date)[0], by_wall))
