"""Tracks for video that has none, from an existing detector and ByteTrack. Needs the `detect` extra."""

import os
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn

from crosscam.core.arrays import Floats, Pixels
from crosscam.core.errors import InputError, needing_extra
from crosscam.core.progress import progress
from crosscam.runtime.devices import fast_dtype
from crosscam.runtime.downloads import hub_files
from crosscam.video.classes import PERSON_NAMES
from crosscam.video.frames import VideoReader
from crosscam.video.tracker import Tracker

_SHORT_SIDE = {"cpu": 480, "other": 720}
_BATCH = {"cpu": 1, "other": 8}
_LEAST_SCORE = 0.5
_FILES = ("config.json", "preprocessor_config.json", "model.safetensors")


class _InFloat32(nn.Module):
    """For a head that predicts boxes. In bfloat16, their centres would snap to 7.5 pixels at 1080p."""

    def __init__(self, head: nn.Module) -> None:
        super().__init__()
        self.head = head

    def forward(self, features: torch.Tensor) -> Any:
        with torch.autocast(features.device.type, enabled=False):
            return self.head(features.float())


class Detector:
    def __init__(self, name: str, frames_per_second: float, device: torch.device) -> None:
        self._frames_per_second = frames_per_second
        with needing_extra("detect", "Detecting people, for a clip with no track file beside it,"):
            # transformers would otherwise fetch code for its kernels, and ask the hub to convert weights.
            os.environ.update(USE_HUB_KERNELS="NO", DISABLE_SAFETENSORS_CONVERSION="1")
            from transformers import AutoImageProcessor, AutoModelForObjectDetection
            from transformers.utils import logging
        logging.set_verbosity_error()
        logging.disable_progress_bar()
        try:
            folder = Path(name) if Path(name).is_dir() else hub_files(name, _FILES)
            self._processor = AutoImageProcessor.from_pretrained(folder, local_files_only=True, trust_remote_code=False)
            network: Any = AutoModelForObjectDetection.from_pretrained(
                folder, use_safetensors=True, local_files_only=True, trust_remote_code=False
            )
        except Exception as error:  # The file readers each have error types of their own.
            raise InputError(
                f"cannot load the detector {name} ({str(error).strip()[:200]}). Connect to the network, "
                f"or fetch its {', '.join(_FILES)} elsewhere, and set detector in site.toml to their folder."
            ) from None
        for place, module in list(network.named_modules(remove_duplicate=False)):
            if type(module).__name__.endswith("MLPPredictionHead"):
                network.set_submodule(place, _InFloat32(module))
        self._network, self._device = network.to(device, memory_format=torch.channels_last).eval(), device
        self._kind = "cpu" if device.type == "cpu" else "other"
        self._people = [number for number, label in network.config.id2label.items() if label.lower() in PERSON_NAMES]
        if not self._people:
            raise InputError(f"the detector {name} has no class named person. Set another detector in site.toml.")

    def write_tracks(self, video: VideoReader, path: Path) -> None:
        """Track the people in `video`, and write them as a MOT file."""
        stride = max(1, round(video.frame_rate / self._frames_per_second))
        tracker = Tracker(video.frame_rate / stride)
        frames = islice(video.frames, 0, None, stride)
        with (
            path.open("w", encoding="utf-8") as file,
            progress("Detecting", video.length // stride) as advance,
        ):
            while batch := list(islice(frames, _BATCH[self._kind])):
                for frame, (corners, scores) in zip(
                    batch, self._detect([each.pixels() for each in batch]), strict=True
                ):
                    for (left, top, right, bottom), score, track in zip(
                        corners, scores, tracker.update(corners, scores), strict=True
                    ):
                        if track >= 0:
                            box = f"{left:.1f},{top:.1f},{right - left:.1f},{bottom - top:.1f}"
                            file.write(f"{frame.number},{track},{box},{score:.3f},-1,-1,-1\n")
                advance(len(batch))

    @torch.no_grad()
    def _detect(self, frames: list[Pixels]) -> Iterator[tuple[Floats, Floats]]:
        """Each frame's people: their corners and scores."""
        sizing = {}
        if self._processor.size.get("shortest_edge"):
            side = _SHORT_SIDE[self._kind]
            sizing["size"] = {"shortest_edge": side, "longest_edge": 2 * side}
        inputs = self._processor([np.ascontiguousarray(each) for each in frames], return_tensors="pt", **sizing)
        dtype = fast_dtype(self._device)
        with torch.autocast(self._device.type, dtype, enabled=dtype != torch.float32):
            outputs = self._network(**inputs.to(self._device))
        outputs.logits, outputs.pred_boxes = outputs.logits.float().cpu(), outputs.pred_boxes.float().cpu()
        sizes = [each.shape[:2] for each in frames]
        for found in self._processor.post_process_object_detection(outputs, _LEAST_SCORE, sizes):
            people = torch.isin(found["labels"], torch.tensor(self._people))
            yield found["boxes"][people].numpy(), found["scores"][people].numpy()
