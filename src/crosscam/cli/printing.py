"""Results for a terminal. Everything is printed as plain text, so that users' labels stay text."""

import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from crosscam.metrics.ranking import RankingScores
    from crosscam.online.events import Event
    from crosscam.site.indexing import Indexing
    from crosscam.training.session import Training
    from crosscam.video.ingestion import Ingestion
    from crosscam.video.survey import Survey
    from crosscam.workflows.demonstration import Demonstration
    from crosscam.workflows.evaluation import Evaluation
    from crosscam.workflows.exporting import Export
    from crosscam.workflows.forgetting import Forgetting
    from crosscam.workflows.inspection import Inspection
    from crosscam.workflows.linking import Linking
    from crosscam.workflows.rendering import Rendering
    from crosscam.workflows.reporting import Report
    from crosscam.workflows.running import Run
    from crosscam.workflows.scoring import Scoring
    from crosscam.workflows.searching import Search

_ROUNDS_SHOWN = 10


def as_json(result: Any) -> None:
    print(json.dumps(result, indent=2, default=asdict, allow_nan=False))


def _table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    cells = [list(header), *([str(cell) for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        print("  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip())


def _share(value: float | None) -> str:
    return "-" if value is None else f"{value:.3f}"


def inspection(result: Inspection | Survey) -> None:
    from crosscam.video.survey import Survey

    if isinstance(result, Survey):
        _survey(result)
    else:
        _counts(result)
    for problem in result.problems:
        print(f"Problem: {problem}")


def _survey(result: Survey) -> None:
    print(f"{result.cameras} cameras, {len(result.clips):,} clips")
    rows = [
        (
            each.camera,
            each.clip,
            each.start or "unknown",
            each.start_from or "-",
            os.path.relpath(each.tracks, Path(each.video).parent) if each.tracks else "none: to be detected",
        )
        for each in result.clips
    ]
    _table(("camera", "clip", "start", "from", "tracks"), rows)


def _counts(result: Inspection) -> None:
    people = f", {result.people:,} people" if result.people else ""
    print(f"{result.crops:,} crops, {result.cameras} cameras, {result.tracks:,} tracks{people}")
    print(", ".join(f"{split} {count:,}" for split, count in result.splits.items()))
    _table(("camera", "crops", "tracks"), [(each.camera, each.crops, each.tracks) for each in result.per_camera])


def training(result: Training) -> None:
    if rounds := result.associations[:: -(len(result.associations) // _ROUNDS_SHOWN + 1)][::-1]:
        rows = [(each.step, each.links, _share(each.precision), _share(each.recall)) for each in rounds]
        columns = 2 if all(each.recall is None for each in rounds) else 4
        _table(("step", "links", "true precision", "true recall")[:columns], [row[:columns] for row in rows])
    print(f"Trained {result.steps:,} steps in {result.seconds / 60:.1f} minutes: {result.model}")


def _scores(results: Mapping[str, RankingScores]) -> None:
    names = ("rank1", "rank5", "rank10", "rank20", "mAP", "mINP")
    rows = [(title, *(f"{getattr(each, name):.1f}" for name in names)) for title, each in results.items()]
    _table(("", *names), rows)


def evaluation(result: Evaluation) -> None:
    _scores({"crops": result} | ({"tracks": result.tracks} if result.tracks else {}))
    print(f"With {result.statistics} statistics{', re-ranked' if result.reranked else ''}.")
    print(f"{result.queries:,} queries scored; {result.skipped_queries:,} had no match in another camera.")


def indexing(result: Indexing) -> None:
    print(f"Added {result.added:,} crops; skipped {result.already_held:,} held and {result.forgotten:,} forgotten.")
    if result.calibrated:
        print(f"Estimated statistics for {', '.join(result.calibrated)}.")
    print(f"{result.index} holds {result.crops:,} crops in {result.tracks:,} tracks.")
    for note in result.notes:
        print(note)


def linking(result: Linking) -> None:
    from crosscam.core.findings import describe

    people = "1 person" if result.people == 1 else f"{result.people:,} people"
    print(f"{people}; the true number is probably {result.people_low:,} to {result.people_high:,}.")
    print(
        f"{result.tracks:,} tracks form {result.identities:,} identities, of which {result.scraps:,} are scraps and "
        f"{result.scenery:,} scenery, with {result.linked_pairs:,} linked pairs ({result.cross_camera_pairs:,} across "
        f"cameras), {'with' if result.used_time else 'without'} time."
    )
    if result.estimated_precision is not None:
        print(f"Estimated precision {result.estimated_precision:.3f}.", end=" ")
    print(f"About {result.missed_pairs:,} true pairs are probably not linked", end="")
    print("." if result.estimated_recall is None else f": estimated recall {result.estimated_recall:.3f}.")
    for sentence in [*describe(result.camera_pairs), *result.notes]:
        print(sentence)
    if said := result.answers:
        print(
            f"Your {said.answered} answers on random links imply precision {said.precision:.3f} "
            f"(95% interval {said.low:.3f} to {said.high:.3f})."
        )
    if said := result.split:
        print(
            f"Your {said.answered} answers on look-alikes imply a missed link for {said.precision:.0%} of tracks "
            f"(95% interval {said.low:.0%} to {said.high:.0%})."
        )
    if truth := result.truth:
        print(f"True precision {_share(truth.precision)}, recall {_share(truth.recall)}, IDF1 {truth.idf1:.3f}.")


def linking_json(result: Linking) -> None:
    fields = asdict(replace(result, table=None))
    del fields["table"]
    truth = fields.pop("truth") or {}
    as_json(fields | truth)


def scoring(result: Scoring) -> None:
    names = ("IDF1", "IDP", "IDR", "HOTA", "DetA", "AssA")
    scores = {"all frames": result, "frames that the tracker saw": result.on_tracked_frames}
    rows = [(title, *(_share(getattr(each, name.lower())) for name in names)) for title, each in scores.items() if each]
    _table(("", *names), rows)
    print(f"People: {result.people:,} found, {result.true_people:,} true.")
    if result.unscored_clips:
        print(f"Not scored, since they have no truth: {', '.join(result.unscored_clips)}.")


def demonstration(result: Demonstration) -> None:
    _scores({"before training": result.before, "after training": result.after})
    linking(result.linking)
    print(f"There were {result.true_people} people.")
    print("These people are synthetic: the scores show that crosscam runs, not how accurate it is.")
    print(f"Open {result.report} to see their journeys.")


def event(happened: Event) -> None:
    fields = {name: value for name, value in asdict(happened).items() if value is not None}
    date = datetime.fromtimestamp(fields.pop("seconds")).astimezone()
    print(json.dumps({"time": date.isoformat(timespec="milliseconds")} | fields), flush=True)


def ingestion(result: Ingestion) -> None:
    for folder, clip in result.new.items():
        print(
            f"{clip.camera}, clip {clip.clip}: {clip.tracks:,} tracks, {clip.crops:,} crops. See {folder / 'sheet.jpg'}"
        )
        if clip.detected:
            print(f"  Detected tracks: {folder / 'tracks.txt'}")
        if clip.skipped:
            print("  Boxes passed over: " + ", ".join(f"{count:,} {reason}" for reason, count in clip.skipped.items()))
        for note in clip.notes:
            print(f"  {note}")
    if result.set_up_seconds:
        print(f"Setting up the detector took {result.set_up_seconds:.0f} s. Later clips are spared that.")
    print(f"{result.data} holds {result.crops:,} crops in {result.tracks:,} tracks, from {result.clips:,} clips.")
    for note in result.notes:
        print(note)


def run(result: Run) -> None:
    if result.ingestion:
        ingestion(result.ingestion)
    if result.training and result.training.steps:
        training(result.training)
    indexing(result.indexing)
    linking(result.linking)
    for note in result.notes:
        if note not in result.indexing.notes:
            print(note)
    print(f"Wrote {result.links}, with people.csv and visits.csv beside it, and {result.report}")


def search(result: Search) -> None:
    for each in (result, *result.others):
        if each.box:
            print("The person from ({}, {}) to ({}, {}):".format(*each.box))
        _hits(each)
    for note in result.notes:
        print(note)


def rendering(result: Rendering) -> None:
    print(f"Wrote {result.path}: {result.seconds:.0f} s of {', '.join(result.cameras)}.")
    for note in result.notes:
        print(note)


def _hits(result: Search) -> None:
    if not result.matched:
        print("Nobody matches." + (" The nearest tracks are probably other people:" if result.hits else ""))
    names = ("camera", "track", "identity", "confidence", "start", "end")
    if rows := [["-" if (value := getattr(hit, name)) is None else value for name in names] for hit in result.hits]:
        _table(names, rows)


def report(result: Report) -> None:
    print(f"Wrote {result.path}: {result.identities:,} people in {result.tracks:,} tracks.")


def export(result: Export) -> None:
    for file in result.files:
        print(f"Wrote {file.graph}, for {file.camera or 'the whole site'}. Its configuration is {file.configuration}")
        if file.threshold is not None:
            print(f"  Suggested least cosine {file.threshold}: it lets in 0.01 of pairs of strangers", end="")
            print("." if file.matches_kept is None else f", and {file.matches_kept:.2f} of pairs from one track.")


def forgetting(result: Forgetting) -> None:
    print(f"Forgot {result.tracks:,} tracks: {result.vectors:,} vectors, with their thumbnails and links.")
    if result.crop_files:
        print(f"Deleted {result.crop_files:,} crops that run had cut.")
    if result.undated_tracks:
        print(f"Kept {result.undated_tracks:,} tracks that have no date.")
    print("Not touched:", *result.untouched, sep="\n  ")
