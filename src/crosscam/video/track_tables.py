"""Tracks as one row a box: MOTChallenge's dialects, and any CSV or JSON file whose columns are named."""

import csv
import json
import re
import zipfile
from array import array
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import numpy as np

from crosscam.core.arrays import Bools, Floats
from crosscam.core.errors import InputError
from crosscam.core.files import read_text, text_lines
from crosscam.core.limits import check_text_size
from crosscam.video.boxes import Boxes
from crosscam.video.classes import person_labels
from crosscam.video.columns import KITTI, MOT, Roles, lacking, roles_of
from crosscam.video.settings import CameraOptions

JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")

_LINES_ABOVE = 5
_LARGEST = 2.0**53
_EMPTY = ("", "none", "nan", "null", "na")
_ADVICE = "Give it a header such as frame,id,left,top,width,height, or list its columns in site.toml."
_NUMBER = re.compile(r"\s*[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?\s*")
#: Six cells or more between spaces, whose only commas are decimal ones.
_SPACED = re.compile(r"(?:[^\s,]+(?:,\d+)?\s+){5,}[^\s,]+(?:,\d+)?")

#: A row's number in its file, its cells, and whether its line was finished.
_Row = tuple[int, list[str], bool]


@dataclass(frozen=True)
class _Table:
    #: By role. A class's name is a number too: -2 less its place in `names`.
    columns: dict[str, Floats]
    names: list[str]
    #: Whether nothing said what the columns are, and whether the last line was left out as unfinished.
    assumed: bool
    unfinished: bool


def read_track_table(path: Path, options: CameraOptions) -> Boxes:
    listing = path.with_name("labels.txt")
    rows = _json_rows(path) if path.suffix.lower() in JSON_SUFFIXES else _text_rows(text_lines(path))
    return _to_boxes(_parse(rows, path, options), path, options, read_text(listing) if listing.is_file() else None)


def read_zipped_mot(archive: zipfile.ZipFile, member: str, path: Path, options: CameraOptions) -> Boxes:
    """CVAT's MOT export, in which `member` is the gt.txt."""

    def text(name: str) -> str:
        check_text_size(path, archive.getinfo(name).file_size)
        return archive.read(name).decode("utf-8-sig")

    listing = member.replace("gt.txt", "labels.txt")
    table = _parse(_text_rows(enumerate(text(member).splitlines(keepends=True), 1)), path, options)
    return _to_boxes(table, path, options, text(listing) if listing in archive.namelist() else None)


def _text_rows(lines: Iterable[tuple[int, str]]) -> Iterator[_Row]:
    separator = None
    for number, line in lines:
        text = line.strip(" \r\n")
        separator = separator or next((mark for mark in ";|\t" if text.count(mark) >= 5), None)
        if separator:
            cells = text.replace(",", ".").replace('"', "").split(separator)
        elif text.count(",") >= 5 and not _SPACED.fullmatch(text):
            cells = (
                next(csv.reader([text.replace("\0", "?")], skipinitialspace=True)) if '"' in text else text.split(",")
            )
        else:
            cells = text.replace(",", ".").replace('"', "").lstrip("# ").split()
        if "".join(cells).strip(",.;|\t "):
            yield number, cells, line.endswith("\n")


def _json_rows(path: Path) -> Iterator[_Row]:
    """A list of objects, as supervision writes, or one object a line."""
    text = read_text(path).strip()
    try:
        objects = (
            json.loads(text)
            if text.startswith("[")
            else [json.loads(line) for line in text.splitlines() if line.strip()]
        )
        names = list(objects[0]) if objects else []
        rows = [[str(each.get(name)) for name in names] for each in objects]
    except (ValueError, AttributeError, TypeError, RecursionError) as error:
        raise InputError(f"Cannot read {path} as a list of boxes ({error}). Finish it, or save it as CSV.") from None
    return ((number, cells, True) for number, cells in enumerate([names, *rows] if rows else []))


