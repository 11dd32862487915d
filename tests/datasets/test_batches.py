from collections import Counter
from itertools import islice

import numpy as np
import pytest
import torch

from crosscam.core.pictures import NEUTRAL
from crosscam.datasets import read_crops
from crosscam.datasets.augment import augment
from crosscam.datasets.pixels import PictureFiles, decoded
from crosscam.datasets.sampling import CameraSampler
from crosscam.recipes import load_recipe
from crosscam.recipes.options import AugmentOptions, SamplerOptions


def draw(track_cameras, count, **options):
    tracks = np.repeat(np.arange(len(track_cameras)), 3)
    sampler = CameraSampler(tracks, np.array(track_cameras), SamplerOptions(**options))
    return [tracks[rows] for rows in islice(sampler.batches(np.random.default_rng(0)), count)]


def test_the_papers_sampler_takes_two_tracks_of_four_crops_from_every_camera():
    cameras = [0] * 5 + [1] * 9 + [2] * 2
    batches = draw(cameras, 9)
    for batch in batches:
        assert set(Counter(batch).values()) == {4}
        assert Counter(cameras[track] for track in batch) == {0: 8, 1: 8, 2: 8}
    assert set(range(5, 14)) <= set(np.concatenate(batches[:5]))  # Every track before any comes twice.


@pytest.mark.parametrize("recipe", ["mt", "mtml", "utal"])
def test_the_papers_batch_does_not_shrink_with_the_cameras(recipe):
    options = load_recipe(recipe).sampler.model_dump()
    two, six = (draw(np.repeat(np.arange(cameras), 60), 1, **options)[0] for cameras in (2, 6))
    assert len(set(two)) == len(set(six)) >= 12


def test_zooming_shows_a_part_of_the_crop_at_full_size():
    ramp = torch.arange(100, dtype=torch.uint8)[None, :, None, None].expand(64, 100, 50, 3)
    rows = augment(ramp, AugmentOptions(shift=0, zoom=0.3), np.random.default_rng(0))[:, :, 0, 0].int()
    shown = rows[:, -1] - rows[:, 0]
    assert (rows.diff() >= 0).all()
    assert 68 <= shown.min() < 75 < 95 < shown.max()


def test_small_cameras_give_what_they_have_and_a_lone_track_is_passed_over():
    for batch in draw([0, 0, 0, 1, 2, 2], 10, cameras=4, tracks=16, crops=1):
        assert sorted(batch) == [0, 1, 2, 4, 5]


def test_flipping_alone(pixels):
    rng = np.random.default_rng(0)
    assert torch.equal(augment(pixels, AugmentOptions(flip=0, shift=0), rng), pixels)
    assert torch.equal(augment(pixels, AugmentOptions(flip=1, shift=0), rng), pixels.flip(2))


def test_a_shift_is_a_window_on_the_padded_crop(pixels):
    padded = torch.tensor(NEUTRAL, dtype=torch.uint8).repeat(48, 36, 20, 1)
    padded[:, 2:-2, 2:-2] = pixels
    shifted = augment(pixels, AugmentOptions(flip=0, shift=0.125), np.random.default_rng(0))
    offsets = [
        (top, left)
        for crop, whole in zip(shifted, padded, strict=True)
        for top, left in np.ndindex(5, 5)
        if torch.equal(crop, whole[top : top + 32, left : left + 16])
    ]
    assert len(offsets) == 48
    assert len(set(offsets)) > 10


def test_erasing_blanks_one_rectangle(pixels):
    for changed in (augment(pixels, AugmentOptions(flip=0, shift=0, erase=1), np.random.default_rng(0)) != pixels).any(
        3
    ):
        assert 0 < changed.sum() == changed.any(0).sum() * changed.any(1).sum() <= 0.3 * 32 * 16


def test_decoding_once_gives_the_same_pixels(table):
    paths, rows = read_crops(table).paths, np.array([700, 3, 3, 512])
    with decoded(paths, (32, 16)) as cached:
        assert torch.equal(cached.read(rows), PictureFiles(paths, (32, 16)).read(rows))
