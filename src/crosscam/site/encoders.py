"""An INDEX's model, with the statistics that its vectors were made with."""

import torch

from crosscam.core.errors import InputError
from crosscam.core.labels import normal
from crosscam.embedding.cameras import CameraEncoders, Look
from crosscam.gallery.manifest import MODEL
from crosscam.gallery.store import Index
from crosscam.models.folder import load_model
from crosscam.models.statistics import load_statistics


def encoders_of(held: Index, device: torch.device) -> CameraEncoders:
    return CameraEncoders(load_model(held.path(MODEL), device).encoder, looks_of(held))


def looks_of(held: Index) -> dict[str, list[Look]]:
    manifest = held.manifest
    conditions = {
        camera: map(manifest.conditions.__getitem__, manifest.conditions_of(camera)) for camera in manifest.cameras
    }
    return {
        camera: [Look(load_statistics(held.path(each.statistics)), each.lighting) for each in own]
        for camera, own in conditions.items()
    }


def known_camera(encoders: CameraEncoders, camera: str | None, option: str) -> str | None:
    """A misspelt name would otherwise give worse vectors, in silence."""
    if camera is not None and (camera := normal(str(camera))) not in encoders.looks:
        cameras = ", ".join(encoders.looks)
        raise InputError(f"The INDEX has no camera {camera!r}. Leave out {option}, or choose from {cameras}.")
    return camera
