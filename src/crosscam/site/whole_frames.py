"""Finding the people in a picture that is a whole frame or a screenshot, and not a crop."""

import numpy as np

from crosscam.core.arrays import Pixels
from crosscam.core.boxes import areas, sizes
from crosscam.core.given import whole_pixels
from crosscam.datasets import ingested
from crosscam.site.folder import SiteFolder
from crosscam.site.footage import Footage
from crosscam.video.detection.detector import person_classes
from crosscam.video.detection.loading import LazyDetector
from crosscam.video.frames import Frame
from crosscam.video.settings import locate_detector

Box = tuple[int, int, int, int]

#: A frame lies on its side and is at least so wide; or, from a phone, is at least so tall.
_LEAST_WIDTH, _LEAST_HEIGHT = 300, 900
_SIDES, _MOST_PEOPLE = (480, 736), 30


def seems_whole(pixels: Pixels) -> bool:
    height, width = pixels.shape[:2]
    return bool(width >= max(height, _LEAST_WIDTH) or height >= _LEAST_HEIGHT)


class PeopleFinder:
    """With the site's own detector, which loads when it is first needed."""

    def __init__(self, site: SiteFolder | None, device: str | None) -> None:
        self._site, self._device = site, device
        self._detector: LazyDetector | None = None

    def __call__(self, pixels: Pixels) -> list[Box]:
        """The largest first."""
        footage, frame = Footage(self._site), Frame.of(pixels)
        settings, kept = footage.settings, self._site.data / ingested.DETECTOR if self._site else None
        name = locate_detector(settings, footage.folder) if footage.folder else settings.detector
        self._detector = self._detector or LazyDetector(name, self._device, kept)
        detector = self._detector.load(0)
        found = detector(frame, int(np.clip(min(frame.size), *_SIDES)))
        people = np.isin(found.classes, person_classes(detector.names, settings.detected_class(""), name))
        corners = found.corners[people & (found.scores >= detector.thresholds.confident)].clip(0, frame.size * 2)
        corners = corners[(sizes(corners) >= 4).all(1)]
        return [
            tuple(box) for box in whole_pixels(corners[np.argsort(-areas(corners))], frame.size).tolist()[:_MOST_PEOPLE]
        ]