def _parse(rows: Iterator[_Row], path: Path, options: CameraOptions) -> _Table:
    header, above = None, 0
    for first in rows:
        if sum(bool(_NUMBER.fullmatch(cell)) for cell in first[1]) >= 5 or above == _LINES_ABOVE:
            break
        if _NUMBER.fullmatch(first[1][0]) and first[2]:
            break  # A damaged row, and no title.
        header, above = max(header or [], first[1], key=lambda cells: len(roles_of(cells))), above + 1
    else:
        if header and lacking(roles_of(header)) and not _NUMBER.fullmatch(header[0]):
            raise InputError(f"{path}, row 1: found text but no box. {_ADVICE} Empty the file if nobody was seen.")
        return _Table(dict.fromkeys(MOT, np.empty(0)), [], False, False)
    roles, assumed = _choose_roles(header, first[1], path, options)

    advice = f"Correct that row. If all are like it: {_ADVICE}" if assumed else "Correct or delete that row."
    values, names, unfinished = array("d"), dict[str, int](), False
    places, needed = (
        list(roles.values()),
        [role not in ("class_name", "class", "score", "visibility", "tenth") for role in roles],
    )
    for number, cells, finished in chain([first], rows):
        try:
            row = [float(cells[place]) for place in places]
        except ValueError, IndexError:
            row = [_lenient(role, cells[place] if place < len(cells) else "", names) for role, place in roles.items()]
        if not finished and values and len(cells) < len(first[1]):
            unfinished = True
        elif (
            all(abs(value) < _LARGEST for value, checked in zip(row, needed, strict=True) if checked)
            and row[0] >= 0
            and row[0].is_integer()
            and row[1].is_integer()
        ):
            values.extend(row)
        else:
            raise InputError(f"{path}, row {number}: cannot read {','.join(cells)[:80]!r} as a box. {advice}")
    return _Table(
        dict(zip(roles, np.frombuffer(values).reshape(-1, len(roles)).T, strict=True)), list(names), assumed, unfinished
    )


def _choose_roles(header: list[str] | None, row: list[str], path: Path, options: CameraOptions) -> tuple[Roles, bool]:
    """With frame and id first. Also returns whether they are only assumed."""
    if options.columns:
        return roles_of(options.columns), False
    roles = roles_of(header or [])
    if header and not lacking(roles):
        return roles, False
    # Names that are not known are no obstacle, as long as the others stand where MOT has them.
    if header and len(header) >= 6 and any(MOT.get(role) != place for role, place in roles.items() if place < 6):
        raise InputError(
            f"{path} has no column for {', nor '.join(lacking(roles))}; found {', '.join(header)[:200]}. {_ADVICE}"
        )
    if len(row) >= 17 and not _NUMBER.fullmatch(row[2]):
        return KITTI, False
    return MOT | {"score": 6, "class": 7, "visibility": 8, "tenth": 9}, True


def _lenient(role: str, cell: str, names: dict[str, int]) -> float:
    cell = cell.strip()
    if _NUMBER.fullmatch(cell):
        return float(cell)
    if cell.lower() in _EMPTY:
        return -1.0 if role == "id" else np.nan
    if role in ("class", "class_name", "score") and any(map(str.isalpha, cell)):
        return -2.0 - names.setdefault(cell, len(names))
    match = re.fullmatch(r"\D+(\d+)(\.[a-zA-Z]+)?|(\d+)\.[a-zA-Z]+", cell)  # Such as frame_0012.jpg, or person_3.
    return float(match[1] or match[3]) if match and role in ("frame", "id") else np.nan


