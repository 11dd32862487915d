"""Writing so that a crash, a full disk or a second writer never leaves half an output."""

import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TextIO

from filelock import FileLock, Timeout

from crosscam.core.errors import InputError
from crosscam.core.limits import check_text_size

StrPath = str | os.PathLike[str]

#: The log that training writes into a MODEL, and that the report draws.
METRICS = "metrics.jsonl"

_PENDING = ".pending"
_LOCK = ".crosscam.lock"
_COMMIT = ".commit.json"


def visible(folder: Path) -> list[Path]:
    """A folder's entries in sorted order, without what operating systems and file servers leave there."""
    names = sorted(os.listdir(folder))  # noqa: PTH208 - sorting text is several times faster than paths
    return [folder / name for name in names if not name.startswith((".", "__MACOSX", "@eaDir"))]


@contextmanager
def _opened(path: Path) -> Iterator[TextIO]:
    check_text_size(path, path.stat().st_size)
    try:
        with path.open(encoding="utf-8-sig") as file:
            yield file
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8 (in Excel, 'CSV UTF-8').") from None


def text_lines(path: Path) -> Iterator[tuple[int, str]]:
    """A user's text file, a line at a time, each with its number."""
    with _opened(path) as file:
        yield from enumerate(file, 1)


def read_text(path: Path) -> str:
    with _opened(path) as file:
        return file.read()


def _flush(path: Path) -> None:
    with path.open("rb+") as file:
        os.fsync(file.fileno())


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path, which takes the place of `path` if the block ends well."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        yield scratch
        _flush(scratch)
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def write_json(path: Path, value: object) -> None:
    with replacing(path) as scratch:
        scratch.write_text(json.dumps(value, indent=2) + "\n", encoding="utf-8")


def read_manifest(path: Path, kind: str, newest_format: int) -> dict[str, Any]:
    """The JSON file that marks a folder as a whole MODEL, INDEX or DATA."""
    if not path.is_file():
        raise InputError(f"{path.parent} is not a finished {kind}: it has no {path.name}. Check the path.")
    with refusing_damage(path):
        manifest = dict(json.loads(path.read_bytes()))
        if manifest["format"] > newest_format:
            raise InputError(
                f"{path.parent} has {kind} format {manifest['format']}, and this crosscam reads up to "
                f"{newest_format}. Upgrade crosscam."
            )
    return manifest


@contextmanager
def refusing_damage(path: Path) -> Iterator[None]:
    """Report a failure to parse one of crosscam's own files as damage to it."""
    try:
        yield
    except (InputError, MemoryError):
        raise
    except Exception as error:  # Each of the file libraries has error types of its own.
        raise InputError(f"{path} is damaged ({error}). Restore it from a copy, or make it again.") from error


def is_output(folder: Path) -> bool:
    """Whether crosscam wrote this folder, so that a search for input passes over it."""
    return any((folder / name).exists() for name in ("run.json", "data.json", "index.json", "model.json"))


@contextmanager
def owning(folder: Path, kind: str, *markers: str) -> Iterator[None]:
    """Be the only writer of a folder that is new, empty, or marked as ours by one of the named files."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file, but a {kind} is a folder. Choose another --out.")
    created = not folder.exists()
    if not created and visible(folder) and not any((folder / name).exists() for name in (*markers, _COMMIT)):
        raise InputError(f"{folder} holds other files and is not a {kind}. Choose a new or empty folder.")
    folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder / _LOCK, timeout=0, is_singleton=True)
    try:
        lock.acquire()
    except Timeout:
        raise InputError(f"Another crosscam is writing to {folder}. Wait for it to end.") from None
    try:
        if lock.lock_counter == 1:
            _finish_commit(folder)
            for leftover in folder.glob(".*.partial"):
                leftover.unlink()
        yield
    finally:
        lock.release()
        if created and not visible(folder) and not (folder / _COMMIT).exists():
            shutil.rmtree(folder, ignore_errors=True)


class Change:
    """Files to put into a folder and to delete from it, all or none."""

    def __init__(self, folder: Path) -> None:
        self._staging = folder / _PENDING
        self.deleted: list[str] = []

    def put(self, name: str) -> Path:
        """Where to write what will be the folder's `name`."""
        path = self._staging / name
        path.parent.mkdir(parents=True, exist_ok=True)
        return path

    def delete(self, name: str) -> None:
        self.deleted.append(name)


@contextmanager
def changing(folder: Path) -> Iterator[Change]:
    """Change several files of an owned folder at once. Once committed, whoever comes next finishes it."""
    change = Change(folder)
    try:
        yield change
        written = [path for path in (folder / _PENDING).rglob("*") if path.is_file()]
        for path in written:
            _flush(path)
        kept = {path.relative_to(folder / _PENDING).as_posix() for path in written}
        write_json(folder / _COMMIT, [name for name in change.deleted if name not in kept])
    finally:
        _finish_commit(folder)


def recover(folder: Path) -> None:
    """Before reading a folder, finish a change that a killed writer committed."""
    if (folder / _COMMIT).exists():
        with FileLock(folder / _LOCK, timeout=0, is_singleton=True).acquire(timeout=-1):
            _finish_commit(folder)


def inside(folder: Path, name: str) -> Path:
    """The path of `name` under `folder`, for names read from files that anyone could have edited."""
    path = folder / name
    if not path.resolve().is_relative_to(folder.resolve()):
        raise InputError(f"{folder} is damaged: it names {name!r}, which lies outside it.")
    return path


def _finish_commit(folder: Path) -> None:
    staging = folder / _PENDING
    if (folder / _COMMIT).exists():
        for name in json.loads((folder / _COMMIT).read_bytes()):
            inside(folder, name).unlink(missing_ok=True)
        for path in [path for path in staging.rglob("*") if path.is_file()]:
            target = folder / path.relative_to(staging)
            target.parent.mkdir(parents=True, exist_ok=True)
            path.replace(target)
        (folder / _COMMIT).unlink()
    shutil.rmtree(staging, ignore_errors=True)
