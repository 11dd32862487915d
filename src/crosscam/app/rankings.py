"""A page of the queries that a model ranks worst."""

from base64 import b64encode
from pathlib import Path
from typing import Any

from crosscam.app.page import render_template
from crosscam.core.crops import Crops
from crosscam.core.files import replacing
from crosscam.gallery.retrieval import Retrieval
from crosscam.gallery.thumbnails import make_thumbnail

_QUERIES, _TOP, _MISSED = 50, 10, 3


def write_worst_queries(retrieval: Retrieval, path: Path) -> None:
    def ranked(rows: dict[int, int]) -> list[dict[str, Any]]:
        return [_crop(retrieval.gallery.crops, row) | {"rank": rank} for rank, row in rows.items()]

    queries = [
        _crop(retrieval.queries.crops, each.query)
        | {"precision": 100 * each.average_precision, "top": ranked(each.top), "missed": ranked(each.missed)}
        for each in retrieval.worst(_QUERIES, _TOP, _MISSED)
    ]
    with replacing(path) as scratch:
        scratch.write_text(render_template("rankings.html", queries=queries, scores=retrieval.scores()), "utf-8")


def _crop(crops: Crops, row: int) -> dict[str, Any]:
    labels = {name: crops.table[name][row].as_py() for name in ("person", "camera")}
    return labels | {"file": Path(crops.paths[row]).name, "jpeg": b64encode(make_thumbnail(crops.paths[row])).decode()}
