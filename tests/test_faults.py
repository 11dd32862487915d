"""Kills at random moments, and a full disk. CROSSCAM_KILLS sets how many kills each command gets."""

import os
import random
import shutil
import signal
import subprocess
import sys
import time
from contextlib import suppress

import pytest

import crosscam
from crosscam.datasets.synthetic.footage import draw_footage

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs fork, and a cap on the size of files")

KILLS = int(os.environ.get("CROSSCAM_KILLS", "2"))

# Forking from a process that has imported everything puts the kills in the work, not in the imports.
FORKER = """
import os, resource, sys, torch, torch._dynamo, crosscam, crosscam.cli
torch.set_num_threads(1)
[getattr(crosscam, name) for name in crosscam.__all__]
for line in sys.stdin:
    cap, *arguments = line.rstrip("\\n").split("\\t")
    if not (child := os.fork()):
        print(os.getpid(), flush=True)
        sys.stdout = sys.stderr = open(os.devnull, "w")
        resource.setrlimit(resource.RLIMIT_FSIZE, (int(cap),) * 2)
        try:
            crosscam.cli.main(arguments)
        except SystemExit as stop:
            os._exit(stop.code)
        except BaseException:
            os._exit(99)
        os._exit(0)
    print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)
"""


@pytest.fixture(scope="module")
def call():
    command, on_cpu = [sys.executable, "-c", FORKER], os.environ | {"CUDA_VISIBLE_DEVICES": ""}  # For the same bits.
    with subprocess.Popen(command, stdin=-1, stdout=-1, text=True, bufsize=1, env=on_cpu) as forker:

        def run(arguments, kill_after=None, largest_file=-1):
            print(largest_file, *arguments, sep="\t", file=forker.stdin)
            child = int(forker.stdout.readline())
            if kill_after is not None:
                time.sleep(kill_after)
                with suppress(ProcessLookupError):
                    os.kill(child, signal.SIGKILL)
            return int(forker.stdout.readline())

        yield run


@pytest.fixture(scope="module")
def site(model, tmp_path_factory):
    folder = tmp_path_factory.mktemp("faults")
    draw_footage(folder / "footage", people=8)
    crosscam.run(folder / "footage", folder / "site", model=model)
    return folder


@pytest.fixture(params=["train", "ingest", "index", "link", "forget"])
def job(request, site, table, model, one_round, tmp_path, call, snapshot):
    """A command's arguments, a way to reset its folder, a way to read it, and an unbroken run's result and time."""
    work = tmp_path / "work"
    arguments = {
        "train": ["train", table, "--out", work / "new", "--recipe", one_round, "--set", "steps=14"],
        "ingest": ["ingest", site / "footage", "--out", work / "new"],
        "index": ["index", model, table, "--out", work / "index", "--split", "query"],
        "link": ["link", work / "index", "--out", work / "links.csv", "--precision", "0.6"],
        "forget": ["forget", work / "index", "--identity", "2"],
    }[request.param]

    def reset():
        shutil.rmtree(work, ignore_errors=True)
        shutil.copytree(site / "site", work)

    reset()
    started = time.monotonic()
    assert call(arguments) == 0
    return arguments, reset, work, snapshot(work), time.monotonic() - started


def assert_readable_or_refused(work, expected, snapshot):
    assert crosscam.report(work / "index", work.parent / "report.html").tracks > 0
    if (work / "new" / "model.json").exists():
        assert snapshot(work).items() >= expected.items()
    elif (work / "new").exists():
        with suppress(crosscam.InputError):
            assert crosscam.inspect(work / "new").crops == crosscam.inspect(work / "data").crops


def test_running_again_after_a_kill_gives_the_result_of_an_unbroken_run(job, call, snapshot):
    arguments, reset, work, expected, seconds = job
    for moment in map(random.Random(0).uniform, [0] * KILLS, [seconds] * KILLS, strict=True):
        reset()
        call(arguments, kill_after=moment)
        assert_readable_or_refused(work, expected, snapshot)
        assert call(arguments) == 0
        assert snapshot(work) == expected, f"killed after {moment:.3f} s"


def test_running_again_after_a_full_disk_gives_the_result_of_an_unbroken_run(job, call, snapshot):
    arguments, reset, work, expected, _ = job
    reset()
    assert call(arguments, largest_file=1500) == 1
    assert_readable_or_refused(work, expected, snapshot)
    assert call(arguments) == 0
    assert snapshot(work) == expected
