"""Tracklets to identities. docs/linking.md explains the method."""

from dataclasses import dataclass
from itertools import permutations

import numpy as np
import pyarrow as pa
from scipy.special import expit, logit

from crosscam.association.census import Census, kinds_of, take_census
from crosscam.association.clustering import Cue, Pairs
from crosscam.association.constants import FITTED
from crosscam.association.cues.layout import StatedLayout
from crosscam.association.cues.prior import GroupSizes
from crosscam.association.estimates import Estimates
from crosscam.association.fitting import Fit, fit_cues
from crosscam.association.groups import Groups, pair_table
from crosscam.association.metric import Views
from crosscam.association.pairwise import CannotLinks
from crosscam.association.request import Request
from crosscam.association.tree import MergeTree
from crosscam.core.arrays import Bools, Floats, Ints
from crosscam.core.descriptors import AppearanceFeatures
from crosscam.core.findings import CameraPair
from crosscam.core.tables import grouped, numbers
from crosscam.core.tracklets import Tracklets

_BATCHES = 6


@dataclass(frozen=True)
class Identities:
    #: Each tracklet's identity, numbered from 0, and its part: a run of one track's tracklets in one identity.
    groups: Ints
    parts: Ints
    #: By identity, as in `KINDS`.
    kinds: Ints
    #: By part. Where it is linked, the probability that another part of its identity, picked at random, is the same
    #: person. Where it is alone, the probability that no other part is.
    confidence: Floats
    #: By part, its share of the doubts: how many true pairs should have been missed; and lists of the probabilities
    #: of there being one person fewer, and one more.
    missed: Floats
    fewer: pa.ListArray
    more: pa.ListArray
    camera_pairs: list[CameraPair]

    @classmethod
    def given(cls, tracklets: Tracklets, identities: Ints, confidence: Floats) -> Identities:
        """Those that were decided as they were seen. Both arrays are by tracklet."""
        groups, nothing = Groups.of(identities), Pairs.joined([])
        alone, no_events = groups.total(confidence) / groups.sizes, (np.empty((2, 0), np.int64), np.empty(0))
        census = Census(kinds_of(tracklets, groups, alone), alone, no_events, no_events)
        parts, settled = _parts(tracklets, groups.labels), np.zeros(len(tracklets), bool)
        return _summed_up(tracklets, groups, parts, confidence, census, nothing, settled, [])

    @property
    def estimates(self) -> Estimates:
        owners = self.groups[np.unique(self.parts, return_index=True)[1]]
        events = (numbers(each.flatten()) for each in (self.fewer, self.more))
        return Estimates.of(owners, self.kinds[owners], self.confidence, float(self.missed.sum()), *events)


def associate(tracklets: Tracklets, features: AppearanceFeatures, precision: float, request: Request) -> Identities:
    """Constrained agglomerative clustering of the `tracklets`, on cues that are first fitted to them.

    It links as many pairs as can be while the share `precision` of them is expected to be right. `request` holds the
    must-links and cannot-links, and says how times count.
    """
    views = Views.of(features, tracklets, bool(request.history and request.history.trained.mean() > 0.5))
    del features  # They are the largest thing in memory.
    return identify(tracklets, fit_cues(tracklets, views, request), precision, request)


def identify(tracklets: Tracklets, fit: Fit, precision: float, request: Request) -> Identities:
    """As `associate`, with cues that have been fitted."""
    groups, merges, left = fit.cluster(fit.start, least=0)
    tree = MergeTree(len(tracklets))
    tree.add(Pairs(request.same[:, 0], request.same[:, 1], np.full(len(request.same), np.inf)), optional=False)
    # These count as exactly as precise as was asked, so that they neither pay for new links nor cost any.
    one, other = request.settled_links.T
    tree.add(Pairs(one, other, np.full(len(one), logit(precision))), optional=False)
    tree.add(fit.joined, optional=False)
    tree.add(merges)
    settled = np.zeros(len(tracklets), bool) if request.settled is None else request.settled >= 0
    protected = settled | np.isin(np.arange(len(tracklets)), request.same)
    groups, left = _reconsider(fit, groups, left, tree, protected)

    # Conflicts were tolerated, lest one impure tracklet keep a person in pieces. Now such tracklets go elsewhere.
    if (evicted := _intruders(tracklets, fit, groups, protected)).any():
        groups = Groups.of(np.where(evicted, len(groups) + np.arange(len(tracklets)), groups.labels))
        strict: dict[str, Cue] = {"frames": CannotLinks(pair_table(len(tracklets), *tracklets.seen_apart.T))}
        strict |= {name: cue.strict() for name, cue in fit.cues.items() if isinstance(cue, StatedLayout)}
        groups, merges, left = fit.cluster(groups, least=0, **{f"strict {name}": cue for name, cue in strict.items()})
        tree.detach(evicted)
        tree.add(merges)

    parts = _parts(tracklets, groups.labels)
    cut = tree.cut(
        1 / np.bincount(parts)[parts],
        np.where(tracklets.seconds > 0, tracklets.weights, 1),
        tracklets.cameras,
        precision,
    )
    groups, parts = Groups.of(cut.groups), _parts(tracklets, cut.groups)
    left = Pairs.joined([left, cut.refused])
    census = take_census(tracklets, groups, left, cut, _outbid(fit, groups, cut.confidence))
    return _summed_up(
        tracklets, groups, parts, cut.confidence, census, left, settled, fit.network.pairs if request.use_time else []
    )


