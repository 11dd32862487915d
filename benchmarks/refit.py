"""Score association on sites that are already indexed; leave out its cues one by one; or fit its constants again.

usage: python benchmarks/refit.py show CASE... [NAME=VALUE]...
       python benchmarks/refit.py ablate CASE...
       python benchmarks/refit.py fit CASE... [NAME]...

A CASE is SITE:TRUTH, for a folder that `run` filled and its MOT files with true people, or an INDEX of a table with
`person`, which is also tried without times, thinned, cut, and with look-alikes only. Give development data only. `fit`
prints values for src/crosscam/association/constants.py.
"""

import sys
from concurrent.futures import ProcessPoolExecutor
from dataclasses import asdict, dataclass, replace
from functools import cache
from pathlib import Path

import numpy as np
from make_sites import read_rows, true_people
from make_tables import cut_at_gaps, staying
from scipy.optimize import linear_sum_assignment

from crosscam.association.constants import FITTED
from crosscam.association.identities import associate
from crosscam.association.request import Request
from crosscam.core.arrays import members, sum_by, unit
from crosscam.core.descriptors import AppearanceFeatures, Descriptors
from crosscam.core.links import PERSON
from crosscam.core.neighbours import top_k
from crosscam.core.tracklets import Tracklets
from crosscam.gallery import manifest, store
from crosscam.metrics.links import count_pairs, track_people
from crosscam.models.history import Histories, read_history

CUES = ("appearance", "colour", "metric", "motion", "frames", "geometry", "exclusion", "transit")
PRECISION = 0.95
TEAMS = ((2, 8), (6, 4), (12, 3))


@dataclass(frozen=True)
class Case:
    name: str
    tracklets: Tracklets
    looks: AppearanceFeatures
    request: Request
    #: (tracklets, people): how many of each one's boxes lie on each person.
    votes: np.ndarray


def request_for(held, crops):
    histories = Histories.of(read_history(held.folder / manifest.MODEL), crops)
    return Request(history=histories if histories.trained.any() else None)


def footage_case(site, truth):
    held = store.Index(site / "index")
    crops = held.crops()
    tracklets = Tracklets.of(crops)
    paths, people = tracklets.paths, np.full(len(tracklets.paths), -1)
    for camera, rows in zip(crops.camera_names, members(tracklets.cameras[paths.tracklets]), strict=True):
        people[rows] = true_people(paths.frames[rows], paths.boxes[rows], read_rows(truth / f"{camera}.txt"))
    votes = np.zeros((len(tracklets), people.max() + 1))
    np.add.at(votes, (paths.tracklets[people >= 0], people[people >= 0]), 1)
    return Case("/".join(site.parts[-2:]), tracklets, held.appearance(crops), request_for(held, crops), votes)


def look_alikes(crops, vectors, teams, size):
    """Only the tightest sets of look-alikes that there are, as on a site where people wear uniforms."""
    centres = unit(sum_by(crops.people, vectors - vectors.mean(axis=0), crops.people.max() + 1))
    cosines, chosen = centres @ centres.T, []
    for _ in range(teams):
        nearest, values = top_k(cosines, size)
        chosen += nearest[values.mean(axis=1).argmax()].tolist()
        cosines[chosen] = cosines[:, chosen] = -1
    return crops.take(np.isin(crops.people, chosen))


def table_cases(index):
    held = store.Index(index)
    crops = held.crops()
    features = [np.concatenate(list(held.features(name))) for name in (store.VECTORS, store.COLOURS)]
    rows = {path: row for row, path in enumerate(crops.paths)}
    tables = {"": crops}
    if request_for(held, crops).history is None:
        tables |= {f" {share:.0%} stay": staying(crops, share, np.random.default_rng(0)) for share in (0.8, 1)}
        tables |= {" cut": cut_at_gaps(crops)} if crops.has("time") else {}
        tables |= {f" {teams} x {size} alike": look_alikes(crops, features[0], teams, size) for teams, size in TEAMS}
    for name, table in tables.items():
        own = [rows[path] for path in table.paths]
        looks = AppearanceFeatures(*(Descriptors.of([each[own]], table.tracklets, table.quality) for each in features))
        votes = np.eye(table.people.max() + 1, dtype=np.float32)[track_people(table)]
        case = Case(index.name + name, Tracklets.of(table.anonymous()), looks, request_for(held, table), votes)
        yield case
        if table.has("time"):
            yield replace(case, name=f"{case.name}, no time", request=replace(case.request, use_time=False))


