"""The DATA folder that `ingest` writes: one folder a clip, each whole or absent."""

import hashlib
import json
import os
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from crosscam.core.anchors import anchored
from crosscam.core.arrays import members
from crosscam.core.clips import ClipRecord, format_1_cut_id, placed, with_clip_times
from crosscam.core.crops import COLUMNS, CROP_BOX, Crops
from crosscam.core.errors import InputError
from crosscam.core.files import inside, read_manifest, refusing_damage, replacing, text_lines, write_json
from crosscam.core.labels import normal, with_normal_labels
from crosscam.core.layout import Layout
from crosscam.core.pictures import digest_of
from crosscam.core.tables import conformed
from crosscam.core.transactions import changing, recover
from crosscam.datasets.folders import subfolders
from crosscam.datasets.sheet import write_sheet

FORMAT = 2
FORMATS = range(1, FORMAT + 1)
MANIFEST = "data.json"
CLIPS = "clips"
#: Where a clip is cut, before it takes its place.
SCRATCH = ".cutting"
#: Clips that are being detected, and the detector as it was compiled for this site.
SPOOLS, DETECTOR = ".detecting", "detector"
RECORD, TABLE, PICTURES, SHEET, DETECTED = "clip.json", "crops.parquet", "crops", "sheet.jpg", "tracks.txt"

SCHEMA = pa.schema(
    [field for field in COLUMNS if field.name not in ("person", "split", "camera_condition")]
    + [(name, pa.int64()) for name in CROP_BOX]
)


@dataclass(frozen=True)
class Ingested:
    """Ingested DATA, of which a clip's table is read only when it is asked for."""

    #: By id. A site also has records of clips whose folders were deleted.
    records: dict[str, ClipRecord]
    homes: dict[str, Path]
    layout: Layout

    @classmethod
    def open(cls, folder: Path) -> Ingested:
        recover(folder)
        manifest = read_manifest(folder / MANIFEST, "DATA", FORMATS)
        if not manifest.get("whole"):
            raise InputError(f"Ingesting into {folder} has not finished. Run that command again.")
        with refusing_damage(folder / MANIFEST):
            return replace(cls.found_in(folder), layout=Layout.model_validate(manifest.get("layout", {})))

    @classmethod
    def found_in(cls, folder: Path) -> Ingested:
        """The clips that are whole, in a folder that may be unfinished, partly deleted or absent."""
        records, homes = {}, {}
        for home in subfolders(folder.resolve() / CLIPS) if (folder / CLIPS).is_dir() else ():
            if all((home / name).exists() for name in (RECORD, TABLE, PICTURES)):
                with refusing_damage(home / RECORD):
                    record = _record_of(json.loads((home / RECORD).read_bytes()))
                records[record.id], homes[record.id] = record, home
        return cls(records, homes, Layout())

    def crops(self, clips: Iterable[str] | None = None) -> Crops:
        """Those of the clips with these ids, or of all."""
        tables = [SCHEMA.empty_table()]
        for each in self.homes if clips is None else clips:
            table = read_table(self.homes[each], self.records[each])
            paths = pc.binary_join_element_wise(str(self.homes[each] / PICTURES), table["path"], os.sep)
            tables.append(table.set_column(0, "path", paths))
        return Crops(pa.concat_tables(tables), layout=self.layout)


def slug(camera: str, clip: str) -> str:
    """A name for a clip's folder that is safe on every system, whatever the user's text holds."""
    readable = re.sub(r"[^A-Za-z0-9]+", "-", f"{camera} {clip}").strip("-")[:60]
    return f"{readable or 'clip'}-{hashlib.sha256(f'{camera}/{clip}'.encode()).hexdigest()[:8]}"


def first_id(camera: str, clip: str, sampled_digest: str) -> str:
    """The id of a recording that is first met under this name, with this digest of its size and its middle."""
    return digest_of(f"{slug(camera, clip)} {sampled_digest}".encode())


