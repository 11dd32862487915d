import json
import shutil
from datetime import datetime

import numpy as np
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest

import crosscam
from crosscam.core.crops import Crops
from crosscam.core.spans import covered
from crosscam.datasets import read_crops
from crosscam.datasets.synthetic.footage import draw_footage
from crosscam.methods.track_memory import TrackMemoryMethod
from crosscam.models.folder import WEIGHTS
from crosscam.models.statistics import WHITENING, load_statistics
from crosscam.workflows import running

CLIP = "2026-01-05_09-00-00"


@pytest.fixture(scope="module")
def first_day(footage, one_round, tmp_path_factory):
    return crosscam.run(footage, tmp_path_factory.mktemp("site"), recipe=one_round)


@pytest.fixture
def site(first_day, tmp_path):
    return shutil.copytree(first_day.links.parent, tmp_path / "site")


@pytest.fixture
def clips(footage, tmp_path):
    return shutil.copytree(footage, tmp_path / "footage")


def add_a_clip(clips, name):
    draw_footage(clips.parent / name, people=8, seed=1)
    for suffix in (".mp4", ".txt"):
        shutil.copy(clips.parent / name / "hall" / f"{CLIP}{suffix}", clips / "hall" / f"{name}{suffix}")


def identities(result):
    return {(row["camera"], row["track"]): row["identity"] for row in result.linking.table.to_pylist()}


def test_clips_become_journeys(first_day):
    assert (first_day.training.steps, first_day.failures, first_day.notes) == (120, [], [])
    assert first_day.linking.cross_camera_pairs > 30
    assert first_day.links.read_text().startswith(
        "camera,track,identity,confidence,start,end,clip,source_track,first_frame,last_frame,kind\n"
    )
    assert "2026-01-05T09:00:" in first_day.links.read_text()
    assert first_day.report.exists()
    assert {WHITENING in load_statistics(each) for each in first_day.indexing.index.glob("statistics/*")} == {False}


def test_the_next_day_costs_only_its_own_clips(first_day, site, clips):
    add_a_clip(clips, "2026-01-08_09-00-00")
    shutil.rmtree(clips / "yard")  # Old footage may be cleared away.
    second = crosscam.run(clips, site)
    (clip,) = second.ingestion.new.values()
    assert (second.training, second.indexing.added) == (None, clip.crops)
    assert second.indexing.tracks == first_day.indexing.tracks + clip.tracks
    assert second.indexing.calibrated == ["hall"]  # It began with few tracks, and they have grown.
    later = {identity for (_, track), identity in identities(second).items() if track.startswith("2026-01-08")}
    assert min(later) > max(identities(first_day).values())


def test_a_clip_cut_again_replaces_its_old_crops(site, clips):
    (clips / "site.toml").write_text("[cameras.hall]\nfirst_frame = 0")
    assert len(crosscam.run(clips, site).ingestion.new) == 1
    held, cut = pq.read_table(site / "index" / "crops"), read_crops(site / "data").table
    assert sorted(held["content"].to_pylist()) == sorted(cut["content"].to_pylist())


def test_other_settings_are_refused_without_retrain(site, clips, cli):
    assert cli("run", clips, "--out", site, "--minutes", 3).status == 2


def test_the_forgotten_stay_forgotten(first_day, site, clips, one_round, cli):
    before = identities(first_day)
    identity = max(before.values(), key=list(before.values()).count)
    links, crops = pq.read_table(site / "index" / "links.parquet"), read_crops(site / "data")
    spans = links.filter(pc.field("identity") == identity)
    files = crops.take(covered(spans, crops)).paths
    outcome = cli("forget", site / "index", "--identity", identity)
    assert f"Deleted {len(files)} crops" in outcome.out
    assert all(word in outcome.out for word in ("footage", "DATA", "MODEL", "reports"))

    def assert_gone():
        assert not {str(path) for path in site.rglob("*.jpg")} & set(files)
        for name in ("crops", "thumbnails"):
            assert not covered(spans, Crops(pq.read_table(site / "index" / name))).any()
        assert len(pq.read_table(site / "index" / "crops")) == len(crops) - len(files)
        assert identity not in pq.read_table(site / "index" / "links.parquet")["identity"].to_pylist()
        for path in (site / "people.csv", site / "visits.csv"):
            assert f"\n{identity}," not in path.read_text()
        assert not any(identity in np.loadtxt(path, delimiter=",")[:, 1] for path in site.glob("tracks/*/*.txt"))

    assert_gone()
    assert crosscam.forget(site / "index", identity=identity).tracks == 0
    shutil.rmtree(site / "data")
    retrained = crosscam.run(clips, site, retrain=True, recipe=one_round)
    assert retrained.training.steps
    assert identity not in identities(retrained).values()
    assert len(set(identities(retrained).items()) & set(before.items())) > len(before) / 2
    own = crosscam.ingest(clips, site.parent / "own").data
    assert crosscam.index(site / "model", own, site / "index", recalibrate=True).forgotten == len(files)
    assert_gone()


