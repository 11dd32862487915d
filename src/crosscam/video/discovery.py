"""The clips in a FOOTAGE folder, and the tracks that go with each."""

import configparser
import re
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from crosscam.core.errors import InputError
from crosscam.core.files import is_output, read_text, visible
from crosscam.datasets.folders import subfolders

VIDEO_SUFFIXES = frozenset(
    ".mp4 .m4v .mov .mkv .webm .avi .mpg .mpeg .ts .mts .m2ts .wmv .asf .flv .3gp .ogv .mxf .vob .dav "  # noqa: SIM905
    ".h264 .264 .h265 .265 .hevc .mjpeg .mjpg .y4m .nut .ivf .dv .gif".split()
)
_TRACK_SUFFIXES = (".txt", ".csv", ".xml", ".zip")
_LABEL_NAME = re.compile(r"(.+)_(\d+)\.txt")


@dataclass(frozen=True)
class Clip:
    camera: str
    name: str
    #: A video file, or a folder of numbered frames.
    frames: Path
    #: A MOT or CVAT file.
    track_files: tuple[Path, ...] = ()
    #: ultralytics' files, with the frame that each numbers.
    label_files: tuple[tuple[int, Path], ...] = ()
    #: A MOTChallenge sequence's seqinfo.ini.
    info: Path | None = None

    @property
    def track_paths(self) -> list[Path]:
        return [*self.track_files, *(path for _, path in self.label_files)]


def find_clips(footage: Path) -> tuple[list[Clip], list[Path]]:
    """The clips, and the track files that belong to none."""
    clips: list[Clip] = []
    orphans: list[Path] = []

    def search(folder: Path) -> None:
        if sequence := _sequence(folder, footage):
            clips.append(sequence)
            return
        inner = subfolders(folder)
        files = [entry for entry in visible(folder) if entry not in inner]
        labels = _labels_by_stem(folder / "labels")
        track_files = defaultdict(list)
        for path in files:
            if path.suffix.lower() in _TRACK_SUFFIXES:
                track_files[path.stem].append(path)
        videos = [path for path in files if path.suffix.lower() in VIDEO_SUFFIXES]
        for video in videos:
            camera, name = _names(video.with_suffix(""), footage)
            clips.append(Clip(camera, name, video, tuple(track_files[video.stem]), tuple(labels[video.stem])))
        stems = {path.stem for path in videos} | {path.name for path in inner}
        orphans.extend(found[0] for stem, found in track_files.items() if stem not in stems)
        orphans.extend(found[0][1] for stem, found in labels.items() if stem not in stems)
        for child in inner:
            if child.name != "labels" and not is_output(child):
                search(child)

    search(footage)
    return clips, orphans


def _names(bare: Path, footage: Path) -> tuple[str, str]:
    camera, *rest = bare.relative_to(footage).parts or (bare.name,)
    return camera, "/".join(rest) or camera


def _labels_by_stem(folder: Path) -> dict[str, list[tuple[int, Path]]]:
    labels: dict[str, list[tuple[int, Path]]] = defaultdict(list)
    for path in visible(folder) if folder.is_dir() else ():
        if match := _LABEL_NAME.fullmatch(path.name):
            labels[match[1]].append((int(match[2]), path))
    return labels


def _sequence(folder: Path, footage: Path) -> Clip | None:
    """A MOTChallenge sequence, or a CVAT export with its pictures."""
    info = folder / "seqinfo.ini"
    if (folder / "annotations.xml").is_file() and (folder / "images").is_dir():
        frames, candidates = folder / "images", [folder / "annotations.xml"]
    else:
        frames = folder / sequence_info(info).get("imdir", "img1")
        # A tracker's output beside the sequence is what the user made, so it goes before ground truth.
        candidates = [folder.with_name(f"{folder.name}.txt"), folder / "gt" / "gt.txt"]
    if not frames.is_dir():
        return None
    camera, name = _names(folder, footage)
    return Clip(camera, name, frames, tuple(path for path in candidates if path.is_file())[:1], info=info)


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
