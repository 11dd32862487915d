"""A user's corrections of whole people. Each changes the links at once, binds later linkings, and can be undone."""

from itertools import pairwise
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from crosscam.core.arrays import Bools, Floats, Ints, components, members, renumber
from crosscam.core.crops import Crops
from crosscam.core.errors import InputError
from crosscam.core.links import (
    ANSWER_COLUMNS,
    CORRECTION_COLUMNS,
    ENDS,
    KINDS,
    PERSON,
    SCENERY,
    Links,
    TrackKey,
    track_keys,
)
from crosscam.core.tables import among, conformed, numbers, with_columns
from crosscam.gallery.labels import anchors_of
from crosscam.gallery.manifest import ANSWERS, CORRECTIONS, LABELS, LINKS, When
from crosscam.gallery.store import Index, IndexWriter
from crosscam.site.answers import tracklets_under

Kind = Literal["same", "apart", "nobody"]

#: Two people may share a camera's view for so long through a tracker's faults alone.
TOLERATED_SECONDS = 1.0
#: A track that is taken out of a person is kept apart from so many of their longest.
_WITNESSES = 12


def join(held: IndexWriter, one: int, other: int) -> None:
    """The two identities are one person, under the older id."""
    links, (kept, absorbed) = held.table(LINKS), sorted((one, other))
    own, theirs = (_rows_of(links, each) for each in (absorbed, kept))
    if kept == absorbed:
        raise InputError("Choose two different people.")
    keys = set(track_keys(links.take(np.append(own, theirs))))
    for pair in _pairs(all_answers(held), same=False):
        if keys.issuperset(pair):
            raise InputError(f"You said that tracks {pair[0][1]} and {pair[1][1]} are two people. Undo that first.")
    seconds = seconds_together(links.take(own), links.take(theirs))
    if seconds.sum() > TOLERATED_SECONDS:
        track, rival = (links.take(each).to_pylist()[0] for each in _longest_meeting(seconds, own, theirs))
        raise InputError(
            f"They are seen side by side in {track['camera']} for {seconds.sum():.0f} s, as tracks {track['track']} "
            f"and {rival['track']}. If one of those is someone else, mark it 'Not this person' first."
        )
    _record(held, "same", own, theirs[~seconds.any(axis=0)])
    held.manifest.merge({absorbed: kept})
    _relabel(held, own, kept, KINDS[PERSON])


def take_out(held: IndexWriter, keys: list[TrackKey], kind: Literal["apart", "nobody"]) -> None:
    """These tracks of one identity are someone else, or are nobody at all."""
    links, wanted = held.table(LINKS), set(keys)
    own = np.flatnonzero([key in wanted for key in track_keys(links)])
    if len(own) < len(wanted) or len(identities := pc.unique(links["identity"].take(own))) != 1:
        raise InputError("Those tracks have been linked anew since the page was loaded. Choose them again.")
    rest = np.setdiff1d(_rows_of(links, identity := identities[0].as_py()), own)
    if kind == "apart" and not len(rest):
        raise InputError("That is all there is of this person.")
    others = set(track_keys(links.take(rest)))
    for pair in _pairs(held.table(ANSWERS), same=True):
        if wanted.intersection(pair) and others.intersection(pair):
            raise InputError(f"You said that tracks {pair[0][1]} and {pair[1][1]} are one person. Undo that first.")
    _record(held, kind, own, rest[np.argsort(-_lengths(links.take(rest)), kind="stable")[:_WITNESSES]])
    if len(rest):
        identity, held.manifest.next_identity = held.manifest.next_identity, held.manifest.next_identity + 1
    _relabel(held, own, identity, KINDS[PERSON if kind == "apart" else SCENERY])


def undo(held: IndexWriter, number: int) -> None:
    table, manifest, links = held.table(CORRECTIONS), held.manifest, held.table(LINKS)
    own = table.filter((pc.field("number") == number) & pc.field("moved"))
    if not len(own):
        raise InputError("That has been undone already.")
    first, keys = own.slice(0, 1).to_pylist()[0], set(track_keys(own))
    later = table.filter((pc.field("number") > number) & pc.field("moved"))
    if keys.intersection(track_keys(later)):
        raise InputError("A later correction moved some of the same tracks. Undo that first.")
    held.put(CORRECTIONS, table.filter(pc.field("number") != number))
    if first["kind"] == "same":
        manifest.unmerge(first["identity"], first["name"], first["other_name"], first["staff"], first["other_staff"])
    rows = np.flatnonzero([key in keys for key in track_keys(links)])
    if len(rows) < len(keys):  # Some have been cut otherwise since.
        manifest.linked_with, manifest.unlinked = None, When()
    _relabel(held, rows, manifest.current_identity(first["identity"]), KINDS[PERSON])


def all_answers(held: Index, crops: Crops | None = None) -> pa.Table:
    """The corrections as answers on pairs of tracks, then the answers proper. With `crops`, only theirs are chained."""
    table, rows = held.table(CORRECTIONS), []
    keys, kinds, moved = track_keys(table), table["kind"].to_pylist(), np.asarray(table["moved"], bool)
    order, usable = table["number"].to_numpy(), np.ones(len(table), bool)
    if crops is not None and len(table):
        usable = np.array([len(each) > 0 for each in tracklets_under(anchors_of(keys, held.table(LABELS)), crops)])
    taken_out = {key: order[row] for row, key in enumerate(keys) if moved[row] and kinds[row] != "same"}
    for own in members(renumber(order)):
        own = own[usable[own]]
        if len(own) and kinds[own[0]] == "same":
            chain = [keys[row] for row in own if taken_out.get(keys[row], 0) < order[row]]
            rows += [(*one, *other, True) for one, other in pairwise(chain)]
        else:
            rows += [(*keys[one], *keys[other], False) for one in own[moved[own]] for other in own[~moved[own]]]
    pairs = pa.Table.from_pylist([dict(zip(ANSWER_COLUMNS.names, row, strict=False)) for row in rows], ANSWER_COLUMNS)
    return pa.concat_tables([pairs, held.table(ANSWERS)])


