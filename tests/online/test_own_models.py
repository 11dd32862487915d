"""`Embedder`, a user's ONNX file, and a table's own vectors."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import torch

import crosscam
from crosscam.core.pictures import read_picture
from crosscam.datasets import read_crops
from crosscam.gallery.store import VECTORS, Index


def embedded(embedder, path, **camera):
    """The picture, pasted into a larger frame."""
    pixels = np.asarray(read_picture(path))
    frame = np.pad(pixels, ((20, 9), (30, 5), (0, 0)))
    return embedder(frame, [[30, 20, 30 + pixels.shape[1], 20 + pixels.shape[0]]], **camera)[0]


def test_the_embedder_gives_the_indexs_vectors(model, table, tmp_path):
    crosscam.index(model, table, tmp_path)
    held, embedder = Index(tmp_path), crosscam.Embedder(tmp_path)
    rows, vectors = held.crops().table.to_pylist(), np.concatenate(list(held.features(VECTORS)))
    for row, vector in list(zip(rows, vectors, strict=True))[::60]:
        assert embedded(embedder, row["path"], camera=row["camera"]) @ vector > 0.995
    assert embedder(np.zeros((9, 9, 3), np.uint8), []).shape == (0, embedder.width)
    with pytest.raises(crosscam.InputError, match="no camera 'dor'"):
        embedded(embedder, rows[0]["path"], camera="dor")


@pytest.fixture(scope="module")
def exports(model, tmp_path_factory):
    folder = tmp_path_factory.mktemp("exports")
    return [crosscam.export(model, folder, consumer=each).files[0].graph for each in ("onnx", "boxmot", "ultralytics")]


def test_an_onnx_file_is_given_its_pixels_as_it_expects_them(exports, model, table):
    path = read_crops(table).paths[0]
    for file in exports:
        assert embedded(crosscam.Embedder(file), path) @ embedded(crosscam.Embedder(model), path, camera="any") > 0.99


def test_a_site_runs_on_an_onnx_file_of_one_picture_at_a_time_with_its_weights_beside_it(table, tmp_path):
    network = torch.nn.Sequential(torch.nn.Conv2d(3, 64, 4, 4), torch.nn.AdaptiveAvgPool2d((4, 1)), torch.nn.Flatten())
    torch.onnx.export(network.eval(), (torch.zeros(1, 3, 32, 16),), file := tmp_path / "own.onnx", external_data=True)
    assert crosscam.evaluate(file, table).mAP > crosscam.evaluate(file, table, statistics="stored").mAP + 5
    site = tmp_path / "site"
    assert crosscam.run(table, site, model=file).training is None
    assert crosscam.run(table, site, model=file).indexing.added == 0
    for path in tmp_path.glob("own.*"):
        path.unlink()
    assert crosscam.search(site, read_crops(table).paths[0]).hits
    with pytest.raises(crosscam.InputError, match="another tool's model"):
        crosscam.export(site, tmp_path / "out")


def test_a_file_that_is_no_model_is_named(table, tmp_path):
    (tmp_path / "page.onnx").write_text("<html>")
    for name, message in (("page.onnx", "Give an ONNX file"), ("absent.onnx", "does not exist")):
        with pytest.raises(crosscam.InputError, match=message):
            crosscam.run(table, tmp_path / "site", model=tmp_path / name)


def with_vectors(table, path, spoil=lambda vectors: vectors):
    """Each camera adds more to a vector than the person does."""
    crops, rng = read_crops(table), np.random.default_rng(0)
    vectors = rng.normal(size=(99, 32))[crops.people] + 3 * rng.normal(size=(9, 32))[crops.cameras]
    vectors = spoil((vectors + rng.normal(0, 0.3, vectors.shape)).round(3).tolist())
    columns = crops.table.select(["path", "camera", "track", "person", "split"])
    pq.write_table(columns.append_column("embedding", pa.array(vectors)), path)
    return path


@pytest.mark.parametrize(
    "form", [lambda vectors: vectors, lambda vectors: list(map(str, vectors))], ids=["lists", "text"]
)
def test_a_tables_own_vectors_are_standardised_and_linked(table, tmp_path, form):
    result = crosscam.run(data := with_vectors(table, tmp_path / "own.parquet", form), site := tmp_path / "site")
    assert result.training is None
    assert min(result.linking.truth.precision, result.linking.truth.recall) > 0.9
    assert (
        crosscam.evaluate(site / "model", data).mAP > crosscam.evaluate(site / "model", data, statistics="stored").mAP
    )
    with pytest.raises(crosscam.InputError, match="no model for pictures"):
        crosscam.search(site, read_crops(table).paths[0])


@pytest.mark.parametrize(
    ("last", "message"), [([1.0, 2.0], "2 values, not 32"), (None, "not a list"), ([0.0] * 32, "zero")]
)
def test_a_bad_vector_is_named(table, tmp_path, last, message):
    with pytest.raises(crosscam.InputError, match=message):
        crosscam.run(
            with_vectors(table, tmp_path / "own.parquet", lambda vectors: [*vectors[:-1], last]), tmp_path / "site"
        )
