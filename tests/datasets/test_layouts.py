import pytest

import crosscam
from crosscam.datasets import read_crops


@pytest.fixture
def tree(tmp_path):
    def make(*names):
        for name in names:
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).touch()
        return tmp_path

    return make


def test_track_folders_pass_over_system_files(tree):
    crops = read_crops(tree("a/7/1.jpg", "a/7/2.PNG", "a/7/._1.jpg", "a/7/Thumbs.db", "b/7/1.jpg", "__MACOSX/a/x.jpg"))
    assert (len(crops), crops.track_keys) == (3, [("a", "7"), ("b", "7")])


def test_market(tree):
    root = tree(
        *(
            f"Market/bounding_box_train/0002_{rest}"
            for rest in ("c1s1_000099_01.jpg", "c1s2_000050_01.jpg.jpg", "c2s1_000025_01.jpg")
        ),
        "Market/query/0001_c1s1_000010_00.jpg",
        *(
            f"Market/bounding_box_test/{person}_c2s1_00001{at}_01.jpg"
            for at, person in enumerate(("-1", "0000", "0000", "0001"))
        ),
    )
    crops, found = read_crops(root), crosscam.inspect(root)
    assert (found.splits, found.people, found.tracks) == ({"train": 3, "query": 1, "gallery": 3}, 2, 6)
    assert crops.table["time"].to_pylist()[:3] == [99 / 25, 150 / 25, 1]
    assert len({track for _, track in crops.track_keys}) == 6  # No label recurs in another camera.


def test_duke_and_cuhk03_names(tree):
    crops = read_crops(tree("bounding_box_train/0000_c2_f0005994.jpg", "bounding_box_train/0007_c1_3.png"))
    assert crops.table.select(["camera", "person", "time"]).to_pydict() == {
        "camera": ["c2", "c1"],
        "person": ["0000", "0007"],
        "time": [100, None],
    }


@pytest.mark.parametrize("folders", [("train", "test"), ("mask_train_v2", "mask_test_v2")])
def test_msmt17(tree, folders):
    name = "0000/0000_000_14_0303morning_0015_0.jpg"
    root = tree(*(f"{folder}/{name}" for folder in folders))
    for listing in ("train", "val", "query", "gallery"):
        (root / f"list_{listing}.txt").write_text(f"{name} 0\n")
    found = crosscam.inspect(root)
    assert (found.splits, found.people, found.per_camera[0].camera) == (
        {"train": 2, "query": 1, "gallery": 1},
        2,
        "c14",
    )
    assert not any("do not exist" in problem for problem in found.problems)


@pytest.mark.parametrize(
    "names",
    [
        [f"campus/{person:04d}{shot:03d}.png" for person in range(1, 9) for shot in (2, 3)],
        [f"cam_{camera}/{person:03d}_45.bmp" for person in range(8) for camera in "ab"],
    ],
)
def test_cuhk01_and_viper_are_split_by_person(tree, names):
    found = crosscam.inspect(tree(*names))
    assert (found.cameras, found.splits) == (2, {"train": 8, "query": 4, "gallery": 4})
    assert not any("both the training" in problem for problem in found.problems)


def test_invented_cameras_and_missing_files_are_problems(tmp_path):
    (tmp_path / "t.csv").write_text("path,camera,track,split\na,0,1,train\nb,1,1,query\nc,2,1,gallery\n")
    problems = " ".join(crosscam.inspect(tmp_path / "t.csv").problems)
    assert "invented" in problems
    assert "do not exist: 3" in problems
