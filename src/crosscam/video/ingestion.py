"""A FOOTAGE folder into DATA: recognise each file, follow what was renamed or retimed, and cut what is out of date."""

import shutil
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import pyarrow as pa

from crosscam.core.anchors import ANCHOR_COLUMNS
from crosscam.core.clips import ClipRecord
from crosscam.core.errors import InputError
from crosscam.core.files import read_manifest
from crosscam.core.labels import check_labels
from crosscam.core.progress import log, progress
from crosscam.core.transactions import owning
from crosscam.datasets import ingested
from crosscam.datasets.ingested import Ingested
from crosscam.video.clips import ClipJob
from crosscam.video.detection.loading import LazyDetector
from crosscam.video.detection.workers import Sharing, Task, Work, detect_share
from crosscam.video.discovery import Clip, checked_footage, find_clips
from crosscam.video.naming import check_names, rename
from crosscam.video.recordings import Catalogue, VideoFile
from crosscam.video.settings import locate_detector, read_site
from crosscam.video.starts import Starts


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
    #: The seconds that this call spent on compiling the detector, which is done once.
    set_up_seconds: float = 0.0


class Ingester:
    """`indexed` are the records, by id, that a site's INDEX has, and `forgotten` its anchors that must not be cut.

    After `ingest`, `data` is what the folder holds, and `forgotten` has the boxes of anchors that had only a label.
    """

    def __init__(
        self,
        footage: Path,
        folder: Path,
        device: str | None,
        indexed: Mapping[str, ClipRecord] | None = None,
        forgotten: pa.Table | None = None,
        sharing: Sharing | None = None,
    ) -> None:
        self._footage, self._folder = checked_footage(footage), folder
        self._site = read_site(self._footage)
        self._indexed, self._sharing, self._spools = indexed or {}, sharing, folder.resolve() / ingested.SPOOLS
        self._detector = LazyDetector(locate_detector(self._site, self._footage), device, folder / ingested.DETECTOR)
        self._undetectable: dict[Path, InputError] = {}
        self.forgotten = ANCHOR_COLUMNS.empty_table() if forgotten is None else forgotten
        self._new: dict[Path, ClipRecord] = {}
        self._notes: list[str] = []
        self._failures: list[str] = []

    def ingest(self) -> Ingestion:
        folder, (clips, self._notes) = self._folder, find_clips(self._footage, self._site.pattern)
        if not (clips or self._indexed or (folder / ingested.MANIFEST).exists()):
            raise InputError(f"Found no clips in {self._footage}. Give a video, or a folder of videos or of frames.")
        with owning(folder, "DATA", ingested.MANIFEST, ingested.CLIPS):
            if (folder / ingested.MANIFEST).exists():
                read_manifest(folder / ingested.MANIFEST, "DATA", ingested.FORMATS)
            clear_scratch(folder)
            found = Ingested.found_in(folder)
            self.data = Ingested({**self._indexed, **found.records}, found.homes, self._site.layout)
            check_names(self._site, clips, list(self.data.records.values()), self._footage)
            ingested.mark(folder, whole=False, layout=self._site.layout)
            ingested.remove_forgotten(self.data, self.forgotten)
            self._catalogue = Catalogue(self.data)
            known, unknown = self._recognise(clips)
            self._place(known, unknown)
            self._detect_ahead(known, unknown)
            with progress("Cutting", len(unknown)) as advance:
                for number, files in enumerate([*known.values(), *unknown], 1):
                    with self._sparing_others():
                        self._update(files, f"Clip {number} of {len(known) + len(unknown)}")
                    advance(number > len(known))
            shutil.rmtree(self._spools, ignore_errors=True)
            ingested.mark(folder, whole=True, layout=self._site.layout)
        self._notes += self._starts.notes
        held = [self.data.records[each] for each in self.data.homes]
        if undated := sorted({record.camera for record in held if record.start is None and not record.displaced}):
            self._notes.append(
                f"Clips of {', '.join(undated)} have no known start, so time is left out of linking them. "
                "Put a timestamp in their names, or list them under [starts] in site.toml."
            )
        totals = (len(held), sum(record.tracks for record in held), sum(record.crops for record in held))
        return Ingestion(folder, self._new, *totals, self._notes, self._failures, self._detector.set_up)

    @contextmanager
    def _sparing_others(self) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            self._failures.append(str(error))
        except PermissionError as error:
            self._failures.append(f"Cannot use {error.filename}: {error.strerror}. Check its permissions.")

    def _recognise(self, clips: list[Clip]) -> tuple[dict[str, list[VideoFile]], list[list[VideoFile]]]:
        """The files of each known recording, by id, and of each unknown one. The one to use comes first."""
        known: dict[str, list[VideoFile]] = defaultdict(list)
        unknown: dict[str, list[VideoFile]] = defaultdict(list)
        names = Counter((clip.camera, clip.name) for clip in clips)
        found = []
        for clip in clips:
            with self._sparing_others():
                check_labels([clip.camera], "camera", clip.frames)
                check_labels([clip.name], "clip", clip.frames)
                if names[clip.camera, clip.name] > 1:
                    raise InputError(f"{clip.frames}: another clip has the same name. Rename one, or move it away.")
                found.append(self._catalogue.look_at(clip))
        for file in found:
            with self._sparing_others():
                each = self._catalogue.recognise(file)
                (known[each] if each else unknown[file.content]).append(file)
        for each, files in (*known.items(), *unknown.items()):
            if len(files) > 1:
                files.sort(key=lambda file: file.rank(self.data.records.get(each)))
        # Of files that begin alike, the longest goes first, so that the others are found to be copies of its start.
        openings = {opening: place for place, opening in enumerate(files[0].opening for files in unknown.values())}
        return known, sorted(unknown.values(), key=lambda files: (openings[files[0].opening], files[0].rank(None)))

    def _place(self, known: dict[str, list[VideoFile]], unknown: list[list[VideoFile]]) -> None:
        """Give every known recording its present name and start."""
        present, new = {each: files[0].clip for each, files in known.items()}, [files[0].clip for files in unknown]
        before, self._starts = self.data.records, Starts(self._site, [*present.values(), *new])
        records = rename(before, self._indexed, present, new)
        cameras = [record.camera for record in records.values() if not record.displaced]
        self._clip_counts = Counter([*cameras, *(clip.camera for clip in new)])
        for each, record in records.items():
            records[each] = self._starts.of(record, present.get(each), self._clip_counts[record.camera] == 1)
            if record.displaced and record.clip != before[each].clip:
                self._notes.append(
                    f"{before[each].name} is now another video. The earlier one is kept as {record.name}."
                )
        ingested.revise(self._folder, self.data, records.values())

    def _detect_ahead(self, known: dict[str, list[VideoFile]], unknown: list[list[VideoFile]]) -> None:
        """All bare clips at once, but for those that may turn out to be copies of another's start."""
        clips = [(files[0], self.data.records[each]) for each, files in known.items()]
        firsts = {files[0].opening: files[0] for files in reversed(unknown)}
        clips += [(file, ClipRecord("", file.clip.camera, file.clip.name)) for file in firsts.values()]
        tasks = []
        for file, record in clips:
            if not file.clip.tracks and file.name == record.name:
                job = ClipJob(
                    file, record, self.data.homes.get(record.id), self._site, self.forgotten, self._detector.digest
                )
                if not (job.is_done or job.keeps_old_tracks) and (task := job.detection(self._spools)):
                    tasks.append(task)
        if (work := Work.of(self._detector, tasks)).tasks:
            for failures in self._sharing(work) if self._sharing else [detect_share(work)]:
                self._undetectable |= failures

    def _spool_of(self, task: Task) -> Path:
        if task.folder not in self._undetectable:
            self._undetectable |= detect_share(Work.of(self._detector, [task]))
        if error := self._undetectable.get(task.folder):
            raise InputError(str(error) if str(task.clip.frames) in str(error) else f"{task.clip.frames}: {error}")
        return task.folder

    def _update(self, files: list[VideoFile], title: str) -> None:
        """Bring the recording that these files show up to date."""
        file, data = files[0], self.data
        if each := self._catalogue.recognise(file):
            record = data.records[each]
        else:
            record = ClipRecord(self._catalogue.new_id(file), file.clip.camera, file.clip.name)
            record = self._starts.of(record, file.clip, self._clip_counts[record.camera] == 1)
        for copy in (each for each in files if each.name != record.name):
            self._notes.append(f"{copy.clip.frames} was passed over: it is a copy of {record.name}.")
        stamps = {each.name: [each.stamp, each.content] for each in files}
        if file.name != record.name:
            ingested.revise(self._folder, data, [replace(record, files=record.files | stamps)])
            return

        job = ClipJob(
            file,
            replace(record, files=stamps),
            data.homes.get(record.id),
            self._site,
            self.forgotten,
            self._detector.digest,
        )
        if job.is_done or job.keeps_old_tracks:
            checked = replace(record, files=stamps, tracks_stamp=job.tracks_stamp if job.is_done else "")
            if checked != record:
                ingested.revise(self._folder, data, [checked])
        else:
            log.info("%s: %s", title, file.clip.frames)
            self._cut(job)
            self.forgotten = job.forgotten

    def _cut(self, job: ClipJob) -> None:
        scratch, data = self._folder / ingested.SCRATCH, self.data
        spooled = self._spool_of(task) if (task := job.detection(self._spools)) else None
        try:
            record = job.cut(scratch / "new", spooled)
            home = data.homes.get(record.id) or self._folder.resolve() / ingested.CLIPS / ingested.slug(
                record.camera, record.clip
            )
            if record.id not in data.homes and home in data.homes.values():
                home = home.with_name(f"{home.name}-{record.id[:8]}")
            for parent in (home.parent, scratch / "old"):
                parent.mkdir(exist_ok=True)
            if home.exists():
                home.rename(scratch / "old" / home.name)
            (scratch / "new").rename(home)
        finally:
            clear_scratch(self._folder)
        if spooled:
            shutil.rmtree(spooled)
        data.records[record.id], data.homes[record.id] = record, home
        self._new[self._folder / ingested.CLIPS / home.name] = record
        self._catalogue.add(record)


def clear_scratch(folder: Path) -> None:
    """Delete an unfinished cut, and put back the one that it was about to replace."""
    for old in (folder / ingested.SCRATCH).glob("old/*"):
        if not (home := folder / ingested.CLIPS / old.name).exists():
            old.rename(home)
    shutil.rmtree(folder / ingested.SCRATCH, ignore_errors=True)
