"""index.json: what an INDEX holds, and what each thing in it was made from."""

from typing import Any

import numpy as np
from pydantic import BaseModel

from crosscam.core.arrays import Floats, members
from crosscam.core.clips import Sources
from crosscam.core.crops import Crops, encode
from crosscam.core.findings import CameraPair
from crosscam.core.layout import Layout
from crosscam.core.periods import periods_of
from crosscam.core.tracks import Tracks

FORMAT = 4
FORMATS = range(3, FORMAT + 1)
MANIFEST = "index.json"
MODEL = "model"
CROPS, THUMBNAILS = "crops", "thumbnails"
CLIPS, LINKS, LABELS = "clips.json", "links.parquet", "labels.parquet"
ANSWERS, CORRECTIONS, FORGOTTEN = "answers.parquet", "corrections.parquet", "forgotten.parquet"
#: In place of a clip's id, for the tracks of a table.
TABLE = ""

_BRIDGED_SECONDS = 3600


class When(BaseModel):
    """When some tracks were seen."""

    #: As in `crosscam.core.periods`.
    periods: list[tuple[float, float]] = []
    #: Whether any has no real date.
    undated: bool = False

    @classmethod
    def of(cls, start: Floats, end: Floats) -> When:
        """From dates, or NaN."""
        return cls(periods=periods_of(start, end, _BRIDGED_SECONDS).tolist(), undated=bool(np.isnan(start).any()))

    @property
    def array(self) -> Floats:
        return np.array(self.periods).reshape(-1, 2)

    def __or__(self, other: When) -> When:
        both = When.of(*np.concatenate([self.array, other.array]).T)
        return When(periods=both.periods, undated=self.undated or other.undated)

    def __bool__(self) -> bool:
        return bool(self.periods) or self.undated


class Part(BaseModel):
    """A file of crops or thumbnails, described so that most need not be opened."""

    name: str
    #: For crops: the number of the one `Condition` that they were embedded under.
    condition: int | None
    #: By clip's id, or `TABLE`: how many rows, and of how many tracks.
    clips: dict[str, tuple[int, int]]
    when: When

    @classmethod
    def of(cls, name: str, condition: int | None, rows: Crops) -> Part:
        numbers, ids = encode(rows.column("clip_id").fill_null(TABLE))
        counts = [(len(own), len(np.unique(rows.tracks[own]))) for own in members(numbers)]
        return cls(
            name=name,
            condition=condition,
            clips=dict(zip(ids, counts, strict=True)),
            when=When.of(*Tracks.of(rows).dates),
        )

    @property
    def rows(self) -> int:
        return sum(rows for rows, _ in self.clips.values())

    @property
    def tracks(self) -> int:
        return sum(tracks for _, tracks in self.clips.values())


class Condition(BaseModel):
    """A camera under one kind of light and from one position, with batch norm statistics of its own."""

    camera: str
    #: The file of its statistics.
    statistics: str
    #: What those were estimated from: how many tracks, and which clips.
    tracks: int = 0
    sources: Sources = {}
    #: Its tracks' usual lighting, by which later ones are assigned to it.
    lighting: list[float] | None = None
    #: When it was first seen, for a user to read; None for a camera's first.
    since: str | None = None

    @property
    def notice(self) -> str:
        return (
            f"{self.camera} looks different from {self.since}, as in night vision or after a move. "
            "Its tracks of that look have statistics of their own."
        )


class Manifest(BaseModel):
    format: int = FORMAT
    #: It rises with every change.
    revision: int = 0
    #: The SHA-256 of the model's weights.
    model: str = ""
    conditions: dict[int, Condition] = {}
    #: Every part file, so that a lost one is noticed.
    parts: list[Part] = []
    next_part: int = 1
    layout: Layout = Layout()

    #: The settings of the latest linking, or None if everything must be linked anew; and what has changed since.
    linked_with: dict[str, Any] | None = None
    unlinked: When = When()
    #: What it found out about the cameras, and a sentence for each answer that it could not obey.
    camera_pairs: list[CameraPair] = []
    set_aside: list[str] = []
    next_identity: int = 1
    #: For each id that a merge has retired, the one that took its place.
    merged: dict[int, int] = {}
    names: dict[int, str] = {}
    #: They are left out of counts.
    staff: list[int] = []
    forgotten_identities: list[int] = []

    @property
    def cameras(self) -> list[str]:
        return sorted({condition.camera for condition in self.conditions.values()})

    def conditions_of(self, camera: str) -> list[int]:
        """The one that has the most tracks comes first."""
        own = [number for number, condition in self.conditions.items() if condition.camera == camera]
        return sorted(own, key=lambda number: -sum(part.tracks for part in self.parts if part.condition == number))

    def merge(self, merged: dict[int, int]) -> None:
        """Retire these ids in favour of others, which get their names."""
        self.merged |= merged
        for old, new in merged.items():
            self.staff = sorted({new if each == old else each for each in self.staff})
            if name := self.names.pop(old, None):
                self.names[new] = " / ".join(dict.fromkeys([self.names.get(new, name), name]))

    def unmerge(self, old: int, name: str | None, other_name: str | None, staff: bool, other_staff: bool) -> None:
        """Take a merge back. The rest is what `old` and its heir were before it."""
        heir = self.current_identity(old)
        self.merged.pop(old, None)
        if name:
            self.names = {each: own for each, own in (self.names | {heir: other_name, old: name}).items() if own}
        if staff:
            self.staff = sorted({*self.staff, old} - (set() if other_staff else {heir}))

    def current_identity(self, identity: int) -> int:
        while identity in self.merged:
            identity = self.merged[identity]
        return identity
