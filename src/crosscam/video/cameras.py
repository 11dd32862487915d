"""Which camera each clip is of, and when it began, from its path.

With dates and times taken out, a path leaves some names. The first is the camera, unless a later one tells apart clips
that it lumps together.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from itertools import pairwise
from pathlib import Path

from crosscam.core.labels import normal
from crosscam.video.patterns import compile_pattern, start_of
from crosscam.video.stamps import Stamp, read_stamps

_GAP = "\0"
#: What recorders call the folder that holds all their cameras, and how they number those.
_STORE = re.compile(r"(?:mp4)?record(?:ing)?s?|clips|exports?|videos?|media|downloads?|backups?", re.IGNORECASE)
_CHANNEL = re.compile(r"(?<![a-z])(?:c|ch|channel|cam|camera)[-_ ]?\d", re.IGNORECASE)
#: Clips that begin as close as this are taken to run at once.
_AT_ONCE = timedelta(seconds=3)


@dataclass(frozen=True)
class Naming:
    camera: str
    clip: str
    start: datetime | None
    doubt: str | None


@dataclass(frozen=True)
class _Path:
    parts: list[str]
    stamp: Stamp
    #: What is left of each part, and whether a date lies in a folder above it.
    names: list[str]
    under_date: list[bool]

    @classmethod
    def of(cls, path: str, stamp: Stamp) -> _Path:
        masked = "".join(
            _GAP if mark != "/" and any(low <= at < high for low, high in stamp.spans) else mark
            for at, mark in enumerate(path)
        ).split("/")
        return cls(
            path.split("/"),
            stamp,
            list(map(_name_in, masked)),
            [_GAP in "".join(masked[:at]) for at in range(len(masked))],
        )

    @property
    def words(self) -> str:
        """The names that might be a camera's. That of a file without a start is only the clip's own."""
        names = self.names if self.stamp.start or len(self.names) == 1 else self.names[:-1]
        return "/".join(dict.fromkeys(name.lower() for name in names if re.search(r"[^\W\d_]", name)))

    @property
    def first(self) -> int | None:
        named = [at for at, name in enumerate(self.names) if name]
        telling = [at for at in named if not (self.stamp.start and _STORE.fullmatch(self.names[at]))]
        return next(iter(telling or named), None)


def _name_in(part: str) -> str:
    """What stands before its date or time; or else after, if that is a word and not an end or some flags."""
    if _GAP not in part:
        return part
    before, after = part.partition(_GAP)[0], re.sub(r"\[.*|\(\d+\)", "", part.rpartition(_GAP)[2])
    after = re.sub(r"^(?:[-_. ]+\d[\d.:_-]{3,}|[AP]M$)", "", after)
    return before.strip("-_.,([ ") or (after.strip("-_.,)] ") if re.search(r"[^\W\d_]", after) else "")


def name_clips(paths: Sequence[tuple[str, str]], root: Path, patterns: Sequence[str]) -> list[Naming]:
    """`paths` lie under `root`, each without and with its suffix. The user's `patterns` go before the general rule."""
    bare = [normal(path) for path, _ in paths]
    found = list(map(_Path.of, bare, read_stamps(bare), strict=True))
    groups = defaultdict(list)
    for each in found:
        groups[None if each.first is None else each.names[each.first]].append(each)
    levels = {name: _telling_level(group) for name, group in groups.items()}
    unnamed = next((name for folder in (root, *root.parents) if (name := _own_name(folder))), "camera")

    namings = []
    for each in found:
        if (level := each.first) is None:
            camera = unnamed
        elif (
            (later := levels[camera := each.names[level]]) is not None and later < len(each.names) and each.names[later]
        ):
            camera, level = each.names[later] if len(groups) == 1 else f"{camera}-{each.names[later]}", later
        rest = [
            part
            for at, part in enumerate(each.parts)
            if not (at in (each.first, level) and part == each.names[at] and at < len(each.parts) - 1)
        ]
        namings.append(Naming(camera, "/".join(rest), each.stamp.start, each.stamp.doubt))
    namings = _without_counts(namings)
    if not patterns:
        return _with_doubts(namings, found)
    compiled = [compile_pattern(normal(pattern)) for pattern in patterns]
    return [_by_pattern(each, path, compiled) for each, path in zip(namings, paths, strict=True)]


