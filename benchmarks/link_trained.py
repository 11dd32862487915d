"""How true the links are on the tracks that a model trained on, which is `run`'s usual case.

usage: python benchmarks/link_trained.py TABLE FOLDER [KEY=VALUE]...

Every row of TABLE is trained on, whatever its split. FOLDER keeps the MODEL and the INDEX.
"""

import shutil
import sys
import tempfile
from pathlib import Path

import pyarrow.parquet as pq
from link_and_search import HEADER, show, show_calibration

import crosscam
from crosscam.datasets import read_crops
from crosscam.models.history import HISTORY
from crosscam.recipes import parse_settings


def main(table, folder, settings):
    data, index = folder / "site.parquet", folder / "index"
    folder.mkdir(parents=True, exist_ok=True)
    pq.write_table(pq.read_table(table).drop_columns("split"), data)
    crosscam.index(crosscam.train(data, folder / "model", settings=settings).model, data, index)
    time = settings.get("method.time", True)

    print(HEADER)
    for precision in (0.8, 0.95):
        show(f"asked {precision}", result := crosscam.link(index, precision=precision, time=time))
    show_calibration(result, read_crops(data))
    with tempfile.TemporaryDirectory() as scratch:
        bare = shutil.copytree(index, Path(scratch) / "index", ignore=shutil.ignore_patterns(HISTORY))
        show("without the history", crosscam.link(bare, time=time))


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]), parse_settings(sys.argv[3:]))
