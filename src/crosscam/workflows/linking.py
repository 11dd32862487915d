"""`link`."""

from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa

from crosscam.app.report import update_outputs
from crosscam.association.estimates import Estimates
from crosscam.core.crops import encode
from crosscam.core.files import StrPath, replacing
from crosscam.core.findings import CameraPair
from crosscam.core.links import SCENERY, SCRAP
from crosscam.core.spans import span_of_each
from crosscam.gallery.manifest import ANSWERS, TABLE
from crosscam.gallery.store import Index, editing
from crosscam.metrics.links import LinkScores, count_pairs, score_identities
from crosscam.site.answers import NEAREST, RANDOM, AnsweredPrecision, measured, read_answers
from crosscam.site.folder import owning_index
from crosscam.site.link_files import for_users, writer_for
from crosscam.site.linking import update_links
from crosscam.site.names import take_names
from crosscam.site.settings import LinkSettings


@dataclass(frozen=True)
class Linking:
    #: The rows that `out` holds.
    table: pa.Table
    #: Those rows, and their identities: people, scraps and scenery.
    tracks: int
    identities: int
    people: int
    scraps: int
    scenery: int
    #: Where the true number of people probably lies.
    people_low: int
    people_high: int
    linked_pairs: int
    cross_camera_pairs: int
    #: Estimated without labels: the share of linked pairs that are right, the share of true pairs that are linked,
    #: and the number of true pairs that are not.
    estimated_precision: float | None
    estimated_recall: float | None
    missed_pairs: int
    used_time: bool
    #: The pairs of cameras that overlap, or that never see one person at once.
    camera_pairs: list[CameraPair]
    #: From all answers so far: the share of random links that are right, and of random tracks whose person was split.
    answers: AnsweredPrecision | None
    split: AnsweredPrecision | None
    #: From the `person` column, where there is one. Computed after linking.
    truth: LinkScores | None
    #: A sentence for each earlier answer that could not be obeyed.
    notes: list[str]


def link(
    index: StrPath,
    out: StrPath | None = None,
    *,
    precision: float | None = None,
    time: bool | None = None,
    window_hours: float | None = None,
    answers: StrPath | None = None,
) -> Linking:
    """Group the tracks of an INDEX, or a SITE, into identities. It keeps them, and `out` gets them as a table.

    `precision` (0.95) is the share of linked pairs of tracks that should truly be one person. Without `time`, times
    are not compared across cameras or clips. Dated tracks more than `window_hours` (24) apart are not compared.
    A SITE remembers these three, and rewrites its tables. `answers` are obeyed, now and in later calls.

    While the settings and the model stay the same, only the hours around what has changed are linked anew.
    """
    write = None if out is None else writer_for(Path(out))
    with owning_index(index) as (folder, site):
        settings = LinkSettings.of(site, precision=precision, time=time, window_hours=window_hours)
        with editing(folder) as held:
            if site:
                take_names(site, held.manifest)
            update_links(held, settings, None if answers is None else read_answers(Path(answers), held))
            result = _summary(held, settings.time)
            if out is not None and write is not None:
                with replacing(Path(out)) as scratch:
                    write(result.table, scratch)
            if site:
                site.remember("link", asdict(settings))
        if site:
            update_outputs(site)
    return result


def _summary(held: Index, use_time: bool) -> Linking:
    links = held.links()
    estimates, ids, cameras = (
        Estimates.of_links(links.without(held.manifest.staff)),
        links.table["identity"].to_numpy(),
        encode(links.table["camera"])[0],
    )
    kinds, true_pairs = (
        links.kinds[np.unique(ids, return_index=True)[1]],
        estimates.found_pairs + estimates.missed_pairs,
    )
    crops = held.crops(held.parts(clips={TABLE}), boxes=False)
    return Linking(
        table=for_users(links),
        tracks=len(ids),
        identities=len(kinds),
        people=estimates.head_count.people,
        scraps=int((kinds == SCRAP).sum()),
        scenery=int((kinds == SCENERY).sum()),
        people_low=estimates.head_count.low,
        people_high=estimates.head_count.high,
        linked_pairs=count_pairs(ids),
        cross_camera_pairs=count_pairs(ids) - count_pairs(ids, cameras),
        estimated_precision=estimates.precision,
        estimated_recall=estimates.found_pairs / true_pairs if true_pairs >= 0.5 else None,
        missed_pairs=round(estimates.missed_pairs),
        used_time=use_time and links.table["start"].null_count < len(ids),
        camera_pairs=held.manifest.camera_pairs,
        answers=measured(held.table(ANSWERS), RANDOM),
        split=measured(held.table(ANSWERS), NEAREST),
        truth=score_identities(ids[span_of_each(links.table, crops)[crops.first_rows]], crops)
        if crops.has("person")
        else None,
        notes=held.manifest.set_aside,
    )