def test_forgetting_by_age_down_to_nothing(site, clips, tmp_path):
    assert crosscam.forget(site / "index", before="2026-01-05T09:00:20").tracks > 0
    starts = crosscam.link(site / "index").table["start"].to_pylist()
    assert min(starts) >= "2026-01-05T09:00:20"
    assert crosscam.report(site / "index", tmp_path / "r.html", since="2026-01-05T09:00:50").tracks < len(starts)
    assert crosscam.forget(site / "index", before=datetime(2027, 1, 1)).tracks == len(starts)
    assert not list(site.glob("data/clips/*/crops/*"))
    assert crosscam.link(site / "index").tracks == crosscam.report(site / "index", tmp_path / "r.html").tracks == 0
    add_a_clip(clips, "2027-01-02_09-00-00")
    assert crosscam.run(clips, site).linking.tracks > 0


def test_a_small_site_is_trained_on_like_any_other(clips, one_round, cli):
    for camera in ("yard", "hall", "stairs"):
        shutil.rmtree(clips / camera)
    (clips / "roof.mp4").write_text("broken")
    outcome = cli("run", clips, "--out", clips / "out", "--recipe", one_round)
    assert outcome.status == 2
    assert "roof.mp4" in outcome.err
    assert "Trained 120 steps" in outcome.out
    assert "entrance and reception overlap, and their clocks agree." in outcome.out
    assert "roof.mp4" in (clips / "out" / "report.html").read_text()


def test_a_site_remembers_its_settings(site, clips, cli):
    assert cli("link", site, "--out", site.parent / "links.csv", "--precision", 0.999, "--no-time").status == 0
    again = crosscam.run(clips, site).linking
    assert not again.used_time
    assert (site / "links.csv").read_text() == (site.parent / "links.csv").read_text()
    assert cli("run", clips, "--out", site, "--precision", 0.5, "--time").status == 0
    assert crosscam.link(site).linked_pairs > again.linked_pairs
    assert cli("run", clips, "--out", site, "--precision", 2).status == 2


def test_a_stated_layout_reaches_linking_and_a_slip_in_it_is_named(site, clips, cli):
    (clips / "site.toml").write_text('[layout]\nroutes = [{from = "hall", to = "yard", least_seconds = 900}]')
    rows = crosscam.run(clips, site).linking.table.to_pylist()
    hall, yard = ({row["identity"] for row in rows if row["camera"] == camera} for camera in ("hall", "yard"))
    assert not hall & yard
    for text, message in (
        ('overlaps = [["hall", "yrad"]]', "no camera 'yrad'"),
        ('routes = [{from = "hall", to = "yard", secs = 1}]', "least_seconds"),
    ):
        (clips / "site.toml").write_text(f"[layout]\n{text}")
        assert message in cli("run", clips, "--out", site).err


def collapsed(method):
    method.encoder.neck.weight.data[1:] = 0
    return method.encoder


def test_retraining_starts_from_a_borrowed_model_and_keeps_it_if_it_is_better(
    footage, model, one_round, tmp_path, monkeypatch
):
    site, brief = tmp_path / "site", tmp_path / "brief.toml"
    brief.write_text(one_round.read_text().replace("120", "1"))
    crosscam.run(footage, site, model=model)
    with monkeypatch.context() as patch:
        patch.setattr(TrackMemoryMethod, "result", collapsed)
        (note,) = crosscam.run(footage, site, retrain=True, recipe=brief).notes
    assert note.startswith("The old model was kept")
    assert (site / "model" / WEIGHTS).read_bytes() == (model / WEIGHTS).read_bytes()

    (note,) = crosscam.run(footage, site, retrain=True, recipe=one_round).notes
    assert note.startswith("The new model")
    parent, child = (json.loads((each / "model.json").read_text()) for each in (model, site / "model"))
    assert child["recipe"]["encoder"]["weights"] == f"model {parent['sha256']}"
    assert crosscam.run(footage, site, model=model).training is None  # The daily command goes on working.


def test_data_with_a_given_model_finishes_after_an_interruption(table, model, tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(running, "link", lambda *_, **__: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            crosscam.run(table, tmp_path, model=model)
    result = crosscam.run(table, tmp_path, model=model)
    assert (result.training, result.indexing.added, result.linking.tracks) == (None, 0, 240)
