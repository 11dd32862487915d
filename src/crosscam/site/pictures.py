"""Where the pictures of an INDEX's crops lie now, for embedding them again."""

from dataclasses import dataclass, field
from pathlib import Path, PureWindowsPath

import numpy as np

from crosscam.core.crops import Crops
from crosscam.core.errors import InputError
from crosscam.core.pictures import content_digest
from crosscam.datasets.ingested import PICTURES, Ingested
from crosscam.gallery.diff import Diff
from crosscam.gallery.store import Index
from crosscam.gallery.thumbnails import stand_ins


@dataclass(frozen=True)
class Pictures:
    held: Index
    data: Crops | Ingested
    diff: Diff
    #: Whether a table's picture that is gone is refused, since its user may have it elsewhere.
    exact: bool
    notes: list[str] = field(default_factory=list)

    def of(self, crops: Crops) -> tuple[Crops, list[str | bytes]]:
        """The crops under their present paths, and each one's file or, if that is gone, a thumbnail of its track."""
        contents, clips = crops.table["content"].to_pylist(), crops.column("clip_id").to_pylist()
        found = list(map(self._find, crops.paths, contents, clips, strict=True))
        lost = np.array([row for row, path in enumerate(found) if path is None], np.int64)
        pictures: list[str | bytes] = [path or "" for path in found]
        if self.exact and (refused := [crops.paths[row] for row in lost if clips[row] is None]):
            raise InputError(
                f"Recalibrating needs every indexed picture, but {refused[0]} is gone or has changed. "
                "Restore it, or give DATA that holds it in its new place."
            )
        if len(lost):
            for row, jpeg in zip(lost, stand_ins(self.held, crops.take(lost)), strict=True):
                pictures[row] = jpeg
            self.notes.append(
                f"{len(lost):,} crops of {crops.camera_names[0]} are gone, so their thumbnails were embedded."
            )
        return crops.with_column("path", [new or old for new, old in zip(found, crops.paths, strict=True)]), pictures

    def _find(self, path: str, content: str, clip: str | None) -> str | None:
        if given := self.diff.paths.get(content):
            return path if path in given else given[0]
        if isinstance(self.data, Ingested) and (home := self.data.homes.get(clip or "")):
            moved = home / PICTURES / PureWindowsPath(path).name  # That class splits at either slash.
            return str(moved) if moved.is_file() else None
        return path if Path(path).is_file() and content_digest(path) == content else None
