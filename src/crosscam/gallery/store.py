"""The INDEX folder. docs/files.md describes its layout."""

import hashlib
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from crosscam.core.arrays import Bools, Floats, Ints, Pixels, spread, unit
from crosscam.core.crops import Crops, Embeddings
from crosscam.core.descriptors import COLOUR_BINS, AppearanceFeatures, Descriptors, pooled
from crosscam.core.errors import InputError
from crosscam.core.files import Change, inside, read_manifest, recover, refusing_damage, write_json
from crosscam.core.findings import CameraPair, HeadCount
from crosscam.core.layout import Layout
from crosscam.core.links import ANSWER_COLUMNS, ENDS, KINDS, PERSON, Links, track_keys
from crosscam.core.spans import SPAN_COLUMNS, conformed, locate
from crosscam.core.tracks import Tracks
from crosscam.core.trajectories import Trajectories
from crosscam.gallery.labels import LABEL_COLUMNS, spans_of_labels
from crosscam.gallery.migration import upgraded

FORMAT = 4
MANIFEST = "index.json"
MODEL = "model"
CROPS, THUMBNAILS = "crops", "thumbnails"
LINKS, ANSWERS, FORGOTTEN = "links.parquet", "answers.parquet", "forgotten.parquet"
LABELS = "labels.parquet"
VECTORS, COLOURS = "embedding", "colour_histogram"

THUMBNAIL_COLUMNS = pa.schema({"camera": pa.string(), "track": pa.string(), "frame": pa.int64(), "jpeg": pa.binary()})
_SHOWN_THUMBNAILS = 3


@dataclass
class Manifest:
    #: The SHA-256 of the model's weights.
    model: str
    #: For each camera, how many tracks its frozen statistics were estimated from.
    cameras: dict[str, int]
    #: Every part file under crops/ and thumbnails/, so that a lost one is noticed.
    parts: list[str]
    next_part: int = 1
    next_identity: int = 1
    forgotten_identities: list[int] = field(default_factory=list)
    #: What site.toml stated, as `Layout` dumps it.
    layout: dict[str, Any] = field(default_factory=dict)
    #: From the latest linking: each `CameraPair`, and the `HeadCount`.
    camera_pairs: list[dict[str, Any]] = field(default_factory=list)
    head_count: dict[str, int] | None = None
    format: int = FORMAT


def statistics_file(camera: str) -> str:
    """A camera's name is the user's text, so it never becomes a file's name."""
    return f"statistics/{hashlib.sha256(camera.encode()).hexdigest()[:16]}.safetensors"


