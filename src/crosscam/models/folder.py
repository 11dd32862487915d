"""The MODEL folder: safetensors weights, and JSON that says how to use them."""

import hashlib
import shutil
from dataclasses import dataclass
from pathlib import Path

import safetensors.torch
import torch

from crosscam.core.errors import InputError
from crosscam.core.files import METRICS, StrPath, inside, read_manifest, refusing_damage, replacing, write_json
from crosscam.core.transactions import Change
from crosscam.models.encoder import Encoder, Ensemble, Network, encoders_in, is_finite
from crosscam.models.history import HISTORY
from crosscam.models.imported import OnnxNetwork, Standardiser
from crosscam.recipes.options import Recipe

FORMAT = 4
FORMATS = range(3, FORMAT + 1)
MANIFEST = "model.json"
WEIGHTS = "weights.safetensors"
#: What training was asked for.
RUN = "training.json"
#: Classifiers that a later run with replay goes on training.
HEADS = "heads.safetensors"
#: A user's ONNX file, under its own name, since the weights that may lie beside it are found by theirs.
_ONNX = "onnx"
_PORTABLE = (MANIFEST, WEIGHTS, METRICS, HISTORY, f"{_ONNX}/*")


@dataclass(frozen=True)
class Model:
    encoder: Network
    #: The SHA-256 of the weights file, by which an INDEX knows its model.
    digest: str


def serialise(tensors: dict[str, torch.Tensor]) -> bytes:
    return safetensors.torch.save({name: value.detach().cpu().contiguous() for name, value in tensors.items()})


def save_model(folder: Path, encoder: Network, recipe: Recipe) -> None:
    """The manifest is written last: a folder that has one is whole."""
    weights = serialise(encoder.state_dict())
    with replacing(folder / WEIGHTS) as scratch:
        scratch.write_bytes(weights)
    members = encoders_in(encoder)
    preprocessing = {
        "size": encoder.options.size,
        "channels": "RGB",
        "resize": "bilinear, antialiased",
        "mean": members[0].pixel_mean.tolist(),
        "deviation": members[0].pixel_deviation.tolist(),
    }
    write_json(
        folder / MANIFEST,
        {
            "format": FORMAT,
            "sha256": hashlib.sha256(weights).hexdigest(),
            "width": encoder.width,
            "members": len(members),
            "preprocessing": preprocessing,
            "recipe": recipe.model_dump(),
        },
    )


def copy_model(folder: Path, change: Change, name: str, whole: bool = False) -> None:
    """Stage a copy of the MODEL as the subfolder `name`. Unless `whole`, it lacks what only its training needed."""
    change.delete_folder(name)
    if is_onnx(folder):
        for path in _onnx_files(folder):
            shutil.copyfile(path, change.put(f"{name}/{_ONNX}/{path.name}"))
        OnnxNetwork(change.current(f"{name}/{_ONNX}/{folder.name}"))  # Its weights may lie in yet other files.
        write_json(
            change.put(f"{name}/{MANIFEST}"), {"format": FORMAT, "sha256": read_digest(folder), _ONNX: folder.name}
        )
        return
    for path in folder.rglob("[!.]*") if whole else (path for each in _PORTABLE for path in folder.glob(each)):
        if path.is_file():
            shutil.copyfile(path, change.put(f"{name}/{path.relative_to(folder).as_posix()}"))


def save_standardiser(folder: Path, width: int) -> None:
    """The MODEL of a site whose table brings vectors of this width."""
    digest = hashlib.sha256(f"vectors {width}".encode()).hexdigest()
    write_json(folder / MANIFEST, {"format": FORMAT, "sha256": digest, "vectors": width})


def is_onnx(model: Path) -> bool:
    return model.suffix.lower() == ".onnx" and not model.is_dir()


def is_imported(model: Path) -> bool:
    """Whether it is a user's own, which crosscam can neither train nor export."""
    return is_onnx(model) or "recipe" not in read_manifest(model / MANIFEST, "MODEL", FORMATS)


def _onnx_files(path: Path) -> list[Path]:
    if not path.is_file():
        raise InputError(f"{path} does not exist. Check the path.")
    return [path, *filter(Path.is_file, (path.with_name(path.name + suffix) for suffix in (".data", "_data")))]


def read_digest(folder: Path) -> str:
    """A MODEL's `digest`, without loading it."""
    if is_onnx(folder):
        return hashlib.sha256(b"".join(map(Path.read_bytes, _onnx_files(folder)))).hexdigest()
    with refusing_damage(folder):
        return str(read_manifest(folder / MANIFEST, "MODEL", FORMATS)["sha256"])


def load_model(folder: StrPath, device: torch.device) -> Model:
    """Needs no network, and runs no code from the folder."""
    if is_onnx(folder := Path(folder)):
        digest = read_digest(folder)
        return Model(OnnxNetwork(folder).to(device).eval(), digest)
    manifest = read_manifest(folder / MANIFEST, "MODEL", FORMATS)
    with refusing_damage(folder):
        if _ONNX in manifest:
            return load_model(inside(folder / _ONNX, manifest[_ONNX]), device)
        if "vectors" in manifest:
            return Model(Standardiser(manifest["vectors"]).to(device).eval(), manifest["sha256"])
        recipe = Recipe.model_validate(manifest["recipe"])
        weights = (folder / WEIGHTS).read_bytes()
        if hashlib.sha256(weights).hexdigest() != manifest["sha256"]:
            raise ValueError(f"{WEIGHTS} does not match its checksum")
        members = [Encoder(recipe.encoder, pretrained=False) for _ in range(manifest["members"])]
        encoder = Ensemble(members) if len(members) > 1 else members[0]
        encoder.load_state_dict(safetensors.torch.load(weights))
    if not is_finite(encoder):
        raise InputError(f"{folder} has weights that are not finite, since its training diverged. Train another.")
    return Model(encoder.to(device).eval(), manifest["sha256"])
