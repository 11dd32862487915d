"""A set of crops, and their vectors."""

from collections.abc import Container
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from crosscam.core.arrays import Bools, Floats, Ints, renumber
from crosscam.core.layout import Layout
from crosscam.core.links import ENDS, TrackKey, track_keys
from crosscam.core.pictures import content_digest
from crosscam.core.tables import numbers

SPLITS = ("train", "query", "gallery")

#: One of a tracker's boxes: its frame in the video (from 1) and in the track file, and seconds since the clip's start.
BOX = pa.struct(
    {"frame": pa.int32(), "source_frame": pa.int32()}
    | dict.fromkeys(("seconds", "left", "top", "width", "height"), pa.float32())
)

#: The columns that crosscam understands. Any others travel along untouched.
COLUMNS = pa.schema(
    {
        "path": pa.string(),
        "camera": pa.string(),
        "track": pa.string(),
        "person": pa.string(),
        "split": pa.string(),
        "time": pa.float64(),
        "clip": pa.string(),
        "frame": pa.int64(),
        "source_track": pa.string(),
        # The rest are crosscam's own, and never read from a user's table.
        "clock": pa.string(),
        "first_frame": pa.int64(),
        "last_frame": pa.int64(),
        "track_start": pa.float64(),
        "track_end": pa.float64(),
        "clip_id": pa.string(),
        "cut_id": pa.string(),
        "content": pa.string(),
        "tracklet_frame": pa.int64(),
        "crop_quality": pa.float32(),
        "crop_permanence": pa.float32(),
        "clip_start": pa.float64(),
        "clip_doubtful_start": pa.bool_(),
        "clip_time": pa.float64(),
        "clip_track_start": pa.float64(),
        "clip_track_end": pa.float64(),
        "clip_width": pa.int64(),
        "clip_height": pa.int64(),
        "clip_detected": pa.bool_(),
        "track_boxes": pa.list_(BOX),
        "camera_condition": pa.int64(),
    }
)
#: Where in its frame an ingested crop was cut.
CROP_BOX = ("left", "top", "width", "height")
OWN_COLUMNS = (*COLUMNS.names[COLUMNS.names.index("clock") :], "embedding", "colour_histogram")


def encode(column: pa.ChunkedArray) -> tuple[Ints, list[str]]:
    """Number a text column's values in sorted order, with -1 for a missing one. Also returns the values."""
    names = pc.unique(column).drop_null().sort()
    return pc.index_in(column, names).fill_null(-1).to_numpy().astype(np.int64), names.to_pylist()


def clearest(quality: Floats) -> Bools:
    """The crops to estimate statistics from: the clear ones, or all where those are few."""
    clear = quality == 1
    return clear if 4 * clear.sum() >= len(clear) else np.ones(len(clear), bool)