def _to_boxes(table: _Table, path: Path, options: CameraOptions, listing: str | None) -> Boxes:
    """`listing` is the text of CVAT's labels.txt, if there is one."""
    columns, frames = table.columns, table.columns["frame"].astype(np.int64)
    lowest = int(frames.min(initial=1))
    first = min(lowest, 1) if options.first_frame is None else options.first_frame
    if lowest < first:
        raise InputError(f"{path} has frame {lowest}, but first_frame is {first}. Correct site.toml.")
    (left, width), (top, height) = (
        _extent(columns, "x", "left", "right", "width"),
        _extent(columns, "y", "top", "bottom", "height"),
    )
    unwanted, visibility = _interpret(table, path, options.person_class, listing)
    places = np.column_stack([left, top, width, height])
    boxes = Boxes(
        (frames - first) * options.stride + 1,
        frames,
        columns["id"].astype(np.int64),
        places,
        visibility,
        assumed=table.assumed,
    )
    boxes.relative = bool(len(places)) and bool(np.abs(places).max() <= 2)
    if first == 0 and options.first_frame is None:
        boxes.notes.append(f"{path.name} has a frame 0, so its frames were counted from 0.")
    if table.unfinished:
        boxes.notes.append(f"{path.name} ends in the middle of a row, which was left out.")
    kept = np.ones(len(frames), bool)
    for reason, found in unwanted.items():
        boxes.skip(found[kept], reason)
        kept &= ~found
    return boxes


def _extent(columns: dict[str, Floats], axis: str, start: str, end: str, size: str) -> tuple[Floats, Floats]:
    """The boxes' start and size along one axis, from any two of those, their end and their centre."""
    if start in columns and end in columns:
        return columns[start], columns[end] - columns[start]
    if size in columns:
        given, share = next(
            (columns[name], share) for name, share in ((start, 0), (f"centre_{axis}", 0.5), (end, 1)) if name in columns
        )
        return given - share * columns[size], columns[size]
    half = np.abs(columns[f"centre_{axis}"] - columns[start if start in columns else end])
    return columns[f"centre_{axis}"] - half, 2 * half


def _interpret(
    table: _Table, path: Path, person_class: int | str | None, listing: str | None
) -> tuple[dict[str, Bools], Floats]:
    """The rows to leave out, by reason, and each row's visibility. What follows a box varies by dialect."""
    missing = np.full(len(table.columns["frame"]), np.nan)
    score, classes, named, seen, tenth = (
        table.columns.get(role, missing) for role in ("score", "class", "class_name", "visibility", "tenth")
    )
    flagged = np.isin(score, (0, 1)).all()
    unwanted, visibility = {"marked to be ignored": (score == 0) & flagged & score.any()}, np.ones(len(score))
    # Without a header, the eighth of ten columns is a world coordinate or -1.
    numbered = len(classes) > 0 and np.isnan(tenth).all() and ((classes >= 0) & (classes % 1 == 0)).all()
    ground_truth = flagged and numbered and classes.all() and not (seen > 1).any()
    if (ground_truth or not table.assumed) and (seen > 0).any():
        visibility = np.where(seen >= 0, seen, 1)
    worded = next((each for each in (named, classes, score) if table.names and len(each) and (each <= -2).all()), None)
    if worded is not None and not (numbered and isinstance(person_class, int)):
        found = [table.names[int(-2 - each)] for each in np.unique(worded)]
        people = person_labels(found, person_class, path)
        unwanted["of another class"] = ~np.isin(worded, [-2 - table.names.index(each) for each in people])
    elif numbered:
        person = _person_number(path, person_class, listing, usual=1 if ground_truth else 0)
        unwanted["of another class"] = classes != person
        if person_class is None and listing is None and unwanted["of another class"].all():
            numbers = ", ".join(f"{value:.0f}" for value in np.unique(classes)[:10])
            raise InputError(
                f"{path} has the classes {numbers}, and none is the usual person, {person}. "
                "Set person_class in site.toml."
            )
    return unwanted, visibility


def _person_number(path: Path, person_class: int | str | None, listing: str | None, usual: int) -> int:
    if isinstance(person_class, int):
        return person_class
    if person_class is None and listing is None:
        return usual
    names = [name.strip() for name in (listing or "").strip().splitlines()]
    return next((names.index(each) + 1 for each in person_labels(names, person_class, path)), 0)
