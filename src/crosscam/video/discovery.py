"""The clips in FOOTAGE, and the tracks that go with each."""

import configparser
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

import numpy as np

from crosscam.core.errors import InputError
from crosscam.core.files import is_output, read_text, visible
from crosscam.core.labels import normal
from crosscam.datasets.folders import picture_names
from crosscam.video.cameras import name_clips
from crosscam.video.track_files import TrackFiles, find_track_files, stem_of

VIDEO_SUFFIXES = frozenset(
    ".mp4 .m4v .mov .mkv .webm .avi .mpg .mpeg .ts .mts .m2ts .wmv .asf .flv .3gp .ogv .mxf .vob .dav "  # noqa: SIM905
    ".h264 .264 .h265 .265 .hevc .mjpeg .mjpg .y4m .nut .ivf .dv .gif".split()
)
_ULTRALYTICS_TASKS = ("detect", "pose", "segment", "obb", "track")
_FRAME_NAME = re.compile(r"(.*?)(\d+)\.\w+")


@dataclass(frozen=True)
class Clip:
    camera: str
    name: str
    #: A video file, or a folder of numbered frames; and its path under FOOTAGE without a suffix, as [starts] has it.
    frames: Path
    path: str
    #: The start that its path gives, or why what looks like one was not taken.
    start: datetime | None
    doubt: str | None
    #: More than one set is a mistake.
    tracks: tuple[TrackFiles, ...]
    #: A MOTChallenge sequence's seqinfo.ini.
    info: Path | None

    @property
    def track_paths(self) -> list[Path]:
        return [path for each in self.tracks for path in each.paths]


@dataclass
class _Found:
    #: What its path and its tracks are named for: the video without its suffix, or the folder.
    bare: Path
    frames: Path
    info: Path | None = None
    tracks: list[TrackFiles] = field(default_factory=list)
    #: Whether it is only a folder of pictures, which need not be a clip.
    loose: bool = False


def is_video(path: Path) -> bool:
    return path.suffix.lower() in VIDEO_SUFFIXES


def checked_footage(footage: Path) -> Path:
    if not (footage.is_dir() or (footage.is_file() and is_video(footage))):
        raise InputError(f"{footage} is neither a folder nor a video. Check the path.")
    return footage.resolve()


def find_clips(footage: Path, patterns: Sequence[str] = ()) -> tuple[list[Clip], list[str]]:
    """In a folder, or just one video. Also returns a note on each file that might be tracks, but is no clip's."""
    found: list[_Found] = []
    tracks: list[TrackFiles] = []
    if footage.is_file():
        root, found = footage.parent, [_Found(footage.with_suffix(""), footage)]
        for name in ("", "gt", "labels", "runs", footage.stem):
            _search(root / name, [], tracks, deep=bool(name))
        alone = not any(is_video(each) and each != footage for each in visible(root))
        tracks = [each for each in tracks if alone or footage.stem.lower() in each.stem]
    else:
        root = footage
        _search(root, found, tracks, deep=True)
        if found and found[0].bare == root:
            root = root.parent
            tracks += [each for each in find_track_files(root, root.glob("*.*")) if each.stem == stem_of(footage.name)]
    left = _assign(tracks, found)
    found = [each for each in found if not each.loose or each.tracks or _is_unbroken(each.frames)]
    paths = [tuple(path.relative_to(root).as_posix() for path in (each.bare, each.frames)) for each in found]
    namings = name_clips([(bare, whole) for bare, whole in paths], root, patterns)
    clips = [
        Clip(
            named.camera,
            named.clip,
            each.frames,
            normal(path),
            named.start,
            named.doubt,
            _preferred(each.tracks),
            each.info,
        )
        for each, (path, _), named in zip(found, paths, namings, strict=True)
    ]
    return clips, list(map(_passed_over, left))


def _search(folder: Path, found: list[_Found], tracks: list[TrackFiles], deep: bool) -> None:
    if not folder.is_dir():
        return
    if deep and (sequence := _sequence(folder)):
        found.append(sequence)
        return
    entries = visible(folder)
    inner = [entry for entry in entries if entry.is_dir()]
    files = [entry for entry in entries if entry not in set(inner)] if inner else entries
    videos = [_Found(path.with_suffix(""), path) for path in files if is_video(path)]
    found += videos
    tracks += find_track_files(folder, files)
    if (
        not videos
        and len(numbered := numbered_pictures(folder)) > 1
        and len({_FRAME_NAME.sub(r"\1", name) for _, name in numbered}) == 1
    ):
        found.append(_Found(folder, folder, loose=True))
    for child in (each for each in inner if deep and not is_output(each)):
        # What ultralytics drew on the videos and cut out of them is not footage.
        drawn = child.name == "runs" and any((child / task).is_dir() for task in _ULTRALYTICS_TASKS)
        _search(child, [] if drawn else found, tracks, deep)


