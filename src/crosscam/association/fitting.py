"""Fitting every cue to a site. Some learn from who is who, so they take turns with a provisional clustering."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from crosscam.association.cameras import CameraNetwork
from crosscam.association.clustering import Cue, Pairs, agglomerate, weigh
from crosscam.association.constants import FITTED
from crosscam.association.cues.appearance import Appearance, KnownPairs
from crosscam.association.cues.cohesion import CohesiveAppearance
from crosscam.association.cues.motion import Motion, frame_conflicts
from crosscam.association.cues.prior import Prior
from crosscam.association.cues.transit import Transit
from crosscam.association.groups import Groups, pair_table
from crosscam.association.hubness import NEIGHBOURS
from crosscam.association.metric import Metric, Views
from crosscam.association.pairwise import CannotLinks, Conflicts, KeptApart, Ties
from crosscam.association.request import Request
from crosscam.association.sightings import Sightings
from crosscam.core.arrays import Bools, Floats, Ints, components, unit
from crosscam.core.neighbours import nearest_neighbours
from crosscam.core.tracklets import Tracklets

_TURNS = 4
#: The metric learns from a provisional person of this many tracklets. From fewer, it would learn each link by heart.
_CLASS_TRACKLETS = 8
#: Turns end once they move no more than this share of the tracklets into such people.
_SETTLED = 0.05
_GROUP_NEIGHBOURS = 16
#: Groups whose conflicts count this much against them are known non-matches.
_KNOWN_APART = -5.0


@dataclass(frozen=True)
class Fit:
    #: The must-links, and what motion alone joins; with those merges.
    start: Groups
    joined: Pairs
    sightings: Sightings
    appearance: Appearance
    prior: Prior
    network: CameraNetwork
    #: All of them, by name.
    cues: dict[str, Cue]
    #: Pairs of sightings that look alike, with their log-odds by appearance alone, as if across cameras.
    alike: Pairs
    #: (2, pairs): the tracklets whose groups are worth comparing.
    candidates: Ints
    window: float
    metric: Metric
    motion: Motion

    def agglomerate(
        self, groups: Groups, candidates: Ints, least: float, **changed: Cue
    ) -> tuple[Groups, Pairs, Pairs]:
        """By all cues, with any `changed`."""
        cues = list((self.cues | changed).values())
        first, second = candidates
        return agglomerate(groups, cues, first, second, least, self.appearance.views)

    def cluster(self, groups: Groups, least: float, **changed: Cue) -> tuple[Groups, Pairs, Pairs]:
        """The same, among all candidates."""
        if least < 0:
            # Unlikely merges leave fewer groups alone. If that counted as evidence, everyone would end up paired.
            groups, likely, left = self.cluster(groups, 0, **changed)
            groups, unlikely, left = agglomerate(
                groups, list((self.cues | changed).values()), left.first, left.second, least
            )
            return groups, Pairs.joined([likely, unlikely]), left
        merges, candidates = [], self.candidates
        while True:
            before = len(groups)
            groups, made, left = self.agglomerate(groups, candidates, least, **changed)
            merges.append(made)
            if len(groups) < 2 or (len(merges) > 1 and len(groups) > 0.9 * before):
                return groups, Pairs.joined(merges), left
            # Someone who is often seen has only their own sightings for neighbours, so groups look for theirs anew.
            dates = self.sightings.dates[self.sightings.groups.labels[groups.leaders]]
            means = unit(self.appearance.means(groups.membership))
            nearby = _neighbouring(groups, *nearest_neighbours(means, dates, self.window, _GROUP_NEIGHBOURS))
            candidates = np.hstack([[left.first, left.second], groups.leaders[nearby]])


def fit_cues(tracklets: Tracklets, views: Views, request: Request, people: Groups | None = None) -> Fit:
    """Fit all cues to the `tracklets` and their appearance, `views`, in turns with clustering, as in hard EM.

    `people` are pseudo-labels to start from, which a network in training has from its last round.
    """
    fit = _fit_once(tracklets, views, request, people)
    established = 0.0
    if people is not None and not _established(people).any():
        return fit
    for turn in range(1, _TURNS):
        people = fit.cluster(fit.start, least=0)[0]
        before, established = established, float(_established(people).mean())
        timed = request.use_time and np.isfinite(tracklets.start).any()
        if established - before < _SETTLED and (turn > 1 or not timed):
            break
        conflicts, network = [cue for cue in fit.cues.values() if isinstance(cue, Conflicts)], fit.network
        del fit  # Two do not fit in memory on a large site.
        fit = _fit_once(tracklets, views, request, people, conflicts, network)
    return fit


def _fit_once(
    tracklets: Tracklets,
    views: Views,
    request: Request,
    people: Groups | None,
    conflicts: Sequence[Conflicts] = (),
    network: CameraNetwork | None = None,
) -> Fit:
    """`people`, their `conflicts` and the `network` are the last turn's."""
    count = len(tracklets)
    classes = _classes(tracklets, people)
    whitened = views.placeless(tracklets, classes).whitened(classes, tracklets.tracks)
    vectors = whitened.vectors
    apart = pair_table(count, *tracklets.seen_apart.T)
    cues: dict[str, Cue] = {
        "frames": (frames := frame_conflicts(tracklets)),
        "cannot-links": CannotLinks(pair_table(count, *np.concatenate([tracklets.concurrent, request.different]).T)),
    }
    if request.settled is not None:
        cues["settled"] = KeptApart(request.settled)
    motion = (movement := Motion.fit(tracklets, vectors)).ties(tracklets, vectors, apart)
    if "motion" in request.without:
        motion = Ties(motion.strengths * 0)
    given = Groups(components(count, *request.must_links.T))
    one, other = motion.strengths.nonzero()
    start, joined, _ = agglomerate(given, [motion, *cues.values()], one, other, np.log1p(FITTED.sighting_odds))
    sightings = Sightings.of(tracklets, Groups(tracklets.stays(start.labels)), request.use_time)

    pooled, groups = sightings.pool(vectors), sightings.groups
    neighbours, nearest = nearest_neighbours(pooled, sightings.dates, request.window, NEIGHBOURS)
    first, second = _neighbouring(groups, neighbours, nearest)
    different = _known_non_matches(sightings, apart, people, conflicts or [frames])
    appearance = Appearance.fit(sightings, whitened, nearest, different, request)
    prior = Prior.fit(appearance.main, tracklets.cameras)
    by_appearance = appearance.score(groups, first, second) + prior.log_odds
    log_odds = by_appearance + prior.revisit * (sightings.cameras[first] == sightings.cameras[second])
    # Of someone who was seen that often, a network has learned the person, and not one pair by heart.
    rare = ~_established(people or groups)[groups.leaders]
    doubted = Pairs(first, second, by_appearance).take(rare[first] & rare[second])
    appearance = appearance.held_to_history(sightings, *doubted, request.history)
    network = CameraNetwork.fit(tracklets, sightings, pooled, Pairs(first, second, log_odds), people, network)

    cues |= {"prior": prior, "appearance": CohesiveAppearance(appearance, prior)}
    cues |= {"motion": replace(motion, prior=prior.log_odds + prior.revisit)}
    cues |= {"transit": Transit.fit(sightings, first, second, log_odds)}
    cues |= network.cues(tracklets, apart, prior.log_odds) if request.use_time else {}
    cues = {name: cue for name, cue in cues.items() if name.split()[0] not in request.without}
    tied = [np.array(cue.strengths.nonzero()) for cue in cues.values() if isinstance(cue, Ties)]
    candidates = np.hstack([groups.leaders[np.stack([first, second])], *tied])
    alike = Pairs(first, second, by_appearance)
    return Fit(
        start,
        joined,
        sightings,
        appearance,
        prior,
        network,
        cues,
        alike,
        candidates,
        request.window,
        whitened.metric,
        movement,
    )