def _own_name(folder: Path) -> str:
    name = normal(folder.name)
    return "" if name.isdecimal() and len(name) != 3 else _Path.of(name, read_stamps([name])[0]).names[0]


def _telling_level(group: list[_Path]) -> int | None:
    """The part, below the first name, that holds a camera's name, if any does."""
    for level in range(max(len(each.parts) for each in group)):
        own = [
            each
            for each in group
            if each.first is not None and each.first < level < len(each.parts) and each.names[level]
        ]
        if len(names := Counter(each.names[level] for each in own)) < 2:
            continue
        begun = sorted((each.stamp.start.replace(tzinfo=None), each.names[level]) for each in own if each.stamp.start)
        # One camera cannot film two clips at once.
        at_once = any(later[0] - start <= _AT_ONCE and later[1] != name for (start, name), later in pairwise(begun))
        # Under a date, a folder's name is a camera's. A file's may be the number of an event, unless it comes again.
        folders = all(level < len(each.parts) - 1 for each in own)
        words = all(re.search(r"[^\W\d_]", name) for name in names) and len(begun) == len(own)
        channels = all(map(_CHANNEL.search, names)) and (folders or len(begun) == len(own))
        repeated = max(names.values()) > 1 < len(begun)
        if at_once or channels or (all(each.under_date[level] for each in own) and (folders or words or repeated)):
            return level
    return None


def _with_doubts(namings: list[Naming], paths: list[_Path]) -> list[Naming]:
    """On its first clip, doubt a camera that may be several, or whose name may be a date in an unknown form."""
    places, doubted = defaultdict(list), list(namings)
    for at, naming in enumerate(namings):
        places[naming.camera].append(at)
    for camera, own in places.items():
        first, words = namings[own[0]], sorted({paths[at].words for at in own})
        if len(words) > 1:
            cause = f"{words[0]} and {words[1]} were both taken for the camera {camera}. If they are two"
        elif not first.start and "." not in camera and sum(map(str.isdecimal, camera)) >= 8:
            cause = f"its camera was taken to be {camera}. If that holds a date or a count"
        else:
            continue
        doubted[own[0]] = replace(first, doubt=first.doubt or f"{cause}, give a pattern in site.toml.")
    return doubted


def _without_counts(namings: list[Naming]) -> list[Naming]:
    """Clips that seem to begin a second apart, in the day's first hour, are numbered and not timed."""
    timed = sorted(
        (each.camera, each.start) for each in namings if each.start and not each.start.tzinfo and not each.start.hour
    )
    counted = {
        (one[0], one[1].date())
        for one, other in pairwise(timed)
        if one[0] == other[0] and other[1] - one[1] == timedelta(seconds=1)
    }
    doubt = "its number seems to be a count, not a time. Give its start under [starts] in site.toml."
    return [
        replace(each, start=None, doubt=doubt) if each.start and (each.camera, each.start.date()) in counted else each
        for each in namings
    ]


def _by_pattern(general: Naming, paths: tuple[str, str], patterns: list[re.Pattern[str]]) -> Naming:
    for match in (pattern.fullmatch(normal(path)) for pattern in patterns for path in paths):
        if match:
            camera = match.groupdict().get("camera", general.camera)
            *folders, name = normal(paths[0]).split("/")
            named = replace(
                general, camera=camera, clip="/".join([*(each for each in folders if each != camera), name])
            )
            try:
                return replace(named, start=start, doubt=None) if (start := start_of(match)) else named
            except (ValueError, OverflowError, OSError) as error:
                return replace(named, start=None, doubt=f"by the pattern in site.toml, it has no real date ({error}).")
    return replace(general, doubt=general.doubt or "no pattern in site.toml fits it, so the usual rule was used.")