@cache
def cases_of(argument):
    site, _, truth = argument.partition(":")
    return [footage_case(Path(site), Path(truth))] if truth else list(table_cases(Path(site)))


def judge(case):
    """A worth from 0 to 1, and a line of figures."""
    found = associate(case.tracklets, case.looks, PRECISION, case.request)
    votes = sum_by(found.parts, case.votes, found.parts.max() + 1)
    known = votes.any(axis=1)
    groups, people = found.groups[np.unique(found.parts, return_index=True)[1]][known], votes.argmax(axis=1)[known]
    right, linked, true = count_pairs(groups, people), count_pairs(groups), count_pairs(people)
    precision, recall, count, crowd = (
        right / max(linked, 1),
        right / max(true, 1),
        found.estimates.head_count,
        len(set(people)),
    )
    believed = found.estimates
    true_pairs = max(believed.found_pairs + believed.missed_pairs, 1)
    estimates = f"{believed.precision or 0:.3f} / {believed.found_pairs / true_pairs:.3f}"
    line = f"{count.people:4} ({count.low}-{count.high}) for {crowd}"
    line += f"\t{precision:.3f} / {recall:.3f} of {linked}, estimated {estimates}"
    if not len(case.tracklets.paths):
        broken = max(0, (linked - right - 1) / max(linked, 20) - (1 - PRECISION))
        return (recall if true else 1) - 5 * broken, f"{'':5}{line}"
    table = sum_by(found.groups, case.votes, len(found.kinds))[found.kinds == PERSON]
    idf1 = table[linear_sum_assignment(-table)].sum() / case.votes.sum()
    relations = " ".join(
        pair.relation if pair.clock_offset is None else f"overlap({pair.clock_offset:g})" for pair in found.camera_pairs
    )
    return idf1 - 0.1 * min(1, abs(count.people - crowd) / crowd), f"{idf1:.3f}{line}\t{relations}"


def judge_all(argument, constants, without=()):
    vars(FITTED).update(constants)
    vars(FITTED).update({"colour_share": 0} if "colour" in without else {"ridge": 1e6} if "metric" in without else {})
    cases = [replace(case, request=replace(case.request, without=without)) for case in cases_of(argument)]
    return [(case.name, *judge(case)) for case in cases]


def main(job, *arguments):
    best = asdict(FITTED) | {each.split("=")[0]: float(each.split("=")[1]) for each in arguments if "=" in each}
    names = [each for each in arguments if each in best]
    cases = [each for each in arguments if "=" not in each and each not in best]
    with ProcessPoolExecutor() as pool:

        def results(constants, without=()):
            futures = [pool.submit(judge_all, case, constants, without) for case in cases]
            return [row for future in futures for row in future.result()]

        def worth(constants):
            rows = [row for row in results(constants) if " alike" not in row[0]]  # Too unusual to fit to.
            # Footage and tables count the same, however many there are of each.
            kinds = [[value for _, value, line in rows if line[0].isdigit() == footage] for footage in (True, False)]
            return np.array([np.mean(values) for values in kinds if values])

        if job == "show":
            for name, _, line in (rows := results(best)):
                print(f"{name:32}{line}")
            print(f"Mean worth {np.mean([value for _, value, _ in rows]):.4f}")
        for cue in ("nothing", *CUES) if job == "ablate" else ():
            print(f"Without {cue:12}", *(line.split("(")[0] for *_, line in results(best, (cue,))), flush=True)
        if job == "fit":  # One pass of coordinate search. A step must gain more than noise would.
            record = worth(best)
            for name in names or list(best):
                for value in (best[name] * 0.7, best[name] * 1.4) if best[name] else (-1, 1):
                    found = worth(best | {name: value})
                    print(f"{name} = {value:.3g}: {(found - record).round(4)}", flush=True)
                    if found.mean() > record.mean() + 0.003:
                        best, record = best | {name: value}, found
                        break
            print(best)


if __name__ == "__main__":
    main(*sys.argv[1:])