def _classes(tracklets: Tracklets, people: Groups | None) -> Ints:
    """For the metric: each tracklet's provisional person where that is large, and otherwise its track."""
    # Where only a few groups are that large, they are likely to be look-alikes who were wrongly joined.
    if people is None or (established := _established(people)).mean() < FITTED.least_established:
        return tracklets.tracks
    return np.where(established, people.labels, len(people) + tracklets.tracks)


def _established(people: Groups) -> Bools:
    return people.sizes[people.labels] >= max(_CLASS_TRACKLETS, FITTED.class_share * len(people.labels))


def _neighbouring(groups: Groups, neighbours: Ints, nearest: Floats) -> Ints:
    """(2, pairs): each pair of neighbouring groups once."""
    rows, ranks = np.nonzero(np.isfinite(nearest))
    return np.stack(groups.distinct_pairs(groups.leaders[rows], groups.leaders[neighbours[rows, ranks]]))


def _known_non_matches(
    sightings: Sightings, apart: sparse.csr_array, people: Groups | None, conflicts: Sequence[Conflicts]
) -> KnownPairs:
    """For some sightings, (those, sightings): the ones seen apart from each, or whose provisional people were."""
    members = sightings.groups.membership
    seen = members @ apart @ members.T
    if people is None:
        return lambda rows: seen[rows]
    owners = people.labels[sightings.groups.leaders]

    def known(rows: Ints) -> sparse.csr_array:
        asked = np.unique(owners[rows])
        places, tracklets = np.hstack([(people.membership[asked] @ cue.seconds).nonzero() for cue in conflicts])
        one, other = people.distinct_pairs(people.leaders[asked[places]], tracklets)
        sure = weigh(conflicts, people, one, other) < _KNOWN_APART
        return sparse.csr_array(seen[rows] + pair_table(len(people), one[sure], other[sure])[owners[rows]][:, owners])

    return known
