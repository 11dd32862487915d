"""Every constant of association that was fitted to data. `benchmarks/refit.py` fits them again.

They are priors and exchange rates. Thresholds themselves are measured on each site.
"""

from dataclasses import dataclass


@dataclass
class Constants:
    #: Colour's share of the variance of looks, and the ridge of the metric that is learned on them.
    colour_share: float = 0.25
    ridge: float = 0.5
    #: In box heights, how far one place in the frame resembles the next; and the ridge of that regression.
    place_reach: float = 0.3
    place_ridge: float = 1.0
    #: Before the site shows its own: the share of the cosine between a track's halves that two sightings of one
    #: person reach with weak vectors; the least by which that exceeds two people's; and how far matches fall short.
    match_share: float = 0.45
    least_separation: float = 0.2
    match_spread: float = 0.22
    #: The heaviness of the non-matches' upper tail, and the power by which it dies out towards a cosine of 1.
    lookalike_tail: float = 1.0
    lookalike_ceiling: float = 3.0
    #: What more views of the same two people do not average away: of the matches' variance, as a share; and of the
    #: non-matches', as odds, for each squared unit of the matches' mean.
    lasting_match_variance: float = 0.4
    lookalike_gain: float = 8.0
    #: From 0 for average linkage to 1 for the cosine of two groups' means.
    centroid_power: float = 0.4
    #: How far a tracker's unbroken track is believed before looks are weighed, and the odds that make a sighting.
    tracker_odds: float = 20.0
    sighting_odds: float = 60.0
    #: The log-odds down to which a provisional clustering merges.
    provisional_log_odds: float = 0.0
    #: The least share of all tracklets that a provisional person must have for the metric to learn from them.
    class_share: float = 0.02
    #: From 0 for the sum of transit times' log ratios over two groups' pairs, to 1 for their mean.
    transit_damping: float = 0.9
    #: The least share of sightings that is taken to have no partner.
    least_alone: float = 0.03
    #: A half-trained network understates its odds, so the history is scaled: more as the groups leave strangers less
    #: room, and where revisits are common.
    history_gain: float = 0.83
    history_crowding: float = 0.3
    history_revisiting: float = 0.2


FITTED = Constants()
