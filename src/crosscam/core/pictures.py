"""Picture files to RGB."""

import hashlib
import io
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from crosscam.core.arrays import Pixels
from crosscam.core.errors import InputError
from crosscam.core.limits import check_picture_size

PICTURE_SUFFIXES = (".jpg", ".jpeg", ".png", ".bmp", ".webp", ".tif", ".tiff")

NEUTRAL = (124, 116, 104)  # ImageNet's mean, which the networks see as zero.


#: A file, its content, or (height, width, 3) RGB.
Picture = str | Path | bytes | Pixels


def read_picture(path: Picture) -> Image.Image:
    """The picture as a viewer would show it, in 8-bit RGB."""
    if isinstance(path, np.ndarray):
        return Image.fromarray(path)
    file, name = (io.BytesIO(path), "that was given or stored") if isinstance(path, bytes) else (path, path)
    with _naming(name), Image.open(file) as picture:
        check_picture_size(name, *picture.size)
        ImageOps.exif_transpose(picture, in_place=True)
    return _to_rgb(picture)


def content_digest(path: str) -> str:
    """Names a picture by its bytes, wherever its file lies."""
    with _naming(path), open(path, "rb") as file:  # noqa: PTH123 - Path is slow in bulk
        return digest_of(file.read())


def digest_of(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:32]


def to_jpeg(picture: Image.Image, quality: int) -> bytes:
    encoded = io.BytesIO()
    picture.save(encoded, "JPEG", quality=quality)
    return encoded.getvalue()


@contextmanager
def _naming(path: str | Path) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError:
        raise InputError(f"The picture {path} does not exist. Restore it, or correct its path.") from None
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError) as error:
        raise InputError(f"Cannot read the picture {path} ({error}). Replace it, or leave it out.") from None


def _to_rgb(picture: Image.Image) -> Image.Image:
    if picture.mode.startswith("I"):  # Pillow would clip 16-bit values at 255.
        picture = Image.fromarray((np.asarray(picture) >> 8).astype(np.uint8))
    if picture.has_transparency_data:
        picture = Image.alpha_composite(Image.new("RGBA", picture.size, NEUTRAL), picture.convert("RGBA"))
    return picture if picture.mode == "RGB" else picture.convert("RGB")
