"""`Embedder`."""

from pathlib import Path

from numpy.typing import ArrayLike

from crosscam.core.arrays import Floats, Pixels
from crosscam.core.files import StrPath
from crosscam.core.given import checked_pixels, clipped_boxes, whole_pixels
from crosscam.embedding.cameras import CameraEncoders, check_takes_pictures
from crosscam.gallery.manifest import MANIFEST
from crosscam.gallery.store import Index
from crosscam.models.folder import load_model
from crosscam.runtime.devices import choose_device
from crosscam.site.encoders import encoders_of, known_camera
from crosscam.site.folder import index_in


class Embedder:
    """Boxes in a frame to vectors, as `index` makes them. `source` is a SITE, an INDEX, a MODEL or an ONNX file."""

    def __init__(self, source: StrPath, *, device: str | None = None) -> None:
        chosen, folder = choose_device(device), index_in(source)
        if (folder / MANIFEST).exists():
            self._encoders = Index.read(folder, lambda held: encoders_of(held, chosen))
        else:
            self._encoders = CameraEncoders(load_model(Path(source), chosen).encoder, {})
        check_takes_pictures(self._encoders.encoder)
        self.width = self._encoders.encoder.width
        #: Those whose own statistics it has. A model alone has none, and treats all cameras alike.
        self.cameras = list(self._encoders.looks)

    def __call__(self, frame: Pixels, boxes: ArrayLike, camera: str | None = None) -> Floats:
        """(boxes, width) unit vectors, from an RGB `frame` and (boxes, 4) corners, which are clipped to it."""
        pixels = checked_pixels(frame)
        size, camera = pixels.shape[1::-1], known_camera(self._encoders, camera, "camera") if self.cameras else None
        corners = whole_pixels(clipped_boxes(boxes, size), size)
        return self._encoders.embed([pixels[top:bottom, left:right] for left, top, right, bottom in corners], camera)
