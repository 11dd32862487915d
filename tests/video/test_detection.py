import subprocess
import sys

import numpy as np
import pytest
import torch

import crosscam
from crosscam.core.pictures import read_picture
from crosscam.datasets import read_crops
from crosscam.video.detection import spool
from crosscam.video.detection.graphs import GraphDetector
from crosscam.video.detection.loading import LazyDetector
from crosscam.video.detection.networks import NetworkDetector
from crosscam.video.frames import Frame
from tests.video.stage import RATE, Scripted, Walker, draw, film, write_onnx

WALKERS = [Walker(0, 0.5, 4), Walker(2, 2, 4, backwards=True)]


@pytest.fixture
def bare(tmp_path):
    film(tmp_path / "footage" / "door.mp4", 7, WALKERS)
    write_onnx(tmp_path / "footage" / "people.onnx")
    (tmp_path / "footage" / "site.toml").write_text('detector = "people.onnx"\n')
    return tmp_path / "footage"


def assert_found(data, walkers=WALKERS):
    rows = read_crops(data).table.to_pylist()
    assert len({row["track"] for row in rows}) == len(walkers)
    for row in rows:
        colour = np.asarray(read_picture(row["path"])).mean((0, 1))
        (walker,) = (each for each in walkers if each.colour == colour.argmax())
        assert colour.max() > 190
        assert [row["left"], row["top"]] == pytest.approx(walker.corners(row["time"])[:2], abs=3)


def test_a_bare_clip_is_decoded_once_and_its_tracks_are_filled_in(bare, model, tmp_path, monkeypatch):
    monkeypatch.setattr("crosscam.video.clips.open_video", None)
    assert crosscam.run(bare, tmp_path / "site", model=model).ingestion.new
    assert_found(tmp_path / "site" / "data")
    (tracks,) = tmp_path.glob("site/data/clips/*/tracks.txt")
    assert set(np.loadtxt(tracks, delimiter=",")[:, 0] % 3) == {1}
    filled = np.loadtxt(tmp_path / "site" / "tracks" / "door" / "door.txt", delimiter=",")
    red = filled[filled[:, 3] < 30]
    assert (np.diff(red[:, 0]) == 1).all()
    assert red[:, 2] == pytest.approx([WALKERS[0].corners((frame - 1) / RATE)[0] for frame in red[:, 0]], abs=3)
    assert not (tmp_path / "site" / "data" / ".detecting").exists()


@pytest.mark.parametrize(
    ("form", "setting"),
    [
        ({"raw": True, "size": "256, 256", "names": {0: "car", 1: "Person"}}, ""),
        ({"raw": True, "names": {0: "person", 1: "worker"}}, 'person_class = "worker"'),
        ({"raw": True}, "[cameras.door]\nperson_class = 1"),
        ({"names": {0: "person"}}, 'person_class = "a label of the track files"'),
    ],
)
def test_a_users_onnx_file_and_its_classes(bare, tmp_path, form, setting):
    write_onnx(bare / "people.onnx", **form)
    (bare / "site.toml").write_text(f'detector = "people.onnx"\n{setting}')
    assert crosscam.ingest(bare, tmp_path / "data").failures == []
    assert_found(tmp_path / "data")


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda path: path.unlink(), "does not exist"),
        (lambda path: path.write_text("<html>"), "Export it again"),
        (lambda path: write_onnx(path, raw=True, names={0: "car", 1: "worker"}), "1 (worker). Set person_class"),
        (lambda path: write_onnx(path, raw=True), "Set person_class"),
    ],
)
def test_a_detector_that_cannot_serve_is_named(bare, tmp_path, spoil, message):
    spoil(bare / "people.onnx")
    (failure,) = crosscam.ingest(bare, tmp_path / "data").failures
    assert message in failure
    assert "door.mp4" in failure


def test_a_replaced_onnx_file_detects_anew(bare, tmp_path):
    crosscam.ingest(bare, tmp_path / "data")
    assert not crosscam.ingest(bare, tmp_path / "data").new
    write_onnx(bare / "people.onnx", size="256, 256")
    assert crosscam.ingest(bare, tmp_path / "data").new


