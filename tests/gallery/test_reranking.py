import numpy as np
import pytest

import crosscam
from crosscam.core.arrays import unit
from crosscam.gallery.reranking import reranked_chunks


def naive(vectors, k1, k2):
    distances = ((vectors[:, None] - vectors) ** 2).sum(2)
    distances /= distances.max(1, keepdims=True)
    order = distances.argsort(1)

    def reciprocal(crop, k):
        return {other for other in order[crop, : k + 1] if crop in order[other, : k + 1]}

    weights = np.zeros_like(distances)
    for crop in range(len(vectors)):
        own = reciprocal(crop, k1)
        theirs = [reciprocal(other, k1 // 2) for other in own]
        expanded = list(own.union(*(each for each in theirs if 3 * len(each & own) > 2 * len(each))))
        weights[crop, expanded] = np.exp(-distances[crop, expanded]) / np.exp(-distances[crop, expanded]).sum()
    weights = weights[order[:, :k2]].mean(1)
    jaccard = 1 - np.minimum(weights[:, None], weights).sum(2) / np.maximum(weights[:, None], weights).sum(2)
    return 0.7 * jaccard + 0.3 * distances


@pytest.mark.parametrize(("crops", "k1", "k2"), [(120, 20, 6), (60, 6, 1), (5, 20, 6)])
def test_against_the_equations_in_dense_loops(monkeypatch, crops, k1, k2):
    monkeypatch.setattr("crosscam.gallery.reranking._CHUNK_VALUES", 700)
    rng, queries = np.random.default_rng(0), crops // 4
    vectors = unit(rng.normal(size=(10, 16))[rng.integers(10, size=crops)] + rng.normal(size=(crops, 16)))
    found = np.concatenate(list(reranked_chunks(*np.split(vectors.astype(np.float32), [queries]), k1, k2)))
    np.testing.assert_allclose(-found, naive(vectors, k1, k2)[:queries, queries:], atol=1e-5)


def test_eval_reranks_and_draws_calibration_crops_by_seed(model, table):
    plain, reranked = crosscam.evaluate(model, table), crosscam.evaluate(model, table, rerank=True)
    assert (plain.reranked, reranked.reranked) == (False, True)
    assert reranked.mAP != plain.mAP
    assert len({crosscam.evaluate(model, table, calibration_crops=8, seed=seed).mAP for seed in (0, 0, 1)}) == 2