@dataclass(frozen=True)
class Crops:
    """One row a crop. Cameras and tracks are numbered by their sorted labels, whatever the rows' order."""

    table: pa.Table
    #: False where the data named no tracks, so that each crop was made its own.
    tracked: bool = True
    #: What site.toml states, or None for data that did not come from FOOTAGE.
    layout: Layout | None = None

    @classmethod
    def from_columns(cls, **columns: Any) -> Crops:
        return cls(pa.table(columns, schema=pa.schema(COLUMNS.field(name) for name in columns)))

    def __len__(self) -> int:
        return len(self.table)

    def has(self, name: str) -> bool:
        """Whether the column exists and holds any value."""
        return name in self.table.column_names and self.table[name].null_count < len(self)

    def column(self, name: str) -> pa.ChunkedArray:
        """One of `COLUMNS`; all null where the data lacks it."""
        if name in self.table.column_names:
            return self.table[name]
        return pa.chunked_array([pa.nulls(len(self), COLUMNS.field(name).type)])

    def numbers(self, name: str) -> Floats:
        """A numeric column, with NaN for what is missing."""
        return numbers(self.column(name))

    def with_column(self, name: str, values: Any) -> Crops:
        """With one of `COLUMNS` replaced or added."""
        field, names = COLUMNS.field(name), self.table.column_names
        column = pa.array(values, field.type)
        if name in names:
            return replace(self, table=self.table.set_column(names.index(name), field, column))
        return replace(self, table=self.table.append_column(field, column))

    def with_contents(self) -> Crops:
        """With `content`, for which the pictures are read unless `ingest` has given it."""
        return self if self.has("content") else self.with_column("content", list(map(content_digest, self.paths)))

    def take(self, rows: Ints | Bools) -> Crops:
        positions = np.flatnonzero(rows) if rows.dtype == bool else rows
        return replace(self, table=self.table.take(positions))

    def in_split(self, *names: str) -> Bools:
        """Which rows lie in these splits. A row without a split trains."""
        return np.asarray(pc.is_in(self.column("split").fill_null("train"), pa.array(names)))

    def in_tracks(self, keys: Container[TrackKey]) -> Bools:
        return np.array([key in keys for key in self.track_keys], bool)[self.tracks]

    def anonymous(self) -> Crops:
        """Without the person, or any of the user's own columns, which might stand for the person."""
        own = {*COLUMNS.names, *(CROP_BOX if self.has("clip_id") else ())} - {"person"}
        kept = [name for name in self.table.column_names if name in own]
        return replace(self, table=self.table.select(kept))

    @cached_property
    def paths(self) -> list[str]:
        return list(self.table["path"].to_pylist())

    @cached_property
    def _encoded_cameras(self) -> tuple[Ints, list[str]]:
        return encode(self.table["camera"])

    @property
    def cameras(self) -> Ints:
        return self._encoded_cameras[0]

    @property
    def camera_names(self) -> list[str]:
        return self._encoded_cameras[1]

    @cached_property
    def tracks(self) -> Ints:
        """Each crop's track, numbered across the site, camera after camera."""
        labels, names = encode(self.table["track"])
        return renumber(self.cameras * len(names) + labels)

    @cached_property
    def first_rows(self) -> Ints:
        """Each track's first row."""
        return np.unique(self.tracks, return_index=True)[1]

    @cached_property
    def tracklets(self) -> Ints:
        """Each crop's tracklet, numbered track after track, and in order of time. A table's track is one tracklet."""
        frames = self.column("tracklet_frame").fill_null(0).to_numpy()
        return renumber(self.tracks * (frames.max(initial=0) + 1) + frames)

    @cached_property
    def tracklet_rows(self) -> Ints:
        """Each tracklet's first row."""
        return np.unique(self.tracklets, return_index=True)[1]

    @cached_property
    def quality(self) -> Floats:
        """From 0 to 1: how much of a person each crop shows. A table's crops are taken to be clear."""
        return np.nan_to_num(self.numbers("crop_quality"), nan=1)

    @cached_property
    def track_keys(self) -> list[TrackKey]:
        return track_keys(self.table.select(["camera", "track"]).take(self.first_rows))

    def pairs_in(self, table: pa.Table) -> Ints:
        """(rows, 2): the numbers of the two tracks that each row names, with -1 for one that is not here."""
        numbers = {key: number for number, key in enumerate(self.track_keys)}
        return np.array([[numbers.get(key, -1) for key in track_keys(table, end)] for end in ENDS], np.int64).T

    @cached_property
    def people(self) -> Ints:
        """Each crop's true person, or -1. For supervised training and scoring alone."""
        return encode(self.column("person"))[0]


@dataclass(frozen=True)
class Embeddings:
    """Crops with one unit vector each."""

    crops: Crops
    vectors: Floats

    def __post_init__(self) -> None:
        if self.vectors.ndim != 2 or len(self.vectors) != len(self.crops):
            raise ValueError(f"{len(self.crops)} crops cannot have vectors of shape {self.vectors.shape}")

    def take(self, rows: Ints | Bools) -> Embeddings:
        return Embeddings(self.crops.take(rows), self.vectors[rows])