class Index:
    """Reads an INDEX, and stages changes to it. A writer must own the folder, and call `save` last."""

    def __init__(self, folder: Path, manifest: Manifest) -> None:
        self.folder, self.manifest = folder, manifest

    @classmethod
    def open(cls, folder: Path) -> "Index":
        recover(folder)
        fields = read_manifest(folder / MANIFEST, "INDEX", FORMAT)
        with refusing_damage(folder / MANIFEST):
            return cls(folder, Manifest(**fields))

    def _parts(self, kind: str) -> list[str]:
        return [name for name in self.manifest.parts if name.startswith(f"{kind}/")]

    def _read(self, name: str, *without: str) -> pa.Table:
        path = inside(self.folder, name)
        with refusing_damage(path), pq.ParquetFile(path, page_checksum_verification=True) as file:
            return file.read([column for column in file.schema_arrow.names if column not in without])

    def _read_optional(self, name: str, schema: pa.Schema) -> pa.Table:
        if not (self.folder / name).exists():
            return schema.empty_table()
        return conformed(upgraded(self._read(name)) if name in (LINKS, FORGOTTEN) else self._read(name), schema)

    def crops(self, boxes: bool = True) -> Crops:
        """Every crop, without its vector, and with its stretch of the track's `boxes` if they are wanted."""
        left_out = (VECTORS, COLOURS, *(() if boxes else ("track_boxes",)))
        parts = [self._read(name, *left_out) for name in self._parts(CROPS)]
        table = pa.concat_tables(parts) if parts else Crops.from_columns(path=[], camera=[], track=[], content=[]).table
        with refusing_damage(self.folder / MANIFEST):
            return Crops(table, layout=Layout.model_validate(self.manifest.layout))

    def features(self, column: str) -> Iterator[Floats]:
        """(crops, width) for part after part: `VECTORS` or `COLOURS`. A crop of format 3 has zeros for colours."""
        for name in self._parts(CROPS):
            path = inside(self.folder, name)
            with refusing_damage(path), pq.ParquetFile(path, page_checksum_verification=True) as file:
                if column in file.schema_arrow.names:
                    rows = file.read([column])[column].combine_chunks()
                    yield rows.flatten().to_numpy().reshape(len(rows), -1).astype(np.float32, copy=False)
                else:
                    yield np.zeros((file.metadata.num_rows, COLOUR_BINS), np.float32)

    def appearance(self, crops: Crops) -> AppearanceFeatures:
        """Given `crops()`."""
        return AppearanceFeatures(
            *(Descriptors.of(self.features(name), crops.tracklets, crops.quality) for name in (VECTORS, COLOURS))
        )

    def mean_vectors(self, groups: Ints, examples: int = 0) -> tuple[Floats, Floats]:
        """Given each crop's group: each group's mean vector at unit length, and a spread of single crops' vectors."""
        sums, single = pooled(self.features(VECTORS), groups, np.ones(len(groups)), spread(len(groups), examples))
        return unit(sums), single

    def thumbnails(self, spans: pa.Table) -> list[list[bytes]]:
        """Up to three JPEGs for each span."""
        found: list[list[bytes]] = [[] for _ in range(len(spans))]
        for name in self._parts(THUMBNAILS):
            part = self._read(name)
            owners, rows = locate(spans, Crops(part))
            for owner, jpeg in zip(owners.tolist(), part["jpeg"].take(rows).to_pylist(), strict=True):
                found[owner].append(jpeg)
        return [[jpegs[at] for at in spread(len(jpegs), _SHOWN_THUMBNAILS)] for jpegs in found]

    def camera_pairs(self) -> list[CameraPair]:
        with refusing_damage(self.folder / MANIFEST):
            return [CameraPair(**fields) for fields in self.manifest.camera_pairs]

    def labels(self) -> pa.Table:
        """Every label that a track with boxes, or a part of one, was ever given."""
        return self._read_optional(LABELS, LABEL_COLUMNS)

    def links(self) -> Links:
        return Links(self._read_optional(LINKS, Links.COLUMNS), self.manifest.next_identity)

    def tracks(self, crops: Crops) -> pa.Table:
        """Given `crops()`: the latest links, then a row with no identity for each track that came after them."""
        links = self.links().table
        later = crops.take(~crops.in_tracks(set(track_keys(links, ("camera", "data_track")))))
        times, firsts = Tracks.of(later), later.anonymous().take(later.first_rows).table
        columns = {name: firsts[name] for name in firsts.column_names} | {"data_track": firsts["track"]}
        columns |= {name: pa.array(getattr(times, name).round(3), from_pandas=True) for name in ("start", "end")}
        columns |= {"kind": pa.repeat(KINDS[PERSON], len(firsts))}
        return pa.concat_tables([links, conformed(pa.table(columns), Links.COLUMNS)])

    def answers(self) -> pa.Table:
        return self._read_optional(ANSWERS, ANSWER_COLUMNS)

    def forgotten(self) -> pa.Table:
        """Spans."""
        return self._read_optional(FORGOTTEN, SPAN_COLUMNS)

    def put(self, change: Change, name: str, table: pa.Table) -> None:
        text = [column.name for column in table.schema if pa.types.is_string(column.type)]
        pq.write_table(table, change.put(name), use_dictionary=text, write_page_checksum=True)

    def put_links(self, change: Change, links: Links, head_count: HeadCount, camera_pairs: list[CameraPair]) -> None:
        self.put(change, LINKS, links.table)
        self.manifest.next_identity = links.next_identity
        self.manifest.head_count, self.manifest.camera_pairs = asdict(head_count), list(map(asdict, camera_pairs))

    def add_part(self, change: Change, kind: str, table: pa.Table) -> None:
        name = f"{kind}/part-{self.manifest.next_part:06d}.parquet"
        self.put(change, name, table)
        self.manifest.parts.append(name)
        self.manifest.next_part += 1

    def add_crops(self, change: Change, embeddings: Embeddings, colours: Pixels) -> None:
        table = embeddings.crops.table.append_column(VECTORS, _as_lists(embeddings.vectors))
        self.add_part(change, CROPS, table.append_column(COLOURS, _as_lists(colours)))

    def rewrite(
        self, change: Change, kind: str, keep: Callable[[Crops], Bools], columns: pa.Schema | None = None
    ) -> None:
        """Keep some rows of each part, and give the crops' parts these columns. Others stay untouched."""
        for name in self._parts(kind):
            labels = self._read(name, VECTORS, COLOURS, "jpeg")
            kept = keep(Crops(labels))
            if not kept.any():
                change.delete(name)
                self.manifest.parts.remove(name)
            elif columns is not None and not columns.equals(labels.schema):
                widened = pa.concat_tables([columns.empty_table(), self._read(name)], promote_options="permissive")
                self.put(change, name, widened.filter(kept))
            elif not kept.all():
                self.put(change, name, self._read(name).filter(kept))

    def drop_links(self, change: Change, crops: Crops, going: Bools) -> None:
        """Remove the links and answers that name any of the held `crops` that are `going`."""
        links, answers = self.links().table, self.answers()

        def named(spans: pa.Table) -> Bools:
            owners, rows = locate(spans, crops)
            return np.bincount(owners, going[rows], len(spans)) > 0

        paths, issued = Trajectories.of(crops), self.labels()
        ends = [named(spans_of_labels(track_keys(answers, end), issued, crops, paths)) for end in ENDS]
        for name, table, gone in ((LINKS, links, named(links)), (ANSWERS, answers, ends[0] | ends[1])):
            if gone.any():
                self.put(change, name, table.filter(~gone))

    def save(self, change: Change) -> None:
        write_json(change.put(MANIFEST), asdict(self.manifest) | {"format": FORMAT})


def _as_lists(rows: Floats | Pixels) -> pa.FixedSizeListArray:
    return pa.FixedSizeListArray.from_arrays(pa.array(rows.ravel()), rows.shape[1])


def concatenate(held: pa.Table, given: pa.Table) -> pa.Table:
    """With every column of either, since Parquet readers expect all parts to have the same."""
    try:
        return pa.concat_tables([held, given], promote_options="permissive")
    except pa.ArrowException as error:
        raise InputError(f"A column's type differs from the INDEX's ({error}). Convert or rename it.") from None
