"""`watch`."""

import threading
from collections.abc import Generator
from contextlib import ExitStack
from math import inf
from pathlib import Path

from crosscam.core.errors import InputError
from crosscam.core.files import StrPath
from crosscam.datasets import ingested
from crosscam.online.events import Event
from crosscam.online.streams import Stream
from crosscam.online.tracking import TrackedStream
from crosscam.site.folder import SiteFolder
from crosscam.video.detection.detector import person_classes
from crosscam.video.detection.loading import LazyDetector
from crosscam.video.discovery import checked_footage
from crosscam.video.settings import locate_detector, read_site
from crosscam.workflows.live import Live


def watch(
    footage: StrPath,
    out: StrPath,
    *,
    model: StrPath | None = None,
    device: str | None = None,
    stop: threading.Event | None = None,
) -> Generator[Event]:
    """Detect, track and link people in the cameras that have a `url` in FOOTAGE's site.toml, and add them to the SITE.

    It gives events as they happen, until `stop` is set or it is closed. Then it saves the site.
    """
    settings, stop = read_site(folder := checked_footage(Path(footage))), stop or threading.Event()
    urls = {name: camera.url for name, camera in settings.cameras.items() if camera.url}
    if not urls:
        raise InputError(f'{folder / "site.toml"} gives no camera a url. Add [cameras.NAME], and url = "rtsp://...".')
    layout = settings.layout if "layout" in settings.model_fields_set else None
    with Live(out, model, retention_days=settings.retention_days, layout=layout, device=device) as live:
        lazy = LazyDetector(locate_detector(settings, folder), device, SiteFolder(Path(out)).data / ingested.DETECTOR)
        detector, arrived = lazy.load(inf), threading.Event()
        cameras = [
            TrackedStream(
                Stream(name, url, settings.detections_per_second, arrived),
                detector,
                person_classes(detector.names, settings.detected_class(name), settings.detector),
            )
            for name, url in urls.items()
        ]
        with ExitStack() as running:
            for camera in cameras:
                camera.stream.start()
                running.callback(camera.stream.join)
            for camera in cameras:
                running.callback(camera.stream.stop)
            while not stop.is_set():
                arrived.wait(0.2)
                arrived.clear()
                for camera in cameras:
                    for frame, corners, labels in camera.catch_up():
                        live.update_frame(camera.stream.camera, frame, corners, labels)
                    if camera.is_silent:
                        live.fall_silent(camera.stream.camera)
                    yield from live.events()
    yield from live.events()
