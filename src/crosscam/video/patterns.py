"""A user's own pattern for the paths of clips, such as {camera}/{day}.{month}.{year}/{hour}{minute}*."""

import re
from datetime import UTC, datetime

_FIELDS = {
    "camera": r"[^/]+?",
    "year": r"\d{4}|\d\d",
    **dict.fromkeys(("month", "day", "hour"), r"\d\d?"),
    **dict.fromkeys(("minute", "second"), r"\d\d"),
    "ampm": r"[AaPp][Mm]",
    "offset": r"Z|[+-]\d\d[:_]?\d\d",
    "unix": r"\d+(?:\.\d+)?",
}
_MOST_STARS = 4


def compile_pattern(pattern: str) -> re.Pattern[str]:
    """It may end with a suffix or without. Raises ValueError with a sentence for the user."""
    parts, seen = [], set()
    for piece in re.split(r"(\{[^{}]*\}|\*+)", pattern.replace("\\", "/")):
        name = piece[1:-1]
        if not piece.startswith("{"):
            parts.append("[^/]*?" if piece.startswith("*") else re.escape(piece))
        elif name not in _FIELDS:
            raise ValueError(f"there is no field {piece}. Choose from {', '.join(_FIELDS)}")
        else:
            parts.append(f"(?:{_FIELDS[name]})" if name in seen else f"(?P<{name}>{_FIELDS[name]})")
            seen.add(name)
    if seen & {"year", "month", "day", "hour"} and not seen >= {"year", "month", "day", "hour"}:
        raise ValueError("a start needs {year}, {month}, {day} and {hour}")
    if parts.count("[^/]*?") > _MOST_STARS:
        raise ValueError(f"it may have {_MOST_STARS} stars at most")
    return re.compile("".join(parts))


def start_of(match: re.Match[str]) -> datetime | None:
    """Raises ValueError for a date that does not exist."""
    fields = match.groupdict()
    if "unix" in fields:
        seconds = float(fields["unix"])
        return datetime.fromtimestamp(seconds / 1000 if seconds > 1e11 else seconds, UTC)
    if "year" not in fields:
        return None
    year, month, day, hour, minute, second = (
        int(fields.get(name, 0)) for name in ("year", "month", "day", "hour", "minute", "second")
    )
    hour = hour % 12 + 12 * (fields["ampm"].lower() == "pm") if "ampm" in fields else hour
    zone = datetime.strptime(fields["offset"].replace("_", ""), "%z").tzinfo if "offset" in fields else None
    return datetime(year + 2000 * (year < 100), month, day, hour, minute, second, tzinfo=zone)
