import json

import numpy as np
import pytest
from safetensors.torch import load_file

import crosscam
from crosscam.datasets.batches import Stream
from crosscam.datasets.synthetic.crops import draw_crops


@pytest.fixture(scope="module")
def later(tmp_path_factory):
    """Other people, before cameras of the same names."""
    return draw_crops(tmp_path_factory.mktemp("later"), {"train": 20}, crops_per_track=3, seed=5)


@pytest.fixture(scope="module")
def first(table, tiny, tmp_path_factory):
    return crosscam.train(
        table, tmp_path_factory.mktemp("first"), recipe="supervised", settings=tiny | {"steps": 20}
    ).model


def test_the_default_goes_on_from_what_it_knew(table, later, model, tmp_path):
    continued = crosscam.train(later, tmp_path, from_model=model, settings={"steps": 4, "method.rounds": 1}).model
    assert crosscam.evaluate(continued, table).mAP == pytest.approx(crosscam.evaluate(model, table).mAP, abs=5)
    assert (continued / "weights.safetensors").read_bytes() != (model / "weights.safetensors").read_bytes()


def test_the_warm_up_trains_classifiers_alone(later, first, tmp_path):
    settings = {"steps": 4, "method.warm_up": 0.99}
    crosscam.train(later, tmp_path, recipe="supervised", from_model=first, settings=settings)
    before, after = (load_file(each / "weights.safetensors") for each in (first, tmp_path))
    assert all(after[name].equal(before[name]) for name in before if name.endswith(("weight", "bias")))
    assert {json.loads(line)["phase"] for line in (tmp_path / "metrics.jsonl").read_text().splitlines()} == {"warm-up"}
    assert not set(load_file(tmp_path / "heads.safetensors")) & set(load_file(first / "heads.safetensors"))


def test_replay_keeps_the_old_classifier(table, later, first, tmp_path):
    crosscam.train(later, tmp_path, recipe="supervised", from_model=first, replay=[table], settings={"steps": 0})
    ((name, old),) = load_file(first / "heads.safetensors").items()
    heads = load_file(tmp_path / "heads.safetensors")
    assert len(heads) == 2
    assert heads[name].equal(old)


@pytest.mark.parametrize(("recipe", "exemplars"), [("supervised", 30), ("default", 120), ("mtml", 120)])
def test_replay_adds_exemplars_under_cameras_of_their_own(
    table, later, first, tmp_path, monkeypatch, recipe, exemplars
):
    seen, load = [], Stream.load
    monkeypatch.setattr(Stream, "load", lambda *given: seen.append(given[:2]) or load(*given))
    crosscam.train(later, tmp_path, recipe=recipe, from_model=first, replay=[table], settings={"steps": 5})
    crops = seen[0][0].crops
    assert np.bincount(crops.sets).tolist() == [240, exemplars]
    assert not set(crops.cameras[:240]) & set(crops.cameras[240:])
    assert (crops.people.max() >= 0) == (recipe == "supervised")
    for _, rows in seen:
        assert np.bincount(crops.cameras[rows])[4:].tolist() == [4, 4, 4, 4]
