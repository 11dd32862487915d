"""What may serve as a camera's or a track's label."""

import re
import unicodedata
from collections.abc import Iterable

import pyarrow as pa
import pyarrow.compute as pc

from crosscam.core.errors import InputError
from crosscam.core.tables import with_columns

_LABELS = {"camera", "track", "person", "clip", "source_track", "other_camera", "other_track"}
_FORMULA = re.compile(r"\s*[=+\-@]")
_NUMBER = re.compile(r"[+-]?\d+(\.\d+)?")
_CONTROL = re.compile(r"[\x00-\x1f\x7f\ud800-\udfff]")


def normal(label: str) -> str:
    """One spelling of each accent, since macOS writes them apart from their letters (NFC)."""
    return unicodedata.normalize("NFC", label)


def with_normal_labels(table: pa.Table) -> pa.Table:
    for name in _LABELS.intersection(table.column_names):
        if pa.types.is_string(table[name].type) and pc.all(pc.string_is_ascii(table[name])).as_py() is False:
            labels = pc.unique(table[name]).drop_null()
            spelled = pa.array(map(normal, labels.to_pylist()), pa.string())
            table = with_columns(table, **{name: spelled.take(pc.index_in(table[name], labels))})
    return table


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
    """Refuse names that differ only in their spaces, which would split one camera in two."""
    seen: dict[str, str] = {}
    for name in cameras:
        if (other := seen.setdefault(" ".join(name.split()), name)) != name:
            raise InputError(f"{origin}: the cameras {other!a} and {name!a} look the same. Spell them one way.")
