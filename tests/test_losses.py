import math

import pytest
import torch

from crosscam.losses import (
    batch_hard_triplet,
    camera_aware_invariance,
    invariance,
    mask_hardest_negatives,
    multi_label,
    multi_task,
    own_camera_contrast,
    partner_contrast,
    smoothed_cross_entropy,
    soft_targets,
)
from crosscam.models.heads import Classifiers

BLOCKS = [range(3), range(3, 7), range(7, 9)]


@pytest.fixture
def heads():
    torch.manual_seed(0)
    heads = Classifiers(5, [len(block) for block in BLOCKS])
    torch.nn.init.normal_(heads.linear.weight)
    return heads.requires_grad_(False)


def naive_entropy(heads, feature, track):
    block = next(block for block in BLOCKS if track in block)
    scores = {each: math.exp(heads.linear.weight[each] @ feature) for each in block}
    return -math.log(scores[track] / sum(scores.values()))


def test_equations_1_and_2(heads):
    features, tracks = torch.randn(6, 5), [0, 2, 3, 3, 6, 8]
    expected = sum(naive_entropy(heads, *each) for each in zip(features, tracks, strict=True)) / 6
    assert multi_task(heads(features), torch.tensor(tracks)).item() == pytest.approx(expected, rel=1e-5)


def test_equations_6_and_7_divide_by_all_cameras(heads):
    features, partners = torch.randn(4, 5), [[-1, 4, -1], [-1, 5, -1], [1, -1, -1], [-1, -1, -1]]
    expected = 0
    for camera in range(3):
        linked = [
            naive_entropy(heads, features[at], row[camera]) for at, row in enumerate(partners) if row[camera] >= 0
        ]
        expected += sum(linked) / len(linked) / 3 if linked else 0
    assert multi_label(heads(features), torch.tensor(partners)).item() == pytest.approx(expected, rel=1e-5)


def test_contrasts_against_naive_loops():
    torch.manual_seed(0)
    logits, tracks = torch.randn(3, 6), torch.tensor([0, 2, 5])
    groups, cameras = torch.tensor([0, 0, 1, 0, 2, 3]), torch.tensor([0, 0, 0, 1, 1, 1])
    same = groups[tracks, None] == groups
    inside = own_camera_contrast(logits, same, cameras[tracks, None] == cameras)
    across = partner_contrast(logits, same, same.scatter(1, tracks[:, None], False))
    for crop, track in enumerate(tracks):
        weights = logits[crop].exp().tolist()
        own = [each for each in range(6) if cameras[each] == cameras[track]]
        right = sum(weights[each] for each in own if same[crop, each])
        assert inside[crop].item() == pytest.approx(-math.log(right / sum(weights[each] for each in own)), rel=1e-5)
        strangers = sum(weights[each] for each in range(6) if not same[crop, each])
        terms = [math.log(1 + strangers / weights[each]) for each in range(6) if same[crop, each] and each != track]
        assert across[crop].item() == pytest.approx(sum(terms) / max(len(terms), 1), rel=1e-5)


def test_smoothing_stays_inside_a_crops_own_set():
    logits, people = torch.randn(4, 7), torch.tensor([0, 2, 3, 6])
    blocks = torch.cat([logits[:, :3].log_softmax(1), logits[:, 3:].log_softmax(1)], 1)
    first = torch.nn.functional.cross_entropy(logits[:2, :3], people[:2], label_smoothing=0.1)
    second = torch.nn.functional.cross_entropy(logits[2:, 3:], people[2:] - 3, label_smoothing=0.1)
    found = smoothed_cross_entropy(blocks, people, torch.tensor([0, 0, 0, 1, 1, 1, 1]), 0.1)
    torch.testing.assert_close(found, (first + second) / 2)


def test_batch_hard_triplet_against_a_naive_loop():
    features, people = torch.randn(9, 5), [0, 0, 0, 1, 1, 1, 2, 2, 2]
    terms = []
    for anchor, person in zip(features, people, strict=True):
        apart = [(math.dist(anchor, other), whose == person) for other, whose in zip(features, people, strict=True)]
        farthest, nearest = max(d for d, same in apart if same), min(d for d, same in apart if not same)
        terms.append(max(0, farthest - nearest + 0.3))
    assert math.isclose(batch_hard_triplet(features, torch.tensor(people), 0.3), sum(terms) / 9, rel_tol=1e-4)
    assert batch_hard_triplet(features[:3], torch.zeros(3), 0.3) == 0


def test_invariance_against_a_naive_loop():
    logits, slots = torch.randn(3, 10), [4, 0, 9]
    logits[0, 4] = 9  # Its own slot is among its neighbours, and still weighs 1.
    for neighbours in (0, 3):
        total = 0
        for row, slot in zip(logits.log_softmax(1).tolist(), slots, strict=True):
            nearest = sorted(range(10), key=row.__getitem__, reverse=True)[:neighbours]
            total -= row[slot] + sum(row[each] / neighbours for each in nearest if each != slot)
        assert math.isclose(invariance(logits, torch.tensor(slots), neighbours), total / 3, rel_tol=1e-5)


def test_camera_aware_neighbours_come_from_the_other_cameras_too_however_far():
    logits, slots = torch.tensor([[9.0, 8, 7, 1, 2, 0]]), torch.tensor([0])
    own_camera = torch.tensor([[1, 1, 1, 0, 0, 0]]).bool()
    inside, across = logits[0, :3].log_softmax(0), logits[0, 3:].log_softmax(0)
    expected = -inside[0] - inside[1] / 2 - (across[0] + across[1]) / 4
    torch.testing.assert_close(camera_aware_invariance(logits, slots, 4, own_camera), expected)
    one_camera = torch.ones_like(own_camera)
    torch.testing.assert_close(camera_aware_invariance(logits, slots, 4, one_camera), invariance(logits, slots, 2))


def test_soft_targets_cover_the_nearest_tracks_of_the_own_camera():
    cosines = torch.tensor([[1.0, 0.5, 0.9, 0.0, 0.2], [0.9, 0.3, 1.0, 0.1, 0.0]])
    own_camera = torch.tensor([[1, 1, 0, 1, 1], [0, 0, 1, 0, 0]]).bool()
    weights = torch.exp(-torch.tensor([0, 1, math.inf, math.inf, 1.6]) / (2.6 / 3))
    expected = torch.stack([weights / weights.sum(), torch.eye(5)[2]])
    torch.testing.assert_close(soft_targets(cosines, own_camera, 3), expected)


def test_only_the_likest_strangers_are_spared():
    logits, same = torch.tensor([[9.0, 1, 5, 3, 4]]), torch.tensor([[True, True, False, False, False]])
    for count, weights in ((0, [1, 1, 1, 1, 1]), (2, [1, 1, 0, 1, 0]), (7, [1, 1, 0, 0, 0])):
        assert (mask_hardest_negatives(logits, same, count).exp() / logits.exp()).tolist() == [weights]