def _reconsider(fit: Fit, groups: Groups, left: Pairs, tree: MergeTree, protected: Bools) -> tuple[Groups, Pairs]:
    """Take each doubtful sighting out, and place it again now that everyone else has been placed.

    An early merge was judged before its rivals had found partners of their own, and before its group had grown.
    """
    units, sizes = fit.start, GroupSizes.fit(groups, fit.sightings.shares, fit.appearance.main.crowd)
    doubtful = (tree.first_odds()[units.leaders] < FITTED.reconsidered) & (units.total(protected * 1.0) == 0)
    turns = np.where(doubtful, np.random.default_rng(0).integers(_BATCHES, size=len(units)), -1)[units.labels]
    for turn in np.unique(turns[turns >= 0]):
        taken = turns == turn
        bereft = np.isin(groups.labels, groups.labels[taken])  # Their other suitors are the rivals.
        groups = Groups.of(np.where(taken, len(groups) + units.labels, groups.labels))
        candidates = np.hstack([[left.first, left.second], fit.candidates[:, bereft[fit.candidates].any(axis=0)]])
        groups, merges, left = fit.agglomerate(groups, candidates, least=0, sizes=sizes)
        tree.detach(taken)
        tree.add(fit.joined.take(taken[fit.joined.first]), optional=False)
        tree.add(merges)
    return groups, left


def _intruders(tracklets: Tracklets, fit: Fit, groups: Groups, protected: Bools) -> Bools:
    """Tracklets to take out of their groups, so that no group is in two places at once, or breaks the layout."""
    layout = fit.cues.get("layout")
    pairs = tracklets.seen_apart
    if isinstance(layout, StatedLayout):
        pairs = np.concatenate([pairs, layout.breaches_inside(groups)])
    pairs = pairs[(groups.labels[pairs[:, 0]] == groups.labels[pairs[:, 1]]) & ~protected[pairs].all(axis=1)]
    worth = np.where(protected, np.inf, tracklets.weights + tracklets.seconds)
    evicted = np.zeros(len(tracklets), bool)
    for lighter, heavier in sorted(
        np.take_along_axis(pairs, np.argsort(worth[pairs]), 1).tolist(), key=lambda pair: -worth[pair[1]]
    ):
        evicted[lighter] |= not evicted[heavier]
    return evicted


def _outbid(fit: Fit, groups: Groups, confidence: Floats) -> Floats:
    """By group: the probability that it is the true partner of a look-alike who was linked to someone else."""
    leaders, probabilities = fit.sightings.groups.leaders, np.zeros(len(groups))
    alike = expit(fit.alike.log_odds)
    for own, other in permutations(leaders[np.stack(fit.alike[:2])]):
        taken = (groups.labels[own] != groups.labels[other]) & (confidence[other] > 0)
        np.maximum.at(probabilities, groups.labels[own[taken]], alike[taken] * (1 - confidence[other[taken]]))
    return probabilities


def _parts(tracklets: Tracklets, groups: Ints) -> Ints:
    return np.asarray(np.cumsum((np.diff(tracklets.tracks, prepend=-1) != 0) | (np.diff(groups, prepend=-1) != 0)) - 1)


def _summed_up(
    tracklets: Tracklets,
    groups: Groups,
    parts: Ints,
    confidence: Floats,
    census: Census,
    left: Pairs,
    settled: Bools,
    pairs: list[CameraPair],
) -> Identities:
    owners = groups.labels[np.unique(parts, return_index=True)[1]]
    sizes = np.bincount(owners)
    linked = np.bincount(parts, confidence * tracklets.weights) / np.bincount(parts, tracklets.weights)
    missed = expit(left.log_odds) * sizes[groups.labels[left.first]] * sizes[groups.labels[left.second]]

    def bearers(ends: Ints) -> Ints:
        """The part that answers for each pair of tracklets. A settled one has answered for its own already."""
        return np.asarray(parts[np.where(settled[ends[0]], ends[1], ends[0])])

    fewer, more = (
        grouped(bearers(ends), pa.array(probabilities, pa.float32()), len(owners))
        for ends, probabilities in (census.fewer, census.more)
    )
    return Identities(
        groups=groups.labels,
        parts=parts,
        kinds=census.kinds,
        confidence=np.where(sizes[owners] > 1, linked, census.alone[owners]),
        missed=np.bincount(bearers(np.stack(left[:2])), missed, len(owners)).astype(float),
        fewer=fewer,
        more=more,
        camera_pairs=pairs,
    )
