"""The page: a template, its style and script, and the data that the script draws."""

from base64 import b64encode
from collections.abc import Callable, Sequence
from datetime import datetime
from typing import Any

import numpy as np
import pyarrow as pa
from jinja2 import Environment, PackageLoader

from crosscam.app.summaries import doubtful_pairs, flows, random_pairs
from crosscam.core.arrays import Floats, Ints
from crosscam.core.crops import encode
from crosscam.core.links import ENDS, track_keys
from crosscam.core.times import wall_seconds

MOST_THUMBNAILS = 5000
_RANDOM_PAIRS = 100
_DOUBTFUL_PAIRS = 24

Thumbnails = Callable[[pa.Table], list[list[bytes]]]


def render(
    links: pa.Table,
    answers: pa.Table,
    thumbnails: Thumbnails,
    curves: list[dict[str, Any]],
    problems: Sequence[str],
    findings: Sequence[str],
    since: datetime | None,
) -> str:
    keys, identities, confidence = (
        track_keys(links),
        links["identity"].to_numpy(),
        links["confidence"].to_numpy(),
    )
    (cameras, camera_names), clocks = encode(links["camera"]), links["clock"].to_pylist()
    start, end = links["start"].to_numpy(), links["end"].to_numpy()
    rows = {key: row for row, key in enumerate(keys)}
    ends = ([rows.get(key, -1) for key in track_keys(answers, each)] for each in ENDS)
    answered = set(map(frozenset, zip(*ends, strict=True)))
    sampled = random_pairs(identities, _RANDOM_PAIRS, answered)
    doubtful = doubtful_pairs(identities, confidence, _DOUBTFUL_PAIRS, answered)

    order = _display_order(identities, start)
    judged = {row for pair in sampled + doubtful for row in pair}
    pictured = judged | set(order[: max(0, MOST_THUMBNAILS - 3 * len(judged))].tolist())
    found = zip(sorted(pictured), thumbnails(links.take(np.array(sorted(pictured), np.int64))), strict=True)
    pictures = {
        row: [b64encode(jpeg).decode() for jpeg in (jpegs if row in judged else [jpegs[len(jpegs) // 2]])]
        for row, jpegs in found
        if jpegs
    }
    data = {
        "cameras": camera_names,
        "tracks": {
            "camera": cameras.tolist(),
            "label": [label for _, label in keys],
            "identity": identities.tolist(),
            "confidence": confidence.round(2).tolist(),
            "start": _listed(wall_seconds(start, clocks)),
            "seconds": _listed(end - start),
            "dated": [int(clock is not None) for clock in clocks],
        },
        "order": order.tolist(),
        "pictures": pictures,
        "sampled": sampled,
        "doubtful": doubtful,
        "flows": flows(identities, cameras, start, end),
        "curves": curves,
    }
    environment = Environment(loader=PackageLoader("crosscam.app", "."), autoescape=True)
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    return environment.get_template("report.html").render(
        data=data,
        problems=problems,
        findings=findings,
        since=since,
        capped=len(pictured) < len(links),
        pictured=len(pictured),
    )


def _display_order(identities: Ints, start: Floats) -> Ints:
    """Rows as the page lists them, which is also who gets thumbnails: linked identities first, latest first."""
    _, groups, sizes = np.unique(identities, return_inverse=True, return_counts=True)
    latest = np.full(len(sizes), -np.inf)
    np.fmax.at(latest, groups, start)
    return np.lexsort((identities, -latest[groups], sizes[groups] == 1))


def _listed(seconds: Floats) -> list[float | None]:
    return list(pa.array(seconds.round(1), from_pandas=True).to_pylist())
