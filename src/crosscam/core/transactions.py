"""A folder with one writer, whose changes to several files are all or nothing, for readers too."""

import json
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from crosscam.core.errors import BusyError, InputError
from crosscam.core.files import flush, inside, visible, write_json

_PENDING = ".pending"
_COMMIT = ".commit.json"
#: A writer holds the first for all its work, and the second only while a committed change takes its place.
_LOCK, _COMMIT_LOCK = ".crosscam.lock", ".commit.lock"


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
        raise BusyError(f"Another crosscam is writing to {folder}. Wait for it to end.") from None
    try:
        if lock.lock_counter == 1:
            recover(folder)
            shutil.rmtree(folder / _PENDING, ignore_errors=True)
            for leftover in folder.glob(".*.partial"):
                leftover.unlink()
        yield
    finally:
        lock.release()
        if created and not visible(folder) and not (folder / _COMMIT).exists():
            shutil.rmtree(folder, ignore_errors=True)


class Change:
    """Files to put into a folder and to delete from it, all or none. Names are relative, with forward slashes."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._staging = folder, folder / _PENDING
        self._deleted: list[str] = []

    def put(self, name: str) -> Path:
        """Where to write what will be the folder's `name`."""
        path = inside(self._staging, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        return path

    def delete(self, name: str) -> None:
        self._deleted.append(name)
        inside(self._staging, name).unlink(missing_ok=True)

    def delete_folder(self, name: str) -> None:
        self._deleted += [f"{name}/{inner}" for inner in _files_in(self._folder / name)]

    def current(self, name: str) -> Path:
        """Where to read `name` as this change would leave it."""
        staged = inside(self._staging, name)
        return staged if staged.exists() else inside(self._folder, name)

    def commit(self) -> None:
        written = set(_files_in(self._staging))
        for name in written:
            flush(self._staging / name)
        if written or self._deleted:
            write_json(self._folder / _COMMIT, [name for name in self._deleted if name not in written])


@contextmanager
def changing(folder: Path) -> Iterator[Change]:
    """Change several files of an owned folder at once. Once committed, whoever comes next finishes it."""
    change = Change(folder)
    try:
        yield change
        change.commit()
    finally:
        recover(folder)
        shutil.rmtree(folder / _PENDING, ignore_errors=True)


def recover(folder: Path) -> None:
    """Put any committed change in place, or wait for its writer to."""
    if not (folder / _COMMIT).exists():
        return
    with FileLock(folder / _COMMIT_LOCK):
        if (folder / _COMMIT).exists():
            for name in json.loads((folder / _COMMIT).read_bytes()):
                inside(folder, name).unlink(missing_ok=True)
                with suppress(OSError):
                    for parent in Path(name).parents[:-1]:
                        (folder / parent).rmdir()
            for name in _files_in(folder / _PENDING):
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                (folder / _PENDING / name).replace(folder / name)
            (folder / _COMMIT).unlink()


def read_consistently[ResultT](manifest: Path, read: Callable[[], ResultT]) -> ResultT:
    """Call `read` until no change overlaps it, as under a seqlock. Every change must write a new `manifest`."""
    while True:
        before = version_of(manifest)
        recover(manifest.parent)
        try:
            result = read()
        except Exception:  # Files of two versions can fail in any way.
            if _unchanged(manifest, before):
                raise
        else:
            if _unchanged(manifest, before):
                return result


def version_of(path: Path) -> tuple[int, ...]:
    """It differs once the file has been replaced. It is empty if there is none."""
    try:
        status = path.stat()
    except FileNotFoundError, NotADirectoryError:
        return ()
    return status.st_ino, status.st_mtime_ns, status.st_size


def _unchanged(manifest: Path, before: tuple[int, ...]) -> bool:
    return not (manifest.parent / _COMMIT).exists() and version_of(manifest) == before


def _files_in(folder: Path) -> list[str]:
    return [path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file()]