def _sequence(folder: Path) -> _Found | None:
    """A MOTChallenge sequence, or a CVAT export with its pictures."""
    info = folder / "seqinfo.ini"
    if (folder / "annotations.xml").is_file() and (folder / "images").is_dir():
        return _Found(folder, folder / "images", info, [TrackFiles("cvat", folder / "annotations.xml")])
    if not (frames := folder / sequence_info(info).get("imdir", "img1")).is_dir():
        return None
    truth = folder / "gt" / "gt.txt"
    return _Found(folder, frames, info, [TrackFiles("table", truth)] if truth.is_file() else [])


def _assign(tracks: list[TrackFiles], found: list[_Found]) -> list[TrackFiles]:
    """Give each set of tracks to the nearest clip that it is named for. Returns those that are no clip's."""
    by_stem, by_folder, left = defaultdict(list), defaultdict(list), []
    for each in found:
        by_stem[stem_of(each.bare.name)].append(each)
        by_folder[each.bare if each.loose else each.bare.parent].append(each)
    for own in tracks:
        folder = own.path.parent
        named = by_stem.get(own.stem) or by_stem.get(
            stem_of(Path(own.stem).stem) if is_video(Path(own.stem)) else "", []
        )
        # From its folder upwards, the first that holds a clip of that name. `runs` may lie beside the cameras' folders.
        near = next(
            (
                under
                for above in own.path.parents
                if (under := [each for each in named if each.bare.is_relative_to(above)])
            ),
            [],
        )
        beside = [each for each in near if each.bare.parent == folder]
        # A folder of another clip's does not hold this one's tracks.
        near = beside or ([] if by_folder.get(folder) else near)
        if (folder.name, own.path.name) == ("gt", "gt.txt"):
            near = [
                each for each in by_stem.get(stem_of(folder.parent.name), []) if each.bare == folder.parent
            ] or by_folder.get(folder.parent, [])
        elif not near and (own.kind == "kitti" or own.stem in ("annotations", "gt", "tracks")):
            near = by_folder.get(own.path, []) or by_folder.get(folder, [])
        if len(near) == 1 and own.kind != "unknown":
            near[0].tracks.append(own)
        elif not (beside and own.kind != "unknown"):  # Two videos of one name are refused as such.
            left.append(own)
    return left


def _preferred(tracks: list[TrackFiles]) -> tuple[TrackFiles, ...]:
    """A tracker's output goes before ground truth, and ultralytics' tracks before its mere detections."""
    lesser = [each for each in tracks if each.path.name == "gt.txt" or each.path.parent.name.startswith("predict")]
    return tuple([each for each in tracks if each not in lesser] or tracks)


def _passed_over(tracks: TrackFiles) -> str:
    path = tracks.paths[0]
    if tracks.kind == "unknown":
        return f"{path} was passed over. If it holds tracks, save them as CSV with a header, under their video's name."
    return f"{path} was passed over: it is named for no one video. If it holds tracks, give it their video's name."


def numbered_pictures(folder: Path) -> list[tuple[int, str]]:
    return sorted((int(match[2]), name) for name in picture_names(folder) if (match := _FRAME_NAME.fullmatch(name)))


def _is_unbroken(folder: Path) -> bool:
    """Whether its pictures are numbered as a video's frames are, and not as snapshots or crops."""
    return bool(np.mean(np.diff([number for number, _ in numbered_pictures(folder)]) == 1) > 0.9)


def sequence_info(path: Path | None) -> dict[str, str]:
    """The values of a seqinfo.ini, under lower-case keys; none if there is no such file."""
    if path is None or not path.is_file():
        return {}
    parser = configparser.ConfigParser(interpolation=None)
    try:
        parser.read_string(read_text(path))
    except configparser.Error as error:
        raise InputError(f"Cannot read {path} ({error}). Correct it.") from None
    return {key: value for section in parser.values() for key, value in section.items()}
