"""MOTChallenge text, in the dialects of ground truth, trackers, boxmot and CVAT."""

import math
import re
from array import array
from pathlib import Path

import numpy as np

from crosscam.core.arrays import Bools, Floats
from crosscam.core.errors import InputError
from crosscam.core.files import read_text, text_lines
from crosscam.video.boxes import Boxes
from crosscam.video.settings import CameraOptions

PERSON_NAMES = ("person", "pedestrian", "people", "human")

_WIDTH = 10
_LINES_ABOVE = 5
_LARGEST = 2.0**53
_LAYOUT = "Each row starts: frame, id, left, top, width, height."


def read_mot(path: Path, options: CameraOptions) -> Boxes:
    rows = _read_rows(path)
    frames = rows[:, 0].astype(np.int64)
    lowest = int(frames.min(initial=1))
    first = min(lowest, 1) if options.first_frame is None else options.first_frame
    if lowest < first:
        raise InputError(f"{path} has frame {lowest}, but first_frame is {first}. Correct site.toml.")
    unwanted, visibility = _interpret(rows, path, options.person_class)
    boxes = Boxes((frames - first) * options.stride + 1, frames, rows[:, 1].astype(np.int64), rows[:, 2:6], visibility)
    if first == 0 and options.first_frame is None:
        boxes.notes.append(f"{path.name} has a frame 0, so its frames were counted from 0.")
    left = np.ones(len(rows), bool)
    for reason, found in unwanted.items():
        boxes.skip(found[left], reason)
        left &= ~found
    return boxes


def _read_rows(path: Path) -> Floats:
    """(rows, 10), with NaN where a row is shorter."""
    values = array("d")
    for number, line in text_lines(path):
        cells = _split(line)
        if not cells:
            continue
        try:
            row = [float(cell) for cell in cells[:_WIDTH]]
        except ValueError:
            if not values and number <= _LINES_ABOVE and not re.match(r"[\d.+-]+$", cells[0]):
                _check_header(cells, path, number)
                continue
            row = []
        sound = len(row) >= 6 and all(abs(value) < _LARGEST for value in row[:6])
        if not (sound and row[0] >= 0 and row[0].is_integer() and row[1].is_integer()):
            raise InputError(f"{path}, row {number}: cannot read {line.strip()[:80]!r} as MOT. {_LAYOUT}")
        values.extend(row + [math.nan] * (_WIDTH - len(row)))
    if not values and any(_split(line) for _, line in text_lines(path)):
        raise InputError(f"{path}, row 1: found text but no MOT row. {_LAYOUT} Empty the file if nobody was seen.")
    return np.frombuffer(values).reshape(-1, _WIDTH)


def _split(line: str) -> list[str]:
    line = line.replace('"', "").strip().rstrip(",;|\t ")
    for separator in ";|\t":
        if separator in line:
            return line.replace(",", ".").split(separator)
    return line.split(",") if line.count(",") >= 5 else line.replace(",", ".").split()


def _check_header(cells: list[str], path: Path, number: int) -> None:
    names = [cell.strip().lower() for cell in cells]
    corners = len(names) >= 6 and re.search(r"x_?(2|max|br)|right", names[4])
    if corners or any("frame" in name for name in names[1:6] if len(names) >= 6 and "frame" not in names[0]):
        raise InputError(f"{path}, row {number}: these columns are not MOT's. {_LAYOUT}")


def _interpret(rows: Floats, path: Path, person_class: int | str | None) -> tuple[dict[str, Bools], Floats]:
    """The rows to leave out, by reason, and each row's visibility. Columns 7 to 9 vary by dialect."""
    seventh, classes, ninth = rows[:, 6:9].T
    flagged = np.isin(seventh, (0, 1)).all()
    unwanted = {"marked to be ignored": (seventh == 0) & flagged & seventh.any()}
    visibility = np.ones(len(rows))
    # With ten columns, the eighth is a world coordinate or -1.
    if len(rows) and np.isnan(rows[:, 9]).all() and ((classes >= 0) & (classes % 1 == 0)).all():
        ground_truth = flagged and classes.all() and not (ninth > 1).any()
        if ground_truth and (ninth > 0).any():
            visibility = np.where(ninth >= 0, ninth, 1)
        person = _person_number(path, person_class, usual=1 if ground_truth else 0)
        unwanted["of another class"] = classes != person
        if person_class is None and unwanted["of another class"].all():
            found = ", ".join(f"{value:.0f}" for value in np.unique(classes)[:10])
            raise InputError(
                f"{path} has the classes {found}, and none is the usual person, {person}. "
                "Set person_class in site.toml."
            )
    return unwanted, visibility


def _person_number(path: Path, person_class: int | str | None, usual: int) -> int:
    if isinstance(person_class, int):
        return person_class
    listing = path.with_name("labels.txt")
    if person_class is None and not listing.is_file():
        return usual
    names = [name.strip() for name in read_text(listing).strip().splitlines()] if listing.is_file() else []
    return names.index(person_labels(names, person_class, listing)[0]) + 1


def person_labels(labels: list[str], person_class: int | str | None, origin: Path) -> list[str]:
    """Which of CVAT's labels mean a person."""
    wanted = PERSON_NAMES if person_class is None else (str(person_class).lower(),)
    if not (found := [label for label in labels if label.lower() in wanted]):
        raise InputError(
            f"{origin} has no label {wanted[0]!r}; found {', '.join(map(repr, labels[:10])) or 'none'}. "
            "Set person_class in site.toml."
        )
    return found
