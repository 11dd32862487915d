"""Reading text and manifests, and writing a file so that a crash or a full disk never leaves half of it."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TextIO

from crosscam.core.errors import InputError
from crosscam.core.limits import check_text_size

StrPath = str | os.PathLike[str]

#: The log that training writes into a MODEL, and that the report draws.
METRICS = "metrics.jsonl"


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


def flush(path: Path) -> None:
    with path.open("rb+") as file:
        os.fsync(file.fileno())


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path, which takes the place of `path` if the block ends well."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        yield scratch
        flush(scratch)
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def write_json(path: Path, value: object) -> None:
    with replacing(path) as scratch:
        scratch.write_text(json.dumps(value, indent=2) + "\n", encoding="utf-8")


def read_manifest(path: Path, kind: str, formats: range) -> dict[str, Any]:
    """The JSON file that marks a folder as a whole MODEL, INDEX or DATA, at one of these `formats`."""
    if not path.is_file():
        raise InputError(f"{path.parent} is not a finished {kind}: it has no {path.name}. Check the path.")
    with refusing_damage(path):
        manifest = dict(json.loads(path.read_bytes()))
        if manifest["format"] not in formats:
            raise InputError(
                f"{path.parent} has {kind} format {manifest['format']}, and this crosscam reads {formats[0]} to "
                f"{formats[-1]}. " + ("Upgrade crosscam." if manifest["format"] > formats[-1] else "Make it anew.")
            )
    return manifest


@contextmanager
def refusing_damage(path: Path) -> Iterator[None]:
    """Report a failure to parse one of crosscam's own files as damage to it."""
    try:
        yield
    except InputError, MemoryError:
        raise
    except Exception as error:  # Each of the file libraries has error types of its own.
        raise InputError(f"{path} is damaged ({error}). Restore it from a copy, or make it again.") from error


def read_metrics(model: Path) -> list[dict[str, Any]]:
    with refusing_damage(path := model / METRICS):
        return [json.loads(line) for _, line in text_lines(path)] if path.exists() else []


def is_output(folder: Path) -> bool:
    """Whether crosscam wrote this folder, so that a search for input passes over it."""
    return any((folder / name).exists() for name in ("run.json", "data.json", "index.json", "model.json"))


def inside(folder: Path, name: str) -> Path:
    """The path of `name` under `folder`, for names read from files that anyone could have edited."""
    path = folder / name
    if not path.resolve().is_relative_to(folder.resolve()):
        raise InputError(f"{folder} is damaged: it names {name!r}, which lies outside it.")
    return path
