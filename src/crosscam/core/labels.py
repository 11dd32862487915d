"""What may serve as a camera's or a track's label."""

import re
import unicodedata
from collections.abc import Iterable

from crosscam.core.errors import InputError

_FORMULA = re.compile(r"\s*[=+\-@]")
_NUMBER = re.compile(r"[+-]?\d+(\.\d+)?")
_CONTROL = re.compile(r"[\x00-\x1f\x7f\ud800-\udfff]")


def check_labels(labels: Iterable[str], kind: str, origin: object) -> None:
    """Refuse labels that could not be written exactly, and safely, to a CSV file."""
    for label in labels:
        if _FORMULA.match(label) and not _NUMBER.fullmatch(label):
            raise InputError(
                f"{origin}: a spreadsheet would run the {kind} {label!r} as a formula. "
                "Rename it so that it does not start with =, +, - or @."
            )
        if _CONTROL.search(label):
            raise InputError(f"{origin}: the {kind} {label!r} holds a character that is not text. Rename it.")


def check_distinct(cameras: Iterable[str], origin: object) -> None:
    """Refuse names that differ only in how a space or an accent is encoded, which would split one camera in two."""
    seen: dict[str, str] = {}
    for name in cameras:
        if (other := seen.setdefault(" ".join(unicodedata.normalize("NFC", name).split()), name)) != name:
            raise InputError(f"{origin}: the cameras {other!a} and {name!a} look the same. Spell them one way.")
