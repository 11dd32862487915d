import json

import pytest
import torch

import crosscam
from crosscam import recipes
from crosscam.datasets import read_crops
from crosscam.training import choosing

DEFAULT, LARGE = "resnet18.tv_in1k", "resnet50.tv_in1k"


@pytest.fixture
def choose(table, tmp_path, monkeypatch):
    """The table counts as a large site, on a machine that takes a minute for an epoch."""
    crops = read_crops(table)
    monkeypatch.setattr(recipes, "_SMALL_SITE_TRACKS", 1)
    monkeypatch.setattr(choosing, "_crops_per_second", lambda *_: len(crops) / 60)
    return lambda minutes, settings=None, name="default": choosing.choose_recipe(
        name, {"larger": "large"} | (settings or {}), crops, minutes, tmp_path, torch.device("cpu")
    )


def begin(folder, recipe, format):
    run = {"format": format, "steps": 1, "recipe": recipe.model_dump(mode="json")}
    (folder / "training.json").write_text(json.dumps(run))


def test_more_minutes_than_the_default_can_use_pick_the_larger_network(choose):
    assert [choose(minutes).encoder.backbone for minutes in (None, 20, 22, 1000)] == [DEFAULT, DEFAULT, LARGE, LARGE]
    assert choose(22, {"method.time": False}).method["time"] is False


def test_a_small_site_keeps_its_network(choose, monkeypatch):
    monkeypatch.setattr(recipes, "_SMALL_SITE_TRACKS", 1500)
    assert choose(1000).encoder.backbone == DEFAULT


@pytest.mark.parametrize(("first", "again"), [(20, 22), (22, 20)])
def test_a_run_that_was_begun_keeps_its_network_when_the_speed_changes(choose, tmp_path, first, again):
    begin(tmp_path, begun := choose(first), choosing.FORMAT)
    assert choose(again) == begun


def test_a_run_of_an_earlier_release_keeps_its_settings(choose, tmp_path):
    begin(tmp_path, begun := choose(None, {"encoder.stride": 32, "optimizer.name": "adam"}, "large"), 3)
    assert choose(None, name="large") == begun
    # Other settings, or another recipe, are still refused as another run.
    assert choose(None, {"seed": 1}, "large").seed == 1
    assert choose(None).encoder.backbone == DEFAULT


def test_a_transformer_gets_gentler_rates_unless_they_are_given(choose):
    asked = {"encoder.backbone": "test_vit"}
    assert choose(None, asked).optimizer.muon_rate < choose(None).optimizer.muon_rate
    assert choose(None, asked | {"optimizer.muon_rate": 0.5}).optimizer.muon_rate == 0.5


def test_training_times_the_network_and_records_the_recipe_that_it_chose(table, tiny_recipe, tmp_path):
    first, second = tmp_path / "first.toml", tmp_path / "second.toml"
    first.write_text(tiny_recipe.read_text().replace("steps = 120", "most_epochs = 0.01"))
    second.write_text(first.read_text() + "width = 8")
    for _ in range(2):
        trained = crosscam.train(table, tmp_path / "model", recipe=first, settings={"larger": str(second)}, minutes=1)
    assert json.loads((trained.model / "model.json").read_text())["recipe"]["encoder"]["width"] == 8
