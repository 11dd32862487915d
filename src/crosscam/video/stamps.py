"""Dates and times in the path of a clip, across its folders and its name."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, time, timedelta, timezone

_YEAR, _MONTHS = r"(?:19|20)\d\d", "jan feb mar apr may jun jul aug sep oct nov dec".split()  # noqa: SIM905
_MONTH_NAME = rf"(?:{'|'.join(_MONTHS)})[a-z]*"
#: Each gives a year, and a month and a day; or `one` and `other`, which may be either way round.
_DATES = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        rf"(?<!\d)(?P<year>{_YEAR})(?P<month>\d\d)(?P<day>\d\d)(?=\D|$|\d{{4}}(?:\d\d(?:\d{{3}})?)?(?!\d))",
        rf"(?<!\d)(?P<year>{_YEAR})[-_./ ](?P<month>\d\d?|{_MONTH_NAME})[-_./ ](?P<day>\d\d?)(?!\d)",
        rf"(?<!\d)(?P<year>{_YEAR})(?P<month>\d\d)/(?P<day>\d\d)(?!\d)",
        rf"(?<!\d)(?P<day>\d\d?)[-_. ]?(?P<month>{_MONTH_NAME})[-_., ]*(?P<year>{_YEAR})(?!\d)",
        rf"(?<![a-z])(?P<month>{_MONTH_NAME})[-_. ]?(?P<day>\d\d?)[-_., ]+(?P<year>{_YEAR})(?!\d)",
        rf"(?<!\d)(?P<one>\d\d?)(?P<mark>[-_.])(?P<other>\d\d?)(?P=mark)(?P<year>{_YEAR})(?!\d)",
    )
]
_TIME = re.compile(
    r"(?<!\d)(?:(?P<hour>\d\d?)(?P<mark>[-_:.h ])(?P<minute>\d\d)(?:(?:(?P=mark)|m)(?P<second>\d\d)s?)?"
    r"|(?P<digits>\d{6}(?:\d{3})?|\d{4}))(?:[.,](?P<fraction>\d{1,6}))?(?!\d)"
    r"(?:[-_ \u202f]?(?P<half>[ap])\.?m\.?(?![a-z]))?"
    r"(?P<zone>[_ ]?(?:z|utc|gmt)(?![a-z])(?:[+-]\d\d?(?:[:_]?\d\d)?(?!\d))?"
    r"|[+-]\d\d[:_]?\d\d(?![-_.:]?\d)|\+\d\d(?!\d))?",
    re.IGNORECASE,
)
_UNIX = re.compile(r"(?<!\d)(1[5-9]\d{8})(?:\.?(\d{3})\d*)?(?!\d)")
_JOINT = re.compile(r"[-_., ]*(?:T|at )?[-_ ]*", re.IGNORECASE)
#: Two runs of six digits: a date whose order cannot be told, and a time.
_SHORT_STAMP = re.compile(r"(?<!\d)\d{6}[-_T ]\d{6}(?!\d)")
_PARTIAL_DATE = re.compile(rf"{_YEAR}(?:[-_.]?(?:0[1-9]|1[0-2]))?")
_ADVICE = "Give a pattern, or its start under [starts], in site.toml."


@dataclass
class Stamp:
    start: datetime | None = None
    #: Why no start was taken from what looks like one.
    doubt: str | None = None
    #: The stretches of the path that belong to dates and times.
    spans: list[tuple[int, int]] = field(default_factory=list)


def read_stamps(paths: Sequence[str]) -> list[Stamp]:
    """For paths with forward slashes and no suffix. What one leaves open, the others may settle."""
    dates = [_find_dates(path) for path in paths]
    either = [(int(each["one"]), int(each["other"])) for found in dates for each in found if "one" in each.groupdict()]
    orders = {one > 12 for one, other in either if max(one, other) > 12}
    day_first = orders.pop() if len(orders) == 1 else None
    # Two digits under a date are an hour, unless a clip's own time says otherwise. Then they are a channel.
    hours = all(_hour_fits(path, found) for path, found in zip(paths, dates, strict=True))
    return [_read(path, found, day_first, hours) for path, found in zip(paths, dates, strict=True)]


def _find_dates(path: str) -> list[re.Match[str]]:
    found: list[re.Match[str]] = []
    for match in sorted((each for pattern in _DATES for each in pattern.finditer(path)), key=re.Match.start):
        if (not found or match.start() >= found[-1].end()) and (_date_of(match, True) or _date_of(match, False)):
            found.append(match)
    return found


def _date_of(match: re.Match[str], day_first: bool) -> date | None:
    fields = match.groupdict()
    day, month = (
        (fields["one"], fields["other"])[:: 1 if day_first else -1]
        if "one" in fields
        else (fields["day"], fields["month"])
    )
    try:
        return date(
            int(fields["year"]), int(month) if month.isdecimal() else _MONTHS.index(month[:3].lower()) + 1, int(day)
        )
    except ValueError:
        return None


def _hour_folder(path: str, after: int) -> re.Match[str] | None:
    return re.compile(r"(?<=/)([01]\d|2[0-3])(?=/)").search(path, after)


def _hour_fits(path: str, dates: list[re.Match[str]]) -> bool:
    folder = _hour_folder(path, dates[0].end()) if dates else None
    clock = _find_time(path, dates) if folder else None
    return not (folder and clock and _has_seconds(clock)) or int(folder[0]) == int(
        (clock["hour"] or clock["digits"])[:2]
    )


def _has_seconds(clock: re.Match[str]) -> bool:
    return bool(clock["second"] or len(clock["digits"] or "") >= 6)


def _find_time(path: str, dates: list[re.Match[str]]) -> re.Match[str] | None:
    """The one that follows a date, best in the name; or else the name's first, where a folder gives the date."""
    name = path.rfind("/") + 1
    for each in sorted(dates, key=lambda each: each.end() < name):
        joint = _JOINT.match(path, each.end())
        # It is matched in a copy, where a date that runs into its time does not count as a digit before it.
        if joint and (found := _TIME.match(" " * joint.end() + path[joint.end() :], joint.end())):
            return found
    rest = "".join(
        " " if any(each.start() <= at < each.end() for each in dates) else mark for at, mark in enumerate(path)
    )
    found_all = [each for each in _TIME.finditer(rest, name) if not rest[: each.start()][-1:].isalpha()]
    return next((each for each in found_all if _has_seconds(each)), found_all[0] if found_all else None)


