"""Every constant of association that was fitted to data. `benchmarks/refit.py` fits them again.

They are priors and exchange rates. Thresholds themselves are measured on each site.
"""

from dataclasses import dataclass


@dataclass
class Constants:
    #: Colour's share of the variance of appearance beside a weak network, and the ridge of the metric on both.
    colour_share: float = 0.2
    ridge: float = 0.5
    #: The directions that are evened out have this share of the variance-weighted mean variance, or more. There is
    #: at most one for so many tracks, and its variance changes by this factor at most.
    leading_variance: float = 0.9
    tracks_per_direction: float = 9.0
    most_evening: float = 2.0
    #: In box heights, how far one place in the frame resembles the next; and the ridge of that regression.
    place_reach: float = 0.3
    place_ridge: float = 1.0
    #: Among so many sightings, hubness is half believed.
    hubness_sightings: float = 200.0

    #: Before the site shows its own: the share of the cosine between a track's halves that two sightings of one
    #: person reach with weak vectors; the least by which that exceeds two people's; and how far matches fall short.
    match_share: float = 0.45
    least_separation: float = 0.2
    match_spread: float = 0.2
    #: In logs, for the weakest vectors: how much less than that matches may stand out, and less again across cameras.
    separation_doubt: float = 0.35
    across_doubt: float = 0.4
    #: The heaviness of the non-matches' upper tail, and its degrees of freedom.
    lookalike_tail: float = 0.8
    lookalike_freedom: float = 120.0
    #: What it counts for that a cosine lies below the non-matches' mean.
    below_weight: float = 0.1

    #: A site is a crowd well beyond so many people. `crowd_lookalike_gain` then takes its namesake's place.
    few_people: float = 40.0
    #: What more views of the same two people do not average away: of the matches' variance, as a share; and of the
    #: non-matches', as odds, for each squared unit of the matches' mean.
    lasting_match_variance: float = 0.4
    lookalike_gain: float = 4.0
    crowd_lookalike_gain: float = 20.0
    #: From 0 for average linkage to 1 for the cosine of two groups' means. A crowd loses this share of it, and
    #: all of it where people come back, since nothing then bounds a group.
    centroid_power: float = 0.65
    crowd_centroid_loss: float = 0.2

    #: A merge is at best even where the cosine between two groups falls this far short of their cohesion, and further
    #: by `cohesion_noise` over their size. The slope is in log-odds for each unit of cosine.
    cohesion_leeway: float = 0.04
    cohesion_noise: float = 0.15
    cohesion_slope: float = 50.0
    #: Below this cohesion, the leeway grows.
    least_cohesion: float = 0.25

    #: How far a tracker's unbroken track is believed before appearance is weighed, and the odds that make a sighting.
    tracker_odds: float = 20.0
    sighting_odds: float = 150.0
    #: From 0 for the sum of transit times' log ratios over two groups' pairs, to 1 for their mean.
    transit_damping: float = 0.85

    #: The least share of all tracklets that a provisional person must have for the metric to learn from them; and
    #: that such people must have together.
    class_share: float = 0.02
    least_established: float = 0.4
    #: The least share of sightings that is taken to have no partner; and of true pairs, to lie in small groups.
    least_alone: float = 0.03
    least_in_small_groups: float = 0.05
    #: Two groups are taken to be compatible down to these log-odds below even.
    rival_leeway: float = 3.0
    #: A sighting whose first merge had lower log-odds is placed again at the end.
    reconsidered: float = 4.0

    #: A half-trained network understates its odds, so its history is scaled: more as the groups leave non-matches less
    #: room, and where revisits are common.
    history_gain: float = 0.93
    history_crowding: float = 0.3
    history_revisiting: float = 0.2
    #: Fresh vectors understate less than a memory bank's. This is taken off for them, where revisits are rare.
    history_fresh_cut: float = 0.5


FITTED = Constants()
