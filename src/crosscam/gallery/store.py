"""The INDEX folder. docs/files.md describes its layout."""

import json
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import asdict
from functools import cached_property
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from crosscam.core.anchors import ANCHOR_COLUMNS
from crosscam.core.arrays import Bools, Floats, Pixels
from crosscam.core.clips import ClipRecord
from crosscam.core.crops import Crops, Embeddings
from crosscam.core.descriptors import COLOUR_BINS, AppearanceFeatures, Descriptors
from crosscam.core.errors import InputError
from crosscam.core.files import inside, read_manifest, refusing_damage, write_json
from crosscam.core.labels import with_normal_labels
from crosscam.core.links import ANSWER_COLUMNS, CORRECTION_COLUMNS, Links
from crosscam.core.pictures import digest_of
from crosscam.core.tables import conformed, with_columns
from crosscam.core.transactions import Change, changing, owning, read_consistently
from crosscam.gallery.labels import LABEL_COLUMNS
from crosscam.gallery.manifest import (
    ANSWERS,
    CLIPS,
    CORRECTIONS,
    CROPS,
    FORGOTTEN,
    FORMAT,
    FORMATS,
    LABELS,
    LINKS,
    MANIFEST,
    THUMBNAILS,
    Manifest,
    Part,
)
from crosscam.gallery.migration import migrate, upgraded_part

VECTORS, COLOURS, JPEG = "embedding", "colour_histogram", "jpeg"

_SCHEMAS = {LINKS: Links.COLUMNS, LABELS: LABEL_COLUMNS, ANSWERS: ANSWER_COLUMNS, FORGOTTEN: ANCHOR_COLUMNS}
_SCHEMAS[CORRECTIONS] = CORRECTION_COLUMNS
_THUMBNAIL_GROUP_ROWS, _SMALL_PART_ROWS = 256, 5000


