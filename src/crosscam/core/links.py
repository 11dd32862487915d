"""Who each track is believed to be, and what a user has said about it."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from crosscam.core.arrays import Floats, Ints
from crosscam.core.tables import among, numbers
from crosscam.core.times import has_true_date

#: A track's camera and label.
TrackKey = tuple[str, str]

#: A table of pairs of tracks names its two ends thus.
ENDS = (("camera", "track"), ("other_camera", "other_track"))

ANSWER_COLUMNS = pa.schema(
    {name: pa.string() for end in ENDS for name in end} | {"same": pa.bool_(), "drawn": pa.string()}
)
#: A row for each track that a correction `moved` from its `identity`, and for those that it was joined to or parted
#: from. The last four are what a merge replaced.
CORRECTION_COLUMNS = pa.schema(
    {"number": pa.int64(), "kind": pa.string(), "camera": pa.string(), "track": pa.string(), "moved": pa.bool_()}
    | {
        "identity": pa.int64(),
        "name": pa.string(),
        "other_name": pa.string(),
        "staff": pa.bool_(),
        "other_staff": pa.bool_(),
    }
)


#: Someone who can be told from others; too little to say who; furniture and the like.
KINDS = ("person", "scrap", "scenery")
PERSON, SCRAP, SCENERY = range(len(KINDS))


#: An unbroken stretch of one row: its frames, its seconds in the clip, and the longest gap after it that is no break.
SPELL = pa.struct(
    dict.fromkeys(("first_frame", "last_frame"), pa.int64()) | dict.fromkeys(("start", "end", "patience"), pa.float64())
)


def track_keys(table: pa.Table, end: tuple[str, str] = ENDS[0]) -> list[TrackKey]:
    return list(zip(table[end[0]].to_pylist(), table[end[1]].to_pylist(), strict=True))


@dataclass(frozen=True)
class Links:
    """One row a track, or a part of one that was split, sorted by identity and then time."""

    COLUMNS: ClassVar[pa.Schema] = pa.schema(
        {
            "camera": pa.string(),
            "track": pa.string(),
            "identity": pa.int64(),
            "confidence": pa.float64(),
            "start": pa.float64(),
            "end": pa.float64(),
            "clock": pa.string(),
            "clip": pa.string(),
            "source_track": pa.string(),
            "first_frame": pa.int64(),
            "last_frame": pa.int64(),
            "kind": pa.string(),
            "data_track": pa.string(),
            "clip_id": pa.string(),
            "clip_doubtful_start": pa.bool_(),
            "spells": pa.list_(SPELL),
            # Its share of the site's doubts: true pairs that are not linked, and chances of one person fewer or more.
            "missed": pa.float64(),
            "fewer": pa.list_(pa.float32()),
            "more": pa.list_(pa.float32()),
        }
    )

    table: pa.Table

    @classmethod
    def sorted(cls, table: pa.Table) -> Links:
        return cls(table.take(np.lexsort((numbers(table["start"]), table["identity"].to_numpy()))))

    def without(self, identities: Iterable[int]) -> Links:
        return Links(self.table.filter(~among(self.table["identity"], identities)))

    @property
    def of_people(self) -> pa.Table:
        return self.table.filter(pc.field("kind") == KINDS[PERSON])

    @property
    def kinds(self) -> Ints:
        """Each row's place in `KINDS`."""
        return np.asarray(pc.index_in(self.table["kind"], pa.array(KINDS)), np.int64)

    @property
    def dates(self) -> tuple[Floats, Floats]:
        """Each row's start and end where they are real dates, and otherwise NaN."""
        dated = has_true_date(self.table)
        start, end = (np.where(dated, numbers(self.table[name]), np.nan) for name in ("start", "end"))
        return start, end
