import ast
import json
import sys

import numpy as np
import onnxruntime
import pyarrow.parquet as pq
import pytest
import yaml
from PIL import Image

import crosscam

#: As each tool's own source does it, from RGB between 0 and 255.
SUPPLIED = {
    "onnx": lambda pixels: pixels,
    "boxmot": lambda pixels: (pixels / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225],
    "ultralytics": lambda pixels: pixels / 255,
    "deepstream": lambda pixels: pixels,
}
NAMED_FILE = {
    "onnx": lambda text: json.loads(text)["file"],
    "boxmot": lambda text: ast.parse(text).body[-1].value.keywords[0].value.value,
    "ultralytics": lambda text: yaml.safe_load(text)["model"],
    "deepstream": lambda text: yaml.safe_load(text)["ReID"]["onnxFile"],
}


@pytest.fixture
def one_camera(table, model, tmp_path, float32):
    rows = table.read_text().splitlines()
    table.with_name("hall.csv").write_text("\n".join([rows[0], *(row for row in rows if ",hall," in row)]))
    return crosscam.index(model, table.with_name("hall.csv"), tmp_path / "index").index


@pytest.mark.parametrize("consumer", SUPPLIED)
def test_fed_as_its_consumer_feeds_it_a_graph_gives_the_vectors_of_the_index(model, one_camera, tmp_path, consumer):
    (file,) = crosscam.export(
        model, tmp_path / 'a "tür": #1', consumer=consumer, index=one_camera, per_camera=True
    ).files
    session = onnxruntime.InferenceSession(NAMED_FILE[consumer](file.configuration.read_text(encoding="utf-8")))
    assert (session.get_inputs()[0].shape, session.get_outputs()[0].shape[0]) == (["batch", 3, 32, 16], "batch")
    crops = pq.read_table(one_camera / "crops")[:7].to_pydict()
    pixels = np.stack([Image.open(path).resize((16, 32), Image.Resampling.BILINEAR) for path in crops["path"]])
    images = SUPPLIED[consumer](pixels).transpose(0, 3, 1, 2).astype(np.float32)
    np.testing.assert_allclose(session.run(["output0"], {"images": images})[0], crops["embedding"], atol=1e-3)
    assert 0 < file.threshold < 1
    assert file.matches_kept > 0.1
    assert b"site-packages" not in file.graph.read_bytes()


def test_a_site_gets_a_file_for_all_and_one_for_each_camera(model, table, tmp_path, cli):
    crosscam.run(table, tmp_path / "site", model=model)
    assert cli("export", tmp_path / "site", "--out", tmp_path / "out", "--for", "deepstream").status == 0
    assert len({path.read_bytes() for path in (tmp_path / "out").glob("*.onnx")}) == 5
    assert yaml.safe_load(next((tmp_path / "out").glob("*.y*ml")).read_text())["TrajectoryManagement"]["enableReAssoc"]


def test_a_graph_that_differs_writes_nothing(model, tmp_path, cli, monkeypatch):
    monkeypatch.setattr("crosscam.models.folding.set_statistics", lambda network, _: network.neck.weight[::2].neg_())
    outcome = cli("export", model, "--out", tmp_path / "out")
    assert (outcome.status, list(tmp_path.iterdir())) == (1, [])
    assert "differs from the network" in outcome.err


def test_what_is_missing_is_named(model, tmp_path, cli, monkeypatch):
    assert "--index" in cli("export", model, "--out", tmp_path, "--per-camera").err
    monkeypatch.setitem(sys.modules, "onnxscript", None)
    assert 'pip install "onnx>=' in cli("export", model, "--out", tmp_path).err
