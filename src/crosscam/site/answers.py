"""A user's verdicts on pairs of tracks, as the report saves them."""

from dataclasses import dataclass
from itertools import pairwise, product
from pathlib import Path

import numpy as np
import pyarrow as pa

from crosscam.core.arrays import Ints, components, members
from crosscam.core.crops import Crops
from crosscam.core.errors import InputError
from crosscam.core.links import ANSWER_COLUMNS, ENDS, TrackKey, track_keys
from crosscam.core.spans import locate
from crosscam.core.tracklets import Tracklets
from crosscam.datasets.delimited import read_delimited
from crosscam.gallery.labels import spans_of_labels

_REQUIRED = (*ENDS[0], *ENDS[1], "answer")
_VERDICTS = {"same": True, "different": False, "unsure": None, "": None}
_Z = 1.96


@dataclass(frozen=True)
class AnsweredPrecision:
    """What the answers on randomly drawn links imply, with Wilson's 95% interval."""

    answered: int
    precision: float
    low: float
    high: float


def read_answers(path: Path, known: set[TrackKey]) -> tuple[pa.Table, AnsweredPrecision | None]:
    """`known` are all labels that the INDEX has ever had."""
    if not path.is_file():
        raise InputError(f"--answers {path} does not exist. Save it from the report, and check the path.")
    text = read_delimited(path, [*_REQUIRED, "drawn"], _REQUIRED)
    rows, drawn = [], []
    for at, line in enumerate(text.lines):
        row = {name: values[at] or "" for name, values in text.columns.items()}
        if row["answer"].lower() not in _VERDICTS:
            raise InputError(f"{path}, row {line}: the answer is {row['answer']!r}. Use same, different or unsure.")
        keys = [(row[camera], row[track]) for camera, track in ENDS]
        for key in keys:
            if key not in known:
                raise InputError(
                    f"{path}, row {line}: the INDEX has no track {key[1]!r} in camera {key[0]!r}. "
                    "Use answers from this INDEX's report."
                )
        if (same := _VERDICTS[row["answer"].lower()]) is not None:
            rows.append(row | {"same": same})
            if row.get("drawn", "random").lower() == "random":
                drawn.append(same)
    return pa.Table.from_pylist(rows, ANSWER_COLUMNS), _wilson(sum(drawn), len(drawn)) if drawn else None


def _wilson(right: int, total: int) -> AnsweredPrecision:
    centre = (right + _Z**2 / 2) / (total + _Z**2)
    reach = _Z * float(np.sqrt(right * (total - right) / total + _Z**2 / 4)) / (total + _Z**2)
    return AnsweredPrecision(total, right / total, max(0.0, centre - reach), min(1.0, centre + reach))


def combine(earlier: pa.Table, later: pa.Table) -> pa.Table:
    """A later answer on the same pair replaces the earlier."""
    both = pa.concat_tables([earlier, later])
    pairs = map(frozenset, zip(*(track_keys(both, end) for end in ENDS), strict=True))
    return both.take(np.array(list({pair: row for row, pair in enumerate(pairs)}.values()), np.int64))


def constraints(answers: pa.Table, issued: pa.Table, crops: Crops, tracklets: Tracklets) -> tuple[pa.Table, Ints, Ints]:
    """The answers whose tracks are still held, and their (pairs, 2) of tracklets: must-links, and cannot-links.

    `issued` is the INDEX's record of labels. Contradictions are refused.
    """
    keys = [key for end in ENDS for key in track_keys(answers, end)]
    owners, rows = locate(spans_of_labels(keys, issued, crops, tracklets.paths), crops)
    named = [np.unique(crops.tracklets[rows[own]]).tolist() for own in members(owners, len(keys))]
    held = []
    same: list[tuple[int, int]] = []
    different: list[tuple[int, int]] = []
    for one, other, verdict in zip(named, named[len(answers) :], answers["same"].to_pylist(), strict=False):
        held.append(bool(one and other))
        if held[-1] and verdict:
            same += pairwise(one + other)
        elif held[-1]:
            different += product(one, other)
    must, cannot = (np.array(each, np.int64).reshape(-1, 2) for each in (same, different))

    groups = components(len(tracklets), *must.T)
    labels = {tracklet: key for key, own in zip(keys, named, strict=True) for tracklet in own}
    for apart, reason in ((cannot, "are also answered as different"), (tracklets.seen_apart, "share a frame")):
        if len(clashes := apart[groups[apart[:, 0]] == groups[apart[:, 1]]]):
            one, other = ("/".join(labels[tracklet]) for tracklet in clashes[0])
            raise InputError(f"The answers make {one} and {other} one person, but they {reason}. Correct the answers.")
    return answers.filter(pa.array(held, pa.bool_())), must, cannot
