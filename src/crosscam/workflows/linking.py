"""`link`."""

from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa

from crosscam.association.identities import Identities, associate
from crosscam.association.request import Request
from crosscam.core.crops import Crops
from crosscam.core.files import StrPath, changing, replacing
from crosscam.core.findings import CameraPair
from crosscam.core.links import SCENERY, SCRAP, track_keys
from crosscam.core.tracklets import Tracklets
from crosscam.gallery import store
from crosscam.gallery.store import Index
from crosscam.metrics.links import LinkScores, count_pairs, score_identities
from crosscam.models.history import Histories, read_history
from crosscam.site.answers import AnsweredPrecision, combine, constraints, read_answers
from crosscam.site.folder import writing_index
from crosscam.site.link_files import for_users, writer_for
from crosscam.site.links import to_links
from crosscam.site.settings import LinkSettings
from crosscam.site.tables import write_tables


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
    #: From the `answers` file.
    answers: AnsweredPrecision | None
    #: From the `person` column, where there is one. Computed after linking.
    truth: LinkScores | None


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
    """
    write = None if out is None else writer_for(Path(out))
    with writing_index(index) as (folder, site):
        settings = LinkSettings.of(site, precision=precision, time=time, window_hours=window_hours)
        with changing(folder) as change:
            held = Index.open(folder)
            crops, issued, verdicts, implied = held.crops(), held.labels(), held.answers(), None
            tracklets = Tracklets.of(crops.anonymous())
            if answers is not None:
                forgotten = track_keys(held.forgotten(), ("camera", "data_track"))
                given, implied = read_answers(Path(answers), {*crops.track_keys, *track_keys(issued), *forgotten})
                verdicts = combine(verdicts, given)
            verdicts, same, different = constraints(verdicts, issued, crops, tracklets)
            histories = Histories.of(read_history(folder / store.MODEL), crops)
            trained = histories if histories.trained.any() else None
            request = Request(settings.time, 3600 * settings.window_hours, same, different, trained)
            found = associate(tracklets, held.appearance(crops), settings.precision, request)

            links, labels = to_links(found, crops, tracklets, held.links(), issued)
            held.put_links(change, links, found.head_count, found.camera_pairs)
            for name, table in ((store.LABELS, labels), (store.ANSWERS, verdicts)):
                if len(table):
                    held.put(change, name, table)
            held.save(change)
            table = for_users(links)
            if out is not None and write is not None:
                with replacing(Path(out)) as scratch:
                    write(table, scratch)
        if site:
            site.remember("link", asdict(settings))
            write_tables(site, Index.open(folder))
    return _summary(table, found, crops, settings.time and crops.has("time"), implied)


def _summary(
    table: pa.Table, found: Identities, crops: Crops, used_time: bool, answers: AnsweredPrecision | None
) -> Linking:
    firsts = np.unique(found.parts, return_index=True)[1]
    groups, cameras, count = found.groups[firsts], crops.cameras[crops.tracklet_rows[firsts]], found.head_count
    true_pairs = found.found_pairs + found.missed_pairs
    return Linking(
        table=table,
        tracks=len(table),
        identities=len(found.kinds),
        people=count.people,
        scraps=int((found.kinds == SCRAP).sum()),
        scenery=int((found.kinds == SCENERY).sum()),
        people_low=count.low,
        people_high=count.high,
        linked_pairs=count_pairs(groups),
        cross_camera_pairs=count_pairs(groups) - count_pairs(groups, cameras),
        estimated_precision=found.precision,
        estimated_recall=found.found_pairs / true_pairs if true_pairs >= 0.5 else None,
        missed_pairs=round(found.missed_pairs),
        used_time=used_time,
        camera_pairs=found.camera_pairs,
        answers=answers,
        truth=score_identities(found.groups[crops.tracklets[crops.first_rows]], crops) if crops.has("person") else None,
    )
