import json
from contextlib import contextmanager
from dataclasses import dataclass

import av
import numpy as np
import pytest
import torch

import crosscam
from crosscam.cli import main
from crosscam.datasets.synthetic.crops import draw_crops
from crosscam.datasets.synthetic.footage import draw_footage
from crosscam.models.encoder import Encoder, norm_layers
from crosscam.recipes.options import EncoderOptions
from crosscam.training.steps import Stepper

# The networks here are too small to gain from threads, and lose much to them on a busy machine.
torch.set_num_threads(1)

TINY = {"backbone": "test_resnet", "weights": "random", "size": (32, 16), "stride": 8}


@pytest.fixture(scope="session")
def tiny():
    """Settings that make any recipe quick, and need no download."""
    return {f"encoder.{key}": value for key, value in TINY.items()}


@pytest.fixture(scope="session")
def tiny_recipe(tmp_path_factory):
    path = tmp_path_factory.mktemp("recipe") / "tiny.toml"
    encoder = "\n".join(f"{key} = {json.dumps(value)}" for key, value in TINY.items())
    # What a step shows is fixed here, so that tuning the default does not change the model that most tests share.
    steps = "epochs = 1\nsteps = 120\n[sampler]\ntracks = 32\n[augment]\nerase = 0.5"
    method = "[method]\nrounds = 3\nembed_anew = false\n[small_footage]\nmethod.embed_anew = true"
    path.write_text(f'extends = "default"\n{steps}\n{method}\n[encoder]\nwhitening = 64\n{encoder}\n')
    return path


@pytest.fixture(scope="session")
def one_round(tiny_recipe):
    """For tests that need no good links. Fitting the cues costs more than the steps do."""
    path = tiny_recipe.with_name("one-round.toml")
    path.write_text(tiny_recipe.read_text().replace("rounds = 3", "rounds = 1"))
    return path


@pytest.fixture(scope="session")
def table(tmp_path_factory):
    return draw_crops(tmp_path_factory.mktemp("crops"), {"train": 30, "test": 30}, crops_per_track=3)


@pytest.fixture(scope="session")
def model(table, tiny_recipe, tmp_path_factory):
    return crosscam.train(table, tmp_path_factory.mktemp("model"), recipe=tiny_recipe).model


@pytest.fixture(scope="session")
def filming(tmp_path_factory):
    """FOOTAGE, and the person in the box of each camera, id and frame."""
    folder = tmp_path_factory.mktemp("footage")
    return folder, draw_footage(folder, people=16)


@pytest.fixture(scope="session")
def footage(filming):
    return filming[0]


@pytest.fixture
def float32(monkeypatch):
    monkeypatch.setenv("CROSSCAM_FLOAT32", "1")


@pytest.fixture
def make_encoder(float32):
    """An encoder whose norm layers are not at their neutral start, so that mistakes in them show."""

    def make(**options):
        torch.manual_seed(0)
        encoder = Encoder(EncoderOptions(**TINY | {"norm": "camera"} | options))
        for layer in norm_layers(encoder).values():
            for values in (layer.weight, layer.running_var, layer.bias, layer.running_mean):
                values.data.uniform_(0.5, 1.5)
        return encoder

    return make


@pytest.fixture
def pixels():
    """48 random crops, each with a colour of its own."""
    rng = np.random.default_rng(0)
    return torch.from_numpy(
        (rng.integers(100, size=(48, 32, 16, 3)) + rng.integers(150, size=(48, 1, 1, 3))).astype(np.uint8)
    )


@dataclass
class Outcome:
    status: int
    out: str
    err: str


@pytest.fixture
def cli(capsys):
    def call(*arguments):
        capsys.readouterr()
        status = 0
        try:
            main([str(argument) for argument in arguments])
        except SystemExit as stop:
            status = stop.code
        return Outcome(status, *capsys.readouterr())

    return call


@pytest.fixture
def interrupting(monkeypatch):
    """Ctrl-C at this step of the training inside the block."""

    @contextmanager
    def at(stop):
        take = Stepper.take

        def interrupted(stepper, step):
            if step == stop:
                raise KeyboardInterrupt
            return take(stepper, step)

        with monkeypatch.context() as patch:
            patch.setattr(Stepper, "take", interrupted)
            with pytest.raises(KeyboardInterrupt):
                yield

    return at


@pytest.fixture
def snapshot():
    def read(folder):
        return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("[!.]*") if path.is_file()}

    return read


@pytest.fixture
def write_video():
    """A lossless clip whose red is 4 x the frame's number from 1, and whose green is the column."""

    def write(path, frames=40, milliseconds=None, rotation=0, blue=0):
        path.parent.mkdir(parents=True, exist_ok=True)
        with av.open(str(path), "w") as video:
            stream = video.add_stream("png", rate=1000 if milliseconds else 10, width=160, height=120, pix_fmt="rgb24")
            if rotation:
                stream.set_display_rotation(rotation)
            for number in range(frames):
                picture = np.zeros((120, 160, 3), np.uint8)
                picture[..., 0], picture[..., 1], picture[..., 2] = 4 * (number + 1) % 256, np.arange(160), blue
                frame = av.VideoFrame.from_ndarray(picture, "rgb24")
                frame.pts = milliseconds[number] if milliseconds else number
                video.mux(stream.encode(frame))
            video.mux(stream.encode())
        return path

    return write


@pytest.fixture
def tiny_detector(tmp_path):
    """The folder of a detector with random weights."""
    transformers = pytest.importorskip("transformers", reason="needs the extra 'detect'")
    sizes = {"hidden_size": 12, "num_hidden_layers": 1, "intermediate_size": 12, "image_size": [32, 32]}
    torch.manual_seed(0)
    network = transformers.YolosForObjectDetection(transformers.YolosConfig(**sizes, id2label={0: "person"}))
    network.save_pretrained(folder := tmp_path / "detector")
    (folder / "preprocessor_config.json").write_text('{"image_processor_type": "YolosImageProcessor"}')
    return folder
