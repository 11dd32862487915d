"""The DATA folder that `ingest` writes: one folder a clip, each whole or absent."""

import json
import math
import os
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from crosscam.core.arrays import members
from crosscam.core.crops import COLUMNS, Crops
from crosscam.core.errors import InputError
from crosscam.core.files import inside, read_manifest, refusing_damage, replacing, text_lines, write_json
from crosscam.core.layout import Layout
from crosscam.core.spans import conformed, covered
from crosscam.datasets.folders import subfolders
from crosscam.datasets.sheet import write_sheet

FORMAT = 2
MANIFEST = "data.json"
CLIPS = "clips"
RECORD, TABLE, PICTURES, SHEET, DETECTED = "clip.json", "crops.parquet", "crops", "sheet.jpg", "tracks.txt"

SCHEMA = pa.schema(
    [field for field in COLUMNS if field.name not in ("person", "split")]
    + [(name, pa.int64()) for name in ("left", "top", "width", "height")]
)


@dataclass(frozen=True)
class ClipRecord:
    camera: str
    clip: str
    #: Seconds and clock, as in `crosscam.core.times`. The start is None if unknown.
    start: float | None
    clock: str | None
    #: Digests of the frames, and of the track file and the settings that it was read with.
    frames_digest: str
    tracks_digest: str
    #: Whether crosscam detected the tracks.
    detected: bool
    tracks: int
    crops: int
    #: Boxes passed over, by reason.
    skipped: dict[str, int]
    notes: list[str]
    #: The DATA format that it was cut at. Format 1 kept no boxes but the crops'.
    format: int = 1


def mark(folder: Path, whole: bool, layout: Layout) -> None:
    write_json(folder / MANIFEST, {"format": FORMAT, "whole": whole, "layout": layout.model_dump()})


def read_records(folder: Path) -> dict[Path, ClipRecord]:
    """By each clip's folder."""
    records = {}
    for clip in subfolders(folder / CLIPS) if (folder / CLIPS).is_dir() else ():
        with refusing_damage(clip / RECORD):
            records[clip] = ClipRecord(**json.loads((clip / RECORD).read_bytes()))
    return records


def read_ingested(folder: Path) -> Crops:
    manifest = read_manifest(folder / MANIFEST, "DATA", FORMAT)
    if not manifest.get("whole"):
        raise InputError(f"Ingesting into {folder} has not finished. Run that command again.")
    tables = [SCHEMA.empty_table()]
    for clip in read_records(folder):
        table = _read_table(clip)
        paths = pc.binary_join_element_wise(str(clip / PICTURES), table["path"], os.sep)
        tables.append(table.set_column(0, "path", paths))
    with refusing_damage(folder / MANIFEST):
        return Crops(pa.concat_tables(tables), layout=Layout.model_validate(manifest.get("layout", {})))


def _read_table(clip: Path) -> pa.Table:
    with refusing_damage(clip / TABLE), pq.ParquetFile(clip / TABLE) as file:
        return conformed(file.read(), SCHEMA)


def write_clip(clip: Path, table: pa.Table, record: ClipRecord) -> None:
    """Describe the pictures that lie in the clip's folder. The table goes last, as the mark of a change."""
    crops = Crops(table)
    captions = [f"id {name}" for name in table["source_track"].to_pylist()]
    tracks = sorted(members(crops.tracks), key=lambda rows: int(rows[0]))
    with replacing(clip / SHEET) as scratch:
        write_sheet(
            scratch,
            [(captions[rows[0]], [clip / PICTURES / crops.paths[row] for row in rows]) for rows in tracks],
        )
    write_json(clip / RECORD, asdict(record))
    with replacing(clip / TABLE) as scratch:
        pq.write_table(table, scratch)


def remove_spans(folder: Path, unwanted: pa.Table) -> int:
    """Delete these spans' pictures, rows and boxes. Returns the number of crops."""
    removed = 0
    for clip, record in read_records(folder).items():
        table = _read_table(clip)
        going = covered(unwanted, Crops(table))
        if not going.any():
            continue
        gone, kept = table.filter(going), table.filter(~going)
        for name in gone["path"].to_pylist():
            inside(clip / PICTURES, name).unlink(missing_ok=True)
        if record.detected:
            remove_detections(clip, unwanted.filter(pc.field("camera") == record.camera), record.clip)
        write_clip(clip, kept, replace(record, tracks=len(pc.unique(kept["track"])), crops=len(kept)))
        removed += len(gone)
    return removed


def remove_detections(folder: Path, spans: pa.Table, clip: str) -> None:
    """From the detected tracks in a clip's `folder`, drop what lies in these spans of its camera."""
    unwanted: dict[str, list[tuple[float, float]]] = {}
    for span in spans.to_pylist():
        name, _, track = span["data_track"].rpartition("/")
        if name == clip:
            frames = (span["first_frame"] or 0, span["last_frame"] or math.inf)
            unwanted.setdefault(track.partition("#")[0], []).append(frames)

    def is_wanted(line: str) -> bool:
        frame, track, *_ = line.split(",")
        return not any(first <= int(frame) <= last for first, last in unwanted.get(track, ()))

    if unwanted:
        kept = [line for _, line in text_lines(folder / DETECTED) if is_wanted(line)]
        with replacing(folder / DETECTED) as scratch:
            scratch.write_text("".join(kept), encoding="utf-8")
