"""What `ingest` would make of some FOOTAGE, found without decoding it."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from crosscam.core.clips import ClipRecord
from crosscam.core.errors import InputError
from crosscam.core.times import format_times
from crosscam.video.discovery import checked_footage, find_clips
from crosscam.video.naming import check_names
from crosscam.video.settings import read_site
from crosscam.video.starts import Starts


@dataclass(frozen=True)
class ClipSummary:
    camera: str
    clip: str
    video: str
    #: ISO 8601 or seconds, or None if unknown; and what gave it: "site.toml", "path", "container", or nothing.
    start: str | None
    start_from: str
    #: The file or the folder. Without any, people are detected.
    tracks: str | None


@dataclass(frozen=True)
class Survey:
    cameras: int
    clips: list[ClipSummary]
    problems: list[str]


def survey(footage: Path) -> Survey:
    footage = checked_footage(footage)
    site = read_site(footage)
    clips, problems = find_clips(footage, site.pattern)
    if not clips:
        raise InputError(
            f"Found no crops and no clips in {footage}. Give DATA, a video, or a folder of videos or frames."
        )
    try:
        check_names(site, clips, [], footage)
    except InputError as error:  # A site may know the name from clips that have since been deleted.
        problems.append(str(error))
    starts, counts, summaries = Starts(site, clips), Counter(clip.camera for clip in clips), []
    for clip in sorted(clips, key=lambda clip: (clip.camera, clip.name)):
        record = starts.of(ClipRecord("", clip.camera, clip.name), clip, counts[clip.camera] == 1)
        (start,) = format_times(np.array([record.start], float), [record.clock])
        tracks = str(clip.tracks[0].path) if clip.tracks else None
        summaries.append(ClipSummary(clip.camera, clip.name, str(clip.frames), start, record.start_from, tracks))
        problems += [f"{clip.frames} has more than one set of tracks. Keep one."] if len(clip.tracks) > 1 else []
    return Survey(len(counts), summaries, problems + starts.notes)
