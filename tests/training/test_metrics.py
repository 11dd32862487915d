import numpy as np
import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import crosscam
from crosscam.core.files import read_metrics
from crosscam.datasets import read_crops
from crosscam.models.history import read_history
from crosscam.training.validation import Validation, choose_probes


def test_the_log_follows_the_schedule_and_validation_rises(model):
    records = read_metrics(model)
    rates, scores = ([each[name] for each in records if name in each] for name in ("learning_rate", "validation"))
    assert len(rates) == len(records)
    assert max(rates[0], rates[-1]) < max(rates) / 5
    assert "validation" in records[-1]
    assert scores[-1] > scores[0] + 5


def test_a_collapsed_network_scores_lowest(make_encoder, pixels):
    encoder = make_encoder()
    validation = Validation([pixels[:10].repeat(2, 1, 1, 1)])
    assert validation.score(encoder) == 100
    encoder.neck.weight.data.zero_()
    assert validation.score(encoder) == pytest.approx(10)


def test_validation_tracks_can_be_held_out_of_training(table, tiny, model, tmp_path):
    crops = read_crops(table)
    crops = crops.take(crops.in_split("train"))
    held = {crops.track_keys[track] for track in crops.tracks[np.hstack(choose_probes(crops, True))].flat}
    crosscam.train(table, tmp_path, settings=tiny | {"steps": 4, "method.rounds": 2, "hold_out": True})
    assert len(held) == 12
    assert len(read_history(tmp_path)) == len(read_history(model)) * (1 - len(held) / len(crops.track_keys))
    assert "validation" in read_metrics(tmp_path)[-1]


def test_tensorboard_holds_the_log_once_after_a_resumed_run(table, tiny, tmp_path, interrupting):
    def train(board):
        settings = tiny | {"steps": 20, "method.rounds": 0}
        return crosscam.train(table, tmp_path / "model", settings=settings, tensorboard=tmp_path / board).model

    with interrupting(15):
        train("live")
    records = read_metrics(train("live"))
    train("afterwards")
    for board in ("live", "afterwards"):
        events = EventAccumulator(str(tmp_path / board)).Reload()
        for tag in ("learning_rate", "validation", "loss/own_camera"):
            name = tag.removeprefix("loss/")
            expected = [(each["step"], pytest.approx(each[name])) for each in records if name in each]
            assert [(each.step, each.value) for each in events.Scalars(tag)] == expected
