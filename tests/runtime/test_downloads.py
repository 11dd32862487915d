"""Against a mock of the hub on this machine, in a fresh process, since its client reads the environment at import."""

import os
import subprocess
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import pytest
import timm
from safetensors.torch import save

from crosscam.runtime.downloads import UnavailableError, url_file

LOAD = """
import sys, torch
from crosscam.models.backbones import build_backbone
from crosscam.recipes.options import EncoderOptions
from crosscam.video.detection.networks import NetworkDetector

def load():
    build_backbone(EncoderOptions(backbone="test_resnet", stride=8), pretrained=True)
    NetworkDetector("someone/detector", torch.device("cpu"))

load()
print(flush=True)
input()
load()
assert "cv2" not in sys.modules
"""


@pytest.fixture
def hub(tiny_detector):
    """Its address, and the requests that it was sent."""
    files = {f"/someone/detector/resolve/main/{path.name}": path.read_bytes() for path in tiny_detector.iterdir()}
    backbone = timm.create_model("test_resnet")
    files[f"/{backbone.pretrained_cfg['hf_hub_id']}/resolve/main/model.safetensors"] = save(backbone.state_dict())
    requests = []

    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            requests.append((self.path, self.headers["User-Agent"]))
            content = files.get(self.path, b"")
            self.send_response(200 if content else 404)
            for name, value in (("Content-Length", len(content)), ("ETag", len(content)), ("X-Repo-Commit", "0" * 40)):
                self.send_header(name, str(value))
            self.end_headers()
            return content

        def do_GET(self):
            self.wfile.write(self.do_HEAD())

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}", requests, files
        server.shutdown()


def test_weights_are_fetched_without_telemetry_and_then_nothing_is_asked(hub, tmp_path):
    address, requests, files = hub
    environment = {name: value for name, value in os.environ.items() if not name.startswith("HF_")}
    environment |= {"HF_ENDPOINT": address, "HF_HOME": str(tmp_path / "home"), "NO_PROXY": "127.0.0.1"}
    with subprocess.Popen(
        [sys.executable, "-c", LOAD], env=environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as process:
        process.stdout.readline()
        fetched = list(requests)
        process.communicate(b"\n")
    assert process.returncode == 0
    assert {path for path, _ in fetched} == set(files)
    assert not any("torch" in agent or "agent" in agent for _, agent in fetched)
    assert requests == fetched


def test_the_runtimes_are_loaded_without_their_telemetry(tmp_path):
    """Each leaves a device's identifier in the home folder, if it reports."""
    environment = {name: value for name, value in os.environ.items() if not name.startswith(("CI", "ORT_", "XDG_"))}
    code = (
        "import sys, os, crosscam.runtime.graphs, crosscam.deployment.targets;"
        "assert os.environ['ORT_DISABLE_TELEMETRY'] and 'onnxruntime' not in sys.modules;"
        "assert not any(name.startswith('openvino_telemetry') for name in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], env=environment | {"HOME": str(tmp_path)}, check=True)
    assert not list(tmp_path.iterdir())


def test_the_other_weights_honour_offline_mode(tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    monkeypatch.setenv("TORCH_HOME", str(tmp_path))
    with pytest.raises(UnavailableError, match="HF_HUB_OFFLINE"):
        url_file("http://127.0.0.1:9/resnet-0123.pth")
