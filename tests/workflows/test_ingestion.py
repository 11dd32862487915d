import zipfile

import numpy as np
import pytest
from PIL import Image

import crosscam
from crosscam.core.pictures import read_picture
from crosscam.core.times import format_times
from crosscam.core.trajectories import Trajectories
from crosscam.datasets import read_crops

FRAMES = range(5, 36)


def left(frame):
    return 10 + 2 * frame


def mot(tail="0.9,-1,-1,-1", shift=0, track=7, frames=FRAMES, top=20):
    return "".join(f"{frame + shift},{track},{left(frame)},{top},24,64,{tail}\n" for frame in frames)


def cvat(label="person"):
    boxes = "".join(
        f'<box frame="{frame - 1}" outside="{int(frame > 35)}" occluded="0" xtl="{left(frame)}" ytl="20" '
        f'xbr="{left(frame) + 24}" ybr="84"/>\n'
        for frame in range(5, 37)
    )
    tracks = f'<track id="7" label="{label}">{boxes}</track><track id="8" label="car">{boxes}</track>'
    return f"<annotations>{tracks}</annotations>"


@pytest.fixture
def clips(tmp_path, write_video):
    return write_video(tmp_path / "footage" / "door.mov").parent


def ingest(clips):
    result = crosscam.ingest(clips, clips.parent / "data")
    assert result.failures == []
    return read_crops(result.data)


def assert_on_the_right_frames(crops):
    rows = crops.table.to_pylist()
    assert {row["source_track"] for row in rows} == {"7"}
    assert 5 <= len(rows) <= 16
    assert np.ptp([row["frame"] for row in rows]) > 20
    for row in rows:
        red, green, _ = np.asarray(read_picture(row["path"])).mean((0, 1))
        assert (round(red / 4), row["left"]) == (row["frame"], left(row["frame"]))
        assert green == pytest.approx(row["left"] + 11.5, abs=1.5)
        assert row["time"] == pytest.approx((row["frame"] - 1) / 10)


@pytest.mark.parametrize(
    "text",
    [
        pytest.param(mot(), id="tracker"),
        pytest.param(mot("-1").replace(",", " "), id="spaces"),
        pytest.param(mot("0.9,0,-1") + mot("0.8,1,3", track=9), id="boxmot"),
        pytest.param(mot("1,1,0.9") + mot("1,3,1", track=8) + mot("0,1,1", track=9), id="mot17"),
        pytest.param(mot("1,-4.15,7.3,0"), id="mot15"),
        pytest.param(mot(shift=-1) + "0,-1,1,1,9,9,0.5,-1,-1,-1\n", id="from-zero"),
        pytest.param("\ufeffframe;id;x;y;w;h\r\n\r\n" + mot().replace(",", ";").replace(".", ","), id="excel"),
    ],
)
def test_mot_dialects(clips, text):
    (clips / "door.txt").write_text(text)
    assert_on_the_right_frames(ingest(clips))


@pytest.mark.parametrize("zipped", [False, True])
def test_cvat(clips, zipped):
    if zipped:
        with zipfile.ZipFile(clips / "door.zip", "w") as archive:
            archive.writestr("annotations.xml", cvat())
    else:
        (clips / "door.xml").write_text(cvat("walker"))
        (clips / "site.toml").write_text('[cameras.door]\nperson_class = "walker"')
    assert_on_the_right_frames(ingest(clips))


@pytest.mark.parametrize(("stride", "tail"), [(1, "7"), (2, "0.91 7")])
def test_ultralytics(clips, stride, tail):
    (clips / "labels").mkdir()
    (clips / "site.toml").write_text(f"stride = {stride}")
    for frame in range(6, 36, stride):
        box = f"{(left(frame) + 12) / 160} {52 / 120} {24 / 160} {64 / 120}"
        (clips / "labels" / f"door_{frame // stride}.txt").write_text(
            f"0 {box} {tail}\n2 {box} 9\n0 0.9 0.5 0.1 0.5 0.77\n"
        )
    assert_on_the_right_frames(ingest(clips))


def test_a_motchallenge_sequence_with_cvats_labels(tmp_path):
    sequence = tmp_path / "footage" / "seq"
    for name in ("img1", "gt"):
        (sequence / name).mkdir(parents=True)
    for frame in range(1, 41):
        picture = np.stack(np.broadcast_arrays(4 * frame, np.arange(160), np.zeros((120, 1))), -1)
        Image.fromarray(picture.astype(np.uint8)).save(sequence / "img1" / f"{frame:06d}.png")
    (sequence / "seqinfo.ini").write_text("[Sequence]\nframeRate=10\nseqLength=1050\n")
    (sequence / "gt" / "gt.txt").write_text(mot("1,2,1") + mot("1,1,1", track=8))
    (sequence / "gt" / "labels.txt").write_text("car\nperson\n")
    assert_on_the_right_frames(ingest(sequence.parent))


