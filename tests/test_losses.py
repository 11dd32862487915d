import math

import pytest
import torch

from crosscam.losses import multi_label, multi_task, own_camera_contrast, partner_contrast
from crosscam.models.heads import CameraHeads

BLOCKS = [range(3), range(3, 7), range(7, 9)]


@pytest.fixture
def heads():
    torch.manual_seed(0)
    heads = CameraHeads(5, [len(block) for block in BLOCKS])
    torch.nn.init.normal_(heads.classifiers.weight)
    return heads.requires_grad_(False)


def naive_entropy(heads, feature, track):
    block = next(block for block in BLOCKS if track in block)
    scores = {each: math.exp(heads.classifiers.weight[each] @ feature) for each in block}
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
