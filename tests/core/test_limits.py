import subprocess
import sys
import zipfile

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from PIL import Image

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's caps on a process")

CAPPED = """
import resource, sys
from pathlib import Path
from crosscam import InputError
from crosscam.core.pictures import read_picture
from crosscam.datasets import read_crops
from crosscam.video.cvat import read_cvat
from crosscam.video.settings import CameraOptions

held = int(Path("/proc/self/statm").read_text().split()[5]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_DATA, (held + 150_000_000,) * 2)
resource.setrlimit(resource.RLIMIT_CPU, (20, 20))
path = Path(sys.argv[1])
try:
    {"crop": read_picture, "table": read_crops}.get(path.stem, lambda path: read_cvat(path, CameraOptions()))(path)
except InputError as error:
    print(error)
"""


def huge_picture(path):
    Image.new("1", (9000, 9000)).save(path)


def huge_text(path):
    with path.open("wb") as file:
        file.truncate(2 * 10**9)


def many_lines(path):
    path.write_text("path,camera\n" + "\n" * 21_000_000)


def many_rows(path):
    pq.write_table(pa.table({"path": pa.nulls(21_000_000), "camera": pa.nulls(21_000_000)}), path)


def huge_zip(path):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("annotations.xml", "<annotations/>")
        archive.getinfo("annotations.xml").file_size = 2 * 10**9


def entities(path):
    nested = "".join(f'<!ENTITY e{depth + 1} "{f"&e{depth};" * 10}">' for depth in range(12))
    path.write_text(f'<!DOCTYPE annotations [<!ENTITY e0 "x">{nested}]><annotations>&e12;</annotations>')


@pytest.mark.parametrize(
    ("name", "write", "message"),
    [
        ("crop.png", huge_picture, "50,000,000 pixels"),
        ("table.csv", huge_text, "bytes of text"),
        ("table.csv", many_lines, "20,000,000 rows"),
        ("table.parquet", many_rows, "20,000,000 rows"),
        ("tracks.zip", huge_zip, "bytes of text"),
        ("tracks.xml", entities, "entities"),
    ],
)
def test_input_past_a_limit_is_refused_in_little_memory_and_time(tmp_path, name, write, message):
    write(tmp_path / name)
    outcome = subprocess.run([sys.executable, "-c", CAPPED, tmp_path / name], capture_output=True, text=True)
    assert message in outcome.stdout, outcome.stderr
