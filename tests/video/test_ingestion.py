import json
import unicodedata

import numpy as np
import pytest
from PIL import Image

import crosscam
from crosscam.core.pictures import read_picture
from crosscam.core.times import format_times
from crosscam.core.trajectories import Trajectories
from crosscam.datasets import read_crops
from tests.video.doorway import FRAMES, assert_on_the_right_frames, cvat, ingest, left, mot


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
    assert "no known start" in crosscam.ingest(tmp_path / "footage", tmp_path / "data").notes[-1]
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
        ("hall.txt", mot(shift=100), "none of its 31 boxes gives a crop"),
        ("hall.txt", "frame,x,y,w,h,score\n" + mot(), "no column for id"),
        (
            "hall.txt",
            "".join(f"7,{each},{left(each)},20,24,64\n" for each in FRAMES),
            "id seems to come before its frame",
        ),
        ("hall.txt", mot(top=200), "the frame is 160x120. Set frame_size"),
        pytest.param(
            "hall.txt", "".join(mot(track=each, frames=[3]) for each in range(1001)), "limit is 1,000", id="crowd"
        ),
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


def test_a_clip_with_nobody_in_it_is_no_failure(clips):
    (clips / "door.txt").write_text("")
    result = crosscam.ingest(clips, clips.parent / "data")
    assert (result.clips, result.crops, result.failures) == (1, 0, [])


@pytest.mark.parametrize("name", ["dor.txt", "door.parquet", "boxes/0001.xml"])
def test_what_might_be_tracks_is_never_passed_over_in_silence(clips, name):
    (clips / name).parent.mkdir(exist_ok=True)
    (clips / name).write_text(mot())
    (problem,) = crosscam.inspect(clips).problems
    assert f"{name} was passed over" in problem


def test_a_single_video_is_footage(clips, write_video):
    (clips / "door.txt").write_text(mot())
    write_video(clips / "hall.mov", blue=50).with_suffix(".txt").write_text(mot(track=9))
    result = crosscam.ingest(clips / "door.mov", clips.parent / "data")
    assert (result.notes, result.clips) == ([], 1)
    assert_on_the_right_frames(read_crops(result.data))


@pytest.mark.parametrize("first", [0, 1])
def test_a_plain_folder_of_frames(tmp_path, first):
    (folder := tmp_path / "footage" / "door").mkdir(parents=True)
    for frame in range(40):
        picture = np.stack(np.broadcast_arrays(4 * (frame + 1), np.arange(160), np.zeros((120, 1))), -1)
        Image.fromarray(picture.astype(np.uint8)).save(folder / f"frame_{frame + first:06d}.png")
    folder.with_suffix(".txt").write_text(mot())
    folder.with_name("site.toml").write_text("frame_rate = 10")
    assert_on_the_right_frames(ingest(folder.parent))


def test_inspect_shows_footage_before_any_work(clips, cli, write_video):
    write_video(clips / "hall" / "2026-01-05_09-00-00.mov", blue=50).with_suffix(".csv").write_text(mot())
    door, hall = json.loads(cli("inspect", clips, "--json").out)["clips"]
    assert (door["camera"], door["tracks"]) == ("door", None)
    assert (hall["camera"], hall["start"][:19], hall["start_from"]) == ("hall", "2026-01-05T09:00:00", "path")
    assert "2026-01-05_09-00-00.csv" in cli("inspect", clips).out


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ("[cameras.door]\nstrid = 2", "no option cameras.door.strid"),
        ("[cameras.dor]\nstride = 2", "no camera 'dor'. Choose from door"),
        ('columns = ["frame", "id", "x", "y"]', "no column for left and width"),
        ('pattern = "{camera}_{date}"', "no field {date}"),
    ],
)
def test_a_mistake_in_the_settings_is_named(clips, cli, settings, message):
    (clips / "site.toml").write_text(settings)
    outcome = cli("ingest", clips, "--out", clips.parent / "data")
    assert (outcome.status, message in outcome.err) == (2, True)


def test_accents_as_macos_writes_them_are_the_same_name(tmp_path, write_video):
    for form, name, blue in (("NFC", "2026-01-05_09-00-00", 0), ("NFD", "2026-01-05_10-00-00", 50)):
        video = write_video(tmp_path / "footage" / unicodedata.normalize(form, "tür") / f"{name}.mov", blue=blue)
        video.with_suffix(".txt").write_text(mot(shift=-1))
    (tmp_path / "footage" / "site.toml").write_text('[cameras."tür"]\nfirst_frame = 0', encoding="utf-8")
    crops = ingest(tmp_path / "footage")
    assert (crops.camera_names, len(crops.first_rows), crops.numbers("frame").min() >= 5) == (["tür"], 2, True)