def _record_of(fields: dict[str, Any]) -> ClipRecord:
    if "id" in fields:
        return ClipRecord(**fields)
    record = ClipRecord(first_id(fields["camera"], fields["clip"], fields.pop("frames_digest")), **fields)  # Format 1.
    return replace(record, camera=normal(record.camera), clip=normal(record.clip), cut_id=format_1_cut_id(record))


def mark(folder: Path, whole: bool, layout: Layout) -> None:
    write_json(folder / MANIFEST, {"format": FORMAT, "whole": whole, "layout": layout.model_dump()})


def read_table(home: Path, record: ClipRecord) -> pa.Table:
    with refusing_damage(home / TABLE), pq.ParquetFile(home / TABLE) as file:
        table = with_normal_labels(file.read())
        return conformed(table if "clip_time" in table.column_names else with_clip_times(table, [record]), SCHEMA)


def write_clip(home: Path, table: pa.Table, record: ClipRecord) -> None:
    """Describe the pictures that lie in the clip's folder. The record goes last, as the mark of a change."""
    crops = Crops(table)
    captions = [f"id {name}" for name in table["source_track"].to_pylist()]
    tracks = sorted(members(crops.tracks), key=lambda rows: int(rows[0]))
    with replacing(home / SHEET) as scratch:
        write_sheet(
            scratch,
            [(captions[rows[0]], [home / PICTURES / crops.paths[row] for row in rows]) for rows in tracks],
        )
    with replacing(home / TABLE) as scratch:
        pq.write_table(table, scratch)
    write_json(home / RECORD, asdict(record))


def revise(folder: Path, data: Ingested, records: Iterable[ClipRecord]) -> None:
    """Put these records in place of those in `data`, all or none, with their tables' names and times to match."""
    with changing(folder) as change:
        for record in records:
            if (home := data.homes.get(record.id)) and record != (old := data.records[record.id]):
                write_json(change.put(f"{CLIPS}/{home.name}/{RECORD}"), asdict(record))
                if record.placement != old.placement:
                    table = placed(read_table(home, old), {record.id: record})
                    pq.write_table(table, change.put(f"{CLIPS}/{home.name}/{TABLE}"))
            data.records[record.id] = record


def remove_forgotten(data: Ingested, forgotten: pa.Table) -> int:
    """Delete the pictures, rows and detections under these anchors. Returns the number of crops."""
    removed = 0
    for each, count in Counter(forgotten["clip_id"].to_pylist()).items():
        if each not in data.homes or (record := data.records[each]).forgotten == count:
            continue
        home, table = data.homes[each], read_table(data.homes[each], record)
        going = anchored(forgotten.filter(pc.field("clip_id") == each), Crops(table))
        gone, kept = table.filter(going), table.filter(~going)
        for name in gone["path"].to_pylist():
            inside(home / PICTURES, name).unlink(missing_ok=True)
        if record.detected:
            remove_detections(home, _detections(gone))
        data.records[each] = replace(record, tracks=len(pc.unique(kept["track"])), crops=len(kept), forgotten=count)
        write_clip(home, kept, data.records[each])
        removed += len(gone)
    return removed


def _detections(crops: pa.Table) -> set[tuple[int, int]]:
    """The frame and id of each box that these crops stand for. One of format 1 stands for its whole track."""
    found = set()
    for row in crops.select(["source_track", "first_frame", "last_frame", "track_boxes"]).to_pylist():
        frames = [box["frame"] for box in row["track_boxes"] or ()] or range(row["first_frame"], row["last_frame"] + 1)
        found |= {(frame, int(row["source_track"])) for frame in frames}
    return found


def remove_detections(home: Path, unwanted: set[tuple[int, int]]) -> None:
    """From a clip's detected tracks, drop the boxes with these frames and ids."""
    if unwanted and (home / DETECTED).exists():
        kept = [line for _, line in text_lines(home / DETECTED) if tuple(map(int, line.split(",")[:2])) not in unwanted]
        with replacing(home / DETECTED) as scratch:
            scratch.write_text("".join(kept), encoding="utf-8")