def nobodies(held: Index, crops: Crops) -> Bools:
    """Which tracklets were marked as not a person."""
    marked = held.table(CORRECTIONS).filter((pc.field("kind") == "nobody") & pc.field("moved"))
    found = tracklets_under(anchors_of(track_keys(marked), held.table(LABELS)), crops) if len(marked) else []
    return np.isin(np.arange(len(crops.tracklet_rows)), np.concatenate([[], *found]))


def check_answer(held: Index, pair: tuple[TrackKey, TrackKey], same: bool) -> None:
    """Raise if it contradicts what the user has said, or what a camera has seen."""
    answers, links = all_answers(held), held.table(LINKS)
    agreed, apart = ([each for each in _pairs(answers, kind) if {*each} != {*pair}] for kind in (True, False))
    (agreed if same else apart).append(pair)
    places = {key: place for place, key in enumerate({key for each in agreed + apart for key in each})}
    groups = components(
        len(places), *np.array([[places[key] for key in each] for each in agreed], int).reshape(-1, 2).T
    )
    for one, other in apart:
        if groups[places[one]] == groups[places[other]] == groups[places[pair[0]]]:
            raise InputError(
                f"With your earlier answers, that makes {one[1]} and {other[1]} both one person and two. "
                "Withdraw the wrong one under 'Your changes'."
            )
    ends = [links.filter(among(links["camera"], [camera]) & among(links["track"], [track])) for camera, track in pair]
    if same and seconds_together(*ends).sum() > TOLERATED_SECONDS:
        raise InputError("Those two are seen side by side, so they cannot be one person.")


def seconds_together(one: pa.Table, other: pa.Table) -> Floats:
    """(rows of one, rows of other): for how long both are in one clip at once."""
    (rows, clips, start, end), (columns, other_clips, other_start, other_end) = map(_spells, (one, other))
    shared = np.minimum.outer(end, other_end) - np.maximum.outer(start, other_start) + 0.01  # One frame counts.
    seconds = np.zeros((len(one), len(other)))
    np.add.at(seconds, (rows[:, None], columns), np.nan_to_num(shared).clip(0) * (clips[:, None] == other_clips))
    return seconds


def _spells(links: pa.Table) -> tuple[Ints, NDArray[np.str_], Floats, Floats]:
    lists = links["spells"].combine_chunks()
    rows, spells = pc.list_parent_indices(lists).to_numpy(), lists.flatten()
    clips = np.array(links["clip_id"].fill_null("").to_pylist(), str)[rows]
    return rows, clips, numbers(spells.field("start")), numbers(spells.field("end"))


def _longest_meeting(seconds: Floats, own: Ints, theirs: Ints) -> tuple[Ints, Ints]:
    row, column = np.unravel_index(seconds.argmax(), seconds.shape)
    return own[[row]], theirs[[column]]


def _lengths(links: pa.Table) -> Floats:
    return np.nan_to_num(numbers(links["last_frame"]) - numbers(links["first_frame"]))


def _pairs(answers: pa.Table, same: bool) -> list[tuple[TrackKey, TrackKey]]:
    own = answers.filter(pc.field("same") == same)
    return list(zip(track_keys(own, ENDS[0]), track_keys(own, ENDS[1]), strict=True))


def _rows_of(links: pa.Table, identity: int) -> Ints:
    if not len(rows := np.flatnonzero(links["identity"].to_numpy() == identity)):
        raise InputError(f"There is no person {identity} any more. They may have been merged, or forgotten.")
    return rows


def _record(held: IndexWriter, kind: Kind, moved: Ints, others: Ints) -> None:
    table, links, manifest = held.table(CORRECTIONS), held.table(LINKS), held.manifest
    rows = links.select(["camera", "track", "identity"]).take(np.append(moved, others))
    own, other = (rows["identity"][at].as_py() for at in (0, -1))
    shared = {"number": table["number"].to_numpy().max(initial=0) + 1, "kind": kind, "staff": own in manifest.staff}
    shared |= {"other_staff": other in manifest.staff}
    shared |= {"name": manifest.names.get(own), "other_name": manifest.names.get(other)}
    columns = {
        name: pa.array([value] * len(rows), CORRECTION_COLUMNS.field(name).type) for name, value in shared.items()
    }
    new = conformed(with_columns(rows, moved=np.arange(len(rows)) < len(moved), **columns), CORRECTION_COLUMNS)
    held.put(CORRECTIONS, pa.concat_tables([table, new]))


def _relabel(held: IndexWriter, rows: Ints, identity: int, kind: str) -> None:
    links = held.table(LINKS)
    chosen = np.isin(np.arange(len(links)), rows)
    changed = {
        "identity": pc.if_else(chosen, identity, links["identity"]),
        "kind": pc.if_else(chosen, kind, links["kind"]),
    }
    held.put(LINKS, Links.sorted(with_columns(links, **changed)).table)