def _read(path: str, dates: list[re.Match[str]], day_first: bool | None, hours: bool) -> Stamp:
    stamp = Stamp(spans=[each.span() for each in dates])
    stamp.spans += [
        each.span() for each in re.finditer(r"[^/]+(?=/)", path) if _PARTIAL_DATE.fullmatch(each[0]) and dates
    ]
    folder = _hour_folder(path, dates[0].end()) if dates and hours else None
    clock = _find_time(path, dates) if dates else None
    stamp.spans += [each.span() for each in (folder, clock) if each]
    if not clock:
        if unix := _UNIX.search(path):
            stamp.start = datetime.fromtimestamp(int(unix[1]) + int(unix[2] or 0) / 1000, UTC)
        elif short := _SHORT_STAMP.search(path):
            stamp.doubt = f"{short[0]} does not show which is the year. {_ADVICE}"
        stamp.spans += [each.span() for pattern in (_UNIX, _SHORT_STAMP) for each in pattern.finditer(path)]
        return stamp
    # The date that its time follows, or else the last.
    match = next((each for each in reversed(dates) if each.end() <= clock.start()), dates[-1])
    days = {day for order in ((True, False) if day_first is None else (day_first,)) if (day := _date_of(match, order))}
    if len(days) != 1:
        stamp.doubt = f"in {match[0]}, day and month could be either way round. {_ADVICE}"
    elif found := _time_of(clock, folder, path[match.end() : clock.start()], stamp):
        stamp.start = datetime.combine(days.pop(), found)
    return stamp


def _time_of(clock: re.Match[str], folder: re.Match[str] | None, joint: str, stamp: Stamp) -> time | None:
    """`folder` is the hour's, and `joint` what lies between the date and the time. It may give the stamp a doubt."""
    digits = clock["digits"] or ""
    parts = [digits[:2], digits[2:4], digits[4:6]] if digits else [clock["hour"], clock["minute"], clock["second"]]
    hour, minute, second = (int(part or 0) for part in parts)
    zone, iso = (clock["zone"] or "").strip("_ "), joint.upper() == "T"
    if folder and not _has_seconds(clock):
        # Minutes and seconds under an hour's folder. With a dot, they are Frigate's, which is always in UTC.
        hour, minute, second, zone = int(folder[0]), hour, minute, zone or "Z" * (clock["mark"] == ".")
    elif len(digits) == 4 and not (iso or zone or clock["half"]):
        stamp.doubt = f"{digits} may be a time or a count. {_ADVICE}"
        return None
    if clock["half"]:
        hour = hour % 12 + 12 * (clock["half"].lower() == "p")
    offset = None
    if zone:
        sign, hours, minutes = (
            found.groups() if (found := re.search(r"([+-])(\d\d?)[:_]?(\d\d)?$", zone)) else ("+", "0", "0")
        )
        offset = timedelta(hours=int(hours), minutes=int(minutes or 0))
        if (
            zone[0] == "-"
            and not iso
            and timedelta(0) < offset - timedelta(hours=hour, minutes=minute) <= timedelta(hours=1)
        ):
            offset = None  # It is when the clip ends.
        elif not (timedelta(hours=zone[0] == "-") <= offset <= timedelta(hours=14)) or int(minutes or 0) not in (
            0,
            30,
            45,
        ):
            offset = None  # It is a count.
        elif sign == "-":
            offset = -offset
    try:
        microseconds = int((digits[6:] or clock["fraction"] or "").ljust(6, "0"))
        return time(hour, minute, second, microseconds, None if offset is None else timezone(offset))
    except ValueError:
        stamp.doubt = f"{clock[0]} is no time of day. {_ADVICE}"
        return None
