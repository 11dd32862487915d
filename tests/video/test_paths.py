"""The cameras and starts that `inspect` reads from the paths of clips, which need no content for it."""

import pytest

import crosscam

NOON = "2024-01-31T12:00:00"


@pytest.fixture
def survey(tmp_path):
    def of(*paths, settings=""):
        for path in paths:
            (tmp_path / "footage" / path).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / "footage" / path).write_text(path)
        (tmp_path / "footage" / "site.toml").write_text(settings)
        return crosscam.inspect(tmp_path / "footage")

    return of


def first_starts(result):
    return {clip.camera: clip.start.replace(".000", "") for clip in reversed(result.clips)}


@pytest.mark.parametrize(
    ("paths", "expected"),
    [
        ("ch01_20240131120000.mp4 ch01_20240131121000.mp4 ch02_20240131120000.mp4", {"ch01": NOON, "ch02": NOON}),
        ("20240131_120000_door.mp4 20240131_120000_yard.mp4", {"door": NOON, "yard": NOON}),
        ("2024-01-31/12/door/00.00.mp4 2024-01-31/12/yard/00.00.mp4", {"door": NOON + "Z", "yard": NOON + "Z"}),
        ("2024-01-31/12/door/00.00.mp4 2024-02-01/08/door/00.10.mp4", {"door": NOON + "Z"}),
        ("Camera1/2024-01-31/12-00-00.mp4 Camera2/2024-01-31/12-00-00.mp4", {"Camera1": NOON, "Camera2": NOON}),
        (
            "2024/01/31/Porch_00_20240131120000.mp4 2024/01/31/Yard_00_20240131120000.mp4",
            {"Porch_00": NOON, "Yard_00": NOON},
        ),
        ("gate/2024-01-31/001/dav/12/12.00.00-12.05.10[M][0@0][0].dav", {"gate": NOON}),
        (
            "NVR/2024-01-31/001/dav/12/12.00.00-12.05.10[R].dav NVR/2024-01-31/002/dav/12/12.00.00-12.05.10[R].dav",
            {"001": NOON, "002": NOON},
        ),
        ("NVR_ch1_main_20240131120000_20240131130000.dav", {"NVR_ch1_main": NOON}),
        ("2024-01-31/door/120000.mp4 2024-02-01/door/090000.mp4", {"door": NOON}),
        ("roof/Roof_2024-01-31T12_00_00-0800.mp4", {"roof": NOON + "-08:00"}),
        (
            "hall/2024-01-31_12-00-00_PM.mp4 yard/2024-01-31_12-00-00_AM.mp4",
            {"hall": NOON, "yard": "2024-01-31T00:00:00"},
        ),
        ("hall/31.01.2024_12.00.00.mp4 yard/01.02.2024_12.00.00.mp4", {"hall": NOON, "yard": "2024-02-01T12:00:00"}),
        ("recordings/2024-01-31/12/door/00.00.mp4", {"door": NOON + "Z"}),
        ("clips/door-1706702400.0-abc.mp4 clips/yard-1706702400.0-xyz.mp4", {"door": NOON + "Z", "yard": NOON + "Z"}),
        ("shop/ch1_20240131120000.mp4 shop/ch2_20240131130000.mp4", {"ch1": NOON, "ch2": "2024-01-31T13:00:00"}),
        ("S01/c001/vdo.avi S01/c002/vdo.avi", {"c001": "0.0", "c002": "0.0"}),
        ("door-1706702400.mp4", {"door": NOON + "Z"}),
    ],
)
def test_recorders_layouts(survey, paths, expected):
    result = survey(*paths.split())
    assert first_starts(result) == {camera: start.replace("Z", "+00:00") for camera, start in expected.items()}
    assert result.problems == []


@pytest.mark.parametrize("name", ["cam_20260105_0001", "cam_01-02-2026_12-00-00", "cam_260105_120000"])
def test_what_is_ambiguous_is_named_and_never_guessed(survey, name):
    result = survey(f"{name}.mp4")
    assert [(clip.camera, clip.start_from) for clip in result.clips] == [("cam", "")]
    assert name in result.problems[0]


def test_a_date_in_an_unknown_form_is_no_camera_in_silence(survey):
    assert "give a pattern" in survey("2024Y01M31D12H/05M00S.mp4").problems[0]


def test_names_that_may_be_cameras_are_not_lumped_in_silence(survey):
    paths = "shop/door_20240131120000.mp4", "shop/yard_20240131130000.mp4"
    assert "shop/door and shop/yard were both taken for the camera shop" in survey(*paths).problems[0]
    result = survey(*paths, settings='pattern = "shop/{camera}_*"')
    assert (first_starts(result), result.problems) == ({"door": NOON, "yard": "2024-01-31T13:00:00"}, [])


def test_a_pattern_serves_the_rest(survey):
    pattern = 'pattern = "{day}{month}{year}/{camera}~{hour}{minute}*"'
    result = survey("310124/door~1200 (1).mp4", "310124/yard~1200.mp4", settings=pattern)
    assert (first_starts(result), result.problems) == ({"door": NOON, "yard": NOON}, [])


def test_the_repeated_hour_of_a_clock_change_is_noted_and_not_refused(survey):
    result = survey("door/2025-10-26_02-30-00.mp4", settings='time_zone = "Europe/Berlin"')
    assert first_starts(result) == {"door": "2025-10-26T02:30:00+02:00"}
    assert "clocks change" in result.problems[0]
