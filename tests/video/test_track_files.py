import json
import zipfile

import numpy as np
import pytest
from PIL import Image

import crosscam
from tests.video.doorway import FRAMES, assert_on_the_right_frames, cvat, ingest, left, mot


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


def rows(template):
    """A row for each frame, from that frame's values."""
    values = ({"f": frame, "x": left(frame), "r": left(frame) + 24, "c": left(frame) + 12} for frame in FRAMES)
    return "".join(template.format(**each, u=each["x"] / 160, v=each["c"] / 160) + "\n" for each in values)


@pytest.mark.parametrize(
    ("header", "template"),
    [
        ("frame,track_id,x1,y1,x2,y2", "{f},7,{x},20,{r},84"),
        ("Frame,Class,Track ID,xmin,ymin,xmax,ymax,Score", "{f},0,7,{x},20,{r},84,0.9\n{f},2,8,{x},20,{r},84,0.9"),
        ("id;frame_idx;center_x;center_y;w;h", "7;{f};{c},0;52;24;64"),
        ("frame,id,x,y,w,h,conf,class", "{f},7,{x},20,24,64,0.9,person\n{f},8,{x},20,24,64,0.9,car"),
        ("frame,id,x,y,w,h", "{f},7,{u},0.16667,0.15,0.53333"),
        (",frame,id,bb_left,bb_top,bb_width,bb_height", "1{f},{f},7,{x},20,24,64"),
        ("x_min,y_min,x_max,y_max,class_id,confidence,tracker_id,frame_number", "{x},20,{r},84,0,0.9,7,{f}"),
        ("Unnamed: 0,Frame ID,Track ID,BBox Left,BBox Top,BBox Width,BBox Height", "1{f},{f},7,{x},20,24,64"),
        ("time,frame,id,x1,y1,x2,y2", "2026-01-05 09:00:00,{f},7,{x},20,{r},84"),
        ("", "{f} 7 {x},0 20,0 24,0 64,0 0,9"),
        ("", "{f} 7 {x} 20 {r} 84 0.9 -1 -1 -1"),
    ],
)
def test_columns_are_read_for_what_they_are(clips, header, template):
    (clips / "door.csv").write_text(f"{header}\n{rows(template)}")
    assert_on_the_right_frames(ingest(clips))


def test_supervisions_json(clips):
    boxes = [
        {"x_min": left(f), "y_min": 20, "x_max": left(f) + 24, "y_max": 84, "class_id": 0, "tracker_id": 7, "frame": f}
        for f in FRAMES
    ]
    (clips / "door.json").write_text(json.dumps(boxes, indent=4))
    assert_on_the_right_frames(ingest(clips))


def test_the_settings_state_columns_and_the_trackers_frame(clips):
    (clips / "door.txt").write_text("".join(f"7 {2 * left(f) + 24} 104 48 128 {f}\n" for f in FRAMES))
    (clips / "site.toml").write_text('columns = ["id", "cx", "cy", "w", "h", "frame"]\nframe_size = [320, 240]')
    assert_on_the_right_frames(ingest(clips))


def test_deepstreams_kitti_files(clips):
    (clips / "door").mkdir()
    for f in FRAMES:
        box = f"0.0 0 0.0 {left(f)} 20 {left(f) + 24} 84{' 0.0' * 7} 0.9"
        (clips / "door" / f"00_000_{f - 1:06}.txt").write_text(f"person 7 {box}\ncar 8 {box}\n")
    assert_on_the_right_frames(ingest(clips))


def test_cvats_mot_zip(clips):
    with zipfile.ZipFile(clips / "door.zip", "w") as archive:
        archive.writestr("gt/gt.txt", mot("1,2,1") + mot("1,1,1", track=8))
        archive.writestr("gt/labels.txt", "car\nperson\n")
    assert_on_the_right_frames(ingest(clips))


def test_a_gt_folder_beside_a_video(tmp_path, write_video):
    (truth := write_video(tmp_path / "footage" / "c001" / "vdo.mov").with_name("gt")).mkdir()
    (truth / "gt.txt").write_text(mot("1,-1,-1,-1"))
    assert_on_the_right_frames(ingest(tmp_path / "footage"))


def test_pose_labels_in_ultralytics_runs_folder(clips, write_video):
    (labels := write_video(clips / "runs" / "pose" / "track" / "door.mov", blue=90).with_name("labels")).mkdir()
    for f in FRAMES:
        box = f"{(left(f) + 12) / 160} {52 / 120} {24 / 160} {64 / 120}"
        (labels / f"door_{f}.txt").write_text(f"0 {box}{' 0.5 0.5 0.9' * 17} 7\n")
    assert_on_the_right_frames(ingest(clips))


def test_boxes_of_a_smaller_frame_are_refused_with_advice_that_works(footage, tmp_path):
    video = next(footage.rglob("*.mp4"))
    (copy := tmp_path / "footage" / "door.mp4").parent.mkdir()
    copy.write_bytes(video.read_bytes())
    table = np.loadtxt(video.with_suffix(".txt"), delimiter=",")[:, :6]
    np.savetxt(copy.with_suffix(".txt"), table * [1, 1, 0.5, 0.5, 0.5, 0.5], "%g", ",")
    (failure,) = crosscam.ingest(copy.parent, tmp_path / "data").failures
    copy.with_name("site.toml").write_text(failure.partition("Set ")[2].partition(" in site.toml")[0])
    crops = ingest(copy.parent).table.to_pylist()
    true = {(frame, track): start for frame, track, start in table[:, :3]}
    assert crops
    assert all(abs(max(true[row["frame"], int(row["source_track"])], 0) - row["left"]) <= 1 for row in crops)
