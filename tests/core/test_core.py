import subprocess
import sys
from datetime import datetime
from pathlib import Path

import numpy as np
import pytest

from crosscam import InputError
from crosscam.core.crops import Crops
from crosscam.core.findings import CameraPair, describe
from crosscam.core.times import format_times, seconds_until, to_seconds
from crosscam.core.tracklets import Tracklets
from crosscam.core.transactions import changing, owning, read_consistently, recover


def test_only_a_shared_frame_proves_two_people():
    crops = Crops.from_columns(camera=list("aaaaab"), track=list("112231"), time=[0, 9, 4, 5, 9, 9])
    assert Tracklets.of(crops).concurrent.tolist() == [[0, 2]]


def test_times_too_coarse_to_be_frames_prove_nothing():
    crops = Crops.from_columns(camera=list("aaaa"), track=list("1122"), time=[60] * 4)
    assert not len(Tracklets.of(crops).concurrent)


def test_a_trackers_overlapping_spans_share_frames_inside_one_clip():
    crops = Crops.from_columns(
        camera=list("aaaa"),
        track=list("1234"),
        clip=list("xxxy"),
        first_frame=[1, 10, 11, 1],
        last_frame=[10, 20, 30, 30],
    )
    assert Tracklets.of(crops).concurrent.tolist() == [[0, 1], [1, 2]]


@pytest.mark.parametrize("text", ["2026-01-05T09:00:01.250", "2026-01-05T09:00:01.250-03:30"])
def test_dates_come_back_as_they_were_given(text):
    seconds, clock = to_seconds(datetime.fromisoformat(text))
    assert format_times(np.array([seconds, 1.5, np.nan]), [clock, None, None]) == [text, "1.5", None]
    left = seconds_until(np.array([seconds, 0]), [clock, None], datetime(2026, 1, 5, 9, 1))
    np.testing.assert_array_equal(left, [58.75, np.nan])


def test_a_change_is_all_or_nothing(tmp_path, monkeypatch, snapshot):
    def change(fail):
        with changing(tmp_path) as staged:
            staged.put("inner/new").write_text("new")
            staged.delete("old")
            if fail:
                raise OSError

    (tmp_path / "old").write_text("old")
    with pytest.raises(OSError):  # noqa: PT011
        change(fail=True)
    assert snapshot(tmp_path) == {Path("old"): b"old"}
    with monkeypatch.context() as killed_after_commit:
        killed_after_commit.setattr("crosscam.core.transactions.recover", lambda _: None)
        killed_after_commit.setattr("shutil.rmtree", lambda *_, **__: None)
        change(fail=False)
    recover(tmp_path)
    assert snapshot(tmp_path) == {Path("inner/new"): b"new"}


def test_a_reader_never_sees_half_a_change(tmp_path):
    def write(version):
        with changing(tmp_path) as staged:
            for name in ("manifest", "one", "other"):
                staged.put(name).write_text(version)

    def read():
        one = (tmp_path / "one").read_text()
        if one == "old":
            write("new")
        return one, (tmp_path / "other").read_text()

    write("old")
    assert read_consistently(tmp_path / "manifest", read) == ("new", "new")


def test_a_second_writer_is_refused(tmp_path):
    second = (
        "import sys, pathlib, crosscam.core.transactions as f\nwith f.owning(pathlib.Path(sys.argv[1]), 'INDEX'): pass"
    )
    with owning(tmp_path, "INDEX"):
        outcome = subprocess.run([sys.executable, "-c", second, tmp_path], capture_output=True, text=True)
    assert "Another crosscam is writing" in outcome.stderr


def test_a_folder_of_other_files_is_refused(tmp_path):
    (tmp_path / "thesis.tex").touch()
    with pytest.raises(InputError, match="other files"), owning(tmp_path, "INDEX", "index.json"):
        pass


def test_many_exclusive_pairs_share_a_sentence():
    pairs = [CameraPair("a", "b", "overlap", -2.0), *(CameraPair("a", name, "exclusive") for name in "cdef")]
    assert describe(pairs) == [
        "a and b overlap, and b's clock is 2 s behind.",
        "4 pairs of cameras never see one person at once.",
    ]
    assert describe(pairs[:2])[1] == "a and c never see one person at once."
