"""Telling FOOTAGE from DATA, for the verbs that take either."""

from pathlib import Path

from crosscam.core.crops import Crops
from crosscam.datasets import ingested, open_data, with_checked_labels
from crosscam.datasets.benchmarks import read_benchmark
from crosscam.datasets.folders import read_track_folders
from crosscam.video.discovery import find_clips, is_video


def open_unless_footage(source: Path) -> Crops | ingested.Ingested | None:
    """As `open_data`, or None for FOOTAGE. Folders of numbered pictures may be either, and are DATA if they can be."""
    if not source.is_dir() or (source / ingested.MANIFEST).exists():
        return None if source.is_file() and is_video(source) else open_data(source)
    folder = source.resolve()
    crops = read_benchmark(folder)
    if not crops and not any(clip.tracks or clip.info or clip.frames.is_file() for clip in find_clips(folder)[0]):
        crops = read_track_folders(folder)
    return with_checked_labels(crops, source) if crops else None
