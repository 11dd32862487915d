"""Research data sets, in the layouts that their makers published."""

import hashlib
import os
import re
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import numpy as np

from crosscam.core.crops import Crops
from crosscam.core.errors import InputError
from crosscam.core.progress import log
from crosscam.datasets.folders import picture_names, subfolders

_MARKET_FOLDERS = {"bounding_box_train": "train", "query": "query", "bounding_box_test": "gallery"}
_MARKET_NAME = re.compile(r"(-?\d+)_[cC](\d+)(?:s(\d+)_(\d+)_|_f(\d+)\.)?")
_MARKET_FRAME_RATE = 25
_DUKE_FRAME_RATE = 59.94
_MSMT_LISTS = {"train": "train", "val": "train", "query": "query", "gallery": "gallery"}
_MSMT_LINE = re.compile(r"(\S*?\d+_\d+_(\d+)_\S+)\s+(\d+)")


class _Crop(NamedTuple):
    path: str
    camera: str
    person: str | None
    split: str
    time: float | None = None


def read_benchmark(root: Path) -> Crops | None:
    """The benchmark in this folder, or in its only subfolder, as unpacking an archive leaves it."""
    inner = subfolders(root)
    for folder in [root, *inner] if len(inner) == 1 else [root]:
        for reader in (_market, _msmt17, _viper, _cuhk01):
            if found := reader(folder):
                return _to_crops(found)
    return None


def _to_crops(found: list[_Crop]) -> Crops:
    paths, cameras, people, splits, times = zip(*found, strict=True)
    tracks = [_opaque(crop.camera, crop.person or Path(crop.path).name) for crop in found]
    return Crops.from_columns(path=paths, camera=cameras, track=tracks, person=people, split=splits, time=times)


def _opaque(camera: str, person: str) -> str:
    """A track's label, of which neither the text nor the sorted order carries over to another camera."""
    return "t" + hashlib.blake2b(f"{camera}/{person}".encode(), digest_size=6).hexdigest()


def _parse(pattern: re.Pattern[str], folder: Path, example: str) -> list[tuple[str, re.Match[str]]]:
    parsed = []
    for name in picture_names(folder):
        if not (match := pattern.match(name)):
            raise InputError(f"{folder / name} is not named like {example}. Rename it, or move it away.")
        parsed.append((f"{folder}{os.sep}{name}", match))
    return parsed


def _market(root: Path) -> list[_Crop]:
    """Market-1501 and its look-alikes. Person -1 is junk, and Market's 0000 marks distractors."""
    if not any((root / name).is_dir() for name in ("bounding_box_train", "bounding_box_test")):
        return []
    parsed = [
        (path, split, match)
        for name, split in _MARKET_FOLDERS.items()
        if (root / name).is_dir()
        for path, match in _parse(_MARKET_NAME, root / name, "0002_c1s1_000451_03.jpg")
    ]
    # Frame numbers restart in each of a camera's sequences, which follow each other.
    lengths: dict[int, dict[int, int]] = defaultdict(dict)
    for _, _, match in parsed:
        if match[3]:
            sequences = lengths[int(match[2])]
            sequences[int(match[3])] = max(sequences.get(int(match[3]), 0), int(match[4]) + 1)
    # A user's own set may count its people from 0: then 0 is also found outside the gallery.
    zero_is_a_person = any(int(match[1]) == 0 and split != "gallery" for _, split, match in parsed)

    found = []
    for path, split, match in parsed:
        person, camera, time = int(match[1]), int(match[2]), None
        if match[3]:
            before = sum(length for sequence, length in lengths[camera].items() if sequence < int(match[3]))
            time = (before + int(match[4])) / _MARKET_FRAME_RATE
        elif match[5]:
            time = int(match[5]) / _DUKE_FRAME_RATE
        if person >= 0:
            label = f"{person:04d}" if person or zero_is_a_person else None
            found.append(_Crop(path, f"c{camera}", label, split, time))
    return found


def _msmt17(root: Path) -> list[_Crop]:
    """Versions 1 and 2. Its training and test people are each numbered from 0."""
    if not (root / "list_train.txt").is_file():
        return []
    found = []
    for name, split in _MSMT_LISTS.items():
        listing, part = root / f"list_{name}.txt", "train" if split == "train" else "test"
        folder = root / part if (root / part).is_dir() else root / f"mask_{part}_v2"
        if not (listing.is_file() and folder.is_dir()):
            raise InputError(f"{root} looks like MSMT17, but lacks {listing.name} or {part}/. Unpack it again.")
        for number, line in enumerate(listing.read_text(encoding="utf-8-sig").splitlines(), 1):
            if match := _MSMT_LINE.fullmatch(line.strip()):
                found.append(_Crop(str(folder / match[1]), f"c{match[2]}", f"{part}-{match[3]}", split))
            elif line.strip():
                raise InputError(f"{listing}, line {number}: expected a picture and a number. Restore the file.")
    return found


def _viper(root: Path) -> list[_Crop]:
    if not all((root / camera).is_dir() and picture_names(root / camera) for camera in ("cam_a", "cam_b")):
        return []
    seen = [
        (path, camera, match[1])
        for camera in ("cam_a", "cam_b")
        for path, match in _parse(re.compile(r"(\d+)_"), root / camera, "000_45.bmp")
    ]
    return _halves(seen, "VIPeR", query_camera="cam_a")


def _cuhk01(root: Path) -> list[_Crop]:
    if root.name != "campus":
        root /= "campus"
    if not root.is_dir() or not picture_names(root):
        return []
    seen = [
        (path, "c1" if int(match[2]) <= 2 else "c2", match[1])
        for path, match in _parse(re.compile(r"(\d{4})(\d{3})\."), root, "0001001.png")
    ]
    return _halves(seen, "CUHK01", query_camera="c1")


def _halves(seen: list[tuple[str, str, str]], name: str, query_camera: str) -> list[_Crop]:
    log.info("%s has no fixed split: a seeded half of its people train, and the rest test.", name)
    people = sorted({person for _, _, person in seen})
    # RandomState's stream is frozen, so the split is the same under every NumPy.
    training = set(np.random.RandomState(0).permutation(people)[: len(people) // 2])
    return [
        _Crop(path, camera, person, "train")
        if person in training
        else _Crop(path, camera, person, "query" if camera == query_camera else "gallery")
        for path, camera, person in seen
    ]
