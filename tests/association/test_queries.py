import numpy as np
import pytest

from crosscam.association.queries import Matcher
from crosscam.core.arrays import sum_by, unit

PEOPLE, TRACKS, CROPS, WIDTH = 12, 6, 8, 64


@pytest.fixture(scope="module")
def site():
    """Draws crops of people, whose pose counts for more than who they are. The site has the first `PEOPLE`."""
    rng = np.random.default_rng(0)
    looks, poses = rng.standard_normal((2 * PEOPLE, WIDTH)), rng.standard_normal((3, WIDTH))

    def draw(people, crops=1):
        posed = np.repeat(looks[people] + rng.standard_normal((len(people), 3)) @ poses, crops, axis=0)
        return unit(posed + 0.7 * rng.standard_normal(posed.shape)).astype(np.float32)

    people, owners = np.repeat(np.arange(PEOPLE), TRACKS), np.repeat(np.arange(PEOPLE * TRACKS), CROPS)
    crops = draw(people, CROPS)
    return draw, people, Matcher(unit(sum_by(owners, crops, len(people))), people, crops, owners)


def test_search_sees_through_what_varies_within_a_person(site):
    draw, people, matcher = site
    sought = np.tile(np.arange(PEOPLE), 5)
    plain, learned = np.stack([matcher.match(query) for query in draw(sought)], axis=1)

    def right(scores):
        return np.mean(people[np.argsort(-scores)[:, :TRACKS]] == sought[:, None])

    assert right(plain) < 0.6
    assert right(learned) > 0.95


def test_among_a_few_people_the_present_are_matched_and_strangers_are_not(site):
    draw, _, matcher = site
    present, absent = (
        np.mean([matcher.match(query)[1].max() > 0.5 for query in draw(np.tile(np.arange(PEOPLE) + first, 5))])
        for first in (0, PEOPLE)
    )
    assert present > 0.85
    assert absent < 0.15


def test_one_crop_is_a_gallery():
    vector = unit(np.ones((1, WIDTH), np.float32))
    cosines, probabilities = Matcher(vector, np.zeros(1, int), vector, np.zeros(1, int)).match(vector[0])
    assert cosines == pytest.approx([1])
    assert 0 <= probabilities[0] <= 1