def test_times_come_from_timestamps_and_an_id_that_returns_late_is_a_new_track(tmp_path, write_video):
    moments = [frame * frame * 5 for frame in range(40)]
    video = write_video(tmp_path / "footage" / "door" / "2026-07-01_08-00-00.mov", milliseconds=moments)
    video.with_suffix(".txt").write_text(mot())
    later = write_video(video.with_name("20260701T090000.mov"), frames=130, blue=50)
    later.with_suffix(".txt").write_text(mot(frames=[1, 2]) + mot(frames=[1, 2], shift=125))
    (tmp_path / "footage" / "site.toml").write_text('time_zone = "Europe/Berlin"')
    crops = ingest(tmp_path / "footage")
    assert [track for _, track in crops.track_keys] == [
        f"{video.stem}/7",
        f"{later.stem}/7",
        f"{later.stem}/7#2",
    ]
    first = crops.take(crops.tracks == 0)
    assert format_times(first.numbers("time"), first.table["clock"].to_pylist()) == [
        f"2026-07-01T08:00:{moments[frame - 1] / 1000:06.3f}+02:00" for frame in first.table["frame"].to_pylist()
    ]


def test_rotation_metadata_is_applied(tmp_path, write_video):
    video = write_video(tmp_path / "footage" / "phone.mov", rotation=90)
    video.with_suffix(".txt").write_text("1,7,10,90,24,64\n")
    green = np.asarray(read_picture(ingest(video.parent).paths[0]))[:, 5, 1].tolist()
    assert [green[0], green[-1]] == pytest.approx([69, 6], abs=3)  # Turned anticlockwise, the last column is on top.


def test_a_title_that_is_not_utf8_is_no_obstacle(tmp_path, write_video):
    video = write_video(tmp_path / "footage" / "door.mov")
    video.write_bytes(video.read_bytes().replace(b"VideoHandler", b"T\xfcreHandler "))
    video.with_suffix(".txt").write_text(mot())
    assert b"\xfcreHandler" in video.read_bytes()
    assert len(ingest(video.parent))


def test_poor_boxes_are_passed_over_and_counted(clips):
    in_front = mot(track=8, frames=range(5, 20), top=30)
    (clips / "door.txt").write_text(mot() + in_front + "1,9,5,5,4,9\n36,7,150,20,24,64\n")
    (record,) = crosscam.ingest(clips, clips.parent / "data").new.values()
    assert (record.tracks, record.skipped) == (3, {"overlapped": 15, "tiny": 1, "cut off": 1})
    crops = read_crops(clips.parent / "data")
    assert set(crops.numbers("frame")[(crops.tracks == 0) & (crops.quality == 1)]) <= set(range(20, 36))
    assert len(Trajectories.of(crops)) == len((clips / "door.txt").read_text().splitlines())


def test_unknown_starts_leave_time_out_and_say_so(tmp_path, write_video):
    for name, blue in (("a", 0), ("b", 50)):
        write_video(tmp_path / "footage" / "door" / f"{name}.mov", blue=blue).with_suffix(".txt").write_text(mot())
    assert "no known start" in crosscam.ingest(tmp_path / "footage", tmp_path / "data").notes[0]
    assert not read_crops(tmp_path / "data").has("time")
    (tmp_path / "footage" / "site.toml").write_text('[starts]\n"door/a.mov" = 0\n"door/b" = 3600')
    assert ingest(tmp_path / "footage").numbers("time").max() > 3600


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("hall.txt", mot() + "36,7,oops,20,24,64\n", "hall.txt, row 32"),
        ("hall.txt", mot(track=-1), "no box has a track id"),
        ("hall.txt", mot("0.9,2,-1"), "Set person_class"),
        ("hall.xml", '<!DOCTYPE a [<!ENTITY b "c">]><annotations/>', "entities"),
        ("hall.xml", cvat().replace('xtl="20"', ""), "hall.xml, row 1: 'xtl' is missing"),
        ("hall.mov", "not a video", "Cannot decode"),
    ],
)
def test_a_broken_clip_is_named_and_the_others_are_kept(clips, cli, write_video, name, content, message):
    (clips / "door.txt").write_text(mot())
    write_video(clips / "hall.mov", blue=50)
    (clips / name).write_text(content)
    outcome = cli("ingest", clips, "--out", clips.parent / "data")
    assert outcome.status == 2
    assert message in outcome.err
    assert read_crops(clips.parent / "data").camera_names == ["door"]


def test_detection_writes_mot_tracks(clips, model, monkeypatch):
    pytest.importorskip("trackers", reason="needs the extra 'detect'")
    from crosscam.video.detection import Detector

    def detect(self, frames):
        for pixels in frames:
            start = left(pixels[0, 0, 0] // 4)
            yield np.array([[start, 20, start + 24, 84]], float), np.array([0.99])

    monkeypatch.setattr(Detector, "__init__", lambda self, *_: vars(self).update(_kind="cpu", _frames_per_second=3.3))
    monkeypatch.setattr(Detector, "_detect", detect)
    assert len(ingest(clips).first_rows) == 1
    (tracks,) = (clips.parent / "data").glob("clips/*/tracks.txt")
    assert tracks.read_text().splitlines()[-1] == "40,0,90.0,20.0,24.0,64.0,0.990,-1,-1,-1"
    site = crosscam.run(clips, clips.parent / "site", model=model).links.parent
    filled = np.loadtxt(site / "tracks" / "door" / "door.txt", delimiter=",")
    assert (np.diff(filled[:, 0]) == 1).all()
    assert filled[:, 2] == pytest.approx(left(filled[:, 0]))
