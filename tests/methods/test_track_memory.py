import numpy as np
import pytest
import torch

import crosscam
from crosscam.methods import track_memory
from crosscam.models.folder import load_model
from crosscam.training import session
from crosscam.training.steps import Stepper


@pytest.fixture
def in_laps(table, model, tiny_recipe, monkeypatch):
    """Three laps of 12 steps, from a model's weights."""
    monkeypatch.setattr(track_memory, "_LEAST_LAP_STEPS", 12)
    settings = {"steps": 36, "method.lap_epochs": 1, "method.rounds": 2}
    return lambda out: crosscam.train(table, out, recipe=tiny_recipe, settings=settings, from_model=model, device="cpu")


def stem(encoder):
    return next(encoder.parameters()).detach().clone()


def test_laps_start_alike_and_the_model_is_their_mean(in_laps, model, tmp_path, monkeypatch):
    before, after, take = {}, {}, Stepper.take

    def watched(stepper, step):
        before[step], losses = stem(stepper._method.encoder), take(stepper, step)
        after[step] = stem(stepper._method.encoder)
        return losses

    monkeypatch.setattr(Stepper, "take", watched)
    first, last = (stem(load_model(each, torch.device("cpu")).encoder) for each in (model, in_laps(tmp_path).model))
    assert all(torch.equal(before[step], first) for step in (0, 12, 24))
    assert not torch.equal(after[11], after[23])
    torch.testing.assert_close(last, (after[11] + after[23] + after[35]) / 3)


def test_laps_resume_to_the_same_bits(in_laps, tmp_path, interrupting, snapshot):
    for stop in (12, 20):
        with interrupting(stop):
            in_laps(tmp_path / "resumed")
    assert snapshot(in_laps(tmp_path / "resumed").model) == snapshot(in_laps(tmp_path / "whole").model)


def test_a_round_embeds_a_bounded_number_of_crops_and_some_of_every_track(table, tiny, tmp_path, monkeypatch):
    tracks, embed = [], track_memory.current_vectors

    def watched(encoder, crops, rows):
        tracks.append(crops.tracks[rows])
        return embed(encoder, crops, rows)

    monkeypatch.setattr(track_memory, "_EMBEDDED_CROPS", 150)
    monkeypatch.setattr(track_memory, "current_vectors", watched)
    crosscam.train(table, tmp_path, settings=tiny | {"steps": 1, "method.rounds": 1, "method.least_anew_epochs": 0})
    (embedded,) = tracks
    assert sorted(np.bincount(embedded)) == [1] * 90 + [2] * 30


@pytest.mark.parametrize(("fitting", "steps", "rounds_anew"), [(10, 10, 0), (13, 11, 0), (30, 21, 2)])
def test_a_time_limit_pays_for_embedding_anew_only_in_a_long_run(
    table, tiny, tmp_path, monkeypatch, fitting, steps, rounds_anew
):
    """An epoch is 11.25 steps here, and two rounds of embedding cost 9."""
    calls, embed = [], track_memory.current_vectors
    monkeypatch.setattr(track_memory, "current_vectors", lambda *given: calls.append(1) or embed(*given))
    monkeypatch.setattr(session, "steps_for_seconds", lambda method, *_, **__: method.affordable(fitting))
    settings = tiny | {"method.rounds": 2, "method.least_anew_epochs": 1}
    assert (crosscam.train(table, tmp_path, settings=settings, minutes=1).steps, len(calls)) == (steps, rounds_anew)
