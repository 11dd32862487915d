import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import pytest
import torch
from safetensors.torch import load_file

import crosscam
from tests.video.stage import Walker, film, write_onnx

# One round only: a second would turn differences in rounding into other links.
PLAIN = {"steps": 2, "method.rounds": 1, "optimizer.name": "sgd", "optimizer.rate": 0.1}
CASES = {
    "whole": {"steps": 60, "method.rounds": 2},
    "two-steps": PLAIN,
    "spare-process": PLAIN | {"sampler.cameras": 1},
    "batch-norm": {"steps": 6, "encoder.norm": "batch", "method.rounds": 1},
}


def torchrun(*arguments, cases=None):
    command = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", "--local-addr=127.0.0.1"]
    command += ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0"]
    environment = os.environ | {"CASES": json.dumps(cases), "CROSSCAM_FLOAT32": "1", "OMP_NUM_THREADS": "1"}
    environment["CUDA_VISIBLE_DEVICES"] = ""  # Each process would want a GPU of its own.
    return subprocess.run([*command, *map(str, arguments)], env=environment, capture_output=True, text=True)


def values(path):
    """Without the norm layers' count of their calls, which nothing uses."""
    return {name: value for name, value in load_file(path).items() if "num_batches" not in name}


@pytest.fixture(scope="module")
def trained(table, tiny_recipe, tmp_path_factory):
    folder = tmp_path_factory.mktemp("processes")
    outcome = torchrun(Path(__file__).with_name("under_torchrun.py"), table, tiny_recipe, folder, cases=CASES)
    assert outcome.returncode == 0, outcome.stderr
    return folder


@pytest.mark.parametrize("case", CASES)
def test_weights_and_memories_stay_equal_across_processes(trained, case):
    first, second = (values(trained / f"{case}-{rank}.safetensors") for rank in (0, 1))
    assert "memory.vectors" in first
    torch.testing.assert_close(first, second, rtol=0, atol=0, equal_nan=True)


@pytest.mark.parametrize("case", ["two-steps", "spare-process"])
def test_steps_are_those_of_one_process(trained, table, tiny_recipe, tmp_path, float32, case):
    alone = crosscam.train(table, tmp_path, recipe=tiny_recipe, settings=CASES[case]).model
    torch.testing.assert_close(
        *(values(each / "weights.safetensors") for each in (alone, trained / case)), atol=2e-3, rtol=0
    )


def test_accuracy_matches_one_process(trained, table, tiny_recipe, tmp_path, float32):
    alone = crosscam.train(table, tmp_path, recipe=tiny_recipe, settings=CASES["whole"]).model
    assert crosscam.evaluate(trained / "whole", table).mAP == pytest.approx(crosscam.evaluate(alone, table).mAP, abs=3)


def test_a_killed_run_resumes_to_the_same_bits(trained, table, tiny_recipe, tmp_path, snapshot):
    arguments = (Path(__file__).with_name("under_torchrun.py"), table, tiny_recipe, tmp_path)
    assert torchrun(*arguments, 33, cases={"whole": CASES["whole"]}).returncode != 0
    assert (tmp_path / "whole" / "checkpoint.safetensors").exists()
    assert torchrun(*arguments, cases={"whole": CASES["whole"]}).returncode == 0
    assert snapshot(tmp_path / "whole") == snapshot(trained / "whole")


def test_index_gives_the_vectors_of_one_process_and_speaks_once(model, table, tmp_path, float32):
    outcome = torchrun("-m", "crosscam", "index", model, table, "--out", tmp_path / "two")
    assert outcome.stdout.count("Added 720 crops") == 1, outcome.stderr
    crosscam.index(model, table, tmp_path / "one")
    two, one = (pq.read_table(tmp_path / name / "crops") for name in ("two", "one"))
    assert two["path"] == one["path"]
    np.testing.assert_allclose(two["embedding"].to_pylist(), one["embedding"].to_pylist(), atol=1e-4)


def test_run_shares_bare_clips_and_gives_the_tracks_of_one_process(one_round, tmp_path, snapshot):
    footage = tmp_path / "footage"
    for number in range(3):
        film(footage / f"camera{number}.mp4", 12, [Walker(colour, 3 * colour + number / 2, 5) for colour in range(3)])
    write_onnx(footage / "people.onnx")
    (footage / "site.toml").write_text('detector = "people.onnx"')
    script = Path(__file__).with_name("detecting_under_torchrun.py")
    outcome = torchrun(script, footage, tmp_path / "two", one_round)
    assert outcome.returncode == 0, outcome.stderr
    assert sorted(path.read_text() for path in tmp_path.glob("detected-by-*")) == ["x", "xx"]
    assert (tmp_path / "two" / "people.csv").exists()
    crosscam.ingest(footage, tmp_path / "one")
    assert snapshot(tmp_path / "two" / "data") == snapshot(tmp_path / "one")
