"""All that a run needs to go on exactly where it stopped, in one safetensors file."""

import json
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

import torch
from safetensors import safe_open
from safetensors.torch import save

from crosscam.core.files import refusing_damage, replacing

Tensors = dict[str, torch.Tensor]
Record = dict[str, float | str]


@dataclass(frozen=True)
class Checkpoint:
    #: Steps done.
    step: int = 0
    method: Tensors = field(default_factory=dict)
    #: By the parameter's name.
    optimizer: dict[str, Tensors] = field(default_factory=dict)
    scaler: dict[str, float] = field(default_factory=dict)
    records: list[Record] = field(default_factory=list)


def save_checkpoint(path: Path, checkpoint: Checkpoint) -> None:
    tensors = {f"method/{name}": value for name, value in checkpoint.method.items()}
    for parameter, state in checkpoint.optimizer.items():
        tensors |= {f"{parameter}/{name}": value for name, value in state.items()}
    plain = {"step": checkpoint.step, "scaler": checkpoint.scaler, "records": checkpoint.records}
    tensors = {name: value.cpu().contiguous() for name, value in tensors.items()}
    with replacing(path) as scratch:
        scratch.write_bytes(save(tensors, {"state": json.dumps(plain)}))


def load_checkpoint(path: Path) -> Checkpoint:
    owners: dict[str, Tensors] = defaultdict(dict)
    with refusing_damage(path), safe_open(path, "pt") as file:
        for key in file.keys():  # noqa: SIM118 - it is no dict
            owner, name = key.split("/", 1)
            owners[owner][name] = file.get_tensor(key).clone()
        method = owners.pop("method")
        return Checkpoint(method=method, optimizer=dict(owners), **json.loads(file.metadata()["state"]))
