"""All that the page draws, as plain values. Tracks are named by their rows, and cameras by their numbers."""

import shlex
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from crosscam.app.lookalikes import Likenesses
from crosscam.app.problems import problems_of
from crosscam.app.summaries import doubtful_pairs, flows, random_pairs
from crosscam.association.estimates import Estimates
from crosscam.core.arrays import Floats
from crosscam.core.crops import encode
from crosscam.core.errors import InputError
from crosscam.core.files import read_metrics
from crosscam.core.findings import clock_errors, describe
from crosscam.core.links import ENDS, track_keys
from crosscam.core.pictures import digest_of
from crosscam.core.tables import numbers
from crosscam.core.times import seconds_until, wall_seconds
from crosscam.gallery.manifest import ANSWERS, CORRECTIONS, MODEL
from crosscam.gallery.store import Index
from crosscam.site.answers import NEAREST, RANDOM
from crosscam.site.folder import SiteFolder
from crosscam.site.visits import seconds_in_view, stays_of

_RANDOM_PAIRS, _NEAREST_PAIRS, _DOUBTFUL_PAIRS, _DUPLICATES = 100, 25, 24, 24


@dataclass(frozen=True)
class Contents:
    #: The rows of the links that it shows.
    links: pa.Table
    data: dict[str, Any]


def contents_of(
    held: Index, likenesses: Likenesses, since: datetime | None = None, notes: Sequence[str] = ()
) -> Contents:
    """`since` leaves out the tracks that ended before it. `notes` are listed among the problems."""
    linked, manifest, answers = held.links(), held.manifest, held.table(ANSWERS)
    links, problems = linked.of_people, [*notes, *manifest.set_aside, *problems_of(held)]
    findings = describe(manifest.camera_pairs) + [each.notice for each in manifest.conditions.values() if each.since]
    estimates, others = Estimates.of_links(linked.without(manifest.staff)), len(linked.table) - len(links)
    ranged = since is None and links["fewer"].null_count < len(links)
    if since is not None:
        links, others = _since(links, since, problems), 0

    keys, identities, confidence = track_keys(links), links["identity"].to_numpy(), links["confidence"].to_numpy()
    (cameras, names), visits, lookalikes = encode(links["camera"]), stays_of(links), likenesses.among(links)
    rows = {key: row for row, key in enumerate(keys)}
    said = list(zip(*([rows.get(key, -1) for key in track_keys(answers, end)] for end in ENDS), strict=True))
    answered, duplicates = set(map(frozenset, said)), lookalikes.duplicates(_DUPLICATES)
    sampled = [(*pair, RANDOM) for pair in random_pairs(identities, _RANDOM_PAIRS, answered)]
    # They are mixed in, so that it cannot sway an answer whether the two are linked.
    for place, pair in enumerate(each for each in lookalikes.nearest_pairs(_NEAREST_PAIRS) if {*each} not in answered):
        sampled.insert(5 * place + 1 + pair[0] % 4, (*pair, NEAREST))
    count = estimates.head_count
    if ranged and count.low < 0.75 * count.people:
        problems.append(f"Many of the {count.people:,} people may be counted twice: there may be only {count.low:,}.")
    elif len(duplicates) >= min(max(3, count.people / 4), _DUPLICATES):
        problems.append("Many people look as alike as one person's own tracks do. See 'Likely duplicates'.")

    errors, places = clock_errors(names, manifest.camera_pairs), visits["row"].to_numpy()
    overlaps = [
        (names.index(each.camera), names.index(each.other_camera))
        for each in manifest.camera_pairs
        if each.relation == "overlap" and {each.camera, each.other_camera} <= {*names}
    ]
    counted = ~np.isin(identities[places], manifest.staff)
    start, end = ((numbers(visits[name]) - errors[cameras[places]])[counted] for name in ("start", "end"))
    site = SiteFolder.around(held.folder)
    folder = str(site.root if site else held.folder.resolve())
    data = {
        "key": digest_of(folder.encode()),
        "version": held.version,
        "command": f"crosscam link {shlex.quote(folder)} --answers answers.csv",
        "since": since and since.isoformat(sep=" "),
        "cameras": names,
        "range": [count.low, count.high] if ranged else None,
        "others": others,
        "names": manifest.names,
        "staff": manifest.staff,
        "tracks": {"camera": cameras.tolist(), "label": [label for _, label in keys], "identity": identities.tolist()}
        | {"confidence": confidence.round(2).tolist(), **_times(links)},
        "visits": {"row": places.tolist(), "entered": _listed(numbers(visits["entered"])), **_times(visits)},
        "inView": _listed(seconds_in_view(visits, dict(zip(names, errors.tolist(), strict=True)))),
        "sampled": sampled,
        "doubtful": doubtful_pairs(identities, confidence, _DOUBTFUL_PAIRS, answered),
        "duplicates": duplicates,
        "answers": [[*pair, *list(row.values())] for pair, row in zip(said, answers.to_pylist(), strict=True)],
        "corrections": _corrections(held.table(CORRECTIONS)),
        "flows": flows(identities[places][counted], cameras[places][counted], start, end, overlaps),
        "findings": findings,
        "problems": problems,
        "curves": read_metrics(held.folder / MODEL),
    }
    return Contents(links, data)


def _since(links: pa.Table, since: datetime, problems: list[str]) -> pa.Table:
    dated = np.asarray(links["clock"].is_valid())
    if len(links) and not dated.any():
        raise InputError("--since needs real dates, and this INDEX has none. Leave it out.")
    if not dated.all():
        problems.append(f"Tracks without a date, which --since leaves out: {(~dated).sum()}.")
    return links.filter(seconds_until(numbers(links["end"]), links["clock"].to_pylist(), since) <= 0)


def _times(table: pa.Table) -> dict[str, list[Any]]:
    start, clocks = numbers(table["start"]), table["clock"].to_pylist()
    seconds = numbers(table["seconds"]) if "seconds" in table.column_names else numbers(table["end"]) - start
    dated = [int(clock is not None) for clock in clocks]
    return {"start": _listed(wall_seconds(start, clocks)), "seconds": _listed(seconds), "dated": dated}


def _listed(seconds: Floats) -> list[float | None]:
    return list(pa.array(seconds.round(1), from_pandas=True).to_pylist())


def _corrections(table: pa.Table) -> list[dict[str, Any]]:
    moved = table.filter(pc.field("moved")).to_pylist()
    counts, others = (
        Counter(row["number"] for row in moved),
        {row["number"]: row["identity"] for row in table.to_pylist()},
    )
    return [
        {name: row[name] for name in ("number", "kind", "identity", "camera", "track")}
        | {"tracks": counts[number], "other": others[number]}
        for number, row in {row["number"]: row for row in moved}.items()
    ]
