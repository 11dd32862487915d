from datetime import UTC, datetime

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from crosscam import InputError
from crosscam.datasets import read_crops

CLEAN = "path,camera,track,time\nin/a.jpg,01,7,1.5\nin/b.jpg,1,NA,2\nin/c.jpg,Nord tür,007,\n"


@pytest.fixture
def read(tmp_path):
    def read(text):
        (tmp_path / "crops.csv").write_bytes(text.encode())
        return read_crops(tmp_path / "crops.csv")

    return read


def test_labels_stay_text_and_paths_are_relative_to_the_table(read, tmp_path):
    crops = read(CLEAN)
    assert crops.track_keys == [("01", "7"), ("1", "NA"), ("Nord tür", "007")]
    assert crops.paths[0] == str(tmp_path / "in" / "a.jpg")
    assert crops.table["time"].to_pylist() == [1.5, 2, None]
    assert crops.in_split("train").all()


@pytest.mark.parametrize(
    "saved",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n").replace("/", "\\"),
        CLEAN.replace(",", ";").replace("1.5", "1,5"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace("path,camera,track", " Path, CAMERA ,Track"),
        "Crops of January\n\n" + CLEAN.replace("1.5\n", "1.5\n,,,\n\n"),
    ],
)
def test_files_as_people_save_them(read, saved):
    assert read(saved).table == read(CLEAN).table


@pytest.mark.parametrize("date", ["2026-01-31T08:30", "31.01.2026 08:30", "1/31/2026 8:30 AM", "2026/01/31 08:30:00"])
def test_date_spellings(read, date):
    crops = read(f"path,camera,time\na.jpg,x,{date}\n")
    assert crops.table["time"].to_pylist() == [datetime(2026, 1, 31, 8, 30, tzinfo=UTC).timestamp()]
    assert not crops.tracked


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("path,track\na,1", "no column 'camera'"),
        ("path,camera,track_id\na,x,1", "none named 'track'"),
        ("path,camera,track\na,x,1\n\nb,x,", "row 4: track is empty"),
        ("path,camera,split\na,x,test", "row 2: the split is 'test'"),
        ("path,camera,time\na,x,01/02/2026 08:00", "either way round"),
        ("path,camera,time\na,x,noon", "row 2: cannot read the time"),
        ("path,camera,time\na,x,5\nb,x,2026-01-01", "both dates and plain seconds"),
        ("path,camera,time\na,x,1,5", "row 2: 4 values"),
        ("path,camera,track\na,=1+1,1", "'=1\\+1' as a formula"),
        ("path,camera\n", "no crops"),
        ("path,camera,time\na,x,46053.3541666667", "count of days"),
        ("path,camera\na,Nord tür\nb,Nord\xa0tür", "look the same"),
    ],
)
def test_mistakes_are_named(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


def test_parquet_with_typed_columns(tmp_path):
    moment = datetime(2026, 1, 31, 8, 30, tzinfo=UTC)
    columns = {"path": ["a.jpg"], "camera": [3], "track": [7.0], "time": [moment], "height": [1.8]}
    pq.write_table(pa.table(columns), tmp_path / "crops.parquet")
    (row,) = read_crops(tmp_path / "crops.parquet").table.to_pylist()
    assert (row["camera"], row["track"], row["time"], row["height"]) == ("3", "7", moment.timestamp(), 1.8)
