"""A detector from `transformers`, run by PyTorch. Needs the `detect` extra."""

import os
import threading
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn

from crosscam.core.errors import InputError, needing_extra
from crosscam.runtime.devices import fast_dtype
from crosscam.runtime.downloads import hub_files
from crosscam.video.detection.detector import SIGMOID, SOFTMAX, Detections, scaled_size
from crosscam.video.frames import Frame

_FILES = ("config.json", "preprocessor_config.json", "model.safetensors")
_WITH_SOFTMAX = ("detr", "yolos", "table-transformer")


class _InFloat32(nn.Module):
    """For a head that predicts boxes. In bfloat16, their centres would snap to 7.5 pixels at 1080p."""

    def __init__(self, head: nn.Module) -> None:
        super().__init__()
        self.head = head

    def forward(self, features: torch.Tensor) -> Any:
        with torch.autocast(features.device.type, enabled=False):
            return self.head(features.float())


class NetworkDetector:
    def __init__(self, name: str, device: torch.device) -> None:
        with needing_extra("detect", "Detecting people, for a clip with no track file beside it,"):
            # transformers would otherwise fetch code for its kernels, and ask the hub to convert weights.
            os.environ.update(USE_HUB_KERNELS="NO", DISABLE_SAFETENSORS_CONVERSION="1")
            from transformers import AutoImageProcessor, AutoModelForObjectDetection
            from transformers.utils import logging
        logging.set_verbosity_error()
        logging.disable_progress_bar()
        try:
            folder = Path(name) if Path(name).is_dir() else hub_files(name, _FILES)
            self.processor = AutoImageProcessor.from_pretrained(folder, local_files_only=True, trust_remote_code=False)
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
        self.network, self.device = network.to(device, memory_format=torch.channels_last).eval(), device
        self.names = dict(network.config.id2label)
        self.thresholds = SOFTMAX if network.config.model_type in _WITH_SOFTMAX else SIGMOID
        self.scalable = bool(self.processor.size.get("shortest_edge"))
        self._one_at_a_time = threading.Lock()  # PyTorch already spreads one frame over all cores.

    @torch.no_grad()
    def __call__(self, frame: Frame, side: int) -> Detections:
        pixels = frame.scaled(*scaled_size(frame, side)) if self.scalable else frame.pixels()
        inputs = self.processor([np.array(pixels)], return_tensors="pt", do_resize=not self.scalable)
        dtype = fast_dtype(self.device)
        with self._one_at_a_time, torch.autocast(self.device.type, dtype, enabled=dtype != torch.float32):
            outputs = self.network(**inputs.to(self.device))
        outputs.logits, outputs.pred_boxes = outputs.logits.float().cpu(), outputs.pred_boxes.float().cpu()
        (found,) = self.processor.post_process_object_detection(outputs, self.thresholds.least, [frame.size[::-1]])
        return Detections(*(found[name].numpy() for name in ("boxes", "scores", "labels")))
