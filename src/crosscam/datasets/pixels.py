"""Crops as pixels of one size."""

import tempfile
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from io import BufferedRandom
from pathlib import Path
from typing import Protocol

import numpy as np
import torch
from PIL import Image

from crosscam.core.arrays import Floats, Ints
from crosscam.core.pictures import Picture, read_picture
from crosscam.core.progress import progress

_DECODED_AT_ONCE = 512
# Python's lock limits what further threads add.
_DECODING_THREADS, _LEAST_FOR_A_THREAD = 8, 8


class PixelSource(Protocol):
    def read(self, rows: Ints) -> torch.Tensor:
        """(rows, height, width, 3), uint8."""


class PictureFiles:
    """Decodes on demand, for a job that needs each crop once."""

    def __init__(self, paths: Sequence[Picture], size: tuple[int, int]) -> None:
        self.paths, self.size = paths, size

    def read(self, rows: Ints) -> torch.Tensor:
        height, width = self.size
        pixels = np.empty((len(rows), height, width, 3), np.uint8)

        def decode(positions: Ints) -> None:
            for at in positions:
                picture = read_picture(self.paths[rows[at]])
                pixels[at] = np.asarray(picture.resize((width, height), Image.Resampling.BILINEAR))

        if (threads := min(_DECODING_THREADS, torch.get_num_threads(), len(rows) // _LEAST_FOR_A_THREAD)) < 2:
            decode(np.arange(len(rows)))
        else:
            with ThreadPoolExecutor(threads) as pool:
                list(pool.map(decode, np.array_split(np.arange(len(rows)), threads)))
        return torch.from_numpy(pixels)


class GivenVectors:
    """Stands in for pixels, before a network that takes vectors. Any `pictures` are read as well, for their colours."""

    def __init__(self, vectors: Floats, pictures: PixelSource | None = None) -> None:
        self._vectors, self._pictures = vectors, pictures

    def read(self, rows: Ints) -> torch.Tensor:
        if self._pictures:
            self._pictures.read(rows)
        return torch.from_numpy(self._vectors[rows])


class DecodedPictures:
    """Raw pixels in a scratch file, which the operating system caches as far as memory allows."""

    def __init__(self, file: BufferedRandom, size: tuple[int, int]) -> None:
        self._file, self._shape = file, (*size, 3)

    def read(self, rows: Ints) -> torch.Tensor:
        pixels = np.empty((len(rows), *self._shape), np.uint8)
        for crop, row in zip(pixels, rows.tolist(), strict=True):
            self._file.seek(row * crop.nbytes)
            self._file.readinto(crop.data)
        return torch.from_numpy(pixels)


@contextmanager
def decoded(paths: Sequence[str], size: tuple[int, int], folder: Path | None = None) -> Iterator[PixelSource]:
    """Decode every picture once. Name a `folder` on disk, since the system's own may live in memory."""
    files = PictureFiles(paths, size)
    with tempfile.TemporaryFile(dir=folder, prefix=".pixels") as file:
        with progress("Decoding", len(paths)) as advance:
            for start in range(0, len(paths), _DECODED_AT_ONCE):
                rows = np.arange(start, min(start + _DECODED_AT_ONCE, len(paths)))
                file.write(files.read(rows).numpy().data)
                advance(len(rows))
        yield DecodedPictures(file, size)
