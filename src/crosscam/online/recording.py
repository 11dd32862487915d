"""A batch's spools as clips in the site's DATA, and its decisions as their identities."""

import json
import shutil
from collections import defaultdict
from datetime import datetime
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from crosscam.core.arrays import Floats, Ints
from crosscam.core.clips import LIVE, ClipRecord, placed
from crosscam.core.crops import Crops
from crosscam.core.pictures import digest_of
from crosscam.core.tables import with_columns
from crosscam.core.times import to_seconds
from crosscam.core.tracklets import Tracklets
from crosscam.datasets import ingested
from crosscam.online.journal import RATE, REEL, decisions_in
from crosscam.video.cutting import cut
from crosscam.video.detection.spool import SpooledFilm
from crosscam.video.selection import choose


def cut_reel(reel: Path, data: Path) -> tuple[ClipRecord, Path] | None:
    """Its record and its home, or None if nobody was seen. Cutting it again gives the same."""
    facts, token = json.loads((reel / REEL).read_bytes()), digest_of(f"{reel.parent.name}/{reel.name}".encode())
    date = datetime.fromtimestamp(facts["start"]).astimezone() if facts["dated"] else None
    began = f"{date:%Y-%m-%d_%H-%M-%S}" if date else f"{facts['start']:.0f}"
    film = SpooledFilm(reel)
    boxes, scratch = film.boxes(), data / ingested.SCRATCH / "new"
    if not (chosen := choose(boxes, *film.size, RATE, pictured=film.pictured(boxes))):
        return None
    (scratch / ingested.PICTURES).mkdir(parents=True)
    rows, owned = cut(film, chosen, boxes, scratch / ingested.PICTURES)
    record = ClipRecord(
        token,
        facts["camera"],
        f"live_{began}_{token[:6]}",
        start=facts["start"],
        clock=to_seconds(date)[1] if date else None,
        stated_start=date.isoformat() if date else facts["start"],
        start_from=LIVE,
        **dict.fromkeys(("content", "opening", "cut_id", "lineage"), token),  # type: ignore[arg-type]
        tracks=len(chosen),
        crops=len(rows),
        format=ingested.FORMAT,
    )
    shared = {"clip_id": token, "cut_id": token, "clip_detected": False}
    table = with_columns(pa.Table.from_pylist([row | shared for row in rows], ingested.SCHEMA), track_boxes=owned)
    ingested.write_clip(scratch, placed(table, {token: record}), record)
    home = data.resolve() / ingested.CLIPS / ingested.slug(record.camera, record.clip)
    home.parent.mkdir(exist_ok=True)
    shutil.rmtree(home, ignore_errors=True)
    scratch.rename(home)
    return record, home


class Decisions:
    def __init__(self, batches: list[Path]) -> None:
        self.merges: list[tuple[int, int]] = []
        #: No id from this one on was given, unless in the last seconds before a crash.
        self.next_id = 0
        #: By camera and tracker's id, then by a piece's start: its end, identity and confidence.
        self._spans: dict[tuple[str, str], dict[float, list[float]]] = defaultdict(dict)
        for line in (line for batch in batches for line in decisions_in(batch)):
            self.merges += line["merges"]
            self.next_id = max(self.next_id, line["next"])
            for camera, label, start, *rest in line["spans"]:
                self._spans[camera, str(label)][start] = rest

    def of(self, crops: Crops, tracklets: Tracklets) -> tuple[Ints, Floats]:
        """Each tracklet's identity and confidence: those of the piece that it shares most time with, or else 0."""
        firsts, found = crops.table.take(crops.tracklet_rows), np.zeros((len(tracklets), 2))
        keys = zip(firsts["camera"].to_pylist(), pc.cast(firsts["source_track"], pa.string()).to_pylist(), strict=True)
        arrays = {key: np.array([[start, *rest] for start, rest in own.items()]) for key, own in self._spans.items()}
        for row, key in enumerate(keys):
            if (spans := arrays.get(key)) is not None:
                shared = np.minimum(spans[:, 1], tracklets.end[row]) - np.maximum(spans[:, 0], tracklets.start[row])
                found[row] = spans[shared.argmax(), 2:] * (shared.max() > -5)
        return found[:, 0].astype(np.int64), found[:, 1]
