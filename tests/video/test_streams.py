import io
from fractions import Fraction

import av
import numpy as np
import pytest

import crosscam
from crosscam.video.discovery import find_clips
from crosscam.video.frames import open_video
from crosscam.video.timeline import Timeline


def encoded(form, frames=range(60), codec="libx264", first_pts=0, created=None, rate=10):
    """A clip whose left edge is as bright as 4 x the frame's number from 1. Noise gives each frame some bulk."""
    with av.open(
        buffer := io.BytesIO(), "w", format=form, options={"movflags": "frag_keyframe"} if form == "mov" else {}
    ) as sink:
        sink.metadata.update({"creation_time": created} if created else {})
        options = {"g": "10", "preset": "ultrafast"}
        stream = sink.add_stream(codec, rate=rate, width=128, height=96, options=options)
        for pts, number in enumerate(frames, first_pts):
            picture = np.random.default_rng(number).integers(256, size=(96, 128, 3), dtype=np.uint8)
            picture[:, :64] = 4 * (number + 1)
            frame = av.VideoFrame.from_ndarray(picture, "rgb24")
            frame.pts, frame.time_base = pts, Fraction(1, rate)
            sink.mux(stream.encode(frame))
        sink.mux(stream.encode())
    return buffer.getvalue()


@pytest.fixture
def read(tmp_path):
    """Each frame's number, seconds, and the number that its pixels show; and the notes."""

    def of(name, content, frame_rate=None):
        (tmp_path / name).write_bytes(content)
        with open_video(find_clips(tmp_path / name)[0][0], frame_rate) as video:
            frames = [(each.number, each.seconds, each.pixels()[:, :32].mean() / 4) for each in video.frames]
        return *np.array(frames).T, " ".join(video.notes)

    return of


@pytest.mark.parametrize(("form", "codec"), [("h264", "libx264"), ("hevc", "libx265")])
@pytest.mark.parametrize(("stated", "rate"), [(None, 12), (5, 5)])
def test_raw_streams_use_their_own_rate_unless_one_is_stated(read, form, codec, stated, rate):
    numbers, seconds, _, notes = read(f"door.{form}", encoded(form, range(20), codec, rate=12), stated)
    assert (seconds, notes) == (pytest.approx((numbers - 1) / rate), "")


@pytest.mark.parametrize("firsts", [(36000, 0), (0, 36000)])
def test_a_clock_that_jumps_gives_continuous_times(read, firsts):
    halves = (encoded("mpegts", range(at, at + 30), first_pts=pts) for at, pts in zip((0, 30), firsts, strict=True))
    numbers, seconds, shown, notes = read("door.ts", b"".join(halves))
    assert seconds == pytest.approx(np.arange(60) / 10)
    assert shown == pytest.approx(numbers, abs=0.7)
    assert notes == "Its clock jumps at 2.9 s. Its times were made continuous."


def test_shuffled_timestamps_are_put_in_order():
    stamps = [0, 0.3, 0.1, 0.2, 0.6, 0.4, 0.5]
    assert [each[2] for each in Timeline(10, 10).number((None, stamp, 0) for stamp in stamps)] == sorted(stamps)


def test_a_damaged_packet_costs_only_its_frames(read):
    whole = encoded("mp4")
    with av.open(io.BytesIO(whole)) as video:
        start, size = [(packet.pos, packet.size) for packet in video.demux(video=0)][29]
    numbers, seconds, shown, notes = read("door.mp4", whole[:start] + bytes(size) + whole[start + size :])
    assert numbers.tolist() == [each for each in range(1, 61) if each != 30]
    assert (shown, seconds) == (pytest.approx(numbers, abs=0.7), pytest.approx((numbers - 1) / 10))
    assert "damaged: 1 of its frames" in notes


@pytest.mark.parametrize(
    ("suffix", "form"),
    [("mov", "mov"), ("mkv", "matroska"), ("avi", "avi"), ("ts", "mpegts"), ("flv", "flv"), ("h264", "h264")],
)
def test_a_file_cut_in_half_never_passes_unremarked(read, suffix, form):
    whole = encoded(form)
    assert read(f"whole.{suffix}", whole)[3] == ""
    numbers, _, _, notes = read(f"half.{suffix}", whole[: len(whole) * 11 // 20 + 1])
    assert (20 <= len(numbers) <= 40, "breaks off" in notes) == (True, True)


@pytest.mark.parametrize(("second", "source"), [("06:22:09", "container"), ("06:12:10", "")])
def test_a_containers_date_is_a_start_unless_it_is_that_of_a_conversion(tmp_path, second, source):
    (tmp_path / "left").mkdir()
    for name, time in (("GH010198", "06:12:09"), ("GH010199", second)):
        (tmp_path / "left" / f"{name}.MP4").write_bytes(encoded("mp4", created=f"2020-08-18T{time}Z"))
    result = crosscam.inspect(tmp_path)
    assert ({clip.start_from for clip in result.clips}, len(result.problems)) == ({source}, 0 if source else 1)
