"""`ingest`."""

import shutil
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import pyarrow as pa

from crosscam.core.errors import InputError
from crosscam.core.files import StrPath, owning, read_manifest
from crosscam.core.progress import log
from crosscam.core.spans import SPAN_COLUMNS
from crosscam.datasets import ingested
from crosscam.datasets.ingested import ClipRecord
from crosscam.video.clips import ClipJob, TrackWriter
from crosscam.video.discovery import Clip, find_clips
from crosscam.video.settings import Site, read_site


@dataclass(frozen=True)
class Ingestion:
    data: Path
    #: The clips cut in this call, by their folders, each of which holds a contact sheet.
    new: dict[Path, ClipRecord]
    #: What the DATA now holds.
    clips: int
    tracks: int
    crops: int
    notes: list[str]
    #: A sentence for each clip that could not be read. The others' work is kept.
    failures: list[str]


def ingest(footage: StrPath, out: StrPath, *, device: str | None = None) -> Ingestion:
    """Cut crops from FOOTAGE's tracks into the DATA folder `out`. Clips that it holds are skipped.

    A clip that cannot be read raises nothing, and is listed in `failures`. `device` is for detecting.
    """
    return ingest_except(Path(footage), Path(out), device, forgotten=SPAN_COLUMNS.empty_table())


def ingest_except(footage: Path, folder: Path, device: str | None, forgotten: pa.Table) -> Ingestion:
    if not footage.is_dir():
        raise InputError(f"{footage} is not a folder. FOOTAGE is a folder of <camera>.mp4 or <camera>/<clip>.mp4.")
    footage = footage.resolve()
    site = read_site(footage)
    clips, orphans = find_clips(footage)
    if not clips and not (folder / ingested.MANIFEST).exists():
        raise InputError(
            f"Found no clips in {footage}. Give a folder of <camera>.mp4, of <camera>/<clip>.mp4, "
            "or of MOTChallenge sequences."
        )
    notes = [f"{path} was passed over: no video has its name." for path in orphans]

    @cache
    def detector() -> TrackWriter:
        from crosscam.runtime.devices import choose_device
        from crosscam.video.detection import Detector  # Only detecting needs torch.

        return Detector(site.detector, site.detections_per_second, choose_device(device)).write_tracks

    with owning(folder, "DATA", ingested.MANIFEST):
        if (folder / ingested.MANIFEST).exists():
            read_manifest(folder / ingested.MANIFEST, "DATA", ingested.FORMAT)
        earlier = ingested.read_records(folder)
        _check_names(site, clips, list(earlier.values()), footage)
        ingested.mark(folder, whole=False, layout=site.layout)
        new, failures = _cut_all(clips, site, folder, earlier, forgotten, detector)
        ingested.mark(folder, whole=True, layout=site.layout)
    records = (earlier | new).values()
    if undated := sorted({record.camera for record in records if record.start is None}):
        notes.append(
            f"Clips of {', '.join(undated)} have no known start, so time is left out of linking them. "
            "Put a timestamp in their names, or list them under [starts] in site.toml."
        )
    totals = (len(records), sum(record.tracks for record in records), sum(record.crops for record in records))
    return Ingestion(folder, new, *totals, notes, failures)


def _check_names(site: Site, clips: list[Clip], earlier: list[ClipRecord], footage: Path) -> None:
    """A misspelt name in site.toml would otherwise do nothing, in silence."""
    cameras = {clip.camera for clip in clips} | {record.camera for record in earlier}
    if unknown := sorted((site.cameras.keys() | site.layout.cameras) - cameras):
        raise InputError(
            f"{footage / 'site.toml'}: there is no camera {unknown[0]!r}. Choose from {', '.join(sorted(cameras))}."
        )
    names = {alias for clip in clips for alias in clip.aliases}
    gone = {name for record in earlier for name in (record.clip, f"{record.camera}/{record.clip}")}
    for name in site.starts.keys() - names:
        if gone.isdisjoint((name, name.rpartition(".")[0])):
            raise InputError(
                f"{footage / 'site.toml'}: [starts] names {name!r}, which is no clip. Give its path under {footage}."
            )


def _cut_all(
    clips: list[Clip],
    site: Site,
    folder: Path,
    earlier: dict[Path, ClipRecord],
    forgotten: pa.Table,
    detector: Callable[[], TrackWriter],
) -> tuple[dict[Path, ClipRecord], list[str]]:
    names = {(clip.camera, clip.name) for clip in clips} | {(each.camera, each.clip) for each in earlier.values()}
    per_camera, per_slug = Counter(camera for camera, _ in names), Counter(clip.slug for clip in clips)
    new, failures = {}, []
    scratch = folder / ".cutting"
    for number, clip in enumerate(clips, 1):
        home = folder / ingested.CLIPS / clip.slug
        shutil.rmtree(scratch, ignore_errors=True)
        try:
            if per_slug[clip.slug] > 1:
                raise InputError(f"{clip.frames}: another clip has the same name. Rename one, or move it away.")
            job = ClipJob(clip, site, home, earlier.get(home), only_clip=per_camera[clip.camera] == 1)
            if job.is_done:
                continue
            log.info("Clip %d of %d: %s", number, len(clips), clip.frames)
            new[home] = job.cut(scratch / "new", forgotten, detector)
        except InputError as error:
            failures.append(str(error))
            continue
        except PermissionError as error:
            failures.append(f"Cannot use {error.filename}: {error.strerror}. Check its permissions.")
            continue
        home.parent.mkdir(exist_ok=True)
        if home.exists():
            home.rename(scratch / "old")
        (scratch / "new").rename(home)
    shutil.rmtree(scratch, ignore_errors=True)
    return new, failures