class Index:
    """An INDEX, for reading. Use it inside `read`, or while you own the folder, so that nobody changes it meanwhile."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._tables: dict[str, pa.Table] = {}
        fields = read_manifest(folder / MANIFEST, "INDEX", FORMATS)
        with refusing_damage(folder / MANIFEST):
            if fields["format"] == FORMAT:
                self.manifest = Manifest.model_validate(fields)
            else:
                self.manifest, self.clips, self._tables = migrate(fields, self._read_if_there)

    @classmethod
    def read[ResultT](cls, folder: Path, job: Callable[[Index], ResultT]) -> ResultT:
        """What `job` makes of one version of the INDEX, whatever a writer does meanwhile."""
        return read_consistently(folder / MANIFEST, lambda: job(cls(folder)))

    def path(self, name: str) -> Path:
        return inside(self.folder, name)

    @cached_property
    def version(self) -> str:
        """What is made from the INDEX keeps this, to tell later whether it is out of date."""
        return digest_of(self.manifest.model_dump_json().encode())

    @cached_property
    def clips(self) -> dict[str, ClipRecord]:
        """By id, the records of the clips that its crops came from."""
        with refusing_damage(self.folder / CLIPS):
            return {fields["id"]: ClipRecord(**fields) for fields in json.loads((self.folder / CLIPS).read_bytes())}

    def table(self, name: str) -> pa.Table:
        """The links, labels, answers or forgotten anchors."""
        if name not in self._tables:
            found = self._read(name) if self.path(name).exists() else _SCHEMAS[name].empty_table()
            self._tables[name] = conformed(found, _SCHEMAS[name])
        return self._tables[name]

    def links(self) -> Links:
        return Links(self.table(LINKS))

    @property
    def is_linked(self) -> bool:
        return LINKS in self._tables or self.path(LINKS).exists()

    def parts(self, kind: str = CROPS, clips: Collection[str] | None = None) -> list[Part]:
        """Those of crops or of thumbnails that hold any of these `clips`, by id; by default, all."""
        found = [part for part in self.manifest.parts if part.name.startswith(f"{kind}/")]
        return found if clips is None else [part for part in found if any(each in clips for each in part.clips)]

    def _read(self, name: str, *without: str) -> pa.Table:
        with self.opened(name) as file:
            return file.read([column for column in file.schema_arrow.names if column not in without])

    def _read_if_there(self, name: str) -> pa.Table | None:
        return with_normal_labels(self._read(name, VECTORS, JPEG)) if "/" in name or self.path(name).exists() else None

    @contextmanager
    def opened(self, name: str) -> Iterator[pq.ParquetFile]:
        path = self.path(name)
        with refusing_damage(path), pq.ParquetFile(path, page_checksum_verification=True) as file:
            yield file

    def rows(self, part: Part, *without: str) -> pa.Table:
        """A part's table, less these columns."""
        table = upgraded_part(with_normal_labels(self._read(part.name, *without)), self.clips)
        if part.condition is None or "camera_condition" in table.column_names:
            return table
        return with_columns(table, camera_condition=np.full(len(table), part.condition))

    def crops(self, parts: Iterable[Part] | None = None, boxes: bool = True) -> Crops:
        """Those of these parts, or of all, without their vectors. Their tracks' `boxes` may be left out too."""
        left_out = (VECTORS, COLOURS, *(() if boxes else ("track_boxes",)))
        tables = [self.rows(part, *left_out) for part in (self.parts() if parts is None else parts)]
        empty = Crops.from_columns(path=[], camera=[], track=[], content=[]).table
        return Crops(concatenate(*tables or [empty]), layout=self.manifest.layout)

    def features(self, column: str, parts: Iterable[Part] | None = None) -> Iterator[Floats]:
        """(crops, width) for part after part: `VECTORS` or `COLOURS`. A crop of format 3 has zeros for colours."""
        for part in self.parts() if parts is None else parts:
            with self.opened(part.name) as file:
                if column in file.schema_arrow.names:
                    yield as_rows(file.read([column])[column]).astype(np.float32, copy=False)
                else:
                    yield np.zeros((part.rows, COLOUR_BINS), np.float32)

    def appearance(
        self, crops: Crops, parts: list[Part] | None = None, kept: Bools | None = None
    ) -> AppearanceFeatures:
        """Of `crops`, which are the `kept` rows of these `parts`; by default, all rows of all."""
        parts = self.parts() if parts is None else parts
        kept = np.ones(len(crops), bool) if kept is None else kept
        masks = np.split(kept, np.cumsum([part.rows for part in parts])[:-1])

        def described(column: str) -> Descriptors:
            arrays = (
                array if mask.all() else array[mask]
                for array, mask in zip(self.features(column, parts), masks, strict=True)
            )
            return Descriptors.of((array for array in arrays if len(array)), crops.tracklets, crops.quality)

        return AppearanceFeatures(described(VECTORS), described(COLOURS))


