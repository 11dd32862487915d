"""A user's verdicts on pairs of tracks, as the report saves them."""

from bisect import bisect_left
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise, product
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from crosscam.core.anchors import find
from crosscam.core.arrays import Ints, best_by, components, members
from crosscam.core.crops import Crops
from crosscam.core.errors import InputError
from crosscam.core.labels import normal
from crosscam.core.links import ANSWER_COLUMNS, ENDS, track_keys
from crosscam.core.tracklets import Tracklets
from crosscam.datasets.delimited import read_delimited
from crosscam.gallery.labels import anchors_of
from crosscam.gallery.manifest import FORGOTTEN, LABELS, TABLE
from crosscam.gallery.store import Index

_REQUIRED = (*ENDS[0], *ENDS[1], "answer")
_VERDICTS = {"same": True, "different": False, "unsure": None, "": None, "withdrawn": None}
#: How a pair was drawn: among the links; or as any track, with the one most like it that it is not linked to.
RANDOM, NEAREST = "random", "nearest"
_Z = 1.96


@dataclass(frozen=True)
class AnsweredPrecision:
    """What the answers on randomly drawn links imply, with Wilson's 95% interval."""

    answered: int
    precision: float
    low: float
    high: float


def read_answers(path: Path, held: Index) -> pa.Table:
    """They may name any label that the INDEX has ever had. Those about forgotten tracks are left out."""
    if not path.is_file():
        raise InputError(f"--answers {path} does not exist. Save it from the report, and check the path.")
    text = read_delimited(path, [*_REQUIRED, "drawn"], _REQUIRED)
    tabled, labels = held.crops(held.parts(clips={TABLE}), boxes=False), held.table(LABELS)
    emptied = labels.filter(pc.equal(pc.list_value_length(labels["boxes"]), 0))
    known = {*tabled.track_keys, *track_keys(labels)} - {*track_keys(emptied)}
    gone = {*track_keys(emptied), *track_keys(held.table(FORGOTTEN), ("camera", "data_track"))}
    rows = []
    for at, line in enumerate(text.lines):
        row = {name: normal(values[at] or "") for name, values in text.columns.items()}
        if row["answer"].lower() not in _VERDICTS:
            raise InputError(f"{path}, row {line}: the answer is {row['answer']!r}. Use same, different or unsure.")
        keys = [(row[camera], row[track]) for camera, track in ENDS]
        for key in keys:
            if key not in known and key not in gone:
                raise InputError(
                    f"{path}, row {line}: the INDEX has no track {key[1]!r} in camera {key[0]!r}. "
                    "Use answers from this INDEX's report."
                )
        same = _VERDICTS[row["answer"].lower()]
        if known.issuperset(keys) and (same is not None or row["answer"].lower() == "withdrawn"):
            rows.append(row | {"same": same, "drawn": row.get("drawn", "").lower() or None})
    return pa.Table.from_pylist(rows, ANSWER_COLUMNS)


def measured(answers: pa.Table, drawn: str) -> AnsweredPrecision | None:
    """The share of the pairs that were `drawn` so, and that show one person."""
    verdicts = answers.filter(pc.field("drawn") == drawn)["same"].to_pylist()
    return _wilson(sum(verdicts), len(verdicts)) if verdicts else None


def _wilson(right: int, total: int) -> AnsweredPrecision:
    centre = (right + _Z**2 / 2) / (total + _Z**2)
    reach = _Z * float(np.sqrt(right * (total - right) / total + _Z**2 / 4)) / (total + _Z**2)
    return AnsweredPrecision(total, right / total, max(0.0, centre - reach), min(1.0, centre + reach))


def combine(earlier: pa.Table, later: pa.Table) -> pa.Table:
    """Oldest first. A later answer on the same pair replaces the earlier, and one that is null withdraws it."""
    both = pa.concat_tables([earlier, later])
    pairs = map(frozenset, zip(*(track_keys(both, end) for end in ENDS), strict=True))
    latest = both.take(np.array(sorted({pair: row for row, pair in enumerate(pairs)}.values()), np.int64))
    return latest.filter(latest["same"].is_valid())


@dataclass(frozen=True)
class Constraints:
    #: (pairs, 2) of tracklets: must-links, and cannot-links.
    same: Ints
    different: Ints
    #: A sentence for each earlier answer that could not be obeyed.
    notes: list[str]


def constraints(answers: pa.Table, fresh: int, issued: pa.Table, crops: Crops, tracklets: Tracklets) -> Constraints:
    """What the `answers` mean for these tracklets. `issued` is the INDEX's record of labels.

    A contradiction must not stop a run. Among the last `fresh` answers, the one that brings it about is set aside, and
    otherwise the oldest. Like one whose boxes are gone, it is kept, and may count again.
    """
    keys = [key for end in ENDS for key in track_keys(answers, end)]
    named, verdicts = tracklets_under(anchors_of(keys, issued), crops), answers["same"].to_pylist()
    ends = [(named[row].tolist(), named[row + len(answers)].tolist()) for row in range(len(answers))]
    obeyed, notes = [row for row, (one, other) in enumerate(ends) if one and other], []
    labels = {tracklet: "/".join(key) for key, own in zip(keys, named, strict=True) for tracklet in own.tolist()}

    def pairs_of(rows: list[int]) -> tuple[Ints, Ints]:
        same = as_pairs(pair for row in rows if verdicts[row] for pair in pairwise(ends[row][0] + ends[row][1]))
        return same, as_pairs(pair for row in rows if not verdicts[row] for pair in product(*ends[row]))

    def clash_in(rows: list[int]) -> str | None:
        same, different = pairs_of(rows)
        groups, apart = components(len(tracklets), *same.T), np.concatenate([different, tracklets.seen_apart])
        for clash in np.flatnonzero(groups[apart[:, 0]] == groups[apart[:, 1]])[:1]:
            reason = "are also answered as different" if clash < len(different) else "share a frame"
            one, other = (labels[each] for each in apart[clash])
            return f"The answers make {one} and {other} one person, but they {reason}."
        return None

    earlier = len(answers) - fresh
    ranked = [row for row in reversed(obeyed) if row < earlier] + [row for row in obeyed if row >= earlier]
    while clash_in(ranked):
        place = bisect_left(range(len(ranked)), True, key=lambda count: bool(clash_in(ranked[: count + 1])))
        clash, row = clash_in(ranked[: place + 1]), ranked.pop(place)
        notes.append(
            f"{clash} The answer on {'/'.join(keys[row])} and {'/'.join(keys[row + len(answers)])} is set aside."
        )
    return Constraints(*pairs_of(ranked), notes)


def as_pairs(pairs: Iterable[tuple[int, int]]) -> Ints:
    return np.array(list(pairs), np.int64).reshape(-1, 2)


def tracklets_under(anchors: pa.Table, crops: Crops, follow: bool = False) -> list[Ints]:
    """For each anchor, the tracklets that lie mostly under it; or, if none does, the one that has most under it."""
    found, count = find(anchors, crops, follow), len(crops.tracklet_rows)
    sizes = np.bincount(crops.tracklets, pc.list_value_length(crops.column("track_boxes")).fill_null(1).to_numpy())
    pairs, places = np.unique(found.anchors * count + crops.tracklets[found.crops], return_inverse=True)
    (owners, tracklets), boxes = np.divmod(pairs, count), np.bincount(places, found.boxes).astype(float)
    chosen = (2 * boxes > sizes[tracklets]) | np.isin(np.arange(len(pairs)), best_by(owners, boxes))
    owners, tracklets = owners[chosen], tracklets[chosen]
    return [tracklets[own] for own in members(owners, len(anchors))]
