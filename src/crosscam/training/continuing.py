"""What one run hands to the next: `train --from`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow as pa
import safetensors.torch
import torch

from crosscam.core.errors import InputError
from crosscam.core.files import StrPath, refusing_damage, replacing
from crosscam.models.encoder import Encoder
from crosscam.models.folder import HEADS, is_imported, load_model, serialise
from crosscam.models.history import read_history
from crosscam.training.method import Method

_SHAPE = ("backbone", "size", "stride", "dense_last_stage", "stripes", "power", "width", "neck")


@dataclass(frozen=True)
class Parent:
    folder: Path
    encoder: Encoder
    digest: str
    #: By the fingerprint of the set that each was trained on.
    classifiers: dict[str, torch.Tensor]
    history: pa.Table

    @classmethod
    def load(cls, folder: StrPath) -> Parent:
        model, heads = load_model(folder, torch.device("cpu")), Path(folder) / HEADS
        if not isinstance(model.encoder, Encoder):
            kind = "another tool's model" if is_imported(Path(folder)) else "an ensemble"
            raise InputError(f"{folder} is {kind}, which cannot be continued. Give another --from.")
        with refusing_damage(heads):
            classifiers = safetensors.torch.load(heads.read_bytes()) if heads.exists() else {}
        return cls(Path(folder), model.encoder, model.digest, classifiers, read_history(Path(folder)))

    def settings(self, asked: dict[str, object]) -> dict[str, object]:
        """The user's settings, with the network's shape from this model, and its norm unless one is asked for."""
        options = self.encoder.options
        fixed = {f"encoder.{key}": getattr(options, key) for key in _SHAPE}
        for key, value in asked.items():
            if key in fixed and fixed[key] != (tuple(value) if isinstance(value, list) else value):
                raise InputError(f"{self.folder} has {key} = {fixed[key]}, which --from keeps. Leave {value} out.")
        return {"encoder.norm": options.norm, **asked, **fixed, "encoder.weights": f"model {self.digest}"}

    def initialise(self, encoder: Encoder) -> None:
        """With the weights alone. WCCN is fitted anew after training, if it is asked for."""
        learned = {name: each for name, each in self.encoder.state_dict().items() if not name.startswith("wccn.")}
        encoder.load_state_dict(encoder.state_dict() | learned)

    def hand_to(self, method: Method[Any], fingerprints: list[str]) -> None:
        method.continued = True
        for fingerprint, weights in zip(fingerprints, method.classifiers(), strict=False):
            weights.copy_(self.classifiers.get(fingerprint, weights))


def save_classifiers(folder: Path, method: Method[Any], fingerprints: list[str]) -> None:
    if classifiers := method.classifiers():
        with replacing(folder / HEADS) as scratch:
            scratch.write_bytes(
                serialise({key: each.clone() for key, each in zip(fingerprints, classifiers, strict=True)})
            )
