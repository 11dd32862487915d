"""`score`."""

from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np

from crosscam.core.errors import InputError
from crosscam.core.files import StrPath
from crosscam.gallery.store import Index
from crosscam.metrics.tracking import NamedBoxes, TrackingScores, score_tracking
from crosscam.site.folder import SiteFolder, index_in
from crosscam.site.truth import pair_files, read_boxes


@dataclass(frozen=True)
class Scoring(TrackingScores):
    #: Those that the site counts, in all its clips, and those in the truth.
    people: int
    true_people: int
    #: Where the tracker looked at every Nth frame only: the scores on those frames.
    on_tracked_frames: TrackingScores | None
    #: Clips that have no truth, as <camera>/<clip>.
    unscored_clips: list[str]


def score(site: StrPath, truth: StrPath) -> Scoring:
    """Score the MOT files that `run` wrote against those in the folder `truth`, whose ids hold across cameras.

    Missed and false boxes count, so this judges the tracker as well as the linking.
    """
    linked, records = Index.read(index_in(site), lambda held: (held.links(), held.clips))
    if (folder := SiteFolder.around(index_in(site))) is None or not folder.tracks.is_dir():
        raise InputError(f"{site} holds no tracks to score. Give a folder that crosscam run filled from FOOTAGE.")
    if not Path(truth).is_dir():
        raise InputError(f"{truth} is not a folder. TRUTH is a folder of <camera>.txt or <camera>/<clip>.txt.")
    clips = {(record.camera, record.clip) for record in records.values()}
    files = pair_files(folder.tracks, Path(truth), sorted(clips))
    pairs = [(read_boxes(true), read_boxes(found)) for true, found in files.items()]
    thinned = [(_on_frames_of(found, true), found) for true, found in pairs]
    skipping = any(len(kept.ids) < len(true.ids) for (kept, _), (true, _) in zip(thinned, pairs, strict=True))
    names = (f"{camera}/{clip}" for camera, clip in sorted(clips))
    return Scoring(
        **asdict(score_tracking(pairs)),
        people=len(linked.of_people["identity"].unique()),
        true_people=len({person for true, _ in pairs for person in true.ids.tolist()}),
        on_tracked_frames=score_tracking(thinned) if skipping else None,
        unscored_clips=[name for name in names if folder.tracks / f"{name}.txt" not in files.values()],
    )


def _on_frames_of(found: NamedBoxes, truth: NamedBoxes) -> NamedBoxes:
    if (stride := int(np.gcd.reduce(np.diff(found.frames)))) < 2:
        return truth
    kept = (truth.frames - found.frames[0]) % stride == 0
    return NamedBoxes(truth.frames[kept], truth.ids[kept], truth.places[kept])
