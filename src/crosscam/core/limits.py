"""The largest input that crosscam reads. Each is far above real use, and is checked before the work that it bounds."""

from pathlib import Path

from crosscam.core.errors import InputError

_PICTURE_PIXELS = 50_000_000
_TEXT_BYTES = 10**9
_TABLE_ROWS = 20_000_000
_FRAME_BOXES = 1000


def check_boxes_in_frame(path: Path | str, frame: int, boxes: int) -> None:
    if boxes > _FRAME_BOXES:
        raise InputError(
            f"{path} has {boxes:,} boxes in frame {frame}, and the limit is {_FRAME_BOXES:,}. "
            "Check that its first column is the frame, or keep only the tracked people."
        )


def check_picture_size(path: str | Path, width: int, height: int) -> None:
    if width * height > _PICTURE_PIXELS:
        raise InputError(f"The picture {path} has over {_PICTURE_PIXELS:,} pixels. Crop it to the person.")


def check_text_size(path: Path, size: int) -> None:
    if size > _TEXT_BYTES:
        raise InputError(f"{path} holds over {_TEXT_BYTES:,} bytes of text. Split it or, for a table, use Parquet.")


def check_rows(path: Path, rows: int) -> None:
    if rows > _TABLE_ROWS:
        raise InputError(f"{path} has over {_TABLE_ROWS:,} rows. Split it, and index the parts one by one.")
