import logging
from dataclasses import replace

import numpy as np
import pytest
import torch

import crosscam
from crosscam.core.errors import DivergedError
from crosscam.datasets import read_crops
from crosscam.datasets.batches import TrainingCrops
from crosscam.datasets.pixels import PictureFiles
from crosscam.recipes import load_recipe
from crosscam.training.checkpoints import load_checkpoint
from crosscam.training.optimizers import orthogonalise
from crosscam.training.steps import Stepper


@pytest.mark.parametrize(
    ("recipe", "stop"),
    [("default", 15), ("mtml", 15), ("mtml", 27), ("bot", 15), ("epcsl", 18), ("utal", 18), ("ecn", 15)],
)
def test_a_resumed_run_gives_the_same_bits(table, tiny, tmp_path, interrupting, caplog, snapshot, recipe, stop):
    def train(name):
        own = {"default": {"method.rounds": 3}, "mtml": {"method.rounds": 3}, "ecn": {"method.width": 64}}
        settings, source = tiny | {"steps": 30} | own.get(recipe, {}), table if recipe == "ecn" else None
        return crosscam.train(table, tmp_path / name, recipe=recipe, settings=settings, source=source, device="cpu")

    train("whole")
    with interrupting(stop):
        train("resumed")
    with pytest.raises(crosscam.InputError, match="not a finished MODEL"):
        crosscam.evaluate(tmp_path / "resumed", table)
    saved = load_checkpoint(tmp_path / "resumed" / "checkpoint.safetensors").step
    with caplog.at_level(logging.INFO, "crosscam"):
        train("resumed")
    assert stop - 11 <= saved <= stop
    assert f"Resuming from step {saved} of 30" in caplog.text
    assert snapshot(tmp_path / "resumed") == snapshot(tmp_path / "whole")


class Faulty(crosscam.Method):
    """A method from outside the package, whose loss is NaN at the steps in `bad`."""

    bad, calls, frozen = (), 0, ()

    def phases(self):
        return [
            crosscam.Phase("only", 1, {"crops": self.camera_stream()}, self.recipe.optimizer, lambda _: 1, self.frozen)
        ]

    def losses(self, batches):
        self.calls += 1
        pixels = batches["crops"].pixels * (torch.nan if self.calls - 1 in self.bad else 1)
        return {"spread": self.encoder(pixels).sin().mean()}


@pytest.fixture
def faulty(make_encoder, table):
    crops = read_crops(table).take(np.arange(96))
    recipe = load_recipe("mt").model_copy(update={"method": {"name": "faulty"}})
    return Faulty(make_encoder(), TrainingCrops.of(crops, PictureFiles(crops.paths, (32, 16))), recipe)


def test_a_passing_nan_leaves_everything_finite(faulty, tmp_path):
    faulty.bad = (2, 3)
    assert [record["step"] for record in crosscam.fit(faulty, 6, tmp_path)] == [1, 2, 5, 6]
    assert all(value.isfinite().all() for value in faulty.state_dict().values())


def test_a_lasting_nan_stops_and_keeps_the_last_good_checkpoint(faulty, tmp_path):
    faulty.bad = range(7, 99)
    with pytest.raises(DivergedError, match="'spread'"):
        crosscam.fit(faulty, 60, tmp_path)
    assert load_checkpoint(tmp_path / "checkpoint.safetensors").step == 6


def test_frozen_parts_do_not_learn(faulty, tmp_path):
    faulty.frozen = (faulty.encoder.backbone,)
    before = {name: value.clone() for name, value in faulty.named_parameters()}
    crosscam.fit(faulty, 2, tmp_path)
    assert [name for name, value in faulty.named_parameters() if not value.equal(before[name])] == [
        "encoder.neck.weight"
    ]
    assert all(each.requires_grad for each in faulty.encoder.backbone.parameters())


@pytest.mark.parametrize(("epochs", "share"), [(2, 1), (12, 1 / 4)])
def test_a_long_run_learns_at_a_lower_rate(faulty, epochs, share):
    (phase,) = faulty.phases()
    phase = replace(phase, optimizer=phase.optimizer.model_copy(update={"full_rate_epochs": 3, "weight_decay": 0}))
    weight = faulty.encoder.neck.weight
    before = weight.detach().clone()
    with Stepper(faulty, phase, range(int(epochs * phase.steps_per_epoch)), 0) as stepper:
        stepper.take(0)
        torch.testing.assert_close(before - weight, share * 0.05 * weight.grad, atol=1e-6, rtol=0)


def test_orthogonalising_evens_out_singular_values(float32):
    matrix = torch.diag(torch.tensor([8.0, 4.0, 1.0, 0.5])) @ torch.linalg.qr(torch.randn(9, 4))[0].T
    for each in (matrix, matrix.T):
        assert torch.linalg.svdvals(orthogonalise(each)).tolist() == pytest.approx([1] * 4, abs=0.35)
