"""Times as seconds, with the clock that says how to read them.

A clock is None for seconds from an unknown origin, "local" for a date without a time zone (counted as
if it were UTC), or an offset such as "+01:00" for a date with one.
"""

from datetime import UTC, datetime, timedelta

LOCAL = "local"
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def to_seconds(moment: datetime) -> tuple[float, str]:
    """A date's seconds since 1970, and its clock."""
    if moment.tzinfo is None:
        return moment.replace(tzinfo=UTC).timestamp(), LOCAL
    offset = moment.strftime("%z")
    return moment.timestamp(), f"{offset[:3]}:{offset[3:5]}"


def to_datetime(seconds: float, clock: str) -> datetime:
    """The inverse of `to_seconds`, to the millisecond."""
    moment = _EPOCH + timedelta(milliseconds=round(seconds * 1000))
    if clock == LOCAL:
        return moment.replace(tzinfo=None)
    return moment.astimezone(datetime.strptime(clock, "%z").tzinfo)


def format_time(seconds: float | None, clock: str | None) -> str | None:
    """ISO 8601 for a date, plain seconds otherwise."""
    if seconds is None:
        return None
    if clock is None:
        return str(round(seconds, 3))
    return to_datetime(seconds, clock).isoformat(timespec="milliseconds")
