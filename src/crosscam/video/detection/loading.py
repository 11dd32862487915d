"""The site's detector in its fastest form. Once that is kept in DATA, detecting needs neither torch nor a download."""

import os
import threading
import time
from contextlib import suppress
from functools import cached_property
from importlib import metadata
from pathlib import Path

from crosscam.core.errors import InputError
from crosscam.core.pictures import digest_of
from crosscam.core.progress import log
from crosscam.video.detection.detector import Detector
from crosscam.video.recordings import digest_of_files, stamp_of

#: On less video than this, in seconds, compiling takes longer than it saves.
LEAST_COMPILED_SECONDS = 30


class LazyDetector:
    """Loads when a clip first needs it. Any `folder` keeps the compiled form."""

    def __init__(self, name: str, device: str | None, folder: Path | None) -> None:
        self.name, self.device, self._folder = name, device, folder
        self._loaded: Detector | InputError | None = None
        self._lock = threading.Lock()
        #: The seconds that compiling took, if this call had to.
        self.set_up = 0.0

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        return LazyDetector, (self.name, self.device, self._folder)

    @cached_property
    def digest(self) -> str:
        """Of a detector that is one file. Otherwise empty."""
        return digest_of_files([Path(self.name)]) if Path(self.name).is_file() else ""

    def load(self, seconds: float, streams: int = 1) -> Detector:
        """For so many `seconds` of video, in so many `streams` at once."""
        with self._lock:
            try:
                self._loaded = self._loaded or self._load(seconds, streams)
            except InputError as error:
                self._loaded = error
        if isinstance(self._loaded, InputError):
            raise self._loaded
        return self._loaded

    def _load(self, seconds: float, streams: int) -> Detector:
        from crosscam.runtime.graphs import core, save_graph
        from crosscam.video.detection.graphs import GraphDetector, load_onnx

        if self.name.lower().endswith(".onnx"):
            return load_onnx(Path(self.name), streams)
        path = self._folder and self._folder / f"{self._key(core().get_property('CPU', 'FULL_DEVICE_NAME'))}.xml"
        if path:
            with suppress(RuntimeError):  # If it is absent or damaged, it is made anew.
                return GraphDetector(core().read_model(path), True, streams)

        started = time.perf_counter()
        from crosscam.runtime.devices import choose_device
        from crosscam.video.detection.compiling import compile_detector, is_compilable
        from crosscam.video.detection.networks import NetworkDetector

        network = NetworkDetector(self.name, choose_device(self.device))
        if not path or seconds < LEAST_COMPILED_SECONDS or not is_compilable(network):
            return network
        log.info("Compiling the detector for this processor. That is done once.")
        save_graph(compile_detector(network), path)
        self.set_up = time.perf_counter() - started
        return GraphDetector(core().read_model(path), True, streams)

    def _key(self, processor: str) -> str:
        """All that decides how it is compiled, or whether a GPU would be used instead."""
        files = stamp_of(sorted(Path(self.name).iterdir())) if Path(self.name).is_dir() else self.name
        versions = [metadata.version(each) for each in ("crosscam", "openvino", "torch")]
        return digest_of(repr((files, processor, versions, self.device, os.environ.get("CROSSCAM_FLOAT32"))).encode())
