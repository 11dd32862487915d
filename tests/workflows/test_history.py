import json
from dataclasses import replace
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import crosscam
from crosscam.gallery.store import Index
from crosscam.models.history import HISTORY, Histories, read_history
from crosscam.training.checkpoints import load_checkpoint, save_checkpoint
from crosscam.training.loop import CHECKPOINT


@pytest.fixture
def index(model, table, tmp_path):
    return crosscam.index(model, table, tmp_path / "index").index


def doubts(model, crops):
    """(tracks, tracks): how much of very high log-odds is put down to training."""
    count = len(crops.first_rows)
    pairs = np.indices((count, count)).reshape(2, -1)
    return Histories.of(read_history(model), crops).overconfidence(*pairs, np.full(count**2, 99)).reshape(count, count)


def test_trained_tracks_are_known_by_their_pictures_and_not_their_names(index):
    crops = Index(index).crops()
    found, trained = doubts(index / "model", crops), crops.in_split("train")[crops.first_rows]
    np.testing.assert_array_equal(found > 0, np.outer(trained, trained) & ~np.eye(len(found), dtype=bool))
    renamed = crops.with_column("track", [str(-number) for number in crops.tracks])
    order = renamed.tracks[crops.first_rows]
    np.testing.assert_array_equal(doubts(index / "model", renamed)[np.ix_(order, order)], found)


def test_link_believes_no_more_than_the_history(model, table, tmp_path):
    index = crosscam.index(model, table, tmp_path / "index", split="train").index
    assert crosscam.link(index, precision=0.5, time=False).linked_pairs
    history = pq.read_table(index / "model" / HISTORY).to_pydict()
    history["excess"] = [[0.0] * len(row) for row in history["excess"]]
    history["floor"] = [0.0] * len(history["floor"])
    pq.write_table(pa.table(history), index / "model" / HISTORY)
    assert not crosscam.link(index, precision=0.49, time=False).linked_pairs


def test_a_continued_model_keeps_its_parents_doubts(index, model, table, tiny_recipe, tmp_path):
    child = crosscam.train(table, tmp_path / "child", recipe=tiny_recipe, settings={"steps": 6}, from_model=model).model
    before, after = (doubts(each, Index(index).crops()) for each in (model, child))
    assert set(read_history(child)["run"].to_pylist()) == {0, 1}
    assert (after >= before).all()


def test_damaged_history_is_refused(index, cli):
    (index / "model" / HISTORY).write_bytes(b"PAR1")
    outcome = cli("link", index, "--out", index.parent / "links.csv")
    assert outcome.status == 2
    assert HISTORY in outcome.err


def test_a_checkpoint_of_format_3_resumes(model, table, tiny_recipe, tmp_path, interrupting):
    train = partial(crosscam.train, table, recipe=tiny_recipe, device="cpu")
    with interrupting(90):
        train(tmp_path)
    checkpoint, request = load_checkpoint(tmp_path / CHECKPOINT), json.loads((tmp_path / "training.json").read_text())
    state = {
        name.replace("recorder.", "ledger.").replace("dates", "moments"): each
        for name, each in checkpoint.method.items()
    }
    del (
        state["probable"],
        request["recipe"]["method"]["cautious_share"],
        request["recipe"]["method"]["embed_anew"],
        request["recipe"]["method"]["doubt_chance"],
        request["recipe"]["most_steps_per_track"],
    )
    save_checkpoint(tmp_path / CHECKPOINT, replace(checkpoint, method=state))
    (tmp_path / "training.json").write_text(json.dumps(request | {"format": 3}))
    train(tmp_path)
    assert read_history(tmp_path)["excess"] == read_history(model)["excess"]
