"""Search sites that are already indexed, with their own crops, and score that against the true people.

usage: python benchmarks/search_sites.py CASE...

A CASE is as for refit.py. In each of two turns, a quarter of the tracks and a third of the people are taken out of the
gallery, and their crops are the queries. `plain` ranks by cosine alone.
"""

import sys

import numpy as np
from refit import PRECISION, cases_of

from crosscam.association.identities import associate
from crosscam.association.queries import EXAMPLES, Matcher
from crosscam.core.arrays import renumber, spread, unit
from crosscam.metrics.ranking import average_precision

QUERIES = 300


def answers(case, identities, turn):
    """For each query: average precision in other cameras, plain and as `search` ranks; and what is claimed."""
    crops, tracklets = case.looks.network, case.tracklets
    people = np.where(case.votes.any(axis=1), case.votes.argmax(axis=1), -1)
    asked = (people >= 0) & ((tracklets.tracks % 4 == turn) | (people % 3 == turn + 1))
    kept = (people >= 0) & ~asked
    shown = np.flatnonzero(kept[crops.tracklets])
    shown = shown[spread(len(shown), EXAMPLES)]
    owners = (np.cumsum(kept) - 1)[crops.tracklets[shown]]
    matcher = Matcher(unit(crops.means[kept]), renumber(identities[kept]), crops.samples[shown], owners)
    queries = np.flatnonzero(asked[crops.tracklets] & (crops.quality == 1))
    for row in queries[spread(len(queries), QUERIES)]:
        cosines, probabilities = matcher.match(crops.samples[row])
        same = people[kept] == people[crops.tracklets[row]]
        elsewhere = tracklets.cameras[kept] != tracklets.cameras[crops.tracklets[row]]
        ranks = [np.flatnonzero(same[elsewhere][np.argsort(-each[elsewhere])]) + 1 for each in (cosines, probabilities)]
        claimed = probabilities.max() >= 0.5
        claims = (claimed and same[probabilities.argmax()], np.nan) if same.any() else (np.nan, claimed)
        yield *(average_precision(each) if len(each) else np.nan for each in ranks), *claims


def main(*arguments):
    print(f"{'':32}plain mAP\tmAP\trightly matched\tabsent, but matched")
    for argument in arguments:
        case = cases_of(argument)[0]
        identities = associate(case.tracklets, case.looks, PRECISION, case.request).groups
        rows = np.array([row for turn in range(2) for row in answers(case, identities, turn)], float)
        print(f"{case.name:32}", *(f"{each:.3f}" for each in np.nanmean(rows, axis=0)), sep="\t", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