class IndexWriter(Index):
    """An INDEX as it will be once `editing` ends. It reads what it has written."""

    def __init__(self, folder: Path, change: Change) -> None:
        self.change = change
        if (folder / MANIFEST).exists():
            super().__init__(folder)
        else:
            self.folder, self.manifest, self.clips, self._tables = folder, Manifest(), {}, {}
        # So far, only a new or a migrated INDEX has tables or clips in memory.
        self._changed = {*self._tables, CLIPS} if "clips" in vars(self) else set()
        self._before = self.manifest.model_dump_json()

    def path(self, name: str) -> Path:
        return self.change.current(name)

    def put(self, name: str, table: pa.Table) -> None:
        """Replace the links, labels, answers or forgotten anchors."""
        if not table.equals(self.table(name)) or (name == LINKS and not self.path(LINKS).exists()):
            self._tables[name] = table
            self._changed.add(name)

    def put_identities(self, identities: list[int]) -> None:
        """One for each row of the links."""
        self.put(LINKS, Links.sorted(with_columns(self.table(LINKS), identity=pa.array(identities, pa.int64()))).table)

    def put_clips(self, records: dict[str, ClipRecord]) -> None:
        if (clips := self.clips | records) != self.clips:
            self.clips = clips
            self._changed.add(CLIPS)

    def add_part(self, kind: str, table: pa.Table, condition: int | None = None) -> None:
        self._write_part(f"{kind}/part-{self.manifest.next_part:06d}.parquet", table, condition)
        self.manifest.next_part += 1

    def add_crops(self, embeddings: Embeddings, colours: Pixels, condition: int) -> None:
        """Parquet readers expect all parts to have the same columns, so the others are given any new ones."""
        table = embeddings.crops.with_column("camera_condition", np.full(len(colours), condition)).table
        table = with_columns(table, **{VECTORS: _as_lists(embeddings.vectors), COLOURS: _as_lists(colours)})
        if parts := self.parts():
            with self.opened(parts[0].name) as file:
                held = file.schema_arrow
            table = concatenate(held.empty_table(), table)
            for part in parts if not table.schema.equals(held) else ():
                old = self.rows(part)
                if COLOURS not in old.column_names:
                    old = old.append_column(COLOURS, _as_lists(np.zeros((len(old), COLOUR_BINS), np.uint8)))
                self.replace_part(part, concatenate(table.schema.empty_table(), old))
        self.add_part(CROPS, table, condition)

    def replace_part(self, part: Part, table: pa.Table) -> None:
        if len(table):
            self._write_part(part.name, table, part.condition)
        else:
            self.change.delete(part.name)
            self.manifest.parts = [each for each in self.manifest.parts if each.name != part.name]

    def merge_small_parts(self) -> None:
        """Each kind's last two, so that saving every few minutes does not leave thousands of files."""
        for condition in {part.condition for part in self.manifest.parts}:
            last = [part for part in self.manifest.parts if part.condition == condition][-2:]
            if len(last) == 2 and last[0].rows + last[1].rows <= _SMALL_PART_ROWS:
                both = concatenate(*map(self.rows, last))
                self.replace_part(last[0], both[:0])
                self.replace_part(last[1], both)

    def remove(self, parts: Iterable[Part], going: Callable[[Crops], Bools]) -> Crops:
        """Take some rows out of these parts, and return them without their vectors or pictures."""
        removed = []
        for part in list(parts):
            rows = Crops(self.rows(part, VECTORS, COLOURS, JPEG))
            if (gone := going(rows)).any():
                removed.append(rows.table.filter(gone))
                self.replace_part(part, rows.table[:0] if gone.all() else self.rows(part).filter(~gone))
        return Crops(concatenate(*removed)) if removed else self.crops([])

    def _write_part(self, name: str, table: pa.Table, condition: int | None) -> None:
        self._write(name, table, _THUMBNAIL_GROUP_ROWS if name.startswith(THUMBNAILS) else None)
        parts = {part.name: part for part in self.manifest.parts} | {name: Part.of(name, condition, Crops(table))}
        self.manifest.parts = list(parts.values())
        self._changed.add(MANIFEST)

    def _write(self, name: str, table: pa.Table, group_rows: int | None = None) -> None:
        text = [column.name for column in table.schema if pa.types.is_string(column.type)]
        pq.write_table(table, self.change.put(name), group_rows, use_dictionary=text, write_page_checksum=True)

    def save(self) -> None:
        for name in self._changed & _SCHEMAS.keys():
            self._write(name, self._tables[name])
        if CLIPS in self._changed:
            write_json(self.change.put(CLIPS), [asdict(record) for record in self.clips.values()])
        if self._changed or self.manifest.model_dump_json() != self._before:
            self.manifest.revision += 1
            self.change.put(MANIFEST).write_text(self.manifest.model_dump_json(), encoding="utf-8")


@contextmanager
def editing(folder: Path) -> Iterator[IndexWriter]:
    """Change an INDEX, or make one, all or nothing. If nothing changes, nothing is written."""
    with owning(folder, "INDEX", MANIFEST), changing(folder) as change:
        held = IndexWriter(folder, change)
        yield held
        held.save()


def as_rows(column: pa.ChunkedArray) -> Floats:
    """(rows, width), from a column of lists of one length."""
    return np.asarray(column.combine_chunks().flatten().to_numpy().reshape(len(column), -1))


def _as_lists(rows: Floats | Pixels) -> pa.FixedSizeListArray:
    return pa.FixedSizeListArray.from_arrays(pa.array(rows.ravel()), rows.shape[1])


def concatenate(*tables: pa.Table) -> pa.Table:
    """With every column of any."""
    try:
        return pa.concat_tables(tables, promote_options="permissive")
    except pa.ArrowException as error:
        raise InputError(f"A column's type differs from the INDEX's ({error}). Convert or rename it.") from None
