"""What a reader of the page should be warned of."""

from collections import Counter

import numpy as np
import pyarrow.compute as pc

from crosscam.core.spans import covered
from crosscam.datasets.problems import find_camera_problems
from crosscam.gallery.store import Index


def problems_of(held: Index) -> list[str]:
    links, parts = held.links().table, held.parts()
    tracks: Counter[str] = Counter()
    for part in parts:
        tracks[held.manifest.conditions[part.condition or 0].camera] += part.tracks
    untimed = Counter(links["camera"].filter(pc.is_null(links["start"])).to_pylist())
    problems = (
        find_camera_problems(tracks, untimed, sum(part.rows for part in parts), timed=untimed.total() < len(links))
        if parts
        else []
    )
    if held.manifest.unlinked:
        crops = held.crops(boxes=False)
        if unlinked := len(np.unique(crops.tracks[~covered(links, crops)])):
            problems.append(f"Tracks added since the last link, and not shown: {unlinked}. Run crosscam link again.")
    return problems