def test_nobody_in_view_gives_an_empty_clip(bare, tmp_path):
    film(bare / "door.mp4", 3, [])
    result = crosscam.ingest(bare, tmp_path / "data")
    assert (result.failures, result.clips, result.crops) == ([], 1, 0)


def test_an_interrupted_clip_goes_on_where_it_was(bare, tmp_path, monkeypatch):
    film(bare / "door.mp4", 12, walkers := [Walker(0, 0.5, 3), Walker(1, 8, 3)])

    def interrupted(frame):
        if frame.seconds > 9:
            raise KeyboardInterrupt
        return Scripted.seeing(walkers)(frame, 0).corners

    monkeypatch.setattr(spool, "_STRETCH_SECONDS", 2)
    monkeypatch.setattr(LazyDetector, "load", lambda *_: Scripted(interrupted))
    with pytest.raises(KeyboardInterrupt):
        crosscam.ingest(bare, tmp_path / "data")
    detector = Scripted.seeing(walkers)
    monkeypatch.setattr(LazyDetector, "load", lambda *_: detector)
    crosscam.ingest(bare, tmp_path / "data")
    assert min(detector.looked) > 7 * RATE
    assert_found(tmp_path / "data", walkers)


def test_forgetting_clears_the_pictures_of_an_interrupted_detection(bare, model, tmp_path):
    crosscam.run(bare, tmp_path / "site", model=model)
    (left := tmp_path / "site" / "data" / ".detecting" / "clip").mkdir(parents=True)
    crosscam.forget(tmp_path / "site", identity=1)
    assert not left.exists()


def test_boxes_keep_their_precision_under_bfloat16(tiny_detector, monkeypatch):
    monkeypatch.setattr("crosscam.video.detection.networks.fast_dtype", lambda _: torch.bfloat16)
    detector = NetworkDetector(str(tiny_detector), torch.device("cpu"))
    detector.thresholds = detector.thresholds._replace(least=0)
    corners = detector(Frame.of(np.zeros((64, 64, 3), np.uint8)), 64).corners
    centres = torch.from_numpy(corners[:, 0] + corners[:, 2]) / 128
    assert (centres - centres.bfloat16()).abs().max() > 2e-6


def test_detr_is_compiled_once_for_a_site_and_then_needs_no_torch(tmp_path):
    transformers = pytest.importorskip("transformers", reason="needs the extra 'detect'")
    backbone = transformers.ResNetConfig(embedding_size=8, hidden_sizes=[8, 8, 8, 16], depths=[1] * 4)
    layers = {"encoder_layers": 1, "decoder_layers": 1, "encoder_ffn_dim": 8, "decoder_ffn_dim": 8, "d_model": 32}
    torch.manual_seed(0)
    config = transformers.DetrConfig(backbone_config=backbone, id2label={0: "N/A", 1: "person"}, **layers)
    transformers.DetrForObjectDetection(config).save_pretrained(folder := tmp_path / "detr")
    (folder / "preprocessor_config.json").write_text('{"image_processor_type": "DetrImageProcessor"}')

    plain = LazyDetector(str(folder), "cpu", tmp_path / "kept").load(seconds=5)
    compiled = (lazy := LazyDetector(str(folder), "cpu", tmp_path / "kept")).load(seconds=600)
    assert (type(plain), type(compiled), compiled.names) == (NetworkDetector, GraphDetector, plain.names)
    assert lazy.set_up > 0
    plain.thresholds = compiled.thresholds = plain.thresholds._replace(least=0)
    expected, found = (each(Frame.of(draw(3, WALKERS)), 128) for each in (plain, compiled))
    assert found.corners == pytest.approx(expected.corners, abs=1)
    assert found.scores == pytest.approx(expected.scores, abs=0.02)
    centres = torch.from_numpy(found.corners[:, 0] + found.corners[:, 2]) / 2 / 320
    assert (centres - centres.bfloat16()).abs().max() > 2e-6

    code = (
        "import sys, pathlib; from crosscam.video.detection.loading import LazyDetector;"
        "LazyDetector(sys.argv[1], 'cpu', pathlib.Path(sys.argv[2])).load(5); assert 'torch' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code, folder, tmp_path / "kept"], check=True)
