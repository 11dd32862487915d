"""What is on record about a clip: which recording it is, what it is called and when it began, and how it was cut."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import TypedDict

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from crosscam.core.arrays import Bools
from crosscam.core.crops import Crops
from crosscam.core.pictures import digest_of
from crosscam.core.tables import among, flagged, numbers, with_columns

#: What something was fitted to: for each clip's id, its `lineage` then, and how many of its crops were used.
Sources = dict[str, tuple[str, int]]

#: The `start_from` of a clip that `Live` saw, and that no video file shows.
LIVE = "live"

#: A fit is out of date once this share of its crops has been found wrong.
_OUTDATED_SHARE = 0.05
_TIMES = ("time", "track_start", "track_end")


class Probe(TypedDict):
    """A crop, by its frame, its left, top, right and bottom, and a few mean colours in hexadecimal."""

    frame: int
    corners: list[int]
    colours: str


@dataclass(frozen=True)
class ClipRecord:
    #: It names the recording for good, whatever its file is called, and however long that grows.
    id: str
    camera: str
    clip: str
    #: Seconds and clock, as in `crosscam.core.times`. The start is None if unknown.
    start: float | None = None
    clock: str | None = None
    #: The start as it was given, before any time zone: ISO 8601, or seconds.
    stated_start: str | float | None = None
    #: What gave it: "site.toml", "path" or "container"; and whether it may be far from when the clip was filmed.
    start_from: str = ""
    doubtful_start: bool = False
    #: Its file's path under FOOTAGE, without a suffix.
    path: str = ""
    #: Whether another recording has taken its name.
    displaced: bool = False

    #: Digests of the video's file, and of its first frame.
    content: str = ""
    opening: str = ""
    #: A few of its crops, by which it is known in another file.
    probes: list[Probe] = field(default_factory=list)
    #: For each file that shows it, as <camera>/<clip>: its size and date, and the `content` that it had then.
    files: dict[str, list[str]] = field(default_factory=dict)

    #: Digests of the settings that its tracks were read with; of those and the tracks; and of the tracks' dates.
    settings_digest: str = ""
    tracks_digest: str = ""
    tracks_stamp: str = ""
    #: The first changes with every cut that gives other crops. The second does only if that shows the old ones wrong.
    cut_id: str = ""
    lineage: str = ""
    #: Whether crosscam detected the tracks.
    detected: bool = False
    tracks: int = 0
    crops: int = 0
    #: Boxes passed over, by reason.
    skipped: dict[str, int] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    #: How many anchors of forgotten tracks have been taken out of its folder.
    forgotten: int = 0
    #: The DATA format that it was cut at. Format 1 kept no boxes but the crops'.
    format: int = 1

    @property
    def name(self) -> str:
        return f"{self.camera}/{self.clip}"

    @property
    def placement(self) -> tuple[str, str, float | None, str | None, bool]:
        """All that can change without cutting it again."""
        return self.camera, self.clip, self.start, self.clock, self.doubtful_start

    def giving_way(self, taken: set[tuple[str, str]]) -> ClipRecord:
        """Under a name that is not `taken`, which it then takes."""
        record, number = self, 0
        while (record.camera, record.clip) in taken:
            number += 1
            record = replace(self, clip=f"{self.clip}~{number}", displaced=True)
        taken.add((record.camera, record.clip))
        return record


def own_label(label: str) -> str:
    """A track's label without its clip's name."""
    return label.rpartition("/")[2]


def in_clips(ids: Iterable[str], crops: Crops) -> Bools:
    return among(crops.column("clip_id"), ids)


def renamed(table: pa.Table, clips: Mapping[str, ClipRecord]) -> pa.Table:
    """With these clips' names in whichever of `camera`, `clip`, `track` and `data_track` it has, by `clip_id`."""
    records = [clips.get(each) for each in table["clip_id"].to_pylist()]
    columns = {}
    for name in {"camera", "clip", "track", "data_track"}.intersection(table.column_names):
        values = table[name].to_pylist()
        for row, record in enumerate(records):
            if record:
                values[row] = f"{record.clip}/{own_label(values[row])}" if "track" in name else getattr(record, name)
        columns[name] = values
    return with_columns(table, **columns)


def placed(crops: pa.Table, clips: Mapping[str, ClipRecord]) -> pa.Table:
    """The rows of these clips under their present names and starts. Other rows stay as they are."""
    places = pc.index_in(crops["clip_id"], pa.array(clips, pa.string()))
    moved, timed = np.asarray(places.is_valid()), np.asarray(crops["clip_time"].is_valid())
    starts = numbers(pa.array([each.start for each in clips.values()], pa.float64()).take(places))
    clocks = pa.array([each.clock for each in clips.values()], pa.string()).take(places)
    times = {name: starts + numbers(crops[f"clip_{name}"]) for name in _TIMES}
    times["clip_start"] = np.where(timed, starts, np.nan)
    doubtful = among(crops["clip_id"], (each.id for each in clips.values() if each.doubtful_start))
    crops = with_columns(crops, clip_doubtful_start=doubtful | (~moved & flagged(crops, "clip_doubtful_start")))
    columns = {name: np.where(moved, values, numbers(crops[name])) for name, values in times.items()}
    return with_columns(
        renamed(crops, clips),
        clock=pc.if_else(moved & timed, clocks, pc.if_else(moved, None, crops["clock"])),
        **columns,
    )


def with_clip_times(crops: pa.Table, clips: Iterable[ClipRecord]) -> pa.Table:
    """Rows of DATA format 1, with the times since their clip's start that later formats keep."""
    starts = {each.id: each.start for each in clips}
    origins = np.array([starts.get(each) for each in crops["clip_id"].to_pylist()], float)
    times = {f"clip_{name}": numbers(crops[name]) - origins for name in _TIMES}
    return with_columns(crops, clip_start=np.where(np.isnan(times["clip_time"]), np.nan, origins), **times)


def format_1_cut_id(record: ClipRecord) -> str:
    """The `cut_id` in the rows of DATA format 1, which its records do not hold."""
    return digest_of(f"{record.tracks_digest} {record.start} {record.clock}".encode())


def sources_of(crops: Crops, clips: Mapping[str, ClipRecord]) -> Sources:
    counts = Counter(crops.column("clip_id").to_pylist())
    return {each: (clips[each].lineage, count) for each, count in counts.items() if each in clips}


def is_outdated(sources: Sources, clips: Mapping[str, ClipRecord]) -> bool:
    """Whether what was fitted to these `sources` rests on crops that later cuts have shown to be wrong."""
    wrong = sum(count for each, (lineage, count) in sources.items() if each in clips and clips[each].lineage != lineage)
    return wrong > _OUTDATED_SHARE * sum(count for _, count in sources.values())
