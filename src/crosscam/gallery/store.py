"""The INDEX folder. docs/files.md describes its layout."""

import hashlib
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from crosscam.core.arrays import Bools, Floats, spread, unit
from crosscam.core.crops import Crops, Embeddings
from crosscam.core.errors import InputError
from crosscam.core.files import Change, inside, read_manifest, recover, refusing_damage, write_json
from crosscam.core.links import ANSWER_COLUMNS, ENDS, Links, TrackKey, track_keys
from crosscam.core.tracks import sum_by

FORMAT = 3
MANIFEST = "index.json"
MODEL = "model"
CROPS, THUMBNAILS = "crops", "thumbnails"
LINKS, ANSWERS, FORGOTTEN = "links.parquet", "answers.parquet", "forgotten.parquet"

_KEYS = pa.schema({"camera": pa.string(), "track": pa.string()})
THUMBNAIL_COLUMNS = _KEYS.append(pa.field("jpeg", pa.binary()))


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

    def _read(self, name: str, without: str | None = None) -> pa.Table:
        path = inside(self.folder, name)
        with refusing_damage(path), pq.ParquetFile(path, page_checksum_verification=True) as file:
            return file.read([column for column in file.schema_arrow.names if column != without])

    def _read_optional(self, name: str, schema: pa.Schema) -> pa.Table:
        return self._read(name) if (self.folder / name).exists() else schema.empty_table()

    def crops(self) -> Crops:
        """Every crop, without its vector."""
        parts = [self._read(name, without="embedding") for name in self._parts(CROPS)]
        empty = Crops.from_columns(path=[], camera=[], track=[], content=[])
        return Crops(pa.concat_tables(parts)) if parts else empty

    def track_vectors(self, crops: Crops, examples: int = 0) -> tuple[Floats, Floats]:
        """Given `crops()`: each track's mean vector at unit length, and a spread of single crops' vectors."""
        sums, start = np.zeros((0, 0), np.float32), 0
        wanted, single = spread(len(crops), examples), []
        for name in self._parts(CROPS):
            column = self._read(name)["embedding"].combine_chunks()
            vectors, stop = column.flatten().to_numpy().reshape(len(column), -1), start + len(column)
            if not start:
                sums = np.zeros((len(crops.first_rows), vectors.shape[1]), np.float32)
            tracks, groups = np.unique(crops.tracks[start:stop], return_inverse=True)
            sums[tracks] += sum_by(groups, vectors, len(tracks))
            single.append(vectors[wanted[(wanted >= start) & (wanted < stop)] - start])
            start = stop
        return unit(sums), np.concatenate(single or [sums])

    def thumbnails(self, wanted: set[TrackKey]) -> dict[TrackKey, list[bytes]]:
        found: dict[TrackKey, list[bytes]] = {}
        for name in self._parts(THUMBNAILS):
            part = self._read(name)
            for row, key in enumerate(track_keys(part)):
                if key in wanted:
                    found.setdefault(key, []).append(part["jpeg"][row].as_py())
        return found

    def links(self) -> Links:
        return Links(self._read_optional(LINKS, Links.COLUMNS), self.manifest.next_identity)

    def answers(self) -> pa.Table:
        return self._read_optional(ANSWERS, ANSWER_COLUMNS)

    def forgotten(self) -> set[TrackKey]:
        return set(track_keys(self._read_optional(FORGOTTEN, _KEYS)))

    def put(self, change: Change, name: str, table: pa.Table) -> None:
        text = [column.name for column in table.schema if pa.types.is_string(column.type)]
        pq.write_table(table, change.put(name), use_dictionary=text, write_page_checksum=True)

    def put_links(self, change: Change, links: Links) -> None:
        self.put(change, LINKS, links.table)
        self.manifest.next_identity = links.next_identity

    def put_forgotten(self, change: Change, keys: set[TrackKey]) -> None:
        self.put(
            change,
            FORGOTTEN,
            pa.Table.from_pylist([dict(zip(_KEYS.names, key, strict=True)) for key in sorted(keys)], _KEYS),
        )

    def add_part(self, change: Change, kind: str, table: pa.Table) -> None:
        name = f"{kind}/part-{self.manifest.next_part:06d}.parquet"
        self.put(change, name, table)
        self.manifest.parts.append(name)
        self.manifest.next_part += 1

    def add_crops(self, change: Change, embeddings: Embeddings) -> None:
        values = pa.array(embeddings.vectors.ravel())
        column = pa.FixedSizeListArray.from_arrays(values, embeddings.vectors.shape[1])
        self.add_part(change, CROPS, embeddings.crops.table.append_column("embedding", column))

    def rewrite(
        self, change: Change, kind: str, keep: Callable[[Crops], Bools], columns: pa.Schema | None = None
    ) -> None:
        """Keep some rows of each part, and give the crops' parts these columns. Others stay untouched."""
        for name in self._parts(kind):
            labels = self._read(name, without="embedding" if kind == CROPS else "jpeg")
            kept = keep(Crops(labels))
            if not kept.any():
                change.delete(name)
                self.manifest.parts.remove(name)
            elif columns is not None and not columns.equals(labels.schema):
                widened = pa.concat_tables([columns.empty_table(), self._read(name)], promote_options="permissive")
                self.put(change, name, widened.filter(kept))
            elif not kept.all():
                self.put(change, name, self._read(name).filter(kept))

    def drop_mentions(self, change: Change, tracks: set[TrackKey]) -> None:
        """Remove these tracks' thumbnails, links and answers."""
        self.rewrite(change, THUMBNAILS, lambda part: ~part.in_tracks(tracks))
        for name, table, ends in ((LINKS, self.links().table, ENDS[:1]), (ANSWERS, self.answers(), ENDS)):
            named = np.array([[key in tracks for key in track_keys(table, end)] for end in ends], bool).any(axis=0)
            if named.any():
                self.put(change, name, table.filter(~named))

    def save(self, change: Change) -> None:
        write_json(change.put(MANIFEST), asdict(self.manifest) | {"format": FORMAT})


def concatenate(held: pa.Table, given: pa.Table) -> pa.Table:
    """With every column of either, since Parquet readers expect all parts to have the same."""
    try:
        return pa.concat_tables([held, given], promote_options="permissive")
    except pa.ArrowException as error:
        raise InputError(f"A column's type differs from the INDEX's ({error}). Convert or rename it.") from None
