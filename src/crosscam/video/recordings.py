"""Which recording a video file shows, whatever it is called: a copy, a renamed file, or one that has grown."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pyarrow as pa
from PIL import Image

from crosscam.core.arrays import spread
from crosscam.core.clips import ClipRecord, Probe
from crosscam.core.crops import Crops
from crosscam.core.pictures import digest_of, read_picture
from crosscam.datasets import ingested
from crosscam.datasets.folders import picture_names
from crosscam.datasets.ingested import Ingested
from crosscam.video.discovery import Clip
from crosscam.video.frames import open_video

_SAMPLED_BYTES = 1 << 16
_PROBES, _PROBE_SIZE = 6, (3, 6)
#: In levels of 255: how far another encoding may move a probe's colours, on average.
_PROBE_TOLERANCE = 5


@dataclass(frozen=True)
class VideoFile:
    clip: Clip
    #: It changes whenever the file does, and spares reading it.
    stamp: str
    content: str

    @property
    def name(self) -> str:
        return f"{self.clip.camera}/{self.clip.name}"

    @cached_property
    def opening(self) -> str:
        """A digest of the first frame."""
        with open_video(self.clip, None) as video:
            return digest_of(next(video.frames).pixels().tobytes())

    @cached_property
    def sampled_digest(self) -> str:
        path = _files_of(self.clip)[0]
        size = path.stat().st_size
        with path.open("rb") as file:
            file.seek(size // 2)
            return digest_of(str(size).encode() + file.read(_SAMPLED_BYTES))

    def rank(self, record: ClipRecord | None) -> tuple[object, ...]:
        """Of several files of one recording, the least is used: the fullest, then the one in use, then the plainest."""
        sizes = (-sum(path.stat().st_size for path in each) for each in (_files_of(self.clip), self.clip.track_paths))
        return *sizes, record is None or record.name != self.name, len(self.name), self.name


class Catalogue:
    """The recordings that are known so far."""

    def __init__(self, data: Ingested) -> None:
        self._data = data
        self._contents = {
            (name, stamp): content for each in data.records.values() for name, (stamp, content) in each.files.items()
        }
        self._by_content: dict[str, str] = {}
        self._by_sign: dict[str, list[str]] = defaultdict(list)
        self._present: set[str] = set()
        self._refuted: set[tuple[str, str]] = set()
        for record in data.records.values():
            self.add(record)

    def add(self, record: ClipRecord) -> None:
        self._by_content |= {content: record.id for _, content in record.files.values()} | {record.content: record.id}
        for sign in (record.name, record.opening):
            self._by_sign[sign].append(record.id)

    def look_at(self, clip: Clip) -> VideoFile:
        """A file is read only if it has changed."""
        # A folder's own date changes when a frame is added or taken away.
        stamp = stamp_of([clip.frames, *_files_of(clip)[-1:]] if clip.frames.is_dir() else [clip.frames])
        known = self._contents.get((f"{clip.camera}/{clip.name}", stamp))
        file = VideoFile(clip, stamp, known or digest_of_files(_files_of(clip)))
        self._present.add(file.content)
        return file

    def recognise(self, file: VideoFile) -> str | None:
        """The id of the recording that it shows, if that is known. All files must have been looked at."""
        if found := self._by_content.get(file.content):
            return found
        if found := self._recognise_changed(file):
            self._by_content[file.content] = found
        return found

    def _recognise_changed(self, file: VideoFile) -> str | None:
        records, opening = self._data.records, file.opening
        for old in (records[each] for each in self._by_sign[""]):  # Format 1 has nothing but an id to go by.
            if ingested.first_id(old.camera, old.clip, file.sampled_digest) == old.id:
                return old.id
        namesakes = [
            self._with_probes(records[each]) for each in self._by_sign[file.name] if records[each].name == file.name
        ]
        candidates = [*namesakes, *(records[each] for each in self._by_sign[opening])]
        verdicts = _probe(file.clip, [each for each in candidates if (file.content, each.id) not in self._refuted])
        self._refuted |= {(file.content, each) for each, same in verdicts.items() if not same}
        # Where no probe can tell, nobody was tracked in the old file, or the new one is too short to show them.
        untold = [each for each in namesakes if each.id not in verdicts and each.content not in self._present]
        vouched = [each.id for each in untold if not each.probes or each.opening == opening]
        return next(iter([*(each for each, same in verdicts.items() if same), *vouched]), None)

    def new_id(self, file: VideoFile) -> str:
        usual = ingested.first_id(file.clip.camera, file.clip.name, file.sampled_digest)
        return digest_of(f"{usual} {file.content}".encode()) if usual in self._data.records else usual

    def _with_probes(self, record: ClipRecord) -> ClipRecord:
        if record.probes or (home := self._data.homes.get(record.id)) is None:
            return record
        return replace(record, probes=make_probes(ingested.read_table(home, record), home / ingested.PICTURES))


def make_probes(table: pa.Table, pictures: Path) -> list[Probe]:
    """From a clip's crops. Furniture is the same in every clip, and the last frame of a growing file may be torn."""
    crops = Crops(table)
    frames = crops.numbers("frame")
    rows = np.flatnonzero((frames < frames.max(initial=0)) & ~(crops.numbers("crop_permanence") >= 0.5))
    rows = rows[np.argsort(frames[rows], kind="stable")][spread(len(rows), _PROBES)]
    return [
        Probe(
            frame=row["frame"],
            corners=[row["left"], row["top"], row["left"] + row["width"], row["top"] + row["height"]],
            colours=_colours(read_picture(pictures / row["path"])).hex(),
        )
        for row in table.take(rows).to_pylist()
        if (pictures / row["path"]).exists()
    ]


def _probe(clip: Clip, records: list[ClipRecord]) -> dict[str, bool]:
    """By id, for those with a probe that the clip reaches: whether it shows them all."""
    waiting = sorted(
        ((each.id, probe) for each in records for probe in each.probes), key=lambda pair: -pair[1]["frame"]
    )
    verdicts: dict[str, bool] = {}
    if not waiting:
        return verdicts
    with open_video(clip, None) as video:
        while waiting and (frame := next(video.frames, None)):
            while waiting and waiting[-1][1]["frame"] <= frame.number:
                record, probe = waiting.pop()
                left, top, right, bottom = probe["corners"]
                seen = _colours(Image.fromarray(frame.pixels()).crop((left, top, right, bottom)))
                errors = np.subtract(list(seen), list(bytes.fromhex(probe["colours"])))
                verdicts[record] = bool(np.abs(errors).mean() < _PROBE_TOLERANCE)
                if not verdicts[record]:
                    waiting = [pair for pair in waiting if pair[0] != record]
    return verdicts


def _colours(picture: Image.Image) -> bytes:
    return picture.resize(_PROBE_SIZE, Image.Resampling.BOX).tobytes()


def _files_of(clip: Clip) -> list[Path]:
    return [clip.frames / name for name in picture_names(clip.frames)] if clip.frames.is_dir() else [clip.frames]


def stamp_of(paths: Iterable[Path]) -> str:
    return digest_of(repr([(status.st_size, status.st_mtime_ns) for status in map(Path.stat, paths)]).encode())


def digest_of_files(paths: Iterable[Path]) -> str:
    digest = hashlib.sha256()
    for path in paths:
        with path.open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()[:32]
