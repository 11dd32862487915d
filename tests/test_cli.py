import json
import subprocess
import sys

import pytest

import crosscam


@pytest.mark.parametrize("arguments", [["--help"], ["train", "--help"]])
def test_help_does_not_import_torch(arguments):
    code = f"import sys, crosscam.cli; crosscam.cli.main({arguments}); assert 'torch' not in sys.modules"
    assert "train" in subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout


def test_every_public_name_loads_and_stays_what_it_is():
    loaded = {name: getattr(crosscam, name) for name in crosscam.__all__}
    assert all(callable(value) and getattr(crosscam, name) is value for name, value in loaded.items())


def test_json_is_all_that_is_printed(cli, table, model):
    found = json.loads(cli("inspect", table, "--json").out)
    assert [found[key] for key in ("crops", "cameras", "tracks", "people", "problems")] == [
        720,
        4,
        240,
        60,
        [],
    ]
    assert found["splits"] == {"train": 360, "query": 120, "gallery": 240}
    scores = json.loads(cli("eval", model, table, "--json", "--calibration-crops", 32).out)
    assert {"rank1", "rank5", "rank10", "rank20", "mAP", "mINP", "skipped_queries", "statistics"} <= set(scores)


@pytest.mark.parametrize(
    "arguments",
    [["inspect", "nowhere"], ["link", "nowhere", "--out", "x.csv"], ["ingest", "nowhere", "--out", "x"]],
)
def test_a_missing_input_exits_2(cli, arguments, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    outcome = cli(*arguments)
    assert (outcome.status, outcome.out, list(tmp_path.iterdir())) == (2, "", [])
    assert "nowhere" in outcome.err


def test_the_demo_does_the_whole_job(cli, tmp_path, monkeypatch, one_round):
    for name, value in {"_PEOPLE": 36, "_TEST_PEOPLE": 20, "_RECIPE": one_round.read_text()}.items():
        monkeypatch.setattr(f"crosscam.workflows.demonstration.{name}", value)
    outcome = cli("demo", "--out", tmp_path)
    before, after = (float(line.split()[-2]) for line in outcome.out.splitlines()[1:3])
    assert after > before + 10
    assert "True precision" in outcome.out
    assert (tmp_path / "site" / "report.html").exists()
