"""Who each track is believed to be, and what a user has said about it."""

from dataclasses import dataclass
from typing import ClassVar

import pyarrow as pa
import pyarrow.compute as pc

#: A track's camera and label.
TrackKey = tuple[str, str]

#: A table of pairs of tracks names its two ends thus.
ENDS = (("camera", "track"), ("other_camera", "other_track"))

ANSWER_COLUMNS = pa.schema({name: pa.string() for end in ENDS for name in end} | {"same": pa.bool_()})


#: Someone who can be told from others; too little to say who; furniture and the like.
KINDS = ("person", "scrap", "scenery")
PERSON, SCRAP, SCENERY = range(len(KINDS))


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
        }
    )

    table: pa.Table
    #: The lowest id that no identity has ever had.
    next_identity: int

    @property
    def of_people(self) -> pa.Table:
        return self.table.filter(pc.field("kind") == KINDS[PERSON])

    def identities(self) -> dict[TrackKey, int]:
        return dict(zip(track_keys(self.table), self.table["identity"].to_pylist(), strict=True))
