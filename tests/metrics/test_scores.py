import numpy as np
import pytest

from crosscam import InputError
from crosscam.core.crops import Crops
from crosscam.metrics.links import score_identities, score_pairs
from crosscam.metrics.ranking import Labels, score_ranking


@pytest.mark.parametrize("seed", range(3))
def test_ranking_against_a_full_sort(seed):
    rng = np.random.default_rng(seed)
    queries, gallery = (Labels(rng.integers(-1, 40, count), rng.integers(3, size=count)) for count in (50, 100))
    similarity = rng.normal(size=(50, 100)) + 2 * (queries.people[:, None] == gallery.people)
    firsts, precisions, penalties = [], [], []
    for row, person, camera in zip(similarity, queries.people, queries.cameras, strict=True):
        ranked = [at for at in np.argsort(-row) if (gallery.people[at], gallery.cameras[at]) != (person, camera)]
        if ranks := [rank for rank, at in enumerate(ranked, 1) if gallery.people[at] == person >= 0]:
            firsts.append(ranks[0])
            precisions.append(np.mean([found / rank for found, rank in enumerate(ranks, 1)]))
            penalties.append(len(ranks) / ranks[-1])
    scores = score_ranking(np.array_split(similarity, 7), queries, gallery)
    assert scores.skipped_queries == 50 - len(firsts) > 0
    expected = [np.mean(np.array(firsts) <= k) for k in (1, 5, 10, 20)] + [
        np.mean(precisions),
        np.mean(penalties),
    ]
    actual = [scores.rank1, scores.rank5, scores.rank10, scores.rank20, scores.mAP, scores.mINP]
    assert actual == pytest.approx(100 * np.array(expected))


def test_identical_vectors_earn_nothing():
    scores = score_ranking(
        [np.ones((1, 4))], Labels(np.array([0]), np.array([0])), Labels(np.arange(4), np.ones(4, int))
    )
    assert (scores.rank1, scores.mAP) == (0, 25)


def test_no_match_in_another_camera_is_explained():
    labels = Labels(np.arange(2), np.zeros(2, int))
    with pytest.raises(InputError, match="another camera"):
        score_ranking([np.eye(2)], labels, labels)


def test_link_scores_by_hand():
    crops = Crops.from_columns(camera=list("aaabbc"), track=list("123121"), person=["x", "x", "y", "x", "y", None])
    scores = score_identities(np.array([0, 0, 1, 0, 0, 0]), crops)
    assert (scores.precision, scores.recall) == (2 / 4, 2 / 3)
    assert (scores.precision_all_pairs, scores.recall_all_pairs) == (3 / 6, 3 / 4)
    assert (scores.idf1, scores.unscored_tracks) == (4 / 5, 1)
    assert score_pairs(np.array([[0, 3], [1, 4], [0, 5]]), crops) == (1 / 2, 1 / 3)


@pytest.mark.parametrize("value", [0.5, np.nan, np.inf])
def test_tied_or_undefined_similarities_never_score_well(value):
    people = np.arange(60) % 30
    scores = score_ranking([np.full((60, 60), value)], Labels(people, people * 0), Labels(people, people * 0 + 1))
    assert scores.rank20 == 0
    assert scores.mAP < 5
